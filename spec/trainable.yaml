- op: AnonymousEmbedding
  summary: >-
    Makes an empty embedding: a table whose values are trainable rows of `dim` numbers, each with the
    moments that `optimizer` needs. A new row is drawn from a normal distribution, by the seed and the
    key alone. A lookup admits a key once it has occurred `min_count` times. If `counters` is -1 the
    counts are exact; or else that many shared counters estimate them, so a key may come early. Beyond `max_size` keys, unless that is -1, the least
    recently used are evicted. The table ops find, insert, remove and export its rows.
  attrs:
    key_dtype: {type: dtype, allowed: table_key}
    value_dtype: &real {type: dtype, allowed: real}
    dim: {type: int}
    optimizer: {type: string, default: sgd}
    init_std: {type: float, default: 0.01}
    seed: {type: int, default: 0}
    min_count: {type: int, default: 1}
    max_size: {type: int, default: -1}
    counters: {type: int, default: -1}
  outputs:
    table_handle:
      <<: *common-table_handle
      carries:
        <<: *common-dtype_facts
        table_kind: '"embedding"'
        key_shape: "[]"
        value_shape: "[dim]"
        optimizer_of: optimizer
  gradient: none
  examples:
    as_a_table: |
      t = AnonymousEmbedding(key_dtype, value_dtype, 2, "adam")
      LookupTableInsertV2(t, [1, 0], [[1, 2], [3, 4]])
      LookupTableRemoveV2(t, 0)
      LookupTableFindV2(t, [0, 1], [7, 7]) == [[7, 7], [1, 2]]
      LookupTableExportV2(t, key_dtype, value_dtype) == ([1], [[1, 2]])
    new_rows: |
      EmbeddingLookup(AnonymousEmbedding(int64, float32, 3, init_std=1.0, seed=7), [-1, 5], float32)
      EmbeddingLookup(AnonymousEmbedding(string, float64, 3, seed=-1), ["", "a longer key"], float64)
    admission: |
      t = AnonymousEmbedding(string, float32, 1, min_count=3)
      EmbeddingLookup(t, ["a", "b", "a"], float32) == [[0], [0], [0]]
      EmbeddingLookup(t, ["a", "b"], float32)
      LookupTableContains(t, ["a", "b"]) == [True, False]
    early_admission: |
      t = AnonymousEmbedding(int64, float32, 1, min_count=2, counters=1)
      EmbeddingLookup(t, [1], float32) == [[0]]
      EmbeddingLookup(t, [2], float32)
      LookupTableContains(t, [1, 2]) == [False, True]
    rare_keys_need_no_room: |
      t = AnonymousEmbedding(int64, float32, 1, init_std=0.0, min_count=2, max_size=1)
      EmbeddingLookup(t, [1, 2, 3, 1], float32) == [[0], [0], [0], [0]]
      EmbeddingLookup(t, [1, 2], float32) == fails(fits_max_size)
      LookupTableContains(t, [1, 2, 3]) == [True, False, False]
    eviction: |
      t = AnonymousEmbedding(int64, float32, 1, init_std=0.0, max_size=2)
      LookupTableInsertV2(t, [1, 2], [[10], [20]])
      EmbeddingLookup(t, [1], float32) == [[10]]
      EmbeddingLookup(t, [2], float32, False) == [[20]]
      EmbeddingLookup(t, [3], float32) == [[0]]
      EmbeddingLookup(t, [2], float32) == [[0]]
      LookupTableContains(t, [1, 2, 3]) == [False, True, True]
  constraints:
    dim_range:
      require: dim >= 1 and dim <= 16777216
      error: "dim must be from 1 to 16777216, got {dim}"
      violate: dim=0
    known_optimizer: *common-known_optimizer
    init_std_range:
      require: is_amount(init_std)
      error: "init_std must be finite and not negative, got {init_std}"
      violate: init_std=nan
    min_count_range: *common-min_count_range
    max_size_range: *common-max_size_range
    counters_range:
      require: counters >= 1 and counters <= 4294967295 or counters == -1
      error: "counters must be from 1 to 4294967295, got {counters}"
      violate: counters=0

- op: EmbeddingLookup
  summary: >-
    Gives the keys' rows, and zeros for a key that is not there. With `admit`, it first counts the
    whole batch and adds the keys that qualify; then the keys are the most recently used, in order.
  inputs: {table_handle: resource, keys: Tin}
  attrs:
    Tin: *common-table_key_attr
    value_dtype: *real
    admit: &admit {type: bool, default: true}
  outputs:
    rows: {dtype: value_dtype, shape: "result_shape(keys, table_handle)"}
  gradient: [table_handle]
  examples:
    with_and_without_admitting: |
      t = AnonymousEmbedding(Tin, value_dtype, 2, init_std=0.0)
      LookupTableInsertV2(t, [1], [[5, 6]])
      EmbeddingLookup(t, [[1, 0]], value_dtype, False) == [[[5, 6], [0, 0]]]
      LookupTableSizeV2(t) == 1
      EmbeddingLookup(t, 0, value_dtype) == [0, 0]
      LookupTableSizeV2(t) == 2
    not_yet_admitted: |
      t = AnonymousEmbedding(string, float32, 2, init_std=0.0, min_count=2, counters=1024)
      EmbeddingLookup(t, ["a", "b", "a", "c"], float32)
      LookupTableContains(t, ["a", "b", "c"]) == [True, False, False]
      EmbeddingLookup(t, ["b", "a"], float32)
      LookupTableContains(t, ["a", "b", "c"]) == [True, True, False]
    empty: |
      EmbeddingLookup(AnonymousEmbedding(int64, float32, 2), [], float32) == zeros(float32, 0, 2)
  constraints:
    <<: &takes_keys
      handle_is_scalar: *common-handle_is_scalar
      is_embedding: *common-is_embedding
      key_dtype:
        require: key_dtype(table_handle) == Tin
        error: "The embedding's keys are {lhs}, but these are {rhs}"
        static_error: *common-wrong_dtype_error
        violate: table_handle=AnonymousEmbedding(string, float32, 2), keys=int64([1, 0, 1])
    value_dtype:
      require: value_dtype(table_handle) == value_dtype
      error: *common-wrong_dtype_error
      violate: value_dtype=float64
    fits_max_size: &fits
      <<: *common-fits_max_size
      violate: table_handle=AnonymousEmbedding(int64, float32, 2, max_size=1), admit=True

- op: EmbeddingBags
  summary: >-
    As EmbeddingLookup, but adds up the rows of each bag, each times its key's weight. Bag i is
    `keys[row_splits[i]:row_splits[i + 1]]`. `weights` is one number, or one for each key. The mode
    "mean" then divides by the sum of the bag's weights, "sqrtn" by the root of the sum of their
    squares, and "sum" by nothing. An empty bag is zeros, and so is one whose divisor is zero. The
    mode "max" takes the greatest number in each column instead. A later number replaces an earlier
    one only if it is greater, and the key whose number stays gets that column's gradient.
  inputs: {table_handle: resource, keys: Tin, row_splits: int64, weights: T}
  attrs:
    Tin: *common-table_key_attr
    T: &table_real {type: dtype, allowed: real, prefer: value_dtype(table_handle)}
    mode: &mode {type: string, default: mean}
    admit: *admit
  outputs:
    bags: {dtype: T, shape: "[dim(row_splits, 0) - 1] + value_shape(table_handle)"}
  tolerance: 1.0e-6
  gradient: [table_handle, weights]
  examples:
    modes: |
      t = AnonymousEmbedding(Tin, T, 2, init_std=0.0)
      LookupTableInsertV2(t, [1], [[10, 20]])
      EmbeddingBags(t, [1, 0, 1], [0, 2, 2, 3], T(1)) == [[5, 10], [0, 0], [10, 20]]
      EmbeddingBags(t, [1, 0, 1], [0, 2, 3], [3, 4, 0], "sqrtn") == [[6, 12], [0, 0]]
      EmbeddingBags(t, [1, 0, 1], [0, 3], [3, 4, -1], "sum") == [[20, 40]]
    unknown_keys_count: |
      t = AnonymousEmbedding(string, float32, 1)
      LookupTableInsertV2(t, ["a"], [[6]])
      EmbeddingBags(t, ["a", "b"], [0, 2], 1, admit=False) == [[3]]
      LookupTableSizeV2(t) == 1
    not_yet_admitted: |
      t = AnonymousEmbedding(int64, float32, 2, init_std=0.0, min_count=9, counters=1024)
      LookupTableInsertV2(t, [1, 2], [[4, 8], [-8, 16]])
      EmbeddingBags(t, [1, 7, 2, 1], [0, 3, 4], [2, 5, -1, 3], "sum") == [[16, 0], [12, 24]]
      EmbeddingBags(t, [2, 2], [0, 2], 3, "sum") == [[-48, 96]]
      EmbeddingBags(t, [1, 7, 2], [0, 3], [1, 1, 2], "mean") == [[-3, 10]]
      EmbeddingBags(t, [1, 7, 2, 1], [0, 4], 1, "sqrtn") == [[0, 16]]
    maxima: |
      t = AnonymousEmbedding(int64, float32, 2)
      LookupTableInsertV2(t, [1, 2, 3], [[4, -8], [-8, 16], [-2, -4]])
      EmbeddingBags(t, [1, 2, 3, 3, 1, 1], [0, 3, 3, 6], 1, "max") == [[4, 16], [0, 0], [4, -4]]
      EmbeddingBags(t, [1, 7], [0, 2], 1, "max", False) == [[4, 0]]
    empty: |
      EmbeddingBags(AnonymousEmbedding(int64, float32, 2), [], [0], []) == zeros(float32, 0, 2)
  constraints:
    <<: *takes_keys
    weights_dtype_matches: &weights_dtype_matches
      require: value_dtype(table_handle) == T
      error: "The embedding's rows are {lhs}, but the weights are {rhs}"
      violate: weights=float64(1)
    keys_are_vector: &keys_are_vector
      require: rank(keys) == 1
      error: "The keys of bags must be a vector, got shape {shape(keys)}"
      violate: keys=int64([[1, 0, 1]])
    known_mode: &known_mode
      require: matches(mode, "sum|mean|sqrtn|max")
      error: "mode must be 'sum', 'mean', 'sqrtn' or 'max', got '{mode}'"
      violate: mode="min"
    <<: &splits
      splits_are_vector:
        require: rank(row_splits) == 1 and dim(row_splits, 0) >= 1
        error: "row_splits must be a vector with one element more than there are bags, got shape {shape(row_splits)}"
        violate: row_splits=[]
      splits_never_fall:
        require: first_fall(row_splits) == -1
        error: "row_splits must never fall, but do at position {lhs}"
        violate: row_splits=[0, 2, 1, 3]
    <<: &bags_of_keys
      splits_cover_the_keys: &covers
        require: smallest(row_splits) == 0 and largest(row_splits) == dim(keys, 0)
        error: "row_splits must run from 0 to the number of keys, {dim(keys, 0)}, but run from {smallest(row_splits)} to {largest(row_splits)}"
        violate: row_splits=[0, 2]
      one_weight_per_key: &weighs
        require: shape(weights) == [] or shape(weights) == shape(keys)
        error: "Expected shape [] or {shape(keys)} for weights, got {shape(weights)}"
        violate: weights=[1.0, 2.0]
    max_has_no_weights: &max_has_no_weights
      require: matches(mode, "max") == False or shape(weights) == [] and scalar(weights) == 1
      error: "The mode 'max' takes no weights; use 'sum', 'mean' or 'sqrtn' with them"
      violate: mode="max", weights=[1.0, 1.0, 1.0]
    fits_max_size: *fits

- op: EmbeddingRead
  summary: >-
    As EmbeddingBags, with two flags, each of which is one bool or one for each key. A key that has
    either is not looked up, admitted or counted, and reads as zeros. Padding, which a null is too,
    also has a weight of 0, and so does not count in its bag. An unknown key does count: it stands in
    for one that the dtype cannot hold. EmbeddingLookup is this op with a bag for each key.
  inputs:
    {table_handle: resource, keys: Tin, is_padding: bool, is_unknown: bool, row_splits: int64, weights: T}
  attrs:
    Tin: *common-table_key_attr
    T: *table_real
    mode: *mode
    admit: *admit
  outputs:
    bags: {dtype: T, shape: "[dim(row_splits, 0) - 1] + value_shape(table_handle)"}
  tolerance: 1.0e-6
  gradient: [table_handle, weights]
  examples:
    padding_and_unknown_keys: |
      t = AnonymousEmbedding(Tin, T, 2, init_std=0.0)
      LookupTableInsertV2(t, [1], [[10, 20]])
      EmbeddingRead(t, [1, 0, 1], [False, True, False], False, [0, 2, 2, 3], T(1)) == [[10, 20], [0, 0], [10, 20]]
      EmbeddingRead(t, [1, 1, 0], False, [False, True, True], [0, 2, 3], T(1)) == [[5, 10], [0, 0]]
      LookupTableSizeV2(t) == 1
      EmbeddingRead(t, [0, 1], False, False, [0, 1, 2], T(1), "sum", False) == [[0, 0], [10, 20]]
    weights: |
      t = AnonymousEmbedding(string, float32, 2, init_std=0.0)
      LookupTableInsertV2(t, ["a", "b"], [[4, 8], [-8, 16]])
      EmbeddingRead(t, ["a", "b", "b", "c"], [False, True, False, False], False, [0, 3, 4], [2, 5, -1, 3], "sum") == [[16, 0], [0, 0]]
      EmbeddingRead(t, ["a", "b", "b"], [False, False, True], [False, True, False], [0, 3], [1, 3, 7], "mean") == [[1, 2]]
      EmbeddingRead(t, ["a", "b"], [False, True], False, [0, 2], 2, "sqrtn") == [[4, 8]]
      LookupTableContains(t, ["a", "b", "c"]) == [True, True, True]
    maxima: |
      t = AnonymousEmbedding(int64, float32, 2)
      LookupTableInsertV2(t, [1, 2], [[-4, -8], [-8, 16]])
      EmbeddingRead(t, [2, 1, 1, 2, 2], [True, False, False, False, True], [False, False, True, False, False], [0, 2, 4, 5], 1, "max") == [[-4, -8], [0, 16], [0, 0]]
    flagged_keys_are_not_counted: |
      t = AnonymousEmbedding(int64, float32, 1, min_count=2, max_size=1)
      EmbeddingRead(t, [1, 1, 1, 2, 2], [False, True, False, True, True], [False, False, True, False, False], [0, 5], 1) == [[0]]
      EmbeddingRead(t, [1, 1], True, False, [0, 1, 2], 1) == [[0], [0]]
      EmbeddingStats(t) == [0, 1, 1, 0, 0]
    empty: |
      EmbeddingRead(AnonymousEmbedding(int64, float32, 2), [], False, False, [0], []) == zeros(float32, 0, 2)
  constraints:
    <<: &reads
      <<: *takes_keys
      weights_dtype_matches: *weights_dtype_matches
      keys_are_vector: *keys_are_vector
      known_mode: *known_mode
      <<: *splits
      <<: *bags_of_keys
      max_has_no_weights: *max_has_no_weights
      one_padding_flag_per_key:
        require: shape(is_padding) == [] or shape(is_padding) == shape(keys)
        error: "Expected shape [] or {shape(keys)} for is_padding, got {shape(is_padding)}"
        violate: is_padding=[True, False]
      one_unknown_flag_per_key:
        require: shape(is_unknown) == [] or shape(is_unknown) == shape(keys)
        error: "Expected shape [] or {shape(keys)} for is_unknown, got {shape(is_unknown)}"
        violate: is_unknown=[True, False]
    fits_max_size:
      <<: *fits
      violate: table_handle=AnonymousEmbedding(int64, float32, 2, max_size=1), is_padding=False, is_unknown=False

- op: EmbeddingReadOrDefault
  summary: >-
    As EmbeddingRead without `admit`, but a key that is unknown, or has no row, reads as
    `default_row`. Padding is still left out, and so is such a key whose weight is 0.
  inputs:
    table_handle: resource
    keys: Tin
    is_padding: bool
    is_unknown: bool
    row_splits: int64
    weights: T
    default_row: T
  attrs:
    Tin: *common-table_key_attr
    T: *table_real
    mode: *mode
  outputs:
    bags: {dtype: T, shape: "[dim(row_splits, 0) - 1] + value_shape(table_handle)"}
  tolerance: 1.0e-6
  gradient: none
  examples:
    absent_keys: |
      t = AnonymousEmbedding(Tin, T, 2)
      LookupTableInsertV2(t, [1], [[10, 20]])
      EmbeddingReadOrDefault(t, [1, 0, 0], False, False, [0, 2, 2, 3], T(1), T([2, 40])) == [[6, 30], [0, 0], [2, 40]]
      LookupTableSizeV2(t) == 1
    flags_and_modes: |
      t = AnonymousEmbedding(string, float32, 2)
      LookupTableInsertV2(t, ["a"], [[-4, 8]])
      EmbeddingReadOrDefault(t, ["b", "a", "a"], [True, False, False], [False, True, False], [0, 1, 2, 3], 1, [inf, 2]) == [[0, 0], [inf, 2], [-4, 8]]
      EmbeddingReadOrDefault(t, ["a", "b", "c"], False, False, [0, 3], [1, 3, 0], [inf, 2], "sum") == [[inf, 14]]
      EmbeddingReadOrDefault(t, ["a", "b", "a", "b"], [False, False, False, True], False, [0, 2, 4], 1, [-1, 2], "max") == [[-1, 8], [-4, 8]]
    empty: |
      EmbeddingReadOrDefault(AnonymousEmbedding(int64, float32, 1), [], False, False, [0], [], [1]) == zeros(float32, 0, 1)
  constraints:
    <<: *reads
    weights_dtype_matches:
      <<: *weights_dtype_matches
      violate: weights=float64(1), default_row=float64([1, 2])
    default_is_one_row:
      require: shape(default_row) == value_shape(table_handle)
      error: "Expected one row of shape {rhs} for the default, got shape {lhs}"
      violate: default_row=[1.0]

- op: EmbeddingGrad
  summary: >-
    The gradient of EmbeddingLookup's rows: the distinct keys in order of first sight, and the sum of
    each one's gradients, added in order.
  inputs: {keys: Tin, gradients: T}
  attrs: &own_dtypes
    Tin: {type: dtype, allowed: table_key}
    T: *real
  outputs: &merged
    unique_keys: {dtype: Tin, shape: "[unknown]"}
    sums: {dtype: T, shape: "[unknown, last_dim(gradients)]"}
  gradient: none
  examples:
    repeats_add_up: |
      EmbeddingGrad(Tin([[1, 0, 1]]), T([[[1, 2], [3, 4], [5, 6]]])) == ([1, 0], [[6, 8], [3, 4]])
    empty: |
      EmbeddingGrad(int64([]), zeros(float32, 0, 2)) == ([], zeros(float32, 0, 2))
  constraints:
    one_row_per_key:
      require: shape(gradients) == shape(keys) + [last_dim(gradients)]
      error: "Expected a row of gradients for each of the keys, of shape {shape(keys)}, but got shape {shape(gradients)}"
      violate: gradients=[1.0, 2.0, 3.0]

- op: EmbeddingBagsGrad
  summary: >-
    As EmbeddingGrad, for EmbeddingBags. `gradients` has a row for each bag. The gradient of the mode
    "max" depends on the rows, so only differentiating the read gives it.
  inputs: {keys: Tin, gradients: T, row_splits: int64, weights: T}
  attrs: {<<: *own_dtypes, mode: *mode}
  outputs: *merged
  tolerance: 1.0e-6
  gradient: none
  examples:
    modes: |
      EmbeddingBagsGrad(Tin([1, 0, 1]), T([[4], [9], [1]]), [0, 2, 2, 3], 1) == ([1, 0], [[3], [2]])
      EmbeddingBagsGrad(Tin([1, 0, 1]), T([[5], [9]]), [0, 2, 3], [0, 4, 0], "sqrtn") == ([1, 0], [[0], [5]])
      EmbeddingBagsGrad(Tin([1, 0, 1]), T([[2]]), [0, 3], [3, 4, -1], "sum") == ([1, 0], [[4], [8]])
    empty: |
      EmbeddingBagsGrad(int64([]), [[1.0]], [0, 0], []) == ([], zeros(float32, 0, 1))
  constraints:
    keys_are_vector: *keys_are_vector
    known_mode: &adds_rows
      require: matches(mode, "sum|mean|sqrtn")
      error: "mode must be 'sum', 'mean' or 'sqrtn', got '{mode}'"
      violate: mode="max"
    <<: *splits
    <<: *bags_of_keys
    one_row_per_bag: &one_row_per_bag
      require: shape(gradients) == [dim(row_splits, 0) - 1, dim(gradients, 1)]
      error: "Expected a row of gradients for each of {dim(row_splits, 0) - 1} bags, but got shape {shape(gradients)}"
      violate: gradients=[1.0]

- op: EmbeddingBagsWeightsGrad
  summary: The gradient of EmbeddingBags for each key's weight. `rows` are the keys' rows.
  inputs: {rows: T, gradients: T, row_splits: int64, weights: T}
  attrs: {T: *real, mode: *mode}
  outputs:
    weight_gradients: {dtype: T, shape: "[dim(rows, 0)]"}
  tolerance: 1.0e-6
  gradient: none
  examples:
    modes: |
      EmbeddingBagsWeightsGrad(T([[8], [4], [7]]), [[1], [1]], [0, 2, 3], [1, 3, 0]) == [0.75, -0.25, 0]
      EmbeddingBagsWeightsGrad(T([[8], [4]]), [[1]], [0, 2], [2, 0], "sqrtn") == [0, 2]
      EmbeddingBagsWeightsGrad(T([[1, 2], [3, 4]]), [[1, 10]], [0, 2], 5, "sum") == [21, 43]
  constraints:
    known_mode: *adds_rows
    <<: *splits
    one_row_per_bag: *one_row_per_bag
    rows_fit:
      require: shape(rows) == [first_known(largest(row_splits), dim(rows, 0)), dim(gradients, 1)] and smallest(row_splits) == 0
      error: "Rows of shape {shape(rows)} do not fit gradients of shape {shape(gradients)} and row_splits from {smallest(row_splits)} to {largest(row_splits)}"
      violate: rows=[[1.0]]
    one_weight_per_row:
      require: shape(weights) == [] or shape(weights) == [dim(rows, 0)]
      error: "Expected shape [] or {[dim(rows, 0)]} for weights, got {shape(weights)}"
      violate: weights=[1.0, 2.0]

- op: EmbeddingApplySgd
  summary: >-
    One step of gradient descent on the keys' rows, with the gradients of a repeated key summed
    first: `g += weight_decay * row; row -= lr * g`. A key that is not there is skipped. With
    `momentum`, `b = momentum * b + (1 - dampening) * g` takes the place of `g`; or with `nesterov`,
    `g + momentum * b` does. The first step has no dampening. Other rows and their moments stay.
  inputs: &gradient_of_keys {table_handle: resource, keys: Tin, gradients: T}
  attrs:
    <<: &step
      Tin: *common-table_key_attr
      T: *table_real
      lr: {type: float}
    momentum: &zero {type: float, default: 0.0}
    dampening: *zero
    nesterov: &no {type: bool, default: false}
    weight_decay: *zero
  gradient: none
  examples:
    repeated_and_absent: |
      t = AnonymousEmbedding(Tin, T, 2)
      LookupTableInsertV2(t, [1], [[0, 10]])
      EmbeddingApplySgd(t, [1, 0, 1], T([[1, 2], [9, 9], [1, 4]]), 0.5)
      LookupTableExportV2(t, Tin, T) == ([1], [[-1, 7]])
    with_momentum: |
      t = AnonymousEmbedding(int64, float32, 1, "momentum_sgd")
      LookupTableInsertV2(t, [1, 2], [[16], [16]])
      EmbeddingApplySgd(t, [1, 2], [[4], [4]], 1.0, 0.5, 0.75)
      EmbeddingApplySgd(t, [1], [[8]], 1.0, 0.5, 0.75)
      LookupTableFindV2(t, [1, 2], [0]) == [[8], [12]]
      EmbeddingApplySgd(t, [2], [[1]], 1.0, 0.5, 0.0, True, 0.25)
      LookupTableFindV2(t, [1, 2], [0]) == [[8], [5]]
    empty: |
      t = AnonymousEmbedding(int64, float32, 2)
      EmbeddingApplySgd(t, [], zeros(float32, 0, 2), 0.5)
      LookupTableSizeV2(t) == 0
  constraints:
    <<: &steps
      <<: *takes_keys
      gradient_dtype:
        require: value_dtype(table_handle) == T
        error: "The embedding's rows are {lhs}, but the gradients are {rhs}"
        violate: gradients=float64([1])
      gradient_shape:
        require: result_shape(keys, table_handle) == shape(gradients)
        error: "Expected shape {lhs} for the gradients, got {rhs}"
        violate: gradients=[[1], [2], [3]]
      lr_range:
        require: is_amount(lr)
        error: "lr must be finite and not negative, got {lr}"
        violate: lr=-1.0
    decay_range: &decay_range
      require: is_amount(weight_decay)
      error: "weight_decay must be finite and not negative, got {weight_decay}"
      violate: weight_decay=inf
    momentum_range: &momentum_range
      require: is_amount(momentum)
      error: "momentum must be finite and not negative, got {momentum}"
      violate: momentum=-1.0
    dampening_range:
      require: dampening >= 0 and dampening <= 1
      error: "dampening must be from 0 to 1, got {dampening}"
      violate: dampening=2.0
    nesterov_has_momentum:
      require: nesterov == False or momentum > 0 and dampening == 0
      error: "nesterov needs a momentum, and no dampening"
      violate: nesterov=True
    same_optimizer: &same_optimizer
      require: optimizer_of(table_handle) == qualified(b"sgd", b"momentum", momentum > 0)
      error: "The embedding was made for the optimizer {lhs}, not {rhs}"
      violate: table_handle=AnonymousEmbedding(int64, float32, 2, "adam")

- op: EmbeddingApplyAdagrad
  aliases: [EmbeddingApplyAdagradV2]
  summary: >-
    As EmbeddingApplySgd, by Adagrad: `s += g * g;
    row -= lr * (g / (sqrt(s + initial_accumulator_value) + eps))`. With `rowwise`, a row has one
    `s`, which grows by the mean of `g * g`. At step t, from 1, `lr` is first divided by
    `1 + (t - 1) * lr_decay`.
  inputs: *gradient_of_keys
  attrs:
    <<: *step
    eps: {type: float, default: 1.0e-10}
    initial_accumulator_value: {type: float, default: 0.0}
    rowwise: *no
    lr_decay: *zero
    weight_decay: *zero
  tolerance: 1.0e-6
  gradient: none
  examples:
    two_steps: |
      t = AnonymousEmbedding(Tin, T, 2, "adagrad")
      LookupTableInsertV2(t, [1], [[0, 10]])
      EmbeddingApplyAdagrad(t, [1, 0, 1], T([[1, 1], [9, 9], [2, -5]]), 5.0, 0.0)
      EmbeddingApplyAdagrad(t, [1], [[4, 3]], 5.0, 0.0)
      LookupTableExportV2(t, Tin, T) == ([1], [[-9, 12]])
    with_a_start: |
      t = AnonymousEmbedding(Tin, T, 2, "adagrad")
      LookupTableInsertV2(t, [1], [[0, 10]])
      EmbeddingApplyAdagrad(t, [1, 0, 1], T([[1, 0], [9, 9], [2, 0]]), 5.0, 0.0, 16.0)
      LookupTableExportV2(t, Tin, T) == ([1], [[-3, 10]])
    with_decays: |
      t = AnonymousEmbedding(int64, float32, 1, "adagrad")
      LookupTableInsertV2(t, [1], [[4]])
      EmbeddingApplyAdagrad(t, [1], [[1]], 2.0, 0.0, lr_decay=1.0, weight_decay=0.5)
      EmbeddingApplyAdagrad(t, [1], [[3]], 10.0, 0.0, lr_decay=1.0, weight_decay=0.5)
      LookupTableFindV2(t, [1], [0]) == [[-2]]
    rowwise: |
      t = AnonymousEmbedding(int64, float32, 2, "rowwise_adagrad", init_std=0.0)
      EmbeddingLookup(t, [1], float32) == [[0, 0]]
      EmbeddingApplyAdagrad(t, [1], [[1, 7]], 12.0, 1.0, 0.0, True)
      EmbeddingLookup(t, [1], float32) == [[-2, -14]]
      EmbeddingApplyAdagrad(t, [1], [[4, -4]], 4.0, 0.0, 23.0, True)
      EmbeddingLookup(t, [1], float32) == [[-4, -12]]
    empty: |
      t = AnonymousEmbedding(int64, float32, 2, "adagrad")
      EmbeddingApplyAdagrad(t, [], zeros(float32, 0, 2), 0.5)
      LookupTableSizeV2(t) == 0
  constraints:
    <<: *steps
    eps_range: &eps_range
      require: is_amount(eps)
      error: "eps must be finite and not negative, got {eps}"
      violate: eps=-1.0
    start_range: &start_range
      require: is_amount(initial_accumulator_value)
      error: "initial_accumulator_value must be finite and not negative, got {initial_accumulator_value}"
      violate: initial_accumulator_value=-1.0
    lr_decay_range:
      require: is_amount(lr_decay)
      error: "lr_decay must be finite and not negative, got {lr_decay}"
      violate: lr_decay=-1.0
    decay_range: *decay_range
    same_optimizer:
      <<: *same_optimizer
      require: optimizer_of(table_handle) == qualified(b"adagrad", b"rowwise", rowwise)

- op: EmbeddingApplyAdam
  summary: >-
    As EmbeddingApplySgd, by lazy Adam. At the embedding's step t, from 1: `m += (g - m) * (1 - beta1);
    v += (g * g - v) * (1 - beta2); row = row * (1 - lr * weight_decay) - rate * (m / (sqrt(v) + eps))`,
    where `rate` is `lr * sqrt(1 - beta2^t) / (1 - beta1^t)`. Without `decoupled_weight_decay`, the
    decay is added to `g` instead. With `amsgrad`, the root is that of the greatest `v` so far. With
    `bias_corrected_eps`, `eps` is multiplied by `sqrt(1 - beta2^t)`, as in PyTorch's dense Adam.
  inputs: *gradient_of_keys
  attrs:
    <<: *step
    weight_decay: {type: float, default: 0.0}
    beta1: {type: float, default: 0.9}
    beta2: {type: float, default: 0.999}
    eps: &eps {type: float, default: 1.0e-08}
    decoupled_weight_decay: {type: bool, default: true}
    amsgrad: *no
    bias_corrected_eps: *no
  tolerance: 1.0e-6
  gradient: none
  examples:
    with_decay: |
      t = AnonymousEmbedding(Tin, T, 2, "adam")
      LookupTableInsertV2(t, [1, 0], [[0, 16], [8, 8]])
      EmbeddingApplyAdam(t, [1, 1, 1], T([[1, 1], [1, 0], [2, -5]]), 2.0, 0.25, 0.5, 0.75, 0.0)
      LookupTableFindV2(t, [1, 0], [0, 0]) == [[-2, 10], [8, 8]]
    as_dense_adam: |
      t = AnonymousEmbedding(int64, float32, 1, "adam")
      LookupTableInsertV2(t, [1], [[8]])
      EmbeddingApplyAdam(t, [1], [[2]], 4.0, 0.5, 0.5, 0.75, 2.0, False, False, True)
      LookupTableFindV2(t, [1], [0]) == [[5]]
    with_amsgrad: |
      t = AnonymousEmbedding(int64, float32, 1, "amsgrad_adam")
      LookupTableInsertV2(t, [1], [[8]])
      EmbeddingApplyAdam(t, [1], [[4]], 1.0, 0.0, 0.0, 0.0, 0.0, amsgrad=True)
      EmbeddingApplyAdam(t, [1], [[1]], 4.0, 0.0, 0.0, 0.0, 0.0, amsgrad=True)
      LookupTableFindV2(t, [1], [0]) == [[6]]
    empty: |
      t = AnonymousEmbedding(int64, float32, 1, "adam", init_std=0.0)
      EmbeddingApplyAdam(t, [], zeros(float32, 0, 1), 1.0)
      EmbeddingLookup(t, 1, float32) == [0]
      EmbeddingApplyAdam(t, 1, [4], 3.0, 0.0, 0.5, 0.0, 0.0)
      EmbeddingLookup(t, 1, float32) == [-2]
  constraints:
    <<: *steps
    eps_range: *eps_range
    decay_range: *decay_range
    beta_range:
      require: beta1 >= 0 and beta1 < 1 and beta2 >= 0 and beta2 < 1
      error: "Each beta must be at least 0 and less than 1, got {beta1} and {beta2}"
      violate: beta2=1.0
    same_optimizer:
      <<: *same_optimizer
      require: optimizer_of(table_handle) == qualified(b"adam", b"amsgrad", amsgrad)
      violate: table_handle=AnonymousEmbedding(int64, float32, 2)

- op: EmbeddingApplyRmsprop
  summary: >-
    As EmbeddingApplySgd, by lazy RMSprop: `v += (g * g - v) * (1 - alpha); row -= lr * u`, where `u`
    is `g / (sqrt(v) + eps)`. With `centered`, `m += (g - m) * (1 - alpha)`, and the root is that of
    `v - m * m`. With `momentum`, `b = momentum * b + u` takes the place of `u`.
  inputs: *gradient_of_keys
  attrs:
    <<: *step
    alpha: {type: float, default: 0.99}
    eps: *eps
    momentum: *zero
    centered: *no
    weight_decay: *zero
  tolerance: 1.0e-6
  gradient: none
  examples:
    one_step: |
      t = AnonymousEmbedding(Tin, T, 2, "rmsprop")
      LookupTableInsertV2(t, [1], [[0, 10]])
      EmbeddingApplyRmsprop(t, [1, 0, 1], T([[1, 1], [9, 9], [3, -5]]), 2.0, 0.75, 2.0)
      LookupTableExportV2(t, Tin, T) == ([1], [[-2, 12]])
    with_momentum_and_decay: |
      t = AnonymousEmbedding(int64, float32, 1, "momentum_rmsprop")
      LookupTableInsertV2(t, [1], [[8]])
      EmbeddingApplyRmsprop(t, [1], [[-2]], 2.0, 0.0, 0.0, 0.5, False, 0.5)
      EmbeddingApplyRmsprop(t, [1], [[1]], 2.0, 0.0, 0.0, 0.5, False, 0.5)
      LookupTableFindV2(t, [1], [0]) == [[3]]
    centered: |
      t = AnonymousEmbedding(int64, float32, 1, "centered_rmsprop")
      LookupTableInsertV2(t, [1], [[8]])
      EmbeddingApplyRmsprop(t, [1], [[4]], 3.0, 0.5, 0.0, centered=True)
      LookupTableFindV2(t, [1], [0]) == [[2]]
    centered_with_momentum: |
      t = AnonymousEmbedding(int64, float32, 1, "centered_momentum_rmsprop")
      LookupTableInsertV2(t, [1], [[8]])
      EmbeddingApplyRmsprop(t, [1], [[4]], 1.0, 0.5, 0.0, 0.5, True)
      EmbeddingApplyRmsprop(t, [1], [[0]], 1.0, 0.5, 0.0, 0.5, True)
      LookupTableFindV2(t, [1], [0]) == [[5]]
    empty: |
      t = AnonymousEmbedding(int64, float32, 2, "rmsprop")
      EmbeddingApplyRmsprop(t, [], zeros(float32, 0, 2), 0.5)
      LookupTableSizeV2(t) == 0
  constraints:
    <<: *steps
    eps_range: *eps_range
    decay_range: *decay_range
    momentum_range: *momentum_range
    alpha_range:
      require: alpha >= 0 and alpha <= 1
      error: "alpha must be from 0 to 1, got {alpha}"
      violate: alpha=2.0
    same_optimizer:
      <<: *same_optimizer
      require: optimizer_of(table_handle) == qualified(qualified(b"rmsprop", b"momentum", momentum > 0), b"centered", centered)

- op: EmbeddingApplyFtrl
  summary: >-
    As EmbeddingApplySgd, by FTRL with Keras's formula. With `p(s) = (s + initial_accumulator_value) ^
    -lr_power`: `z += g + 2 * l2_shrinkage * row - (p(s + g * g) - p(s)) / lr * row; s += g * g;
    row = (clip(z, -l1, l1) - z) / (p(s) / lr + 2 * (l2 + beta / (2 * lr)))`. Where Keras would divide
    by zero, a step with an `lr` of 0 leaves rows and moments alone, and a divisor of 0 gives 0.
  inputs: *gradient_of_keys
  attrs:
    <<: *step
    l1: *zero
    l2: *zero
    initial_accumulator_value: {type: float, default: 0.1}
    lr_power: {type: float, default: -0.5}
    l2_shrinkage: *zero
    beta: *zero
  tolerance: 1.0e-6
  gradient: none
  examples:
    one_step: |
      t = AnonymousEmbedding(Tin, T, 2, "ftrl")
      LookupTableInsertV2(t, [1], [[0, 10]])
      EmbeddingApplyFtrl(t, [1, 0, 1], T([[1, 1], [9, 9], [2, -4]]), 5.0, 0.0, 0.0, 16.0)
      LookupTableExportV2(t, Tin, T) == ([1], [[-3, 5]])
    with_penalties: |
      t = AnonymousEmbedding(int64, float32, 2, "ftrl")
      LookupTableInsertV2(t, [1], [[0, 0]])
      EmbeddingApplyFtrl(t, [1], [[3, -0.5]], 1.0, 1.0, 0.25, 0.0, beta=0.5)
      LookupTableFindV2(t, [1], [9, 9]) == [[-0.5, 0]]
      EmbeddingApplyFtrl(t, [1], [[4, 0]], 1.0, 1.0, 0.5, 0.0, l2_shrinkage=1.0)
      LookupTableFindV2(t, [1], [9, 9]) == [[-1, 0]]
    other_powers: |
      t = AnonymousEmbedding(int64, float32, 1, "ftrl")
      LookupTableInsertV2(t, [1, 2], [[8], [8]])
      EmbeddingApplyFtrl(t, [1], [[2]], 2.0, 0.0, 0.0, 4.0, -1.0)
      EmbeddingApplyFtrl(t, [2], [[2]], 2.0, 0.0, 0.0, 4.0, 0.0)
      LookupTableFindV2(t, [1, 2], [0]) == [[3.5], [-4]]
    no_division_by_zero: |
      t = AnonymousEmbedding(int64, float32, 1, "ftrl")
      LookupTableInsertV2(t, [1], [[8]])
      EmbeddingApplyFtrl(t, [1], [[2]], 0.0, beta=1.0)
      LookupTableFindV2(t, [1], [9]) == [[8]]
      EmbeddingApplyFtrl(t, [1], [[0]], 1.0, initial_accumulator_value=0.0)
      LookupTableFindV2(t, [1], [9]) == [[0]]
    empty: |
      t = AnonymousEmbedding(int64, float32, 2, "ftrl")
      EmbeddingApplyFtrl(t, [], zeros(float32, 0, 2), 0.5)
      LookupTableSizeV2(t) == 0
  constraints:
    <<: *steps
    l1_range:
      require: is_amount(l1)
      error: "l1 must be finite and not negative, got {l1}"
      violate: l1=-1.0
    l2_range:
      require: is_amount(l2)
      error: "l2 must be finite and not negative, got {l2}"
      violate: l2=-1.0
    start_range: *start_range
    lr_power_range:
      require: is_amount(0 - lr_power)
      error: "lr_power must be finite and not positive, got {lr_power}"
      violate: lr_power=0.5
    l2_shrinkage_range:
      require: is_amount(l2_shrinkage)
      error: "l2_shrinkage must be finite and not negative, got {l2_shrinkage}"
      violate: l2_shrinkage=-1.0
    beta_range:
      require: is_amount(beta)
      error: "beta must be finite and not negative, got {beta}"
      violate: beta=-1.0
    same_optimizer:
      <<: *same_optimizer
      require: optimizer_of(table_handle) == b"ftrl"
