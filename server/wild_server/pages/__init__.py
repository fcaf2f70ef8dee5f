"""The web app. Its pages only read; they act through the API, which the gate opens to their session under /web."""
