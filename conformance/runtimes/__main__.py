"""Checks the records against the runtimes, or writes them. Exits with 1 on a difference."""

import argparse
import json
import os
import sys
from collections.abc import Iterator
from pathlib import Path

from conformance.runtimes import page, records
from conformance.runtimes.faults import FAULTS, RUNTIMES
from conformance.runtimes.reproductions import compare
from mapkit.harness.cases import kind_of

_ONE_CASE_IN = 16


def _changed_results(runtime: str) -> Iterator[str]:
    """Runs the models, a case of each fault, and a sample of the rest."""
    recorded = {each["name"]: each for each in records.read(runtime)["cases"]}
    shown = {
        next((name for name, each in recorded.items() if fault.explains(runtime, each)), None)
        for fault in FAULTS
    }
    cases = [
        case
        for number, case in enumerate(records.recorded_cases())
        if kind_of(case) == "model" or case["name"] in shown or number % _ONE_CASE_IN == 0
    ]
    for now in json.loads(records.run(runtime, cases))["cases"]:
        before = recorded[now["name"]]
        if (now["status"], now["outcome"]) != (before["status"], before["outcome"]):
            yield f"{runtime}, {now['name']}: recorded {before['status']}, but now {now}"
    print(f"{runtime}: ran {len(cases)} of {len(recorded)} cases", flush=True)


def _changed_reproductions() -> Iterator[str]:
    for fault in FAULTS:
        if shown := fault.reproduction:
            found = compare(shown.program, fault.runtimes[0])
            if found != (shown.right, shown.wrong):
                yield f"{shown.program.__name__} gives {found[1]} for {found[0]}"


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m conformance.runtimes", description=__doc__)
    parser.add_argument(
        "--record", type=Path, metavar="PAGE", help="run every case, and write the docs' page too"
    )
    target = parser.parse_args().record
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    changes: list[str] = []
    for runtime in RUNTIMES:
        if target:
            records.path_of(runtime).write_text(records.run(runtime, records.recorded_cases()))
        else:
            changes += _changed_results(runtime)
    if target:
        target.write_text(page.render(), "utf-8")
    changes += _changed_reproductions()
    print(*changes, f"{len(changes)} differences from the records", sep="\n")
    return 1 if changes else 0


if __name__ == "__main__":
    sys.exit(main())
