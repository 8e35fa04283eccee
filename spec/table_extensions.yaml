- op: LookupTableContains
  summary: Tells which keys a table has. A reserved key is never there.
  inputs: &keyed {table_handle: resource, keys: Tin}
  attrs: &key_attr {Tin: *common-table_key_attr}
  outputs:
    found: {dtype: bool, shape: "batch_shape(keys, table_handle)"}
  gradient: none
  examples:
    present_and_absent: |
      t = AnonymousMutableHashTable(Tin, float32)
      LookupTableInsertV2(t, [1], [5])
      LookupTableContains(t, [[1, 0]]) == [[True, False]]
    vector_keys: |
      t = AnonymousMutableDenseHashTable(int64([0, 0]), int64([1, 1]), int64)
      LookupTableInsertV2(t, [[0, 1]], [5])
      LookupTableContains(t, [[0, 0], [0, 1]]) == [False, True]
    empty: |
      LookupTableContains(AnonymousVocabulary(string), []) == []
  constraints:
    <<: &takes_keys
      handle_is_scalar: *common-handle_is_scalar
      key_dtype: *common-key_dtype
    key_suffix: *common-key_suffix
    initialized: *common-initialized

- op: LookupTableGet
  summary: >-
    Does what LookupTableFindV2 and LookupTableContains do, in one step. So the values and the flags
    agree, even while another thread changes the table.
  inputs: {table_handle: resource, keys: Tin, default_value: Tout}
  attrs:
    <<: *key_attr
    Tout: {type: dtype, allowed: table_value, prefer: value_dtype(table_handle)}
  outputs:
    values: {dtype: Tout, shape: "result_shape(keys, table_handle)"}
    found: {dtype: bool, shape: "batch_shape(keys, table_handle)"}
  gradient: none
  examples:
    a_value_may_equal_the_default: |
      t = AnonymousMutableHashTable(Tin, Tout)
      LookupTableInsertV2(t, [1], [5])
      LookupTableGet(t, [1, 0], 5) == ([5, 5], [True, False])
    vectors: |
      t = AnonymousShapedHashTable(int64, int32, [2], [3])
      LookupTableInsertV2(t, [[1, 2]], [[7, 8, 9]])
      LookupTableGet(t, [[2, 1], [1, 2]], [0, 0, 0]) == ([[0, 0, 0], [7, 8, 9]], [False, True])
    empty: |
      LookupTableGet(AnonymousVocabulary(string), [], -1) == ([], [])
  constraints:
    <<: *takes_keys
    value_dtype:
      require: Tout == value_dtype(table_handle)
      error: *common-other_dtype_error
      violate: default_value=float64(0)
    key_suffix: *common-key_suffix
    default_shape: *common-default_shape
    initialized: *common-initialized
    not_reserved: *common-not_reserved

- op: LookupTableAccumulate
  summary: >-
    Adds to the values of keys in a mutable table, in order, so that duplicates add up. `deltas` is
    one value or one for each key. A new key starts from `initial_value`. Floats are added in
    float64, and each value is rounded to its dtype once, at the end. If a running sum of integers
    overflows, the call changes nothing. With `excludes_lowest`, a sum that is a signed dtype's lowest
    value overflows too, as it does for durations, where that value means "not a time".
  inputs: &deltas {table_handle: resource, keys: Tin, deltas: Tout, initial_value: Tout}
  attrs:
    <<: *key_attr
    Tout: {type: dtype, allowed: number, prefer: value_dtype(table_handle)}
    excludes_lowest: {type: bool, default: false}
  gradient: none
  examples:
    duplicates_add_up: |
      t = AnonymousMutableHashTable(Tin, Tout)
      LookupTableInsertV2(t, [1], [5])
      LookupTableAccumulate(t, [1, 0, 0], [1, 2, 3], 10)
      LookupTableFindV2(t, [0, 1], 0) == [15, 6]
    one_delta_for_all: |
      t = AnonymousMutableHashTableOfTensors(string, int8, [2])
      LookupTableAccumulate(t, ["a", "b", "a"], [1, -64], [0, 0])
      LookupTableFindV2(t, ["a", "b"], [0, 0]) == [[2, -128], [1, -64]]
    an_overflow_changes_nothing: |
      t = AnonymousMutableHashTable(int64, int8)
      LookupTableAccumulate(t, [1, 2], [127, -128], 0)
      LookupTableAccumulate(t, [3, 2, 1], 1, 0) == fails(sum_in_range)
      LookupTableAccumulate(t, [3, 1, 2], -1, 0) == fails(sum_in_range)
      LookupTableAccumulate(t, [1, 1], [1, -1], 0) == fails(sum_in_range)
      LookupTableAccumulate(t, 3, 100, 100) == fails(sum_in_range)
      LookupTableFindV2(t, [1, 2, 3], 9) == [127, -128, 9]
    the_widest_integers: |
      t = AnonymousMutableHashTable(int64, int64)
      LookupTableAccumulate(t, [1, 1], 2**62, 0) == fails(sum_in_range)
      LookupTableAccumulate(t, [1, 1], 2**62, -1)
      LookupTableFindV2(t, 1, 0) == 2**63 - 1
      u = AnonymousMutableHashTable(int64, uint64)
      LookupTableAccumulate(u, [1, 1], [2**63, 2**63 - 1], 0)
      LookupTableAccumulate(u, 1, 1, 0) == fails(sum_in_range)
      LookupTableFindV2(u, 1, 0) == 2**64 - 1
    without_the_lowest: |
      t = AnonymousMutableHashTable(int64, int64)
      LookupTableAccumulate(t, [1, 1], -2**62, 0, excludes_lowest=True) == fails(sum_in_range)
      LookupTableAccumulate(t, [1, 1], -2**62, 1, excludes_lowest=True)
      LookupTableAccumulate(t, [2, 2], -2**62, 0)
      LookupTableFindV2(t, [1, 2], 0) == [1 - 2**63, -2**63]
    floats_round_once: |
      t = AnonymousMutableHashTable(int64, float32)
      LookupTableAccumulate(t, [1, 1, 2], 1, 16777216)
      LookupTableAccumulate(t, [2], 1, 0)
      LookupTableFindV2(t, [1, 2], 0) == [16777218, 16777216]
    halves_round_and_overflow: |
      t = AnonymousMutableHashTable(int64, float16)
      LookupTableAccumulate(t, [1, 1, 2, 3, 4, 5, 5], [1, 1, 65504, -inf, 1, 65504, -65504], 2048)
      LookupTableFindV2(t, [1, 2, 3, 4, 5], 0) == [2050, inf, -inf, 2048, 2048]
    empty: |
      t = AnonymousMutableHashTable(int64, float32)
      LookupTableAccumulate(t, [], [], 0)
      LookupTableSizeV2(t) == 0
  constraints:
    <<: &takes_deltas
      handle_is_scalar: *common-handle_is_scalar
      key_dtype:
        <<: *common-entry_key_dtype
        violate: keys=int32([1, 0, 0])
      value_dtype:
        <<: *common-entry_value_dtype
        violate: deltas=float64(1)
      key_suffix:
        <<: *common-key_suffix
        violate: table_handle=AnonymousShapedHashTable(int64, float32, [2])
      delta_shape:
        require: shape(deltas) == value_shape(table_handle) or shape(deltas) == result_shape(keys, table_handle)
        error: "Expected shape {value_shape(table_handle)} or {result_shape(keys, table_handle)} for deltas, got {shape(deltas)}"
        violate: deltas=[1]
      initial_shape:
        require: value_shape(table_handle) == shape(initial_value)
        error: "Expected shape {lhs} for initial value, got {rhs}"
        violate: initial_value=[0]
      <<: &changes
        not_a_vocabulary: *common-vocabulary_keeps_its_keys
        is_mutable: *common-is_mutable
      not_an_embedding:
        <<: *common-not_an_embedding
        violate: table_handle=AnonymousEmbedding(int64, float32, 1), deltas=[1], initial_value=[0]
    not_reserved: *common-not_reserved
    sum_in_range:
      kernel: [value, delta]
      error: "Adding {delta} to {value} overflows {Tout}. Use a wider value dtype or, for durations, a coarser unit"
      violate: table_handle=AnonymousMutableHashTable(int64, int8), deltas=int8(100), initial_value=int8(0)

- op: LookupTableAccumulateExtreme
  summary: >-
    As LookupTableAccumulate, but each value becomes the lesser of itself and the delta if `extreme`
    is "min", and the greater if it is "max". NaN wins either way. For a new key to start from its
    first delta, `initial_value` is the dtype's greatest value with "min", and its least with "max".
  inputs: *deltas
  attrs:
    <<: *key_attr
    Tout: {type: dtype, allowed: ordered, prefer: value_dtype(table_handle)}
    extreme: {type: string}
  gradient: none
  examples:
    least_then_greatest: |
      t = AnonymousMutableHashTable(Tin, Tout)
      LookupTableInsertV2(t, [1], [5])
      LookupTableAccumulateExtreme(t, [1, 0, 0], [6, 2, 3], 10, "min")
      LookupTableAccumulateExtreme(t, [1, 0], [7, 1], 10, "max")
      LookupTableFindV2(t, [0, 1], 0) == [2, 7]
    from_the_first_delta: |
      t = AnonymousMutableHashTable(int64, float32)
      LookupTableAccumulateExtreme(t, [1, 1], [3, 5], inf, "min")
      LookupTableAccumulateExtreme(t, [2, 2], [-3, -5], -inf, "max")
      LookupTableFindV2(t, [1, 2], 0) == [3, -3]
    signs_count: |
      t = AnonymousMutableHashTableOfTensors(string, int8, [2])
      LookupTableAccumulateExtreme(t, ["a", "b"], [-128, 127], [0, 0], "min")
      LookupTableFindV2(t, "a", [9, 9]) == [-128, 0]
      u = AnonymousMutableHashTable(int64, uint64)
      LookupTableAccumulateExtreme(u, [1, 1], [2**64 - 1, 1], 0, "max")
      LookupTableFindV2(u, 1, 0) == 2**64 - 1
    nan_wins: |
      t = AnonymousMutableHashTable(int64, float16)
      LookupTableAccumulateExtreme(t, [1, 1, 2], [nan, 1, -1], -inf, "max")
      LookupTableFindV2(t, [1, 2], 0) == [nan, -1]
    empty: |
      t = AnonymousMutableHashTable(int64, float32)
      LookupTableAccumulateExtreme(t, [], [], 0, "min")
      LookupTableSizeV2(t) == 0
  constraints:
    <<: *takes_deltas
    known_extreme:
      require: matches(extreme, "min|max")
      error: "extreme must be 'min' or 'max', got '{extreme}'"
      violate: extreme="mean"
    not_reserved: *common-not_reserved

- op: LookupTableReserve
  summary: >-
    Makes room in a mutable table for `num_entries` in all, so that inserts up to that size do not
    grow its index. It never shrinks a table.
  inputs: {table_handle: resource}
  attrs:
    num_entries: {type: int}
  gradient: none
  examples:
    keeps_the_entries: |
      t = AnonymousMutableHashTable(int64, float32)
      LookupTableInsertV2(t, [1], [5])
      LookupTableReserve(t, 1000)
      LookupTableReserve(t, 0)
      LookupTableExportV2(t, int64, float32) == ([1], [5])
      LookupTableReserve(t, -1) == fails(count_not_negative)
  constraints:
    handle_is_scalar: *common-handle_is_scalar
    count_not_negative:
      require: num_entries >= 0
      error: "num_entries must be at least {rhs}, got {lhs}"
      violate: num_entries=-1
    <<: *changes

- op: LookupTableFindOrHash
  summary: >-
    Looks up int64 ids. A missing key gets the table's size plus its bucket, as StringToHashBucketFast
    gives it; an integer is hashed as its decimal text. This is TensorFlow's StaticVocabularyTable.
  inputs: *keyed
  attrs:
    Tin: {type: dtype, allowed: vocabulary_key, prefer: key_dtype(table_handle)}
    num_buckets: {type: int}
  outputs:
    ids: {dtype: int64, shape: "shape(keys)"}
  gradient: none
  examples:
    known_and_unknown: |
      t = AnonymousHashTable(Tin, int64)
      InitializeTableV2(t, [1, 2], [0, -1])
      LookupTableFindOrHash(t, [[1, 2], [0, 127]], 1000) == [[0, -1], [737, 222]]
    colours: |
      t = AnonymousHashTable(string, int64)
      InitializeTableV2(t, ["red", "green", "blue"], [0, 1, 2])
      LookupTableFindOrHash(t, ["green", "teal", "plum", "ocre"], 5) == [1, 6, 3, 7]
    extreme_integers: |
      LookupTableFindOrHash(AnonymousVocabulary(int64), [-2**63, -1], 1000) == [112, 430]
      LookupTableFindOrHash(AnonymousVocabulary(uint64), 2**64 - 1, 1000) == 233
    empty: |
      LookupTableFindOrHash(AnonymousVocabulary(string), [], 1) == []
  constraints:
    <<: *takes_keys
    holds_ids:
      require: value_dtype(table_handle) == int64 and value_shape(table_handle) == [] and key_shape(table_handle) == []
      error: "Buckets need a table of scalar keys and scalar int64 ids, got keys of shape {key_shape(table_handle)} and {value_dtype(table_handle)} values of shape {value_shape(table_handle)}"
      violate: table_handle=AnonymousMutableHashTable(string, int32)
    bucket_count:
      require: num_buckets >= 1 and num_buckets <= 4611686018427387904
      error: "The number of out-of-vocabulary buckets must be from 1 to 2^62, got {num_buckets}"
      violate: num_buckets=0
    initialized:
      <<: *common-initialized
      violate: table_handle=AnonymousHashTable(string, int64)

- op: StringToHashBucketFast
  summary: Gives each string's FarmHash Fingerprint64, modulo `num_buckets`.
  inputs: {input: string}
  attrs:
    num_buckets: {type: int}
  outputs:
    output: {dtype: int64, shape: "shape(input)"}
  gradient: none
  examples:
    words: |
      StringToHashBucketFast([["teal", "plum"], ["ocre", ""]], 5) == [[3, 0], [4, 3]]
    each_range_of_lengths: |
      StringToHashBucketFast("The", 2**63 - 1) == 398699863598724094
      StringToHashBucketFast("The qui", 2**63 - 1) == 8879765114474867592
      StringToHashBucketFast("The quick brown ", 2**63 - 1) == 4320848957565769301
      StringToHashBucketFast("The quick brown fox jumps over t", 2**63 - 1) == 3916272259504149091
      StringToHashBucketFast("The quick brown fox jumps over the lazy dog, 0123456789. The qui", 2**63 - 1) == 8900794120108210088
      StringToHashBucketFast("The quick brown fox jumps over the lazy dog, 0123456789. The quic", 2**63 - 1) == 8780651623046207252
      StringToHashBucketFast("The quick brown fox jumps over the lazy dog, 0123456789. The quick brown fox jumps over the lazy dog, 0123456789. The quick brown", 2**63 - 1) == 7467260338456243392
    empty: |
      StringToHashBucketFast([], 1) == []
  constraints:
    has_buckets: *common-has_buckets

- op: VocabularyAdd
  summary: Gives the ids of keys. Those that are new get the next ids, in order of first sight.
  inputs: *keyed
  attrs: *key_attr
  outputs:
    ids: {dtype: int64, shape: "shape(keys)"}
  gradient: none
  examples:
    first_sight: |
      t = AnonymousVocabulary(Tin)
      VocabularyAdd(t, [[1, 1], [0, 1]]) == [[0, 0], [1, 0]]
      VocabularyAdd(t, 0) == 1
    empty: |
      VocabularyAdd(AnonymousVocabulary(string), []) == []
  constraints:
    <<: *takes_keys
    is_vocabulary: &is_vocabulary
      require: table_kind(table_handle) == "vocabulary"
      error: "Expected a vocabulary, got a table of kind {lhs}"
      violate: table_handle=AnonymousMutableHashTable(int64, int64)

- op: VocabularyAppend
  summary: >-
    Gives every key the next id, even one that already has an id, as the lines of a file do. A lookup
    of a repeated key gives its first id, and VocabularyKeys knows them all.
  inputs: *keyed
  attrs: *key_attr
  outputs:
    ids: {dtype: int64, shape: "shape(keys)"}
  gradient: none
  examples:
    a_repeat_keeps_its_id: |
      t = AnonymousVocabulary(Tin)
      VocabularyAppend(t, [1, 1, 0]) == [0, 1, 2]
      VocabularyAdd(t, [0, 1]) == [2, 0]
      VocabularyKeys(t, [1, 2], Tin) == [1, 0]
      LookupTableSizeV2(t) == 3
    empty: |
      VocabularyAppend(AnonymousVocabulary(string), []) == []
  constraints:
    <<: *takes_keys
    is_vocabulary: *is_vocabulary

- op: VocabularyKeys
  summary: Gives the keys that have these ids.
  inputs: {table_handle: resource, ids: int64}
  attrs:
    Tkeys: {type: dtype, allowed: table_key}
  outputs:
    keys: {dtype: Tkeys, shape: "shape(ids)"}
  gradient: none
  examples:
    round_trip: |
      t = AnonymousVocabulary(Tkeys)
      VocabularyAdd(t, [1, 0]) == [0, 1]
      VocabularyKeys(t, [[1, 0, 0]], Tkeys) == [[0, 1, 1]]
      VocabularyKeys(t, -1, Tkeys) == fails(id_in_range)
    empty: |
      VocabularyKeys(AnonymousVocabulary(string), [], string) == []
  constraints:
    handle_is_scalar: *common-handle_is_scalar
    key_dtype: *common-asked_key_dtype
    is_vocabulary: *is_vocabulary
    id_in_range:
      kernel: [given, size]
      error: "There is no id {given} in a vocabulary of {size} keys"
      violate: ids=[0, 2]
