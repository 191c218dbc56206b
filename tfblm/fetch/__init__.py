"""Named, resumable downloads."""
