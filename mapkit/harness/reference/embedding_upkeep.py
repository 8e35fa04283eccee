import numpy as np

from mapkit._base.dtypes import Array, DType
from mapkit._base.violations import Violation
from mapkit.harness.reference.table import array_of
from mapkit.harness.reference.trainable import Embedding


def embedding_stats(table: Embedding) -> Array:
    others = (table.stats[name] for name in ("lookups", "misses", "admitted", "evicted"))
    return np.array([len(table.entries), *others], np.int64)


def embedding_set_bounds(table: Embedding, min_count: int, max_size: int) -> None:
    if 0 < max_size < len(table.entries) and table.max_size == -1 and not table.is_tracked:
        raise Violation("has_order_of_use", len(table.entries), max_size)
    table.min_count, table.max_size = min_count, max_size
    table.use([])


def embedding_set_optimizer(table: Embedding, optimizer: bytes) -> Embedding:
    if optimizer != table.optimizer:
        table.optimizer, table.moments, table.first_step = optimizer, {}, table.steps
    return table


def embedding_decay_counts(table: Embedding, factor: float) -> None:
    table.counts = {place: int(count * factor) for place, count in table.counts.items()}


def embedding_track_changes(table: Embedding) -> None:
    if not table.is_tracked:
        table.is_tracked, table.last_used = True, dict.fromkeys(table.entries, table.steps)


def embedding_evict(table: Embedding, key_dtype: DType, unused_for: int) -> Array:
    if not table.is_tracked:
        raise Violation("tracks_changes")
    unused = [key for key in table.entries if table.steps - table.last_used[key] > unused_for]
    table.stats["evicted"] += len(unused)
    keys: Array = array_of([table.entries.pop(key)[0] for key in unused], key_dtype, (len(unused),))
    return keys
