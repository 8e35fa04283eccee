from mapkit._base.dtypes import Array
from mapkit._native.embedding.rows import EmbeddingRows
from mapkit._native.text.strings import Strings

def all_keys(store: EmbeddingRows) -> Array | Strings: ...
def random_words(seed: int, count: int) -> Array: ...
def drawn_keys(store: EmbeddingRows, words: Array) -> Array | Strings | None: ...
def best_keys(
    store: EmbeddingRows,
    queries: Array,
    k: int,
    is_cosine: bool,
    key_kind: str,
    excluded: Array | Strings,
    splits: Array,
) -> tuple[Array | Strings, Array, Array]: ...
