"""The rows' gradients that wait for an optimizer's step, and how torch's tools come to see them.

The rows are not parameters, so a module has a small one that stands for them: its anchor. After a
backward pass, the anchor's `.grad` has the norm of the rows' gradients. What a tool then does to
it, such as zeroing, scaling or clamping it, is done to the rows' gradients before they are used.
"""

from __future__ import annotations

import functools
import math
import weakref
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeAlias

import numpy as np
import torch
from torch.optim.optimizer import register_optimizer_step_pre_hook

from mapkit._base.dtypes import Array
from mapkit._base.messages import warn_user
from mapkit._embedding.embedding import Embedding
from mapkit._embedding.training import Gradient, summed
from mapkit._native.embedding.many import sum_of_squares
from mapkit.torch._modes import backward_pass, has_other_ranks

Gradients: TypeAlias = dict[Embedding, Gradient]

# The anchor's gradient has two elements, in this ratio. The second is too small for a clamp to
# reach, so it shows any scaling, and the first then shows any clamp. A power of two makes both
# round alike. float16 has no room for the usual ratio.
ANCHOR_SIZE, _RATIO, _FLOAT16_RATIO = 2, 2.0**48, 64.0
# Warn after this many backward passes without a step. A module that has an optimizer is allowed
# more, since it may be accumulating gradients on purpose.
_MAX_PASSES, _MAX_PASSES_WITH_OPTIMIZER = 8, 512
_USE_DENSE = "Make SparseOptimizer(model, dense=your_optimizer) the model's only optimizer."

_WITH_OPTIMIZER: weakref.WeakSet[Pending] = weakref.WeakSet()


class Pending:
    """One module's row gradients since the last step. Released pickles name this class."""

    anchor: torch.Tensor

    def __init__(self) -> None:
        self.gradients: Gradients = {}
        self.has_optimizer = self.is_sole = False  # whether it is the model's only optimizer
        self.siblings: list[weakref.ref[Pending]] = []  # of the modules that share its tables
        self.share: Callable[[Pending, Gradients], None] | None = None  # with the other ranks
        self.replays: dict[bytes, list[Any]] = {}  # the reads that a checkpoint will ask for again
        self._staged: dict[int, list[Gradients]] = {}  # by backward pass
        self._shown = [0.0, 0.0]  # the anchor's gradient, when the rows' last agreed with it
        self._passes, self._is_new_batch = 0, False
        self._has_warned = self._has_warned_of_hooks = False

    def __reduce__(self) -> tuple[type[Pending], tuple[()]]:
        return Pending, ()  # As with torch's parameters, a copy has no gradients.

    def attach(self, anchor: torch.Tensor) -> None:
        """Use this anchor from now on."""
        if anchor is not getattr(self, "anchor", None) and not anchor.is_inference():
            commit, learns = weakref.WeakMethod(self._commit), anchor.requires_grad
            anchor.requires_grad_(True)
            anchor.register_post_accumulate_grad_hook(lambda _: (call := commit()) and call())
            anchor.requires_grad_(learns)
        elif (hooks := anchor._post_accumulate_grad_hooks) is not None:
            anchor._post_accumulate_grad_hooks = hooks  # swap_tensors leaves them listed, but off
        self.anchor = anchor

    def claim(self, is_sole: bool) -> None:
        """Note that a SparseOptimizer steps this module."""
        _hide_anchors_from_optimizers()
        _WITH_OPTIMIZER.add(self)
        self.has_optimizer, self.is_sole = True, is_sole
        if self.gradients:
            self.show()

    def clear(self) -> None:
        self._drop_gradients()
        self.anchor.grad, self._shown, self._is_new_batch = None, [0.0, 0.0], True

    def _drop_gradients(self) -> None:
        """This may come between a forward pass and the end of its backward pass, which goes on."""
        self.gradients, self._passes = {}, 0

    def use_up(self) -> None:
        """Drop the gradients after a step. As after torch's steps, the anchor's stays."""
        self.gradients, self._staged, self.replays, self._passes = {}, {}, {}, 0

    def stage(self, gradients: Gradients) -> None:
        """Hold gradients until their pass reaches the anchor. `autograd.grad` never does."""
        self._staged.setdefault(backward_pass(), []).append(gradients)

    def note_forward(self) -> None:
        """Forget the passes that never reached the anchor, and warn once if gradients pile up."""
        self._staged.clear()
        if self._is_new_batch:
            self.replays, self._is_new_batch = {}, False
        most = _MAX_PASSES_WITH_OPTIMIZER if self.has_optimizer else _MAX_PASSES
        if self._passes >= most and not self._has_warned:
            self._has_warned = True
            warn_user(
                f"A mapkit embedding has the gradients of {self._passes} backward passes and no "
                "step, so it is not learning. Make a mapkit.torch.SparseOptimizer(model) and call "
                "its step(), or freeze the module with requires_grad_(False)."
            )

    def _commit(self) -> None:
        staged = self._staged.pop(backward_pass(), [])
        self.follow_anchor()
        self._passes += 1
        if self.anchor._backward_hooks and not self._has_warned_of_hooks:
            self._has_warned_of_hooks = True
            warn_user(
                "A hook on the parameter of a mapkit module neither sees nor changes its rows' "
                "gradients. To clip them, use torch.nn.utils.clip_grad_value_ after backward()."
            )
        if self.share is None:
            self.add(staged)
        else:
            self.share(self, total(staged))

    def add(self, parts: Iterable[Gradients]) -> None:
        self.gradients = total([self.gradients, *parts])
        self.show()

    def show(self) -> None:
        """Put the norm of the gradients in the anchor's `.grad`."""
        if not self.has_optimizer:
            self.anchor.grad = None
            return
        norm = norm_of(self.gradients)
        others = self._busy_siblings()
        if self.share is None and has_other_ranks():
            # DistributedDataParallel would average the norms, which must not look like a scaling.
            norm = torch.finfo(self.anchor.dtype).eps if math.isfinite(norm) else norm
        elif others:  # a shared table's gradients add up, so the norms must make up that of the sum
            for other in others:
                other.follow_anchor()
            whole = norm_of(total([self.gradients, *(other.gradients for other in others)]))
            if self.share is None:
                norm = whole / math.sqrt(1 + len(others))
                for other in others:
                    other._write(norm)
            else:  # DistributedDataParallel may have taken the others' already
                rest = whole**2 - sum(math.hypot(*other._shown) ** 2 for other in others)
                norm = math.sqrt(max(rest, 1e-6 * norm**2))
        self._write(norm)

    def _busy_siblings(self) -> list[Pending]:
        return [each for ref in self.siblings if (each := ref()) and each.gradients]

    def _write(self, norm: float) -> None:
        ratio = self._ratio()
        first = norm / math.hypot(1, 1 / ratio)
        shown = self.anchor.new_tensor([first, first / ratio])
        if self.anchor.grad is None:
            self.anchor.grad = shown
        else:
            self.anchor.grad.data.copy_(shown)
        self._shown = shown.tolist()

    def _ratio(self) -> float:
        return _FLOAT16_RATIO if self.anchor.dtype is torch.float16 else _RATIO

    def follow_anchor(self, is_step: bool = False) -> None:
        """Do to the gradients whatever has been done to the anchor's."""
        grad, (first, second) = self.anchor.grad, self._shown
        now = self._shown = [0.0, 0.0] if grad is None else grad.tolist()
        if now[0] == first or first == 0 or not (math.isfinite(first) or math.isfinite(now[0])):
            return
        if now[0] == 0:
            self._follow_zeroing(is_step and math.isfinite(first))
        elif abs(now[0] / first - 1) < 2 * torch.finfo(self.anchor.dtype).eps:
            return  # averaging equal numbers over ranks rounds them
        elif (factor := self._factor_beside_clamp(second, now)) is not None:
            self._change(lambda values: np.clip(values * factor, -now[0], now[0]), now[0] / first)
            if self.gradients and self._busy_siblings():
                warn_user(
                    "clip_grad_value_ clamps each module's share of a shared table's gradient, and "
                    "not their sum. Call one module for all its uses, or use clip_grad_norm_."
                )
        else:
            self.scale(now[0] / first, is_expected=False)

    def _factor_beside_clamp(self, second: float, now: list[float]) -> float | None:
        """If the anchor's gradient was clamped, how it was also scaled, as by a GradScaler."""
        if second > 0 and now[1] in (second, now[0]):
            return 1.0
        is_exact = torch.finfo(self.anchor.dtype).tiny <= now[1] < second
        return now[1] / second if is_exact and now[0] < now[1] * self._ratio() else None

    def warn_if_bypassed(self) -> None:
        """At a step, notice an anchor that was given its gradient without a backward pass."""
        if self._staged and not self._passes and self.anchor.grad is not None:
            warn_user(
                "torch.autograd.grad does not give the gradients of a mapkit module's rows, so "
                "this step leaves them as they are. Call backward() on the loss."
            )

    def _follow_zeroing(self, may_be_by_dense: bool) -> None:
        if not may_be_by_dense or self.is_sole:
            self._drop_gradients()
        elif self.gradients:
            warn_user(
                "The model's gradients were zeroed before SparseOptimizer.step(), which cannot "
                f"tell whether that was meant for the rows too, and applies theirs. {_USE_DENSE}"
            )

    def scale(self, factor: float, is_expected: bool = True) -> None:
        self._change(lambda values: values * factor, None if is_expected else factor)

    def _change(self, change: Callable[[Array], Array], factor: float | None) -> None:
        """`factor` is given if a tool of torch's made the change."""
        with np.errstate(all="ignore"):
            self.gradients = {t: (keys, change(each)) for t, (keys, each) in self.gradients.items()}
        if factor is None:
            return
        if not self.is_sole:
            warn_user(
                "GradScaler or gradient clipping is at work on a model with two optimizers, so the "
                f"rows of its mapkit modules may get the wrong step. {_USE_DENSE}"
            )
        elif self.share is None and has_other_ranks() and math.frexp(factor)[0] != 0.5:
            warn_user("On several ranks without process_group=, clipping ignores the rows' norm.")

    def hide_anchor(self, loss_scale: Any) -> None:
        """Keep the anchor from another optimizer, whose `zero_grad` is then not about the rows."""
        self.follow_anchor()
        if loss_scale is not None and self.anchor.grad is not None:
            self.scale(1 / float(loss_scale), is_expected=False)
        self.anchor.grad, self._shown = None, [0.0, 0.0]


def total(parts: Iterable[Gradients]) -> Gradients:
    if len(given := [part for part in parts if part]) == 1:
        return given[0]
    by_table: dict[Embedding, list[Gradient]] = {}
    for part in given:
        for table, gradient in part.items():
            by_table.setdefault(table, []).append(gradient)
    return {table: summed(table, each) for table, each in by_table.items()}


def norm_of(gradients: Mapping[Embedding, Gradient]) -> float:
    return math.sqrt(sum_of_squares([values for _, values in gradients.values()]))


@functools.cache
def _hide_anchors_from_optimizers() -> None:
    """An optimizer of `model.parameters()` holds the anchors, and must pass over them."""
    register_optimizer_step_pre_hook(_before_step)


def _before_step(optimizer: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    if hasattr(optimizer, "_steps_rows") or torch.compiler.is_compiling():
        return None
    held = {id(each) for group in optimizer.param_groups for each in group["params"]}
    if not (affected := [each for each in _WITH_OPTIMIZER if id(each.anchor) in held]):
        return None

    def hide(loss: Any = None) -> Any:
        for pending in affected:  # a fused optimizer unscales inside its step
            pending.hide_anchor(getattr(optimizer, "grad_scale", None))
        return loss

    closure = args[1] if len(args) > 1 else kwargs.get("closure")
    if not callable(closure):
        return hide()
    return args[:1], kwargs | {"closure": lambda: hide(closure())}
