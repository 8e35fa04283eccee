"""The rules by which an Embedding learns, with the formulas and defaults of PyTorch's.

They hold settings alone, which may be changed between steps. The moments live with the rows.
"""

from dataclasses import KW_ONLY, dataclass, fields
from typing import TYPE_CHECKING, Any, ClassVar

from mapkit._base import dtypes
from mapkit._tensor.inference import TensorSpec, validate
from mapkit.errors import InvalidArgumentError
from mapkit.generated import trainable as _ops

__all__ = ["SGD", "Adagrad", "Adam"]


def __dir__() -> list[str]:
    return __all__  # not the imports


@dataclass
class _Optimizer:
    _name: ClassVar[str]  # as AnonymousEmbedding takes it
    lr: float

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if value is None:  # which an op would take for its default
                raise InvalidArgumentError(f"{name} cannot be None")
        anything = (
            TensorSpec(None, each) for each in (dtypes.resource, dtypes.int64, dtypes.float32)
        )
        validate(self._step, *anything, self.lr)

    if not TYPE_CHECKING:  # or type checkers would allow every name

        def __setattr__(self, name: str, value: object) -> None:
            """A misspelt setting would be kept, and do nothing."""
            if name not in (settings := [field.name for field in fields(self)]):
                raise AttributeError(
                    f"{type(self).__name__} has no setting {name!r}; it has {', '.join(settings)}"
                )
            super().__setattr__(name, value)

    def _step(self, handle: Any, keys: Any, gradients: Any, lr: float) -> None:
        raise NotImplementedError


@dataclass
class SGD(_Optimizer):
    _name = "sgd"
    lr: float = 1e-3

    def _step(self, handle: Any, keys: Any, gradients: Any, lr: float) -> None:
        _ops.EmbeddingApplySgd(handle, keys, gradients, lr)


@dataclass
class Adagrad(_Optimizer):
    _name = "adagrad"
    lr: float = 1e-2
    _: KW_ONLY
    eps: float = 1e-10

    def _step(self, handle: Any, keys: Any, gradients: Any, lr: float) -> None:
        _ops.EmbeddingApplyAdagrad(handle, keys, gradients, lr, self.eps)


@dataclass
class Adam(_Optimizer):
    """As SparseAdam: a step changes only its own rows. So does the decay, which is decoupled."""

    _name = "adam"
    lr: float = 1e-3
    weight_decay: float = 0.0
    _: KW_ONLY
    betas: tuple[float, float] = (0.9, 0.999)
    eps: float = 1e-8

    def _step(self, handle: Any, keys: Any, gradients: Any, lr: float) -> None:
        try:
            first, second = self.betas
        except (TypeError, ValueError):
            raise InvalidArgumentError(f"betas must be two numbers, got {self.betas!r}") from None
        _ops.EmbeddingApplyAdam(
            handle, keys, gradients, lr, self.weight_decay, first, second, self.eps
        )
