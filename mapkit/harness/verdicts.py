"""Decides what a result counts as, given the failures that are known or stated."""

import textwrap
from collections.abc import Callable
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Protocol

from mapkit.harness.cases import kind_of, op_of
from mapkit.harness.isolation import Result
from mapkit.harness.snippet import snippet
from mapkit.harness.tensors import Json, uses_bfloat16

NOT_TRIED = ("lacks", "unsupported", "left_out")  # the outcomes of a case that showed nothing
_KNOWN = "a known failure: "
_MOST_CONTROLS = 3  # valid cases to try: one may fail for its own reason, but each may hang


class Runner(Protocol):
    def run(self, case: Json) -> Result: ...


class WithControls:
    """Counts an expected error only if the runtime can also run a valid call of that op.

    A converter's front end refuses bad calls even of the ops that it could never compile.
    """

    def __init__(self, backend: Runner, every_case: list[Json]) -> None:
        self._backend = backend
        self._controls: dict[str, list[Json]] = {}
        self._skips: dict[str, Result | None] = {}
        for case in every_case:
            if not expects_an_error(case) and "shapes_of" not in case:
                self._controls.setdefault(op_of(case), []).append(case)

    def run(self, case: Json) -> Result:
        result = self._backend.run(case)
        ops = {step["op"] for step in case["steps"]}
        unproven = ops - {step["op"] for step in case["steps"] if "error" not in step}
        for op in sorted(unproven & self._controls.keys()) if result.status == "passed" else ():
            if op not in self._skips:
                self._skips[op] = self._skip_for(op)
            if skip := self._skips[op]:
                return skip
        return result

    def _skip_for(self, op: str) -> Result | None:
        """The result for the op's error cases, if no valid call of the op runs; or else None."""
        skips = []
        for case in _plainest(self._controls[op]):
            control = self._backend.run(case)
            if control.status == "skipped":
                skips.append(control)
            elif control.outcome not in ("refuses", "aborts", "hangs"):
                return None
        return (
            skips[0] if skips else Result("skipped", "unsupported", f"valid calls of {op} fail too")
        )


def _plainest(cases: list[Json]) -> list[Json]:
    """The first example, the first dtype case without the rare bfloat16, and other examples."""
    examples = [x for x in cases if kind_of(x) == "example"]
    typed = [x for x in cases if kind_of(x) == "dtype" and not uses_bfloat16(x["steps"])]
    return ([*examples[:1], *typed[:1], *examples[1:]] or cases)[:_MOST_CONTROLS]


def expects_an_error(case: Json) -> bool:
    return "shapes_of" not in case and any("error" in step for step in case["steps"])


def read_known_failures(path: Path) -> list[str]:
    """One shell-style pattern of case names on each line; # starts a comment."""
    content = path.read_bytes()
    is_wide = content.startswith((b"\xff\xfe", b"\xfe\xff"))  # as PowerShell's > writes
    text = content.decode("utf-16" if is_wide else "utf-8-sig")
    if "\0" in text:
        raise UnicodeError("it holds NUL bytes")
    return [pattern for line in text.splitlines() if (pattern := line.partition("#")[0].strip())]


def judge(
    case: Json,
    backend: Runner,
    known: list[str],
    follows_marks: bool,
    show_calls: Callable[[Json], str] = snippet,
) -> Result:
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
    calls = textwrap.indent(show_calls(case), "    ")
    return result._replace(detail=f"{result.detail}{why}\n  its calls:\n{calls}")


def is_known_failure(result: Result) -> bool:
    return result.detail.startswith(_KNOWN)


def stale_patterns(known: list[str], results: list[tuple[Json, Result]]) -> list[str]:
    names = [case["name"] for case, result in results if is_known_failure(result)]
    return [pattern for pattern in known if not any(fnmatchcase(name, pattern) for name in names)]


def _against_mark(case: Json, backend: Runner) -> Result:
    stated = case["tensorflow"]
    if stated == "undefined":
        return Result("skipped", stated, "not run, since TensorFlow's result is undefined")
    result = backend.run(case)
    if result.outcome == stated:
        return result._replace(status="skipped")
    found = f"{result.outcome}: {result.detail}" if result.outcome else "a pass"
    cause = f"{result.cause or 'it passes'}, where the mark states {stated}"
    return Result("failed", result.outcome, f"the mark states {stated}, but got {found}", cause)
