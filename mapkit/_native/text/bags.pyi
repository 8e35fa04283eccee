from mapkit._base.dtypes import Array

def count_ids(
    ids: Array, splits: Array, depth: int, weights: Array | None = None
) -> tuple[Array, Array]: ...
