"""Blackbird Language Matrices: pick the sentence that continues a sequence."""
