"""Why a call fails. Each message is written for the caller, and `rpc` picks the status code."""

import errno


class ServiceError(Exception):
    """A failure whose message may be sent to the caller."""


class InvalidArgumentError(ServiceError):
    pass


class DatasetNotFoundError(ServiceError):
    pass


class LimitExceededError(ServiceError):
    pass


class OverloadedError(ServiceError):
    pass


class NoSpaceError(ServiceError):
    pass


class DiskFullError(NoSpaceError):
    pass


class UnavailableError(ServiceError):
    pass


class RequestIdReusedError(ServiceError):
    pass


class IdConflictError(ServiceError):
    pass


class LoadIncompleteError(ServiceError):
    pass


class UnauthenticatedError(ServiceError):
    pass


class ReadOnlyError(ServiceError):
    pass


class DamagedError(ServiceError):
    pass


class ForbiddenError(ServiceError):
    pass


class CancelledError(ServiceError):
    pass


class StartError(Exception):
    """The server can't start. The message is for its operator."""


def quoted(name: str | bytes) -> str:
    """A user's text as it appears in a message: short, and with control codes escaped."""
    text = name[:240].decode(errors="replace") if isinstance(name, bytes) else name
    return repr(text if len(text) <= 60 else text[:60] + "…")


def is_out_of_files(error: BaseException) -> bool:
    return isinstance(error, OSError) and error.errno in (errno.EMFILE, errno.ENFILE)


def out_of_files() -> OverloadedError:
    return OverloadedError(
        "The server has too many files and connections open. Try again, or raise its limit "
        "(ulimit -n)."
    )


def disk_full() -> DiskFullError:
    return DiskFullError(
        "The server's disk is full or can't be written, so nothing was written. Delete data, set "
        "a window, drop a dataset or free some room."
    )


def damaged(name: str, cause: str) -> DamagedError:
    return DamagedError(
        f"The dataset {quoted(name)} is damaged in the store: {cause}. Restore the store from a "
        "backup, or drop the dataset and load it again."
    )


def request_id_reused(request_id: str) -> RequestIdReusedError:
    return RequestIdReusedError(
        f"The request_id {quoted(request_id)} was used for a write with other content. Give each "
        "write an id of its own."
    )


def not_found(name: str) -> DatasetNotFoundError:
    return DatasetNotFoundError(
        f"There is no dataset named {quoted(name)}. The first insert or load makes it."
    )
