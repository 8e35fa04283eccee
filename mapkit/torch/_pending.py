"""The gradients that wait for an optimizer's step."""

from mapkit._autodiff.sparse_gradient import KeyGradients, merged
from mapkit._base.messages import warn_user

_MOST_PARTS = 16
# Backward passes without a step that draw a warning. Accumulation is long, but has an optimizer.
_MOST_PASSES, _MOST_PASSES_WITH_OPTIMIZER = 8, 512


class Pending:
    def __init__(self) -> None:
        self.has_optimizer = self._has_warned = False
        self.clear()

    def __reduce__(self) -> tuple[type["Pending"], tuple[()]]:
        return Pending, ()  # as with parameters, a copy has no gradients

    def clear(self) -> None:
        self.parts: list[KeyGradients] = []
        self._passes, self._is_in_backward = 0, False

    def add(self, part: KeyGradients) -> None:
        """Merges now and then, so that memory follows the distinct keys and not the passes."""
        self._is_in_backward = True
        self.parts.append(part)
        first, *later = self.parts
        if len(later) >= _MOST_PARTS and sum(len(each.keys) for each in later) >= len(first.keys):
            self.parts = [merged(self.parts)]

    def note_forward(self) -> None:
        self._passes += self._is_in_backward
        self._is_in_backward = False
        most = _MOST_PASSES_WITH_OPTIMIZER if self.has_optimizer else _MOST_PASSES
        if self._passes >= most and not self._has_warned:
            self._has_warned = True
            warn_user(
                f"A mapkit embedding has the gradients of {self._passes} backward passes and no "
                "step, so it is not learning. Make a mapkit.torch.SparseOptimizer(model) and call "
                "its step(), or freeze the module with requires_grad_(False)."
            )
