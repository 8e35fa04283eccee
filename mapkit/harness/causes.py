"""Groups a run's failures by their likely cause."""

import json
from typing import NamedTuple, TypeAlias

from mapkit.harness.comparison import BROKEN_INTERFACE
from mapkit.harness.isolation import Result
from mapkit.harness.tensors import Json

Results: TypeAlias = list[tuple[Json, Result]]


class Cause(NamedTuple):
    text: str
    failures: Results  # the smallest case first


def causes_of(results: Results) -> list[Cause]:
    """The causes, with those of the most failures first.

    Errors have one cause if their messages differ only in numbers, shapes and dtypes. A wrong value
    shows at the op that reads it, whichever op spoiled it. So such failures have one cause only if
    the larger case calls every op that the smaller does.
    """
    causes: dict[tuple[str, str], list[Cause]] = {}
    for case, result in sorted((x for x in results if x[1].status == "failed"), key=_size):
        alike = causes.setdefault((result.outcome, result.cause), [])
        is_traced = result.outcome in ("other_result", "aborts", "hangs")
        is_traced &= not result.cause.startswith(BROKEN_INTERFACE)  # that is no op's fault
        for cause in alike:
            if not is_traced or _ops(cause.failures[0][0]) <= _ops(case):
                cause.failures.append((case, result))
                break
        else:
            alike.append(Cause(result.cause, [(case, result)]))
    found = [cause for alike in causes.values() for cause in alike]
    return sorted(found, key=lambda cause: -len(cause.failures))


def _ops(case: Json) -> set[str]:
    return {step["op"] for step in case["steps"]}


def _size(failure: tuple[Json, Result]) -> tuple[int, int, int]:
    case = failure[0]
    return len(_ops(case)), len(case["steps"]), len(json.dumps(case["steps"]))
