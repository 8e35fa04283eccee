"""The gradients that wait for an optimizer's step."""

from mapkit._autodiff.sparse_gradient import KeyGradients, merged
from mapkit._base.messages import warn_user

_MAX_PARTS = 16
# Warn after this many backward passes without a step. A module that has an optimizer is allowed
# more, since it may be accumulating gradients on purpose.
_MAX_PASSES, _MAX_PASSES_WITH_OPTIMIZER = 8, 512


class Pending:
    """One module's row gradients since the last step."""

    def __init__(self) -> None:
        self.has_optimizer = self._has_warned = False
        self.clear()

    def __reduce__(self) -> tuple[type["Pending"], tuple[()]]:
        return Pending, ()  # As with torch's parameters, a copy has no gradients.

    def clear(self) -> None:
        self.parts: list[KeyGradients] = []
        self._passes, self._is_in_backward = 0, False

    def add(self, part: KeyGradients) -> None:
        """Add a gradient. Merging now and then keeps memory in proportion to the distinct keys."""
        self._is_in_backward = True
        self.parts.append(part)
        first, *later = self.parts
        if len(later) >= _MAX_PARTS and sum(len(each.keys) for each in later) >= len(first.keys):
            self.parts = [merged(self.parts)]

    def note_forward(self) -> None:
        """Count the backward pass that came before, if any, and warn once if there are too many."""
        self._passes += self._is_in_backward
        self._is_in_backward = False
        most = _MAX_PASSES_WITH_OPTIMIZER if self.has_optimizer else _MAX_PASSES
        if self._passes >= most and not self._has_warned:
            self._has_warned = True
            warn_user(
                f"A mapkit embedding has the gradients of {self._passes} backward passes and no "
                "step, so it is not learning. Make a mapkit.torch.SparseOptimizer(model) and call "
                "its step(), or freeze the module with requires_grad_(False)."
            )
