"""Has whichever torch optimizer holds an anchor step its rows, through PyTorch's step hooks.

During the optimizer's own step the anchors have no gradient, so it passes over them.
"""

import dataclasses
import functools
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch.optim.optimizer import (
    register_optimizer_step_post_hook,
    register_optimizer_step_pre_hook,
)

from mapkit._embedding import interface
from mapkit._embedding.interface import Embedding, Optimizer
from mapkit.errors import FailedPreconditionError
from mapkit.optimizers import SGD
from mapkit.torch._anchor import Anchor, ties
from mapkit.torch._compat import outside_the_graph
from mapkit.torch._row_gradient import (
    Gradients,
    RowGradient,
    row_gradients_of,
    sum_gradients,
    unscale,
)
from mapkit.torch._rules import Group, is_zero_redundancy, rule_for, unscheduled_lr

Rule = Callable[[Embedding, Group], tuple[Optimizer, float]]
_MOST_OTHER_STEPS = 512
UNWATCHED: weakref.WeakSet[Any] = weakref.WeakSet()  # optimizers that the hooks below skip
# During an optimizer's step: the hooks that were added to it, and what restores the gradients.
_HOOKS: weakref.WeakKeyDictionary[Any, tuple[Any, Any]] = weakref.WeakKeyDictionary()
_UNDO: weakref.WeakKeyDictionary[Any, ExitStack] = weakref.WeakKeyDictionary()


class Claim:
    """While a SparseOptimizer keeps this, other optimizers leave its rows alone."""

    other_steps = 0  # steps by other optimizers since the SparseOptimizer's last


def step_rows(held: Sequence[tuple[Anchor, Group]], rule: Rule) -> None:
    """Step each table once, by the group of its first anchor. A bad setting changes no table."""
    if any(ties(anchor).frozen_by_load for anchor, _ in held):
        raise FailedPreconditionError(
            "A mapkit module has loaded the rows of a serving copy, which are read-only. Load the "
            "trainer's checkpoint; or to train only the rest, call its requires_grad_(False)"
        )
    with ExitStack() as stack:
        skipped: set[Embedding] = set()
        for ranks in dict.fromkeys(ties(anchor).ranks() for anchor, _ in held):
            if ranks is not None:
                rates = [
                    float(group["lr"]) for anchor, group in held if ties(anchor).ranks() is ranks
                ]
                skipped.update(stack.enter_context(ranks.stepping(rates)))
        parts, rules = [], {}
        for anchor, group in held:
            part = _gradient_for_step(anchor.grad, group)
            rules.update({table: rule(table, group) for table in part if table not in rules})
            parts.append(part)
        gradients = parts[0] if len(parts) == 1 else sum_gradients(parts)
        interface.step({t: each for t, each in gradients.items() if t not in skipped}, rules)


def _gradient_for_step(gradient: torch.Tensor | None, group: Group) -> Gradients:
    """The gradient to apply: negated under `maximize`, and empty if a GradScaler found an inf."""
    found_inf = gradient.contents.found_inf if isinstance(gradient, RowGradient) else None
    if found_inf is not None and found_inf.item():
        return {}
    part = row_gradients_of(gradient)
    return {t: (keys, -rows) for t, (keys, rows) in part.items()} if group.get("maximize") else part


def anchors_in(groups: Iterable[Group]) -> list[tuple[Anchor, Group]]:
    return [(each, group) for group in groups for each in group["params"] if type(each) is Anchor]


@contextmanager
def hidden_gradients(anchors: Iterable[Anchor]) -> Iterator[None]:
    hidden = [(anchor, anchor.grad) for anchor in anchors if anchor.grad is not None]
    for anchor, _ in hidden:
        anchor.grad = None
    try:
        yield
    finally:
        for anchor, gradient in hidden:
            if anchor.grad is None:
                anchor.grad = gradient


def watch_optimizers() -> None:
    register_optimizer_step_pre_hook(functools.partial(_uncompiled, _add_step_hooks))
    register_optimizer_step_post_hook(functools.partial(_uncompiled, _finish_step))


def _uncompiled(hook: Callable[..., Any], *arguments: Any) -> Any:
    return (
        outside_the_graph(hook, *arguments) if torch.compiler.is_compiling() else hook(*arguments)
    )


def _add_step_hooks(optimizer: Any, *_: Any) -> None:
    """Add mapkit's hooks innermost around the step, since the user's hooks may change gradients."""
    if optimizer not in UNWATCHED and anchors_in(optimizer.param_groups):
        if is_zero_redundancy(optimizer):
            UNWATCHED.add(optimizer.optim)  # the inner optimizer has each anchor on one rank only
        last = optimizer.register_step_pre_hook(functools.partial(_uncompiled, _before_step))
        first = optimizer.register_step_post_hook(functools.partial(_uncompiled, _after_step))
        first.hooks_dict_ref().move_to_end(first.id, last=False)
        _remove_hooks(optimizer)  # left by a step that failed
        _HOOKS[optimizer] = last, first


def _finish_step(optimizer: Any, *_: Any) -> None:
    _remove_hooks(optimizer)
    _after_step(optimizer)


def _remove_hooks(optimizer: Any) -> None:
    for handle in _HOOKS.pop(optimizer, ()):
        handle.remove()


def _before_step(optimizer: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    closure = args[1] if len(args) > 1 else kwargs.get("closure")
    if not callable(closure):
        return _take_step(optimizer, None)
    return args[:1], kwargs | {"closure": lambda: _take_step(optimizer, closure())}


def _take_step(optimizer: Any, loss: Any) -> Any:
    held = anchors_in(optimizer.param_groups)
    found_inf, scale = (getattr(optimizer, name, None) for name in ("found_inf", "grad_scale"))
    if found_inf is not None:  # a GradScaler leaves the unscaling to a fused optimizer
        for anchor, _ in held:
            if isinstance(anchor.grad, RowGradient):
                unscale(anchor.grad, 1 if scale is None else 1 / float(scale), found_inf)
    if claims := dict.fromkeys(claim for anchor, _ in held if (claim := ties(anchor).claim())):
        _leave_claimed_rows(claims, optimizer)
    own = [(anchor, group) for anchor, group in held if ties(anchor).claim() is None]
    for anchor, group in own:
        if ties(anchor).optimizer() is not optimizer:
            _note_new_optimizer(anchor, optimizer, group)
    step_rows(own, lambda table, group: rule_for(table, optimizer, group))
    undo = _UNDO.setdefault(optimizer, ExitStack())
    undo.enter_context(hidden_gradients(anchor for anchor, _ in held))
    return loss


def _note_new_optimizer(anchor: Anchor, optimizer: Any, group: Group) -> None:
    """Refuse an optimizer that returns to rows whose moments another has changed or dropped."""
    table = next((each for each in row_gradients_of(anchor.grad) if each.optimizer is None), None)
    if table is None:
        return
    rule, known = rule_for(table, optimizer, group)[0], ties(anchor)
    if optimizer in known.optimizers and not (isinstance(rule, SGD) and not rule.momentum):
        advised = dataclasses.replace(rule, lr=unscheduled_lr(optimizer, group))
        raise FailedPreconditionError(
            f"This {type(optimizer).__name__} and another optimizer take turns on a mapkit "
            "module, whose rows have only one set of moments. Give its parameter to one optimizer; "
            "or give the module a rule and a rate of its own, which both will then apply. This "
            f"one's are optimizer=mapkit.optimizers.{advised!r}"
        )
    known.optimizers = weakref.WeakSet([*known.optimizers, optimizer])
    known.optimizer = weakref.ref(optimizer)


def _after_step(optimizer: Any, *_: Any) -> None:
    if optimizer in _UNDO:
        _UNDO.pop(optimizer).close()


def note_other_step(claims: Iterable[Claim | None]) -> None:
    """Count a step that skipped claimed rows, and raise if their SparseOptimizer never steps.

    A claim of None means that the SparseOptimizer took the rows out of `dense`, and is now gone.
    """
    for claim in claims:
        if claim is None or claim.other_steps >= _MOST_OTHER_STEPS:
            raise FailedPreconditionError(
                "The rows of a mapkit module are not learning: they were given to a "
                "SparseOptimizer, which takes no steps. Call its step(); or delete it, and make "
                "the other optimizer anew"
            )
        claim.other_steps += 1


def _leave_claimed_rows(claims: Iterable[Claim], optimizer: Any) -> None:
    """A SparseOptimizer steps these rows, so this optimizer must not zero their gradient first."""
    note_other_step(claims)
    if "zero_grad" not in vars(optimizer):
        optimizer.zero_grad = functools.partial(_zero_unclaimed, weakref.proxy(optimizer))


def _zero_unclaimed(optimizer: Any, *arguments: Any, **options: Any) -> None:
    held = anchors_in(optimizer.param_groups)
    with hidden_gradients(anchor for anchor, _ in held if ties(anchor).claim() is not None):
        optimizer.__class__.zero_grad(optimizer, *arguments, **options)
