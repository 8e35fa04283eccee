from typing import Any, Final

import numpy as np
import numpy.typing as npt

from mapkit._dtypes import Array
from mapkit._native.strings import Strings

WHOLE_LINE: Final = -2
LINE_NUMBER: Final = -1

def split_columns(
    path: bytes, content: bytes, key_index: int, value_index: int, delimiter: bytes, limit: int
) -> tuple[Strings, Strings, npt.NDArray[np.int64]]: ...
def parse_integers(column: Strings, dtype: np.dtype[Any]) -> Array: ...
def parse_floats(column: Strings, dtype: np.dtype[Any]) -> Array: ...
