"""Optimizers for `mapkit.Embedding`, with the formulas and defaults of PyTorch or, for Ftrl, Keras.

An optimizer holds only settings, which may be changed between steps. Its state, such as Adam's
moments, is stored in the embedding beside each row.
"""

from __future__ import annotations

import functools
from dataclasses import KW_ONLY, dataclass, fields
from typing import TYPE_CHECKING, Any, ClassVar

from mapkit._base import dtypes
from mapkit._shapes import qualified
from mapkit._tensor.inference import TensorSpec, validate
from mapkit.errors import InvalidArgumentError
from mapkit.generated import trainable as _ops

__all__ = ["SGD", "Adagrad", "Adam", "Ftrl", "RMSprop"]


def __dir__() -> list[str]:
    return __all__  # hides the imported names


_settings_of: Any = functools.cache(lambda kind: [field.name for field in fields(kind)])


@dataclass
class _Optimizer:
    """The base class of the optimizers. Each setting is named after an attr of the op `_op`."""

    _op: ClassVar[Any]
    lr: float

    @property
    def _name(self) -> bytes:
        """The value of AnonymousEmbedding's `optimizer` attr, which decides a row's moments."""
        raise NotImplementedError

    def _attrs(self, lr: Any) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _settings_of(type(self))} | {"lr": lr}

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            # An op would silently replace None with its default.
            parts = value if isinstance(value, tuple | list) else [value]
            if any(part is None for part in parts):
                raise InvalidArgumentError(f"{name} cannot be None")
        anything = (
            TensorSpec(None, each) for each in (dtypes.resource, dtypes.int64, dtypes.float32)
        )
        validate(functools.partial(self._op, **self._attrs(self.lr)), *anything)

    if not TYPE_CHECKING:  # type checkers allow any attribute once they see __setattr__

        def __setattr__(self, name: str, value: object) -> None:
            """Refuse a misspelt setting, which would otherwise be silently ignored."""
            if name not in (settings := _settings_of(type(self))):
                raise AttributeError(
                    f"{type(self).__name__} has no setting {name!r}; it has {', '.join(settings)}"
                )
            super().__setattr__(name, value)


@dataclass
class SGD(_Optimizer):
    """Stochastic gradient descent for an Embedding. With `momentum`, it keeps one moment.

    Parameters
    ----------
    lr : float, default 0.001
        The learning rate.
    momentum : float, default 0
        The momentum factor. A row moves only in steps in which it has a gradient.
    dampening : float, default 0
        Each gradient but the first is scaled by `1 - dampening` as it is added to the momentum.
    nesterov : bool, default False
        Use Nesterov's momentum.
    weight_decay : float, default 0
        The L2 penalty: `weight_decay * row` is added to the gradient of each row in a step.

    Raises
    ------
    InvalidArgumentError
        If a setting is negative or not a finite number, or `nesterov` has no momentum.

    Examples
    --------
    >>> emb = mk.Embedding(1, optimizer=mk.optimizers.SGD(lr=0.5), init_std=0)
    >>> rows = emb([7])
    >>> emb.apply_gradients(mk.SparseGradient([7], [[4.0]]))
    >>> emb.lookup([7])
    array([[-2.]], dtype=float32)
    """

    _op = staticmethod(_ops.EmbeddingApplySgd)
    lr: float = 1e-3
    _: KW_ONLY
    momentum: float = 0.0
    dampening: float = 0.0
    nesterov: bool = False
    weight_decay: float = 0.0

    @property
    def _name(self) -> bytes:
        return qualified(b"sgd", b"momentum", bool(self.momentum))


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
        The starting value of the sums.
    lr_decay : float, default 0
        Step `t`, from 1, divides the rate by `1 + (t - 1) * lr_decay`.
    weight_decay : float, default 0
        The L2 penalty: `weight_decay * row` is added to the gradient of each row in a step.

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

    _op = staticmethod(_ops.EmbeddingApplyAdagrad)
    lr: float = 1e-2
    _: KW_ONLY
    eps: float = 1e-10
    rowwise: bool = False
    initial_accumulator_value: float = 0.0
    lr_decay: float = 0.0
    weight_decay: float = 0.0

    @property
    def _name(self) -> bytes:
        return qualified(b"adagrad", b"rowwise", self.rowwise)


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
    decoupled_weight_decay : bool, default True
        With False, the decay is added to the gradient, as in `torch.optim.Adam`.
    amsgrad : bool, default False
        Divide by the greatest average of squares so far. That takes a third moment.
    bias_corrected_eps : bool, default False
        Add `eps` after the bias correction, as `torch.optim.Adam` does and SparseAdam does not.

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

    _op = staticmethod(_ops.EmbeddingApplyAdam)
    lr: float = 1e-3
    weight_decay: float = 0.0
    _: KW_ONLY
    betas: tuple[float, float] = (0.9, 0.999)
    eps: float = 1e-8
    decoupled_weight_decay: bool = True
    amsgrad: bool = False
    bias_corrected_eps: bool = False

    @property
    def _name(self) -> bytes:
        return qualified(b"adam", b"amsgrad", self.amsgrad)

    def _attrs(self, lr: Any) -> dict[str, Any]:
        attrs = super()._attrs(lr)
        try:
            attrs["beta1"], attrs["beta2"] = attrs.pop("betas")
        except (TypeError, ValueError):
            raise InvalidArgumentError(f"betas must be two numbers, got {self.betas!r}") from None
        return attrs


@dataclass
class RMSprop(_Optimizer):
    """The RMSprop optimizer for an Embedding. A step changes only the rows that have a gradient.

    Parameters
    ----------
    lr : float, default 0.01
        The learning rate.
    alpha : float, default 0.99
        The decay rate of the running average of squared gradients.
    eps : float, default 1e-8
        Added to the denominator, for numerical stability.
    momentum : float, default 0
        The momentum factor. A nonzero one takes one more moment for each weight.
    centered : bool, default False
        Divide by the gradient's estimated deviation. That takes one more moment.
    weight_decay : float, default 0
        The L2 penalty: `weight_decay * row` is added to the gradient of each row in a step.

    Raises
    ------
    InvalidArgumentError
        If a setting is negative or not a finite number, or `alpha` is above 1.

    Examples
    --------
    >>> emb = mk.Embedding(1, optimizer=mk.optimizers.RMSprop(0.5, alpha=0.75), init_std=0)
    >>> rows = emb([7])
    >>> emb.apply_gradients(mk.SparseGradient([7], [[4.0]]))
    >>> emb.lookup([7])
    array([[-1.]], dtype=float32)
    """

    _op = staticmethod(_ops.EmbeddingApplyRmsprop)
    lr: float = 1e-2
    _: KW_ONLY
    alpha: float = 0.99
    eps: float = 1e-8
    momentum: float = 0.0
    centered: bool = False
    weight_decay: float = 0.0

    @property
    def _name(self) -> bytes:
        with_momentum = qualified(b"rmsprop", b"momentum", bool(self.momentum))
        return qualified(with_momentum, b"centered", self.centered)


@dataclass
class Ftrl(_Optimizer):
    """The FTRL optimizer for an Embedding, with Keras's formula. It keeps two moments.

    A step recomputes each weight from the sum of its gradients, so a row's first step replaces
    most of its initial value. A step changes only the rows that have a gradient.

    Parameters
    ----------
    lr : float, default 0.001
        The learning rate. A step at a rate of 0 changes nothing.
    l1 : float, default 0
        The strength of L1 regularization, which makes weights exactly zero.
    l2 : float, default 0
        The strength of L2 regularization.
    initial_accumulator_value : float, default 0.1
        The starting value of the sums of squared gradients.
    lr_power : float, default -0.5
        The rate is multiplied by this power of those sums. With 0, it is fixed.
    l2_shrinkage : float, default 0
        `2 * l2_shrinkage * row` is added to the row's gradient, but not to those sums.
    beta : float, default 0
        The beta of McMahan et al. (2013), which damps a weight's first steps.

    Raises
    ------
    InvalidArgumentError
        If a setting is not a finite number, `lr_power` is positive, or another one is negative.

    Examples
    --------
    >>> ftrl = mk.optimizers.Ftrl(1.0, l1=1.0, initial_accumulator_value=0)
    >>> emb = mk.Embedding(2, optimizer=ftrl, init_std=0)
    >>> rows = emb([7])
    >>> emb.apply_gradients(mk.SparseGradient([7], [[4.0, 0.5]]))
    >>> emb.lookup([7]).tolist()
    [[-0.75, 0.0]]
    """

    _op = staticmethod(_ops.EmbeddingApplyFtrl)
    lr: float = 1e-3
    _: KW_ONLY
    l1: float = 0.0
    l2: float = 0.0
    initial_accumulator_value: float = 0.1
    lr_power: float = -0.5
    l2_shrinkage: float = 0.0
    beta: float = 0.0

    @property
    def _name(self) -> bytes:
        return b"ftrl"
