"""Counts what a run covered."""

from collections import Counter
from collections.abc import Iterable

from conformance.differential.generator import Generated


class Tally:
    def __init__(self) -> None:
        self.programs = self.with_gradients = 0
        self.steps: Counter[str] = Counter()  # by op
        self.errors: Counter[str] = Counter()  # by op
        self.constraints: set[tuple[str, str]] = set()
        self.left_out: Counter[str] = Counter()  # by difference

    def add(self, generated: Generated) -> None:
        steps = generated.case["steps"]
        failed = [step for step in steps if "error" in step]
        self.programs += 1
        self.with_gradients += "gradients" in steps[0]
        self.steps.update(step["op"] for step in steps)
        self.errors.update(step["op"] for step in failed)
        self.constraints.update((step["op"], step["error"]["constraint"]) for step in failed)
        self.left_out.update(generated.left_out)

    def as_text(self, ops: Iterable[str]) -> str:
        return "\n".join(
            [
                f"{'Op':36}{'steps':>8}{'erred':>8}",
                *(f"{op:36}{self.steps[op]:8}{self.errors[op]:8}" for op in sorted(ops)),
                "",
                f"{'Known difference':36}{'calls left out':>16}",
                *(f"{name:36}{count:16}" for name, count in sorted(self.left_out.items())),
                "",
                f"{self.programs} programs, {self.with_gradients} of them with gradients",
                f"{self.steps.total()} steps, of which {self.errors.total()} erred,"
                f" on {len(self.constraints)} constraints",
                f"{self.left_out.total()} calls left out, for {len(self.left_out)} differences",
            ]
        )
