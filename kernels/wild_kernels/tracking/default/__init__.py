"""The default tracker: a foreground map on DINOv2's features."""
