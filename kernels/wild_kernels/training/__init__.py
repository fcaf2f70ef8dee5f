"""Making a model from labelled footage."""
