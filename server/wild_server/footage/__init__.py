"""Uploaded video: indexing it and cutting slices, in a confined process."""
