"""Draws the README's chart from the rows of one run."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from benchmarks.report import MAPKIT, Row

# Each bar's group and row, and its label.
BARS = {
    ("find", "Find in 10M"): "Find 2M int64 keys in 10M ids",
    ("find", "Find in 10M, 64-bit values"): "The same, with 64-bit values",
    ("build", "Build from 10M"): "Build the table of ids",
    ("strings", "A list, in 1M"): "Find 1M tokens in 1M",
    ("latency", "Find 8 keys in a ready tensor"): "One call for 8 keys",
    ("files", "Load a text file of 1M lines"): "Load a vocabulary file",
    ("sparse", "SparseSlice"): "SparseSlice of 5M entries",
    ("training", "Adagrad"): "An embedding's Adagrad step",
}
GROUPS = {group for group, _ in BARS}


def _lead(row: Row) -> tuple[float, str]:
    """Over the fastest of all the peers that were timed, whichever the target names."""
    times = row.figures
    return min((times[peer] / times[MAPKIT], peer) for peer in times if peer != MAPKIT)


def draw(results: Mapping[str, Sequence[Row]], path: Path) -> None:
    import matplotlib
    from matplotlib.figure import Figure

    leads = [_lead(next(row for row in results[g] if row.work == work)) for g, work in BARS]
    figure = Figure(figsize=(8, 3.4), layout="tight")
    axes = figure.subplots()
    bars = axes.barh(list(BARS.values()), [ratio for ratio, _ in leads], color="#2a6f97")
    axes.bar_label(bars, [f"{ratio:.1f}x {peer}" for ratio, peer in leads], padding=4)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_xlabel("Times as fast as the fastest peer, which is the line")
    axes.margins(x=0.35)
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "mapkit"}):
        figure.savefig(path, metadata={"Date": None})
