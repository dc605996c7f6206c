"""What the names of columns say about their roles."""

import re
import unicodedata
from collections.abc import Sequence
from typing import Literal, cast, get_args

from cotally._text.phrases import listed, shown
from cotally.errors import ReadError
from cotally.reading.columns.patterns import are_row_numbers
from cotally.reading.options import Settings, UnclearError

Role = Literal["order", "item", "time", "quantity", "customer"]
ROLES: tuple[Role, ...] = get_args(Role)

_EXPORTS = [
    ["transaction", "id", "time", "item"],
    ["transaction", "id", "time", "item", "customer", "attributes"],
    ["items", "id", "time", "customer", "attributes"],
]

_ORDER = (
    "order|transaction|trans|txn|invoice|receipt|basket|cart|session|ticket|bill|visit|sale"
    "|prescription|encounter|bestell(ung)?|rechnungs?|commande|facture|pedido|factura"
)
_NUMBER = "id|no|nr|num|number|nummer|code|key|ref|reference"
_ITEM = "(line)?item|product|article|artikel|produkt|produit|producto|articulo"
_EVENT = "drug|medication|event|page"
_CUSTOMER = "customer|cust|user|member|patient|shopper|buyer|household|kunden?|cliente"

# Patterns for a name in lower case without punctuation. The first that fits any column wins.
_KNOWN: dict[Role, list[str]] = {
    "order": [
        f"({_ORDER})({_NUMBER})|tid",
        _ORDER,
        "id",
        f"(id|no|numero)(de)?({_ORDER})|bon({_NUMBER})",
    ],
    "item": [
        f"({_ITEM})name",
        f"({_ITEM})title",
        f"({_ITEM})s?",
        f"({_ITEM})?(description|desc)",
        f"({_ITEM}|stock)({_NUMBER})",
        f"({_ITEM})?sku",
        _EVENT,
        f"(nombre|nom)(de|du|del)?({_ITEM})",
    ],
    "time": [
        f"({_ORDER}|purchase|event)?(date(time)?|timestamp)|createdat",
        f"({_ORDER}|purchase|event)?time|orderedat|datum|fecha",
    ],
    "customer": [
        f"({_CUSTOMER}|client|account|device|visitor)({_NUMBER})|id({_CUSTOMER}|client)",
        f"({_CUSTOMER}|billing|contact)?email(address)?",
        f"({_CUSTOMER})(name)?",
    ],
    "quantity": [
        "(quantity|qty)netofrefunds",
        f"({_ITEM}|order)?(quantity|qty)(ordered|purchased|sold)?",
        "units|menge|anzahl|quantite|cantidad",
    ],
}


def plain(name: str) -> str:
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKD", name).casefold())


def candidates(names: Sequence[str], role: Role) -> list[list[int]]:
    """The columns whose names suggest the role, in groups that are equally likely, best first."""
    if role == "quantity":  # WooCommerce's Quantity (- Refund) comes before any other.
        names = [
            re.sub(r"\(.*\)$", "", name.replace("(- Refund)", "net of refunds")) for name in names
        ]
    plains = list(map(plain, names))
    patterns = _KNOWN[role]
    if role == "order" and "lineitemname" in plains:
        patterns = ["name", *patterns]  # Shopify's word for the order's number
    groups = [
        [column for column, name in enumerate(plains) if re.fullmatch(pattern, name)]
        for pattern in patterns
    ]
    return [group for group in groups if group]


def given(role: Role, options: Settings) -> list[str] | None:
    """The columns that the caller gave for a role. Empty is "none", and None is "infer it"."""
    choice = cast(str | Sequence[str] | None, options.get(f"{role}_column"))
    return _several(choice) if choice or choice == "" else None


def columns_for(
    names: Sequence[str], role: Role, options: Settings, any_of: bool = False
) -> list[int]:
    """The columns given for the role, or else the one whose name says so, or `any_of` several."""
    if (chosen := given(role, options)) is not None:
        return [find(names, choice, f"--{role}-column") for choice in chosen]
    # A day or a customer may be part of an order's id.
    others = [] if role == "time" else ["item"] if role == "customer" else ROLES[:-1]
    taken = skipped(names, options)
    for other in cast(list[Role], others):
        taken += columns_for(names, other, options) if given(other, options) else []
    free = ["" if column in taken else name for column, name in enumerate(names)]
    best = next(iter(candidates(free, role)), [])
    if len(best) > 1 and not any_of and not (role == "time" and options.get("ignore_times")):
        raise UnclearError(
            f"The {role} could be in any of the columns {listed([names[at] for at in best])}.",
            *(cast(Settings, {f"{role}_column": spelled(names, at)}) for at in best),
        )
    return best


def skipped(names: Sequence[str], options: Settings) -> list[int]:
    return [
        find(names, choice, "--skip-columns") for choice in _several(options.get("skip_columns"))
    ]


def attributes(names: Sequence[str], options: Settings) -> dict[str, int]:
    """The columns to keep as attributes, each under the name that it was asked for by."""
    kept: dict[str, tuple[str, int]] = {}
    for option, choices in [
        ("The question's", _asked(options)),
        ("--attribute-columns", _several(options.get("attribute_columns"))),
    ]:
        for choice in choices:
            column = find(names, choice, option)
            name = names[column] if choice.isdecimal() and not _matches(names, choice) else choice
            name = name.partition(".")[2] if options.get("is_export") else name
            kept.setdefault(name if options.get("is_export") else name.casefold(), (name, column))
    return dict(kept.values())


def describes(options: Settings) -> list[str]:
    """The columns that were named for customers and attributes."""
    chosen = _several(options.get("customer_column")) + _several(options.get("attribute_columns"))
    return chosen + _asked(options)


def _asked(options: Settings) -> list[str]:
    return [name for name in options.get("asked", ()) if not name.lower().startswith("time.")]


def _several(choice: str | Sequence[str] | None) -> list[str]:
    return list(filter(None, [choice] if isinstance(choice, str) else choice or ()))


def spelled(names: Sequence[str], column: int) -> str:
    """How an option would name the column: by its position, unless its name is safe to type."""
    name = names[column]
    is_safe = name and name.isprintable() and "," not in name and names.count(name) == 1
    return name if is_safe else str(column + 1)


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


def names_role(row: Sequence[str], role: Role, options: Settings) -> bool:
    """Whether this row, taken as a header, has a column for the role."""
    if chosen := given(role, options):
        return all(_matches(row, choice) for choice in chosen)
    return bool(candidates(row, role))


def names_columns(row: Sequence[str], options: Settings) -> bool:
    """Whether this row, taken as a header, has order lines' columns, or all that were named."""
    named = [choice for choice in describes(options) if not choice.isdecimal()]
    has_named = bool(named) and all(_matches(row, choice) for choice in named)
    return has_named or names_order_lines(row, options)


def is_event(name: str) -> bool:
    return bool(re.fullmatch(_EVENT, plain(name)))


def names_order_lines(row: Sequence[str], options: Settings) -> bool:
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
    own = list(filter(None, folded))
    return (
        {name: folded.index(name) for name in own} if sorted(own) in map(sorted, _EXPORTS) else {}
    )
