"""Each researcher's footage and models, the labels on them, and training from those."""
