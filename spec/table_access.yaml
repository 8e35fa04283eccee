- op: LookupTableFindV2
  aliases: [LookupTableFind]
  summary: >-
    Looks keys up, in a batch of any shape. A missing key gets the default, which is one value or
    one for each key. Float keys compare by value, and NaN equals NaN.
  inputs: {table_handle: resource, keys: Tin, default_value: Tout}
  attrs: &table_dtypes
    Tin: *common-table_key_attr
    Tout: {type: dtype, allowed: table_value, prefer: value_dtype(table_handle)}
  outputs:
    values: {dtype: Tout, shape: "result_shape(keys, table_handle)"}
  gradient: none
  models:
    vocabulary: |
      t = HashTableV2(string, int64, shared_name="$ID")
      LookupTableImportV2(t, counting(string, 2000), counting(int64, 2000))
      LookupTableFindV2(t, scrambled(string, 3000, 2400), -1)
    vocabulary_with_buckets: |
      t = HashTableV2(string, int64, shared_name="$ID")
      LookupTableImportV2(t, counting(string, 1000), counting(int64, 1000))
      tokens = scrambled(string, 1500, 1500)
      LookupTableFindV2(t, tokens, -1)
      StringToHashBucketFast(tokens, 100)
      LookupTableSizeV2(t) == 1000
    ids_to_words: |
      t = HashTableV2(int64, string, shared_name="$ID")
      LookupTableImportV2(t, counting(int64, 1000), scrambled(string, 1000, 100000))
      LookupTableFindV2(t, counting(int64, 40, 30), "[UNK]")
  examples:
    hit_and_miss: |
      t = AnonymousMutableHashTable(Tin, Tout)
      LookupTableInsertV2(t, [1], [5])
      LookupTableFindV2(t, [[1, 0], [0, 1]], 0) == [[5, 0], [0, 5]]
    default_for_each_key: |
      t = AnonymousMutableHashTableOfTensors(int64, int32, [2])
      LookupTableInsertV2(t, [1], [[5, 6]])
      LookupTableFindV2(t, [2, 1, 3], [[1, 2], [0, 0], [3, 4]]) == [[1, 2], [5, 6], [3, 4]]
      LookupTableFindV2(t, [2], 0) == fails(default_shape)
    static_default_for_each_key: |
      t = AnonymousHashTable(int64, int64)
      InitializeTableV2(t, [1], [5])
      LookupTableFindV2(t, [2, 3], [7, 8]) == [7, 8]
    dense_default_for_each_key: |
      LookupTableFindV2(AnonymousMutableDenseHashTable(int64(-1), int64(-2), int64), [2, 3], [7, 8]) == [7, 8]
    dense_batch_of_any_shape: |
      t = AnonymousMutableDenseHashTable(int64(-1), int64(-2), int64)
      LookupTableFindV2(t, [[1, 2], [3, 4]], 0) == [[0, 0], [0, 0]]
      u = AnonymousMutableDenseHashTable(int64([-1, -1]), int64([-2, -2]), int64)
      LookupTableFindV2(u, [1, 2], 7) == 7
    string_keys_are_bytes: |
      t = AnonymousMutableHashTable(string, int32)
      LookupTableInsertV2(t, ["", "a", "a\0", "a\0b", "eight by", b"\xff"], [1, 2, 3, 4, 5, 6])
      LookupTableFindV2(t, ["a\0", "", "eight by", "eight b", "a\0b", b"\xff", "\0"], 0) == [3, 1, 5, 0, 4, 6, 0]
    variant_values: |
      t = AnonymousMutableHashTable(int64, variant)
      LookupTableInsertV2(t, 1, TensorListFromTensor([5, 6], -1))
      TensorListStack(LookupTableFindV2(t, 1, EmptyTensorMap()), -1, int32) == [5, 6]
      TensorMapSize(LookupTableFindV2(t, 2, EmptyTensorMap())) == 0
    extreme_integers: |
      t = AnonymousMutableHashTable(int64, int32)
      LookupTableInsertV2(t, [-2**63, -1, 0, 2**63 - 1], [1, 2, 3, 4])
      LookupTableFindV2(t, [2**63 - 1, 2**63 - 2, 0, -1, -2**63], 0) == [4, 0, 3, 2, 1]
    float_keys: |
      t = AnonymousMutableHashTable(float64, int32)
      LookupTableInsertV2(t, [nan, -0.0, inf], [1, 2, 3])
      LookupTableFindV2(t, [0.0, nan, -inf, inf], 0) == [2, 1, 0, 3]
    empty: |
      LookupTableFindV2(AnonymousMutableHashTable(int64, float32), zeros(int64, 2, 0), 0) == [[], []]
    imported_vocabulary: |
      t = HashTableV2(string, int64, shared_name="$ID")
      LookupTableImportV2(t, ["a", "b"], [0, 1])
      LookupTableFindV2(t, [["b", "z"]], -1) == [[1, -1]]
      LookupTableFindV2(t, "a", -1) == 0
  constraints:
    handle_is_scalar: *common-handle_is_scalar
    key_dtype:
      require: Tin == key_dtype(table_handle)
      error: &find_signature "Signature mismatch, have: resource, {Tin}, {Tout}->{Tout} expected: resource, {key_dtype(table_handle)}, {value_dtype(table_handle)}->{value_dtype(table_handle)}"
      static_error: *common-other_dtype_error
      violate: keys=int32([1])
    value_dtype:
      require: Tout == value_dtype(table_handle)
      error: *find_signature
      static_error: *common-other_dtype_error
      violate: default_value=float64(0)
    key_suffix: *common-key_suffix
    default_shape: *common-default_shape
    initialized: *common-initialized
    not_reserved:
      <<: *common-not_reserved_rule
      violate: table_handle=AnonymousMutableDenseHashTable(int64(1), int64(-2), float32), keys=[1]

- op: LookupTableInsertV2
  aliases: [LookupTableInsert]
  summary: Sets the values of keys in a mutable table. The last duplicate in the batch wins.
  inputs: &entries {table_handle: resource, keys: Tin, values: Tout}
  attrs: *table_dtypes
  gradient: none
  examples:
    last_duplicate_wins: |
      t = AnonymousMutableHashTable(Tin, Tout)
      LookupTableInsertV2(t, [1, 0, 1], [0, 6, 7])
      LookupTableFindV2(t, [0, 1], 0) == [6, 7]
      LookupTableSizeV2(t) == 2
    overwrite: |
      t = AnonymousMutableHashTable(int64, string)
      LookupTableInsertV2(t, 1, "x")
      LookupTableInsertV2(t, [[1, 2]], [["y", "z"]])
      LookupTableExportV2(t, int64, string) == ([1, 2], ["y", "z"])
    string_to_string: |
      t = AnonymousMutableHashTable(string, string)
      LookupTableInsertV2(t, "a", "x")
      LookupTableInsertV2(t, [["a", "b"]], [["y", "z"]])
      LookupTableExportV2(t, string, string) == (["a", "b"], ["y", "z"])
    reserved_key_changes_nothing: |
      t = AnonymousMutableDenseHashTable(int64(-1), int64(-2), int64)
      LookupTableInsertV2(t, [1, -1, 2], [1, 2, 3]) == fails(not_reserved)
      LookupTableSizeV2(t) == 0
    partly_reserved_vector: |
      t = AnonymousMutableDenseHashTable(int64([-1, -1]), int64([-2, -2]), int64)
      LookupTableInsertV2(t, [[-1, -2]], [1])
      LookupTableInsertV2(t, [[-2, -2]], [1]) == fails(not_reserved)
      LookupTableSizeV2(t) == 1
    empty: |
      t = AnonymousMutableHashTable(int64, float32)
      LookupTableInsertV2(t, [], [])
      LookupTableSizeV2(t) == 0
  constraints:
    handle_is_scalar: *common-handle_is_scalar
    <<: &entry_dtypes
      key_dtype: *common-entry_key_dtype
      value_dtype: *common-entry_value_dtype
    key_suffix:
      <<: *common-key_suffix
      violate: table_handle=AnonymousMutableDenseHashTable(int64([0, 0]), int64([1, 1]), float32)
    value_shape: &value_shape
      require: result_shape(keys, table_handle) == shape(values)
      error: "Expected shape {lhs} for value, got {rhs}"
      violate: keys=[8, 9], values=[1]
    not_a_vocabulary: *common-not_a_vocabulary
    is_mutable: *common-is_mutable
    not_reserved: *common-not_reserved
    fits_max_size: *common-fits_max_size

- op: LookupTableRemoveV2
  summary: Removes keys from a mutable table. A key that is absent is passed over.
  inputs: {table_handle: resource, keys: Tin}
  attrs: {Tin: *common-table_key_attr}
  gradient: none
  examples:
    present_and_absent: |
      t = AnonymousMutableHashTable(Tin, float32)
      LookupTableInsertV2(t, [1, 0], [5, 6])
      LookupTableRemoveV2(t, [1, 1])
      LookupTableFindV2(t, [1, 0], -1) == [-1, 6]
    scalar_key: |
      t = AnonymousMutableHashTable(string, int32)
      LookupTableInsertV2(t, ["a", "b"], [1, 2])
      LookupTableRemoveV2(t, "a")
      LookupTableExportV2(t, string, int32) == (["b"], [2])
    dense_reinsert: |
      t = AnonymousMutableDenseHashTable(int64(-1), int64(-2), int64, initial_num_buckets=8)
      LookupTableInsertV2(t, [0, 8], [1, 2])
      LookupTableRemoveV2(t, [0])
      LookupTableInsertV2(t, [8], [3])
      LookupTableSizeV2(t) == 1
      LookupTableRemoveV2(t, [8])
      LookupTableFindV2(t, [8], -1) == [-1]
    dense_churn: |
      t = AnonymousMutableDenseHashTable(int64(-1), int64(-2), int64, initial_num_buckets=4)
      LookupTableInsertV2(t, [0, 1], [0, 0])
      LookupTableRemoveV2(t, [0, 1])
      LookupTableInsertV2(t, [2, 3], [0, 0])
      LookupTableRemoveV2(t, [2, 3])
      LookupTableFindV2(t, [99], -1) == [-1]
    reserved_key_changes_nothing: |
      t = AnonymousMutableDenseHashTable(int64(-1), int64(-2), int64)
      LookupTableInsertV2(t, [1], [1])
      LookupTableRemoveV2(t, [1, -2]) == fails(not_reserved)
      LookupTableSizeV2(t) == 1
    empty: |
      t = AnonymousMutableHashTable(int64, float32)
      LookupTableInsertV2(t, [1], [1])
      LookupTableRemoveV2(t, [])
      LookupTableSizeV2(t) == 1
  constraints:
    handle_is_scalar: *common-handle_is_scalar
    key_dtype: *common-key_dtype
    key_suffix: *common-key_suffix
    not_a_vocabulary: *common-vocabulary_keeps_its_keys
    is_mutable:
      require: table_kind(table_handle) != "static"
      raises: UnimplementedError
      error: "Remove not supported by InitializableLookupTable implementations"
      violate: table_handle=AnonymousHashTable(int64, float32)
    not_reserved: *common-not_reserved

- op: LookupTableSizeV2
  aliases: [LookupTableSize]
  summary: Counts a table's entries. A static table has none until it is initialised.
  inputs: {table_handle: resource}
  outputs:
    size: {dtype: int64, shape: "[]"}
  gradient: none
  examples:
    distinct_keys: |
      t = AnonymousMutableHashTable(int64, float32)
      LookupTableInsertV2(t, [1, 2, 1], [0, 0, 0])
      LookupTableSizeV2(t) == 2
    uninitialized: |
      LookupTableSizeV2(AnonymousHashTable(int64, float32)) == 0
    imported_vocabulary: |
      t = HashTableV2(string, int64, shared_name="$ID")
      LookupTableImportV2(t, ["a", "b"], [0, 1])
      LookupTableSizeV2(t) == 2
  constraints:
    handle_is_scalar: *common-handle_is_scalar

- op: LookupTableExportV2
  aliases: [LookupTableExport]
  summary: >-
    Copies out a table's entries. A dense table gives its scalars as `[n, 1]`. The op promises no
    order; mapkit's is the order of insertion until the first removal.
  inputs: {table_handle: resource}
  attrs:
    Tkeys: {type: dtype, allowed: table_key}
    Tvalues: {type: dtype, allowed: table_value}
  outputs:
    keys: {dtype: Tkeys, shape: "[unknown] + exported(table_handle, key_shape(table_handle))"}
    values: {dtype: Tvalues, shape: "[unknown] + exported(table_handle, value_shape(table_handle))"}
  unordered: true
  gradient: none
  examples:
    entries: |
      t = AnonymousMutableHashTable(Tkeys, Tvalues)
      LookupTableInsertV2(t, [1, 0], [0, 6])
      LookupTableExportV2(t, Tkeys, Tvalues) == ([1, 0], [0, 6])
    dense_live_entries: |
      t = AnonymousMutableDenseHashTable(int64(-1), int64(-2), int64, initial_num_buckets=8)
      LookupTableInsertV2(t, [1, 2, 3], [10, 20, 30])
      LookupTableRemoveV2(t, [2])
      LookupTableExportV2(t, int64, int64) == ([[1], [3]], [[10], [30]])
    variant_values: |
      t = AnonymousMutableHashTable(int64, variant)
      LookupTableInsertV2(t, 1, TensorListFromTensor([5, 6], -1))
      keys, values = LookupTableExportV2(t, int64, variant)
      TensorListStack(values[0], -1, int32) == [5, 6]
    dense_vectors: |
      t = AnonymousMutableDenseHashTable(["", ""], ["-", "-"], int32, [3])
      LookupTableInsertV2(t, [["a", "b"]], [[1, 2, 3]])
      LookupTableExportV2(t, string, int32) == ([["a", "b"]], [[1, 2, 3]])
    empty: |
      t = AnonymousMutableHashTableOfTensors(string, float32, [3])
      LookupTableExportV2(t, string, float32) == ([], zeros(float32, 0, 3))
  constraints:
    handle_is_scalar: *common-handle_is_scalar
    key_dtype: *common-asked_key_dtype
    value_dtype:
      require: value_dtype(table_handle) == Tvalues
      error: *common-wrong_dtype_error
      violate: Tvalues=int64
    initialized:
      kernel: []
      raises: AbortedError
      error: "HashTable is not initialized."
      violate: table_handle=AnonymousHashTable(int64, float32)

- op: LookupTableImportV2
  aliases: [LookupTableImport]
  summary: >-
    Replaces all the entries of a mutable table, or initialises a static one. A dense table also
    takes the shapes that it exports, and skips rows that hold a reserved key, so it loads a dump of
    TensorFlow's buckets.
  inputs: *entries
  attrs: *table_dtypes
  gradient: none
  examples:
    replaces_everything: |
      t = AnonymousMutableHashTable(Tin, Tout)
      LookupTableInsertV2(t, [0], [5])
      LookupTableImportV2(t, [1, 1], [0, 7])
      LookupTableFindV2(t, [0, 1], 0) == [0, 7]
    static: |
      t = AnonymousHashTable(string, int64)
      LookupTableImportV2(t, [["a"], ["b"]], [[1], [2]])
      LookupTableFindV2(t, ["b"], 0) == [2]
    dense_pairs: |
      t = AnonymousMutableDenseHashTable(int64(-1), int64(-2), int64)
      LookupTableImportV2(t, [6, 5, 4], [60, 50, 40])
      LookupTableFindV2(t, [4, 5, 6], 0) == [40, 50, 60]
    dense_bucket_dump: |
      t = AnonymousMutableDenseHashTable(int64(-1), int64(-2), int64, [2])
      LookupTableImportV2(t, [[6], [5], [-1], [-2]], [[6, 6], [5, 5], [0, 0], [9, 9]])
      LookupTableSizeV2(t) == 2
      LookupTableFindV2(t, [6], [0, 0]) == [[6, 6]]
    dense_scalar_key: |
      t = AnonymousMutableDenseHashTable(int64(-1), int64(-2), int64)
      LookupTableImportV2(t, 6, 60)
      LookupTableFindV2(t, [6], 0) == [60]
    dense_keys_too_wide: |
      t = AnonymousMutableDenseHashTable(int64(-1), int64(-2), int64)
      LookupTableImportV2(t, [[0, 1], [2, 3], [4, 5], [6, 7]], [[1], [2], [3], [4]]) == fails(value_shape)
    dense_export_is_a_copy: |
      a = AnonymousMutableDenseHashTable(int64([-1, -1]), int64([-2, -2]), int64)
      b = AnonymousMutableDenseHashTable(int64([-1, -1]), int64([-2, -2]), int64)
      LookupTableInsertV2(a, [[1, 2]], [10])
      keys, values = LookupTableExportV2(a, int64, int64)
      LookupTableImportV2(b, keys, values)
      LookupTableInsertV2(b, [[1, 2]], [20])
      LookupTableFindV2(a, [[1, 2]], 0) == [10]
    empty: |
      t = AnonymousMutableHashTable(int64, float32)
      LookupTableInsertV2(t, [1], [1])
      LookupTableImportV2(t, [], [])
      LookupTableSizeV2(t) == 0
  constraints:
    handle_is_scalar: *common-handle_is_scalar
    <<: *entry_dtypes
    key_suffix: *common-key_suffix
    value_shape:
      require: >-
        result_shape(keys, table_handle) == shape(values)
        or shape(keys) == [dim(keys, 0)] + exported(table_handle, key_shape(table_handle))
        and shape(values) == [dim(keys, 0)] + exported(table_handle, value_shape(table_handle))
      error: "Expected shape {result_shape(keys, table_handle)} for value, got {shape(values)}"
      violate: keys=[8, 9], values=[1]
    not_a_vocabulary: *common-not_a_vocabulary
    not_an_embedding: *common-not_an_embedding
    <<: &static_data
      one_value_per_key:
        kernel: [key, first, later]
        raises: FailedPreconditionError
        error: "HashTable has different value for same key. Key {key} has {first} and trying to add value {later}"
        violate: table_handle=AnonymousHashTable(int64, float32), keys=[1, 2, 1], values=[1.5, 2, 3]
      same_data: *common-same_data

- op: InitializeTableV2
  aliases: [InitializeTable]
  summary: >-
    Fills a static table from two vectors. A key may repeat with the same value. Initialising again
    with the same entries does nothing.
  inputs: {table_handle: resource, keys: Tin, values: Tout}
  attrs: *table_dtypes
  gradient: none
  examples:
    equal_duplicates: |
      t = AnonymousHashTable(Tin, Tout)
      InitializeTableV2(t, [1, 0, 1], [5, 0, 5])
      LookupTableFindV2(t, [1, 0], 1) == [5, 0]
    other_data_of_another_size: |
      t = AnonymousHashTable(int64, int64)
      InitializeTableV2(t, [1], [1])
      InitializeTableV2(t, [1, 2], [1, 2]) == fails(same_data)
    first_of_equal_zeros: |
      t = AnonymousHashTable(int64, float32)
      InitializeTableV2(t, [1, 1], [0.0, -0.0])
      LookupTableFindV2(t, 1, 9) == 0.0
    same_data_again: |
      t = AnonymousHashTable(string, int64)
      InitializeTableV2(t, ["a", "b"], [1, 2])
      InitializeTableV2(t, ["b", "a"], [2, 1])
      LookupTableSizeV2(t) == 2
    same_data_with_a_repeat: |
      t = AnonymousHashTable(int64, int64)
      InitializeTableV2(t, [1, 1], [5, 5])
      InitializeTableV2(t, [1, 1], [5, 5])
      LookupTableSizeV2(t) == 1
    other_data_of_the_same_size: |
      t = AnonymousHashTable(int64, int64)
      InitializeTableV2(t, [1], [1])
      InitializeTableV2(t, [2], [1]) == fails(same_data)
      InitializeTableV2(t, [1], [2]) == fails(same_data)
      LookupTableExportV2(t, int64, int64) == ([1], [1])
    failure_leaves_nothing: |
      t = AnonymousHashTable(int64, int64)
      InitializeTableV2(t, [1, 2, 1], [1, 2, 3]) == fails(one_value_per_key)
      InitializeTableV2(t, [7], [7])
      LookupTableExportV2(t, int64, int64) == ([7], [7])
    repeated_nan: |
      t = AnonymousHashTable(int64, float32)
      InitializeTableV2(t, [1, 1], [nan, nan])
      LookupTableFindV2(t, 1, 0) == nan
    empty: |
      t = AnonymousHashTable(int64, float32)
      InitializeTableV2(t, [], [])
      LookupTableFindV2(t, [1], 9) == [9]
  constraints:
    handle_is_scalar:
      <<: *common-handle_is_scalar
      violate: table_handle=[t, t], keys=int64([1, 0, 1]), values=[5.0, 0.0, 5.0]
    is_static: *common-is_static
    key_dtype:
      require: Tin == key_dtype(table_handle)
      error: *common-entry_signature_error
      static_error: *common-other_dtype_error
      violate: keys=int32([1, 0, 1])
    value_dtype:
      require: Tout == value_dtype(table_handle)
      error: *common-entry_signature_error
      static_error: *common-other_dtype_error
      violate: values=float64([5, 0, 5])
    holds_scalars: *common-holds_scalars
    keys_are_vector:
      require: rank(keys) == 1
      error: "Keys must be a vector, but received shape{shape(keys)}"
      violate: keys=[[1]], values=[[1]]
    values_are_vector:
      require: rank(values) == 1
      error: "Values must be a vector, but received shape{shape(values)}"
      violate: values=5
    same_size:
      require: dim(keys, 0) == dim(values, 0)
      error: "Keys and values must have the same size {lhs} vs {rhs}"
      violate: values=[5]
    <<: *static_data
