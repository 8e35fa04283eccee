"""Writes docs/runtimes.md from the records."""

import re
from collections.abc import Iterator

from conformance.runtimes import records
from conformance.runtimes.faults import FAULTS, RUNTIMES, Fault
from mapkit.codegen.emit_docs import table
from mapkit.harness.tensors import Json

_INTRODUCTION = """\
<!-- Written by `make record` from the records in conformance/runtimes/. Do not edit. -->

# What graph runtimes support

These are the results of [the suite](conformance.md) on three runtimes, each given [whole
programs](backends.md#whole-programs). The cases are those that eager TensorFlow passes, apart
from gradients and shapes. Messages are not compared. XLA compiles for the CPU, and LiteRT has
only its built-in ops. A case is skipped if the runtime cannot compile it, and its record says
why.

Graph mode is the control: it runs the same kernels as eager TensorFlow, so all that it fails is a
difference of tracing."""


def render() -> str:
    found = {runtime: records.read(runtime) for runtime in RUNTIMES}
    totals = [
        [RUNTIMES[name], *(str(each[key]) for key in ("version", "passed", "failed", "skipped"))]
        for name, each in found.items()
    ]
    ops = sorted({op for each in found.values() for op in each["ops"]})
    return (
        "\n\n".join(
            [
                _INTRODUCTION,
                table(["Runtime", "Version", "Passed", "Failed", "Skipped"], totals),
                "## What they get wrong",
                "Each wrong value is shown without the harness, by the function of that name in "
                "`conformance/runtimes/reproductions.py`.",
                table(["Runtime", "Fault", "Cases"], [_fault_row(each, found) for each in FAULTS]),
                "## Ops",
                "A cell counts the op's cases that passed, and those that failed. Unless all its "
                "dtype cases passed, it names those that did. A dash means that none ran.",
                table(
                    ["Op", *RUNTIMES.values()],
                    [[op, *(_cell(op, each) for each in found.values())] for op in ops],
                ),
            ]
        )
        + "\n"
    )


def _fault_row(fault: Fault, found: dict[str, Json]) -> list[str]:
    runtime = fault.runtimes[0]
    first, *others = [x["name"] for x in found[runtime]["cases"] if fault.explains(runtime, x)]
    text = fault.text
    if shown := fault.reproduction:
        text += f" `{shown.program.__name__}` gives `{shown.wrong}` for `{shown.right}`."
    cases = f"`{first}` and {len(others)} more" if others else f"`{first}`"
    return [", ".join(RUNTIMES[name] for name in fault.runtimes), text, cases]


def _cell(op: str, record: Json) -> str:
    counts = record["ops"][op]
    if not counts["passed"] + counts["failed"]:
        return "-"
    text = f"{counts['passed']} of {sum(counts.values())}"
    if counts["failed"]:
        text += f", **{counts['failed']} failed**"
    tried = list(_dtype_cases(op, record))
    passed = list(dict.fromkeys(dtype for dtype, status in tried if status == "passed"))
    is_partial = passed and any(status != "passed" for _, status in tried)
    return f"{text}: {', '.join(passed)}" if is_partial else text


def _dtype_cases(op: str, record: Json) -> Iterator[tuple[str, str]]:
    """The dtype and status of each case that varies the data's dtype, and not an index's."""
    for case in record["cases"]:
        if named := re.fullmatch(rf"{op}/dtype/(T|Tin|Tout|\w+_dtype)=(\w+)", case["name"]):
            yield named[2], case["status"]
