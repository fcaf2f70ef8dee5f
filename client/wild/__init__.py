"""Wildgrid from Python."""
