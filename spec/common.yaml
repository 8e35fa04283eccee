# What every op family shares. docs/spec.md describes the format.

# Sets of dtypes, for an attr's `allowed`. An op's first example runs with each member that
# has literals, and is written for the first.
dtype_sets:
  ordered: [float32, float64, float16, bfloat16, int8, int16, int32, int64, uint8, uint16, uint32,
            uint64]
  number: [ordered, complex64, complex128]
  plain: [number, bool, string]
  any: [plain, variant, resource]
  real: [float32, float64]
  floating: [real, float16, bfloat16]
  formatted: [floating, complex64, complex128, string]
  shape_size: [int32, int64]
  index_type: [int64, int32]
  table_key: [int64, int8, int16, int32, uint8, uint16, uint32, uint64, float16, float32, float64,
              bool, string]
  table_value: [plain, variant]
  feature: [int64, string]
  vocabulary_key: [string, int64, int8, int16, int32, uint8, uint16, uint32, uint64]
  text_column: [int64, int8, int16, int32, uint8, uint16, uint32, uint64, float16, float32, float64,
                string]

# The constraints that follow from an op's signature.
dtype_errors:
  input: "cannot compute {op} as input #{position}(zero-based) was expected to be a {expected} tensor but is a {actual} tensor"
  attr: "Value for attr '{attr}' of {actual} is not in the list of allowed values: {allowed}"

# A resource tensor, for the cases that break such a constraint where every number is allowed.
handle: AnonymousHashTable(int64, int64)

# For a runtime that compiles whole programs. These inputs give sizes or settings, and are constants;
# all others are run-time inputs.
constant_inputs: [
  element_shape, max_num_elements, num_elements, size, leading_dims, lengths,
  shape, shapes, a_shape, dense_shape, input_shape, new_shape, output_shape,
  reduction_axes, split_dim, num_segments, output_dim0, dense_output_dim0,
  filename, empty_key, deleted_key,
]
# The op that reads a handle that a program would not otherwise use: a table, or a family's variant.
read_back: {resource: LookupTableSizeV2, lists: TensorListLength, maps: TensorMapSize}

# Constraints, and parts of entries, that several families use. Each is `*common-NAME` in any file.
shared:
  table_key_attr: &table_key_attr {type: dtype, allowed: table_key, prefer: key_dtype(table_handle)}
  wrong_dtype_error: &wrong_dtype_error "Trying to read value with wrong dtype. Expected {lhs} got {rhs}"
  asked_key_dtype: &asked_key_dtype
    require: key_dtype(table_handle) == Tkeys
    error: *wrong_dtype_error
    violate: Tkeys=string
  entry_signature_error: &entry_signature_error "Signature mismatch, have: resource, {Tin}, {Tout}-> expected: resource, {key_dtype(table_handle)}, {value_dtype(table_handle)}->"
  other_dtype_error: &other_dtype_error "Trying to read value with wrong dtype. Expected {rhs} got {lhs}"
  entry_key_dtype: &entry_key_dtype
    require: Tin == key_dtype(table_handle)
    error: *entry_signature_error
    static_error: *other_dtype_error
    violate: table_handle=AnonymousMutableHashTable(int32, float32), keys=int64([1]), values=[1]
  entry_value_dtype: &entry_value_dtype
    require: Tout == value_dtype(table_handle)
    error: *entry_signature_error
    static_error: *other_dtype_error
    violate: keys=[1], values=float64([1])
  fits_max_size: &fits_max_size
    kernel: [found, limit]
    error: "The batch has {found} distinct keys that need a row, but the embedding's max_size is {limit}"
    violate: table_handle=AnonymousEmbedding(int64, float32, 1, max_size=1), values=[[1], [2], [3]]
  is_embedding: &is_embedding
    require: table_kind(table_handle) == "embedding"
    error: "Expected an embedding, got a table of kind {lhs}"
    violate: table_handle=AnonymousMutableHashTable(int64, float32)
  known_optimizer: &known_optimizer
    require: matches(optimizer, "(momentum_)?sgd|(rowwise_)?adagrad|(amsgrad_)?adam|(centered_)?(momentum_)?rmsprop|ftrl")
    error: "optimizer must be '[momentum_]sgd', '[rowwise_]adagrad', '[amsgrad_]adam', '[centered_][momentum_]rmsprop' or 'ftrl', got '{optimizer}'"
    violate: optimizer="lion"
  min_count_range: &min_count_range
    require: min_count >= 1 and min_count <= 65535
    error: "min_count must be from 1 to 65535, got {min_count}"
    violate: min_count=0
  max_size_range: &max_size_range
    require: max_size >= 1 or max_size == -1
    error: "max_size must be at least 1, got {max_size}"
    violate: max_size=0
  handle_is_scalar: &handle_is_scalar
    require: rank(table_handle) == 0
    error: "Lookup table handle must be scalar, but had shape: {shape(table_handle)}"
    violate: table_handle=[t, t]
  holds_scalars: &holds_scalars
    require: key_shape(table_handle) == [] and value_shape(table_handle) == []
    error: "An initializer gives scalars, but the table's keys are {key_shape(table_handle)} and its values {value_shape(table_handle)}; use LookupTableImportV2"
    violate: table_handle=AnonymousShapedHashTable(int64, float32, [], [2], False)
  initialized: &initialized
    kernel: []
    raises: FailedPreconditionError
    error: "Table not initialized."
    violate: table_handle=AnonymousHashTable(int64, float32)
  is_mutable: &is_mutable
    require: table_kind(table_handle) != "static"
    raises: UnimplementedError
    error: "Insert not supported by InitializableLookupTable implementations"
    violate: table_handle=AnonymousHashTable(int64, float32)
  is_static: &is_static
    require: table_kind(table_handle) == "static"
    error: "Table of kind {lhs} is not initializable"
    violate: table_handle=AnonymousMutableHashTable(int64, float32)
  not_a_vocabulary: &not_a_vocabulary
    require: table_kind(table_handle) != "vocabulary"
    raises: UnimplementedError
    error: "A vocabulary chooses its ids and keeps them, so only VocabularyAdd changes it"
    violate: table_handle=AnonymousVocabulary(int64), keys=[1], values=[1]
  vocabulary_keeps_its_keys: &vocabulary_keeps_its_keys
    <<: *not_a_vocabulary
    violate: table_handle=AnonymousVocabulary(int64)
  key_dtype: &key_dtype
    require: Tin == key_dtype(table_handle)
    error: "Signature mismatch, have: resource, {lhs}-> expected: resource, {rhs}->"
    static_error: *other_dtype_error
    violate: keys=int32([0])
  key_suffix: &key_suffix
    require: has_key_suffix(keys, table_handle)
    error: "Input key shape {shape(keys)} must end with the table's key shape {key_shape(table_handle)}"
    static_error: "Expected keys to have suffix {key_shape(table_handle)} but saw shape: {shape(keys)}"
    violate: table_handle=AnonymousMutableDenseHashTable(int64([0, 0, 0]), int64([1, 1, 1]), float32)
  default_shape: &default_shape
    require: shape(default_value) == value_shape(table_handle) or shape(default_value) == result_shape(keys, table_handle)
    error: "Expected shape {value_shape(table_handle)} or {result_shape(keys, table_handle)} for default value, got {shape(default_value)}"
    violate: default_value=[0]
  not_an_embedding: &not_an_embedding
    require: table_kind(table_handle) != "embedding"
    raises: UnimplementedError
    error: "An embedding's rows are set by LookupTableInsertV2 and the optimizers alone"
    violate: table_handle=AnonymousEmbedding(int64, float32, 1), values=[[1], [2]]
  not_reserved_rule: &not_reserved_rule
    kernel: [role]
    error: "Using the {role} as a table key is not allowed"
  not_reserved: &not_reserved
    <<: *not_reserved_rule
    violate: table_handle=AnonymousMutableDenseHashTable(int64(1), int64(-2), float32)
  same_data: &same_data
    kernel: []
    raises: FailedPreconditionError
    error: "Table was already initialized with different data."
    violate: |
      full = AnonymousHashTable(int64, float32)
      InitializeTableV2(full, [7, 8, 9], [7, 8, 9])
      table_handle=full, keys=[7], values=[7]
  has_buckets: &has_buckets
    require: num_buckets >= 1
    error: "Value for attr 'num_buckets' of {lhs} must be at least minimum {rhs}"
    violate: num_buckets=0
  index_attr: &index_attr {type: dtype, allowed: index_type, prefer: int64}
  one_value_per_index: &one_value_per_index
    require: dim(indices, 0) == dim(values, 0)
    error: "Number of elements in indices ({lhs}) and values ({rhs}) do not match"
    violate: values=[1.0]
  same_rank: &same_rank
    require: dim(indices, 1) == dim(shape, 0)
    error: "Index rank ({lhs}) and shape rank ({rhs}) do not match"
    violate: shape=[3]
  negative_size_error: &negative_size_error "Expected shape dimensions to be non-negative, got {lhs}"
  in_bounds: &in_bounds
    kernel: [row, index, sizes]
    error: "indices[{row}] = {index} is out of bounds: need 0 <= index < {sizes}"
  dtype_facts: &dtype_facts {key_dtype: key_dtype, value_dtype: value_dtype}
  table_handle: &table_handle {dtype: resource, shape: "[]"}
