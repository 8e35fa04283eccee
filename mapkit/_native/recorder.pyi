from collections.abc import Callable, Sequence
from typing import Self, TypeAlias, final

from mapkit._native.tensor import Tensor

# These two names exist for type checkers alone.
_Backward: TypeAlias = Callable[..., Sequence[Tensor | None]]
_Rule: TypeAlias = Callable[..., _Backward]

recording: list[Recorder]
rules: dict[str, _Rule]

@final
class Bound:
    def __new__(cls, function: _Backward, /, *arguments: object) -> Bound: ...
    def __call__(self, *gradients: Tensor | None) -> Sequence[Tensor | None]: ...

class Recorder:
    def __enter__(self) -> Self: ...
    def __exit__(self, *exception: object) -> None: ...
    def _check_unspent(self) -> None: ...
    def _watch(self, tensor: Tensor) -> None: ...
    def _backward(
        self,
        seeds: list[tuple[Tensor, Tensor]],
        sources: list[Tensor],
        add: Callable[[Tensor, Tensor], Tensor],
        is_last: bool,
    ) -> list[Tensor | None]: ...

def is_differentiable(tensor: Tensor) -> bool: ...
def watch_in_every_tape(handle: Tensor) -> None: ...
def is_recorded(value: object) -> bool: ...
def record(
    rule: _Rule | str,
    inputs: tuple[object, ...],
    result: Tensor | tuple[Tensor, ...],
    *arguments: object,
) -> None: ...
