"""How a failure is told to the caller, under any protocol."""

import logging
from typing import NamedTuple

from grpc import StatusCode

from cotally_server import errors

log = logging.getLogger(__name__)

REASON_KEY = "cotally-reason"

_STATUSES: dict[type, tuple[StatusCode, str]] = {
    errors.InvalidArgumentError: (StatusCode.INVALID_ARGUMENT, "INVALID_ARGUMENT"),
    errors.DatasetNotFoundError: (StatusCode.NOT_FOUND, "DATASET_NOT_FOUND"),
    errors.LimitExceededError: (StatusCode.RESOURCE_EXHAUSTED, "LIMIT_EXCEEDED"),
    errors.OverloadedError: (StatusCode.RESOURCE_EXHAUSTED, "OVERLOADED"),
    errors.NoSpaceError: (StatusCode.RESOURCE_EXHAUSTED, "NO_SPACE"),
    errors.UnavailableError: (StatusCode.UNAVAILABLE, "UNAVAILABLE"),
    errors.RequestIdReusedError: (StatusCode.ALREADY_EXISTS, "REQUEST_ID_REUSED"),
    errors.IdConflictError: (StatusCode.ALREADY_EXISTS, "ID_CONFLICT"),
    errors.LoadIncompleteError: (StatusCode.FAILED_PRECONDITION, "LOAD_INCOMPLETE"),
    errors.UnauthenticatedError: (StatusCode.UNAUTHENTICATED, "UNAUTHENTICATED"),
    errors.ReadOnlyError: (StatusCode.PERMISSION_DENIED, "READ_ONLY"),
    errors.DamagedError: (StatusCode.DATA_LOSS, "DAMAGED"),
    errors.ForbiddenError: (StatusCode.PERMISSION_DENIED, "FORBIDDEN"),
    errors.CancelledError: (StatusCode.CANCELLED, "UNAVAILABLE"),
    errors.ServiceError: (StatusCode.INTERNAL, "INTERNAL"),
}


class Status(NamedTuple):
    code: StatusCode
    reason: str  # the name of an `ErrorReason`


def status_of(error: errors.ServiceError) -> Status:
    code, reason = next(_STATUSES[kind] for kind in type(error).__mro__ if kind in _STATUSES)
    return Status(code, f"ERROR_REASON_{reason}")


def for_caller(error: Exception, method: str) -> errors.ServiceError:
    """The text of any other exception stays in the server."""
    if isinstance(error, errors.ServiceError):
        return error
    if isinstance(error, MemoryError):
        return errors.NoSpaceError("The server ran out of memory.")
    if errors.is_out_of_files(error):
        return errors.out_of_files()
    log.error("a call failed", exc_info=error, extra={"method": method})
    return errors.ServiceError("The server failed. Its log has the cause.")
