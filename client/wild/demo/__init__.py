"""`wild demo`: the whole system at work on a generated nest."""
