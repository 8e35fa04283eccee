"""IdMap and IdMaps: ids without collisions, for rows that PyTorch owns."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from types import MappingProxyType
from typing import Any, overload

import numpy as np
import torch

from mapkit._base import dtypes
from mapkit._base.dtypes import Array, KeyDTypeLike
from mapkit._embedding import interface
from mapkit._inputs.ragged import Ragged
from mapkit._lookup.inputs import read_keys
from mapkit._lookup.layout import INT64
from mapkit._lookup.names import ColumnNames, Matcher
from mapkit._lookup.vocabulary import Vocabulary
from mapkit.errors import InvalidArgumentError
from mapkit.torch import _averaging, _compat  # noqa: F401 (_averaging registers a hook)
from mapkit.torch._checkpoint import TableModule
from mapkit.torch._features import escape_name, feature_of
from mapkit.torch._id_base import IdModule
from mapkit.torch._numbering import Numbering
from mapkit.torch._tables import own_dtype


class IdMap(IdModule, TableModule):
    """Gives each key a number of its own below `num_ids`, for a layer such as `nn.Embedding`.

    As in Keras, padding has the id 0, if there is a `padding_key`. Then come the ids that unknown
    keys are hashed to, and then the keys, by first sight. New keys are admitted only in training
    mode with gradients enabled.

    Parameters
    ----------
    num_ids : int
        The number of ids, with those for padding and unknown keys: the rows of the next layer.
    key_dtype : dtype or tuple of dtype, default int64
        The dtype of the keys, such as `str`; or one for each of their columns.
    num_oov_ids : int, default 1
        How many ids unknown keys share. With 0, an unknown key is an error.
    padding_key : key, optional
        The key that marks padding. It and nulls get the id 0. Without it, a null is unknown.
    min_count : int, default 1
        A key is unknown until it has occurred this often in training.
    when_full : {"error", "oov"}, default "error"
        Whether a batch with more new keys than there are ids is refused, or those that do not fit
        stay unknown.
    process_group : torch.distributed.ProcessGroup, optional
        The ranks that must agree on the ids. Not needed under DistributedDataParallel.
    device : torch.device, optional
        The device of the ids, which `to` changes. The keys stay in host memory.

    Raises
    ------
    InvalidArgumentError
        If an argument is out of range, or keys cannot have that dtype.

    Examples
    --------
    >>> ids = mk.torch.IdMap(1000, str)
    >>> ids(["cat", "dog", "cat"])
    tensor([1, 2, 1])
    >>> ids.eval()(["dog", "emu"])
    tensor([2, 0])
    """

    _numbering: Numbering
    _like: torch.Tensor

    def __init__(
        self,
        num_ids: int,
        key_dtype: KeyDTypeLike | torch.dtype = dtypes.int64,
        *,
        num_oov_ids: int = 1,
        padding_key: Any = None,
        min_count: int = 1,
        when_full: str = "error",
        process_group: Any = None,
        device: Any = None,
    ) -> None:
        super().__init__(process_group)
        settings = num_oov_ids, padding_key, min_count, when_full
        self._numbering = Numbering(num_ids, own_dtype(key_dtype), *settings)
        # An empty buffer, which follows the module from one device to another.
        self.register_buffer("_like", torch.empty(0, device=device), persistent=False)
        self._takes_tensors = interface.key_layout(self.vocabulary).width is None

    @property
    def num_ids(self) -> int:
        """Every id is below this."""
        return self._numbering.num_ids

    @property
    def first_id(self) -> int:
        """The id of the first key. Those below it are for padding and unknown keys."""
        return self._numbering.first_id

    @property
    def vocabulary(self) -> Vocabulary:
        """The admitted keys, in order. A key's id is its number there plus `first_id`."""
        return self._numbering.vocabulary

    def forward(self, input: Any, *, admit: bool = True) -> torch.Tensor:
        """Give the id of each key.

        Parameters
        ----------
        input : torch.Tensor or array_like
            Keys, in any shape or in ragged rows.
        admit : bool, default True
            False admits no key and counts none, even in training.

        Returns
        -------
        torch.Tensor
            The int64 ids, arranged as the keys are. Ragged rows give a jagged tensor.

        Raises
        ------
        InvalidArgumentError
            If the keys do not fit the key dtype.
        ResourceExhaustedError
            If the new keys do not fit, and `when_full` is "error". Nothing then changes.
        FailedPreconditionError
            If several ranks train it, with neither DistributedDataParallel nor `process_group`.
        """
        return self._number([input], admit)[0]

    @overload
    def keys(self, ids: None = None, default: Any = ...) -> Array: ...
    @overload
    def keys(self, ids: Ragged, default: Any = ...) -> Ragged: ...
    @overload
    def keys(self, ids: Any, default: Any = ...) -> Any: ...
    @_compat.uncompiled
    def keys(self, ids: Any = None, default: Any = ...) -> Any:
        """Turn ids back into keys.

        Parameters
        ----------
        ids : torch.Tensor or array_like of int, optional
            Ids, in any shape or in ragged rows. By default, all admitted keys are returned.
        default : key or None, optional
            What an id without a key gives, such as that of padding or of unknown keys.

        Returns
        -------
        numpy.ndarray or Ragged
            The keys, arranged as the ids are.

        Raises
        ------
        InvalidArgumentError
            If an id has no key and there is no `default`.

        Examples
        --------
        >>> ids = mk.torch.IdMap(1000, str)
        >>> ids.keys(ids(["cat", "dog"]))
        array(['cat', 'dog'], dtype=object)
        """
        if ids is None:
            return self.vocabulary.keys()
        column = read_keys(INT64, ids, Matcher(ColumnNames()), name="ids")
        given, end = np.asarray(column.data), self.first_id + len(self.vocabulary)
        has_key = (given >= self.first_id) & (given < end)
        if column.absent is not None:
            has_key &= ~column.absent
        if default is ... and not has_key.all():
            column.require_present("ids")
            held = f"has keys for the ids {self.first_id} to {end - 1}"
            raise InvalidArgumentError(
                f"The id {given[~has_key][0]} has no key: the map "
                f"{held if end > self.first_id else 'is empty'}. Pass default= for such ids"
            )
        return column.spread(
            self.vocabulary.keys(np.where(has_key, given - self.first_id, -1), default)
        )

    def decay_counts(self, factor: float = 0.5) -> None:
        """Multiply the counts behind `min_count`, which frees the memory of one-off keys.

        Parameters
        ----------
        factor : float, default 0.5
            From 0 to 1. The counts are rounded down.
        """
        self._numbering.counts.decay_counts(factor)

    def extra_repr(self) -> str:
        """Describe the ids and the keys, for the module's repr."""
        return (
            f"{self.num_ids}, {interface.key_layout(self.vocabulary)}, size={len(self.vocabulary)}"
        )

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_numbering": self._numbering.as_plain_data()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state | {"_numbering": Numbering.of_plain_data(state["_numbering"])})

    def _feature_maps(self) -> Sequence[IdMap]:
        return [self]

    def _saved_tables(self) -> dict[str, Any]:
        return self._numbering.tables

    def _load(self, tables: dict[str, Any], states: Any) -> None:
        if {"reserved", "vocabulary"} <= states.keys():
            saved, own = interface.from_state(*states["reserved"]), tables["reserved"]
            for name in own.export()[0]:
                if saved.get(name) != own.get(name):
                    raise ValueError(
                        f"ids: the checkpoint's {name} is {saved.get(name)}, but the module's is "
                        f"{own.get(name)}, so every id would differ"
                    )
            if (size := states["vocabulary"][0].count("size")) > self.num_ids - self.first_id:
                raise ValueError(f"ids: num_ids={self.num_ids} has no room for its {size} keys")
        super()._load(tables, states)

    def _note_load(self, has_new_entries: bool) -> None:
        if self._like.is_meta:  # a state dict lacks this buffer, so loading would leave it on meta
            self._like = torch.empty(0, device="cpu")


class IdMaps(IdModule):
    """Maps all the features of a batch to ids, in one call and one exchange between ranks.

    Parameters
    ----------
    features : mapping from str to IdMap
        The map of each feature. Features that share one share its ids.
    process_group : torch.distributed.ProcessGroup, optional
        The ranks that must agree on the ids. Not needed under DistributedDataParallel.

    Raises
    ------
    InvalidArgumentError
        If `features` is empty, or is not a mapping from names to IdMaps.

    Examples
    --------
    >>> items = mk.torch.IdMap(1000)
    >>> ids = mk.torch.IdMaps({"item": items, "history": items})
    >>> ids({"item": [31], "history": [[30, 31]]})
    {'item': tensor([1]), 'history': tensor([[2, 1]])}
    """

    def __init__(self, features: Mapping[str, IdMap], process_group: Any = None) -> None:
        super().__init__(process_group)
        pairs = list(features.items()) if isinstance(features, Mapping) else []
        if not pairs or not all(isinstance(n, str) and isinstance(m, IdMap) for n, m in pairs):
            raise InvalidArgumentError(
                f"features must map one or more names to an IdMap each, got {features!r:.80}"
            )
        # A shared map is named after its first feature, escaped to be a valid submodule name.
        firsts = {id(each): name for name, each in reversed(pairs)}
        self._children = {}
        for name, each in pairs:
            self._children[name] = f"_map_{escape_name(firsts[id(each)])}"
            self.add_module(self._children[name], each)

    @property
    def maps(self) -> Mapping[str, IdMap]:
        """The map of each feature."""
        return MappingProxyType(dict(zip(self._children, self._feature_maps(), strict=True)))

    @overload
    def forward(
        self, batch: Mapping[str, Any], *, admit: bool = True
    ) -> dict[str, torch.Tensor]: ...
    @overload
    def forward(self, batch: Any, *, admit: bool = True) -> Any: ...
    def forward(self, batch: Any, *, admit: bool = True) -> Any:
        """Give the ids of every feature.

        Parameters
        ----------
        batch : mapping, DataFrame, Arrow batch or KeyedJaggedTensor
            The keys of each feature, in any form that an IdMap takes.
        admit : bool, default True
            False admits no key and counts none, even in training.

        Returns
        -------
        dict or KeyedJaggedTensor
            A dict has the ids of these features alone. A KeyedJaggedTensor keeps its other
            features as they are.

        Raises
        ------
        InvalidArgumentError
            If a feature is missing or does not fit its map.
        ResourceExhaustedError
            If a map is full, and its `when_full` is "error". No map then changes.
        """
        if hasattr(batch, "length_per_key"):
            return _compat.outside_the_graph(self._number_keyed_jagged, batch, admit)
        inputs = [feature_of(batch, name) for name in self._children]
        return dict(zip(self._children, self._number(inputs, admit), strict=True))

    def _number_keyed_jagged(self, batch: Any, admit: bool) -> Any:
        return map_keyed_jagged(batch, list(self._children), lambda keys: self._number(keys, admit))

    def _feature_maps(self) -> Sequence[IdMap]:
        return [getattr(self, child) for child in self._children.values()]

    def _error_prefix(self, position: int) -> str:
        return f"The feature {list(self._children)[position]!r}: "


def map_keyed_jagged(batch: Any, names: list[str], number: Callable[[list[Any]], list[Any]]) -> Any:
    """A KeyedJaggedTensor like `batch`, with the ids that `number` gives these features' keys."""
    parts = dict(zip(batch.keys(), batch.values().split(batch.length_per_key()), strict=True))
    if len(parts) < len(batch.keys()):
        raise InvalidArgumentError("A feature occurs twice in the KeyedJaggedTensor")
    ids = number([feature_of(parts, name) for name in names])
    parts |= zip(names, ids, strict=True)
    is_uneven = batch.variable_stride_per_key()
    strides = {"stride_per_key_per_rank": batch.stride_per_key_per_rank()} if is_uneven else {}
    mapped = type(batch)(
        keys=batch.keys(),
        values=torch.cat([each.to(batch.device(), torch.int64) for each in parts.values()]),
        weights=batch.weights_or_none(),
        lengths=batch.lengths_or_none(),
        offsets=batch.offsets_or_none(),
        length_per_key=batch.length_per_key(),
        inverse_indices=batch.inverse_indices_or_none(),
        **(strides or {"stride": batch.stride()}),
    )
    return mapped if mapped.device() == ids[0].device else mapped.to(ids[0].device)
