"""The messages that pass between the coordinator and its clients."""
