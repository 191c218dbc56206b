"""What each command gives: frozen records that print as tables, with no heavy import."""
