"""`wild detect`: from local files to folders of results."""
