- op: SparseAdd
  summary: >-
    Adds two sparse tensors of one shape. Their entries may come in any order, and repeats add up.
    The sum is in row-major order. Where both have an entry, it is dropped if the magnitude of the
    sum is below `thresh`.
  inputs: {a_indices: int64, a_values: T, a_shape: int64, b_indices: int64, b_values: T, b_shape: int64, thresh: Treal}
  attrs:
    T: &number {type: dtype, allowed: number}
    Treal: {type: dtype, allowed: ordered, prefer: "choose(T == complex64, float32, choose(T == complex128, float64, T))"}
  outputs:
    sum_indices: {dtype: int64, shape: "[unknown, first_known(dim(a_shape, 0), dim(a_indices, 1))]"}
    sum_values: {dtype: T, shape: "[unknown]"}
    sum_shape: {dtype: int64, shape: "[first_known(dim(a_shape, 0), dim(a_indices, 1))]"}
  gradient: [a_values, b_values]
  models:
    two_features: |
      SparseAdd(row_indices([3, 0, 8, 1], 400), scrambled(float32, 1200, 5), [400, 250], row_indices([1, 2], 400), scrambled(float32, 600, 7), [400, 250], 0)
  examples:
    matrices: |
      SparseAdd([[0, 0], [1, 1]], T([1, 2]), [2, 3], [[0, 2], [1, 1]], [4, 8], [2, 3], Treal(0)) == ([[0, 0], [0, 2], [1, 1]], [1, 4, 10], [2, 3])
    cancelled: |
      SparseAdd([[1]], [2.0], [3], [[1]], [-2], [3], 0) == ([[1]], [0], [3])
    threshold: |
      SparseAdd([[0], [1], [2]], [1.0, 7.0, -3.0], [3], [[1], [2]], [-6, -6], [3], 4) == ([[0], [2]], [1, -9], [3])
    at_the_threshold: |
      SparseAdd([[0], [1], [2]], [1, -1, 1], [3], [[0], [1], [2]], [2, -2, 1], [3], 3) == ([[0], [1]], [3, -3], [3])
    complex_threshold: |
      SparseAdd([[0], [1]], complex64([3, 3]), [2], [[0], [1]], [0 - 4j, 1j], [2], 4) == ([[0]], [3 - 4j], [2])
    threshold_of_another_dtype: |
      SparseAdd([[0], [1]], [1.0, 9.0], [2], [[0], [1]], [1, 9], [2], int32(6)) == ([[1]], [18], [2])
    wide_dtypes: |
      SparseAdd([[0]], int64([2**62]), [1], [[0]], [1], [1], 2) == ([[0]], [4611686018427387905], [1])
      SparseAdd([[0]], float64([2**40]), [1], [[0]], [1], [1], 2) == ([[0]], [1099511627777], [1])
      SparseAdd([[0]], complex128([2**40]), [1], [[0]], [1], [1], 2) == ([[0]], [1099511627777], [1])
    least_integer: |
      SparseAdd([[0]], int64([-2**63]), [1], [[0]], [0], [1], 1) == ([[0]], [-2**63], [1])
    three_axes: |
      SparseAdd([[0, 1, 0], [1, 0, 0]], [1, 2], [2, 2, 2], [[0, 0, 1], [1, 0, 0], [1, 0, 1]], [4, 8, 16], [2, 2, 2], 0) == ([[0, 0, 1], [0, 1, 0], [1, 0, 0], [1, 0, 1]], [4, 1, 10, 16], [2, 2, 2])
    unsorted: |
      SparseAdd([[2], [0]], [1.0, 2.0], [3], [[0], [2]], [4, 8], [3], 0) == ([[0], [2]], [6, 9], [3])
    repeats: |
      SparseAdd([[1], [1]], [1.0, 2.0], [3], [[1]], [4], [3], 0) == ([[1]], [7], [3])
    not_a_number: |
      SparseAdd([[0]], float64([nan]), [1], [[0]], [1], [1], 0) == ([[0]], [nan], [1])
    integers_wrap: |
      SparseAdd([[0]], int8([100]), [1], [[0]], [100], [1], 0) == ([[0]], [-56], [1])
    huge_dense_shape: |
      SparseAdd([[2**62, 1]], [1], [2**63 - 1, 2**63 - 1], [[1, 2**62]], [2], [2**63 - 1, 2**63 - 1], 0) == ([[1, 2**62], [2**62, 1]], [2, 1], [2**63 - 1, 2**63 - 1])
    scalars: |
      SparseAdd(zeros(int64, 1, 0), [1], [], zeros(int64, 1, 0), [2], [], 0) == (zeros(int64, 1, 0), [3], [])
    empty: |
      SparseAdd(zeros(int64, 0, 2), [], [2, 0], zeros(int64, 0, 2), [], [2, 0], 0) == (zeros(int64, 0, 2), [], [2, 0])
      SparseAdd(zeros(int64, 0, 1), [], [2], [[1]], [5], [2], 0) == ([[1]], [5], [2])
  constraints:
    indices_rank:
      require: rank(a_indices) == 2 and rank(b_indices) == 2
      error: "Input indices should be matrices but received shapes: {shape(a_indices)} and {shape(b_indices)}"
      violate: b_indices=[0, 1]
    values_rank:
      require: rank(a_values) == 1 and rank(b_values) == 1
      error: "Input values should be vectors but received shapes: {shape(a_values)} and {shape(b_values)}"
      violate: a_values=[[1.0, 2.0]]
    one_value_per_index:
      require: dim(a_indices, 0) == dim(a_values, 0) and dim(b_indices, 0) == dim(b_values, 0)
      error: "Expected {dim(a_indices, 0)} and {dim(b_indices, 0)} non-empty input values, got {dim(a_values, 0)} and {dim(b_values, 0)}"
      violate: b_values=[1.0]
    shapes_rank:
      require: rank(a_shape) == 1 and rank(b_shape) == 1
      error: "Input shapes should be a vector but received shapes {shape(a_shape)} and {shape(b_shape)}"
      violate: a_shape=[[2, 3]]
    same_ndims:
      require: dim(a_indices, 1) == dim(b_indices, 1)
      error: "Input indices must have the same dimension, got {lhs} and {rhs}"
      violate: b_indices=[[0], [1]]
    same_rank:
      require: dim(a_indices, 1) == dim(a_shape, 0)
      error: "Second dimension of a_indices and length of a_shape must match, got {lhs} and {rhs}"
      violate: a_shape=[2, 3, 1]
    operand_ranks:
      require: dim(a_shape, 0) == dim(b_shape, 0)
      error: "Operands do not have the same ranks; got shapes: {as_shape(a_shape)} and {as_shape(b_shape)}"
      violate: b_shape=[2, 3, 1]
    same_shape:
      require: first_difference(a_shape, b_shape) == -1
      error: "Operands' shapes do not match: got {size_at(a_shape, first_difference(a_shape, b_shape))} and {size_at(b_shape, first_difference(a_shape, b_shape))} for dimension {lhs}"
      violate: b_shape=[2, 4]
    thresh_is_scalar:
      require: rank(thresh) == 0
      error: "The magnitude threshold must be a scalar: got shape {shape(thresh)}"
      violate: thresh=[0.0]
    shape_not_negative:
      require: smallest(a_shape) >= 0
      error: *common-negative_size_error
      violate: a_shape=[2, -3], b_shape=[2, -3]
    in_bounds:
      kernel: [row, index, sizes, operand]
      error: "{operand}[{row}] = {index} is out of bounds: need 0 <= index < {sizes}"
      violate: b_indices=[[0, 3], [1, 1]]

- op: SparseAddGrad
  summary: >-
    The gradients of SparseAdd with respect to its values. Each entry of an operand gets the gradient
    of the sum's first entry at its index, or zero if there is none. Entries may come in any order.
  inputs: {backprop_val_grad: T, a_indices: int64, b_indices: int64, sum_indices: int64}
  attrs:
    T: *number
  outputs:
    a_val_grad: {dtype: T, shape: "[dim(a_indices, 0)]"}
    b_val_grad: {dtype: T, shape: "[dim(b_indices, 0)]"}
  gradient: [backprop_val_grad]
  examples:
    matrices: |
      SparseAddGrad(T([1, 2, 4]), [[0, 0], [1, 1]], [[0, 2], [1, 1]], [[0, 0], [0, 2], [1, 1]]) == ([1, 4], [2, 4])
    dropped: |
      SparseAddGrad([1.0, 2.0], [[0], [1], [2], [3]], [[1], [3]], [[0], [2]]) == ([1, 0, 2, 0], [0, 0])
    unsorted: |
      SparseAddGrad([1.0, 2.0], [[2], [0], [1]], [[0]], [[2], [0]]) == ([1, 2, 0], [2])
    repeats: |
      SparseAddGrad([1.0, 2.0], [[1], [1]], [[1]], [[1], [1]]) == ([1, 1], [1])
    empty: |
      SparseAddGrad([], zeros(int64, 0, 2), [[0, 0]], zeros(int64, 0, 2)) == ([], [0])
  constraints:
    indices_rank:
      require: rank(a_indices) == 2 and rank(b_indices) == 2 and rank(sum_indices) == 2
      error: "Input indices should be matrices but received shapes: {shape(a_indices)} and {shape(b_indices)} and {shape(sum_indices)}"
      violate: a_indices=[0, 1]
    gradient_rank:
      require: rank(backprop_val_grad) == 1
      error: "Input backprop_val_grad should be a vector but received shape: {shape(backprop_val_grad)}"
      violate: backprop_val_grad=[[1.0]]
    same_ndims:
      require: dim(a_indices, 1) == dim(b_indices, 1) and dim(b_indices, 1) == dim(sum_indices, 1)
      error: "The densified operands should have the same ndims; for A, B, sum got: {dim(a_indices, 1)}, {dim(b_indices, 1)}, {dim(sum_indices, 1)}"
      violate: b_indices=[[0], [1]]
    one_gradient_per_index:
      require: dim(backprop_val_grad, 0) == dim(sum_indices, 0)
      error: "# elements of backprop_val_grad and # rows of sum_indices should match (#nnz of sum): got {lhs} and {rhs}"
      violate: backprop_val_grad=[1.0]
    in_bounds:
      kernel: [row, index, operand]
      error: "{operand}[{row}] = {index} is out of bounds for any shape"
      violate: b_indices=[[0, -2], [1, 1]]

- op: SparseSoftmax
  summary: >-
    The softmax of the entries that differ only in their last coordinate, in the order that they are
    given. Gaps take no part. An entry of -inf gets 0, and entries of inf share all the weight.
  inputs: {sp_indices: int64, sp_values: T, sp_shape: int64}
  attrs:
    T: {type: dtype, allowed: floating}
  outputs:
    output: {dtype: T, shape: "[first_known(dim(sp_values, 0), dim(sp_indices, 0))]"}
  tolerance: 1.0e-6
  gradient: [sp_values]
  examples:
    rows: |
      SparseSoftmax([[0, 0], [0, 2], [2, 1]], T([3, 2, 5]), [3, 3]) == [0.7310586, 0.2689414, 1]
    tie: |
      SparseSoftmax([[0, 0], [0, 2], [2, 1]], [3.0, 3.0, 5.0], [3, 3]) == [0.5, 0.5, 1]
    unequal: |
      SparseSoftmax([[0, 0], [0, 1]], float64([1, 2]), [1, 2]) == [0.2689414213699951, 0.7310585786300049]
    large_logits: |
      SparseSoftmax([[0, 0], [0, 1], [0, 2]], [2000.0, 1000.0, 2000.0], [1, 3]) == [0.5, 0, 0.5]
    three_axes: |
      SparseSoftmax([[0, 0, 1], [0, 1, 0], [0, 1, 1], [1, 1, 1]], [1.0, 2.0, 2.0, 3.0], [2, 2, 2]) == [1, 0.5, 0.5, 1]
    unsorted: |
      SparseSoftmax([[1, 0], [0, 0], [1, 1]], [2.0, 7.0, 2.0], [2, 2]) == [0.5, 1, 0.5]
    infinities: |
      SparseSoftmax([[0, 0], [1, 0], [1, 1], [1, 2]], float64([-inf, inf, 1, inf]), [2, 3]) == [0, 0.5, 0, 0.5]
    not_a_number: |
      SparseSoftmax([[0, 0], [0, 1], [1, 0]], float64([1, nan, 1]), [2, 2]) == [nan, nan, 1]
    huge_dense_shape: |
      SparseSoftmax([[2**39, 5]], float64([3]), [2**40, 2**40]) == [1]
    beside_an_empty_one: |
      SparseSoftmax([[0, 0], [0, 1]], [1.0, 1.0], [1, 2]) == [0.5, 0.5]
      SparseSoftmax(zeros(int64, 0, 2), [], [2, 0]) == []
    empty: |
      SparseSoftmax(zeros(int64, 0, 2), [], [2, 0]) == []
  constraints:
    indices_rank:
      require: rank(sp_indices) == 2
      error: "Input sp_indices should be a matrix but received shape: {shape(sp_indices)}"
      violate: sp_indices=[0, 1, 2]
    vectors:
      require: rank(sp_values) == 1 and rank(sp_shape) == 1
      error: "Inputs sp_values and sp_shape should be vectors but received shapes: {shape(sp_values)} and {shape(sp_shape)}"
      violate: sp_values=[[1.0]]
    has_rows:
      require: dim(sp_shape, 0) >= 2
      error: "Input should have rank >= 2, but received shape: {as_shape(sp_shape)}"
      violate: sp_indices=[[0], [1], [2]], sp_shape=[3]
    shape_not_negative:
      require: smallest(sp_shape) >= 0
      error: *common-negative_size_error
      violate: sp_shape=[3, -2]
    one_value_per_index:
      require: dim(sp_indices, 0) == dim(sp_values, 0)
      error: "indices and values rows (indexing dimension) must match. (indices = {lhs}, values = {rhs})"
      violate: sp_values=[1.0]
    same_rank:
      <<: *common-same_rank
      require: dim(sp_indices, 1) == dim(sp_shape, 0)
      violate: sp_shape=[3, 3, 1]
    in_bounds:
      <<: *common-in_bounds
      violate: sp_shape=[2, 3]
