"""The commands of `wild`: thin edges that import what they need when they run."""
