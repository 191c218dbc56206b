"""Fitting a probe to indices into one table of vectors."""
