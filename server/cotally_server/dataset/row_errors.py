"""Says which row of a batch has a bad name. Names are checked all at once, and apart from rows."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np

from cotally_server.arrays.texts import Texts
from cotally_server.dataset.values import NamedRows
from cotally_server.errors import InvalidArgumentError, LimitExceededError

_BAD_NAME = InvalidArgumentError, LimitExceededError


@contextmanager
def naming_the_row(
    named: NamedRows, check: Callable[[Texts], object], offset: int = 0
) -> Iterator[None]:
    """If the block refuses a name, the error becomes that of the first row that fails `check`."""

    def error_in(first: int, stop: int) -> Exception | None:
        try:
            check(named.names.take(np.unique(named.rows.take(slice(first, stop)).items)))
        except _BAD_NAME as error:
            return error
        return None

    try:
        yield
    except _BAD_NAME:
        first, stop = 0, named.rows.n
        while stop - first > 1:
            middle = (first + stop) // 2
            first, stop = (first, middle) if error_in(first, middle) else (middle, stop)
        if error := error_in(first, stop):
            raise type(error)(f"Row {offset + first}, counting from 0: {error}") from None
        raise
