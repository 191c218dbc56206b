"""Reading and writing files, tables and text, with no knowledge of studies."""
