"""The layer that gives ids by hashing alone."""

from __future__ import annotations

from typing import Any

import numpy as np

from mapkit._base import attrs, dtypes
from mapkit._base.dtypes import Array, DTypeLike, kind_of
from mapkit._base.memory_errors import translates_memory_errors
from mapkit._inputs.column import Column
from mapkit._inputs.convert import constant, read
from mapkit._inputs.purpose import Purpose
from mapkit._inputs.ragged import unwrap
from mapkit._native.tensor import Tensor, adopt
from mapkit._tensor.inference import TensorSpec, is_inferring
from mapkit.errors import InvalidArgumentError
from mapkit.preprocessing._layer import Layer, read_count
from mapkit.preprocessing._tokens import buckets_of, integers_among_floats, is_token, truncated


@translates_memory_errors
class Hashing(Layer):
    """Hash strings or numbers into a fixed number of bins, as `keras.layers.Hashing` does.

    Call the layer on a batch to get its ids. An integer is hashed as its decimal text, and a float
    as its integer part. A null gets the bin that Keras gives NaN; or if `mask_value` is a string,
    both get that of the empty string.

    Parameters
    ----------
    num_bins : int
        The number of bins, including the mask's.
    mask_value : str, bytes or number, optional
        The one input that gets bin 0. Other inputs then get the bins from 1.
    salt : int or list of two ints, optional
        With a salt, the hash is SipHash under that key. Without, it is FarmHash.
    output_mode : {"int"}, default "int"
        Keras's other modes are not supported.
    sparse : bool, default False
        Must be False.
    dtype : {"int64", "int32"}, optional
        The dtype of the ids. The default is int64.
    name, trainable : optional
        As in Keras, these have no effect on the ids.

    Raises
    ------
    InvalidArgumentError
        If an argument is invalid.
    UnimplementedError
        If `output_mode` is another of Keras's modes.

    Examples
    --------
    >>> layer = mk.preprocessing.Hashing(num_bins=6, mask_value="")
    >>> layer(["teal", "plum", ""])
    array([4, 1, 0])
    """

    _settings = ("num_bins", "mask_value", "dtype")

    def __init__(
        self,
        num_bins: int,
        mask_value: Any = None,
        salt: int | list[int] | tuple[int, int] | None = None,
        output_mode: str = "int",
        sparse: bool = False,
        *,
        dtype: DTypeLike | None = None,
        name: str | None = None,
        trainable: bool = True,
    ) -> None:
        super().__init__(output_mode, sparse, salt, name)
        self.num_bins = read_count(num_bins, "num_bins", 1)
        self.dtype = attrs.read_dtype("int64" if dtype is None else dtype, "dtype").name
        if self.dtype not in ("int32", "int64"):
            raise InvalidArgumentError(f"dtype must be int32 or int64, got {self.dtype}")
        if self.num_bins - 1 > np.iinfo(self.dtype).max:
            raise InvalidArgumentError(f"{self.dtype} cannot number {self.num_bins} bins")
        self.mask_value = mask_value.item() if isinstance(mask_value, np.generic) else mask_value
        if not isinstance(self.mask_value, str | bytes | int | float | None):
            raise InvalidArgumentError(
                f"mask_value must be one string or number, got {mask_value!r:.80}"
            )

    def __call__(self, inputs: Any) -> Any:
        """Give the bin of each input.

        Parameters
        ----------
        inputs : array_like, Ragged or SparseTensor
            Strings, numbers or bools, in any shape. Python's floats are first rounded to float32,
            as in Keras.

        Returns
        -------
        numpy.ndarray, Ragged or SparseTensor
            The bins, arranged as the inputs are.

        Raises
        ------
        InvalidArgumentError
            If `mask_value` is a string and the inputs are numbers, or the reverse.
        """
        values, holder = unwrap(inputs, "inputs")
        is_text = isinstance(self.mask_value, str | bytes)
        column = read(values, dtypes.string if is_text else None, "inputs", Purpose.KERAS, True)
        column = column.replace(holder=holder)
        if is_inferring():
            spec: Any = TensorSpec(column.data.shape, self.dtype)
            return column.spread(spec)
        bins = np.empty(column.data.shape, self.dtype)
        if bins.size and (column.nulls is None or not column.nulls.all()):  # or it has no dtype
            bins[...] = self._bins_of(self._as_in_keras(column), self.mask_value)
        if (integers := integers_among_floats(column, "inputs")) is not None:
            bins[column.unfit] = self._bins_of(integers, self.mask_value)
        if column.nulls is not None:
            # A missing string is often NaN, which alone cannot be told from a float.
            bins[column.nulls] = self._bins_of(constant("" if is_text else np.nan), self.mask_value)
        return column.spread(bins)

    def _as_in_keras(self, column: Column) -> Tensor:
        tensor: Tensor = column.data
        is_string = tensor.dtype is dtypes.string
        if not is_string and not dtypes.is_numeric(tensor.dtype):
            raise InvalidArgumentError(f"The inputs are {tensor.dtype}, not strings or numbers")
        if self.mask_value is not None and isinstance(self.mask_value, str | bytes) != is_string:
            raise InvalidArgumentError(
                f"The inputs are {'strings' if is_string else tensor.dtype}, "
                f"but mask_value is {self.mask_value!r:.80}"
            )
        if kind_of(tensor.dtype) == "f" and column.is_python:
            with np.errstate(over="ignore"):
                return adopt(tensor._array.astype(np.float32))
        return tensor

    def _bins_of(self, tokens: Tensor, mask: Any) -> Array:
        hashed = truncated(tokens._array) if kind_of(tokens.dtype) == "f" else tokens
        if self.mask_value is None or self.num_bins == 1:
            return buckets_of(hashed, self.num_bins, self.salt)
        with np.errstate(over="ignore"):  # the mask is rounded to the inputs' dtype
            is_masked = is_token(tokens, mask)
        return np.where(is_masked, 0, buckets_of(hashed, self.num_bins - 1, self.salt) + 1)
