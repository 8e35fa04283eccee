"""SparseOptimizer: one optimizer for the rows that have their own rule, and for the rest."""

from __future__ import annotations

import functools
import itertools
import math
import weakref
from collections.abc import Callable, Iterable
from typing import Any, TypeVar, overload

import torch

from mapkit._embedding.interface import Embedding, Optimizer, store_of
from mapkit.errors import InvalidArgumentError
from mapkit.torch._anchor import Anchor, ties
from mapkit.torch._ranks import Ranks
from mapkit.torch._registry import anchors_by_table, embedding_modules
from mapkit.torch._row_gradient import join_parts
from mapkit.torch._rules import Group, is_zero_redundancy, require_no_conflict
from mapkit.torch._stepping import UNWATCHED, Claim, anchors_in, note_other_step, step_rows

_Loss = TypeVar("_Loss")
# Cyclic schedulers set these settings of a dense optimizer, and expect them in every group.
_CYCLED = ("momentum", "betas")
_NEEDS_A_RULE = (
    "A SparseOptimizer steps a mapkit module by the module's own optimizer=, or else through "
    "dense=, which must then hold its parameter. This module has neither"
)


class SparseOptimizer(torch.optim.Optimizer):
    """A PyTorch optimizer for the rows of a model's mapkit modules, and through `dense` the rest.

    Each table is updated by its own mapkit optimizer, at the `lr` of its parameter group, so
    learning-rate schedulers work. A table that has none follows `dense`.

    Parameters
    ----------
    model : torch.nn.Module
        The model itself, not its parameters.
    max_grad_norm : float, optional
        If given, each step first clips all the gradients that it applies to this L2 norm.
    dense : torch.optim.Optimizer, optional
        The optimizer of the model's other parameters. This one then steps, zeroes, schedules and
        saves both, and its `param_groups` start with those of `dense`.
    process_group : torch.distributed.ProcessGroup, optional
        The ranks that train copies of the model, if no DistributedDataParallel names them. They
        start from the first one's tables, admit each other's keys and average the rows' gradients.

    Raises
    ------
    InvalidArgumentError
        If `model` is not a module or contains no mapkit module, `max_grad_norm` is negative,
        `dense` or `process_group` is not of its class, or a table has no rule or two rates.

    Examples
    --------
    >>> module = mk.torch.Embedding(2, optimizer=mk.optimizers.SGD(0.5), init_std=0.0)
    >>> optimizer = mk.torch.SparseOptimizer(module)
    >>> module([7]).sum().backward()
    >>> optimizer.step()
    >>> module([7]).tolist()
    [[-0.5, -0.5]]
    """

    _dense: Any = None
    _dense_hook: Any = None
    _ranks: Ranks | None = None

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
        self._modules = embedding_modules(model)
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
        self._dense, groups = dense, self._new_groups()
        held = {
            id(anchor): group for anchor, group in anchors_in(dense.param_groups if dense else ())
        }
        for table, anchor in anchors_by_table(*self._modules).items():
            if table in self._group_of and id(anchor) in held and dense is not None:
                require_no_conflict(table.optimizer, dense, held[id(anchor)])
                if held[id(anchor)].get("maximize"):
                    groups[self._group_of[table]]["maximize"] = True
            is_left_out = table not in self._group_of and id(anchor) not in held
            if is_left_out and anchor.requires_grad and not store_of(table).is_for_serving:
                raise InvalidArgumentError(_NEEDS_A_RULE)
        if process_group is not None:
            self._join_ranks(process_group)
        defaults = {} if dense is None else dense.defaults
        cycled = {name: defaults[name] for name in _CYCLED if name in defaults}
        lr = groups[0]["lr"] if groups else defaults.get("lr", 0.0)
        super().__init__(groups or [{"params": []}], {"lr": lr, **cycled})
        self._own_groups = len(self.param_groups)
        self._follow_dense()
        self._claim()
        if dense is not None and (taken := [a for a, _ in self._claimed() if id(a) in held]):
            dense.register_step_pre_hook(functools.partial(_note_dense_step, taken))

    def _join_ranks(self, process_group: Any) -> None:
        known = dict.fromkeys(
            ties(anchor).ranks() for anchor in anchors_by_table(*self._modules).values()
        )
        if None in known:
            self._ranks = Ranks(process_group, self._modules)
        else:
            for ranks in known:
                ranks.sync_tables()

    def _claimed(self) -> list[tuple[Anchor, Group]]:
        return anchors_in(self.param_groups[-self._own_groups :])

    def _follow_dense(self, *_: Any) -> None:
        """Share the groups and the state of `dense`, which makes new ones when it is loaded."""
        if self._dense is None:
            return
        if not is_zero_redundancy(self._dense):  # ZeRO has partitioned its parameters already
            _remove_anchors(self._dense, {id(anchor) for anchor, _ in self._claimed()})
        self.param_groups[: -self._own_groups] = self._dense.param_groups
        self.state = self._dense.state

    def _new_groups(self) -> list[Group]:
        """A group for each module; in a collection, one for each rate that its tables start at."""
        groups: list[Group] = []
        places: dict[Embedding, int] = {}
        seen: set[int] = set()
        for module in self._modules:
            pairs = anchors_by_table(module).items()
            ruled = {table: anchor for table, anchor in pairs if table.optimizer is not None}
            rates = list(dict.fromkeys(table.optimizer.lr for table in ruled))
            for table in ruled:
                places.setdefault(table, len(groups) + rates.index(table.optimizer.lr))
            new = {id(anchor): anchor for anchor in ruled.values() if id(anchor) not in seen}
            seen.update(new)
            # A parameter may be in only one group, so the module's first has all its anchors.
            groups += [
                {"params": [] if lr != rates[0] else [*new.values()], "lr": lr} for lr in rates
            ]
        # The groups are counted from the end of `param_groups`.
        self._group_of = {table: place - len(groups) for table, place in places.items()}
        self._first_lr = {table: table.optimizer.lr for table in places}
        return groups

    def _follow_added_groups(self) -> None:
        """Pick up any groups that were added directly to `dense`."""
        known = len(self.param_groups) - self._own_groups
        if self._dense is not None and len(self._dense.param_groups) != known:
            self._follow_dense()

    def _claim(self) -> None:
        UNWATCHED.add(self)
        self._own_claim = Claim()
        if self._dense is not None and self._dense_hook is None:
            follow = weakref.WeakMethod(self._follow_dense)  # or `dense` keeps the claim alive
            self._dense_hook = self._dense.register_load_state_dict_post_hook(
                lambda _: (call := follow()) and call()
            )
        for anchor, _ in self._claimed():
            ties(anchor).claim = weakref.ref(self._own_claim)

    def __getstate__(self) -> dict[str, Any]:
        names = ("_modules", "max_grad_norm", "_dense", "_group_of", "_own_groups", "_first_lr")
        return super().__getstate__() | {name: getattr(self, name) for name in names}

    def __setstate__(self, state: dict[str, Any]) -> None:
        """`load_state_dict` calls this too, with new groups and state that `dense` must share."""
        super().__setstate__(state)
        if not hasattr(self, "_first_lr"):  # as in the pickles of 0.1.0 and 0.2.0
            places = getattr(self, "_group_of", None)
            count = len(self._new_groups())
            self._group_of, self._own_groups = places or self._group_of, count
        if self._dense is not None:
            groups = self.param_groups[: -self._own_groups]
            self._dense.__setstate__({"state": self.state, "param_groups": groups})
        self._claim()

    def state_dict(self) -> dict[str, Any]:
        """Give the state of `dense`, and the settings of every group.

        The rows' moments are in their tables, and so in the model's `state_dict`.

        Returns
        -------
        dict
            As for `torch.optim.Optimizer`.
        """
        self._follow_added_groups()
        if not is_zero_redundancy(self._dense):
            return super().state_dict()
        state: dict[str, Any] = self._dense.state_dict()
        own: list[Group] = [
            group | {"params": []} for group in self.param_groups[-self._own_groups :]
        ]
        return state | {"param_groups": state["param_groups"] + own}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Load what `state_dict` gave.

        Parameters
        ----------
        state_dict : dict
            As for `torch.optim.Optimizer`.
        """
        groups, count = state_dict["param_groups"], self._own_groups
        # Anchors have no state, so their saved numbers are replaced by unused ones. That also fits
        # a state dict of 0.2.0, which had an anchor for each module that shares a table.
        pairs = zip(groups[-count:], self.param_groups[-count:], strict=False)
        unused = itertools.count(-1, -1)
        own = [saved | {"params": [next(unused) for _ in now["params"]]} for saved, now in pairs]
        if not is_zero_redundancy(self._dense):
            super().load_state_dict(state_dict | {"param_groups": groups[:-count] + own})
            return
        self._dense.load_state_dict(state_dict | {"param_groups": groups[:-count]})
        for saved, group in zip(own, self.param_groups[-count:], strict=True):
            group.update(saved, params=group["params"])
        self._follow_dense()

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
        if not hasattr(self, "_own_groups"):  # the constructor is adding the modules' groups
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
        for anchor, _ in self._claimed():
            anchor.grad = None
        if self._dense is not None:
            self._dense.zero_grad(set_to_none)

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
        parameters = [parameters] if isinstance(parameters, torch.Tensor) else parameters
        every = [*parameters, *(each for group in self.param_groups for each in group["params"])]
        distinct = {id(each): each for each in every}.values()
        gradients, squares = [each.grad for each in distinct if each.grad is not None], 0.0
        join_parts(gradients)
        for each in gradients:
            entries = each.coalesce().values() if each.is_sparse else each
            wide = torch.complex128 if entries.is_complex() else torch.float64
            squares += float(torch.linalg.vector_norm(entries.detach(), dtype=wide)) ** 2
        scale = max_norm / (math.sqrt(squares) + 1e-6)  # as in torch.nn.utils
        if scale < 1:
            for gradient in gradients:
                gradient.detach().mul_(scale)
        return torch.tensor(math.sqrt(squares))

    @overload
    def step(self, closure: None = None) -> None: ...
    @overload
    def step(self, closure: Callable[[], _Loss]) -> _Loss: ...
    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        """Apply and drop the rows' gradients since the last step, and then step `dense`.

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
        if any(group.get("weight_decay") for group in self.param_groups[-self._own_groups :]):
            raise InvalidArgumentError(
                "A group's weight_decay does not reach the rows of a mapkit module; give the "
                "module the optimizer mapkit.optimizers.Adam(weight_decay=...)"
            )
        if self.max_grad_norm is not None:
            self.clip_grad_norm_(self.max_grad_norm)
        claimed, self._own_claim.other_steps = self._claimed(), 0
        step_rows(claimed, self._rule)
        for anchor, _ in claimed:
            anchor.grad = None
        if self._dense is not None:
            self._dense.step()
        return loss

    def _rule(self, table: Embedding, _: Group) -> tuple[Optimizer, float]:
        if table.optimizer is None or table not in self._group_of:
            raise InvalidArgumentError(_NEEDS_A_RULE)
        lr = float(self.param_groups[self._group_of[table]]["lr"])
        own, first = table.optimizer.lr, self._first_lr[table]
        if own in (first, lr):
            return table.optimizer, lr
        # The table's own lr has changed, so scale the new lr as the group's lr has been scaled.
        return table.optimizer, own * lr / first if first else own


def _note_dense_step(taken: list[Anchor], *_: Any) -> None:
    note_other_step({ties(anchor).claim() for anchor in taken if anchor.requires_grad})


def _remove_anchors(dense: torch.optim.Optimizer, anchors: set[int]) -> None:
    """Remove the anchors with these ids from `dense`: a parameter may be in only one group."""
    for group in dense.param_groups:
        is_kept = [id(each) not in anchors for each in group["params"]]
        for name in {"params", "param_names"} & set(group):
            group[name][:] = itertools.compress(group[name], is_kept)
    for anchor in [each for each in dense.state if id(each) in anchors]:
        del dense.state[anchor]


def _checked_norm(norm: float) -> float:
    if not norm >= 0:
        raise InvalidArgumentError(f"A norm to clip to cannot be {norm}")
    return float(norm)
