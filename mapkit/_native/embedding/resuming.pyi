from collections.abc import Callable

from mapkit._native.embedding.rows import EmbeddingRows
from mapkit._native.embedding.snapshots import Snapshot

def resume(store: EmbeddingRows, taken: Snapshot) -> None: ...
def apply_delta(store: EmbeddingRows, delta: Snapshot, then: Callable[[], object]) -> bool: ...
