"""The first rows of a result as a table, for a prompt or a notebook."""

from collections.abc import Sequence
from html import escape


def text_table(caption: str, fields: Sequence[str], rows: Sequence[object]) -> str:
    lines = [fields, *_cells(fields, rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    body = ("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)
    return "\n".join([caption, *body])


def html_table(caption: str, fields: Sequence[str], rows: Sequence[object]) -> str:
    def line(tag: str, cells: Sequence[str]) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"

    body = "".join(line("td", cells) for cells in _cells(fields, rows))
    # Notebooks would otherwise typeset the text between two dollar signs as mathematics.
    return (
        f'<table class="tex2jax_ignore mathjax_ignore"><caption>{escape(caption)}</caption>'
        f"<thead>{line('th', fields)}</thead><tbody>{body}</tbody></table>"
    )


def _cells(fields: Sequence[str], rows: Sequence[object]) -> list[list[str]]:
    return [[_cell(getattr(row, field)) for field in fields] for row in rows]


def _cell(value: object) -> str:
    match value:
        case None:
            return ""
        case float():
            return f"{value:.4g}"
        case (tuple() as left, tuple() as right):
            return f"{_cell(left)} | {_cell(right)}"
        case tuple():
            return ", ".join(map(_cell, value))
        case str() if not value.isprintable():
            return repr(value)  # so that a name can't send control codes to a terminal
    return str(value)
