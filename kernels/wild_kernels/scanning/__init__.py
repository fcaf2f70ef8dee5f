"""Running the network over every window of many frames."""
