from mapkit._base.dtypes import Array
from mapkit._native.embedding.rows import EmbeddingRows
from mapkit._native.text.strings import Strings

class Snapshot:
    keys: Array | Strings
    weights: Array
    moments: Array
    stamps: Array
    index: Array | None
    places: Array
    order: Array
    counters: Array | None
    counter_places: Array | None
    size: int
    min_count: int
    max_size: int
    steps: int
    tracks_changes: bool
    save_id: int

def take_whole(
    store: EmbeddingRows, is_save: bool = False, with_extras: bool = True
) -> Snapshot: ...
def take_delta(store: EmbeddingRows) -> Snapshot: ...
def end_save(store: EmbeddingRows, taken: Snapshot, save_id: int) -> None: ...
def resume(store: EmbeddingRows, taken: Snapshot) -> None: ...
def apply_delta(store: EmbeddingRows, delta: Snapshot, follows: int) -> bool: ...
