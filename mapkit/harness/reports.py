"""The results of a run, as text, JSON and JUnit XML."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from pathlib import Path
from typing import TextIO
from xml.etree import ElementTree

from mapkit.harness.isolation import Result

_STATUSES = ("passed", "failed", "skipped")
_BAR_WIDTH = 40


def read_known_failures(path: Path) -> list[str]:
    """One shell-style pattern of case names on each line; # starts a comment."""
    lines = path.read_text("utf-8-sig").splitlines()
    return [pattern for line in lines if (pattern := line.partition("#")[0].strip())]


def excused(result: Result, patterns: list[str]) -> Result:
    """A known failure counts as skipped, and never as passed."""
    if result.status == "failed" and any(fnmatchcase(result.name, each) for each in patterns):
        return Result(result.name, "skipped", f"a known failure: {result.detail}")
    return result


def with_progress(results: Iterable[Result], total: int, stream: TextIO) -> Iterator[Result]:
    for done, result in enumerate(results, 1):
        if stream.isatty():
            bar = "#" * (_BAR_WIDTH * done // total)
            stream.write(f"\r[{bar:{_BAR_WIDTH}}] {done}/{total}" if done < total else "\r\x1b[K")
            stream.flush()
        yield result


def _by_op(results: list[Result]) -> dict[str, list[Result]]:
    groups: dict[str, list[Result]] = {}
    for result in sorted(results, key=lambda result: result.name):
        groups.setdefault(result.name.partition("/")[0], []).append(result)
    return groups


def _counts(results: list[Result]) -> dict[str, int]:
    counts: Counter[str] = Counter(result.status for result in results)
    return {status: counts[status] for status in _STATUSES}


def _printable(text: str) -> str:
    """A backend's message may hold anything, and neither a terminal nor XML takes that."""
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)


def as_text(results: list[Result]) -> str:
    lines = [f"FAILED {r.name}, {_printable(r.detail)}\n" for r in results if r.status == "failed"]
    rows = [("Op", *_STATUSES), *((op, *_counts(r).values()) for op, r in _by_op(results).items())]
    width = max(len(str(row[0])) for row in rows)
    lines += [f"{op:{width}}" + "".join(f"{count:>9}" for count in counts) for op, *counts in rows]
    return "\n".join([*lines, ", ".join(f"{n} {status}" for status, n in _counts(results).items())])


def as_json(results: list[Result]) -> str:
    ops = {op: _counts(group) for op, group in _by_op(results).items()}
    cases = [result._asdict() for result in results]
    return json.dumps({**_counts(results), "ops": ops, "cases": cases}, indent=1) + "\n"


def as_junit(results: list[Result]) -> str:
    root = ElementTree.Element("testsuites")
    for op, group in _by_op(results).items():
        counts = _counts(group)
        sizes = {"tests": len(group), "failures": counts["failed"], "skipped": counts["skipped"]}
        suite = ElementTree.SubElement(
            root, "testsuite", {k: str(n) for k, n in sizes.items()}, name=op
        )
        for result in group:
            case = ElementTree.SubElement(suite, "testcase", classname=op, name=result.name)
            if result.status != "passed":
                tag, text = (
                    "failure" if result.status == "failed" else "skipped",
                    _printable(result.detail),
                )
                ElementTree.SubElement(case, tag, message=text.partition("\n")[0]).text = text
    return ElementTree.tostring(root, "unicode") + "\n"
