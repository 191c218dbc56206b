"""Many BLM runs on the same splits, and their plot: by layer, or by training size."""
