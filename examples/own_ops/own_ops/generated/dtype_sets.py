# Written by `mapkit generate` from spec/common.yaml. Do not edit.
# Lines are as long as the spec makes them, and checks keep the spec's wording.
# ruff: noqa: E501, SIM201, SIM202, SIM300, RUF005, RUF022, RUF100
# fmt: off

from mapkit._base import dtypes

real: frozenset[dtypes.DType] = frozenset((
    dtypes.float32,
    dtypes.float64,
))
