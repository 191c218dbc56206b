"""Treebanks and other labelled words and sentences, and the probes that classify them."""
