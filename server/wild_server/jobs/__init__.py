"""Creating, steering and reading jobs, and merging their results."""
