"""The optimizer that steps mapkit's modules."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import torch

from mapkit._autodiff.sparse_gradient import KeyGradients, SparseGradient, merged
from mapkit._native.tensor import adopt
from mapkit.errors import InvalidArgumentError
from mapkit.torch._modules import _EmbeddingModule


class SparseOptimizer(torch.optim.Optimizer):
    """A PyTorch optimizer for the rows of a model's mapkit modules.

    Each module is updated by its own mapkit optimizer, at the `lr` of its parameter group, so
    learning-rate schedulers work. The model's other parameters need an optimizer of their own.

    Parameters
    ----------
    model : torch.nn.Module
        The model itself, not its parameters.
    max_grad_norm : float, optional
        If given, each step first clips the rows' gradients to this L2 norm.

    Raises
    ------
    InvalidArgumentError
        If `model` is not a module or contains no mapkit module, or `max_grad_norm` is negative.

    Examples
    --------
    >>> module = mk.torch.Embedding(2, optimizer=mk.optimizers.SGD(0.5), init_std=0.0)
    >>> optimizer = mk.torch.SparseOptimizer(module)
    >>> module([7]).sum().backward()
    >>> optimizer.step()
    >>> module([7]).tolist()
    [[-0.5, -0.5]]
    """

    def __init__(self, model: torch.nn.Module, *, max_grad_norm: float | None = None) -> None:
        if not isinstance(model, torch.nn.Module):
            raise InvalidArgumentError(
                "SparseOptimizer takes the model itself, not its parameters; "
                "put several modules in a torch.nn.ModuleList"
            )
        self._modules = [each for each in model.modules() if isinstance(each, _EmbeddingModule)]
        if not self._modules:
            raise InvalidArgumentError("The model has no mapkit.torch.Embedding or EmbeddingBag")
        self.max_grad_norm = None if max_grad_norm is None else _checked_norm(max_grad_norm)
        groups = [{"params": [m.anchor], "lr": m.table.optimizer.lr} for m in self._modules]
        super().__init__(groups, {"lr": groups[0]["lr"]})
        for module in self._modules:
            module._pending.has_optimizer = True

    def __getstate__(self) -> dict[str, Any]:
        own = {"_modules": self._modules, "max_grad_norm": self.max_grad_norm}
        return super().__getstate__() | own

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        for module in self._modules:
            module._pending.has_optimizer = True

    def add_param_group(self, param_group: dict[str, Any]) -> None:
        """Refuse further groups: the constructor makes one for each mapkit module.

        Parameters
        ----------
        param_group : dict
            The group, as for `torch.optim.Optimizer`.

        Raises
        ------
        InvalidArgumentError
            Always, once the optimizer is constructed.
        """
        if len(self.param_groups) >= len(self._modules):
            raise InvalidArgumentError("A SparseOptimizer steps only its model's mapkit modules")
        super().add_param_group(param_group)

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Drop the pending gradients of every mapkit module.

        Parameters
        ----------
        set_to_none : bool, default True
            Ignored; accepted for compatibility with PyTorch.
        """
        for module in self._modules:
            module.zero_grad()

    def _gradients(self) -> list[tuple[_EmbeddingModule, float]]:
        """Merge each table's gradients into the first module that uses the table.

        Returns the modules that then have gradients, each with its learning rate.
        """
        firsts: dict[int, tuple[_EmbeddingModule, float]] = {}
        for module, group in zip(self._modules, self.param_groups, strict=False):
            first, _ = firsts.setdefault(id(module.table), (module, float(group["lr"])))
            if first is not module:
                first._pending.parts += module._pending.parts
                module._pending.clear()
        waiting = [(module, lr) for module, lr in firsts.values() if module._pending.parts]
        for module, _ in waiting:
            module._pending.parts = [merged(module._pending.parts)]
        return waiting

    def clip_grad_norm_(
        self, max_norm: float, parameters: Iterable[torch.Tensor] | torch.Tensor = ()
    ) -> torch.Tensor:
        """Clip the rows' gradients, together with those of `parameters`, in place.

        Parameters
        ----------
        max_norm : float
            The greatest L2 norm that all the gradients may have, taken as one vector.
        parameters : torch.Tensor or iterable of torch.Tensor, optional
            Dense parameters whose gradients count towards the norm and are scaled too.

        Returns
        -------
        torch.Tensor
            The norm before clipping.

        Raises
        ------
        InvalidArgumentError
            If `max_norm` is negative or NaN.
        """
        max_norm = _checked_norm(max_norm)
        pending = [module._pending for module, _ in self._gradients()]
        parameters = [parameters] if isinstance(parameters, torch.Tensor) else parameters
        dense = [each.grad for each in parameters if each.grad is not None]
        entries = [each.coalesce().values() if each.is_sparse else each for each in dense]
        squares = [
            float(np.square(each.parts[0].values._array, dtype=float).sum()) for each in pending
        ]
        squares += [float(torch.linalg.vector_norm(each.double())) ** 2 for each in entries]
        norm = math.sqrt(sum(squares))
        scale = max_norm / (norm + 1e-6)  # as in torch.nn.utils
        if scale < 1:
            for each in pending:
                keys, values = each.parts[0]
                each.parts = [KeyGradients(keys, adopt(values._array * scale))]
            for gradient in dense:
                gradient.detach().mul_(scale)
        return torch.tensor(norm)

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        """Apply the gradients accumulated since the last step, and then drop them.

        Parameters
        ----------
        closure : callable, optional
            Called first, with gradients enabled, to compute the loss.

        Returns
        -------
        object
            What `closure` returned, or None.
        """
        loss = None
        if closure is not None:
            with torch.enable_grad():
                loss = closure()
        if self.max_grad_norm is not None:
            self.clip_grad_norm_(self.max_grad_norm)
        for module, lr in self._gradients():
            module.table.apply_gradients(SparseGradient(*module._pending.parts[0]), lr=lr)
            module._pending.clear()
        return loss


def _checked_norm(norm: float) -> float:
    if not norm >= 0:
        raise InvalidArgumentError(f"A norm to clip to cannot be {norm}")
    return float(norm)
