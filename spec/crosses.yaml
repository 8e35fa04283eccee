# Crosses of features: for each row of a batch, every way to take one value from each input.

- op: SparseCrossV2
  summary: >-
    Crosses sparse and dense matrices row by row, and joins each combination's values with `sep`.
    The sparse inputs come first, and the last input varies fastest. An integer is written in
    decimal. A sparse row keeps the order of its entries, and a row that some input has no value in
    has no crosses.
  inputs:
    <<: &features {indices: [int64], values: [feature], shapes: [int64], dense_inputs: [feature]}
    sep: string
  outputs:
    output_indices: &indices {dtype: int64, shape: "[unknown, 2]"}
    output_values: {dtype: string, shape: "[unknown]"}
    output_shape: &shape {dtype: int64, shape: "[2]"}
  gradient: none
  examples:
    sparse_and_dense: |
      SparseCrossV2([[[0, 0], [1, 0], [1, 1]]], [string(["a", "b", "c"])], [[2, 2]], [[[1], [-2]]], "-") == ([[0, 0], [1, 0], [1, 1]], ["a-1", "b--2", "c--2"], [2, 2])
    last_varies_fastest: |
      SparseCrossV2([], [], [], [string([["a", "b"]]), [[1, 2]], string([["", "z"]])], "") == ([[0, 0], [0, 1], [0, 2], [0, 3], [0, 4], [0, 5], [0, 6], [0, 7]], ["a1", "a1z", "a2", "a2z", "b1", "b1z", "b2", "b2z"], [1, 8])
    rows_without_a_value: |
      SparseCrossV2([[[0, 0], [2, 1]], [[1, 0], [2, 0]]], [[1, 2**63 - 1], [3, -2**63]], [[4, 2], [4, 1]], [], " x ") == ([[2, 0]], ["9223372036854775807 x -9223372036854775808"], [4, 1])
    order_within_a_row: |
      SparseCrossV2([[[0, 1], [0, 0], [0, 0]]], [[7, 8, 9]], [[1, 2]], [], "-") == ([[0, 0], [0, 1], [0, 2]], ["7", "8", "9"], [1, 3])
    unsorted_rows: |
      SparseCrossV2([[[1, 0], [0, 0], [1, 1]]], [[7, 8, 9]], [[2, 2]], [], "-") == ([[0, 0], [1, 0], [1, 1]], ["8", "7", "9"], [2, 2])
    huge_batch: |
      SparseCrossV2([[[2**40, 0]]], [[7]], [[2**41, 1]], [], "-") == ([[2**40, 0]], ["7"], [2**41, 1])
    empty: |
      SparseCrossV2([], [], [], [], "-") == (zeros(int64, 0, 2), [], [0, 0])
      SparseCrossV2([], [], [], [zeros(int64, 2, 0), [[1], [2]]], "-") == (zeros(int64, 0, 2), [], [2, 0])
  constraints:
    <<: &matrices
      shapes_count:
        require: length(shapes) == length(indices)
        error: "List argument 'shapes' with length {lhs} must match length {rhs} of argument 'indices'."
        violate: shapes=[]
      indices_rank:
        each: indices
        require: rank(indices[position]) == 2
        error: "Input indices should be a matrix but received shape {shape(indices[position])} at position {position}"
        violate: indices=at(0, [0, 1, 1])
      two_coordinates:
        each: indices
        require: dim(indices[position], 1) == 2
        error: "Expected D2 of index to be 2 got {lhs} at position {position}"
        violate: indices=at(0, zeros(int64, 3, 3))
      values_count:
        require: length(indices) == length(values)
        error: "Expected {lhs} input values, got {rhs}"
        violate: values=[]
      values_rank:
        each: values
        require: rank(values[position]) == 1
        error: "Input values should be a vector but received shape {shape(values[position])} at position {position}"
        violate: values=at(0, string([["a"]]))
      one_value_per_index:
        each: values
        require: dim(indices[position], 0) == dim(values[position], 0)
        error: "Expected size of values to be {lhs} got {rhs} at position {position}"
        violate: values=at(0, string(["a"]))
      shapes_rank:
        each: shapes
        require: rank(shapes[position]) == 1
        error: "Input shapes should be a vector but received shape {shape(shapes[position])} at position {position}"
        violate: shapes=at(0, 2)
      two_sizes:
        each: shapes
        require: dim(shapes[position], 0) == 2
        error: "shape should imply a 2D tensor, but got {shape(shapes[position])} at position {position}"
        violate: shapes=at(0, [2, 2, 2])
      dense_rank:
        each: dense_inputs
        require: rank(dense_inputs[position]) == 2
        error: "Dense inputs should be a matrix but received shape {shape(dense_inputs[position])} at position {position}"
        violate: dense_inputs=at(0, string(["x", "y"]))
      sparse_batch:
        each: shapes
        require: size_at(shapes[0], 0) == size_at(shapes[position], 0)
        error: "Expected batch size {lhs} got {rhs} at position {position}"
        violate: indices=[[[0, 0]], [[0, 0]]], values=[string(["a"]), string(["b"])], shapes=[[2, 1], [3, 1]]
      dense_batch:
        each: dense_inputs
        require: batch_size(shapes, dense_inputs) == dim(dense_inputs[position], 0)
        error: "Expected batch size {lhs} got {rhs} at dense tensor {position}"
        violate: dense_inputs=at(0, string([["x"]]))
      shapes_not_negative:
        each: shapes
        require: smallest(shapes[position]) >= 0
        error: "Input shape dimensions must be non-negative, got {lhs} at position {position}"
        violate: shapes=at(0, [2, -1])
    sep_is_scalar:
      require: rank(sep) == 0
      error: "Input separator should be a scalar. Received: shape {shape(sep)}"
      violate: sep=["-"]
    <<: &bounds
      in_bounds:
        kernel: [row, index, sizes, which]
        error: "indices[{row}] = {index} is out of bounds at position {which}: need 0 <= index < {sizes}"
        violate: indices=at(0, [[0, 0], [1, 0], [2, 0]])

- op: SparseCross
  summary: >-
    Crosses as SparseCrossV2 does. If `out_type` is string, the values are joined with `_X_`. If it
    is int64, `hash_key` is combined with each value in turn: with an integer itself, and with a
    string's fingerprint. The result is taken modulo `num_buckets`, or if that is 0, 2**63 - 1. An
    `internal_type` of string allows no integers among the inputs.
  inputs: *features
  attrs:
    hashed_output: {type: bool, ignored: true}
    num_buckets: {type: int}
    hash_key: {type: int}
    out_type: {type: dtype, allowed: feature}
    internal_type: {type: dtype, allowed: feature}
  outputs:
    output_indices: *indices
    output_values: {dtype: out_type, shape: "[unknown]"}
    output_shape: *shape
  gradient: none
  examples:
    sparse_and_dense: |
      SparseCross([[[0, 0], [1, 0], [1, 1]]], [string(["a", "b", "c"])], [[2, 2]], [string([["x"], ["y"]])], True, 1000, 5, out_type, internal_type)
    as_keras_does: |
      SparseCross([], [], [], [string([["ash"], ["elm"], ["ash"]]), [[1], [2], [3]]], True, 1000, 956888297470, int64, int64) == ([[0, 0], [1, 0], [2, 0]], [672, 186, 103], [3, 1])
    no_buckets: |
      SparseCross([[[0, 0]]], [string(["a"])], [[1, 1]], [[[1, 2]]], True, 0, -1, int64, int64) == ([[0, 0], [0, 1]], [7209933908339442788, 6867980036402335649], [1, 2])
    joined: |
      SparseCross([[[0, 0]]], [[7]], [[1, 1]], [string([["x"]])], False, 0, 0, string, int64) == ([[0, 0]], ["7_X_x"], [1, 1])
    empty: |
      SparseCross([], [], [], [zeros(int64, 0, 3)], True, 0, 0, int64, int64) == (zeros(int64, 0, 2), [], [0, 0])
  constraints:
    buckets_not_negative:
      require: num_buckets >= 0
      error: "Value for attr 'num_buckets' of {lhs} must be at least minimum {rhs}"
      violate: num_buckets=-1
    <<: *matrices
    values_are_internal:
      each: values
      require: internal_type == int64 or dtype(values[position]) == string
      error: "Input values should be of internal type string but received int64"
      violate: values=at(0, [1, 2, 3]), internal_type=string
    dense_are_internal:
      each: dense_inputs
      require: internal_type == int64 or dtype(dense_inputs[position]) == string
      error: "Dense inputs should be of internal type string but received int64"
      violate: dense_inputs=at(0, [[1], [2]]), internal_type=string
    <<: *bounds

- op: SparseCrossHashed
  summary: >-
    Crosses as SparseCrossV2 does, and combines the hashes of each combination's values, modulo
    `num_buckets`; or if that is not positive, 2**63 - 1. The hash is the fingerprint or, with
    `strong_hash`, SipHash under the key `salt`. As in TensorFlow, only an integer's low four bytes
    are hashed; but without `strong_hash`, a dense integer is its own hash.
  inputs:
    <<: *features
    num_buckets: int64
    strong_hash: bool
    salt: int64
  outputs:
    output_indices: *indices
    output_values: {dtype: int64, shape: "[unknown]"}
    output_shape: *shape
  gradient: none
  examples:
    sparse_and_dense: |
      SparseCrossHashed([[[0, 0], [1, 0], [1, 1]]], [string(["a", "b", "c"])], [[2, 2]], [[[1], [3]]], 1000, False, [1, 2]) == ([[0, 0], [1, 0], [1, 1]], [41, 85, 254], [2, 2])
    sparse_integers: |
      SparseCrossHashed([[[0, 0], [0, 1]]], [[7, 7 - 2**32]], [[1, 2]], [], 0, False, [1, 2]) == ([[0, 0], [0, 1]], [456183119178236718, 456183119178236718], [1, 2])
    strong: |
      SparseCrossHashed([[[0, 0]]], [[7]], [[1, 1]], [], -1, True, [1, 2]) == ([[0, 0]], [8054497223537440138], [1, 1])
      SparseCrossHashed([], [], [], [string([["a"]])], 0, True, [1, 2]) == ([[0, 0]], [5158252350249958646], [1, 1])
    strong_dense_integers: |
      SparseCrossHashed([], [], [], [[[7]]], 0, True, [1, 2]) == ([[0, 0]], [8054497223537440138], [1, 1])
    empty: |
      SparseCrossHashed([], [], [], [], 1, False, [0, 0]) == (zeros(int64, 0, 2), [], [0, 0])
  constraints:
    <<: *matrices
    one_count:
      require: num_elements(shape(num_buckets)) == 1
      error: "num_buckets must have one element, got shape {shape(num_buckets)}"
      violate: num_buckets=[3, 4]
    one_choice:
      require: num_elements(shape(strong_hash)) == 1
      error: "strong_hash must have one element, got shape {shape(strong_hash)}"
      violate: strong_hash=[False, True]
    salt_size:
      require: num_elements(shape(salt)) == 2
      error: 'Input "salt" must have length 2 but has length {lhs}'
      violate: salt=[1]
    <<: *bounds
