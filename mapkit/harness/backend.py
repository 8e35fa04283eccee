"""What the runner needs of an implementation, and mapkit's own."""

from typing import Any, Protocol

import numpy as np


class Backend(Protocol):
    def supports(self, op: str) -> bool: ...

    def call(self, op: str, arguments: dict[str, Any]) -> list[Any]:
        """Run one op. Tensors go in and out as NumPy arrays; a handle may be any other object."""


class MapkitBackend:
    def __init__(self) -> None:
        # Imported here, so that the generator can use this package in an unbuilt checkout.
        from mapkit import raw_ops
        from mapkit._native.convert import convert

        self._ops = raw_ops
        self._convert = convert

    def supports(self, op: str) -> bool:
        return True  # an op that the suite has and mapkit lacks is a failure

    def call(self, op: str, arguments: dict[str, Any]) -> list[Any]:
        # As tensors, which ops never cast; converted without a copy, which keeps their strides.
        tensors = {
            name: self._convert(value, None, name) if isinstance(value, np.ndarray) else value
            for name, value in arguments.items()
        }
        result = getattr(self._ops, op)(**tensors)
        outputs = [] if result is None else result if isinstance(result, tuple) else [result]
        return [each if each.dtype.name == "resource" else each.numpy() for each in outputs]
