"""What the embedding modules share: the anchor, and the way from `forward` to a read."""

from __future__ import annotations

import pickle
import weakref
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import torch

from mapkit._base import dtypes
from mapkit._base.dtypes import Array
from mapkit._base.messages import warn_user
from mapkit._embedding.bags import Padding
from mapkit._embedding.embedding import Embedding
from mapkit._embedding.training import Place, Read, Request
from mapkit._lookup.layout import Layout
from mapkit._stores.protocols import Keys
from mapkit.errors import InvalidArgumentError
from mapkit.torch import _modes
from mapkit.torch._autograd import MODULES, Find, new_call_site, read_op
from mapkit.torch._checkpoint import TableModule
from mapkit.torch._pending import ANCHOR_SIZE, Pending

_MOST_REPLAYS = 256  # reads that are kept for checkpoints whose backward pass may never come
_COPIES: weakref.WeakValueDictionary[int, EmbeddingModule] = weakref.WeakValueDictionary()


class EmbeddingModule(TableModule):
    """A subclass says what it asks of its tables, and where in its result their rows go."""

    anchor: torch.nn.Parameter
    mode = "sum"
    _admit_everywhere: Any = None  # has all ranks admit the keys of all, given a process group
    _copied_at: int | None = None  # in a copy, the anchor's version when it was made or loaded

    @property
    def _tables(self) -> list[Embedding]:
        """Each of them once."""
        raise NotImplementedError

    def _requests(
        self, input: Any, offsets: Any, weights: Any, admit: bool
    ) -> tuple[list[Request], tuple[int, ...]]:
        """A request for each table, and the shape of the result."""
        raise NotImplementedError

    def _places(self, result: Array) -> list[Place]:
        raise NotImplementedError

    def _traced(self, input: Any, offsets: Any) -> tuple[list[torch.Tensor], list[int]] | None:
        """The tensors in `input` and the shape of the result, if it is all tensors of ids."""
        raise NotImplementedError

    def _from_tensors(self, tensors: Sequence[torch.Tensor]) -> Any:
        return tensors[0]

    def _keys_by_feature(self, requests: list[Request]) -> list[list[Keys]]:
        return [[request.keys] for request in requests]

    def _set_up(self, device: Any, dtype: torch.dtype | None) -> None:
        """Call it once the tables are there."""
        is_wide = any(table.dtype == dtypes.float64 for table in self._tables)
        dtype = dtype or (torch.float64 if is_wide else torch.float32)
        # This parameter stands for the rows; see _pending.py. It also follows .to().
        self.anchor = torch.nn.Parameter(torch.zeros(ANCHOR_SIZE, device=device, dtype=dtype))
        self._pending = Pending()
        self._note_load()
        self._attach()

    def _attach(self) -> None:
        self._pending.attach(self.anchor)
        self._id = id(self)
        MODULES[self._id] = self

    def __getstate__(self) -> dict[str, Any]:
        state: dict[str, Any] = super().__getstate__()
        state.pop("_admit_everywhere", None)
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if not self.anchor.numel():  # as in the pickles of 0.1.0
            self.anchor.data = self.anchor.new_zeros(ANCHOR_SIZE)
        self.anchor.grad = None
        self._copied_at = None if self.anchor.is_inference() else self.anchor._version
        self._attach()
        _COPIES[self._id] = self

    def _apply(self, *arguments: Any, **options: Any) -> Self:
        was_shared = self.anchor.is_shared()
        super()._apply(*arguments, **options)
        self._attach()
        if self.anchor.is_cpu and self.anchor.is_shared() and not was_shared:
            warn_user(
                "share_memory() does not share the rows of a mapkit module, so each process "
                "would train its own. Use SparseOptimizer(process_group=) or a ShardedEmbedding; "
                "to serve, load the table with mmap=True."
            )
        return self

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Drop the rows' pending gradients.

        Parameters
        ----------
        set_to_none : bool, default True
            Ignored; accepted for compatibility with PyTorch.
        """
        self._pending.clear()

    def _look_up(self, input: Any, offsets: Any = None, weights: Any = None) -> torch.Tensor:
        if not torch.compiler.is_compiling():
            return _modes.outside_the_graph(self._look_up_eagerly, input, offsets, weights)
        _modes.refuse_export()
        is_plain = (offsets is None or is_plain_tensor(offsets)) and (
            weights is None or is_plain_tensor(weights)
        )
        traced = self._traced(input, offsets) if is_plain else None
        if traced is None:
            return _modes.outside_the_graph(self._look_up_eagerly, input, offsets, weights)
        is_on = torch.is_grad_enabled()
        admit = is_on and self.training and self.anchor.requires_grad
        weights_learn = is_on and weights is not None and weights.requires_grad
        how = traced[1], self._id, new_call_site(), admit, weights_learn
        found: torch.Tensor = read_op(self.anchor, traced[0], offsets, weights, *how)[0]
        return found

    def _look_up_eagerly(self, input: Any, offsets: Any, weights: Any) -> torch.Tensor:
        _modes.refuse_trace()
        anchor, is_on = self.anchor, torch.is_grad_enabled()
        admit = self.training and anchor.requires_grad and (is_on or _modes.is_in_function())
        weights_learn = is_on and getattr(weights, "requires_grad", False)
        results, read = self._read(input, offsets, weights, admit, weights_learn)
        if weights_learn or (is_on and anchor.requires_grad):
            if anchor is not self._pending.anchor and anchor.is_leaf:
                self._attach()
            done = self, read, results
            found: torch.Tensor = Find.apply(anchor, weights if weights_learn else None, done)
        else:
            found = torch.from_numpy(results)
        return (
            found
            if anchor.is_cpu and anchor.dtype is found.dtype
            else found.to(anchor.device, anchor.dtype)
        )

    def _read(
        self, input: Any, offsets: Any, weights: Any, admit: bool, weights_learn: bool
    ) -> tuple[Array, Read]:
        tables, pending = self._tables, self._pending
        requests, shape = self._requests(input, offsets, weights, admit)
        is_replay = _modes.backward_pass() >= 0  # an activation checkpoint is running it again
        if self._copied_at is not None:
            self._warn_if_averaged()
        if is_replay and pending.replays and (first := self._first_time(requests)) is not None:
            return first
        if not is_replay:
            pending.note_forward()
        admit = admit and not is_replay
        # A key may be admitted or evicted before a replay, which must still give these results.
        is_kept = admit and _modes.may_be_replayed() and any(map(_is_bounded, tables))
        weights_learn = weights_learn or (is_kept and isinstance(weights, torch.Tensor))
        if admit and self._admit_everywhere is not None:
            self._admit_everywhere(tables, self._keys_by_feature(requests))
            admit = False
        results = np.empty(shape, tables[0].dtype if len(tables) == 1 else self._array_dtype())
        how = {"admit": admit, "weights_learn": weights_learn, "is_counted": not is_replay}
        read = Read(tables, requests, self._places(results), self.mode, **how)
        if is_kept and len(pending.replays) < _MOST_REPLAYS:
            pending.replays.setdefault(pickle.dumps(requests), []).append((results.copy(), read))
        return results, read

    def _array_dtype(self) -> Any:
        return np.float64 if self.anchor.dtype is torch.float64 else np.float32

    def _first_time(self, requests: list[Request]) -> tuple[Array, Read] | None:
        replays, name = self._pending.replays, pickle.dumps(requests)
        if name not in replays:
            return None
        first: tuple[Array, Read] = replays[name].pop(0)
        if not all(
            np.array_equal(first[0], results, equal_nan=True) for results, _ in replays[name]
        ):
            warn_user(
                "Activation checkpoints read the same keys twice, and some were admitted or "
                "evicted in between, so the gradients may be off. Call the module outside them."
            )
        if not replays[name]:
            del replays[name]
        return first

    def _warn_if_averaged(self) -> None:
        if self._pending.has_optimizer or self._copied_at is None:
            self._copied_at = None
        elif self.anchor._version != self._copied_at:
            self._copied_at = None
            warn_user(
                "The parameters of a copied model were overwritten, as AveragedModel does, but the "
                "rows of a mapkit module are not parameters: they are still those of the moment of "
                "the copy. Use the trained module in the copy, or load its state_dict into it."
            )

    def _save_to_state_dict(self, destination: Any, prefix: str, keep_vars: bool) -> None:
        self._warn_if_averaged()
        super()._save_to_state_dict(destination, prefix, keep_vars)
        del destination[f"{prefix}anchor"]

    def _load_from_state_dict(
        self, state_dict: dict[str, Any], prefix: str, local_metadata: Any, *others: Any
    ) -> None:
        if self.anchor.is_meta and local_metadata.get("assign_to_params_buffers"):
            real = torch.zeros_like(self.anchor, device="cpu")
            self.anchor = torch.nn.Parameter(real, self.anchor.requires_grad)
        state_dict = {**state_dict, f"{prefix}anchor": self.anchor}
        super()._load_from_state_dict(state_dict, prefix, local_metadata, *others)
        self._attach()
        if self._copied_at is not None:
            self._copied_at = self.anchor._version

    def _note_load(self) -> None:
        self._pending.use_up()
        if all(table._handle.store.is_for_serving for table in self._tables):
            self.anchor.requires_grad_(False)


def warn_of_averaged_copies() -> None:
    """A copy may never be called or saved, as when its averages are written back to the model."""
    for reference in _COPIES.valuerefs():
        if (module := reference()) is not None:
            module._warn_if_averaged()


def is_plain_tensor(value: Any) -> bool:
    return isinstance(value, torch.Tensor) and not value.is_nested


def _is_bounded(table: Embedding) -> bool:
    return table._bounds() != {"min_count": 1, "max_size": None}


def new_table(dim: int, key_dtype: Any, dtype: torch.dtype, settings: dict[str, Any]) -> Embedding:
    if isinstance(key_dtype, torch.dtype):
        key_dtype = str(key_dtype).removeprefix("torch.")
    stored = dtypes.float64 if dtype == torch.float64 else dtypes.float32
    return Embedding(dim, key_dtype, dtype=stored, **settings)


def float_dtype(given: Any) -> torch.dtype:
    if not isinstance(given, torch.dtype | None):
        given = getattr(torch, Layout.of(given, "dtype").name, given)
    dtype: torch.dtype = torch.get_default_dtype() if given is None else given
    if not getattr(dtype, "is_floating_point", False):
        raise InvalidArgumentError(f"An embedding's dtype must be a float, got {dtype}")
    return dtype


def padding_of(table: Embedding, padding_idx: Any) -> Padding | None:
    """What a module leaves out of its reads of this table."""
    if padding_idx is None:
        return table._padding
    padding = Padding(table._keys, padding_idx, "padding_idx")
    if table._padding is not None and not table._padding.among(padding.tensor):
        raise InvalidArgumentError(
            f"padding_idx is {padding_idx!r}, but the table's padding_key is {table.padding_key!r}"
        )
    return padding
