"""Saving, copying and pickling, for any class that can turn itself into a State and back."""

import copy
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, ClassVar, Self

from mapkit._base.messages import naming_memory
from mapkit._base.progress import is_from_listener, reporting
from mapkit._base.violations import Violation
from mapkit._saving.state import FORMAT_VERSION, State
from mapkit._tensor.inference import is_inferring
from mapkit.errors import DataLossError

if TYPE_CHECKING:
    from mapkit._saving.access import Access
    from mapkit._saving.file_format import MappedFile

KINDS: dict[str, type["Saveable"]] = {}  # by their name in a file

_OWN_SLOTS = {"_file"}  # what a State restores, unlike the attributes that users add
_MISFITS = (ValueError, LookupError, TypeError, ArithmeticError, RecursionError, Violation)
_MOST_INDEX_BYTES = 128  # for each entry; a table has more only after removals or a reserve


class Saveable:
    __slots__ = ("__dict__", "__weakref__", "_file")
    _kind: ClassVar[str]
    _file: "MappedFile"  # only if it is mapped

    def __init_subclass__(cls, kind: str | None = None, **options: Any) -> None:
        super().__init_subclass__(**options)
        if kind is not None:
            cls._kind, KINDS[kind] = kind, cls
            _OWN_SLOTS.update(
                slot for base in cls.__mro__ for slot in vars(base).get("__slots__", ())
            )

    def _state(self) -> State:
        raise NotImplementedError

    @classmethod
    def _from_state(cls, state: State) -> Self:
        raise NotImplementedError

    def _sound_state(self) -> State:
        """Damage in a mapped file must not pass into a copy, where it would get new checksums."""
        if is_inferring():
            raise TypeError("A table cannot be saved or pickled under eval_shape")
        with naming_memory("saving or copying"):
            return self._file.verified_state() if hasattr(self, "_file") else self._state()

    def save(self, path: str | bytes | os.PathLike[Any]) -> None:
        """Write a file for `mapkit.load`. Whatever happens, an old file there stays whole."""
        self._save(path, None)

    def _save(self, path: Any, access: "Access | None") -> None:
        from mapkit._saving.file_format import write_file

        state = self._sound_state()
        with naming_memory("saving"):
            if len(state.arrays.get("index", ())) > _MOST_INDEX_BYTES * (state.count("size") + 32):
                state = unpickle(type(self), FORMAT_VERSION, state.settings, state.arrays)._state()
            write_file(path, state, access)

    def copy(self) -> Self:
        """An independent, writable copy."""
        return self if is_inferring() else copy.copy(self)  # inference changes neither

    def __reduce__(self) -> tuple[Any, ...]:
        state = self._sound_state().without_index()
        arrays = _Unchanging(state.arrays)
        arrays.source = self._file.state.mapped_from if hasattr(self, "_file") else None
        return unpickle, (type(self), FORMAT_VERSION, state.settings, arrays), self.__getstate__()

    def __getstate__(self) -> Any:
        state = super().__getstate__()
        if not isinstance(state, tuple):
            return state
        slots = {name: value for name, value in state[1].items() if name not in _OWN_SLOTS}
        return (state[0], slots) if slots else state[0]


class _Unchanging(dict[str, Any]):
    """Arrays that a deep copy need not copy, since they are only read. It pickles as a dict."""

    source: str | None  # the file that they are in

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (list(self.items()),)


def unpickle(
    cls: type[Saveable], version: int, settings: dict[str, Any], arrays: dict[str, Any]
) -> Saveable:
    """Pickles name this function, so it keeps its name and its module."""
    source = getattr(arrays, "source", None) or f"The state of this {cls.__name__}"
    with restoring(source), reporting(None, ""):
        check_version(version, source)
        return cls._from_state(State(cls._kind, settings, arrays))


def check_version(version: int, source: str) -> None:
    if version < 1:
        raise ValueError(f"there is no format version {version}")
    if version > FORMAT_VERSION:
        raise DataLossError(
            f"{source} is in format version {version}, and this mapkit reads up to "
            f"{FORMAT_VERSION}; upgrade mapkit"
        )


@contextmanager
def restoring(source: str) -> Iterator[None]:
    """Whatever does not fit in a saved State is damage."""
    try:
        with naming_memory("loading"):
            yield
    except _MISFITS as error:
        if is_from_listener(error):
            raise
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise DataLossError(f"{source} is damaged: {cause}") from None
