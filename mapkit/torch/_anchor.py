"""Anchor: the parameter that stands for an embedding's rows."""

from __future__ import annotations

import weakref
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NoReturn, Self

import torch

from mapkit.errors import UnimplementedError
from mapkit.torch._compat import set_data
from mapkit.torch._row_gradient import gradient_of

_OPS_THAT_GIVE_AN_ANCHOR = {"detach", "alias", "_to_copy", "empty_like"}
_OPS_THAT_NEED_ONLY_THE_SHAPE = {
    "full_like",
    "ones_like",
    "new_zeros",
    "new_ones",
    "new_full",
    "new_empty",
}


def _dead_reference() -> None:
    return None


@dataclass
class Ties:
    """An anchor's links to optimizers, ranks and modules. A copy of the anchor starts with none."""

    # Weak references: to a SparseOptimizer's Claim on the rows, and to the Ranks that share them.
    claim: Callable[[], Any] = _dead_reference
    ranks: Callable[[], Any] = _dead_reference
    # The ids of the tables that froze the anchor by loading a serving copy's read-only rows.
    frozen_by_load: set[int] = field(default_factory=set)
    # The modules that were frozen on their own, while other modules with this anchor still learn.
    frozen_in: weakref.WeakSet[Any] | tuple[()] = ()
    # The torch optimizer whose rule the rows last followed, and every one that they have followed.
    optimizer: Callable[[], Any] = _dead_reference
    optimizers: weakref.WeakSet[Any] | tuple[()] = ()

    def forget_optimizers(self) -> None:
        self.optimizer, self.optimizers = _dead_reference, ()


def ties(anchor: Anchor) -> Ties:
    attributes: Any = vars(anchor)
    found: Ties = attributes.get("_ties") or attributes.setdefault("_ties", Ties())
    return found


class Anchor(torch.nn.Parameter):
    """The parameter that stands for the rows of a mapkit module. Modules make their own.

    Its `.grad` is the gradient of the rows, and the optimizer that holds it steps them. It has no
    value of its own, so arithmetic on it is refused.

    Parameters
    ----------
    data : torch.Tensor, optional
        A tensor with the anchor's dtype and device. Its values are ignored.
    requires_grad : bool, default True
        Whether the rows learn.

    Examples
    --------
    >>> import torch
    >>> model = torch.nn.Sequential(mk.torch.Embedding(4), torch.nn.Linear(4, 1))
    >>> for p in model.parameters():
    ...     if not isinstance(p, mk.torch.Anchor):
    ...         _ = torch.nn.init.normal_(p)
    """

    def __new__(cls, data: torch.Tensor | None = None, requires_grad: bool = True) -> Self:
        like: dict[str, Any] = {} if data is None else {"dtype": data.dtype, "device": data.device}
        self: Self = super().__new__(cls, torch.zeros(1, **like), requires_grad)
        return self

    def __repr__(self) -> str:  # type: ignore[override, unused-ignore]
        return f"<the rows of a mapkit module, requires_grad={self.requires_grad}>"

    def __deepcopy__(self, memo: object) -> Anchor:
        return Anchor(self, self.requires_grad)

    def __reduce_ex__(self, protocol: object) -> tuple[Any, ...]:
        return Anchor, (_plain_zero(self, {}), self.requires_grad)

    @property
    def data(self) -> torch.Tensor:
        """Another anchor of this dtype and device. It can be set only to an anchor."""
        return Anchor(self, False)

    @data.setter
    def data(self, value: torch.Tensor) -> None:
        if type(value) is not Anchor:
            _refuse("Setting .data")
        set_data(self, value)

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, value)
        if name == "requires_grad":
            ties(self).frozen_by_load, ties(self).frozen_in = set(), ()

    def requires_grad_(self, requires_grad: bool = True) -> Self:
        """Let the rows learn, or freeze them, in every module that holds this anchor.

        Parameters
        ----------
        requires_grad : bool, default True
            Whether the rows learn.

        Returns
        -------
        Anchor
            This anchor.
        """
        self.requires_grad = requires_grad
        return self

    def share_memory_(self) -> NoReturn:
        """Refuse, since each process would train rows of its own.

        Raises
        ------
        UnimplementedError
            Always.
        """
        raise UnimplementedError(
            "share_memory() cannot share the rows of a mapkit module. To train in several "
            "processes, use DistributedDataParallel or a ShardedEmbedding; to serve, load the "
            "table with mmap=True"
        )

    @classmethod
    def __torch_dispatch__(  # type: ignore[override, unused-ignore]
        cls, op: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        name, kwargs = op.overloadpacket.__name__, kwargs or {}
        # ZeroRedundancyOptimizer broadcasts each parameter after a step. An anchor sends a zero.
        if op.namespace == "c10d" and name == "broadcast_":
            return op([_plain_zero(each, {}) for each in args[0]], *args[1:], **kwargs)
        if name in _OPS_THAT_GIVE_AN_ANCHOR:
            return Anchor(_plain_zero(args[0], kwargs), False)
        if name == "zeros_like":
            return gradient_of(_plain_zero(args[0], kwargs), {})
        if name in _OPS_THAT_NEED_ONLY_THE_SHAPE:
            return op(_plain_zero(args[0], {}), *args[1:], **kwargs)
        _refuse(name)


def _refuse(name: str) -> NoReturn:
    raise UnimplementedError(
        f"{name} cannot reach the rows of a mapkit module, for which this parameter only stands. "
        "In a penalty, an initialization or an average, pass over each parameter p for which "
        "isinstance(p, mapkit.torch.Anchor); give those to fully_shard as ignored_params. Before "
        "you use an average, also call load_state_dict(module.state_dict()) on its copy of each "
        "mapkit module, or that copy keeps its old rows. The rows are in the module's .table, "
        "take init_std= and weight_decay, and are stepped only by a torch optimizer"
    )


def _plain_zero(anchor: torch.Tensor, wanted: dict[str, Any]) -> torch.Tensor:
    dtype, device = wanted.get("dtype") or anchor.dtype, wanted.get("device") or anchor.device
    return torch.zeros(1, dtype=dtype, device=device)
