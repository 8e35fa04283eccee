"""What the kernels, references and gradient rules of your own ops need.

`Violation` reports a constraint that depends on the data. The others are for annotations: kernels
and references take and return an `Array`, and a rule takes each `Tensor` and returns a `Backward`.
"""

from collections.abc import Callable as _Callable
from typing import Any as _Any
from typing import TypeAlias as _TypeAlias

from mapkit._base.dtypes import Array
from mapkit._base.violations import Violation
from mapkit._native.tensor import Tensor

__all__ = ["Array", "Backward", "Tensor", "Violation"]

Backward: _TypeAlias = _Callable[..., _Any]

Violation.__module__ = __name__
