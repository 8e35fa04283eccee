import numpy as np

from mapkit._base.dtypes import DType
from mapkit._native.tensor import Tensor, adopt
from mapkit._stores.embedding import EmbeddingTable


def embedding_stats(table: EmbeddingTable) -> Tensor:
    return adopt(np.array(table.store.counts(), np.int64))


def embedding_set_bounds(table: EmbeddingTable, min_count: int, max_size: int) -> None:
    table.store.set_bounds(min_count, max(max_size, 0))


def embedding_set_optimizer(table: EmbeddingTable, optimizer: bytes) -> EmbeddingTable:
    table.store.set_optimizer(optimizer)
    return table


def embedding_decay_counts(table: EmbeddingTable, factor: float) -> None:
    table.store.decay_counts(factor)


def embedding_track_changes(table: EmbeddingTable) -> None:
    table.store.track_changes()


def embedding_evict(table: EmbeddingTable, key_dtype: DType, unused_for: int) -> Tensor:
    keys = table.store.evict_unused(unused_for)
    encoded = keys.buffers()[0].copy() if table.codec.key_bytes else keys
    return table.codec.decode(encoded, (len(keys),))
