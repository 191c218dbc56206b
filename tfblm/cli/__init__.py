"""Argument parsing and printing. Commands import their work when they run, to keep --help quick."""
