"""The one way to read video: index a file, cut slices from it, decode a slice into pictures."""
