"""What the runner needs of an implementation."""

import signal
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol, TypeAlias, TypeGuard, runtime_checkable

import numpy as np

from mapkit._base.dtypes import Array
from mapkit.harness.program import Program

Call: TypeAlias = Callable[[str, dict[str, Any]], list[Any]]
GradientProgram: TypeAlias = Callable[[Call, list[Any]], list[Any]]
EmbeddingProgram: TypeAlias = Callable[[Call, list[Any], Callable[[Any], None]], list[Any]]


class BackendLost(BaseException):
    """The backend cannot go on, and must start afresh. The arguments are an outcome and its detail.

    It is no Exception, so that it is never taken for an op's error.
    """


def describe_exit(status: int) -> str:
    """Of a process, whose status is negative if a signal ended it."""
    return f"the backend died: {signal.strsignal(-status) if status < 0 else f'exit {status}'}"


class Backend(Protocol):
    def supports(self, op: str) -> bool: ...

    def call(self, op: str, arguments: dict[str, Any]) -> list[Any]:
        """Run one op. Tensors go in and out as NumPy arrays; a handle may be any other object."""


class CompilingBackend(Protocol):
    def supports(self, op: str) -> bool: ...

    def run(self, program: Program) -> list[Any]:
        """Compile the program, run it on its inputs, and give its outputs as NumPy arrays."""


def compiles(backend: Backend | CompilingBackend) -> TypeGuard[CompilingBackend]:
    """A backend that has both methods is called one op at a time."""
    return not hasattr(backend, "call")


@runtime_checkable
class DifferentiatingBackend(Backend, Protocol):
    def gradient(
        self, program: GradientProgram, sources: list[Array], weights: list[Array]
    ) -> list[Array | None]:
        """The gradients of the weighted sum of `program(call, watched sources)`.

        `call` is as the method of that name, but may give the backend's own tensors.
        """


@runtime_checkable
class EmbeddingBackend(DifferentiatingBackend, Protocol):
    def embedding_gradient(
        self, program: EmbeddingProgram, sources: list[Array], weights: list[Array]
    ) -> list[Any]:
        """Like `gradient`, for a program that passes each embedding's handle to a third argument.

        After the sources' gradients comes a pair of keys and rows, or None, for each such handle.
        """


class Placeholder(NamedTuple):
    """A tensor whose values are hidden. None stands for a hidden size, or for a hidden rank."""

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
