"""Strict YAML: every value knows its line, and unknown or repeated keys are errors."""

import keyword
import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import yaml

from mapkit.codegen.model import Location, SpecError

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

    def error(self, cause: str) -> SpecError:
        return SpecError(self.where, cause)

    def value(self, kind: type[_Scalar]) -> _Scalar:
        try:
            value = yaml.constructor.SafeConstructor().construct_document(self.raw)
        except (yaml.YAMLError, ValueError) as error:
            raise self.error(f"cannot read this value: {error}") from None
        if type(value) is not kind:
            raise self.error(f"expected {kind.__name__}, got {value!r:.60}")
        return value

    def name(self) -> str:
        name = self.value(str)
        if not re.fullmatch(r"[A-Za-z]\w*", name, re.ASCII) or keyword.iskeyword(name):
            raise self.error(f"{name!r} is not a valid name")
        return name

    def choice(self, choices: Collection[str], what: str) -> str:
        word = self.value(str)
        if word not in choices:
            raise self.error(f"unknown {what} {word!r}; expected one of {', '.join(choices)}")
        return word

    def items(self) -> list["Node"]:
        if not isinstance(self.raw, yaml.SequenceNode):
            raise self.error("expected a list")
        return [Node(self.path, item) for item in self.raw.value]

    def entries(self) -> dict[str, "Node"]:
        """A mapping from names, in order. `<<` splices another in; its keys may be overridden."""
        return {name: value for name, (_, value) in self._pairs(()).items()}

    def fields(
        self, required: Collection[str], optional: Collection[str] = ()
    ) -> dict[str, "Node"]:
        pairs = self._pairs(())
        for key, _ in pairs.values():
            key.choice([*required, *optional], "key")
        for name in required:
            if name not in pairs:
                raise self.error(f"missing key {name!r}")
        return self.entries()

    def _pairs(self, enclosing: tuple[yaml.Node, ...]) -> dict[str, tuple["Node", "Node"]]:
        if not isinstance(self.raw, yaml.MappingNode) or self.raw in enclosing:
            raise self.error("expected a mapping")
        pairs: dict[str, tuple[Node, Node]] = {}
        own: set[str] = set()
        for raw_key, raw_value in self.raw.value:
            key, value = Node(self.path, raw_key), Node(self.path, raw_value)
            is_merge = raw_key.value == "<<"
            added = value._pairs((*enclosing, self.raw)) if is_merge else {key.name(): (key, value)}
            for name in added:
                if name in (pairs if is_merge else own):
                    raise key.error(f"repeated key {name!r}")
            own.update(() if is_merge else added)
            pairs.update(added)
        return pairs


class _Composer(yaml.SafeLoader):
    """Lets `*family-name` stand for the anchor `name` of a file that sorts before this one."""

    def __init__(self, path: Path) -> None:
        super().__init__(path.read_bytes())
        self.name, self._path = str(path), path
        self.own_anchors = self.anchors  # the base class lets go of them at the end
        self._others: dict[str, dict[str, yaml.Node]] = {}

    def compose_node(self, parent: Any, index: Any) -> Any:
        event = self.peek_event()  # type: ignore[no-untyped-call]
        if isinstance(event, yaml.AliasEvent) and "-" in str(event.anchor):
            family, _, name = str(event.anchor).partition("-")
            path = self._path.with_stem(family)
            if family not in self._others and path < self._path and path.is_file():
                other = _Composer(path)
                other.get_single_node()
                self._others[family] = other.own_anchors
            if name in self._others.get(family, ()):
                self.anchors[event.anchor] = self._others[family][name]
        return super().compose_node(parent, index)


def read_document(path: Path) -> Node:
    try:
        raw = _Composer(path).get_single_node()
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise SpecError(Location(path, line), f"not valid YAML: {error.problem}") from None
    except (yaml.YAMLError, OSError, RecursionError) as error:
        raise SpecError(Location(path, 1), f"cannot be read: {error}") from None
    if raw is None:
        raise SpecError(Location(path, 1), "the file is empty")
    return Node(path, raw)
