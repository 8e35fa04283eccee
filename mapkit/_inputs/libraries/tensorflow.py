"""TensorFlow's eager tensors and ragged tensors, as `tf.data` gives them."""

from typing import Any

import numpy as np
import tensorflow as tf

from mapkit._base.dtypes import DType
from mapkit._inputs.column import Column, Rows, UnevenRows
from mapkit._inputs.libraries import python
from mapkit._inputs.libraries.base import Library
from mapkit._inputs.purpose import Purpose


class TensorFlow(Library):
    classes = (tf.Tensor, tf.RaggedTensor)

    def read(self, value: Any, wanted: DType | None, purpose: Purpose) -> Column:
        if self.is_lists(value):
            raise UnevenRows
        # A scalar string comes as bytes, whose trailing NULs NumPy's own strings would drop.
        array = np.asarray(value, object if value.dtype == tf.string else None)
        return python.read_array(array, wanted)

    def is_lists(self, value: Any, or_fixed: bool = False) -> bool:
        return isinstance(value, tf.RaggedTensor)

    def rows(self, value: Any, purpose: Purpose) -> tuple[Any, Rows]:
        if not self.is_lists(value):
            return python.LIBRARY.rows(np.asarray(value), purpose)
        return value.values, Rows(np.asarray(value.row_splits).astype(np.int64))


LIBRARY = TensorFlow()
