"""freeze: copies a model, with torch's own operations in place of its mapkit modules."""

import copy
from collections.abc import Callable
from typing import Any, TypeVar

import torch
from torch.nn.parallel import DistributedDataParallel

from mapkit._base.memory_errors import translates_memory_errors
from mapkit._embedding import interface
from mapkit._inputs.libraries.torch import as_torch
from mapkit._lookup.base import Table
from mapkit._lookup.static import StaticVocabularyTable
from mapkit._shapes import is_integer
from mapkit.errors import InvalidArgumentError, UnimplementedError
from mapkit.torch._collection import EmbeddingCollection
from mapkit.torch._compat import composed_states, forward_hooks_of
from mapkit.torch._frozen import modules as frozen
from mapkit.torch._frozen.ids import FrozenIdMap, FrozenIdMaps
from mapkit.torch._frozen.table import FrozenTable
from mapkit.torch._id_map import IdMap, IdMaps
from mapkit.torch._lookup import Lookup
from mapkit.torch._modules import Embedding, EmbeddingBag

_Value = TypeVar("_Value")


@translates_memory_errors
def freeze(model: torch.nn.Module) -> torch.nn.Module:
    """Copy a model for serving, with torch's own operations in place of its mapkit modules.

    The copy holds the keys and rows as buffers. It runs on any device, and passes `torch.export`,
    `torch.onnx.export` and `torch.jit.trace`.

    Parameters
    ----------
    model : torch.nn.Module
        A mapkit module, or a model that holds any. Their keys must be integers. It is not changed.

    Returns
    -------
    torch.nn.Module
        A deep copy in eval mode, which gives the results of `model.eval()`. Its frozen modules take
        only tensors, and never admit a key or learn.

    Raises
    ------
    InvalidArgumentError
        If `model` is not a module.
    UnimplementedError
        If a module's keys are not single integers, a subclass has replaced its `forward` or its
        table's `lookup`, or FSDP has sharded the model.

    Examples
    --------
    >>> import torch
    >>> module = mk.torch.Embedding(2)
    >>> module.table.assign([10**18], [[1, 2]])
    >>> keys = torch.tensor([10**18, 7])
    >>> torch.export.export(mk.torch.freeze(module), (keys,)).module()(keys)
    tensor([[1., 2.],
            [0., 0.]])
    """
    if not isinstance(model, torch.nn.Module):
        raise InvalidArgumentError(
            f"freeze takes a torch.nn.Module, got {type(model).__name__}. Put a table in "
            "mapkit.torch.Lookup, or an embedding in mapkit.torch.Embedding.from_table"
        )
    if any(hasattr(each, "unshard") and each in composed_states() for each in model.modules()):
        raise UnimplementedError(
            "Cannot freeze a model that FSDP has sharded. Gather its state_dict, with "
            "full_tensor() on each DTensor, load that into an unsharded model, and freeze that one"
        )
    copier = _Copier()
    kinds = tuple(_FREEZERS)
    modules: dict[str, Any] = {n: m for n, m in model.named_modules() if isinstance(m, kinds)}
    # A map is frozen before an IdMaps that holds it, so that an error names the map.
    for name, module in sorted(modules.items(), key=lambda pair: isinstance(pair[1], IdMaps)):
        try:
            copier.memo[id(module)] = _frozen_form(module, copier)
        except UnimplementedError as error:
            where = f" {name!r}" if name else ""
            raise UnimplementedError(
                f"Cannot freeze the {type(module).__name__}{where}: {error}"
            ) from None
    for wrapper in reversed(list(model.modules())):
        if isinstance(wrapper, DistributedDataParallel):  # copying it would wait for every rank
            copier.memo[id(wrapper)] = copier.copy(wrapper.module)
    for module in modules.values():
        vars(copier.copy(module)).update(copier.copy(forward_hooks_of(module)))
    return copier.copy(model).eval()


class _Copier:
    """Copies each module once, and each table once for each device, however they are shared."""

    def __init__(self) -> None:
        self.memo: dict[int, Any] = {}  # deepcopy's memo: each object's copy or stand-in, by id
        self._tables: dict[tuple[int, torch.device], FrozenTable] = {}

    def copy(self, value: _Value) -> _Value:
        return copy.deepcopy(value, self.memo)

    def freeze_table(self, table: Table, device: torch.device) -> FrozenTable:
        if (key := (id(table), device)) not in self._tables:
            _require_integer_keys(table)
            default = interface.default_of(table).data.numpy()
            keys, values, scales = interface.stored_entries(table)
            self._tables[key] = FrozenTable(keys, values, default, scales).to(device)
        return self._tables[key]


def _require_integer_keys(table: Table) -> None:
    keys = interface.key_layout(table)
    if not (keys.is_plain and is_integer(keys.dtype) and keys.shape == ()):
        raise UnimplementedError(
            f"its keys are {keys}, and only single integers can be looked up in a graph. Give the "
            "model integer ids, from a mk.lookup.Vocabulary that runs before it. Or keep this "
            "module out of the model that you freeze, and pass its results in as tensors"
        )


def _frozen_form(module: torch.nn.Module, copier: _Copier) -> torch.nn.Module:
    kind: Any = next(kind for kind in type(module).__mro__ if kind in _FREEZERS)
    if getattr(module.forward, "__func__", None) is not kind.forward:
        raise UnimplementedError(
            f"its forward is not that of mapkit.torch.{kind.__name__}. Put your own steps in a "
            "module that holds the mapkit module, or in a forward hook"
        )
    return _FREEZERS[kind](module, copier)


def _frozen_rows_arguments(
    module: Any, table: interface.Embedding, padding_idx: Any, copier: _Copier
) -> tuple[FrozenTable, int | None, torch.dtype]:
    like = module._like  # noqa: SLF001 (the lint guards tables, and this is a module)
    return copier.freeze_table(table, like.device), padding_idx, like.dtype


def _freeze_embedding(module: Embedding, copier: _Copier) -> torch.nn.Module:
    return frozen.FrozenEmbedding(
        *_frozen_rows_arguments(module, module.table, module.padding_idx, copier)
    )


def _freeze_bag(module: EmbeddingBag, copier: _Copier) -> torch.nn.Module:
    bag = frozen.FrozenEmbeddingBag(
        *_frozen_rows_arguments(module, module.table, module.padding_idx, copier)
    )
    bag.mode, bag.include_last_offset = module.mode, module.include_last_offset
    return bag


def _freeze_collection(module: EmbeddingCollection, copier: _Copier) -> torch.nn.Module:
    paddings = dict(zip(module._names, module._paddings, strict=True))  # noqa: SLF001 (as above)
    features = {}
    for name, table in module.tables.items():
        padding = paddings[table] or interface.padding_of(table)
        try:
            feature = frozen.FrozenFeature(
                *_frozen_rows_arguments(module, table, padding and padding.key, copier)
            )
        except UnimplementedError as error:
            raise UnimplementedError(f"for the feature {name!r}, {error}") from None
        feature.mode = module._mode_of(name)  # noqa: SLF001 (as above)
        features[name] = feature
    return frozen.FrozenEmbeddingCollection(features)


def _freeze_lookup(module: Lookup, copier: _Copier) -> torch.nn.Module:
    table = module.table
    if not isinstance(table, Table):
        raise UnimplementedError(
            f"it holds a {type(table).__name__}. Call that layer outside the model that you freeze"
        )
    known = Table, StaticVocabularyTable, interface.Embedding
    if all(type(table).lookup is not kind.lookup for kind in known):
        raise UnimplementedError(
            f"{type(table).__name__} has a lookup of its own. Put its results in a StaticHashTable"
        )
    dtype = as_torch(interface.default_of(table).data.numpy().copy(), "cpu").dtype
    entries = copier.freeze_table(table, module.get_buffer("_anchor").device)
    if buckets := interface.bucket_count(table):
        return frozen.FrozenBucketLookup(entries, buckets)
    return frozen.FrozenLookup(entries, dtype)


def _freeze_id_map(module: IdMap, copier: _Copier) -> torch.nn.Module:
    table = copier.freeze_table(module.vocabulary, module.get_buffer("_like").device)
    numbering = module._numbering  # noqa: SLF001 (as above)
    numbering.require_room()
    return FrozenIdMap(table, numbering)


def _freeze_id_maps(module: IdMaps, copier: _Copier) -> torch.nn.Module:
    return FrozenIdMaps({name: copier.copy(each) for name, each in module.maps.items()})


_FREEZERS: dict[Any, Callable[[Any, _Copier], torch.nn.Module]] = {
    Embedding: _freeze_embedding,
    EmbeddingBag: _freeze_bag,
    EmbeddingCollection: _freeze_collection,
    IdMap: _freeze_id_map,
    IdMaps: _freeze_id_maps,
    Lookup: _freeze_lookup,
}
