"""A text, or none, for each transaction."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray


class TextColumn(NamedTuple):
    texts: list[str]  # distinct and not empty
    codes: NDArray[np.int32]  # into texts, or -1 for none
