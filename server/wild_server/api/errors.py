"""Every failure leaves as a `Refusal`."""

import logging

from fastapi.exceptions import RequestValidationError
from sqlalchemy.exc import DataError
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse

from wild_server.refusals import Refused
from wild_server.storage.database import OUTAGES, fault_of
from wild_shared.errors import InputError
from wild_shared.protocol.base import Refusal, one_line

HANDLED = (Refused, InputError, RequestValidationError, HTTPException, DataError, *OUTAGES, OSError)
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "2"}, 503: {"Retry-After": "5"}}
_FRAMEWORK_CODES = {404: "not_found", 405: "not_found", 413: "too_large"}
log = logging.getLogger("wild_server")


def refusal_for(request: Request, error: Exception) -> JSONResponse:
    if isinstance(error, HTTPException):
        code = _FRAMEWORK_CODES.get(error.status_code, "invalid")
        reason = error.detail if code == "too_large" else f"{error.detail}; see /docs for the routes"
        return JSONResponse(Refusal(code=code, reason=reason).model_dump(), error.status_code, error.headers)
    refused = as_refused(error)
    body = Refusal(code=refused.code, reason=one_line(str(refused)))
    return JSONResponse(body.model_dump(), refused.status, _HEADERS.get(refused.status))


def as_refused(error: Exception) -> Refused:
    if isinstance(error, Refused):
        return error
    if isinstance(error, InputError):
        return Refused("invalid", str(error))
    if isinstance(error, RequestValidationError):
        problem = error.errors()[0]
        return Refused("invalid", f"{'.'.join(map(str, problem['loc']))[:200]}: {problem['msg']}")
    if isinstance(error, DataError):  # PostgreSQL is stricter than SQLite
        return Refused("invalid", f"a value cannot be stored ({fault_of(error)}); check the request's text and numbers")
    log.error("storage failed", extra={"cause": fault_of(error), "file": getattr(error, "filename", None)})
    # The cause may name hosts and accounts, and anyone may be asking.
    reason = "the coordinator's storage failed (its log says why); nothing was recorded, so try again"
    return Refused("unavailable", reason)
