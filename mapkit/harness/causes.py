"""Groups a run's failures by their likely cause."""

import json
from typing import NamedTuple, TypeAlias

from mapkit.harness.cases import op_of
from mapkit.harness.isolation import Result
from mapkit.harness.outcomes import FAILURES, category_of
from mapkit.harness.tensors import Json

Results: TypeAlias = list[tuple[Json, Result]]


class Cause(NamedTuple):
    text: str
    failures: Results  # the smallest case first

    @property
    def category(self) -> str:
        return category_of(self.failures[0][1])

    @property
    def ops(self) -> list[str]:
        """The ops whose cases failed."""
        return sorted({op_of(case) for case, _ in self.failures})


def causes_of(results: Results) -> list[Cause]:
    """The causes, the worst category first, and within one those of the most failures.

    Errors have one cause if their messages differ only in numbers, shapes and dtypes. A wrong value
    shows at the op that reads it, whichever op spoiled it. So such failures have one cause only if
    the larger case calls every op that the smaller does.
    """
    causes: dict[tuple[str, str], list[Cause]] = {}
    for case, result in sorted((x for x in results if x[1].status == "failed"), key=_size):
        alike = causes.setdefault((result.outcome, result.cause), [])
        may_show_later = result.outcome in ("other_result", "aborts", "hangs")
        for cause in alike:
            if not may_show_later or _ops(cause.failures[0][0]) <= _ops(case):
                cause.failures.append((case, result))
                break
        else:
            alike.append(Cause(result.cause, [(case, result)]))
    found = [cause for alike in causes.values() for cause in alike]
    return sorted(found, key=lambda cause: (FAILURES.index(cause.category), -len(cause.failures)))


def _ops(case: Json) -> set[str]:
    return {step["op"] for step in case["steps"]}


def _size(failure: tuple[Json, Result]) -> tuple[int, int, int]:
    case = failure[0]
    return len(_ops(case)), len(case["steps"]), len(json.dumps(case["steps"]))
