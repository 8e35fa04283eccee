- op: AnonymousHashTable
  summary: >-
    Makes a static table of scalars. It is filled once, by an initializer op or an import, and then
    only read.
  attrs: &dtypes
    key_dtype: {type: dtype, allowed: table_key}
    value_dtype: &value_dtype {type: dtype, allowed: table_value}
  outputs: &static
    table_handle:
      <<: *common-table_handle
      carries:
        <<: *common-dtype_facts
        table_kind: '"static"'
        key_shape: "[]"
        value_shape: "[]"
  gradient: none
  examples:
    fill_and_find: |
      t = AnonymousHashTable(key_dtype, value_dtype)
      InitializeTableV2(t, [1], [5])
      LookupTableFindV2(t, [1, 0], 0) == [5, 0]
    always_new: |
      InitializeTableV2(AnonymousHashTable(int64, int64), [1], [5])
      LookupTableSizeV2(AnonymousHashTable(int64, int64)) == 0

- op: HashTableV2
  aliases: [HashTable]
  summary: >-
    As AnonymousHashTable, but calls with the same `container` and `shared_name` give the same table,
    which lives as long as the process. Without a `shared_name` the table is new.
  attrs: &named_dtypes
    <<: *dtypes
    <<: &naming
      container: {type: string, default: ""}
      shared_name: {type: string, default: ""}
      use_node_name_sharing: {type: bool, default: false, ignored: true}
  outputs: *static
  gradient: none
  examples:
    shared: |
      t = HashTableV2(key_dtype, value_dtype, shared_name="$ID")
      InitializeTableV2(t, [1], [5])
      LookupTableFindV2(HashTableV2(key_dtype, value_dtype, shared_name="$ID"), [1, 0], 0) == [5, 0]
    containers_differ: |
      InitializeTableV2(HashTableV2(int64, int64, "a", "$ID"), [1], [5])
      LookupTableSizeV2(HashTableV2(int64, int64, "b", "$ID")) == 0
  constraints: &naming_rules
    container_name:
      require: matches(container, "([A-Za-z0-9.][A-Za-z0-9_./-]*)?")
      error: "container contains invalid characters: {container}"
      violate: container="a b"
    public_name:
      require: matches(shared_name, "([^_].*)?")
      error: "shared_name cannot start with '_':{shared_name}"
      violate: shared_name="_private"
    same_dtypes:
      kernel: [key, value, first_key, first_value]
      error: "Conflicting key/value dtypes {key}->{value} with {first_key}-{first_value} for table {shared_name}"
      violate: |
        HashTableV2(int64, int32, shared_name="$ID-taken")
        shared_name="$ID-taken"
    same_kind: &same_kind
      kernel: [kind, shape, first_kind, first_shape]
      error: "Conflicting kinds for table {shared_name}: {kind} with value shape {shape}, but it is {first_kind} with value shape {first_shape}"
      violate: |
        MutableHashTableOfTensorsV2(int64, float32, shared_name="$ID-taken", value_shape=[7])
        shared_name="$ID-taken"

- op: AnonymousMutableHashTable
  summary: Makes an empty mutable table of scalars.
  attrs: *dtypes
  outputs: &mutable
    table_handle:
      <<: *common-table_handle
      carries: {<<: *common-dtype_facts, table_kind: '"mutable"', key_shape: "[]", value_shape: "[]"}
  gradient: none
  examples:
    insert_and_find: |
      t = AnonymousMutableHashTable(key_dtype, value_dtype)
      LookupTableInsertV2(t, [1], [5])
      LookupTableFindV2(t, [1, 0], 0) == [5, 0]

- op: MutableHashTableV2
  aliases: [MutableHashTable]
  summary: As AnonymousMutableHashTable, shared by name as in HashTableV2.
  attrs: *named_dtypes
  outputs: *mutable
  gradient: none
  examples:
    shared: |
      t = MutableHashTableV2(key_dtype, value_dtype, shared_name="$ID")
      LookupTableInsertV2(t, [1], [5])
      LookupTableFindV2(MutableHashTableV2(key_dtype, value_dtype, shared_name="$ID"), [1, 0], 0) == [5, 0]
    unnamed_tables_are_new: |
      LookupTableInsertV2(MutableHashTableV2(int64, int64), [1], [5])
      LookupTableSizeV2(MutableHashTableV2(int64, int64)) == 0
    name_of_a_static_table: |
      HashTableV2(int64, int64, shared_name="$ID")
      MutableHashTableV2(int64, int64, shared_name="$ID") == fails(same_kind)
  constraints: *naming_rules

- op: AnonymousMutableHashTableOfTensors
  summary: Makes an empty mutable table whose values are vectors of one length.
  attrs:
    <<: *dtypes
    value_shape: &value_shape {type: shape, default: []}
  outputs: &of_tensors
    table_handle:
      <<: *common-table_handle
      carries: {<<: *common-dtype_facts, table_kind: '"of-tensors"', key_shape: "[]", value_shape: value_shape}
  gradient: none
  examples:
    insert_and_find: |
      t = AnonymousMutableHashTableOfTensors(key_dtype, value_dtype, [2])
      LookupTableInsertV2(t, [1], [[5, 0]])
      LookupTableFindV2(t, [1, 0], [0, 7]) == [[5, 0], [0, 7]]
    empty_values: |
      t = AnonymousMutableHashTableOfTensors(int64, float32, [0])
      LookupTableInsertV2(t, [1, 2], [[], []])
      LookupTableFindV2(t, [1, 3, 4], []) == [[], [], []]
      LookupTableSizeV2(t) == 2
  constraints: &vector_rules
    <<: &value_shape_rules
      value_shape_is_known:
        require: is_fully_known(value_shape)
        error: "Shape {value_shape} is not fully defined"
        violate: value_shape=[-1]
      value_size:
        require: num_elements(value_shape) <= 2147483647
        error: "A value may have at most {rhs} elements, got shape {value_shape}"
        violate: value_shape=[2**31]
    value_is_vector:
      require: length(value_shape) == 1
      error: "Default value must be a vector, got shape {value_shape}"
      violate: value_shape=[]

- op: MutableHashTableOfTensorsV2
  aliases: [MutableHashTableOfTensors]
  summary: As AnonymousMutableHashTableOfTensors, shared by name as in HashTableV2.
  attrs:
    <<: *named_dtypes
    value_shape: *value_shape
  outputs: *of_tensors
  gradient: none
  examples:
    shared: |
      t = MutableHashTableOfTensorsV2(key_dtype, value_dtype, shared_name="$ID", value_shape=[2])
      LookupTableInsertV2(t, [1], [[5, 0]])
      u = MutableHashTableOfTensorsV2(key_dtype, value_dtype, shared_name="$ID", value_shape=[2])
      LookupTableFindV2(u, 1, [0, 0]) == [5, 0]
      LookupTableFindV2(u, 0, [0, 7]) == [0, 7]
  constraints:
    <<: *vector_rules
    <<: *naming_rules

- op: AnonymousShapedHashTable
  summary: >-
    Makes a table whose keys are scalars or vectors, none of them reserved, and whose values have
    any one shape. One that is not mutable is filled by LookupTableImportV2.
  attrs:
    <<: *dtypes
    key_shape: {type: shape, default: []}
    value_shape: *value_shape
    is_mutable: {type: bool, default: true}
  outputs:
    table_handle:
      <<: *common-table_handle
      carries:
        <<: *common-dtype_facts
        table_kind: choose(is_mutable, "mutable", "static")
        key_shape: key_shape
        value_shape: value_shape
  gradient: none
  examples:
    vectors_to_matrices: |
      t = AnonymousShapedHashTable(key_dtype, value_dtype, [2], [1, 2])
      LookupTableInsertV2(t, [[0, 1]], [[[5, 0]]])
      LookupTableFindV2(t, [[0, 1], [1, 0]], [[0, 7]]) == [[[5, 0]], [[0, 7]]]
    static: |
      t = AnonymousShapedHashTable(string, int32, [2], [2], False)
      LookupTableImportV2(t, [["a", "b"], ["a", "b"]], [[1, 2], [1, 3]]) == fails(one_value_per_key)
      LookupTableImportV2(t, [["a", "b"], ["a", "b"]], [[1, 2], [1, 2]])
      LookupTableExportV2(t, string, int32) == ([["a", "b"]], [[1, 2]])
  constraints:
    key_shape_is_known:
      require: is_fully_known(key_shape) and length(key_shape) <= 1
      error: "A key must be a scalar or a vector of a known length, got shape {key_shape}"
      violate: key_shape=[2, 2]
    key_size:
      require: num_elements(key_shape) > 0 and num_elements(key_shape) <= 2147483647
      error: "A key must have from 1 to 2147483647 elements, got shape {key_shape}"
      violate: key_shape=[0]
    <<: *value_shape_rules
    value_rank:
      require: length(value_shape) <= 32
      error: "A value may have at most {rhs} dimensions, got {lhs}"
      violate: value_shape=[1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1]

- op: AnonymousVocabulary
  summary: >-
    Makes an empty vocabulary: a table whose values are the int64 ids 0, 1, 2... that VocabularyAdd
    gives to its keys.
  attrs:
    key_dtype: {type: dtype, allowed: table_key}
  outputs:
    table_handle:
      <<: *common-table_handle
      carries: {key_dtype: key_dtype, value_dtype: int64, table_kind: '"vocabulary"', key_shape: "[]", value_shape: "[]"}
  gradient: none
  examples:
    reads_as_a_table: |
      t = AnonymousVocabulary(key_dtype)
      VocabularyAdd(t, [1]) == [0]
      LookupTableFindV2(t, [0, 1], [-1, -2]) == [-1, 0]
      LookupTableExportV2(t, key_dtype, int64) == ([1], [0])

- op: AnonymousMutableDenseHashTable
  summary: >-
    Makes an empty mutable table whose keys and values are scalars or vectors. Keys have the dtype
    and shape of `empty_key`; that key and `deleted_key` are reserved. The table sizes itself, so
    `initial_num_buckets` and `max_load_factor` are only checked.
  inputs: &reserved_keys {empty_key: key_dtype, deleted_key: key_dtype}
  attrs:
    <<: *dtypes
    <<: &dense_attrs
      value_shape: *value_shape
      initial_num_buckets: {type: int, default: 131072, ignored: true}
      max_load_factor: {type: float, default: 0.8, ignored: true}
  outputs: &dense
    table_handle:
      <<: *common-table_handle
      carries: {<<: *common-dtype_facts, table_kind: '"dense"', key_shape: shape(empty_key), value_shape: value_shape}
  gradient: none
  examples:
    vector_keys: |
      t = AnonymousMutableDenseHashTable(key_dtype([0, 0]), key_dtype([1, 1]), value_dtype)
      LookupTableInsertV2(t, [[0, 1]], [5])
      LookupTableFindV2(t, [[0, 1], [1, 0]], 0) == [5, 0]
    vector_values: |
      t = AnonymousMutableDenseHashTable("", "-", int32, [2])
      LookupTableInsertV2(t, ["a"], [[1, 2]])
      LookupTableFindV2(t, ["a", "b"], [8, 9]) == [[1, 2], [8, 9]]
    string_vectors_are_not_joined: |
      t = AnonymousMutableDenseHashTable(["", ""], ["-", "-"], int32)
      LookupTableInsertV2(t, [["a", "bc"], ["ab", "c"]], [1, 2])
      LookupTableFindV2(t, [["ab", "c"], ["a", "bc"], ["abc", ""]], 0) == [2, 1, 0]
    grows_past_its_buckets: |
      t = AnonymousMutableDenseHashTable(int64(-1), int64(-2), int32, initial_num_buckets=4)
      LookupTableInsertV2(t, [0, 1, 2, 3, 4, 5], [0, 1, 2, 3, 4, 5])
      LookupTableSizeV2(t) == 6
  constraints: &dense_rules
    load_factor:
      require: max_load_factor > 0 and max_load_factor < 1
      error: "max_load_factor must be between 0 and 1, got: {max_load_factor}"
      violate: max_load_factor=1.0
    <<: *value_shape_rules
    value_rank:
      require: length(value_shape) <= 1
      error: "Empty value must be a scalar or a vector, got shape {value_shape}"
      violate: value_shape=[2, 2]
    key_rank:
      require: rank(empty_key) <= 1
      error: "Empty key must be a scalar or a vector, got shape {shape(empty_key)}"
      violate: empty_key=int64([[0]]), deleted_key=int64([[1]])
    key_not_empty:
      require: num_elements(shape(empty_key)) > 0
      error: "A key must have at least one element, got shape {shape(empty_key)}"
      violate: empty_key=int64([]), deleted_key=int64([])
    same_key_shape:
      require: shape(empty_key) == shape(deleted_key)
      error: "Empty and deleted keys must have same shape, got shapes: {lhs} and {rhs}"
      violate: empty_key=int64([0]), deleted_key=int64(1)
    reserved_keys_differ:
      require: differ(empty_key, deleted_key)
      error: "Empty and deleted keys cannot be equal"
      violate: empty_key=int64(3), deleted_key=int64(3)
    bucket_count:
      require: initial_num_buckets >= 4 and is_power_of_two(initial_num_buckets)
      error: "Number of buckets must be at least 4 and a power of 2, got: {initial_num_buckets}"
      violate: initial_num_buckets=6

- op: MutableDenseHashTableV2
  aliases:
    - {name: MutableDenseHashTable, optional: [deleted_key]}
  summary: As AnonymousMutableDenseHashTable, shared by name as in HashTableV2.
  inputs: *reserved_keys
  attrs:
    <<: *named_dtypes
    <<: *dense_attrs
  outputs: *dense
  gradient: none
  examples:
    shared: |
      t = MutableDenseHashTableV2(key_dtype([0, 0]), key_dtype([1, 1]), value_dtype, shared_name="$ID")
      LookupTableInsertV2(t, [[0, 1]], [5])
      u = MutableDenseHashTableV2(key_dtype([0, 0]), key_dtype([1, 1]), value_dtype, shared_name="$ID")
      LookupTableFindV2(u, [[0, 1], [1, 0]], 0) == [5, 0]
    checked_when_shared: |
      MutableDenseHashTableV2(int64(-1), int64(-2), int64, shared_name="$ID")
      MutableDenseHashTableV2(int64(-1), int64(-2), int64, shared_name="$ID", initial_num_buckets=6) == fails(bucket_count)
  constraints:
    <<: *dense_rules
    <<: *naming_rules
    same_reserved_keys:
      kernel: []
      error: "Conflicting empty_key or deleted_key for table {shared_name}"
      violate: |
        MutableDenseHashTableV2(int64([0, 0]), int64([2, 2]), float32, shared_name="$ID-taken")
        shared_name="$ID-taken"
