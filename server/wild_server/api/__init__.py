"""The REST API: thin routes around the rest of the package."""
