"""Reads spec/tensorflow.yaml, and marks each case by how TensorFlow fares on it."""

import re
import warnings
from dataclasses import dataclass
from pathlib import Path

from mapkit._spec.document import Node, read_document
from mapkit._spec.loader import COMPARISON
from mapkit.harness.cases import MARKS, OUTCOMES
from mapkit.harness.tensors import Json


@dataclass(frozen=True)
class Difference:
    name: str
    mark: str
    tensorflow: str
    mapkit: str
    outcomes: tuple[tuple[str, Node], ...]  # each with a pattern of case names

    @property
    def why(self) -> str:
        return f"TensorFlow: {self.tensorflow} mapkit: {self.mapkit}"


class Comparison:
    def __init__(self, spec_directory: Path) -> None:
        fields = read_document(spec_directory / COMPARISON).fields(
            ["version", "guide", "ops", "own_wording", "differences"], ["fewer_handles"]
        )
        self.version = fields["version"].value(str)
        self.guide = fields["guide"].value(str)
        self.ops = {item.name() for item in fields["ops"].items()}
        listed = fields["fewer_handles"].items() if "fewer_handles" in fields else []
        self.fewer_handles = [item.choice(self.ops, "op") for item in listed]
        self.differences = [_difference(*item) for item in fields["differences"].entries().items()]
        self.cases: dict[str, list[str]] = {}  # each difference's cases, filled in by `mark`
        self._own_wording = fields["own_wording"].items()

    def mark(self, cases: list[Json]) -> None:
        """Give each case its mark, and each expected error its wording."""
        by_name = {case["name"]: case for case in cases}
        for case in cases:
            steps = by_name[case["shapes_of"]]["steps"] if "shapes_of" in case else case["steps"]
            lacking = sorted({step["op"] for step in steps} - self.ops)
            if lacking:
                why = f"TensorFlow has no op {lacking[0]} that runs eagerly."
                case.update(mark="extension", tensorflow="lacks", why=why)
        comparable = [name for name, case in by_name.items() if "mark" not in case]
        for difference in self.differences:
            self.cases[difference.name] = []
            for outcome, pattern in difference.outcomes:
                for name in _matching(pattern, comparable):
                    if "mark" in by_name[name]:
                        raise pattern.error(f"{name} is marked twice")
                    by_name[name].update(
                        mark=difference.mark, tensorflow=outcome, why=difference.why
                    )
                    self.cases[difference.name].append(name)
        for case in cases:
            case.setdefault("mark", "core")
        self._word_errors(cases)

    def _word_errors(self, cases: list[Json]) -> None:
        """A message is TensorFlow's if TensorFlow passes the case that breaks its constraint."""
        agreed = {
            case["name"].replace("/violation/", "/")
            for case in cases
            if "/violation/" in case["name"] and case["mark"] == "core"
        }
        own = {name for pattern in self._own_wording for name in _matching(pattern, list(agreed))}
        for step in (step for case in cases for step in case.get("steps", ()) if "error" in step):
            constraint = f"{step['op']}/{step['error']['constraint']}"
            is_theirs = constraint in agreed and constraint not in own
            step["error"]["wording"] = "tensorflow" if is_theirs else "mapkit"


def mark_as_core(cases: list[Json]) -> None:
    """Mark the cases of a spec that is compared with nothing."""
    for case in cases:
        case["mark"] = "core"
        for step in (step for step in case.get("steps", ()) if "error" in step):
            step["error"]["wording"] = "mapkit"


def _difference(name: str, node: Node) -> Difference:
    fields = node.fields(["mark", "tensorflow", "mapkit"], OUTCOMES)
    outcomes = [(key, item) for key in OUTCOMES if key in fields for item in fields[key].items()]
    texts = fields["tensorflow"].value(str), fields["mapkit"].value(str)
    if not outcomes or not all(texts):
        raise node.error(f"the difference {name!r} needs both its texts, and a case")
    return Difference(name, fields["mark"].choice(MARKS[1:], "mark"), *texts, tuple(outcomes))


def _matching(pattern: Node, names: list[str]) -> list[str]:
    try:
        with warnings.catch_warnings(action="error"):
            matches = list(filter(re.compile(pattern.value(str)).fullmatch, names))
    except (re.error, OverflowError, RecursionError, Warning) as error:
        raise pattern.error(f"not a regular expression: {error}") from None
    if not matches:
        raise pattern.error(f"nothing matches {pattern.value(str)!r}")
    return matches
