"""From a finished folder to plots, tables and one HTML page. Nothing here loads a model."""
