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


_ACCEPTED: set[str] = set()
_MOST_ACCEPTED = 256


def __dir__() -> list[str]:
    return __all__  # hides the imported names


@dataclass
class _Optimizer:
    _rule: ClassVar[str]
    lr: float

    @property
    def _name(self) -> str:
        """As AnonymousEmbedding takes it."""
        return self._rule

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            # An op would silently replace None with its default.
            parts = value if isinstance(value, tuple | list) else [value]
            if any(part is None for part in parts):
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

    def _rates(self, lr: float) -> tuple[Any, ...]:
        """The settings, in the order that a store takes them."""
        return (lr,)

    def _checked_rates(self, handle: Any, lr: float) -> tuple[float, ...]:
        """The same, once the op has accepted them. It is asked again only if they change."""
        described = repr((lr, self, handle.optimizer))
        if described not in _ACCEPTED:
            nothing = TensorSpec([0], handle.key_dtype), TensorSpec(None, handle.value_dtype)
            validate(self._step, handle, *nothing, lr)
            if len(_ACCEPTED) >= _MOST_ACCEPTED:
                _ACCEPTED.clear()
            _ACCEPTED.add(described)
        return tuple(map(float, self._rates(lr)))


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

    _rule = "sgd"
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
    rowwise : bool, default False
        Keep one sum for each row, of the mean of its squared gradients, as FBGEMM's row-wise
        Adagrad does. That nearly halves an embedding's memory.
    initial_accumulator_value : float, default 0
        What the sums start from.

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

    lr: float = 1e-2
    _: KW_ONLY
    eps: float = 1e-10
    rowwise: bool = False
    initial_accumulator_value: float = 0.0

    @property
    def _name(self) -> str:
        return "rowwise_adagrad" if self.rowwise else "adagrad"

    def _step(self, handle: Any, keys: Any, gradients: Any, lr: float) -> None:
        _ops.EmbeddingApplyAdagradV2(handle, keys, gradients, *self._rates(lr), self.rowwise)

    def _rates(self, lr: float) -> tuple[Any, Any, Any]:
        return lr, self.eps, self.initial_accumulator_value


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

    _rule = "adam"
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

    def _rates(self, lr: float) -> tuple[Any, ...]:
        return lr, self.eps, 0, *self.betas, self.weight_decay
