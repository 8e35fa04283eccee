"""The layer that gives ids by hashing alone."""

from __future__ import annotations

from typing import Any

import numpy as np

from mapkit._base import dtypes
from mapkit._base.dtypes import Array, DTypeLike, kind_of
from mapkit._base.memory_errors import translates_memory_errors
from mapkit._inputs.column import Column
from mapkit._inputs.convert import constant, read
from mapkit._inputs.purpose import Purpose
from mapkit._inputs.ragged import unwrap
from mapkit._native.tensor import Tensor, adopt
from mapkit._tensor.inference import TensorSpec, is_inferring
from mapkit.errors import InvalidArgumentError
from mapkit.preprocessing._encoding import Encoding, read_result_dtype
from mapkit.preprocessing._layer import Layer, read_count, read_salt
from mapkit.preprocessing._tokens import (
    as_samples,
    buckets_of,
    integers_among_floats,
    is_token,
    require_column,
    truncated,
)


@translates_memory_errors
class Hashing(Layer, kind="Hashing"):
    """Hash strings or numbers into a fixed number of bins, as `keras.layers.Hashing` does.

    Call the layer on a batch to get its ids. An integer is hashed as its decimal text, a float as
    its integer part, and a bool as "true" or "false". A null gets the bin that Keras gives NaN. If
    `mask_value` is a string, nulls and NaN get the bin of the empty string instead.

    Parameters
    ----------
    num_bins : int
        The number of bins, including the mask's.
    mask_value : str, bytes or number, optional
        The one input that gets bin 0. Other inputs then get the bins from 1.
    salt : int or list of two ints, optional
        With a salt, the hash is SipHash under that key. Without, it is FarmHash.
    output_mode : {"int", "one_hot", "multi_hot", "count"}, default "int"
        Whether to give each input's bin, a vector for each input, or a vector for each row.
    sparse : bool, default False
        Whether the vectors are a SparseTensor.
    dtype : dtype, optional
        The dtype of the result. Bins are int64 by default, or int32. Vectors default to float32.
    name, trainable : optional
        As in Keras, these have no effect on the ids.

    Raises
    ------
    InvalidArgumentError
        If an argument is invalid.

    Examples
    --------
    >>> layer = mk.preprocessing.Hashing(num_bins=6, mask_value="")
    >>> layer(["teal", "plum", ""])
    array([4, 1, 0])
    """

    _settings = ("num_bins", "mask_value", "salt", "output_mode", "sparse", "dtype")
    _modes = ("int", "one_hot", "multi_hot", "count")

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
        super().__init__(output_mode, sparse, name)
        self.num_bins, self.salt = read_count(num_bins, "num_bins", 1), read_salt(salt)
        self.dtype = read_result_dtype(dtype, self.output_mode, self.num_bins)
        self.mask_value = mask_value.item() if isinstance(mask_value, np.generic) else mask_value
        if not isinstance(self.mask_value, str | bytes | int | float | None):
            raise InvalidArgumentError(
                f"mask_value must be one string or number, got {mask_value!r:.80}"
            )

    def __call__(self, inputs: Any) -> Any:
        """Give the bin of each input, or encode the bins as `output_mode` says.

        Parameters
        ----------
        inputs : array_like, Ragged or SparseTensor
            Strings, numbers or bools, in any shape. Python's floats are first rounded to float32,
            as in Keras.

        Returns
        -------
        numpy.ndarray, Ragged or SparseTensor
            The bins, arranged as the inputs are; or vectors of length `num_bins`.

        Raises
        ------
        InvalidArgumentError
            If `mask_value` is a string and the inputs are numbers, or the reverse; or if the
            inputs mix bools and other numbers.
        """
        return self._encode(self._bins(inputs))

    def _call_by_row(self, column: Any) -> Any:
        bins = self._bins(column)
        require_column(getattr(bins, "shape", None))
        return bins if self.output_mode == "int" else self._encode(as_samples(bins))

    def _encode(self, bins: Any) -> Any:
        if self.output_mode == "int":
            return bins
        shape = bins.shape if isinstance(bins, np.ndarray | TensorSpec) else None
        if self.output_mode == "one_hot" and shape and len(shape) > 2 and shape[-2:] == (1, 1):
            # Keras drops a last axis of 1 here, and another as it encodes.
            bins = TensorSpec(shape[:-1], bins.dtype) if is_inferring() else bins[..., 0]
        return Encoding(self.output_mode, self.num_bins, self.dtype, self.sparse).apply(bins)

    def _bins(self, inputs: Any) -> Any:
        dtype = self.dtype if self.output_mode == "int" else "int64"
        values, holder = unwrap(inputs, "inputs")
        is_text = isinstance(self.mask_value, str | bytes)
        column = read(values, dtypes.string if is_text else None, "inputs", Purpose.KERAS, True)
        if column.is_bools_and_nans:  # NaN is a null here, so the bools stay bools
            numbers = column.data._array
            column = column.replace(data=adopt(numbers == 1)).with_nulls(np.isnan(numbers))
        elif column.has_promoted_bools:
            raise InvalidArgumentError(
                "The inputs mix bools and other numbers. Among bools, True is hashed as 'true', "
                "but Keras hashes it as 1 among numbers. Hash the bools in a call of their own, "
                "or convert them with int()"
            )
        column = column.replace(holder=holder)
        if is_inferring():
            spec: Any = TensorSpec(column.data.shape, dtype)
            return column.spread(spec)
        bins = np.empty(column.data.shape, dtype)
        if bins.size and (column.nulls is None or not column.nulls.all()):  # nulls have no dtype
            bins[...] = self._bins_of(self._as_in_keras(column), self.mask_value)
        if (integers := integers_among_floats(column, "inputs")) is not None:
            bins[column.unfit] = self._bins_of(integers, self.mask_value)
        if column.nulls is not None:
            # Nulls share NaN's bin: a batch of only missing strings often arrives as float NaN.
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
