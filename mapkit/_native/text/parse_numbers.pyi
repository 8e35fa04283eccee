from typing import Any

import numpy as np

from mapkit._base.dtypes import Array
from mapkit._native.text.strings import Strings

def parse_integers(
    column: Strings, dtype: np.dtype[Any], takes_floats: bool
) -> tuple[Array, bool]: ...
def parse_floats(column: Strings, dtype: np.dtype[Any]) -> tuple[Array, bool]: ...
def write_integers(integers: Array) -> Strings: ...
