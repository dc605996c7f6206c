"""What the names of columns say about their roles."""

import re
import unicodedata
from collections.abc import Sequence
from typing import Literal, cast

from cotally._text.phrases import listed, shown
from cotally.errors import ReadError
from cotally.reading.columns.patterns import are_row_numbers
from cotally.reading.options import ReadOptions

Role = Literal["order", "item", "time", "quantity"]

_EXPORTED = ["transaction", "id", "time", "item"]

_ORDER = (
    "order|transaction|trans|txn|invoice|receipt|basket|cart|session|ticket|bill|visit|sale"
    "|prescription|encounter|bestell(ung)?|rechnungs?|commande|facture|pedido|factura"
)
_NUMBER = "id|no|nr|num|number|nummer|code|key|ref|reference"
_ITEM = "(line)?item|product|article|artikel|produkt|produit|producto|articulo"

# Patterns for a name in lower case without punctuation. The first that fits any column wins.
_KNOWN: dict[Role, list[str]] = {
    "order": [f"({_ORDER})({_NUMBER})|tid", _ORDER, "id"],
    "item": [
        f"({_ITEM})(name|title)",
        f"({_ITEM})s?",
        f"({_ITEM})?(description|desc)",
        f"({_ITEM}|stock)({_NUMBER})",
        f"({_ITEM})?sku",
        "drug|medication|event|page",
    ],
    "time": [
        f"({_ORDER}|purchase|event)?(date(time)?|timestamp)|createdat",
        f"({_ORDER}|purchase|event)?time|orderedat|datum|fecha",
    ],
    "quantity": [
        f"({_ITEM}|order)?(quantity|qty)(ordered|purchased|sold)?",
        "units|menge|anzahl|quantite|cantidad",
    ],
}


def plain(name: str) -> str:
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKD", name).casefold())


def candidates(names: Sequence[str], role: Role) -> list[list[int]]:
    """The columns whose names suggest the role, in groups that are equally likely, best first."""
    plains = list(map(plain, names))
    patterns = _KNOWN[role]
    if role == "order" and "lineitemname" in plains:
        patterns = ["name", *patterns]  # Shopify's word for the order's number
    groups = [
        [column for column, name in enumerate(plains) if re.fullmatch(pattern, name)]
        for pattern in patterns
    ]
    return [group for group in groups if group]


def given(role: Role, options: ReadOptions) -> list[str] | None:
    """The columns that the caller gave for a role. Empty is "none", and None is "infer it"."""
    choice = cast(str | Sequence[str] | None, options.get(f"{role}_column"))
    if isinstance(choice, str):
        return [choice] if choice else []
    return list(choice) if choice else None


def columns_for(names: Sequence[str], role: Role, options: ReadOptions) -> list[int]:
    """The columns given for the role, or else the one whose name says so, if there is one."""
    if (chosen := given(role, options)) is not None:
        return [find(names, choice, f"--{role}-column") for choice in chosen]
    taken = skipped(names, options) + [
        column
        for other in _KNOWN
        if given(other, options)
        for column in columns_for(names, other, options)
        if role != "time"  # A day may be part of an order's id.
    ]
    free = ["" if column in taken else name for column, name in enumerate(names)]
    best = next(iter(candidates(free, role)), [])
    if len(best) > 1:
        raise ReadError(
            f"The {role} could be in any of the columns {listed([names[at] for at in best])}. "
            f"Give --{role}-column."
        )
    return best


def skipped(names: Sequence[str], options: ReadOptions) -> list[int]:
    choices = options.get("skip_columns") or ()
    choices = [choices] if isinstance(choices, str) else choices
    return [find(names, choice, "--skip-columns") for choice in choices]


def find(names: Sequence[str], choice: str, option: str) -> int:
    """The column with this name, in any case and spacing, or else at this position."""
    matches = _matches(names, choice)
    if len(matches) > 1:
        raise ReadError(f"Several columns are called {shown(choice)}. Give {option} a position.")
    if matches:
        return matches[0]
    if choice.isdecimal() and 1 <= int(choice) <= len(names):
        return int(choice) - 1
    raise ReadError(f"{option} {shown(choice)} is none of the columns {listed(names)}.")


def names_role(row: Sequence[str], role: Role, options: ReadOptions) -> bool:
    """Whether this row, taken as a header, has a column for the role."""
    if chosen := given(role, options):
        return all(_matches(row, choice) for choice in chosen)
    return bool(candidates(row, role))


def names_order_lines(row: Sequence[str], options: ReadOptions) -> bool:
    return names_role(row, "order", options) and names_role(row, "item", options)


def numbered(names: Sequence[str]) -> list[int]:
    """The columns that are only places in a basket: Item 1, Item 2, …, or 0, 1, …"""
    found = [re.fullmatch(rf"({_ITEM}|v|x|col|column)?(\d+)", plain(name)) for name in names]
    columns = [column for column, match in enumerate(found) if match]
    numbers = [match.groups()[-1].lstrip("0") or "0" for match in found if match]
    return columns if len(columns) > 1 and are_row_numbers(numbers) else []


def is_index(name: str) -> bool:
    """Whether a first column with this name holds labels of rows, as pandas and R write them."""
    return bool(re.fullmatch(r"|unnamed0|index|row|rowid|rownames?", plain(name)))


def _matches(names: Sequence[str], choice: str) -> list[int]:
    exact = [column for column, name in enumerate(names) if name == choice]
    return exact or [column for column, name in enumerate(names) if plain(name) == plain(choice)]


def exported(names: list[str]) -> dict[str, int]:
    """Where each column is, if these are the columns of `cotally export`, however it was saved."""
    folded = [name.strip().casefold() for name in names]
    if sorted(filter(None, folded)) != sorted(_EXPORTED):
        return {}
    return {name: folded.index(name) for name in _EXPORTED}
