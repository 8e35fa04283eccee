"""Defines `mk.bfloat16`. This module imports ml_dtypes, so it is loaded only on first use."""

from typing import Any, Final

from mapkit._base import dtypes

# Without ml_dtypes this is the placeholder, so the name can be imported, and only its use as a
# dtype raises.
bfloat16: Final[Any] = dtypes.load_bfloat16() if dtypes.has_bfloat16() else dtypes.BFLOAT16
