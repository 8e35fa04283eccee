from typing import TypeAlias

import numpy as np
import numpy.typing as npt

from mapkit._base.dtypes import Array

_Coordinates: TypeAlias = npt.NDArray[np.int64]

def slice_entries(
    indices: _Coordinates,
    values: Array,
    shape: _Coordinates,
    start: _Coordinates,
    extent: _Coordinates,
) -> tuple[_Coordinates, Array] | None: ...
