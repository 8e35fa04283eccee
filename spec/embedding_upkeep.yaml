- op: EmbeddingStats
  summary: >-
    Gives five counts: the embedding's rows; the keys that have been read; those of them that had no
    row; the keys that have been given a row; and those that have been evicted.
  inputs: &handle {table_handle: resource}
  outputs:
    counts: {dtype: int64, shape: "[5]"}
  gradient: none
  examples:
    after_reads: |
      t = AnonymousEmbedding(int64, float32, 1, init_std=0.0, min_count=2, max_size=2, counters=1024)
      EmbeddingStats(t) == [0, 0, 0, 0, 0]
      EmbeddingLookup(t, [1, 2, 1], float32) == [[0], [0], [0]]
      EmbeddingStats(t) == [1, 3, 1, 1, 0]
      LookupTableInsertV2(t, [3, 4], [[3], [4]])
      LookupTableFindV2(t, [1, 3], [9]) == [[9], [3]]
      EmbeddingStats(t) == [2, 5, 2, 3, 1]
  constraints:
    <<: &embedding
      handle_is_scalar: *common-handle_is_scalar
      is_embedding: *common-is_embedding

- op: EmbeddingSetBounds
  summary: >-
    Replaces AnonymousEmbedding's `min_count` and `max_size`, and evicts the least recently used keys
    beyond that size. If the embedding kept no order of use, it must fit; the order of export then
    stands in for the uses so far.
  inputs: *handle
  attrs:
    min_count: {type: int, default: 1}
    max_size: {type: int, default: -1}
  gradient: none
  examples:
    tighter_and_looser: |
      t = AnonymousEmbedding(int64, float32, 1, init_std=0.0, max_size=9)
      LookupTableInsertV2(t, [1, 2, 3], [[10], [20], [30]])
      EmbeddingSetBounds(t, 2, 2)
      EmbeddingLookup(t, [2, 4], float32) == [[20], [0]]
      LookupTableContains(t, [1, 2, 3, 4]) == [False, True, True, False]
      EmbeddingSetBounds(t)
      EmbeddingLookup(t, [5], float32) == [[0]]
      LookupTableSizeV2(t) == 3
    from_no_bound: |
      t = AnonymousEmbedding(int64, float32, 1)
      LookupTableInsertV2(t, [1, 2, 3], [[10], [20], [30]])
      EmbeddingSetBounds(t, 1, 2) == fails(has_order_of_use)
      EmbeddingSetBounds(t, 1, 3)
      EmbeddingLookup(t, [1], float32) == [[10]]
      EmbeddingSetBounds(t, 1, 2)
      LookupTableContains(t, [1, 2, 3]) == [True, False, True]
  constraints:
    <<: *embedding
    min_count_range: *common-min_count_range
    max_size_range: *common-max_size_range
    has_order_of_use:
      kernel: [size, limit]
      raises: FailedPreconditionError
      error: "The embedding has {size} rows and has kept no order of use, so it cannot tell which {limit} to keep. Set max_size to {size} or more, and lower it after some training; or make the embedding with track_changes=True"
      violate: |
        u = AnonymousEmbedding(int64, float32, 1)
        LookupTableInsertV2(u, [1, 2], [[10], [20]])
        table_handle=u, min_count=1, max_size=1

- op: EmbeddingSetOptimizer
  summary: >-
    Gives the rows the moments of another optimizer, all zero, and starts its step count afresh. The
    rows keep their weights. It does nothing if that is the optimizer already. The result is the
    same embedding.
  inputs: *handle
  attrs:
    optimizer: {type: string}
  outputs:
    output_handle:
      {dtype: resource, shape: "[]", like: table_handle, carries: {optimizer_of: optimizer}}
  gradient: none
  examples:
    moments_start_afresh: |
      t = AnonymousEmbedding(int64, float32, 1, "adagrad")
      LookupTableInsertV2(t, [1], [[10]])
      EmbeddingApplyAdagrad(t, [1], [[3]], 1.0, 0.0)
      u = EmbeddingSetOptimizer(t, "adam")
      EmbeddingApplyAdam(u, [1], [[4]], 2.0, 0.0, 0.5, 0.75, 0.0)
      LookupTableFindV2(t, [1], [0]) == [[7]]
    the_same_optimizer: |
      t = AnonymousEmbedding(int64, float32, 1, "adagrad")
      LookupTableInsertV2(t, [1], [[10]])
      EmbeddingApplyAdagrad(t, [1], [[3]], 1.0, 0.0)
      EmbeddingApplyAdagrad(EmbeddingSetOptimizer(t, "adagrad"), [1], [[4]], 5.0, 0.0)
      LookupTableFindV2(t, [1], [0]) == [[5]]
  constraints:
    <<: *embedding
    known_optimizer: *common-known_optimizer

- op: EmbeddingDecayCounts
  summary: Multiplies the counters behind `min_count` by `factor`, and rounds them down.
  inputs: *handle
  attrs:
    factor: {type: float}
  gradient: none
  examples:
    halved: |
      t = AnonymousEmbedding(string, float32, 1, init_std=0.0, min_count=3, counters=1024)
      EmbeddingLookup(t, ["a", "a", "b"], float32) == [[0], [0], [0]]
      EmbeddingDecayCounts(t, 0.5)
      EmbeddingLookup(t, ["a", "a", "b", "b"], float32) == [[0], [0], [0], [0]]
      LookupTableContains(t, ["a", "b"]) == [True, False]
    exact_counts: |
      t = AnonymousEmbedding(int64, float32, 1, init_std=0.0, min_count=3)
      EmbeddingLookup(t, [1, 1, 2], float32) == [[0], [0], [0]]
      EmbeddingDecayCounts(t, 0.5)
      EmbeddingLookup(t, [1, 1, 2, 2], float32) == [[0], [0], [0], [0]]
      LookupTableContains(t, [1, 2]) == [True, False]
  constraints:
    <<: *embedding
    factor_range:
      require: factor >= 0 and factor <= 1
      error: "factor must be from 0 to 1, got {factor}"
      violate: factor=1.5

- op: EmbeddingTrackChanges
  summary: >-
    Makes an embedding note the step at which each key is used, for EmbeddingEvict. The keys that it
    has count as used now.
  inputs: *handle
  gradient: none
  examples:
    rows_stay: |
      t = AnonymousEmbedding(int64, float32, 1)
      LookupTableInsertV2(t, [1, 2], [[10], [20]])
      EmbeddingApplySgd(t, [1], [[1]], 1.0)
      EmbeddingTrackChanges(t)
      EmbeddingEvict(t, int64, 0) == []
      LookupTableExportV2(t, int64, float32) == ([1, 2], [[9], [20]])
  constraints:
    <<: *embedding

- op: EmbeddingEvict
  summary: >-
    Removes the keys that have not been used in the last `unused_for` steps or since, and gives them,
    least recently used first. A key is used by an insert, and by a read that admits.
  inputs: *handle
  attrs:
    Tkeys: {type: dtype, allowed: table_key}
    unused_for: {type: int}
  outputs:
    keys: {dtype: Tkeys, shape: "[unknown]"}
  gradient: none
  examples:
    after_two_steps: |
      t = AnonymousEmbedding(Tkeys, float32, 1)
      EmbeddingTrackChanges(t)
      LookupTableInsertV2(t, [1, 0], [[10], [20]])
      EmbeddingApplySgd(t, [1], [[1]], 1.0)
      EmbeddingLookup(t, [1], float32) == [[9]]
      EmbeddingApplySgd(t, [1], [[1]], 1.0)
      EmbeddingEvict(t, Tkeys, 1) == [0]
      EmbeddingEvict(t, Tkeys, 1) == []
      EmbeddingEvict(t, Tkeys, 0) == [1]
  constraints:
    <<: *embedding
    key_dtype: *common-asked_key_dtype
    unused_for_range:
      require: unused_for >= 0
      error: "unused_for must be at least 0, got {unused_for}"
      violate: unused_for=-1
    tracks_changes:
      kernel: []
      raises: FailedPreconditionError
      error: "The embedding does not track when its keys are used; make it with track_changes=True"
      violate: table_handle=AnonymousEmbedding(int64, float32, 1)
