"""Turns a YAML file into nodes, within limits, and with the anchors of common.yaml."""

import itertools
import re
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from mapkit._base.limits import DEEPEST, read_regular_file
from mapkit._spec.model import Location, SpecError

COMMON, _PREFIX = "common.yaml", "common-"

# The limit on a file's bytes, and on its values and characters once aliases are expanded.
_LARGEST = 1 << 20
_LONGEST_NUMBER = 100  # reading one takes quadratic time
_NUMBERS = ("tag:yaml.org,2002:int", "tag:yaml.org,2002:float")
_SURROGATE = re.compile("[\ud800-\udfff]")


class _Extent(NamedTuple):
    size: int
    depth: int


def compose(path: Path) -> yaml.Node | None:
    return _compose(path)[0]


def _compose(path: Path) -> tuple[yaml.Node | None, "_Composer"]:
    try:
        composer = _Composer(path)
        return composer.get_single_node(), composer
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        cause = f"not valid YAML: {error.problem}"
        if isinstance(error, yaml.parser.ParserError) and "but " in (error.problem or ""):
            cause += ". If a rule, message or script on this line has brackets, put it in quotes"
        raise SpecError(Location(path, line), cause) from None
    except (yaml.YAMLError, OSError, ValueError, OverflowError, RecursionError) as error:
        raise SpecError(Location(path, 1), f"cannot be read: {error}") from None


class _Composer(yaml.SafeLoader):
    """Lets `*common-name` stand for the anchor `name` of common.yaml."""

    def __init__(self, path: Path) -> None:
        super().__init__(read_regular_file(path, _LARGEST))
        self.name, self._path, self._depth = str(path), path, 0
        self._extents: dict[yaml.Node, _Extent] = {}
        self._anchors = self.anchors  # the base class drops its reference when it finishes
        self._has_common = False

    def compose_node(self, parent: Any, index: Any) -> Any:
        event = self.peek_event()  # type: ignore[no-untyped-call]
        where = Location(self._path, event.start_mark.line + 1)
        is_alias = isinstance(event, yaml.AliasEvent)
        if is_alias and event.anchor.startswith(_PREFIX) and self._path.name != COMMON:
            self._add_common_anchors()
        self._check(_Extent(0, 0), where)
        self._depth += 1
        node: Any = super().compose_node(parent, index)
        self._depth -= 1
        if not is_alias:
            self._extents[node] = self._measure(node, where)
            self._refuse_cut_values(node)
        elif node not in self._extents:
            raise SpecError(where, f"the alias *{event.anchor} is inside its own anchor")
        self._check(self._extents[node], where)
        return node

    def _add_common_anchors(self) -> None:
        if not self._has_common and self._path.with_name(COMMON).exists():
            _, common = _compose(self._path.with_name(COMMON))
            self.anchors.update({_PREFIX + name: node for name, node in common._anchors.items()})
            self._extents |= common._extents
            self._has_common = True

    def _refuse_cut_values(self, node: yaml.Node) -> None:
        """Between braces, YAML ends a value at a comma, and reads the rest as keys of no value."""
        if not (isinstance(node, yaml.MappingNode) and node.flow_style):
            return
        for (key, value), (rest, nothing) in itertools.pairwise(node.value):
            is_bare_key = nothing.start_mark.index == nothing.end_mark.index
            if is_bare_key and isinstance(value, yaml.ScalarNode) and value.style is None:
                raise SpecError(
                    Location(self._path, value.start_mark.line + 1),
                    f"a comma ends the value of {key.value!s:.40} after {value.value!r:.60}, and"
                    f" leaves {rest.value!r:.40} as a key. Put the whole value in quotes",
                )

    def _measure(self, node: yaml.Node, where: Location) -> _Extent:
        if isinstance(node, yaml.ScalarNode):
            if node.tag in _NUMBERS and len(node.value) > _LONGEST_NUMBER:
                raise SpecError(where, f"a number is over the limit of {_LONGEST_NUMBER} digits")
            if _SURROGATE.search(node.value):
                raise SpecError(where, "a surrogate is no character")
            return _Extent(1 + len(node.value), 0)
        is_mapping = isinstance(node, yaml.MappingNode)
        children = [each for pair in node.value for each in pair] if is_mapping else node.value
        extents = [self._extents[child] for child in children]
        depth = max((each.depth for each in extents), default=0)
        return _Extent(1 + sum(each.size for each in extents), 1 + depth)

    def _check(self, extent: _Extent, where: Location) -> None:
        if self._depth + extent.depth > DEEPEST:
            raise SpecError(where, f"it nests deeper than the limit of {DEEPEST} levels")
        if extent.size > _LARGEST:
            limit = f"the limit of {_LARGEST >> 20} MiB"
            raise SpecError(where, f"with its aliases written out, it is larger than {limit}")
