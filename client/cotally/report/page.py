"""One HTML page that holds its data, style and scripts, and so works offline."""

import base64
import hashlib
import html
import json
import re
import sys
from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime
from importlib.resources import files
from os import PathLike
from pathlib import Path
from string import Template
from typing import Any

from cotally._text import formulas
from cotally._version import __version__
from cotally.errors import InvalidArgumentError
from cotally.report import views, wording
from cotally.report.findings import Findings
from cotally.report.views import Column, View
from cotally.report.wording import Row, printable

PAGE_ROWS = 5_000

_IMPORT = re.compile(r'^import \{[^}]*\} from "\./([\w.]+)";\n', re.MULTILINE)


def write_report(
    path: str | PathLike[str], findings: Findings, request: Any, revision: int | None
) -> None:
    """The page of a result that Python asked for."""
    fields = {column.field for column in views.COUNTS.columns}
    if findings.view is views.COUNTS and any(fields - row.keys() for row in findings.best[:1]):
        raise InvalidArgumentError(
            "A report shows itemsets, rules, suggestions or differences, and these rows are none "
            "of those. For a plain table, use to_pandas().to_html(path)."
        )
    settings = {"Data": f"Revision {revision} of the dataset."} if revision else {}
    page = render_page(findings, getattr(request, "dataset", "a dataset"), settings)
    Path(path).write_text(page, encoding="utf-8")


def render_page(findings: Findings, source: str, settings: Mapping[str, str]) -> str:
    """`source` names the file or dataset, and `settings` says how the result was asked for."""
    view, question = findings.view, findings.question
    facts = {
        **settings,
        "Scope": question.scope,
        "Versus": question.versus,
        "Ranked": findings.order,
        "Made": f"{datetime.now():%Y-%m-%d %H:%M} by cotally {__version__}",
    }
    style, script = _asset("page.css"), _with_imports("main.js", set())
    data = {
        "noun": view.noun,
        "columns": _columns(view),
        "rows": [_row(view, row) for row in findings.rows()],
        "partial": findings.truncated or len(findings.best) < findings.total,
    }
    return Template(_asset("page.html")).substitute(
        title=_text(view.title),
        source=_text(source),
        # The reader may sort the rows, and the table then says how.
        summary=_text(replace(findings, order="").summary()),
        glossary=_definitions({c.heading: c.meaning for c in view.columns if c.meaning}),
        settings=_definitions({term: text for term, text in facts.items() if text}),
        data=_json(data),
        style=style,
        style_hash=_hash(style),
        script=script,
        script_hash=_hash(script),
    )


def words_script() -> str:
    """The module words.js, which gives a browser the words that the terminal uses."""
    shown = (views.ASSOCIATIONS, views.SUGGESTIONS, views.DIFFERENCES)
    words = {
        "verdicts": wording.VERDICTS,
        "columns": {view.noun: _columns(view) for view in shown},
        "rare": wording.RARE,
        "far": wording.FAR,
        "formula": formulas.FORMULA,
        "unprintable": wording.UNPRINTABLE.pattern,
    }
    return f"export const WORDS = {_json(words)};\n"


def _with_imports(module: str, included: set[str]) -> str:
    """The module after those that it imports, as one. So no two may define the same name."""
    if module in included:
        return ""
    included.add(module)
    source = words_script() if module == "words.js" else _asset(module)
    imported = (_with_imports(other, included) for other in _IMPORT.findall(source))
    return "".join(imported) + _IMPORT.sub("", source)


def _columns(view: View) -> list[dict[str, object]]:
    return [
        {"field": c.field, "heading": c.heading, "meaning": c.meaning, "numeric": c.numeric}
        for c in view.columns
    ]


def _row(view: View, row: Row) -> dict[str, object]:
    """A Finding of assets/types.d.ts."""
    fields = [column.field for column in view.columns]
    return {
        "sides": view.sides(row),
        "real": view.real(row),
        "owed": row.get("self_sufficient") is False,
        "text": {column.field: column.text(row) for column in view.columns},
        "value": {column.field: _value(column, row) for column in view.columns if column.numeric},
        "names": {field: row[field] for field in fields if isinstance(row.get(field), tuple)},
        "owner": row.get("owner"),
    }


def _value(column: Column, row: Row) -> float | None:
    value: float | None = row.get(column.field)
    # JSON has no infinity, and the largest float sorts the same.
    return None if value is None else min(value, sys.float_info.max)


def _json(value: object) -> str:
    """With no "<" in it, no name can close the element that holds it."""
    return json.dumps(value, allow_nan=False, separators=(",", ":")).replace("<", "\\u003c")


def _definitions(terms: Mapping[str, str]) -> str:
    return "".join(f"<dt>{_text(term)}</dt><dd>{_text(text)}</dd>" for term, text in terms.items())


def _text(text: str) -> str:
    return html.escape(printable(text))


def _asset(name: str) -> str:
    return (files(__package__) / "assets" / name).read_text(encoding="utf-8")


def _hash(source: str) -> str:
    """What the page's Content-Security-Policy allows to run. It may load nothing else."""
    return "sha256-" + base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()
