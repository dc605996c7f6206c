"""What a failed call's status means to its caller."""

import grpc

from cotally import errors
from cotally._wire.endpoint import Endpoint

_BY_REASON: dict[str, type[errors.CotallyError]] = {
    "INVALID_ARGUMENT": errors.InvalidArgumentError,
    "DATASET_NOT_FOUND": errors.DatasetNotFoundError,
    "LIMIT_EXCEEDED": errors.LimitExceededError,
    "OVERLOADED": errors.OverloadedError,
    "NO_SPACE": errors.NoSpaceError,
    "UNAVAILABLE": errors.UnavailableError,
    "REQUEST_ID_REUSED": errors.RequestIdReusedError,
    "ID_CONFLICT": errors.IdConflictError,
    "LOAD_INCOMPLETE": errors.LoadIncompleteError,
    "UNAUTHENTICATED": errors.UnauthenticatedError,
    "READ_ONLY": errors.ReadOnlyError,
    "DAMAGED": errors.DamagedError,
    "FORBIDDEN": errors.ForbiddenError,
    "INTERNAL": errors.InternalError,
}


class RequestTooLargeError(errors.LimitExceededError):
    """The server, or a proxy before it, takes no request of so many bytes."""


def from_server(reason: str, details: str) -> errors.CotallyError:
    return _BY_REASON.get(reason.removeprefix("ERROR_REASON_"), errors.CotallyError)(details)


def from_network(
    code: grpc.StatusCode, details: str, endpoint: Endpoint, is_write: bool
) -> errors.CotallyError:
    """For a status with no reason, which comes from gRPC itself or from a proxy."""
    address = endpoint.address
    if details.endswith("status: 413"):
        return RequestTooLargeError(
            f"A proxy at {address} refused the request as too large. Send fewer rows in one call, "
            "or raise the proxy's limit, which in nginx is client_max_body_size."
        )
    if details.endswith("status: 504"):
        return errors.UnavailableError(
            f"A proxy at {address} gave up waiting for the server. Ask for less, or raise the "
            "proxy's timeout, which in nginx is grpc_read_timeout."
        )
    match code:
        case grpc.StatusCode.UNAVAILABLE:
            manner = "with" if endpoint.tls else "without"
            return errors.UnavailableError(
                f"No cotally server answers at {address} {manner} TLS. Start one with "
                f"`cotally serve`, or check the address. gRPC says: {details}"
            )
        case _ if code is grpc.StatusCode.CANCELLED or "RST_STREAM" in details:
            return errors.UnavailableError(
                f"The call to {address} was cut off. A proxy does that to one that is quiet for "
                "long, and the server to one whose replies are not read (max_unread_seconds). "
                f"Ask again. gRPC says: {details}"
            )
        case grpc.StatusCode.DEADLINE_EXCEEDED:
            return errors.DeadlineExceededError(
                f"The call outlasted the timeout of {endpoint.timeout} s. Ask for less, or raise "
                "the timeout." + " The write may still have been made." * is_write
            )
        case grpc.StatusCode.RESOURCE_EXHAUSTED if "larger than max" in details:
            return RequestTooLargeError(
                f"{details}. Send fewer rows in one call, or raise max_request_bytes."
            )
        case grpc.StatusCode.RESOURCE_EXHAUSTED:
            return errors.OverloadedError(f"{details} Ask again later.")
    return errors.CotallyError(f"{address} answered {code.name}: {details}")
