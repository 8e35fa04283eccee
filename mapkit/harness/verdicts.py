"""Decides what a result counts as, given the failures that are known or stated."""

import textwrap
from fnmatch import fnmatchcase
from pathlib import Path

from mapkit.harness.isolation import IsolatedBackend, Result
from mapkit.harness.snippet import snippet
from mapkit.harness.tensors import Json

_KNOWN = "a known failure: "


def read_known_failures(path: Path) -> list[str]:
    """One shell-style pattern of case names on each line; # starts a comment."""
    content = path.read_bytes()
    is_wide = content.startswith((b"\xff\xfe", b"\xfe\xff"))  # as PowerShell's > writes
    text = content.decode("utf-16" if is_wide else "utf-8-sig")
    if "\0" in text:
        raise UnicodeError("it holds NUL bytes")
    return [pattern for line in text.splitlines() if (pattern := line.partition("#")[0].strip())]


def judge(case: Json, backend: IsolatedBackend, known: list[str], follows_marks: bool) -> Result:
    """A failure that is known, or that a mark states, counts as skipped and never as passed."""
    if follows_marks and case["mark"] != "core":
        result = _against_mark(case, backend)
    else:
        result = backend.run(case)
    if result.status != "failed":
        return result
    if any(fnmatchcase(case["name"], pattern) for pattern in known):
        return Result("skipped", result.outcome, _KNOWN + result.detail)
    why = f"\n  marked {case['mark']}: {case['why']}" if case["mark"] != "core" else ""
    calls = textwrap.indent(snippet(case), "    ")
    return result._replace(detail=f"{result.detail}{why}\n  its calls:\n{calls}")


def is_known_failure(result: Result) -> bool:
    return result.detail.startswith(_KNOWN)


def stale_patterns(known: list[str], results: list[tuple[Json, Result]]) -> list[str]:
    names = [case["name"] for case, result in results if is_known_failure(result)]
    return [pattern for pattern in known if not any(fnmatchcase(name, pattern) for name in names)]


def _against_mark(case: Json, backend: IsolatedBackend) -> Result:
    stated = case["tensorflow"]
    if stated == "undefined":
        return Result("skipped", stated, "not run, since TensorFlow's result is undefined")
    result = backend.run(case)
    if result.outcome == stated:
        return result._replace(status="skipped")
    found = f"{result.outcome}: {result.detail}" if result.outcome else "a pass"
    return Result("failed", result.outcome, f"the mark states {stated}, but got {found}")
