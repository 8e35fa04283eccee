"""Embedding and EmbeddingBag: PyTorch modules that keep their rows in a mapkit embedding."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import torch

from mapkit._base import dtypes
from mapkit._base.dtypes import Array, DTypeLike, KeyDTypeLike
from mapkit._base.messages import format_value
from mapkit._embedding import interface
from mapkit._embedding.interface import Padding, Pooling, check_bags, key_layout, splits_of
from mapkit._inputs.column import Column
from mapkit._inputs.purpose import Purpose
from mapkit._inputs.ragged import Ragged, as_ragged, is_ragged
from mapkit._inputs.reading import opened, require_aligned
from mapkit._lookup.base import Table
from mapkit._lookup.inputs import read_keys
from mapkit._lookup.layout import INT64, ColumnsLayout
from mapkit._lookup.names import Matcher
from mapkit._native.embedding.row_math import are_splits
from mapkit._stores.reading import Request
from mapkit.errors import InvalidArgumentError
from mapkit.torch._base import EmbeddingModule, is_plain_tensor
from mapkit.torch._compat import outside_the_graph
from mapkit.torch._tables import float_dtype, new_table, padding_of, with_padding


class _OneTable(EmbeddingModule):
    """What Embedding and EmbeddingBag share."""

    table: interface.Embedding
    _padding: Padding | None = None  # set if `from_table` was given a padding_idx

    def _init_from_table(
        self, table: interface.Embedding, device: Any = None, dtype: torch.dtype | None = None
    ) -> None:
        torch.nn.Module.__init__(self)
        self.table = table
        self._set_up(device, dtype)

    def _attach(self, like: torch.Tensor) -> None:
        super()._attach(like)
        # The compiler cannot look inside a table. With columns, a tensor's last axis is one key.
        keys, self._dim = key_layout(self.table), self.table.dim
        self._takes_tensors = not isinstance(keys, ColumnsLayout)
        self._takes_ids = keys.dtype is dtypes.int64 and keys.is_plain

    def _init_from_settings(
        self, dim: int, key_dtype: Any, padding_idx: Any, device: Any, dtype: Any, settings: Any
    ) -> None:
        if type(key_dtype) is int or "sparse" in settings:
            raise InvalidArgumentError(
                "A mapkit module has no fixed number of rows, and its gradient is always sparse. "
                f"Leave those arguments out, as in {type(self).__name__}(64)"
            )
        table = new_table(dim, key_dtype, dtype := float_dtype(dtype), settings)
        self._init_from_table(with_padding(table, padding_of(table, padding_idx)), device, dtype)

    @classmethod
    def from_table(
        cls, table: interface.Embedding, *, padding_idx: Any = None, rows_in_state_dict: bool = True
    ) -> Self:
        """Make a module that shares an existing embedding.

        Parameters
        ----------
        table : mapkit.Embedding
            The embedding, which is not copied.
        padding_idx : key, optional
            The key that marks padding. The default is the table's `padding_key`.
        rows_in_state_dict : bool, default True
            False leaves the rows out of `state_dict`, because you save them apart. A sharded table
            needs that.

        Returns
        -------
        Embedding
            A module whose `table` is `table`.

        Raises
        ------
        InvalidArgumentError
            If `table` is not a mapkit embedding, or has another padding key.
        """
        if not isinstance(table, interface.Embedding):
            raise InvalidArgumentError(f"Expected a mapkit embedding, got {type(table).__name__}")
        self = cls.__new__(cls)
        self._init_from_table(table)
        self._set_rows_in_state_dict(rows_in_state_dict)
        if padding_idx is not None:
            self._padding = padding_of(table, padding_idx)
        return self

    @property
    def embedding_dim(self) -> int:
        """The length of each row."""
        return self.table.dim

    @property
    def num_embeddings(self) -> int:
        """The number of keys that have a row now."""
        return len(self.table)

    @property
    def padding_idx(self) -> Any:
        """The key that marks padding, or None."""
        padding = self._padding or interface.padding_of(self.table)
        return padding and padding.key

    def _distinct_tables(self) -> list[interface.Embedding]:
        return [self.table]

    def _request(self, column: Any, splits: Any, weights: Any, admit: bool) -> list[list[Request]]:
        padding = self._padding or interface.padding_of(self.table)
        weights = weights.detach() if isinstance(weights, torch.Tensor) else weights
        return [[interface.request_of(self.table, column, splits, weights, padding, admit)]]


class Embedding(_OneTable):
    """An embedding module like `torch.nn.Embedding`, keyed by arbitrary ids or strings.

    New keys get rows only in training mode with gradients enabled; otherwise they read as zeros.
    Whichever torch optimizer holds its parameter steps the rows: by that optimizer's rule, unless
    the module has an `optimizer` of its own.

    Parameters
    ----------
    dim : int
        The length of each row.
    key_dtype : dtype, default int64
        The dtype of the keys, such as `mk.int64` or `str`.
    padding_idx : key, optional
        The key that marks padding. Like a null, it reads as zeros, gets no row and no gradient.
    device : torch.device, optional
        The device of the results. The rows stay in host memory.
    dtype : torch.dtype, optional
        The float dtype of the results; by default, torch's. Rows are stored as float64 if this is
        float64, and otherwise as float32.
    **settings
        The keyword arguments of `mapkit.Embedding`.

    Attributes
    ----------
    table : mapkit.Embedding
        The embedding that holds the rows.

    Raises
    ------
    InvalidArgumentError
        If a dtype is not supported, or `dim` or a setting is out of range.

    Examples
    --------
    >>> module = mk.torch.Embedding(4, str)
    >>> module(["cat", "dog", "cat"]).shape
    torch.Size([3, 4])
    >>> module.num_embeddings
    2
    """

    def __init__(
        self,
        dim: int,
        key_dtype: KeyDTypeLike | torch.dtype = dtypes.int64,
        *,
        padding_idx: Any = None,
        device: Any = None,
        dtype: DTypeLike | torch.dtype | None = None,
        **settings: Any,
    ) -> None:
        self._init_from_settings(dim, key_dtype, padding_idx, device, dtype, settings)

    def forward(self, input: Any, *, admit: bool = True) -> torch.Tensor:
        """Look up the row of each key.

        Parameters
        ----------
        input : torch.Tensor or array_like
            Keys, of any shape, or in ragged rows.
        admit : bool, default True
            With False the rows still learn, but no key is added, counted or marked as used.

        Returns
        -------
        torch.Tensor
            The rows, in the shape of `input` with a last axis of size `dim`. Ragged rows give a
            jagged tensor.

        Raises
        ------
        InvalidArgumentError
            If the keys do not convert to the key dtype.
        """
        if is_plain_tensor(input):
            return self._look_up(input, None, None, admit)
        is_tensor = isinstance(input, torch.Tensor)
        if is_tensor and input.layout == torch.jagged and input.lengths() is None:
            if (
                any(type(length) is not int for length in input.shape[2:])
                and not input.is_contiguous()
            ):
                raise InvalidArgumentError(
                    "Jagged ids must be ragged in axis 1; transpose them back"
                )
            offsets = input.offsets()  # reused, so that the result's shape matches the input's
            return torch.nested.nested_tensor_from_jagged(
                self._look_up(input.values(), None, None, admit), offsets
            )
        return outside_the_graph(self._look_up_other, input, admit)

    def _look_up_other(self, input: Any, admit: bool) -> torch.Tensor:
        if not is_ragged(input := opened(input)):
            return self._look_up(input, None, None, admit)
        rows = input if isinstance(input, Ragged) else read_input(self.table, input).holder
        if not isinstance(rows, Ragged):  # each list is one key of several columns
            return self._look_up(input, None, None, admit)
        offsets = torch.from_numpy(rows.row_splits.copy()).to(self._like.device)
        return torch.nested.nested_tensor_from_jagged(
            self._look_up(rows, None, None, admit), offsets
        )

    def _graph_inputs(
        self, input: Any, offsets: Any
    ) -> tuple[list[torch.Tensor], list[int]] | None:
        is_scalars = is_plain_tensor(input) and self._takes_tensors
        return ([input], [*input.shape, self._dim]) if is_scalars else None

    def _make_requests(
        self, input: Any, offsets: Any, weights: Any, admit: Sequence[bool]
    ) -> tuple[list[list[Request]], tuple[int, ...]]:
        if self._takes_ids and is_ids(input) and self.padding_idx is None:
            return [[Request(input.numpy(force=True))]], (*input.shape, self._dim)
        column = read_input(self.table, input, admit[0])
        splits_of(column, None)  # refuses a sparse tensor
        return self._request(column, None, None, admit[0]), (*column.data.shape, self.table.dim)


class EmbeddingBag(_OneTable):
    """A pooled embedding like `torch.nn.EmbeddingBag`, keyed by arbitrary ids or strings.

    It admits keys and is trained as `mapkit.torch.Embedding` is.

    Parameters
    ----------
    dim : int
        The length of each row.
    key_dtype : dtype, default int64
        The dtype of the keys, such as `mk.int64` or `str`.
    mode : {"mean", "sum", "sqrtn", "max"}, default "mean"
        How the rows of a bag are combined.
    include_last_offset : bool, default False
        Whether `offsets` ends with the number of keys, as in `torch.nn.EmbeddingBag`.
    padding_idx : key, optional
        The key that marks padding. Like a null, it reads as zeros, gets no row and no gradient,
        and does not count in a bag.
    device : torch.device, optional
        The device of the results. The rows stay in host memory.
    dtype : torch.dtype, optional
        The float dtype of the results; by default, torch's. Rows are stored as float64 if this is
        float64, and otherwise as float32.
    **settings
        The keyword arguments of `mapkit.Embedding`.

    Attributes
    ----------
    table : mapkit.Embedding
        The embedding that holds the rows.

    Raises
    ------
    InvalidArgumentError
        If `mode` or a dtype is not supported, or `dim` or a setting is out of range.

    Examples
    --------
    >>> bag = mk.torch.EmbeddingBag(4, str, mode="sum")
    >>> bag([["good", "film"], ["dull"]]).shape
    torch.Size([2, 4])
    """

    mode: str
    include_last_offset: bool

    def __init__(
        self,
        dim: int,
        key_dtype: KeyDTypeLike | torch.dtype = dtypes.int64,
        *,
        mode: Pooling = "mean",
        include_last_offset: bool = False,
        padding_idx: Any = None,
        device: Any = None,
        dtype: DTypeLike | torch.dtype | None = None,
        **settings: Any,
    ) -> None:
        self._init_from_settings(dim, key_dtype, padding_idx, device, dtype, settings)
        self._set_mode(mode, include_last_offset)

    @classmethod
    def from_table(
        cls,
        table: interface.Embedding,
        *,
        mode: Pooling = "mean",
        include_last_offset: bool = False,
        padding_idx: Any = None,
        rows_in_state_dict: bool = True,
    ) -> Self:
        """Make a module that shares an existing embedding.

        Parameters
        ----------
        table : mapkit.Embedding
            The embedding, which is not copied.
        mode : {"mean", "sum", "sqrtn", "max"}, default "mean"
            How the rows of a bag are combined.
        include_last_offset : bool, default False
            Whether `offsets` ends with the number of keys, as in `torch.nn.EmbeddingBag`.
        padding_idx : key, optional
            The key that marks padding. The default is the table's `padding_key`.
        rows_in_state_dict : bool, default True
            False leaves the rows out of `state_dict`, because you save them apart. A sharded table
            needs that.

        Returns
        -------
        EmbeddingBag
            A module whose `table` is `table`.

        Raises
        ------
        InvalidArgumentError
            If `table` is not a mapkit embedding, or `mode` is unknown.
        """
        self = super().from_table(
            table, padding_idx=padding_idx, rows_in_state_dict=rows_in_state_dict
        )
        self._set_mode(mode, include_last_offset)
        return self

    def _set_mode(self, mode: str, include_last_offset: bool) -> None:
        self.mode, self.include_last_offset = check_mode(mode), include_last_offset

    def extra_repr(self) -> str:
        """Describe the table and the mode, for the module's repr."""
        return f"{self.table!r}, mode={self.mode!r}"

    def forward(
        self, input: Any, offsets: Any = None, per_sample_weights: Any = None, *, admit: bool = True
    ) -> torch.Tensor:
        """Look up bags of keys, and combine the rows of each bag.

        Parameters
        ----------
        input : torch.Tensor or array_like
            A matrix with a bag in each row; a list of bags, other ragged rows or a
            `mapkit.SparseTensor`; or a vector of keys with `offsets`.
        offsets : torch.Tensor or array_like of int, optional
            The position in `input` at which each bag starts.
        per_sample_weights : torch.Tensor or array_like, optional
            A weight for each key, laid out as `input` is. Every mode but "max" accepts weights.
        admit : bool, default True
            With False the rows still learn, but no key is added, counted or marked as used.

        Returns
        -------
        torch.Tensor
            One row of size `dim` for each bag.

        Raises
        ------
        InvalidArgumentError
            If the keys do not convert to the key dtype, or the offsets or weights do not match
            `input`.

        Examples
        --------
        >>> bag = mk.torch.EmbeddingBag(4)
        >>> bag([7, 10**12, 7], offsets=[0, 2]).shape
        torch.Size([2, 4])
        """
        if is_plain_tensor(input):
            return self._look_up(input, offsets, per_sample_weights, admit)
        return outside_the_graph(self._look_up_other, input, offsets, per_sample_weights, admit)

    def _look_up_other(self, input: Any, offsets: Any, weights: Any, admit: bool) -> torch.Tensor:
        input, weights = interface.without_sparse(input, weights, "per_sample_weights")
        require_aligned(input := opened(input), weights)
        if offsets is None and interface.is_rows(key_layout(self.table), input):
            input = as_ragged(input, "keys", Purpose.KEYS)
            weights = list(weights.unbind()) if getattr(weights, "is_nested", False) else weights
            weights = interface.flat_weights(
                opened(weights), input.row_splits, "per_sample_weights", torch.cat
            )
        return self._look_up(input, offsets, weights, admit)

    def _graph_inputs(
        self, input: Any, offsets: Any
    ) -> tuple[list[torch.Tensor], list[int]] | None:
        if not (is_plain_tensor(input) and self._takes_tensors and input.ndim > 0):
            return None
        if offsets is None:
            return [input], [input.shape[0], self._dim]
        return [input], [offsets.numel() - int(self.include_last_offset), self._dim]

    def _make_requests(
        self, input: Any, offsets: Any, weights: Any, admit: Sequence[bool]
    ) -> tuple[list[list[Request]], tuple[int, ...]]:
        column = read_input(self.table, input, admit[0])
        shape, splits = column.data.shape, splits_of(column, offsets)
        if weights is not None and self.mode == "max":
            check_bags(None, None, [1.0], self.mode)  # raises: "max" takes no weights
        if (
            splits is None
            and not isinstance(input, torch.Tensor)
            and interface.is_null_bags(column)
        ):
            splits, weights = np.arange(shape[0] + 1), None
        if len(shape) != (2 if splits is None else 1):
            raise InvalidArgumentError(
                f"input must be a matrix, or a vector with offsets; got shape {shape} "
                f"{'without' if offsets is None else 'with'} offsets"
            )
        if weights is not None and column.holder is None and tuple(np.shape(weights)) != shape:
            raise InvalidArgumentError(
                f"per_sample_weights must be {shape}, as input is; got {tuple(np.shape(weights))}"
            )
        if offsets is not None:
            splits = self._splits(INT64.storable(offsets, "offsets", Purpose.OP).numpy(), shape[0])
        count = shape[0] if splits is None else len(splits) - 1
        requests = self._request(column, shape[1] if splits is None else splits, weights, admit[0])
        return requests, (count, self.table.dim)

    def _splits(self, offsets: Array, count: int) -> Array:
        is_complete = self.include_last_offset or offsets.ndim != 1
        splits = offsets if is_complete else np.concatenate([offsets, [count]])
        if not are_splits(splits, count):
            _check_offsets(offsets, splits, count)
        return splits


def read_input(table: Table, keys: Any, admit: bool = False) -> Column:
    """Convert a module's input to a Column of keys.

    Whole floats count as integer ids, since pandas stores an integer column with nulls as floats.
    A torch tensor of floats gets no such allowance.
    """
    layout, matcher = key_layout(table), Matcher(interface.names_of(table))
    if isinstance(keys, torch.Tensor) and not keys.is_nested:
        if is_ids(keys):
            keys = keys.numpy(force=True)
        elif keys.is_floating_point():
            return layout.read(keys.detach(), "keys", Purpose.OP, "keys")
    with matcher if admit else contextlib.nullcontext():
        return read_keys(layout, keys, matcher)


def is_ids(keys: Any) -> bool:
    """Whether these are int64 keys that need no conversion."""
    return type(keys) is torch.Tensor and keys.dtype is torch.int64 and not keys.is_nested


def check_mode(mode: str) -> str:
    check_bags(None, None, 1.0, mode)
    return "mean" if mode is None else mode


def _check_offsets(offsets: Array, splits: Array, count: int) -> None:
    try:
        check_bags(count, splits, 1.0, "sum")
    except InvalidArgumentError as error:
        raise InvalidArgumentError(
            f"offsets {format_value(offsets)} do not cut {count} keys into bags; as splits, {error}"
        ) from None
