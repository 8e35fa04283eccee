"""Gradient rules. They are built from ops and tensor arithmetic, so tapes can be nested."""

from mapkit.extend import Backward, Tensor

from own_ops import RunningTotal


def running_total(result: Tensor, values: Tensor) -> Backward:
    return lambda gradient: RunningTotal(gradient[::-1])[::-1]
