"""Keeps a table's column names, and reorders columns that are given in another order."""

from __future__ import annotations

import re
from typing import Any, Literal, Self, TypeAlias

from mapkit._inputs.column import Fields
from mapkit._inputs.libraries import library_of
from mapkit.errors import InvalidArgumentError

Role: TypeAlias = Literal["key", "value"]
Names: TypeAlias = tuple[str, ...]

# What NumPy, pandas and polars call columns that were given no name.
_NUMBERED = re.compile(r"(?:f|field_|column_)?(\d+)")


class ColumnNames:
    """The column names of a table's keys and values, from the first insert that had names."""

    def __init__(self, key: Names | None = None, value: Names | None = None) -> None:
        given: dict[Role, Names | None] = {"key": key, "value": value}
        self._known = {role: names for role, names in given.items() if names is not None}

    @classmethod
    def of_settings(cls, settings: dict[str, Any]) -> Self:
        saved = [settings.get(f"{role}_names") for role in ("key", "value")]
        for names in filter(None, saved):
            if type(names) is not list or {type(name) for name in names} != {str}:
                raise ValueError(f"{names!r:.60} are no names of columns")
        return cls(*(tuple(names) if names else None for names in saved))

    def settings(self) -> dict[str, Any]:
        return {f"{role}_names": list(names) for role, names in dict(self._known).items()}

    def get(self, role: Role) -> Names | None:
        return self._known.get(role)

    def claim(self, role: Role, names: Names) -> tuple[Names, bool]:
        """Store `names` if the role has none. Return the stored names, and whether they are new."""
        offered = (*names,)  # a new tuple, so that `is` tells which of two threads stored its names
        known = self._known.setdefault(role, offered)
        return known, known is offered

    def forget(self, role: Role) -> None:
        self._known.pop(role, None)

    def update(self, other: ColumnNames) -> None:
        """Copy the names of `other` for each role that has none here."""
        self._known = other._known | self._known


class Matcher:
    """Puts the columns of one call's arguments in the table's order.

    A call that stores entries uses it as a context manager. The table then keeps the columns'
    names, unless the call fails.
    """

    __slots__ = ("_claimed", "_names")

    def __init__(self, names: ColumnNames) -> None:
        self._names = names
        self._claimed: list[Role] | None = None

    def __enter__(self) -> Self:
        self._claimed = []
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        if failure is not None:
            for role in self._claimed or ():
                self._names.forget(role)

    def arrange(self, role: Role, fields: Fields) -> Fields:
        if fields.names is None:
            return fields
        if self._claimed is not None and (own := names_of(fields)) is not None:
            known: Names | None
            known, is_new = self._names.claim(role, own)
            if is_new:
                self._claimed.append(role)
        else:
            known = self._names.get(role)
        if known is None or known == fields.names or len(known) != len(fields):
            return fields
        if sorted(known) == sorted(fields.names):
            by_name = dict(zip(fields.names, fields, strict=True))
            return Fields(map(by_name.get, known), known, fields.is_frame)
        for name, due in zip(fields.names, known, strict=True):
            if name != due and name in known:
                raise InvalidArgumentError(
                    f"The table's {role} columns are {list(known)!r:.200}, but {name!r:.60} is "
                    f"given in the place of {due!r:.60}. Rename the columns to the table's names"
                )
        return fields

    def arrange_row(self, role: Role, value: Any, width: int) -> Any:
        """Reorder one row of a frame: a Series whose index holds the column names."""
        fields = library_of(value).as_record(value, width)
        if fields is None or sorted(fields.names or ()) != sorted(self._names.get(role) or ()):
            return value
        return self.arrange(role, fields)


def names_of(fields: Fields | None) -> Names | None:
    """The column names, or None if they repeat or are only positions, such as f0 and f1."""
    if fields is None or fields.names is None or len(set(fields.names)) < len(fields):
        return None
    numbers = [match and match[1] for match in map(_NUMBERED.fullmatch, fields.names)]
    return None if numbers == list(map(str, range(len(fields)))) else fields.names
