from typing import TypeAlias

import numpy as np
import numpy.typing as npt

from mapkit._base.dtypes import Array

_Coordinates: TypeAlias = npt.NDArray[np.int64]

def spread_gradient(
    gradients: Array, input_indices: _Coordinates, start: _Coordinates, output_indices: _Coordinates
) -> tuple[Array, int]: ...
