"""Saving, copying and pickling, for any class that can turn itself into a State and back."""

from __future__ import annotations

import copy
import os
from typing import Any, ClassVar, Self

from mapkit._base.dtypes import Array
from mapkit._base.memory_errors import translates_memory_errors
from mapkit._base.progress import reporting
from mapkit._saving.access import Access
from mapkit._saving.file_format import MappedFile, as_path, require_no_delta, write_file
from mapkit._saving.state import VERSION, SavedArray, State, check_version, restoring
from mapkit._tensor.inference import is_inferring

KINDS: dict[str, type[Saveable]] = {}  # the saveable classes, by the name that a file gives them

# A State restores these slots. Any other attribute was added by a user, and is pickled as usual.
_OWN_SLOTS: set[str] = set()
# An index with more bytes per entry than this, after removals or `reserve`, is rebuilt for saving.
_MOST_INDEX_BYTES = 128


class Saveable:
    __slots__ = ()  # a subclass has the slot for `_file`, so that it may have a compiled base too
    _kind: ClassVar[str]
    _file: MappedFile  # set only if the object is mapped from a file

    def __init_subclass__(cls, kind: str | None = None, **options: Any) -> None:
        super().__init_subclass__(**options)
        if kind is not None:
            cls._kind, KINDS[kind] = kind, cls
            _OWN_SLOTS.update(
                slot for base in cls.__mro__ for slot in vars(base).get("__slots__", ())
            )

    @classmethod
    def _saved_arrays(cls, state: State) -> list[SavedArray]:
        """The arrays that go with the settings of `state`, with the keys first."""
        raise NotImplementedError

    def _state(self) -> State:
        raise NotImplementedError

    def _restore(self, state: State) -> None:
        """Initialize from a saved state, in place of `__init__`. Its sizes are already checked."""
        raise NotImplementedError

    @classmethod
    def _merged(cls, states: list[State], kept: list[Array]) -> tuple[State, Array | None]:
        """Merge all but the per-entry arrays of shards, for a state that takes their `kept` rows.

        Also returns the order in which to put those rows, or None to concatenate them.
        """
        return State(cls._kind, dict(states[0].settings), dict(states[0].arrays)), None

    @classmethod
    def _require_arrays(cls, state: State) -> None:
        """Check the sizes of the saved arrays, before any memory is allocated for them."""
        for array in cls._saved_arrays(state):
            entries = (state.count("size"),) if array.per_entry else ()
            state.require(array.name, array.dtype, entries + array.shape)

    @classmethod
    def _from_state(cls, state: State) -> Self:
        cls._require_arrays(state)
        self = cls.__new__(cls)
        self._restore(state)
        return self

    def _take_state_from(self, other: Saveable) -> None:
        """Take every attribute that a State restores from `other`, an object of the same kind."""
        for slot in _OWN_SLOTS - {"__dict__", "__weakref__"}:
            if hasattr(other, slot):
                setattr(self, slot, getattr(other, slot))
            elif hasattr(self, slot):
                delattr(self, slot)

    def _verified_state(self) -> State:
        """The state to save or copy. A mapped file is verified first, so no damage is passed on."""
        if is_inferring():
            raise TypeError("A table cannot be saved or pickled under eval_shape")
        return self._file.verified_state() if hasattr(self, "_file") else self._state()

    def save(self, path: str | bytes | os.PathLike[Any]) -> None:
        """Save to a safetensors file that `mapkit.load` opens.

        An existing file is replaced atomically and keeps its permissions, so a failed or
        interrupted save leaves it whole.

        Parameters
        ----------
        path : str, bytes or path-like
            The file to write. Its folder must exist.

        Raises
        ------
        InvalidArgumentError
            If the values are maps or lists, which can be pickled but not saved.
        AlreadyExistsError
            If `path` holds a delta, which its chain needs.
        FailedPreconditionError
            If `path` is not a regular file, or its permissions cannot be kept.
        OSError
            If the file cannot be written.

        Examples
        --------
        >>> mk.lookup.StaticHashTable({"a": 1}, default_value=0).save("table.safetensors")
        >>> mk.load("table.safetensors")[["a", "b"]]
        array([1, 0])
        """
        self._write(self._verified_state(), path, None)

    def _write(self, state: State, path: Any, access: Access | None) -> None:
        require_no_delta(path := as_path(path))
        if len(state.arrays.get("index", ())) > _MOST_INDEX_BYTES * (state.count("size") + 32):
            state = unpickle(type(self), VERSION, state.settings, state.arrays)._state()
        write_file(path, state, access)

    def copy(self) -> Self:
        """Make an independent copy in memory.

        Returns
        -------
        Self
            The copy. Unless the table is static it is writable, even if the original is mapped.

        Raises
        ------
        DataLossError
            If the original is mapped from a damaged file.
        """
        # Under eval_shape no table changes, so the original can serve as the copy.
        return self if is_inferring() else copy.copy(self)

    def __reduce__(self) -> tuple[Any, ...]:
        state = self._verified_state().without_index()
        arrays = _ReadOnlyArrays(state.arrays)
        arrays.source = self._file.state.mapped_from if hasattr(self, "_file") else None
        return unpickle, (type(self), VERSION, state.settings, arrays), self.__getstate__()

    def __getstate__(self) -> Any:
        state = super().__getstate__()
        if not isinstance(state, tuple):
            return state
        slots = {name: value for name, value in state[1].items() if name not in _OWN_SLOTS}
        return (state[0], slots) if slots else state[0]


class _ReadOnlyArrays(dict[str, Any]):
    """Read-only arrays, which a deep copy can share. It pickles as a plain dict."""

    source: str | None  # the mapped file that holds the arrays, if any

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (list(self.items()),)


@translates_memory_errors
def unpickle(
    cls: type[Saveable], version: int, settings: dict[str, Any], arrays: dict[str, Any]
) -> Saveable:
    """Rebuild a pickled table. Pickles name this function, so it must not move or be renamed."""
    source = getattr(arrays, "source", None) or f"The state of this {cls.__name__}"
    with restoring(source), reporting(None, ""):
        check_version(version, source)
        return cls._from_state(State(cls._kind, settings, arrays))
