"""Strict YAML: every value knows its line, and unknown or repeated keys are errors."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import yaml

from mapkit._base.limits import is_name
from mapkit._base.suggestions import expected_one_of
from mapkit._spec.composer import compose
from mapkit._spec.model import Location, SpecError

_Scalar = TypeVar("_Scalar")


@dataclass(frozen=True)
class Node:
    path: Path
    raw: yaml.Node

    @property
    def where(self) -> Location:
        starts_below = getattr(self.raw, "style", None) in ("|", ">")
        mark = self.raw.start_mark
        return Location(Path(mark.name), mark.line + 1 + starts_below)

    @property
    def is_list(self) -> bool:
        return isinstance(self.raw, yaml.SequenceNode)

    def error(self, cause: str) -> SpecError:
        return SpecError(self.where, cause)

    def value(self, kind: type[_Scalar]) -> _Scalar:
        try:
            value = yaml.constructor.SafeConstructor().construct_document(self.raw)
        except Exception as error:  # a tag that does not fit its text may raise anything
            raise self.error(f"cannot read this value: {error}") from None
        if type(value) is not kind:
            raise self.error(f"expected {kind.__name__}, got {value!r:.60}")
        return value

    def name(self) -> str:
        name = self.value(str)
        if not is_name(name):
            raise self.error(f"{name!r} is not a valid name")
        return name

    def choice(self, choices: Collection[str], what: str) -> str:
        word = self.value(str)
        if word not in choices:
            raise self.error(f"unknown {what} {word!r}; {expected_one_of(choices, word)}")
        return word

    def items(self) -> list["Node"]:
        if not self.is_list:
            raise self.error("expected a list")
        return [Node(self.path, item) for item in self.raw.value]

    def entries(self) -> dict[str, "Node"]:
        """A mapping from names, in order. `<<` splices another in; its keys may be overridden."""
        return {name: value for name, (_, value) in self._pairs().items()}

    def fields(
        self, required: Collection[str], optional: Collection[str] = ()
    ) -> dict[str, "Node"]:
        pairs = self._pairs()
        for key, _ in pairs.values():
            key.choice([*required, *optional], "key")
        for name in required:
            if name not in pairs:
                raise self.error(f"missing key {name!r}")
        return {name: value for name, (_, value) in pairs.items()}

    def _pairs(self) -> dict[str, tuple["Node", "Node"]]:
        if not isinstance(self.raw, yaml.MappingNode):
            raise self.error("expected a mapping")
        pairs: dict[str, tuple[Node, Node]] = {}
        own: set[str] = set()
        for raw_key, raw_value in self.raw.value:
            key, value = Node(self.path, raw_key), Node(self.path, raw_value)
            is_merge = raw_key.value == "<<"
            added = value._pairs() if is_merge else {key.name(): (key, value)}
            for name in added:
                if name in (pairs if is_merge else own):
                    raise key.error(f"repeated key {name!r}")
            own.update(() if is_merge else added)
            pairs.update(added)
        return pairs


def read_document(path: Path) -> Node:
    raw = compose(path)
    if raw is None:
        raise SpecError(Location(path, 1), "the file is empty")
    return Node(path, raw)
