"""Time mapkit against its peers and print the results as Markdown.

Exits 1 if any results differ. A missed target is only reported, since timings are noisy.
"""

import argparse
import importlib
import importlib.util
import os
import sys
from pathlib import Path

from benchmarks import chart, report, timing

GROUPS = (
    "floors",
    "calls",
    "sharing",
    "find",
    "batches",
    "build",
    "insert",
    "patterns",
    "strings",
    "columns",
    "frames",
    "vocabulary",
    "counting",
    "layers",
    "encoders",
    "threads",
    "files",
    "footprint",
    "training",
    "features",
    "modules",
    "ids",
    "retrieval",
    "deltas",
    "growth",
    "sharding",
    "sparse",
    "rows",
    "crosses",
    "products",
    "arithmetic",
    "latency",
    "memory",
    "maps",
    "lists",
    "gradients",
    "scaling",
    "costs",
    "upkeep",
    "large",
)
PEERS = (
    "tensorflow",
    "pandas",
    "pyarrow",
    "polars",
    "duckdb",
    "arraykit",
    "cykhash",
    "scipy",
    "sklearn",
    "immutables",
    "torch",
    "fbgemm_gpu",
    "torchrec",
    "ray",
)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of: {', '.join(GROUPS)}")
    parser.add_argument("--chart", type=Path, metavar="FILE", help="draw the README's chart too")
    arguments = parser.parse_args()
    names = list(dict.fromkeys(arguments.names or GROUPS))
    if arguments.chart and (lacking := chart.GROUPS - set(names)):
        parser.error(f"the chart also needs {', '.join(sorted(lacking))}")
    if unknown := [name for name in names if name not in GROUPS]:
        parser.error(f"no group named {unknown[0]!r}; choose from {', '.join(GROUPS)}")
    peers = () if names == ["sharing"] else PEERS  # few of them install on free-threaded Python
    if missing := [peer for peer in peers if importlib.util.find_spec(peer) is None]:
        parser.error(f"not installed: {', '.join(missing)}; run pip install -e '.[bench]'")

    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
    print(report.describe_machine(("mapkit", "numpy", *peers)))
    print(f"\n{timing.METHOD}", flush=True)
    results = {}
    for name in names:
        group = importlib.import_module(f"benchmarks.{name}")
        try:
            rows = results[name] = list(group.run())
        except timing.MismatchError as error:
            print(f"{name}: {error}", file=sys.stderr)
            return 1
        print(f"\n## {name}\n\n{(group.__doc__ or '').strip()}\n\n{report.table(rows)}", flush=True)
    if arguments.chart:
        chart.draw(results, arguments.chart)
    verdicts = [row.met for rows in results.values() for row in rows]
    print(f"\nTargets: {verdicts.count(True)} met, {verdicts.count(False)} missed")
    return 0


if __name__ == "__main__":
    sys.exit(main())
