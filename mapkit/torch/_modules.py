"""The modules. Their rows are in a mapkit embedding, and their gradients wait beside it."""

import itertools
from typing import Any, Self

import numpy as np
import torch
from torch.autograd.function import once_differentiable

import mapkit as mk
from mapkit._dtypes import Array, DTypeLike
from mapkit._embedding.gradient import Read
from mapkit._embedding.reading import Trainable
from mapkit._lookup.layout import Layout
from mapkit.errors import InvalidArgumentError
from mapkit.generated import trainable as ops
from mapkit.torch._checkpoint import load_tensors, to_tensors
from mapkit.torch._pending import Pending

_INDICES = Layout(mk.int64)


class _Find(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        anchor: torch.Tensor,
        weights: torch.Tensor | None,
        module: "_Keyed",
        read: Read,
        admit: bool,
    ) -> torch.Tensor:
        weights_learn = weights is not None and weights.requires_grad
        found, ctx.rows = module.table._find_for_backward(read, admit, weights_learn)
        ctx.pending, ctx.read = module._pending, read.kept()
        if weights is not None:
            ctx.weights_form = weights.shape, weights.device, weights.dtype
        return torch.from_numpy(found._array)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, gradient: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        array, slopes = gradient.numpy(force=True), None
        if ctx.needs_input_grad[0]:
            ctx.pending.add(ctx.read.rows_gradient(array))
        if ctx.needs_input_grad[1]:
            shape, device, dtype = ctx.weights_form
            slopes = torch.from_numpy(ctx.read.weights_gradient(ctx.rows, array)._array)
            slopes = slopes.reshape(shape).to(device, dtype)
        return None, slopes, None, None, None


class _Keyed(torch.nn.Module):
    table: Trainable

    def _hold(self, table: Trainable, device: Any = None, dtype: torch.dtype | None = None) -> None:
        torch.nn.Module.__init__(self)
        self.table, self._pending = table, Pending()
        # Holds nothing. It draws autograd here, and follows .to() and requires_grad_().
        dtype = dtype or getattr(torch, table.dtype.name)
        self.anchor = torch.nn.Parameter(torch.empty(0, device=device, dtype=dtype))

    def _make(
        self, dim: int, key_dtype: Any, device: Any, dtype: Any, settings: dict[str, Any]
    ) -> None:
        if isinstance(key_dtype, torch.dtype):
            key_dtype = str(key_dtype).removeprefix("torch.")
        if not isinstance(dtype, torch.dtype | None):
            dtype = getattr(torch, Layout.of(dtype, "dtype").name, dtype)
        dtype = torch.get_default_dtype() if dtype is None else dtype
        if not getattr(dtype, "is_floating_point", False):
            raise InvalidArgumentError(f"An embedding's dtype must be a float, got {dtype}")
        stored = mk.float64 if dtype == torch.float64 else mk.float32
        self._hold(mk.Embedding(dim, key_dtype, dtype=stored, **settings), device, dtype)

    @classmethod
    def _around(cls, table: Trainable) -> Self:
        if not isinstance(table, Trainable):
            raise InvalidArgumentError(f"Expected a mapkit embedding, got {type(table).__name__}")
        self = cls.__new__(cls)
        self._hold(table)
        return self

    @property
    def embedding_dim(self) -> int:
        return self.table.dim

    @property
    def num_embeddings(self) -> int:
        return len(self.table)  # type: ignore[arg-type]

    def extra_repr(self) -> str:
        return repr(self.table)

    def zero_grad(self, set_to_none: bool = True) -> None:
        self._pending.clear()

    def _rows(
        self, keys: Any, row_splits: Any = None, mode: str = "sum", weights: Any = None
    ) -> torch.Tensor:
        table, anchor = self.table, self.anchor
        learns = torch.is_grad_enabled() and anchor.requires_grad
        factors = weights if isinstance(weights, torch.Tensor) else None
        if isinstance(weights, torch.Tensor | np.ndarray):
            weights = weights.reshape(-1)
        if learns or (torch.is_grad_enabled() and factors is not None and factors.requires_grad):
            self._pending.note_forward()
            read = table._read(table._keys.storable(keys, "input"), row_splits, mode, weights)
            found: torch.Tensor = _Find.apply(anchor, factors, self, read, learns and self.training)
        else:
            found = torch.from_numpy(
                table.lookup(keys, row_splits=row_splits, mode=mode, weights=weights)
            )
        return found.to(anchor.device, anchor.dtype)

    def _save_to_state_dict(self, destination: Any, prefix: str, keep_vars: bool) -> None:
        super()._save_to_state_dict(destination, prefix, keep_vars)
        del destination[f"{prefix}anchor"]
        if isinstance(self.table, mk.Embedding):
            destination.update({f"{prefix}table.{k}": v for k, v in to_tensors(self.table).items()})

    def _load_from_state_dict(
        self,
        state_dict: dict[str, Any],
        prefix: str,
        local_metadata: Any,
        strict: bool,
        missing_keys: list[str],
        unexpected_keys: list[str],
        error_msgs: list[str],
    ) -> None:
        start = f"{prefix}table."
        names = [name for name in state_dict if name.startswith(start)]
        if isinstance(self.table, mk.Embedding):
            tensors = {name.removeprefix(start): state_dict[name] for name in names}
            state_dict = {name: each for name, each in state_dict.items() if name not in names}
            try:
                if "settings" in tensors:
                    load_tensors(self.table, tensors)
                    self._pending.clear()
                else:
                    missing_keys.append(f"{start}settings")
            except (ValueError, LookupError, TypeError, AttributeError, OSError) as error:
                error_msgs.append(f"Cannot load {start[:-1]}: {error}")
        rest = {**state_dict, f"{prefix}anchor": self.anchor}
        super()._load_from_state_dict(
            rest, prefix, local_metadata, strict, missing_keys, unexpected_keys, error_msgs
        )


class Embedding(_Keyed):
    """As `nn.Embedding`, for any ids or strings. `settings` are those of `mapkit.Embedding`.

    It admits new keys only while training with gradients on. A SparseOptimizer steps it.
    """

    def __init__(
        self,
        dim: int,
        key_dtype: DTypeLike | torch.dtype = mk.int64,
        *,
        device: Any = None,
        dtype: DTypeLike | torch.dtype | None = None,
        **settings: Any,
    ) -> None:
        self._make(dim, key_dtype, device, dtype, settings)

    @classmethod
    def from_table(cls, table: Trainable) -> Self:
        """A module around an embedding that exists already."""
        return cls._around(table)

    def forward(self, input: Any) -> torch.Tensor:
        return self._rows(input)


class EmbeddingBag(_Keyed):
    """As `nn.EmbeddingBag`, and otherwise as Embedding. The modes are "sum", "mean" and "sqrtn"."""

    def __init__(
        self,
        dim: int,
        key_dtype: DTypeLike | torch.dtype = mk.int64,
        *,
        mode: str = "mean",
        include_last_offset: bool = False,
        device: Any = None,
        dtype: DTypeLike | torch.dtype | None = None,
        **settings: Any,
    ) -> None:
        self._make(dim, key_dtype, device, dtype, settings)
        self._set_mode(mode, include_last_offset)

    @classmethod
    def from_table(
        cls, table: Trainable, *, mode: str = "mean", include_last_offset: bool = False
    ) -> Self:
        """A module around an embedding that exists already."""
        self = cls._around(table)
        self._set_mode(mode, include_last_offset)
        return self

    def _set_mode(self, mode: str, include_last_offset: bool) -> None:
        anything = (
            mk.TensorSpec(None, each) for each in (mk.resource, mk.int64, mk.int64, mk.float32)
        )
        mk.eval_shape(ops.EmbeddingBags, *anything, mode)  # for the op's checks
        self.mode, self.include_last_offset = mode, include_last_offset

    def extra_repr(self) -> str:
        return f"{self.table!r}, mode={self.mode!r}"

    def forward(
        self, input: Any, offsets: Any = None, per_sample_weights: Any = None
    ) -> torch.Tensor:
        """Bags are the rows of a matrix, the lists in a list, or a vector cut at `offsets`."""
        weights = per_sample_weights
        if offsets is None and _is_nested(input):
            splits = np.cumsum([0, *map(len, input)])
            input = list(itertools.chain.from_iterable(input))
            weights = (
                list(itertools.chain.from_iterable(weights)) if _is_nested(weights) else weights
            )
            return self._rows(input, splits, self.mode, weights)
        input = (
            input
            if hasattr(input, "shape")
            else np.asarray(input, object)
            if offsets is None
            else input
        )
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
            weights = np.asarray(weights) if isinstance(weights, list | tuple) else weights
            return self._rows(
                input.reshape(-1), np.arange(shape[0] + 1) * shape[1], self.mode, weights
            )
        return self._rows(input, self._splits(offsets, shape[0]), self.mode, weights)

    def _splits(self, offsets: Any, count: int) -> Array:
        starts: Array = _INDICES.kept(offsets, "offsets")._array
        return starts if self.include_last_offset or starts.ndim != 1 else np.append(starts, count)


def _is_nested(value: Any) -> bool:
    return isinstance(value, list | tuple) and all(isinstance(bag, list | tuple) for bag in value)
