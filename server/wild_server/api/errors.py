"""Every failure leaves as a `Refusal`."""

import logging

from fastapi.exceptions import RequestValidationError
from sqlalchemy.exc import OperationalError
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse

from wild_server.refusals import Refused
from wild_shared.errors import InputError
from wild_shared.protocol.base import Refusal, one_line

HANDLED = (Refused, InputError, RequestValidationError, HTTPException, OperationalError, OSError)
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
    cause = storage_fault(error)
    log.error("storage failed: %s; check the data folder's free space", cause)
    return Refused("unavailable", f"the coordinator's storage failed ({cause}); nothing was recorded, so try again")


def storage_fault(error: Exception) -> str:
    """The cause, without the paths and statements that come with it."""
    return str(error.orig if isinstance(error, OperationalError) else getattr(error, "strerror", None) or error)
