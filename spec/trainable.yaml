- op: AnonymousEmbedding
  summary: >-
    Makes an empty embedding: a table whose values are trainable rows of `dim` numbers, each with the
    moments that `optimizer` needs. A new row is drawn from a normal distribution, by the seed and the
    key alone. A lookup admits a key once it has occurred `min_count` times, as `counters` shared
    counters estimate, so it may come early. Beyond `max_size` keys, unless that is -1, the least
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
    counters: {type: int, default: 8388608}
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
      t = AnonymousEmbedding(string, float32, 1, min_count=3, counters=1024)
      EmbeddingLookup(t, ["a", "b", "a"], float32) == [[0], [0], [0]]
      EmbeddingLookup(t, ["a", "b"], float32)
      LookupTableContains(t, ["a", "b"]) == [True, False]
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
    known_optimizer:
      require: matches(optimizer, "sgd|adagrad|rowwise_adagrad|adam")
      error: "optimizer must be 'sgd', 'adagrad', 'rowwise_adagrad' or 'adam', got '{optimizer}'"
      violate: optimizer="rmsprop"
    init_std_range:
      require: is_amount(init_std)
      error: "init_std must be finite and not negative, got {init_std}"
      violate: init_std=nan
    min_count_range: *common-min_count_range
    max_size_range: *common-max_size_range
    counters_range:
      require: counters >= 1 and counters <= 4294967295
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
    squares, and "sum" by nothing. An empty bag is zeros, and so is one whose divisor is zero.
  inputs: {table_handle: resource, keys: Tin, row_splits: int64, weights: T}
  attrs:
    Tin: *common-table_key_attr
    T: &table_real {type: dtype, allowed: real, prefer: value_dtype(table_handle)}
    mode: &mode {type: string, default: mean}
    admit: *admit
  outputs:
    bags: {dtype: T, shape: "[dim(row_splits, 0) - 1] + value_shape(table_handle)"}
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
    empty: |
      EmbeddingBags(AnonymousEmbedding(int64, float32, 2), [], [0], []) == zeros(float32, 0, 2)
  constraints:
    <<: *takes_keys
    weights_dtype_matches:
      require: value_dtype(table_handle) == T
      error: "The embedding's rows are {lhs}, but the weights are {rhs}"
      violate: weights=float64(1)
    keys_are_vector: &keys_are_vector
      require: rank(keys) == 1
      error: "The keys of bags must be a vector, got shape {shape(keys)}"
      violate: keys=int64([[1, 0, 1]])
    <<: &splits
      known_mode:
        require: matches(mode, "sum|mean|sqrtn")
        error: "mode must be 'sum', 'mean' or 'sqrtn', got '{mode}'"
        violate: mode="max"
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
    fits_max_size: *fits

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
  summary: As EmbeddingGrad, for EmbeddingBags. `gradients` has a row for each bag.
  inputs: {keys: Tin, gradients: T, row_splits: int64, weights: T}
  attrs: {<<: *own_dtypes, mode: *mode}
  outputs: *merged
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
  gradient: none
  examples:
    modes: |
      EmbeddingBagsWeightsGrad(T([[8], [4], [7]]), [[1], [1]], [0, 2, 3], [1, 3, 0]) == [0.75, -0.25, 0]
      EmbeddingBagsWeightsGrad(T([[8], [4]]), [[1]], [0, 2], [2, 0], "sqrtn") == [0, 2]
      EmbeddingBagsWeightsGrad(T([[1, 2], [3, 4]]), [[1, 10]], [0, 2], 5, "sum") == [21, 43]
  constraints:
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
    first: `row -= lr * g`. A key that is not there is skipped.
  inputs: &gradient_of_keys {table_handle: resource, keys: Tin, gradients: T}
  attrs: &step
    Tin: *common-table_key_attr
    T: *table_real
    lr: {type: float}
  gradient: none
  examples:
    repeated_and_absent: |
      t = AnonymousEmbedding(Tin, T, 2)
      LookupTableInsertV2(t, [1], [[0, 10]])
      EmbeddingApplySgd(t, [1, 0, 1], T([[1, 2], [9, 9], [1, 4]]), 0.5)
      LookupTableExportV2(t, Tin, T) == ([1], [[-1, 7]])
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
    same_optimizer: &same_optimizer
      require: optimizer_of(table_handle) == b"sgd"
      error: "The embedding was made for the optimizer {lhs}, not {rhs}"
      violate: table_handle=AnonymousEmbedding(int64, float32, 2, "adam")

- op: EmbeddingApplyAdagrad
  summary: "As EmbeddingApplySgd, by Adagrad: `s += g * g; row -= lr * (g / (sqrt(s) + eps))`."
  inputs: *gradient_of_keys
  attrs:
    <<: *step
    eps: {type: float, default: 1.0e-10}
  gradient: none
  examples:
    two_steps: |
      t = AnonymousEmbedding(Tin, T, 2, "adagrad")
      LookupTableInsertV2(t, [1], [[0, 10]])
      EmbeddingApplyAdagrad(t, [1, 0, 1], T([[1, 1], [9, 9], [2, -5]]), 5.0, 0.0)
      EmbeddingApplyAdagrad(t, [1], [[4, 3]], 5.0, 0.0)
      LookupTableExportV2(t, Tin, T) == ([1], [[-9, 12]])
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
    same_optimizer:
      <<: *same_optimizer
      require: optimizer_of(table_handle) == b"adagrad"

- op: EmbeddingApplyAdagradV2
  summary: >-
    As EmbeddingApplyAdagrad, but it divides by `sqrt(s + initial_accumulator_value) + eps`. With
    `rowwise`, a row has one `s`, which grows by the mean of `g * g`.
  inputs: *gradient_of_keys
  attrs:
    <<: *step
    eps: {type: float, default: 1.0e-10}
    initial_accumulator_value: {type: float, default: 0.0}
    rowwise: {type: bool, default: false}
  gradient: none
  examples:
    with_a_start: |
      t = AnonymousEmbedding(Tin, T, 2, "adagrad")
      LookupTableInsertV2(t, [1], [[0, 10]])
      EmbeddingApplyAdagradV2(t, [1, 0, 1], T([[1, 0], [9, 9], [2, 0]]), 5.0, 0.0, 16.0)
      LookupTableExportV2(t, Tin, T) == ([1], [[-3, 10]])
    rowwise: |
      t = AnonymousEmbedding(int64, float32, 2, "rowwise_adagrad", init_std=0.0)
      EmbeddingLookup(t, [1], float32) == [[0, 0]]
      EmbeddingApplyAdagradV2(t, [1], [[1, 7]], 12.0, 1.0, 0.0, True)
      EmbeddingLookup(t, [1], float32) == [[-2, -14]]
      EmbeddingApplyAdagradV2(t, [1], [[4, -4]], 4.0, 0.0, 23.0, True)
      EmbeddingLookup(t, [1], float32) == [[-4, -12]]
    empty: |
      t = AnonymousEmbedding(int64, float32, 2, "adagrad")
      EmbeddingApplyAdagradV2(t, [], zeros(float32, 0, 2), 0.5)
      LookupTableSizeV2(t) == 0
  constraints:
    <<: *steps
    eps_range: *eps_range
    start_range:
      require: is_amount(initial_accumulator_value)
      error: "initial_accumulator_value must be finite and not negative, got {initial_accumulator_value}"
      violate: initial_accumulator_value=-1.0
    same_optimizer:
      <<: *same_optimizer
      require: optimizer_of(table_handle) == adagrad_named(rowwise)

- op: EmbeddingApplyAdam
  summary: >-
    As EmbeddingApplySgd, by lazy Adam. At the embedding's step t, from 1: `m += (g - m) * (1 - beta1);
    v += (g * g - v) * (1 - beta2); row = row * (1 - lr * weight_decay) - rate * (m / (sqrt(v) + eps))`,
    where `rate` is `lr * sqrt(1 - beta2^t) / (1 - beta1^t)`. Other rows and their moments stay.
  inputs: *gradient_of_keys
  attrs:
    <<: *step
    weight_decay: {type: float, default: 0.0}
    beta1: {type: float, default: 0.9}
    beta2: {type: float, default: 0.999}
    eps: {type: float, default: 1.0e-08}
  gradient: none
  examples:
    with_decay: |
      t = AnonymousEmbedding(Tin, T, 2, "adam")
      LookupTableInsertV2(t, [1, 0], [[0, 16], [8, 8]])
      EmbeddingApplyAdam(t, [1, 1, 1], T([[1, 1], [1, 0], [2, -5]]), 2.0, 0.25, 0.5, 0.75, 0.0)
      LookupTableFindV2(t, [1, 0], [0, 0]) == [[-2, 10], [8, 8]]
    empty: |
      t = AnonymousEmbedding(int64, float32, 1, "adam", init_std=0.0)
      EmbeddingApplyAdam(t, [], zeros(float32, 0, 1), 1.0)
      EmbeddingLookup(t, 1, float32) == [0]
      EmbeddingApplyAdam(t, 1, [4], 3.0, 0.0, 0.5, 0.0, 0.0)
      EmbeddingLookup(t, 1, float32) == [-2]
  constraints:
    <<: *steps
    eps_range: *eps_range
    decay_range:
      require: is_amount(weight_decay)
      error: "weight_decay must be finite and not negative, got {weight_decay}"
      violate: weight_decay=inf
    beta_range:
      require: beta1 >= 0 and beta1 < 1 and beta2 >= 0 and beta2 < 1
      error: "Each beta must be at least 0 and less than 1, got {beta1} and {beta2}"
      violate: beta2=1.0
    same_optimizer:
      <<: *same_optimizer
      require: optimizer_of(table_handle) == b"adam"
      violate: table_handle=AnonymousEmbedding(int64, float32, 2)
