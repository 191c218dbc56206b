"""One short file for each command that fits: its options, its specs and its summary."""
