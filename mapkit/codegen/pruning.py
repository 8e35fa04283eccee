"""Cuts an example down to the steps that a derived case needs, so that a fault fails few cases."""

from collections.abc import Collection, Iterable
from pathlib import Path

from mapkit._spec.model import Op
from mapkit.harness.comparison import describe_step
from mapkit.harness.reference.interpreter import Interpreter, Refusal
from mapkit.harness.scope import Scope
from mapkit.harness.steps import only, used_by
from mapkit.harness.tensors import Json


class Pruner:
    """Finds out what a step needs by running the others without it, on the reference."""

    def __init__(self, steps: list[Json], interpreter: Interpreter, directory: Path) -> None:
        self._steps, self._interpreter, self._directory = steps, interpreter, directory

    def call_of(self, op: Op, dtypes: Collection[str], start: int = 0) -> list[int]:
        """The op's first valid call and, if it gives no tensor, the step that best shows its work.

        The best such step gives a tensor of these dtypes and, among those, the most elements.
        """
        steps = self._steps
        valid = [n for n in range(start, len(steps)) if "error" not in steps[n]]
        own = next((n for n in valid if steps[n]["op"] == op.name), None)
        if own is None or _tensors(steps[own]):
            return [] if own is None else [own]
        without = self._replay(n for n in range(len(steps)) if n != own)
        readers = [n for n in valid if _tensors(steps[n]) and without.get(n) != _result(steps[n])]

        def worth(number: int) -> tuple[bool, int]:
            tensors = _tensors(steps[number])
            return any(x["dtype"] in dtypes for x in tensors), sum(len(x["data"]) for x in tensors)

        return [own, max(readers, key=worth)] if readers else [own]

    def needed_by(self, wanted: Collection[int]) -> list[int]:
        """These steps, and the fewest others with which they still give what they state."""
        kept = list(range(max(wanted) + 1))
        for number in reversed(range(len(kept))):
            if number in wanted or any(
                x.step == number for n in kept for x in used_by(self._steps[n])
            ):
                continue
            others = [n for n in kept if n != number]
            if self._replay(others) == {n: _result(self._steps[n]) for n in others}:
                kept = others
        return kept

    def only(self, numbers: list[int]) -> list[Json]:
        """These steps, with the results that they have without the others."""
        if len(numbers) > numbers[-1]:  # none is left out before the last
            return self._steps[: len(numbers)]
        results = self._replay(numbers)
        steps = [{**step, **results.get(n, {})} for n, step in enumerate(self._steps)]
        return only(steps, numbers)

    def _replay(self, numbers: Iterable[int]) -> dict[int, Json]:
        """The result of each of these steps that can run."""
        scope, results = Scope(self._directory), dict[int, Json]()
        scope.outputs = [[] for _ in self._steps]
        for number in numbers:
            step = self._steps[number]
            if not all(scope.outputs[each.step] for each in used_by(step)):
                continue
            op = self._interpreter.spec.ops[step["op"]]
            try:
                scope.outputs[number] = self._interpreter.call(op, scope.arguments(step))
                results[number] = {"outputs": describe_step(scope.outputs[number])["outputs"]}
            except Refusal as refusal:
                results[number] = {"error": refusal.as_json(scope)}
            except Exception:  # a reference may count on a step that is left out
                continue
        return results


def _tensors(step: Json) -> list[Json]:
    return [each["tensor"] for each in step["outputs"] if "tensor" in each]


def _result(step: Json) -> Json:
    return {key: step[key] for key in ("outputs", "error") if key in step}
