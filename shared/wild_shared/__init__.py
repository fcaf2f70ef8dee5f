"""What researchers, volunteers and the coordinator must agree on: video, models, results and the protocol."""

__version__ = "0.2.0"
