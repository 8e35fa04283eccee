"""Two ops that mapkit does not have, generated from spec/."""

from own_ops.generated.raw_ops import CountIds, RunningTotal

__all__ = ["CountIds", "RunningTotal"]
