"""A call that worked in a release still works. Each JSON file is `interface()` of a release."""

import argparse
import importlib
import inspect
import json
import pkgutil
from pathlib import Path

import pytest

from mapkit._cli import _parser

SAVED = Path(__file__).parents[1] / "saved"
RELEASES = [
    json.loads((SAVED / name / "interface.json").read_text()) for name in ("v1", "0.2.0", "0.3.0")
]
MODULES = ["mapkit"] + [
    f"mapkit.{name}"
    for name in ("errors", "list_ops", "lookup", "map_ops", "optimizers", "raw_ops", "sparse")
]
MODULES += [f"mapkit.{name}" for name in ("extend", "harness", "preprocessing", "strings")]
EXTRAS = ["mapkit.ray", "mapkit.sklearn", "mapkit.torch"]
BY_POSITION = ("POSITIONAL_ONLY", "POSITIONAL_OR_KEYWORD")
# The docs give an op's `name=` only as a keyword. These ops have gained attrs in front of it.
NAME_HAS_MOVED = {f"EmbeddingApply{rule}" for rule in ("Adagrad", "AdagradV2", "Adam", "Sgd")}
NAME_HAS_MOVED |= {"InitializeTableFromDelimitedFile", "LookupTableAccumulate", "ReadWordVectors"}
# These defaults are now None. CHANGELOG.md has those for which that means something new.
NOW_NONE = {
    "AnonymousEmbedding": ["counters"],
    "Embedding.__call__": ["mode"],
    "Embedding.lookup": ["mode"],
    "Embedding.__init__": ["seed", "counters"],
    "Embedding.for_serving": ["dtype"],
    "EmbeddingCollection.__init__": ["seed"],
    "TextFileInitializer.__init__": ["skip_lines"],
}
# What these defaults gave with a warning, or by a guess in an op, is in CHANGELOG.md.
NEW_DEFAULTS = {
    "InitializeTableFromDelimitedFile": {"skip_lines": "0", "quotechar": "''", "strip": "0"},
    "ReadWordVectors": {"on_duplicate": "'error'"},
    "read_vectors": {"on_duplicate": "'error'"},
    "Vocabulary.from_file": {"column": "None"},
}


def parameters(value):
    """Each as [name, kind, default]. None for what is not called, or is a built-in slot."""
    if not callable(value) or isinstance(value, type) or "wrapper" in type(value).__name__:
        return None
    try:
        found = inspect.signature(value).parameters.values()
    except ValueError:
        return None
    return [
        [each.name, each.kind.name, None if each.default is each.empty else repr(each.default)]
        for each in found
        if each.name != "self"
    ]


def members(cls):
    own = [base for base in cls.__mro__ if base.__module__.startswith("mapkit")]
    names = {name for base in own for name in vars(base)}
    called = {name for name in names if name.endswith("__") and callable(getattr(cls, name, 0))}
    private = {"__new__", "__init_subclass__", "__post_init__", "__setattr__", "__getstate__"}
    return sorted({name for name in names if not name.startswith("_")} | called - private)


def interface(module_name):
    module, found = importlib.import_module(module_name), {}
    for name in module.__all__:
        value = getattr(module, name)
        found[name] = parameters(value)
        for member in members(value) if isinstance(value, type) else ():
            is_operator = member.endswith("__") and member not in ("__init__", "__call__")
            found[f"{name}.{member}"] = None if is_operator else parameters(getattr(value, member))
    return found


def flags():
    (commands,) = (a for a in _parser()._actions if isinstance(a, argparse._SubParsersAction))
    parsers = {"": _parser(), **commands.choices}
    return {name: sorted(parser._option_string_actions) for name, parser in parsers.items()}


def breaks(released, current):
    """Why a call that fitted the released parameters would no longer mean the same."""
    by_name = {name: (position, *rest) for position, (name, *rest) in enumerate(current)}
    for position, (name, kind, default) in enumerate(released):
        if kind.startswith("VAR_"):
            if kind not in [each[1] for each in current]:
                yield f"*{name} is gone"
        elif name not in by_name:
            yield f"{name} is gone"
        else:
            new_position, new_kind, new_default = by_name[name]
            if new_kind not in (kind, "POSITIONAL_OR_KEYWORD"):
                yield f"{name} is now {new_kind}"
            if kind in BY_POSITION and new_position != position:
                yield f"{name} has moved"
            if default not in (None, new_default):
                yield f"{name} has another default"
    for name, kind, default in current:
        if default is None and not kind.startswith("VAR_") and name not in [p[0] for p in released]:
            yield f"{name} is new and required"


@pytest.mark.parametrize(
    "module",
    MODULES + [pytest.param(m, marks=pytest.mark.needs(m.partition(".")[2])) for m in EXTRAS],
)
def test_released_calls_still_fit(module):
    for release in RELEASES:
        for name, released in release["modules"].get(module, {}).items():
            value = pkgutil.resolve_name(f"{module}.{name}")
            if released is not None:
                allowed = {"name has moved"} if name in NAME_HAS_MOVED else set()
                if changed := NOW_NONE.get(name.removeprefix("Sharded")):
                    none = "-1" if module == "mapkit.raw_ops" else "None"
                    released = [[*p[:2], none] if p[0] in changed else p for p in released]
                defaults = NEW_DEFAULTS.get(name, {})
                released = [[*p[:2], defaults.get(p[0], p[2])] for p in released]
                assert set(breaks(released, parameters(value))) <= allowed, name


def test_released_flags_still_exist():
    current = flags()
    for release in RELEASES:
        for command, released in release["flags"].items():
            assert set(released) <= set(current[command])


@pytest.mark.parametrize(
    ("changed", "why"),
    [
        (lambda a, b=1, d=3, *, c=2, e=4: None, []),
        (lambda a, b=1: None, ["c is gone"]),
        (lambda a, *, b=1, c=2: None, ["b is now KEYWORD_ONLY"]),
        (lambda a, d=3, b=1, *, c=2: None, ["b has moved"]),
        (lambda a, b=5, *, c=2: None, ["b has another default"]),
        (lambda a, b=1, *, c=2, e: None, ["e is new and required"]),
    ],
)
def test_each_kind_of_break_is_noticed(changed, why):
    assert list(breaks(parameters(lambda a, b=1, *, c=2: None), parameters(changed))) == why
