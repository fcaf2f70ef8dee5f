"""Saying no, always with a reason."""

from collections.abc import Callable
from typing import TypeVar, TypeVarTuple

from wild_shared.errors import WildError

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")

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


def or_refusal(answer: Callable[[*Arguments], T], *arguments: *Arguments) -> T | Refused:
    """For one request among many, whose refusal must not end the others."""
    try:
        return answer(*arguments)
    except Refused as refusal:
        return refusal
