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
    counters: Array
    counter_places: Array | None
    tally_streams: Array
    tallies: Array
    total_tallies: int
    optimizer: bytes
    first_step: int
    size: int
    min_count: int
    max_size: int
    steps: int
    tracks_changes: bool
    save_id: int
    ancestors: Array
    delta_number: int
    shards: Array
    changed_rows: Array
    changed_counters: Array
    changed_tallies: Array

def outline(store: EmbeddingRows) -> Snapshot: ...
def name_if_in_chain(store: EmbeddingRows, save_id: int) -> None: ...
def take_whole(store: EmbeddingRows, save_id: int, for_training: bool) -> Snapshot: ...
def take_rows(store: EmbeddingRows, places: Array, save_id: int) -> Snapshot | None: ...
def take_delta(store: EmbeddingRows, save_id: int, number: int) -> Snapshot | None: ...
def end_delta(store: EmbeddingRows, save_id: int) -> None: ...
