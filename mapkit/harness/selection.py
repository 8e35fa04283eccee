"""Chooses the cases that the command's options ask for."""

from collections.abc import Callable, Collection, Sequence
from fnmatch import fnmatchcase

from mapkit._base import dtypes
from mapkit.harness.cases import KINDS, MARKS, dtypes_of, is_of_op, kind_of
from mapkit.harness.tensors import Json

Given = Sequence[str] | None  # the values of an option that may be repeated


class SelectionError(Exception):
    pass


def select(
    cases: list[Json], ops: Given, names: Given, marks: Given, kinds: Given, dtype_names: Given
) -> list[Json]:
    """The cases that every option allows. It is an error if a pattern matches none of them."""
    if marks:
        marks = _words(marks, "mark", MARKS)
        cases = [case for case in cases if case["mark"] in marks]
    if kinds:
        kinds = _words(kinds, "kind", dict.fromkeys([*KINDS, *map(kind_of, cases)]))
        cases = [case for case in cases if kind_of(case) in kinds]
    if dtype_names:
        dtype_names = _words(dtype_names, "dtype", dtypes.DECLARED)
        cases = [case for case in cases if not dtypes_of(case).isdisjoint(dtype_names)]
    wanted = [",".join(words) for words in (marks, kinds, dtype_names) if words]
    cases = _matching(cases, ops or ["*"], is_of_op, wanted)
    wanted += map(repr, ops or ())
    return _matching(cases, names or ["*"], lambda x, name: fnmatchcase(x["name"], name), wanted)


def _words(given: Sequence[str], what: str, choices: Collection[str]) -> list[str]:
    words = [word.strip() for word in ",".join(given).split(",")]
    for word in words:
        if word not in choices:
            raise SelectionError(f"there is no {what} {word!r}: use {', '.join(choices)}")
    return words


def _matching(
    cases: list[Json],
    patterns: Sequence[str],
    matches: Callable[[Json, str], bool],
    also: list[str],
) -> list[Json]:
    for pattern in patterns:
        if not any(matches(case, pattern) for case in cases):
            raise SelectionError(f"no case matches {' and '.join([repr(pattern), *also])}")
    return [case for case in cases if any(matches(case, pattern) for pattern in patterns)]
