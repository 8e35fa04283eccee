"""The home of `mk.bfloat16`. Importing it imports ml_dtypes, so nothing else in mapkit does."""

from typing import Any, Final

from mapkit._base import dtypes

# Without the package it is the stand-in, so that only using it as a dtype is an error.
bfloat16: Final[Any] = dtypes.load_bfloat16() if dtypes.has_bfloat16() else dtypes.BFLOAT16
