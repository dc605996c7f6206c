"""Numbers in cells, and whether a quantity or a flag says that an item is there."""

import re
import unicodedata

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from cotally.reading.baskets import PLACEHOLDERS
from cotally.reading.tables.table import Column, Mask, Table, distinct_cells

# Only the sign matters, so 1.234 and 1,234 need not be told apart.
_NUMBER = re.compile(
    r"(?P<before>[-−–(+]?) ?(?P<digits>[.,]?\d[\d.,' ]*)(e[-+]?\d+)?(?P<after>[-−)]?)"
)
_UNIT = re.compile(r" ?[^\W\d]+\.?$")
_NO_NUMBER = [*PLACEHOLDERS, "", "?", "-", "\\n", "#div/0!", "#value!", "#ref!", "#num!"]
_NO_NUMBER += ["inf", "-inf", "infinity", "-infinity"]
# A spreadsheet writes its booleans in the language of its user.
_FLAGS = {
    **dict.fromkeys(["1", "1.0", "true", "wahr", "vrai", "verdadero"], True),
    **dict.fromkeys(["0", "0.0", "false", "falsch", "faux", "falso"], False),
}
_MARKS = {
    **_FLAGS,
    **dict.fromkeys(["yes", "y", "t", "x", "✓"], True),
    **dict.fromkeys(["no", "n", "f", "", "-", "?", "na", "n/a", "nan"], False),
}


def is_flag(text: str) -> bool:
    """Whether the text is a truth value, which can't be meant as a name."""
    return _normal(text) in _FLAGS


def is_number(text: str) -> bool:
    return _is_positive(_normal(text)) is not None


def is_bought(quantity: str) -> bool | None:
    """Whether a quantity, such as 2 or 0.5 kg, is above 0. None if it isn't a quantity."""
    return _is_positive(_UNIT.sub("", _normal(quantity)))


def is_present(text: str) -> bool | None:
    """What a cell of a one-hot table says, or None if it is neither a mark nor a number."""
    text = _normal(text)
    return _MARKS[text] if text in _MARKS else _is_positive(text)


def present(table: Table, column: int, problem: str) -> Mask:
    """The rows of a one-hot table that hold the column's item."""
    cells = table.columns[column]
    if pa.types.is_boolean(cells.type):
        return np.asarray(cells.fill_null(False))
    if pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type):
        return np.asarray(cells.fill_null(0)) > 0
    texts = table.texts(column)
    table.reject(column, texts.each(lambda text: is_present(text) is None), problem)
    return texts.each(is_present).astype(np.bool_)


def numbers_in(column: Column) -> NDArray[np.float64] | None:
    """Each cell's number or NaN, unless some are not numbers, or they look like codes."""
    if pa.types.is_nested(column.type):
        return None
    distinct, codes = distinct_cells(column)
    if (numbers := as_numbers(distinct)) is None or np.isnan(numbers).all():
        return None
    is_float = pa.types.is_floating(distinct.type)
    return numbers[codes] if is_float or not (abs(numbers) > 2**53).any() else None


def as_numbers(cells: pa.Array) -> NDArray[np.float64] | None:
    """With a decimal point if every cell can be read so, and else with a decimal comma."""
    kind = cells.type
    if pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind):
        numbers = np.asarray(cells.cast(pa.float64(), safe=False))
        return np.where(np.isfinite(numbers), numbers, np.nan)
    if kind not in (pa.string(), pa.large_string()):
        return None
    cells = pc.utf8_lower(pc.utf8_trim(pc.utf8_normalize(cells, "NFKC"), " \t\0$€£¥%"))
    cells = pc.if_else(pc.is_in(cells, pa.array(_NO_NUMBER, kind)), None, cells)
    for point, groups in [(".", "[, ']"), (",", "[. ']")]:
        whole = rf"(0|[1-9]\d*|[1-9]\d?\d?({groups}\d{{3}})+)"
        number = rf"^[-+]?({whole}([{point}]\d*)?|[{point}]\d+)(e[-+]?\d\d?)?$"
        if pc.all(pc.match_substring_regex(cells, number), min_count=0).as_py():
            bare = pc.replace_substring(pc.replace_substring_regex(cells, groups, ""), point, ".")
            return np.asarray(bare.cast(pa.float64()))
    return None


def _normal(text: str) -> str:
    return unicodedata.normalize("NFKC", text).lower()


def _is_positive(text: str) -> bool | None:
    number = _NUMBER.fullmatch(text)
    if not number:
        return None
    negative = number["before"] not in ("", "+") or number["after"]
    return not negative and bool(number["digits"].strip("0.,' "))
