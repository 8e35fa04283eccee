"""The results of a run, as text, JSON and JUnit XML."""

import json
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from xml.etree import ElementTree

from mapkit._base.messages import printable
from mapkit.harness.cases import MARKS, digest, dtype_tried_by, op_of
from mapkit.harness.causes import Cause, Results, causes_of
from mapkit.harness.comparison import in_general
from mapkit.harness.outcomes import FAILURES, MEANINGS, PASSED, SKIPS, category_of
from mapkit.harness.tensors import Json

_STATUSES = ("passed", "failed", "skipped")
_MOST_NAMED = 5
_LONGEST_LINE = 2000
_LONGEST_HEADLINE = 200
_LACKS_OP = "the backend lacks the op "


@dataclass(frozen=True)
class Run:
    backend: str
    version: str | None
    results: Results
    notices: list[str]  # for the lines before the closing one
    has_failed: bool


def grouped(results: Results, key: Callable[[Json], str]) -> dict[str, Results]:
    groups: dict[str, Results] = {}
    for case, result in results:
        groups.setdefault(key(case), []).append((case, result))
    return groups


def by_op(results: Results) -> dict[str, Results]:
    return dict(sorted(grouped(results, op_of).items()))


def _by_mark(results: Results) -> dict[str, Results]:
    groups = grouped(results, lambda case: case["mark"])
    return {mark: groups[mark] for mark in MARKS if mark in groups}


def counts_of(results: Results) -> dict[str, int]:
    counts: Counter[str] = Counter(result.status for _, result in results)
    return {status: counts[status] for status in _STATUSES}


def categories_of(results: Results) -> dict[str, int]:
    """How many cases ended in each way, without the ways in which none did."""
    counts = Counter(category_of(result) for _, result in results)
    return {name: counts[name] for name in (PASSED, *FAILURES, *SKIPS) if counts[name]}


def _some_of(names: list[str]) -> str:
    rest = len(names) - _MOST_NAMED
    return ", ".join(names[:_MOST_NAMED]) + (f" and {rest} more" if rest > 0 else "")


def headline(cause: Cause) -> str:
    """The cause, and the ops that it fails, unless it names them all."""
    text = cause.text
    if len(text) > _LONGEST_HEADLINE:  # a long message has its point at its end
        text = f"{text[: _LONGEST_HEADLINE // 4]} ... {text[-_LONGEST_HEADLINE * 3 // 4 :]}"
    return text if set(cause.ops) <= set(text.split()) else f"{text} (in {_some_of(cause.ops)})"


def shortened(detail: str) -> str:
    """Cuts the lines that spell out a large tensor."""
    return "\n".join(
        line if len(line) <= _LONGEST_LINE else f"{line[:_LONGEST_LINE]}... (--json has it all)"
        for line in detail.split("\n")
    )


def _describe(cause: Cause) -> str:
    """The cause's smallest case in full, and the names of some others."""
    (case, result), *others = cause.failures
    text = f"FAILED {case['name']} ({cause.category}), {shortened(result.detail)}\n"
    if others:
        text += f"  {len(others)} more fail alike: {_some_of([x['name'] for x, _ in others])}\n"
    return text


def unsupported(results: Results) -> list[tuple[str, int]]:
    """Each reason for which the backend could not run a case, with its count, commonest first."""
    groups: dict[str, list[str]] = {}
    for _, result in results:
        if category_of(result) == "unsupported":
            key = _LACKS_OP if result.detail.startswith(_LACKS_OP) else in_general(result.detail)
            groups.setdefault(key, []).append(result.detail)
    reasons = [(_shared_reason(key, details), len(details)) for key, details in groups.items()]
    return sorted(reasons, key=lambda reason: -reason[1])


def _shared_reason(key: str, details: list[str]) -> str:
    distinct = [detail for detail, _ in Counter(details).most_common()]
    if len(distinct) == 1:
        return shortened(" ".join(distinct[0].split()))
    if key == _LACKS_OP:
        return f"the backend lacks the ops {_some_of([x.removeprefix(key) for x in distinct])}"
    return key


def failed_dtypes(results: Results) -> str:
    """A line that counts the failed dtype cases by dtype, since one fault may fail many ops."""
    failed = [case for case, result in results if result.status == "failed"]
    counts = Counter(filter(None, map(dtype_tried_by, failed)))
    listed = ", ".join(f"{count} of {dtype}" for dtype, count in counts.most_common())
    return listed and f"Failed dtype cases: {listed}"


def closing_line(results: Results) -> str:
    return ", ".join(f"{n} {status}" for status, n in counts_of(results).items())


def _table(title: str, groups: dict[str, Results], columns: list[str], width: int) -> list[str]:
    """A row for each group, and a column for each category."""
    rows = [(title, columns)]
    for name, group in groups.items():
        counts = categories_of(group)
        rows.append((name, [str(counts.get(column, 0)) for column in columns]))
    return [
        f"{name:{width}}"
        + "".join(x.rjust(len(column) + 3) for x, column in zip(cells, columns, strict=True))
        for name, cells in rows
    ]


def as_text(run: Run) -> str:
    """The details come first and the summaries last, where a terminal leaves them in view."""
    causes, counts = causes_of(run.results), categories_of(run.results)
    lines = list(map(_describe, causes))
    width = max(map(len, [*MARKS, *by_op(run.results)]))
    columns = list(dict.fromkeys([PASSED, *counts]))
    for title, groups in (("Op", by_op(run.results)), ("Mark", _by_mark(run.results))):
        lines += [*_table(title, groups, columns, width), ""]
    if reasons := unsupported(run.results):
        lines += ["Skipped as unsupported", *(f"{n:>7}  {reason}" for reason, n in reasons), ""]
    for category in (name for name in counts if name in FAILURES):
        lines.append(f"{category.capitalize()}: the backend {MEANINGS[category]}")
        for cause in (cause for cause in causes if cause.category == category):
            lines.append(f"{len(cause.failures):>7}  {headline(cause)}")
        lines.append("")
    lines += filter(None, [failed_dtypes(run.results), *run.notices])
    lines.append(closing_line(run.results))
    return printable("\n".join(lines))


def as_json(run: Run) -> str:
    """One case is on each line, which keeps the diff between two runs readable."""
    summary = {
        "backend": run.backend,
        "version": run.version,
        **counts_of(run.results),
        "categories": categories_of(run.results),
        "causes": [
            {"category": x.category, "cause": x.text, "cases": [c["name"] for c, _ in x.failures]}
            for x in causes_of(run.results)
        ],
        "marks": {mark: counts_of(group) for mark, group in _by_mark(run.results).items()},
        "ops": {op: counts_of(group) for op, group in by_op(run.results).items()},
    }
    cases = [
        {"name": case["name"], "mark": case["mark"], "digest": digest(case), **result._asdict()}
        | {"category": category_of(result)}
        for case, result in run.results
    ]
    head = "".join(f'"{key}": {json.dumps(value)},\n' for key, value in summary.items())
    return "{\n" + head + '"cases": [\n' + ",\n".join(map(json.dumps, cases)) + "\n]}\n"


def as_junit(run: Run) -> str:
    root = ElementTree.Element("testsuites")
    for op, group in by_op(run.results).items():
        counts, name = counts_of(group), printable(op)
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
                message = printable(result.cause) or text.partition("\n")[0]
                kind = {"type": category_of(result)} if tag == "failure" else {}
                ElementTree.SubElement(test, tag, kind, message=message).text = text
    return ElementTree.tostring(root, "unicode") + "\n"
