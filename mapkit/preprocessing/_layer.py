"""What the layers share: Keras's common arguments, and their configs."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, ClassVar, Self

from mapkit._base import attrs
from mapkit.errors import InvalidArgumentError, UnimplementedError

_OTHER_MODES = ("one_hot", "multi_hot", "binary", "count", "tf_idf", "tf-idf")


class Layer:
    """The base class of the layers. Each of `_settings` is an argument and an attribute."""

    _settings: ClassVar[tuple[str, ...]]

    def __init__(self, output_mode: str, sparse: bool, salt: Any, name: str | None) -> None:
        if output_mode in _OTHER_MODES:
            raise UnimplementedError(
                f"output_mode={output_mode!r} is not supported; use 'int', and encode the ids"
            )
        if output_mode != "int":
            raise InvalidArgumentError(f"output_mode must be 'int', got {output_mode!r:.80}")
        if sparse:
            raise InvalidArgumentError("sparse=True does not apply to output_mode='int'")
        self.output_mode, self.salt, self.name = output_mode, _read_salt(salt), name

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
        return {name: getattr(self, name) for name in (*self._settings, "salt", "name")}

    @classmethod
    def from_config(cls, config: Mapping[str, Any]) -> Self:
        """Make a layer from the result of `get_config`, here or in Keras.

        Parameters
        ----------
        config : mapping
            The config. Keras leaves out a vocabulary that was adapted or read from a file, so add
            the result of its `get_vocabulary()` under "vocabulary".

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
        arguments = dict(config)
        if isinstance(policy := arguments.get("dtype"), Mapping):  # Keras's form of a dtype
            arguments["dtype"] = policy.get("config", {}).get("name")
        return cls(**arguments)

    def __repr__(self) -> str:
        shown = (f"{name}={getattr(self, name)!r}" for name in (*self._settings, "salt"))
        return f"{type(self).__name__}({', '.join(shown)})"


def read_count(value: Any, name: str, least: int) -> int:
    count = attrs.read_int(value, name)
    if count < least:
        raise InvalidArgumentError(f"{name} must be at least {least}, got {count}")
    return count


def _read_salt(salt: Any) -> list[int] | None:
    if salt is None:
        return None
    is_several = isinstance(salt, Iterable) and getattr(salt, "shape", None) != ()
    halves = attrs.read_ints(salt, "salt") if is_several else 2 * [attrs.read_int(salt, "salt")]
    if len(halves) != 2:
        raise InvalidArgumentError(f"salt must be one integer or a list of two, got {salt!r:.80}")
    return list(halves)
