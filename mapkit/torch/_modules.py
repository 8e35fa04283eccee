"""Embedding and EmbeddingBag: PyTorch modules that keep their rows in a mapkit embedding."""

from __future__ import annotations

import itertools
from typing import Any, Self

import numpy as np
import torch

from mapkit._base import dtypes
from mapkit._base.dtypes import Array, DTypeLike, KeyDTypeLike
from mapkit._base.messages import show
from mapkit._embedding import embedding, training
from mapkit._lookup.layout import INT64, Layout
from mapkit._native.sequences import snapshot
from mapkit._tensor.inference import TensorSpec, validate
from mapkit._tensor.ragged import Ragged, is_jagged, is_list_column, ragged
from mapkit.errors import InvalidArgumentError
from mapkit.generated import trainable as ops
from mapkit.torch._autograd import find
from mapkit.torch._checkpoint import TableModule
from mapkit.torch._pending import Pending


class _EmbeddingModule(TableModule):
    """What Embedding and EmbeddingBag share: the table, its pending gradients and its state."""

    table: embedding.Embedding

    def _init_from_table(
        self, table: embedding.Embedding, device: Any = None, dtype: torch.dtype | None = None
    ) -> None:
        torch.nn.Module.__init__(self)
        self.table, self._pending = table, Pending()
        # An empty parameter, so that autograd calls this module's backward. It also follows .to()
        # and requires_grad_().
        dtype = dtype or getattr(torch, table.dtype.name)
        self.anchor = torch.nn.Parameter(torch.empty(0, device=device, dtype=dtype))

    def _init_from_settings(
        self, dim: int, key_dtype: Any, device: Any, dtype: Any, settings: dict[str, Any]
    ) -> None:
        if isinstance(key_dtype, torch.dtype):
            key_dtype = str(key_dtype).removeprefix("torch.")
        if not isinstance(dtype, torch.dtype | None):
            dtype = getattr(torch, Layout.of(dtype, "dtype").name, dtype)
        dtype = torch.get_default_dtype() if dtype is None else dtype
        if not getattr(dtype, "is_floating_point", False):
            raise InvalidArgumentError(f"An embedding's dtype must be a float, got {dtype}")
        stored = dtypes.float64 if dtype == torch.float64 else dtypes.float32
        self._init_from_table(
            embedding.Embedding(dim, key_dtype, dtype=stored, **settings), device, dtype
        )

    @classmethod
    def from_table(cls, table: embedding.Embedding) -> Self:
        """Make a module that shares an existing embedding.

        Parameters
        ----------
        table : mapkit.Embedding
            The embedding, which is not copied.

        Returns
        -------
        Embedding
            A module whose `table` is `table`.

        Raises
        ------
        InvalidArgumentError
            If `table` is not a mapkit embedding.
        """
        if not isinstance(table, embedding.Embedding):
            raise InvalidArgumentError(f"Expected a mapkit embedding, got {type(table).__name__}")
        self = cls.__new__(cls)
        self._init_from_table(table)
        return self

    @property
    def embedding_dim(self) -> int:
        """The length of each row."""
        return self.table.dim

    @property
    def num_embeddings(self) -> int:
        """The number of keys that have a row now."""
        return len(self.table)

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Drop the rows' pending gradients. A parent module's `zero_grad` does not do this.

        Parameters
        ----------
        set_to_none : bool, default True
            Ignored; accepted for compatibility with PyTorch.
        """
        self._pending.clear()

    def _look_up(
        self, keys: Any, row_splits: Any = None, mode: str = "mean", weights: Any = None
    ) -> torch.Tensor:
        table, anchor = self.table, self.anchor
        if isinstance(keys, torch.Tensor) and keys.is_floating_point():
            table._keys.query(keys)  # as in torch.nn, a tensor of floats is never taken for ids
        admit = self.training and anchor.requires_grad
        flat = weights.reshape(-1) if isinstance(weights, torch.Tensor | np.ndarray) else weights
        learns = anchor.requires_grad or getattr(weights, "requires_grad", False)
        if learns and torch.is_grad_enabled():
            lookup = training.Lookup(table, keys, row_splits, mode, flat, admit)
            if lookup.is_differentiable:
                self._pending.note_forward()
                found = find(lookup, anchor, weights, self._pending)
                return found.to(anchor.device, anchor.dtype)
        array = table.lookup(keys, row_splits=row_splits, mode=mode, weights=flat)
        return torch.from_numpy(array).to(anchor.device, anchor.dtype)

    def _save_to_state_dict(self, destination: Any, prefix: str, keep_vars: bool) -> None:
        super()._save_to_state_dict(destination, prefix, keep_vars)
        del destination[f"{prefix}anchor"]

    def _load_from_state_dict(
        self, state_dict: dict[str, Any], prefix: str, local_metadata: Any, *others: Any
    ) -> None:
        if self.anchor.is_meta and local_metadata.get("assign_to_params_buffers"):
            real = torch.empty_like(self.anchor, device="cpu")
            self.anchor = torch.nn.Parameter(real, self.anchor.requires_grad)
        rest = {**state_dict, f"{prefix}anchor": self.anchor}
        super()._load_from_state_dict(rest, prefix, local_metadata, *others)

    def _note_load(self) -> None:
        self._pending.clear()


class Embedding(_EmbeddingModule):
    """An embedding module like `torch.nn.Embedding`, keyed by arbitrary ids or strings.

    New keys get rows only in training mode with gradients enabled; otherwise they read as zeros.
    The rows are not among `parameters()`: train them with a `SparseOptimizer`.

    Parameters
    ----------
    dim : int
        The length of each row.
    key_dtype : dtype, default int64
        The dtype of the keys, such as `mk.int64` or `str`.
    device : torch.device, optional
        The device of the results. The rows stay in host memory.
    dtype : torch.dtype, optional
        The float dtype of the results; by default, torch's. Rows are stored as float64 if this is
        float64, and otherwise as float32.
    **settings
        The keyword arguments of `mapkit.Embedding`. `optimizer` is required.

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
    >>> module = mk.torch.Embedding(4, str, optimizer=mk.optimizers.SGD(0.1))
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
        device: Any = None,
        dtype: DTypeLike | torch.dtype | None = None,
        **settings: Any,
    ) -> None:
        self._init_from_settings(dim, key_dtype, device, dtype, settings)

    def forward(self, input: Any) -> torch.Tensor:
        """Look up the row of each key.

        Parameters
        ----------
        input : torch.Tensor or array_like
            Keys, of any shape.

        Returns
        -------
        torch.Tensor
            The rows, in the shape of `input` with a last axis of size `dim`.

        Raises
        ------
        InvalidArgumentError
            If the keys do not convert to the key dtype.
        """
        return self._look_up(input)


class EmbeddingBag(_EmbeddingModule):
    """A pooled embedding like `torch.nn.EmbeddingBag`, keyed by arbitrary ids or strings.

    It admits keys and is trained as `mapkit.torch.Embedding` is.

    Parameters
    ----------
    dim : int
        The length of each row.
    key_dtype : dtype, default int64
        The dtype of the keys, such as `mk.int64` or `str`.
    mode : {"mean", "sum", "sqrtn"}, default "mean"
        How the rows of a bag are combined.
    include_last_offset : bool, default False
        Whether `offsets` ends with the number of keys, as in `torch.nn.EmbeddingBag`.
    device : torch.device, optional
        The device of the results. The rows stay in host memory.
    dtype : torch.dtype, optional
        The float dtype of the results; by default, torch's. Rows are stored as float64 if this is
        float64, and otherwise as float32.
    **settings
        The keyword arguments of `mapkit.Embedding`. `optimizer` is required.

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
    >>> bag = mk.torch.EmbeddingBag(4, str, mode="sum", optimizer=mk.optimizers.SGD(0.1))
    >>> bag([["good", "film"], ["dull"]]).shape
    torch.Size([2, 4])
    """

    def __init__(
        self,
        dim: int,
        key_dtype: KeyDTypeLike | torch.dtype = dtypes.int64,
        *,
        mode: str = "mean",
        include_last_offset: bool = False,
        device: Any = None,
        dtype: DTypeLike | torch.dtype | None = None,
        **settings: Any,
    ) -> None:
        self._init_from_settings(dim, key_dtype, device, dtype, settings)
        self._set_mode(mode, include_last_offset)

    @classmethod
    def from_table(
        cls, table: embedding.Embedding, *, mode: str = "mean", include_last_offset: bool = False
    ) -> Self:
        """Make a module that shares an existing embedding.

        Parameters
        ----------
        table : mapkit.Embedding
            The embedding, which is not copied.
        mode : {"mean", "sum", "sqrtn"}, default "mean"
            How the rows of a bag are combined.
        include_last_offset : bool, default False
            Whether `offsets` ends with the number of keys, as in `torch.nn.EmbeddingBag`.

        Returns
        -------
        EmbeddingBag
            A module whose `table` is `table`.

        Raises
        ------
        InvalidArgumentError
            If `table` is not a mapkit embedding, or `mode` is unknown.
        """
        self = super().from_table(table)
        self._set_mode(mode, include_last_offset)
        return self

    def _set_mode(self, mode: str, include_last_offset: bool) -> None:
        anything = TensorSpec(None, dtypes.int64)
        _check_bags(anything, anything, mode)
        self.mode, self.include_last_offset = mode, include_last_offset

    def extra_repr(self) -> str:
        """Describe the table and the mode, for the module's repr."""
        return f"{self.table!r}, mode={self.mode!r}"

    def forward(
        self, input: Any, offsets: Any = None, per_sample_weights: Any = None
    ) -> torch.Tensor:
        """Look up bags of keys, and combine the rows of each bag.

        Parameters
        ----------
        input : torch.Tensor or array_like
            A matrix with a bag in each row; a list of bags, or other ragged rows; or a vector of
            keys with `offsets`.
        offsets : torch.Tensor or array_like of int, optional
            The position in `input` at which each bag starts.
        per_sample_weights : torch.Tensor or array_like, optional
            A weight for each key, laid out as `input` is. Every mode accepts weights.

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
        >>> bag = mk.torch.EmbeddingBag(4, optimizer=mk.optimizers.SGD(0.1))
        >>> bag([7, 10**12, 7], offsets=[0, 2]).shape
        torch.Size([2, 4])
        """
        weights = per_sample_weights
        if offsets is None and (
            isinstance(input, Ragged) or is_jagged(input) or is_list_column(input)
        ):
            return self._look_up(ragged(input), None, self.mode, weights)
        if offsets is None and _is_nested(input):
            return self._bags_of_lists(input, weights)
        if offsets is None and not hasattr(input, "reshape"):  # a list or a frame
            input = np.asarray(snapshot(input), object)
        shape = tuple(input.shape) if hasattr(input, "shape") else (len(input),)
        if len(shape) != (2 if offsets is None else 1):
            raise InvalidArgumentError(
                f"input must be a matrix, or a vector with offsets; got shape {shape} "
                f"with{'out' * (offsets is None)} offsets"
            )
        if weights is not None and tuple(np.shape(weights)) != shape:
            raise InvalidArgumentError(
                f"per_sample_weights must be {shape}, as input is; got {tuple(np.shape(weights))}"
            )
        if offsets is None:
            if isinstance(weights, list | tuple):
                weights = np.asarray(snapshot(weights))
            return self._look_up(
                input.reshape(-1), np.arange(shape[0] + 1) * shape[1], self.mode, weights
            )
        return self._bags_at_offsets(input, shape[0], offsets, weights)

    def _bags_of_lists(self, bags: Any, weights: Any) -> torch.Tensor:
        lengths = [*map(len, bags)]
        has_bags = _is_nested(weights) or getattr(weights, "ndim", 1) > 1
        if has_bags and [*map(len, weights)] != lengths:
            raise InvalidArgumentError("per_sample_weights must be cut into bags as input is")
        lists = [bag.tolist() if hasattr(bag, "tolist") else bag for bag in bags]
        keys = list(itertools.chain.from_iterable(lists))
        weights = _concatenate_weights(weights) if _is_nested(weights) else weights
        return self._look_up(keys, np.cumsum([0, *lengths]), self.mode, weights)

    def _bags_at_offsets(self, keys: Any, count: int, offsets: Any, weights: Any) -> torch.Tensor:
        starts: Array = INT64.kept(offsets, "offsets")._array
        is_complete = self.include_last_offset or starts.ndim != 1
        splits = starts if is_complete else np.append(starts, count)
        try:
            return self._look_up(keys, splits, self.mode, weights)
        except InvalidArgumentError:
            # If the offsets were the cause, say so. The op's message calls them row splits.
            _check_offsets(starts, splits, count)
            raise


def _check_offsets(offsets: Array, splits: Array, count: int) -> None:
    try:
        _check_bags(TensorSpec([count], dtypes.int64), splits, "sum")
    except InvalidArgumentError as error:
        raise InvalidArgumentError(
            f"offsets {show(offsets)} do not cut {count} keys into bags; as splits, {error}"
        ) from None


def _check_bags(keys: Any, splits: Any, mode: str) -> None:
    """Run the argument checks of the EmbeddingBags op, which need no real table."""
    validate(ops.EmbeddingBags, TensorSpec((), dtypes.resource), keys, splits, 1.0, mode)


def _is_vector(value: Any) -> bool:
    return isinstance(value, list | tuple) or getattr(value, "ndim", 0) == 1


def _is_nested(value: Any) -> bool:
    return isinstance(value, list | tuple) and all(map(_is_vector, value))


def _concatenate_weights(weights: Any) -> Any:
    if weights and all(isinstance(bag, torch.Tensor) for bag in weights):
        return torch.cat(list(weights))
    return list(itertools.chain.from_iterable(weights))
