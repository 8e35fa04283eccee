"""The frozen forms of Lookup and the embeddings. Each takes the live arguments, but only tensors.

They take `admit` and ignore it, since a model may pass it.
"""

from typing import Any, NoReturn

import torch

from mapkit.errors import InvalidArgumentError, UnimplementedError
from mapkit.torch._features import feature_of, refuse_inverse_indices
from mapkit.torch._frozen.bags import Bags, EqualBags, SplitBags, checked_splits, combine
from mapkit.torch._frozen.fingerprint import DecimalBuckets
from mapkit.torch._frozen.inputs import as_integers, as_tensor, cast, differ, for_each_key, signed
from mapkit.torch._frozen.table import FrozenTable


class FrozenModule(torch.nn.Module):
    def __prepare_scriptable__(self) -> NoReturn:
        raise UnimplementedError(
            "torch.jit.script cannot compile a frozen module; use torch.export or torch.jit.trace"
        )


class FrozenLookup(FrozenModule):
    def __init__(self, table: FrozenTable, dtype: torch.dtype) -> None:
        super().__init__()
        self.table, self._dtype = table, dtype

    def forward(self, input: Any) -> torch.Tensor:
        return for_each_key(
            self._values, as_integers(input, "input", self.table.sorted_keys.device)
        )

    def _values(self, keys: torch.Tensor) -> torch.Tensor:
        values = self.table.values_at(self.table.find(keys.reshape(-1)))
        return cast(values, self._dtype).view((*keys.shape, *values.shape[1:]))


class FrozenBucketLookup(FrozenLookup):
    """The frozen Lookup of a StaticVocabularyTable, which hashes unknown keys to buckets."""

    def __init__(self, table: FrozenTable, buckets: int) -> None:
        super().__init__(table, torch.int64)
        self.buckets = DecimalBuckets(buckets, table.sorted_keys.device)

    def _values(self, keys: torch.Tensor) -> torch.Tensor:
        table, flat = self.table, keys.reshape(-1)
        positions = table.find(flat)
        unknown = table.size + self.buckets(flat) if self.buckets.count > 1 else table.size
        ids = torch.where(positions < table.size, table.values_at(positions), unknown)
        return ids.view(keys.shape)


class _FrozenRows(FrozenModule):
    """What the embeddings share: a table, its padding, and the dtype of the results."""

    like: torch.Tensor  # an empty buffer with the dtype of the results, which `to` changes

    def __init__(self, table: FrozenTable, padding_idx: int | None, dtype: torch.dtype) -> None:
        super().__init__()
        self.table, self.padding_idx = table, padding_idx
        self.num_embeddings, self.embedding_dim = table.size, int(table.entries.shape[1])
        self.register_buffer("like", table.sorted_keys.new_empty(0, dtype=dtype), persistent=False)

    def _read(self, keys: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor | None]:
        """A matrix with each key's row, and a vector that flags any padding."""
        table, keys, is_padding = self.table, keys.reshape(-1), None
        positions = table.find(keys)
        if self.padding_idx is not None:  # a shared table may have a row for that key
            is_padding = table.is_key(keys, signed(self.padding_idx))
            positions = positions.masked_fill(is_padding, table.size)
        rows = table.values_at(positions)
        return cast(rows, torch.float32) if rows.dtype is torch.float16 else rows, is_padding

    def _rows(self, keys: torch.Tensor) -> torch.Tensor:
        return cast(self._read(keys)[0], self.like.dtype).view((*keys.shape, self.embedding_dim))

    def _pooled(
        self, keys: torch.Tensor, bags: Bags, mode: str, weights: torch.Tensor | None
    ) -> torch.Tensor:
        if weights is not None and mode == "max":
            raise InvalidArgumentError('The mode "max" takes no weights')
        rows, is_padding = self._read(keys)
        counts = (
            rows.new_ones(rows.shape[0], dtype=torch.bool) if is_padding is None else ~is_padding
        )
        weights = None if weights is None else cast(weights, rows.dtype).reshape(-1)[:, None]
        return cast(combine(bags, mode, rows, weights, counts[:, None]), self.like.dtype)


class FrozenEmbedding(_FrozenRows):
    def forward(self, input: Any, *, admit: bool = True) -> torch.Tensor:
        return for_each_key(self._rows, as_integers(input, "input", self.like.device))


class FrozenEmbeddingBag(_FrozenRows):
    mode: str
    include_last_offset: bool

    def extra_repr(self) -> str:
        return f"mode={self.mode!r}"

    def forward(
        self, input: Any, offsets: Any = None, per_sample_weights: Any = None, *, admit: bool = True
    ) -> torch.Tensor:
        input = as_integers(input, "input", self.like.device)
        if input.ndim != (2 if offsets is None else 1):
            raise InvalidArgumentError(
                "input must be a matrix, a jagged tensor, or a vector with offsets; got shape "
                f"{tuple(input.shape)} with{'out' if offsets is None else ''} offsets"
            )
        keys, bags = _bags_of(input) if offsets is None else (input, self._cut(input, offsets))
        return self._pooled(keys, bags, self.mode, _weights(per_sample_weights, input, keys))

    def _cut(self, keys: torch.Tensor, offsets: Any) -> Bags:
        starts = cast(as_integers(offsets, "offsets", keys.device), torch.int64)
        if starts.ndim != 1:
            raise InvalidArgumentError(f"offsets must be a vector, got {tuple(starts.shape)}")
        return SplitBags(keys, checked_splits(keys, starts, self.include_last_offset))


class FrozenFeature(_FrozenRows):
    """One feature of a collection."""

    mode: str | None

    def forward(self, input: Any, weights: Any) -> torch.Tensor:
        input = as_integers(input, "it", self.like.device)
        if input.ndim not in (1, 2):
            raise InvalidArgumentError(
                f"Expected a vector, a matrix or a jagged tensor, got shape {tuple(input.shape)}"
            )
        if self.mode is None and weights is not None:
            raise InvalidArgumentError("Weights are for bags, but its mode is None")
        if self.mode is None or input.ndim == 1:
            return for_each_key(self._rows, input)
        keys, bags = _bags_of(input)
        return self._pooled(keys, bags, self.mode, _weights(weights, input, keys))


class FrozenEmbeddingCollection(FrozenModule):
    def __init__(self, features: dict[str, FrozenFeature]) -> None:
        super().__init__()
        self._names = list(features)  # a ModuleDict would refuse some names
        self.features = torch.nn.ModuleList(features.values())
        self.embedding_dim = sum(feature.embedding_dim for feature in features.values())
        self._gives_dict = any(feature.mode is None for feature in features.values())

    def extra_repr(self) -> str:
        return f"names={self._names}"

    def forward(self, batch: Any, *, admit: bool = True) -> Any:
        refuse_inverse_indices(batch)
        results: list[torch.Tensor] = []
        offsets: list[torch.Tensor] = []
        for name, feature in zip(self._names, self.features, strict=True):
            column = feature_of(batch, name)
            try:
                results.append(feature(*_keys_and_weights(column, offsets)))
            except InvalidArgumentError as error:
                raise InvalidArgumentError(f"The feature {name!r}: {error}") from None
            if differ(results[-1].shape[0], results[0].shape[0]):
                raise InvalidArgumentError(
                    f"The feature {name!r} has {results[-1].shape[0]} examples, but those before "
                    f"it {results[0].shape[0]}"
                )
        if self._gives_dict:
            return dict(zip(self._names, results, strict=True))
        return torch.cat(results, 1)


def _keys_and_weights(column: Any, seen: list[torch.Tensor]) -> tuple[Any, Any]:
    """Split TorchRec's JaggedTensor into jagged keys and weights. `seen` collects the offsets."""
    if not hasattr(column, "weights_or_none"):
        return column, None
    seen.append(own := torch.nn.functional.pad(column.lengths().cumsum(0), (1, 0)))
    # Jagged tensors have the same shape only if they share one offsets object.
    offsets = next(each for each in seen if each.equal(own))
    keys = torch.nested.nested_tensor_from_jagged(column.values(), offsets)
    return keys, column.weights_or_none()


def _bags_of(input: Any) -> tuple[torch.Tensor, Bags]:
    """The keys and the bags of a matrix or a jagged tensor."""
    if not input.is_nested:
        return input, EqualBags(input)
    return input.values(), SplitBags(input.values(), cast(input.offsets(), torch.int64))


def _weights(given: Any, input: Any, keys: torch.Tensor) -> torch.Tensor | None:
    """Check `given`, and return a weight for each of `keys`, the dense keys of `input`."""
    if given is None:
        return None
    weights: Any = as_tensor(given, "per_sample_weights", keys.device)
    if weights.is_nested:
        if not input.is_nested or not (
            weights.offsets() is input.offsets() or weights.offsets().equal(input.offsets())
        ):
            raise InvalidArgumentError("per_sample_weights must be cut into bags as the keys are")
        weights = weights.values()
    if differ(weights.shape, keys.shape):
        raise InvalidArgumentError(
            f"per_sample_weights must be {tuple(keys.shape)}, as input is; got "
            f"{tuple(weights.shape)}"
        )
    return weights
