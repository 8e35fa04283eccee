"""What the layers share: Keras's common arguments, configs, columns and files."""

from __future__ import annotations

import copyreg
import json
import os
from collections.abc import Iterable, Mapping
from typing import Any, ClassVar, Self

from mapkit._base import attrs
from mapkit._inputs.libraries import library_of, python
from mapkit._inputs.purpose import Purpose
from mapkit._inputs.ragged import Ragged, as_ragged
from mapkit._inputs.reading import is_lists, opened, read_column
from mapkit._saving.saveable import Saveable
from mapkit._saving.state import SavedArray, State, restoring
from mapkit._tensor.inference import is_inferring
from mapkit.errors import InvalidArgumentError, OpError
from mapkit.preprocessing._config import read_config
from mapkit.sparse import SparseTensor

_OLD_MODE_NAMES = {"binary": "multi_hot", "tf-idf": "tf_idf"}
_FUNCTION = {"function": True}  # stands for a user's function among saved settings


class Layer(Saveable):
    """The base class of the layers. Each of `_settings` is an argument and an attribute."""

    _settings: ClassVar[tuple[str, ...]]
    _modes: ClassVar[tuple[str, ...]]

    def __init__(self, output_mode: str, sparse: bool, name: str | None) -> None:
        mode = (
            _OLD_MODE_NAMES.get(output_mode, output_mode) if isinstance(output_mode, str) else None
        )
        if mode not in self._modes:
            *others, last = map(repr, self._modes)
            raise InvalidArgumentError(
                f"output_mode must be {', '.join(others)} or {last}, got {output_mode!r:.80}"
            )
        if sparse and mode == "int":
            raise InvalidArgumentError("sparse=True does not apply to output_mode='int'")
        if not isinstance(name, str | None):
            raise InvalidArgumentError(f"name must be a str, got {name!r:.80}")
        self.output_mode, self.sparse, self.name = str(mode), bool(sparse), name

    def __call__(self, inputs: Any) -> Any:
        raise NotImplementedError

    def _call_by_row(self, column: Any) -> Any:
        """Call the layer for `map`: each item of a vector is a row, and gets its own result."""
        raise NotImplementedError

    def _require_fixed_type(self) -> None:
        """Raise if the result's type depends on the data, since a polars query needs it first."""

    def _template_column(self, column: Any) -> Any:
        """The column whose library and index the result of `map` takes."""
        return column

    def map(self, column: Any) -> Any:
        """Apply the layer to each row of a column, and return the same kind of column.

        Parameters
        ----------
        column : Series, Arrow array, numpy.ndarray, torch.Tensor or list
            A value or a list of values in each row; for HashedCrossing, a frame or a tuple of
            columns. A pandas Series keeps its index and name. A null is read as in a call.
            A polars expression gives an expression; for HashedCrossing, pass a `pl.struct`.

        Returns
        -------
        Series, Arrow array, numpy.ndarray, torch.Tensor or list
            An id, a list of ids or a vector for each row.

        Raises
        ------
        InvalidArgumentError
            If `column` does not suit the layer, or that kind of column cannot hold the results.

        Examples
        --------
        >>> layer = mk.preprocessing.StringLookup(vocabulary=["a", "b"], output_mode="multi_hot")
        >>> layer.map(["b", "z"])
        [[0, 0, 1], [1, 0, 0]]
        """
        if self.sparse:
            raise InvalidArgumentError("No column holds a sparse result, so call the layer instead")
        if isinstance(column, SparseTensor):
            raise InvalidArgumentError("A SparseTensor is not a column, so call the layer instead")
        if library_of(column).is_deferred(column):
            self._require_fixed_type()
            return library_of(column).defer(column, self.map, is_strict=True)
        try:
            inputs = opened(column)
            is_nested = type(inputs) is list and type(python.first_known(inputs)) is list
            if is_lists(inputs, or_fixed=True) or (
                is_nested and self._template_column(inputs) is inputs
            ):
                inputs = as_ragged(inputs, "column", Purpose.KEYS)
            result = self._call_by_row(inputs)
            if is_inferring() or isinstance(column, Ragged):
                return result
            library = library_of(template := self._template_column(column))
            if not library.has_nulls(template):
                return library.from_array(template, result)
            values, rows = (
                (result.values, result._rows) if type(result) is Ragged else (result, None)
            )
            return library.write(template, read_column(values, None, Purpose.VALUES), rows)
        except OpError:
            raise
        except (TypeError, ValueError) as error:
            raise InvalidArgumentError(f"Cannot map that kind of column: {error}") from None

    def get_config(self) -> dict[str, Any]:
        """Give the arguments that make an equal layer, with its vocabulary if it has one.

        Returns
        -------
        dict
            Plain values, which `from_config` takes here and in Keras.

        Examples
        --------
        >>> mk.preprocessing.Hashing(10, salt=7).get_config()["salt"]
        [7, 7]
        """
        return self._arguments()

    def _arguments(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in (*self._settings, "name")}

    @classmethod
    def from_config(cls, config: Mapping[str, Any]) -> Self:
        """Make a layer from the result of `get_config`, here or in Keras.

        Parameters
        ----------
        config : mapping
            The config. Keras leaves out a vocabulary that was adapted or read from a file, so add
            the result of its `get_vocabulary()` under "vocabulary", and for tf_idf its
            "idf_weights". `load_keras` finds both in a saved model.

        Returns
        -------
        Self
            The layer.

        Raises
        ------
        InvalidArgumentError
            If an argument is invalid, or the config states a size that its vocabulary lacks.

        Examples
        --------
        >>> mk.preprocessing.IntegerLookup.from_config({"vocabulary": [40, 50]})([50, 60])
        array([2, 0])
        """
        return cls(**read_config(config))

    def save(self, path: str | bytes | os.PathLike[Any]) -> None:
        """Save the layer, with its vocabulary, to a safetensors file that `mapkit.load` opens.

        Parameters
        ----------
        path : str, bytes or path-like
            The file to write. An existing one is replaced atomically.

        Raises
        ------
        InvalidArgumentError
            If the layer holds a function, which only a pickle can keep.
        OSError
            If the file cannot be written.

        Examples
        --------
        >>> mk.preprocessing.StringLookup(vocabulary=["a", "b"]).save("layer.safetensors")
        >>> mk.load("layer.safetensors")(["b", "z"])
        array([2, 0])
        """
        for name, value in self._arguments().items():
            if callable(value):
                raise InvalidArgumentError(
                    f"{name} is a function, and a saved file holds no code; pickle the layer"
                )
        super().save(path)

    @classmethod
    def _saved_arrays(cls, state: State) -> list[SavedArray]:
        return []

    def _state(self) -> State:
        arguments = {name: _as_json(value) for name, value in self._arguments().items()}
        return State(self._kind, {"arguments": arguments, "size": 0})

    def _restore(self, state: State) -> None:
        saved = dict(state.settings["arguments"])
        if set(saved) != {*self._settings, "name"}:  # another argument could name a file to read
            raise ValueError("it does not have the arguments of its class")
        type(self).__init__(self, **{name: _from_json(each) for name, each in saved.items()})
        self._restore_vocabulary(state)

    def _restore_vocabulary(self, state: State) -> None:
        """Load the vocabulary of a state whose arguments match. Only lookup layers have one."""

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle the attributes, and not a State, which cannot hold a function."""
        return vars(copyreg)["__newobj__"], (type(self),), self.__getstate__()

    def __getstate__(self) -> dict[str, Any]:
        return dict(vars(self))

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update({"sparse": False} | state)  # 0.2.0 had no sparse results

    def __repr__(self) -> str:
        shown = (f"{name}={getattr(self, name)!r}" for name in self._settings)
        return f"{type(self).__name__}({', '.join(shown)})"


def load_state(layer: Layer, state: State) -> None:
    """Load a state's vocabulary into a layer. Raises ValueError if their settings differ."""
    own = layer._state()
    if state.kind != own.kind:
        raise ValueError(f"the checkpoint's class is {state.kind}, but the module's is {own.kind}")
    for name in layer._settings:
        saved, kept = (json.dumps(each.settings["arguments"][name]) for each in (state, own))
        if saved != kept:
            raise ValueError(f"the checkpoint's {name} is {saved}, but the module's is {kept}")
    with restoring(f"The state of this {own.kind}"):
        layer._require_arrays(state)
        layer._restore_vocabulary(state)


def _as_json(value: Any) -> Any:
    if isinstance(value, bytes):
        return {"bytes": value.hex()}
    return _FUNCTION if callable(value) else value


def _from_json(value: Any) -> Any:
    return bytes.fromhex(value["bytes"]) if isinstance(value, dict) else value


def read_count(value: Any, name: str, least: int) -> int:
    count = attrs.read_int(value, name)
    if count < least:
        raise InvalidArgumentError(f"{name} must be at least {least}, got {count}")
    return count


def read_salt(salt: Any) -> list[int] | None:
    if salt is None:
        return None
    is_several = isinstance(salt, Iterable) and getattr(salt, "shape", None) != ()
    halves = attrs.read_ints(salt, "salt") if is_several else 2 * [attrs.read_int(salt, "salt")]
    if len(halves) != 2:
        raise InvalidArgumentError(f"salt must be one integer or a list of two, got {salt!r:.80}")
    return list(halves)
