"""The one way from a task to scores: specs, folds, fits and the predictions table."""
