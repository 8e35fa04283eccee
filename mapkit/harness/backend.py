"""What the runner needs of an implementation, and mapkit's own."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol, TypeAlias, runtime_checkable

import numpy as np

import mapkit as mk
from mapkit._dtypes import Array

Call: TypeAlias = Callable[[str, dict[str, Any]], list[Any]]
Program: TypeAlias = Callable[[Call, list[Any]], list[Any]]


class Backend(Protocol):
    def supports(self, op: str) -> bool: ...

    def call(self, op: str, arguments: dict[str, Any]) -> list[Any]:
        """Run one op. Tensors go in and out as NumPy arrays; a handle may be any other object."""


@runtime_checkable
class DifferentiatingBackend(Backend, Protocol):
    def gradient(
        self, program: Program, sources: list[Array], weights: list[Array]
    ) -> list[Array | None]:
        """The gradients of the weighted sum of `program(call, watched sources)`.

        `call` is as the method of that name, but may give the backend's own tensors.
        """


class Placeholder(NamedTuple):
    """A tensor whose values are hidden, and its rank or some sizes too, where there is None."""

    dtype: str
    shape: tuple[int | None, ...] | None


@runtime_checkable
class InferringBackend(Backend, Protocol):
    def infer(self, op: str, arguments: dict[str, Any]) -> list[Any]:
        """As `call`, with placeholders and earlier results among the arguments.

        Each result has a `shape` like a placeholder's, and a `dtype` that prints as its name.
        """


def as_list(returned: Any, method: str) -> list[Any]:
    """What a backend's method returned, with NumPy scalars as arrays."""
    if not isinstance(returned, list | tuple):
        raise TypeError(f"{method} gave a {type(returned).__name__}, not a list")
    return [np.asarray(each) if isinstance(each, np.generic) else each for each in returned]


class MapkitBackend:
    def __init__(self) -> None:
        # Imported here, so that the generator can use this package in an unbuilt checkout.
        from mapkit._native.convert import convert

        self._ops = mk.raw_ops
        self._convert = convert

    def supports(self, op: str) -> bool:
        return True  # an op that the suite has and mapkit lacks is a failure

    def call(self, op: str, arguments: dict[str, Any]) -> list[Any]:
        outputs = self._apply(op, arguments)
        return [x if x.dtype in (mk.resource, mk.variant) else x.numpy() for x in outputs]

    def gradient(
        self, program: Program, sources: list[Array], weights: list[Array]
    ) -> list[Array | None]:
        watched = [mk.constant(source) for source in sources]
        with mk.GradientTape() as tape:
            tape.watch(watched)
            targets = program(self._apply, watched)
        return [None if g is None else g.numpy() for g in tape.gradient(targets, watched, weights)]

    def infer(self, op: str, arguments: dict[str, Any]) -> list[Any]:
        specs = {
            name: mk.TensorSpec(value.shape, value.dtype)
            if isinstance(value, Placeholder)
            else value
            for name, value in arguments.items()
        }
        return list(mk.eval_shape(self._apply, op, specs))

    def _apply(self, op: str, arguments: dict[str, Any]) -> list[Any]:
        # As tensors, which ops never cast; converted without a copy, which keeps their strides.
        tensors = {
            name: self._convert(value, None, name) if isinstance(value, np.ndarray) else value
            for name, value in arguments.items()
        }
        result = getattr(self._ops, op)(**tensors)
        return [] if result is None else list(result) if isinstance(result, tuple) else [result]
