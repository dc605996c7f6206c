"""The first rows of a result as a table, for a prompt or a notebook."""

from collections.abc import Sequence
from html import escape


def text_table(caption: str, headings: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    lines = [headings, *rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    body = ("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)
    return "\n".join([caption, *body])


def html_table(caption: str, headings: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    def line(tag: str, cells: Sequence[str]) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"

    body = "".join(line("td", cells) for cells in rows)
    # Notebooks would otherwise typeset the text between two dollar signs as mathematics.
    return (
        f'<table class="tex2jax_ignore mathjax_ignore"><caption>{escape(caption)}</caption>'
        f"<thead>{line('th', headings)}</thead><tbody>{body}</tbody></table>"
    )


def cells(fields: Sequence[str], rows: Sequence[object]) -> list[list[str]]:
    return [[_cell(getattr(row, field)) for field in fields] for row in rows]


def _cell(value: object) -> str:
    match value:
        case None:
            return ""
        case float():
            return f"{value:.4g}"
        case tuple():
            return ", ".join(map(_cell, value))
        case dict():
            return ", ".join(f"{_cell(name)}={_cell(each)}" for name, each in value.items())
        case str() if not value.isprintable():
            return repr(value)  # so that a name can't send control codes to a terminal
    return str(value)
