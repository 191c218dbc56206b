"""Minimal pairs: whether a language model prefers the grammatical sentence."""
