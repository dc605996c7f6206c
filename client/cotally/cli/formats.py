"""Tables as CSV, JSON Lines or SPMF's text, a column at a time."""

import json
import re
import sys
from collections.abc import Callable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from cotally._text.formulas import FORMULA, GUARDED
from cotally.report.wording import Row, printable

# No format escapes anything in such a name, but for SPMF's underscores in place of spaces.
_PLAIN = r"^[\pL\pN][\pL\pN _./:&()-]*$"
_JSON = json.JSONEncoder(ensure_ascii=False)
_SPMF_TAGS = {
    "count": "SUP",
    "confidence": "CONF",
    "lift": "LIFT",
    "leverage": "LEVERAGE",
    "log10_p": "LOG10_P",
}


def write(table: pa.Table, format: str, *, header: bool = True) -> None:
    if format == "csv":
        cells = pa.table({name: _csv_cells(column) for name, column in _columns(table).items()})
        sink = pa.BufferOutputStream()
        style = pyarrow.csv.WriteOptions(include_header=False)
        pyarrow.csv.write_csv(cells, sink, style)
        emit((",".join(table.column_names) + "\n").encode() * header + sink.getvalue().to_pybytes())
    else:
        emit(lines(json_objects(table) if format == "jsonl" else _spmf_lines(table)))


def write_records(fields: Sequence[str], records: Sequence[Row], format: str) -> None:
    write(pa.table({name: pa.array([row[name] for row in records]) for name in fields}), format)


def emit(data: bytes) -> None:
    rest = memoryview(data)
    while rest:  # under PYTHONUNBUFFERED the stream is raw, and may take only a part
        rest = rest[sys.stdout.buffer.write(rest) :]
    sys.stdout.buffer.flush()


def lines(texts: pa.Array) -> bytes:
    return joined(texts, "\n") + b"\n" if len(texts) else b""


def joined(texts: pa.Array, separator: str) -> bytes:
    whole = pa.LargeListArray.from_arrays(pa.array([0, len(texts)]), texts.cast(pa.large_string()))
    data: bytes = pc.binary_join(whole, _text(separator))[0].as_buffer().to_pybytes()
    return data


def json_objects(table: pa.Table) -> pa.Array:
    pieces: list[pa.Array] = []
    for name, column in _columns(table).items():
        pieces += [f'{", " if pieces else "{"}"{name}": ', _json_field(name, column)]
    return _concat(*pieces, "}")


def _json_field(name: str, column: pa.Array) -> pa.Array:
    values = json_attributes(column) if name == "attributes" else _json_values(column)
    return values.fill_null("null")


def json_attributes(column: pa.Array) -> pa.Array:
    """An object a row, with only the attributes that the row has."""
    members = pa.repeat(_text(""), len(column))
    if pa.types.is_struct(column.type):
        each = [
            _concat(f', "{_json_string(field.name)}": ', _json_values(values)).fill_null("")
            for field, values in zip(column.type, column.flatten(), strict=True)
        ]
        members = pc.utf8_slice_codeunits(_concat(*each), len(", "))
    return _concat("{", members, "}")


def _json_string(text: str) -> str:
    return printable(_JSON.encode(text)[1:-1])


def _json_values(column: pa.Array) -> pa.Array:
    if pa.types.is_struct(column.type):
        left, right = map(_json_values, column.flatten())
        return _concat("[", left, ", ", right, "]")
    if _is_nested(column):
        return _concat("[", _join(column, _json_values(column.values), ", "), "]")
    if pa.types.is_large_list(column.type):
        return _concat("[", _lists(column, _json_string, ", ", '"'), "]")
    if pa.types.is_timestamp(column.type):
        return _concat('"', _times(column), '"')
    if _is_text(column):
        return _spelled(column, _json_string, '"')
    texts = column.cast(pa.large_string())
    if pa.types.is_floating(column.type):
        # A reader that infers types would take a column that starts with 0 and 1 for integers.
        whole = pc.ascii_is_decimal(pc.ascii_ltrim(texts, "-"))
        texts = pc.if_else(whole, _concat(texts, ".0"), texts)
        # JSON has no infinite number. This is protobuf's spelling, which float() and Number() read.
        return pc.if_else(pc.is_inf(column), _text('"Infinity"'), texts)
    return texts


def _csv_cells(column: pa.Array) -> pa.Array:
    def item(name: str) -> str:
        name = printable(name)
        plain = "," not in name and name[0] not in ' "'
        return name if plain else '"' + name.replace('"', '""') + '"'

    if pa.types.is_struct(column.type):
        left, right = (_lists(side, item, ", ") for side in column.flatten())
        texts = _concat(left, " | ", right)
    elif _is_nested(column):
        texts = _join(column, _lists(column.values, item, ", "), " | ")
    elif pa.types.is_large_list(column.type):
        texts = _lists(column, item, ", ")  # without the space, items 1 and 234 would be a number
    elif _is_text(column):
        texts = _spelled(column, printable)
    else:
        return _times(column) if pa.types.is_timestamp(column.type) else column
    return pc.replace_substring_regex(texts, FORMULA, GUARDED)


def _spmf_lines(table: pa.Table) -> pa.Array:
    def item(name: str) -> str:
        # SPMF splits at spaces, the arrow and #, and skips a line that starts with % or @.
        return re.sub(r"[\s#]|^[%@]|(?<===)>", "_", printable(name))

    def words(name: str) -> pa.Array:
        column = columns[name]
        names = _spelled(column, item) if _is_text(column) else _lists(column, item, "\n")
        return pc.replace_substring(pc.replace_substring(names, " ", "_"), "\n", " ")

    columns = _columns(table)
    if "items" in columns:
        body = words("items")
    elif "antecedent" in columns:
        body = _concat(words("antecedent"), " ==> ", words("consequent"))
    else:
        body = _concat(words("because"), " ==> ", words("item"))
    measures = [
        _concat(f" #{tag}: ", columns[name].cast(pa.large_string())).fill_null("")
        for name, tag in _SPMF_TAGS.items()
        if name in columns
    ]
    return _concat(body, *measures)


def _columns(table: pa.Table) -> dict[str, pa.Array]:
    return {name: table[name].combine_chunks() for name in table.column_names}


def _is_text(column: pa.Array) -> bool:
    return pa.types.is_dictionary(column.type) or column.type in (pa.string(), pa.large_string())


def _is_nested(column: pa.Array) -> bool:
    return bool(pa.types.is_large_list(column.type) and pa.types.is_large_list(column.values.type))


def _spelled(texts: pa.Array, spell: Callable[[str], str], quote: str = "") -> pa.Array:
    """Python sees each distinct name once, and only if it may need escapes."""
    coded = texts.dictionary_encode()
    names = coded.dictionary.cast(pa.large_string())
    odd = pc.invert(pc.match_substring_regex(names, _PLAIN))
    escaped = pa.array(map(spell, names.filter(odd).to_pylist()), pa.large_string())
    return _concat(quote, pc.replace_with_mask(names, odd, escaped), quote).take(coded.indices)


def _lists(
    lists: pa.Array, spell: Callable[[str], str], separator: str, quote: str = ""
) -> pa.Array:
    return _join(lists, _spelled(lists.values, spell, quote), separator)


def _join(lists: pa.Array, texts: pa.Array, separator: str) -> pa.Array:
    """Joins the texts that stand for the members of each list."""
    spelled = pa.LargeListArray.from_arrays(lists.offsets, texts, mask=lists.is_null())
    return pc.binary_join(spelled, _text(separator))


def _times(column: pa.Array) -> pa.Array:
    return pa.array(np.datetime_as_string(column.to_numpy(), timezone="UTC"), pa.large_string())


def _concat(*pieces: pa.Array | str) -> pa.Array:
    """Row by row. A row is null if any of its pieces is."""
    arguments = [_text(piece) if isinstance(piece, str) else piece for piece in pieces]
    return pc.binary_join_element_wise(*arguments, _text(""))


def _text(text: str) -> pa.Array:
    return pa.scalar(text, pa.large_string())
