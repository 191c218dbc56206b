"""Pipelines: studies as steps whose results are kept, so that a rerun does only what is new."""
