"""Following one animal from one box, and measuring trackers."""
