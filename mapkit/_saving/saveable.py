"""Saving, copying and pickling, for any class that can turn itself into a State and back."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, ClassVar, Self

from mapkit._progress import is_from_listener
from mapkit._saving.state import FORMAT_VERSION, State
from mapkit._violation import Violation
from mapkit.errors import DataLossError, ResourceExhaustedError

KINDS: dict[str, type["Saveable"]] = {}  # by their name in a file


class Saveable:
    __slots__ = ("__dict__", "__weakref__", "_file")
    _kind: ClassVar[str]
    _file: tuple[str, str]  # the path and the checksum of the file that it is mapped from

    def __init_subclass__(cls, kind: str | None = None) -> None:
        if kind is not None:
            cls._kind, KINDS[kind] = kind, cls

    def _state(self) -> State:
        raise NotImplementedError

    @classmethod
    def _from_state(cls, state: State) -> Self:
        raise NotImplementedError

    def save(self, path: str | bytes | os.PathLike[Any]) -> None:
        """Write a file for `mapkit.load`. Whatever happens, an old file there stays whole."""
        from mapkit._saving.container import write_file

        with _naming_memory("saving"):
            write_file(path, self._state())

    def copy(self) -> Self:
        """An independent, writable copy."""
        with _naming_memory("copying"):
            twin = self._from_state(self._state())
        vars(twin).update(vars(self))
        return twin

    __copy__ = copy

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        import copy

        twin = memo[id(self)] = self.copy()
        vars(twin).update(copy.deepcopy(vars(self), memo))
        return twin

    def __reduce__(self) -> tuple[Any, ...]:
        with _naming_memory("pickling"):
            state = self._state()
        state.settings.pop("index_layout", None)
        state.arrays.pop("index", None)
        arguments = type(self), FORMAT_VERSION, state.settings, state.arrays
        return unpickle, arguments, vars(self) or None


def unpickle(
    cls: type[Saveable], version: int, settings: dict[str, Any], arrays: dict[str, Any]
) -> Saveable:
    """Pickles name this function, so it keeps its name and its module."""
    check_version(version, "This pickle")
    with restoring("This pickle"):
        return cls._from_state(State(cls._kind, settings, arrays))


def check_version(version: int, source: str) -> None:
    if version > FORMAT_VERSION:
        raise DataLossError(
            f"{source} is in format version {version}, and this mapkit reads up to "
            f"{FORMAT_VERSION}; upgrade mapkit"
        )


@contextmanager
def restoring(source: str) -> Iterator[None]:
    """Whatever does not fit in a saved State is damage."""
    try:
        with _naming_memory("loading"):
            yield
    except (
        ValueError,
        LookupError,
        TypeError,
        ArithmeticError,
        RecursionError,
        Violation,
    ) as error:
        if is_from_listener(error):
            raise
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise DataLossError(f"{source} is damaged: {cause}") from None


@contextmanager
def _naming_memory(action: str) -> Iterator[None]:
    try:
        yield
    except MemoryError as error:
        raise ResourceExhaustedError(f"Out of memory while {action}") from error
