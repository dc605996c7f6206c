"""One HTML page that holds its data, style and scripts, and so works offline."""

import base64
import hashlib
import html
import json
import sys
from collections.abc import Mapping
from importlib.resources import files
from string import Template

from cotally.report.findings import Findings
from cotally.report.views import Column, View
from cotally.report.wording import Row, printable

_SCRIPTS = ("dom.js", "layout.js", "graph.js", "charts.js", "table.js", "main.js")


def render_page(findings: Findings, source: str, settings: Mapping[str, str]) -> str:
    """`source` names the file or dataset, and `settings` says how the result was asked for."""
    view = findings.view
    style = _asset("page.css")
    script = "\n".join(map(_asset, _SCRIPTS))
    data = {
        "noun": view.noun,
        "columns": [
            {"field": c.field, "heading": c.heading, "numeric": c.numeric} for c in view.columns
        ],
        "rows": [_row(view, row) for row in findings.rows()],
    }
    return Template(_asset("page.html")).substitute(
        title=_text(view.title),
        source=_text(source),
        summary=_text(findings.summary()),
        glossary=_definitions({c.heading: c.meaning for c in view.columns if c.meaning}),
        settings=_definitions(settings),
        # With no "<" in it, no name can close the element that holds the data.
        data=json.dumps(data, allow_nan=False, separators=(",", ":")).replace("<", "\\u003c"),
        style=style,
        style_hash=_hash(style),
        script=script,
        script_hash=_hash(script),
    )


def _row(view: View, row: Row) -> dict[str, object]:
    return {
        "sides": [list(map(printable, side)) for side in view.sides(row)],
        "real": view.real(row),
        "text": {column.field: column.text(row) for column in view.columns},
        "value": {column.field: _value(column, row) for column in view.columns if column.numeric},
    }


def _value(column: Column, row: Row) -> float | None:
    value: float | None = row.get(column.field)
    # JSON has no infinity, and the largest float sorts the same.
    return None if value is None else min(value, sys.float_info.max)


def _definitions(terms: Mapping[str, str]) -> str:
    return "".join(f"<dt>{_text(term)}</dt><dd>{_text(text)}</dd>" for term, text in terms.items())


def _text(text: str) -> str:
    return html.escape(printable(text))


def _asset(name: str) -> str:
    return (files(__package__) / "assets" / name).read_text(encoding="utf-8")


def _hash(source: str) -> str:
    """What the page's Content-Security-Policy allows to run. It may load nothing else."""
    return "sha256-" + base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()
