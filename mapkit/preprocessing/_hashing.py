"""The layer that gives ids by hashing alone."""

from __future__ import annotations

from typing import Any

import numpy as np

from mapkit._base import attrs, dtypes
from mapkit._base.dtypes import Array, DTypeLike, kind_of
from mapkit._base.memory_errors import translates_memory_errors
from mapkit._inputs.batch import Batch
from mapkit._inputs.convert import constant, read
from mapkit._lookup.inputs import unwrap
from mapkit._native.tensor import Tensor, adopt
from mapkit._tensor.inference import TensorSpec, is_inferring
from mapkit.errors import InvalidArgumentError
from mapkit.preprocessing._layer import Layer, read_count
from mapkit.preprocessing._tokens import buckets_of, is_token, truncated


@translates_memory_errors
class Hashing(Layer):
    """Hash strings or numbers into a fixed number of bins, as `keras.layers.Hashing` does.

    Call the layer on a batch to get its ids. An integer is hashed as its decimal text, and a float
    as its integer part. A null gets the bin of the empty string.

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
        values, rows = unwrap(inputs)
        batch = read(values, None, "inputs", by_category=True)._replace(rows=rows)
        if is_inferring():
            spec: Any = TensorSpec(batch.tensor.shape, self.dtype)
            return batch.spread(spec)
        bins = np.empty(batch.tensor.shape, self.dtype)
        # Inputs that are empty or all null may have no dtype of their own.
        if bins.size and (batch.absent is None or not batch.absent.all()):
            bins[...] = self._bins_of(self._as_in_keras(batch), self.mask_value)
        if batch.absent is not None:
            mask = self.mask_value if isinstance(self.mask_value, str | bytes) else None
            bins[batch.absent] = self._bins_of(constant(""), mask)
        return batch.spread(bins)

    def _as_in_keras(self, batch: Batch) -> Tensor:
        tensor: Tensor = batch.tensor
        is_string = tensor.dtype is dtypes.string
        if not is_string and not dtypes.is_numeric(tensor.dtype):
            raise InvalidArgumentError(f"The inputs are {tensor.dtype}, not strings or numbers")
        if self.mask_value is not None and isinstance(self.mask_value, str | bytes) != is_string:
            raise InvalidArgumentError(
                f"The inputs are {'strings' if is_string else tensor.dtype}, "
                f"but mask_value is {self.mask_value!r:.80}"
            )
        if kind_of(tensor.dtype) == "f" and batch.source is not None and batch.source.is_python:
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
