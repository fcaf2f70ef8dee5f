"""Saying no, always with a reason."""

from wild_shared.errors import WildError

_STATUS = {
    "unauthenticated": 401,
    "forbidden": 403,
    "not_found": 404,
    "conflict": 409,
    "version": 409,
    "too_large": 413,
    "invalid": 422,
    "rate_limited": 429,
    "budget": 429,
    "unavailable": 503,
}


class Refused(WildError):
    """A request that will not be carried out. The message names the cause and the remedy."""

    def __init__(self, code: str, reason: str) -> None:
        super().__init__(reason)
        self.code, self.status = code, _STATUS[code]
