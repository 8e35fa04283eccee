from mapkit._base import dtypes
from mapkit._base.dtypes import DType
from mapkit._base.violations import Violation
from mapkit._native.embedding.retrieval import random_words
from mapkit._native.recorder import refuse_followed
from mapkit._native.tensor import Tensor, adopt
from mapkit._stores.embedding import EmbeddingTable
from mapkit._stores.local import count_keys
from mapkit._stores.protocols import Search


def embedding_keys(table: EmbeddingTable, key_dtype: DType) -> Tensor:
    keys = table.store.all_keys()
    return table.codec.decode(keys, (count_keys(table.codec.key_bytes, keys),))


def embedding_sample(table: EmbeddingTable, key_dtype: DType, n: int, seed: int) -> Tensor:
    return table.codec.decode(table.store.drawn_keys(random_words(seed % 2**64, n)), (n,))


def embedding_top_k(
    table: EmbeddingTable,
    queries: Tensor,
    excluded: Tensor,
    row_splits: Tensor,
    k: int,
    metric: bytes,
) -> tuple[Tensor, Tensor]:
    advice = "To keep the gradient, score the keys that it gives: emb(keys, admit=False)."
    refuse_followed(queries, "the queries of top_k", advice)
    if k > (size := len(table.store)):
        raise Violation("has_enough_keys", size)
    kind, codec = dtypes.storage_dtype(excluded.dtype).kind, table.codec
    keys, scores, counts = table.store.best_keys(
        Search(
            queries._array, k, metric == b"cosine", kind, codec.encode(excluded), row_splits._array
        )
    )
    if (fewest := int(counts.min(initial=k))) < k:
        raise Violation("has_enough_keys", fewest)
    return codec.decode(keys, (len(counts), k)), adopt(scores.reshape(len(counts), k))
