- op: EmbeddingKeys
  summary: >-
    Gives an embedding's keys, in the order of LookupTableExportV2, without copying its rows.
  inputs: &handle {table_handle: resource}
  attrs:
    Tkeys: &keys {type: dtype, allowed: table_key}
  outputs:
    keys: {dtype: Tkeys, shape: "[unknown]"}
  unordered: true
  gradient: none
  examples:
    after_a_removal: |
      t = AnonymousEmbedding(Tkeys, float32, 1)
      LookupTableInsertV2(t, [1, 0], [[10], [20]])
      EmbeddingKeys(t, Tkeys) == [1, 0]
      LookupTableRemoveV2(t, 1)
      EmbeddingKeys(t, Tkeys) == [0]
    empty: |
      EmbeddingKeys(AnonymousEmbedding(string, float32, 1), string) == []
  constraints:
    <<: &asks_for_keys
      handle_is_scalar: *common-handle_is_scalar
      is_embedding: *common-is_embedding
      key_dtype: *common-asked_key_dtype

- op: EmbeddingSample
  summary: >-
    Draws `n` keys, uniformly and with replacement. Each is the key of EmbeddingKeys at the next
    number of a SplitMix64 sequence, modulo the number of keys. That sequence's seed is the first
    number of the one that `seed` starts. No key is marked as used.
  inputs: *handle
  attrs:
    Tkeys: *keys
    n: {type: int}
    seed: {type: int, default: 0}
  outputs:
    keys: {dtype: Tkeys, shape: "[n]"}
  gradient: none
  examples:
    with_replacement: |
      t = AnonymousEmbedding(Tkeys, float32, 1)
      LookupTableInsertV2(t, [1], [[10]])
      EmbeddingSample(t, Tkeys, 3) == [1, 1, 1]
    seeds: |
      t = AnonymousEmbedding(string, float32, 1)
      LookupTableInsertV2(t, ["a", "", "a longer key"], [[1], [2], [3]])
      EmbeddingSample(t, string, 9)
      EmbeddingSample(t, string, 9, -1)
    empty: |
      EmbeddingSample(AnonymousEmbedding(int64, float32, 1), int64, 0) == []
  constraints:
    <<: *asks_for_keys
    n_range:
      require: n >= 0
      error: "n must be at least 0, got {n}"
      violate: n=-1
    has_keys:
      kernel: []
      raises: FailedPreconditionError
      error: "The embedding has no keys to draw from"
      violate: table_handle=AnonymousEmbedding(int64, float32, 1)

- op: EmbeddingTopK
  summary: >-
    Gives each query's `k` best keys, best first, and their scores. The score "dot" is the sum of the
    products of the query and the row, added column by column. For "cosine", both are first multiplied
    by the inverse of their lengths, in float64, and zeros stay zeros. NaN is the worst score, and a
    tie goes to the lesser key. Query i is not given `excluded[row_splits[i]:row_splits[i + 1]]`; if
    that is only one run of keys, no query is. No key is marked as used.
  inputs: {table_handle: resource, queries: T, excluded: Tin, row_splits: int64}
  attrs:
    T: {type: dtype, allowed: real, prefer: value_dtype(table_handle)}
    Tin: *common-table_key_attr
    k: {type: int}
    metric: {type: string, default: dot}
  outputs:
    keys: {dtype: Tin, shape: "[dim(queries, 0), k]"}
    scores: {dtype: T, shape: "[dim(queries, 0), k]"}
  gradient: none
  examples:
    best_first: |
      t = AnonymousEmbedding(Tin, T, 2)
      LookupTableInsertV2(t, [1, 0], [[1, 2], [3, -1]])
      EmbeddingTopK(t, T([[1, 0], [0, 2], [3, 2]]), Tin([]), [0, 0], 2) == ([[0, 1], [1, 0], [0, 1]], [[3, 1], [4, -2], [7, 7]])
    cosine: |
      t = AnonymousEmbedding(string, float32, 2)
      LookupTableInsertV2(t, ["long", "near", "zero", "far"], [[30, 40], [1, 0], [0, 0], [-2, 0]])
      EmbeddingTopK(t, [[8, 0]], [], [0, 0], 4, "cosine") == ([["near", "long", "zero", "far"]], [[1, 0.6, 0, -1]])
      EmbeddingTopK(t, [[0, 0]], [], [0, 0], 1, "cosine") == ([["far"]], [[0]])
    exclusions: |
      t = AnonymousEmbedding(int64, float32, 1)
      LookupTableInsertV2(t, [1, 2, 3], [[1], [2], [3]])
      EmbeddingTopK(t, [[1], [-1]], [3, 9, 3], [0, 3], 2) == ([[2, 1], [1, 2]], [[2, 1], [-1, -2]])
      EmbeddingTopK(t, [[1], [1], [-1]], [3, 2, 1], [0, 2, 2, 3], 1) == ([[1], [3], [2]], [[1], [3], [-2]])
      EmbeddingTopK(t, [[1], [1]], [3, 2], [0, 0, 2], 2) == fails(has_enough_keys)
    ties_and_nan: |
      t = AnonymousEmbedding(float32, float32, 1)
      LookupTableInsertV2(t, [-9, nan, 2, -1, -3, 7], [[nan], [1], [1], [1], [1], [-inf]])
      EmbeddingTopK(t, [[1]], [], [0, 0], 6) == ([[-3, -1, 2, nan, 7, -9]], [[1, 1, 1, 1, -inf, nan]])
      u = AnonymousEmbedding(string, float32, 1)
      LookupTableInsertV2(u, [b"\xff", "ab", "a", ""], [[1], [1], [1], [1]])
      EmbeddingTopK(u, [[1]], [], [0, 0], 3) == ([["", "a", "ab"]], [[1, 1, 1]])
    drawn_rows: |
      t = AnonymousEmbedding(int64, float32, 9, init_std=1.0)
      queries = EmbeddingLookup(t, counting(int64, 19), float32)
      EmbeddingTopK(t, queries, [], [0, 0], 3)
      EmbeddingTopK(t, queries, counting(int64, 19), counting(int64, 20), 3, "cosine")
    empty: |
      t = AnonymousEmbedding(int64, float32, 1)
      EmbeddingTopK(t, [[1]], [], [0, 0], 0) == (zeros(int64, 1, 0), zeros(float32, 1, 0))
      LookupTableInsertV2(t, [1], [[1]])
      EmbeddingTopK(t, zeros(float32, 0, 1), [], [0], 1) == (zeros(int64, 0, 1), zeros(float32, 0, 1))
  constraints:
    handle_is_scalar: *common-handle_is_scalar
    is_embedding: *common-is_embedding
    key_dtype:
      require: key_dtype(table_handle) == Tin
      error: "The embedding's keys are {lhs}, but the excluded ones are {rhs}"
      violate: excluded=int32([])
    queries_dtype_matches:
      require: value_dtype(table_handle) == T
      error: "The embedding's rows are {lhs}, but the queries are {rhs}"
      violate: queries=float64([[1, 0]])
    queries_are_rows:
      require: shape(queries) == [dim(queries, 0)] + value_shape(table_handle)
      error: "Expected queries that are rows of shape {value_shape(table_handle)}, got shape {shape(queries)}"
      violate: queries=[[1.0]]
    k_range:
      require: k >= 0
      error: "k must be at least 0, got {k}"
      violate: k=-1
    known_metric:
      require: matches(metric, "dot|cosine")
      error: "metric must be 'dot' or 'cosine', got '{metric}'"
      violate: metric="l2"
    excluded_are_vector:
      require: rank(excluded) == 1
      error: "The excluded keys must be a vector, got shape {shape(excluded)}"
      violate: excluded=int64([[1]])
    one_run_per_query:
      require: shape(row_splits) == [2] or shape(row_splits) == [dim(queries, 0) + 1]
      error: "Expected one row of excluded keys, or one for each of {dim(queries, 0)} queries, but their row_splits have shape {shape(row_splits)}"
      violate: row_splits=[0, 0, 0]
    splits_cover_the_keys:
      require: first_fall(row_splits) == -1 and smallest(row_splits) == 0 and largest(row_splits) == dim(excluded, 0)
      error: "row_splits must rise from 0 to the number of excluded keys, {dim(excluded, 0)}"
      violate: row_splits=[0, 1]
    has_enough_keys:
      kernel: [found]
      error: "k is {k}, but a query has only {found} keys to choose from"
      violate: k=3
