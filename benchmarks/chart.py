"""Draws the README's chart from one run: the main tasks, and every task that mapkit loses."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from benchmarks.report import MAPKIT, Row, show_seconds

# Each main task's group and row, and its label.
BARS = {
    ("calls", "get, one str"): "Get one string's id",
    ("calls", "A list of 10 tokens to an array"): "Find a list of 10 tokens",
    ("calls", "An array of 8 int64 keys"): "Find an array of 8 int64 keys",
    ("find", "Find in 10M"): "Find 2M int64 keys in 10M ids",
    ("find", "Find in 10M, 64-bit values"): "The same, with 64-bit values",
    ("build", "Build from 10M"): "Build the table of ids",
    ("counting", "Count 10M of 100 keys"): "Count 10M keys, of 100 distinct",
    ("counting", "Count 10M of 5,000,000 keys"): "Count 10M keys, of 5M distinct",
    ("counting", "Number 10M of 100,000 keys"): "Number 10M keys, of 100,000 distinct",
    ("counting", "from_corpus on 5M strings"): "Rank 5M strings by count",
    ("strings", "A list, in 1M"): "Find 1M tokens in 1M",
    ("vocabulary", "Vocabulary.from_corpus"): "Count a corpus of short documents",
    ("encoders", "Encode 20 string columns of 300,000 rows"): "Encode 20 columns of strings",
    ("files", "Load a text file of 1M lines"): "Load a vocabulary file",
    ("sparse", "SparseSlice"): "SparseSlice of 5M entries",
    ("products", "The product"): "A sparse matrix times a dense one",
    ("training", "Adagrad"): "An embedding's Adagrad step",
    ("features", "A step of 4,096 examples"): "A step of 26 embeddings",
}
# Labels for the tasks that mapkit loses, where the row's own name is unclear outside its table.
LOST = {
    ("calls", "t[k] = v, one int"): "Insert one key into a table",
    ("calls", "t[k], one int"): "Index a table with one key",
    ("calls", "add, one int"): "Add one key to a vocabulary",
    ("arithmetic", "sparse.add"): "The sum of two sparse matrices",
    ("batches", "Find 1, threads: 1"): "Find an array of one key, one thread",
    ("batches", "Find 1, threads: 2"): "Find an array of one key",
    ("training", "SGD"): "An embedding's SGD step",
    ("features", "Serve one example"): "Serve one example from 26 embeddings",
    ("rows", "Slice 1% of the rows"): "Slice 1% of a sparse matrix's rows",
    ("products", "The same, as one op"): "A transposed sparse matrix times a dense one",
    ("maps", "One insert into 100,000"): "One insert into a TensorMap",
}
GROUPS = {group for group, _ in BARS}
# The prefixes of the peers' names. Any other figure in a row is a baseline, such as mapkit itself.
PEERS = (
    *(
        "TensorFlow",
        "pandas",
        "pyarrow",
        "polars",
        "DuckDB",
        "arraykit",
        "cykhash",
        "Boost",
        "SciPy",
        "scikit-learn",
    ),
    *("dict", "Counter", "pickle", "immutables", "nn.Embedding", "FBGEMM"),
)


def _lead(row: Row) -> tuple[float, str] | None:
    """mapkit's speed-up over the fastest peer that was timed, even if the target names another."""
    times = row.figures if row.show is show_seconds else {}
    leads = [(times[name] / times[MAPKIT], name) for name in times if name.startswith(PEERS)]
    return min(leads, default=None)


def _bars(results: Mapping[str, Sequence[Row]]) -> dict[str, tuple[float, str]]:
    leads = {(group, row.work): _lead(row) for group, rows in results.items() for row in rows}
    lost = {task: LOST.get(task, task[1]) for task, lead in leads.items() if lead and lead[0] < 1}
    return {label: leads[task] for task, label in (BARS | (lost | BARS)).items()}


def draw(results: Mapping[str, Sequence[Row]], path: Path) -> None:
    import matplotlib
    from matplotlib.figure import Figure

    leads = _bars(results)
    ratios = [ratio for ratio, _ in leads.values()]
    figure = Figure(figsize=(8, 1 + 0.27 * len(leads)), layout="tight")
    axes = figure.subplots()
    bars = axes.barh(list(leads), ratios, color=["#b5651d" if r < 1 else "#2a6f97" for r in ratios])
    labels = [f"{ratio:.{2 if ratio < 1 else 1}f}x {peer}" for ratio, peer in leads.values()]
    axes.bar_label(bars, labels, padding=4, backgroundcolor="white", fontsize=9)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_xlabel("Times as fast as the fastest peer, which is the line")
    axes.margins(x=0.35, y=0.02)
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "mapkit"}):
        figure.savefig(path, metadata={"Date": None})
