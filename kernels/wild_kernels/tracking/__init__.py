"""Following one animal from one box."""
