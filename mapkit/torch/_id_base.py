"""The base of IdMap and IdMaps. It turns `forward` into ids, eagerly or compiled."""

from __future__ import annotations

import itertools
from collections.abc import Iterable
from typing import Any, Self, Sequence  # noqa: UP035 (PyTorch 2.6's ops need this Sequence)

import numpy as np
import torch
import torch.distributed as dist

from mapkit._base import attrs
from mapkit._base.dtypes import Array
from mapkit._embedding.interface import store_of
from mapkit._inputs.column import Column
from mapkit._inputs.libraries.torch import as_torch
from mapkit._stores.local import join_keys
from mapkit._stores.protocols import Keys
from mapkit.errors import FailedPreconditionError, InvalidArgumentError
from mapkit.torch import _compat, _numbering
from mapkit.torch._autograd import Reader, custom_op, reader_of
from mapkit.torch._base import is_plain_tensor
from mapkit.torch._modules import read_input
from mapkit.torch._numbering import Found, Numbering
from mapkit.torch._ranks import Ranks, require_group
from mapkit.torch._replays import Replays

_DERIVED = ("_reader", "_token", "_replays", "_ranks")  # attributes that a copy rebuilds


class _Group:
    """Holds a process group, so that a deep copy shares the group and a pickle leaves it out."""

    def __init__(self, group: Any = None) -> None:
        self.group = group

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return tuple, ()


class IdModule(torch.nn.Module):
    """A subclass says which IdMap each of its inputs goes to."""

    def __init__(self, process_group: Any) -> None:
        super().__init__()
        self.process_group = process_group
        self._attach()

    @property
    def process_group(self) -> dist.ProcessGroup | None:
        """The ranks that must agree on the ids, or None. A pickle leaves it out."""
        return getattr(self._group, "group", None)

    @process_group.setter
    def process_group(self, group: dist.ProcessGroup | None) -> None:
        self._group = _Group(None if group is None else require_group(group))
        self._ranks: Ranks | None = None

    def requires_grad_(self, requires_grad: bool = True) -> Self:
        """Let this module admit keys in training, or stop it, as for a frozen embedding.

        Parameters
        ----------
        requires_grad : bool, default True
            Whether it admits keys.

        Returns
        -------
        torch.nn.Module
            This module.
        """
        for each in self._feature_maps():
            vars(each)["_numbering"].is_frozen = not requires_grad
        return self

    def _feature_maps(self) -> Sequence[Any]:
        raise NotImplementedError

    def _error_prefix(self, position: int) -> str:
        """The prefix of an error message about the input at `position`."""
        return ""

    def _attach(self) -> None:
        self._replays, self._reader, self._ranks = Replays(), Reader(self._number_tensors), None
        with torch.inference_mode(False):
            self._token = self._reader.new_token()

    def __getstate__(self) -> dict[str, Any]:
        return {name: each for name, each in super().__getstate__().items() if name not in _DERIVED}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        self._attach()

    def _number(self, inputs: list[Any], admit: bool) -> list[torch.Tensor]:
        if not torch.compiler.is_compiling():
            return _compat.outside_the_graph(self._number_eagerly, inputs, admit)
        _compat.refuse_capture()
        maps = self._feature_maps()
        is_traceable = [
            (is_plain_tensor(given) or _is_packed(given)) and each._takes_tensors  # noqa: SLF001
            for given, each in zip(inputs, maps, strict=True)
        ]
        if not (all(is_traceable) and isinstance(admit, bool)):
            return _compat.outside_the_graph(self._number_eagerly, inputs, admit)
        flat = [each.values() if each.is_nested else each for each in inputs]
        likes = [each.get_buffer("_like") for each in maps]
        joined = ids_op(self._token, likes[0], flat, admit, torch.is_grad_enabled())
        parts = joined.split([each.numel() for each in flat])
        return [
            _shaped_like(inputs[n], part.reshape(flat[n].shape).to(likes[n].device))
            for n, part in enumerate(parts)
        ]

    def _number_eagerly(self, inputs: list[Any], admit: bool) -> list[torch.Tensor]:
        admit = admit is True or attrs.read_bool(admit, "admit")
        flat = [each.values() if _is_packed(each) else each for each in inputs]
        ids = self._number_tensors(flat, admit, torch.is_grad_enabled())
        return list(map(_shaped_like, inputs, ids))

    def _number_tensors(
        self, inputs: Sequence[Any], may_admit: bool, has_grad: bool
    ) -> list[torch.Tensor]:
        may_admit = may_admit and (has_grad or _compat.is_in_recorded_function())
        maps, is_replay = self._feature_maps(), _compat.backward_pass() >= 0
        numberings: list[Numbering] = [vars(each)["_numbering"] for each in maps]
        admits = [
            may_admit and not is_replay and each.training and not numbering.is_frozen
            for each, numbering in zip(maps, numberings, strict=True)
        ]
        found: list[Found] = []
        try:
            for numbering, given, admit in zip(numberings, inputs, admits, strict=True):
                found.append(numbering.find(read_input(numbering.vocabulary, given, admit), admit))
        except InvalidArgumentError as error:
            raise InvalidArgumentError(f"{self._error_prefix(len(found))}{error}") from None
        if any(admits):
            self._admit(itertools.compress(zip(numberings, found, strict=True), admits))
        sizes = self._sizes_to_read_at(numberings, inputs, is_replay)
        return [
            _as_tensor(module, each.keys, numbering.ids(each, size))
            for module, numbering, each, size in zip(maps, numberings, found, sizes, strict=True)
        ]

    def _sizes_to_read_at(
        self, numberings: list[Numbering], inputs: Sequence[Any], is_replay: bool
    ) -> list[Any]:
        """For a checkpoint's replay, each vocabulary's size at the original call; otherwise Nones.

        A replay must not see the keys that were admitted since.
        """
        if is_replay and (first := self._replays.find_original(inputs)) is not None:
            sizes: list[Any] = first.results.tolist()
            return sizes
        if not is_replay and (region := self._replays.region()) is not None:
            now = np.array([len(each.vocabulary) for each in numberings])
            self._replays.record_without_graph(region, inputs, now)
        return [None] * len(numberings)

    def _admit(self, features: Iterable[tuple[Numbering, Found]]) -> None:
        if torch.utils.data.get_worker_info() is not None:
            raise FailedPreconditionError(
                "A DataLoader's worker has only a copy of this IdMap, so its new ids would be "
                "lost. Call it in the model, or in eval() mode"
            )
        by_ranks: dict[Ranks | None, dict[Numbering, list[Keys]]] = {}
        for numbering, found in features:
            ranks = numbering.ranks() or self._own_ranks()
            if ranks is not None or len(found.missed):
                keys = numbering.candidates(found)
                by_ranks.setdefault(ranks, {}).setdefault(numbering, []).append(keys)
        for ranks, candidates in by_ranks.items():
            if ranks is not None:
                ranks.admit(candidates)
                continue
            _numbering.admit(
                {
                    each: join_keys(store_of(each.vocabulary).key_bytes, parts)
                    for each, parts in candidates.items()
                }
            )

    def _own_ranks(self) -> Ranks | None:
        """Make the Ranks of `process_group`. This waits for the first admission, after any load."""
        maps = self._feature_maps()
        groups = {each.process_group for each in (self, *maps)} - {None}
        if len(groups) > 1:
            raise InvalidArgumentError(
                "An IdMaps makes one exchange between ranks, but it and its maps have different "
                "process groups. Make an IdMaps for each group"
            )
        if groups:
            self._ranks = Ranks(groups.pop(), [], [vars(each)["_numbering"] for each in maps])
        elif dist.is_available() and dist.is_initialized() and dist.get_world_size() > 1:
            raise FailedPreconditionError(
                "Each rank would give other ids to the same keys. Put this module under "
                "DistributedDataParallel, or give it the process_group of the ranks that share its "
                "rows, such as torch.distributed.group.WORLD"
            )
        return self._ranks


def _as_tensor(module: Any, keys: Column, ids: Array) -> torch.Tensor:
    found: torch.Tensor = as_torch(keys.spread(ids), module.get_buffer("_like").device)
    return found


def _is_packed(value: Any) -> bool:
    """Whether `value` is a jagged tensor with no gaps between its rows."""
    is_nested = isinstance(value, torch.Tensor) and not is_plain_tensor(value)
    return is_nested and value.layout == torch.jagged and value.is_contiguous()


def _shaped_like(given: Any, ids: torch.Tensor) -> torch.Tensor:
    if not _is_packed(given):
        return ids
    # Jagged tensors have the same shape only if they share one offsets object.
    return torch.nested.nested_tensor_from_jagged(ids, given.offsets().to(ids.device))


@custom_op("ids", "token")
def ids_op(
    token: torch.Tensor,
    like: torch.Tensor,
    inputs: Sequence[torch.Tensor],
    admit: bool,
    has_grad: bool,
) -> torch.Tensor:
    """All the inputs' ids, concatenated: an op that mutates its token cannot return a list."""
    ids = reader_of(token).read()(inputs, admit, has_grad)
    return torch.cat([each.reshape(-1).to(like.device) for each in ids])


@ids_op.register_fake
def _(token: Any, like: Any, inputs: Any, *_: Any) -> Any:
    return like.new_empty(sum(each.numel() for each in inputs), dtype=torch.int64)
