"""Turns key tensors into the bytes that a HashMap compares, and back."""

import math
from typing import cast

import numpy as np

from mapkit._base import dtypes
from mapkit._base.dtypes import DType
from mapkit._native.tensor import Tensor, adopt, from_strings
from mapkit._native.text.fields import join_fields, split_fields
from mapkit._native.text.strings import Strings
from mapkit._stores.protocols import Keys


class KeyCodec:
    def __init__(self, dtype: DType, shape: tuple[int, ...]) -> None:
        self.dtype = dtype
        self.shape = shape
        self._length = math.prod(shape)
        self._kind = dtypes.storage_dtype(dtype).kind
        self.key_bytes = dtype.itemsize * self._length if isinstance(dtype, np.dtype) else 0
        self.stores_keys_as_given = self.key_bytes > 0 or self._length == 1
        # The prefix of an encoded vector of strings. It is redundant, but it must stay: saved keys
        # were assigned to shards by a hash that includes it.
        self._head = b"[" + (self._length % 2**32).to_bytes(4, "little")

    def encode(self, keys: Tensor) -> Keys:
        if self._kind in "iu":
            return keys._array
        if self._kind == "b":  # any byte but zero is True
            return np.asarray(keys._array.view(np.uint8) != 0)
        # Give every NaN the same bits, and turn -0.0 into 0.0.
        if self._kind == "f":
            with np.errstate(invalid="ignore"):
                return np.where(np.isnan(keys._array), np.nan, keys._array + 0)
        if self._length == 1:
            return keys._strings
        return join_fields([keys._strings], keys.size // self._length, self._head)

    def bytes_of(self, key: Tensor) -> bytes:
        """One key, encoded."""
        encoded = self.encode(key)
        return encoded[0] if isinstance(encoded, Strings) else encoded.tobytes()

    def decode(self, keys: Keys, shape: tuple[int, ...]) -> Tensor:
        if not isinstance(keys, Strings):
            return adopt(keys.view(dtypes.storage_dtype(self.dtype)).reshape(shape))
        if self._length == 1:
            return from_strings(keys, shape)
        (strings,) = split_fields(keys, [-self._length], self._head)
        return from_strings(cast("Strings", strings), shape)
