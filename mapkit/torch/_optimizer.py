"""The optimizer that steps mapkit's modules."""

from __future__ import annotations

import itertools
import math
import weakref
from collections.abc import Callable, Iterable
from typing import Any

import torch

from mapkit._base.messages import warn_user
from mapkit._embedding import training
from mapkit._embedding.embedding import Embedding
from mapkit.errors import InvalidArgumentError
from mapkit.torch._base import EmbeddingModule, warn_of_averaged_copies
from mapkit.torch._checkpoint import is_local
from mapkit.torch._modes import has_other_ranks
from mapkit.torch._pending import Gradients, norm_of, total
from mapkit.torch._ranks import Ranks

# The settings of a dense optimizer that schedulers cycle, and so need in every group.
_CYCLED = ("momentum", "betas")


class SparseOptimizer(torch.optim.Optimizer):
    """A PyTorch optimizer for the rows of a model's mapkit modules, and through `dense` the rest.

    Each table is updated by its own mapkit optimizer, at the `lr` of its parameter group, so
    learning-rate schedulers work.

    Parameters
    ----------
    model : torch.nn.Module
        The model itself, not its parameters.
    max_grad_norm : float, optional
        If given, each step first clips all the gradients that it applies to this L2 norm.
    dense : torch.optim.Optimizer, optional
        The optimizer of the model's other parameters. This one then steps, zeroes, schedules and
        saves both, and its `param_groups` start with those of `dense`. PyTorch's tools for
        gradients, such as `GradScaler`, need the model to have one optimizer.
    process_group : torch.distributed.ProcessGroup, optional
        The ranks that train copies of the model. They start from the first one's tables, admit each
        other's keys and average the rows' gradients, so that the tables stay equal.

    Raises
    ------
    InvalidArgumentError
        If `model` is not a module or contains no mapkit module, `max_grad_norm` is negative, or
        `dense` or `process_group` is not of its class.

    Examples
    --------
    >>> module = mk.torch.Embedding(2, optimizer=mk.optimizers.SGD(0.5), init_std=0.0)
    >>> optimizer = mk.torch.SparseOptimizer(module)
    >>> module([7]).sum().backward()
    >>> optimizer.step()
    >>> module([7]).tolist()
    [[-0.5, -0.5]]
    """

    _steps_rows = True  # tells the hook in _pending.py that the anchors are ours
    _dense: Any = None
    _dense_hook: Any = None
    _ranks: Ranks | None = None
    _is_sole = _has_warned = False

    def __init__(
        self,
        model: torch.nn.Module,
        *,
        max_grad_norm: float | None = None,
        dense: torch.optim.Optimizer | None = None,
        process_group: Any = None,
    ) -> None:
        if not isinstance(model, torch.nn.Module):
            raise InvalidArgumentError(
                "SparseOptimizer takes the model itself, not its parameters; "
                "put several modules in a torch.nn.ModuleList"
            )
        self._modules = [each for each in model.modules() if isinstance(each, EmbeddingModule)]
        if not self._modules:
            raise InvalidArgumentError("The model has no mapkit.torch.Embedding or EmbeddingBag")
        if not isinstance(dense, torch.optim.Optimizer | None) or isinstance(
            dense, SparseOptimizer
        ):
            raise InvalidArgumentError(
                f"dense must be one of torch's optimizers, got {dense!r:.60}"
            )
        if isinstance(dense, torch.optim.LBFGS):
            raise InvalidArgumentError(
                "dense cannot be LBFGS, which evaluates the model many times in a step. Leave it "
                "out, and step the two optimizers in turn"
            )
        self.max_grad_norm = None if max_grad_norm is None else _checked_norm(max_grad_norm)
        tables = list(dict.fromkeys(table for each in self._modules for table in each._tables))
        _warn_of_equal_seeds(tables)
        if process_group is not None:
            self._ranks = Ranks(process_group, tables, [each._pending for each in self._modules])
        self._group_of: dict[Embedding, int] = {}  # counted from the end of `param_groups`
        groups = self._new_groups()
        cycled = {
            name: dense.defaults[name] for name in _CYCLED if dense and name in dense.defaults
        }
        super().__init__(groups, {"lr": groups[0]["lr"], **cycled})
        self._dense, self._own_groups = dense, len(groups)
        anchors = {each.anchor for each in self._modules}
        self._is_sole = dense is not None or all(p in anchors for p in model.parameters())
        if dense is not None:
            self._follow_dense()
        self._claim()

    def _follow_dense(self, *_: Any) -> None:
        """Share the groups and the state of `dense`, which makes new ones when it is loaded."""
        _take_out(self._dense, {each.anchor for each in self._modules})
        self.param_groups[: -self._own_groups] = self._dense.param_groups
        self.state = self._dense.state

    def _new_groups(self) -> list[dict[str, Any]]:
        """A group for each module; in a collection, one for each rate that its tables start at."""
        groups: list[dict[str, Any]] = []
        places: dict[Embedding, int] = {}
        for module in self._modules:
            rates = list(dict.fromkeys(table.optimizer.lr for table in module._tables))
            for table in module._tables:
                places.setdefault(table, len(groups) + rates.index(table.optimizer.lr))
            groups += [{"params": [module.anchor] * (lr == rates[0]), "lr": lr} for lr in rates]
        self._group_of = {table: place - len(groups) for table, place in places.items()}
        return groups

    def _follow_added_groups(self) -> None:
        """Take in the groups that were added straight to `dense`."""
        known = len(self.param_groups) - self._own_groups
        if self._dense is not None and len(self._dense.param_groups) != known:
            self._follow_dense()

    def _claim(self) -> None:
        if self._dense is not None and self._dense_hook is None:
            self._dense_hook = self._dense.register_load_state_dict_post_hook(self._follow_dense)
        for module in self._modules:
            pending, tables = module._pending, set(module._tables)
            sharing = [m for m in self._modules if m is not module and tables & set(m._tables)]
            pending.siblings = [weakref.ref(each._pending) for each in sharing]
            pending.share = self._ranks.share if self._ranks else None
            module._admit_everywhere = self._ranks.admit if self._ranks else None
            pending.claim(self._is_sole)

    def __getstate__(self) -> dict[str, Any]:
        names = ("_modules", "max_grad_norm", "_dense", "_group_of", "_own_groups", "_is_sole")
        return super().__getstate__() | {name: getattr(self, name) for name in names}

    def __setstate__(self, state: dict[str, Any]) -> None:
        """This also ends `load_state_dict`, which makes new groups and a new state."""
        super().__setstate__(state)
        if not hasattr(self, "_group_of"):  # as in the pickles of 0.1.0
            self._own_groups = len(self._new_groups())
        if self._dense is not None:
            groups = self.param_groups[: -self._own_groups]
            self._dense.__setstate__({"state": self.state, "param_groups": groups})
        self._claim()

    def add_param_group(self, param_group: dict[str, Any]) -> None:
        """Add a group to the `dense` optimizer.

        Parameters
        ----------
        param_group : dict
            The group, as for `torch.optim.Optimizer`.

        Raises
        ------
        InvalidArgumentError
            If there is no `dense` optimizer.
        """
        if not hasattr(self, "_own_groups"):  # the constructor is adding those of the modules
            super().add_param_group(param_group)
        elif self._dense is None:
            raise InvalidArgumentError("A SparseOptimizer steps only its model's mapkit modules")
        else:
            self._dense.add_param_group(param_group)
            self._follow_dense()

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Drop the pending gradients of every mapkit module, and zero those of `dense`.

        Parameters
        ----------
        set_to_none : bool, default True
            As for `torch.optim.Optimizer`.
        """
        self._follow_added_groups()
        for module in self._modules:
            module.zero_grad()
        if self._dense is not None:
            self._dense.zero_grad(set_to_none)

    def _gradients(self, is_step: bool = False) -> Gradients:
        for module in self._modules:
            module._pending.follow_anchor(is_step)
        return total(module._pending.gradients for module in self._modules)

    def _dense_parameters(self) -> list[torch.Tensor]:
        return [
            each for group in self.param_groups[: -self._own_groups] for each in group["params"]
        ]

    def clip_grad_norm_(
        self, max_norm: float, parameters: Iterable[torch.Tensor] | torch.Tensor = ()
    ) -> torch.Tensor:
        """Clip the rows' gradients, together with those of `parameters`, in place.

        Parameters
        ----------
        max_norm : float
            The greatest L2 norm that all the gradients may have, taken as one vector.
        parameters : torch.Tensor or iterable of torch.Tensor, optional
            Dense parameters whose gradients count towards the norm and are scaled too. Those of
            `dense` always do.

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
        squares = [norm_of(self._gradients()) ** 2]
        parameters = [parameters] if isinstance(parameters, torch.Tensor) else parameters
        anchors = {module.anchor for module in self._modules}
        given = dict.fromkeys([*parameters, *self._dense_parameters()])
        dense = [each.grad for each in given if each.grad is not None and each not in anchors]
        for each in dense:
            entries = each.coalesce().values() if each.is_sparse else each
            wide = torch.complex128 if entries.is_complex() else torch.float64
            squares.append(float(torch.linalg.vector_norm(entries.detach(), dtype=wide)) ** 2)
        norm = math.sqrt(sum(squares))
        scale = max_norm / (norm + 1e-6)  # as in torch.nn.utils
        if scale < 1:
            waiting = [each._pending for each in self._modules if each._pending.gradients]
            for pending in waiting:
                pending.scale(scale)
            for pending in waiting:
                pending.show()
            for gradient in dense:
                gradient.detach().mul_(scale)
        return torch.tensor(norm)

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        """Step `dense`; apply the rows' gradients since the last step, and then drop those.

        Parameters
        ----------
        closure : callable, optional
            Called first, with gradients enabled, to compute the loss.

        Returns
        -------
        object
            What `closure` returned, or None.

        Raises
        ------
        InvalidArgumentError
            If the group of a mapkit module has a `weight_decay`, or an invalid `lr`.
        """
        loss = None
        if closure is not None:
            with torch.enable_grad():
                loss = closure()
        self._follow_added_groups()
        rates = self._rates()
        warn_of_averaged_copies()
        for module in self._modules:
            module._pending.warn_if_bypassed()
        if self._ranks is None:
            gradients = self._clipped_gradients()
            self._warn_of_other_ranks()
        else:
            gradients = self._ranks.agree(self._clipped_gradients, list(rates.values()))
        training.step(gradients, rates)
        for module in self._modules:
            module._pending.use_up()
        if self._dense is not None:
            self._dense.step()
        return loss

    def _rates(self) -> dict[Embedding, float]:
        groups = self.param_groups[-self._own_groups :]
        if any(group.get("weight_decay") for group in groups):
            raise InvalidArgumentError(
                "A group's weight_decay does not reach the rows of a mapkit module; give the "
                "module the optimizer mapkit.optimizers.Adam(weight_decay=...)"
            )
        rates = [float(group["lr"]) for group in groups]
        return {table: rates[place] for table, place in self._group_of.items()}

    def _clipped_gradients(self) -> Gradients:
        gradients = self._gradients(is_step=True)
        if self.max_grad_norm is None:
            return gradients
        self.clip_grad_norm_(self.max_grad_norm)
        return self._gradients()

    def _warn_of_other_ranks(self) -> None:
        if not self._has_warned and has_other_ranks() and any(map(is_local, self._group_of)):
            self._has_warned = True
            warn_user(
                "Each rank is learning its own mapkit tables, which DistributedDataParallel does "
                "not average. Give the SparseOptimizer process_group=torch.distributed.group.WORLD."
            )


def _take_out(dense: torch.optim.Optimizer, anchors: set[torch.nn.Parameter]) -> None:
    """An anchor that was in two groups would be unscaled or clipped twice."""
    for group in dense.param_groups:
        is_kept = [each not in anchors for each in group["params"]]
        if not all(is_kept):
            _warn_of_unused_settings(group, dense.defaults, is_for_rows=not any(is_kept))
        for name in {"params", "param_names"} & set(group):
            group[name][:] = itertools.compress(group[name], is_kept)
    for anchor in anchors:
        dense.state.pop(anchor, None)


def _warn_of_unused_settings(
    group: dict[str, Any], defaults: dict[str, Any], is_for_rows: bool
) -> None:
    """For a group of `dense` that holds an anchor, or with `is_for_rows` nothing else."""
    if group.get("maximize"):
        warn_user("maximize=True does not reach the rows of a mapkit module; negate the loss.")
    for name in ("lr", "weight_decay") if is_for_rows else ():
        if group.get(name) and group[name] != defaults.get(name):
            warn_user(
                f"A group of dense has {name}={group[name]} for a mapkit module, whose rows it "
                "does not reach. Set it in the module's own optimizer, from mapkit.optimizers."
            )


def _warn_of_equal_seeds(tables: list[Embedding]) -> None:
    forms = [
        (table._keys.kind, table.dim)
        for table in tables
        if table._has_default_seed and table._settings["init_std"] > 0
    ]
    if len(set(forms)) < len(forms):
        warn_user(
            "Two of the model's embeddings have the default seed, so a key starts with the same "
            "row in both: user n would stay the best match of item n. Give each its own seed=."
        )


def _checked_norm(norm: float) -> float:
    if not norm >= 0:
        raise InvalidArgumentError(f"A norm to clip to cannot be {norm}")
    return float(norm)
