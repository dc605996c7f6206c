"""Every way a call can fail. Each message names the cause and the way out."""


class CotallyError(Exception):
    """The base of every failure."""


class InvalidArgumentError(CotallyError, ValueError):
    """The request is malformed."""


class DatasetNotFoundError(CotallyError, LookupError):
    """There is no such dataset."""


class LimitExceededError(CotallyError):
    """The request or its result is past a limit. Asking again won't help."""


class NoSpaceError(CotallyError):
    """The server's memory budget or disk is full."""


class UnavailableError(CotallyError):
    """The server can't be reached, or can't answer just now. Ask again later."""


class OverloadedError(UnavailableError):
    """Too many calls are waiting. Ask again later."""


class DeadlineExceededError(CotallyError, TimeoutError):
    """The call outlasted the client's `timeout`. If it was a write, it may still have been made."""


class RequestIdReusedError(CotallyError):
    """The `request_id` was used for a write with other content."""


class IdConflictError(CotallyError):
    """A load holds a known transaction id with other items."""


class LoadIncompleteError(CotallyError):
    """The server forgot a part of a large write before it was committed."""


class UnauthenticatedError(CotallyError):
    """The token is missing or wrong."""


class ReadOnlyError(CotallyError):
    """The token may only read."""


class DamagedError(CotallyError):
    """The dataset is damaged in the store. Restore a backup, or drop it."""


class ForbiddenError(CotallyError):
    """A tenant's token doesn't open this dataset, or may only suggest."""


class InternalError(CotallyError):
    """A fault in the server, which its log describes."""


class ReadError(CotallyError):
    """A file or table can't be read as transactions."""


class ServerStartError(CotallyError):
    """`cotally.local` could not start its server."""


class MissingPackageError(CotallyError, ImportError):
    """An optional package that the call needs is not installed."""
