"""The results of a run, as text, JSON and JUnit XML."""

import json
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from xml.etree import ElementTree

from mapkit._base.messages import printable
from mapkit.harness.cases import MARKS, digest
from mapkit.harness.isolation import Result
from mapkit.harness.tensors import Json

_STATUSES = ("passed", "failed", "skipped")

_Results = list[tuple[Json, Result]]


@dataclass(frozen=True)
class Run:
    backend: str
    version: str | None
    results: _Results
    notices: list[str]  # for the lines before the closing one
    has_failed: bool


def _grouped(results: _Results, key: Callable[[Json], str]) -> dict[str, _Results]:
    groups: dict[str, _Results] = {}
    for case, result in results:
        groups.setdefault(key(case), []).append((case, result))
    return groups


def _by_op(results: _Results) -> dict[str, _Results]:
    return dict(sorted(_grouped(results, lambda case: case["name"].partition("/")[0]).items()))


def _by_mark(results: _Results) -> dict[str, _Results]:
    groups = _grouped(results, lambda case: case["mark"])
    return {mark: groups[mark] for mark in MARKS if mark in groups}


def _counts(results: _Results) -> dict[str, int]:
    counts: Counter[str] = Counter(result.status for _, result in results)
    return {status: counts[status] for status in _STATUSES}


def as_text(run: Run) -> str:
    lines = [
        f"FAILED {case['name']}, {result.detail}\n"
        for case, result in run.results
        if result.status == "failed"
    ]
    width = max(map(len, [*MARKS, *_by_op(run.results)]))
    for title, groups in (("Op", _by_op(run.results)), ("Mark", _by_mark(run.results))):
        rows = [(title, *_STATUSES), *((name, *_counts(r).values()) for name, r in groups.items())]
        lines += [f"{name:{width}}" + "".join(f"{n:>9}" for n in counts) for name, *counts in rows]
        lines.append("")
    lines += run.notices
    lines.append(", ".join(f"{n} {status}" for status, n in _counts(run.results).items()))
    return printable("\n".join(lines))


def as_json(run: Run) -> str:
    """With one case on each line, which keeps the diff between two runs readable."""
    summary = {
        "backend": run.backend,
        "version": run.version,
        **_counts(run.results),
        "marks": {mark: _counts(group) for mark, group in _by_mark(run.results).items()},
        "ops": {op: _counts(group) for op, group in _by_op(run.results).items()},
    }
    cases = [
        {"name": case["name"], "mark": case["mark"], "digest": digest(case), **result._asdict()}
        for case, result in run.results
    ]
    head = "".join(f'"{key}": {json.dumps(value)},\n' for key, value in summary.items())
    return "{\n" + head + '"cases": [\n' + ",\n".join(map(json.dumps, cases)) + "\n]}\n"


def as_junit(run: Run) -> str:
    root = ElementTree.Element("testsuites")
    for op, group in _by_op(run.results).items():
        counts, name = _counts(group), printable(op)
        sizes = {"tests": len(group), "failures": counts["failed"], "skipped": counts["skipped"]}
        # The schema requires `errors`. A case that aborts or hangs is a failure, as in the text.
        suite = ElementTree.SubElement(
            root, "testsuite", {k: str(n) for k, n in sizes.items()}, errors="0", name=name
        )
        for case, result in group:
            test = ElementTree.SubElement(
                suite, "testcase", classname=name, name=printable(case["name"])
            )
            if result.status != "passed":
                tag = "failure" if result.status == "failed" else "skipped"
                text = printable(result.detail)
                ElementTree.SubElement(test, tag, message=text.partition("\n")[0]).text = text
    return ElementTree.tostring(root, "unicode") + "\n"
