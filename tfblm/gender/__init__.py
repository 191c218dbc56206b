"""Grammatical gender: classify nouns from their vectors."""
