"""Downloads that come straight from a coordinator's object store."""

LINK_HEADER = "X-Accept-Link"
"""A request with this header may be answered with status 307, the file's hash, and a signed link in `Location`."""
LINK_S = 60
"""How long a link can be used to begin a download."""
