"""Draws the charts of docs/performance.md from the files that `--figures` wrote.

python -m benchmarks.charts figures.json
"""

import json
import sys
from pathlib import Path

import matplotlib.pyplot as plt

DOCS = Path(__file__).resolve().parents[1] / "docs"


def chart(lines, title, file, row_and_series):
    """A row of dots for each data set, on a log scale of speed-up."""
    figure, axes = plt.subplots(figsize=(8, 4.2), layout="constrained")
    series = {}
    for line in lines:
        row, label = row_and_series(line["cell"])
        series.setdefault(label, []).append((line["ratio"], row))
    for (label, points), marker in zip(series.items(), "os^", strict=True):
        axes.scatter(*zip(*points, strict=True), label=label, marker=marker, zorder=2)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set(xscale="log", xlabel="times as fast", title=title)
    ticks = [tick for tick in (0.5, 1, 2, 3, 5, 10, 30, 100) if tick < axes.get_xlim()[1]]
    axes.set_xticks(ticks, [f"{tick}×" for tick in ticks])
    axes.minorticks_off()
    axes.invert_yaxis()
    axes.grid(axis="y", color="0.9")
    figure.legend(loc="outside right upper", frameon=False)
    figure.savefig(DOCS / file, dpi=110)


def query_cell(cell):
    name, how, low, high = cell.rsplit("-", 3)
    return f"{name}, {how}", f"{low}–{high} items"


def mining_cell(cell):
    kind, rest = cell.split("-", 1)
    name, support = rest.rsplit("-", 1)
    return f"{name} at {float(support) * 100:g}%", kind


if __name__ == "__main__":
    figures = [line for path in sys.argv[1:] for line in json.loads(Path(path).read_text())]
    for work, *drawing in (
        ("5000 queries", "QueryBatch beside pyroaring's counting alone", "query.png", query_cell),
        (
            "mining at one threshold",
            "Mining to Arrow beside the fastest peer",
            "mining.png",
            mining_cell,
        ),
    ):
        chart([line for line in figures if line["work"] == work], *drawing)
