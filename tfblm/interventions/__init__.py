"""Changing a feature inside a language model, and measuring its preference again."""
