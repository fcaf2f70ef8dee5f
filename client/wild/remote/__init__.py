"""Working with a coordinator."""
