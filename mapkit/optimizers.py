"""Optimizers for `mapkit.Embedding`, with PyTorch's formulas and defaults.

An optimizer holds only settings, which may be changed between steps. Its state, such as Adam's
moments, is stored in the embedding beside each row.
"""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass, fields
from typing import TYPE_CHECKING, Any, ClassVar

from mapkit._base import dtypes
from mapkit._tensor.inference import TensorSpec, validate
from mapkit.errors import InvalidArgumentError
from mapkit.generated import trainable as _ops

__all__ = ["SGD", "Adagrad", "Adam"]


def __dir__() -> list[str]:
    return __all__  # hides the imported names


@dataclass
class _Optimizer:
    _name: ClassVar[str]  # as AnonymousEmbedding takes it
    lr: float

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            # An op would silently replace None with its default.
            if value is None:
                raise InvalidArgumentError(f"{name} cannot be None")
        anything = (
            TensorSpec(None, each) for each in (dtypes.resource, dtypes.int64, dtypes.float32)
        )
        validate(self._step, *anything, self.lr)

    if not TYPE_CHECKING:  # type checkers allow any attribute once they see __setattr__

        def __setattr__(self, name: str, value: object) -> None:
            """Refuse a misspelt setting, which would otherwise be silently ignored."""
            if name not in (settings := [field.name for field in fields(self)]):
                raise AttributeError(
                    f"{type(self).__name__} has no setting {name!r}; it has {', '.join(settings)}"
                )
            super().__setattr__(name, value)

    def _step(self, handle: Any, keys: Any, gradients: Any, lr: float) -> None:
        raise NotImplementedError


@dataclass
class SGD(_Optimizer):
    """Stochastic gradient descent for an Embedding. It keeps no state.

    Parameters
    ----------
    lr : float, default 0.001
        The learning rate.

    Raises
    ------
    InvalidArgumentError
        If `lr` is negative or not a finite number.

    Examples
    --------
    >>> emb = mk.Embedding(1, optimizer=mk.optimizers.SGD(lr=0.5), init_std=0)
    >>> rows = emb([7])
    >>> emb.apply_gradients(mk.SparseGradient([7], [[4.0]]))
    >>> emb.lookup([7])
    array([[-2.]], dtype=float32)
    """

    _name = "sgd"
    lr: float = 1e-3

    def _step(self, handle: Any, keys: Any, gradients: Any, lr: float) -> None:
        _ops.EmbeddingApplySgd(handle, keys, gradients, lr)


@dataclass
class Adagrad(_Optimizer):
    """The Adagrad optimizer for an Embedding. It keeps a sum of squared gradients for each weight.

    Parameters
    ----------
    lr : float, default 0.01
        The learning rate.
    eps : float, default 1e-10
        Added to the denominator, for numerical stability.

    Raises
    ------
    InvalidArgumentError
        If a setting is negative or not a finite number.

    Examples
    --------
    >>> emb = mk.Embedding(1, optimizer=mk.optimizers.Adagrad(lr=0.5), init_std=0)
    >>> rows = emb([7])
    >>> emb.apply_gradients(mk.SparseGradient([7], [[4.0]]))
    >>> emb.lookup([7])
    array([[-0.5]], dtype=float32)
    """

    _name = "adagrad"
    lr: float = 1e-2
    _: KW_ONLY
    eps: float = 1e-10

    def _step(self, handle: Any, keys: Any, gradients: Any, lr: float) -> None:
        _ops.EmbeddingApplyAdagrad(handle, keys, gradients, lr, self.eps)


@dataclass
class Adam(_Optimizer):
    """The Adam optimizer for an Embedding. It keeps two moments for each weight.

    As in `torch.optim.SparseAdam`, a step changes only the rows that have a gradient.

    Parameters
    ----------
    lr : float, default 0.001
        The learning rate.
    weight_decay : float, default 0
        Decoupled weight decay, as in AdamW. It too applies only to the rows in the step.
    betas : (float, float), default (0.9, 0.999)
        The decay rates of the running averages of the gradient and of its square.
    eps : float, default 1e-8
        Added to the denominator, for numerical stability.

    Raises
    ------
    InvalidArgumentError
        If a setting is negative or not a finite number, or `betas` is not two numbers below 1.

    Examples
    --------
    >>> emb = mk.Embedding(1, optimizer=mk.optimizers.Adam(lr=0.5), init_std=0)
    >>> rows = emb([7])
    >>> emb.apply_gradients(mk.SparseGradient([7], [[4.0]]))
    >>> emb.lookup([7]).round(3)
    array([[-0.5]], dtype=float32)
    """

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
