"""Saving, copying and pickling, for any class that can turn itself into a State and back."""

import copy
import os
from typing import Any, ClassVar, Self

from mapkit._base.messages import naming_memory
from mapkit._base.progress import reporting
from mapkit._saving.access import Access
from mapkit._saving.file_format import MappedFile, write_file
from mapkit._saving.state import FORMAT_VERSION, SavedArray, State, check_version, restoring
from mapkit._tensor.inference import is_inferring

KINDS: dict[str, type["Saveable"]] = {}  # by their name in a file

_OWN_SLOTS = {"_file"}  # what a State restores, unlike the attributes that users add
_MOST_INDEX_BYTES = 128  # for each entry; a table has more only after removals or a reserve


class Saveable:
    __slots__ = ("__dict__", "__weakref__", "_file")
    _kind: ClassVar[str]
    _file: MappedFile  # only if it is mapped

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
        """Stands in for `__init__`. The arrays have the sizes that `_saved_arrays` declares."""
        raise NotImplementedError

    @classmethod
    def _merged_settings(cls, states: list[State]) -> dict[str, Any]:
        """Those of a shard that is made from these."""
        return states[0].settings

    @classmethod
    def _require_arrays(cls, state: State) -> None:
        """Check their sizes before any room is made for them."""
        for array in cls._saved_arrays(state):
            entries = (state.count("size"),) if array.per_entry else ()
            state.require(array.name, array.dtype, entries + array.shape)

    @classmethod
    def _from_state(cls, state: State) -> Self:
        cls._require_arrays(state)
        self = cls.__new__(cls)
        self._restore(state)
        return self

    def _sound_state(self) -> State:
        """Damage in a mapped file must not pass into a copy, where it would get new checksums."""
        if is_inferring():
            raise TypeError("A table cannot be saved or pickled under eval_shape")
        with naming_memory("saving or copying"):
            return self._file.verified_state() if hasattr(self, "_file") else self._state()

    def save(self, path: str | bytes | os.PathLike[Any]) -> None:
        """Write a file for `mapkit.load`. Whatever happens, an old file there stays whole."""
        self._save(path, None)

    def _save(self, path: Any, access: Access | None) -> None:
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
