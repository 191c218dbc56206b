"""Searching for a probe's settings with keras-tuner."""
