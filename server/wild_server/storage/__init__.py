"""The database and the file store, which hold all of the coordinator's state."""
