"""Arrays of maps and lists."""

from collections.abc import Iterable

import numpy as np

from mapkit._base import dtypes
from mapkit._native.tensor import Tensor, adopt


def variant_array(containers: Iterable[Tensor], shape: tuple[int, ...]) -> Tensor:
    # np.array would treat the containers as sequences and unpack them; np.fromiter does not.
    return adopt(np.fromiter(containers, object).reshape(shape), dtypes.variant)
