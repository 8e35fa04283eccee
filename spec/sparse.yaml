- op: SparseSlice
  summary: >-
    Keeps the entries of a sparse tensor that lie in a window, and shifts their indices to its
    corner. Order and duplicates are kept. The window is clipped to the dense shape; a negative
    start pads on the left.
  inputs: {indices: int64, values: T, shape: int64, start: int64, size: int64}
  attrs:
    T: {type: dtype, allowed: plain}
  outputs:
    output_indices: {dtype: int64, shape: "[unknown, first_known(first_known(dim(indices, 1), dim(shape, 0)), first_known(dim(start, 0), dim(size, 0)))]"}
    output_values: {dtype: T, shape: "[unknown]"}
    output_shape: {dtype: int64, shape: "[first_known(first_known(dim(indices, 1), dim(shape, 0)), first_known(dim(start, 0), dim(size, 0)))]"}
  gradient: [values]
  examples:
    window: |
      SparseSlice([[0, 0], [0, 2], [1, 1], [2, 2]], T([1, 2, 0, 4]), [3, 3], [0, 1], [2, 2]) == ([[0, 1], [1, 0]], [2, 0], [2, 2])
    order_and_duplicates: |
      SparseSlice([[2], [0], [1], [1]], [1, 2, 3, 4], [3], [1], [2]) == ([[1], [0], [0]], [1, 3, 4], [2])
    unsorted_floats: |
      SparseSlice([[2], [0], [1], [1]], [1.0, 2.0, 3.0, 4.0], [3], [-1], [3]) == ([[1], [2], [2]], [2, 3, 4], [3])
    rank_three: |
      SparseSlice([[0, 1, 2], [1, 1, 1], [1, 2, 3]], [1, 2, 3], [2, 3, 4], [1, 1, 1], [9, 9, 9]) == ([[0, 0, 0], [0, 1, 2]], [2, 3], [1, 2, 3])
    rank_zero: |
      SparseSlice(zeros(int64, 2, 0), [1, 2], [], [], []) == (zeros(int64, 2, 0), [1, 2], [])
    negative_start: |
      SparseSlice([[0], [2]], [1, 2], [3], [-1], [9]) == ([[1], [3]], [1, 2], [4])
    start_past_the_end: |
      SparseSlice([[0], [2]], [1, 2], [3], [5], [2]) == (zeros(int64, 0, 1), [], [0])
    empty: |
      SparseSlice(zeros(int64, 0, 2), [], [3, 3], [1, 1], [5, 1]) == (zeros(int64, 0, 2), [], [2, 1])
    largest_size: |
      SparseSlice([[0], [1], [2]], [1, 2, 3], [3], [1], [2**63 - 1]) == ([[0], [1]], [2, 3], [2])
    smallest_start: |
      SparseSlice([[0]], [1], [3], [-2**63], [2**63 - 1]) == (zeros(int64, 0, 1), [], [2**63 - 1])
    huge_dense_shape: |
      SparseSlice([[2**39, 5]], [1], [2**40, 2**40], [2**39, 0], [1, 2**40]) == ([[0, 5]], [1], [1, 2**40])
    negative_size_past_the_end: |
      SparseSlice([[0]], [1], [3], [5], [-1]) == fails(size_not_negative)
    negative_index: |
      SparseSlice([[-1]], [1], [3], [0], [9]) == fails(in_bounds)
  constraints:
    indices_rank:
      require: rank(indices) == 2
      error: "Sparse indices must be rank 2 but is rank {lhs}"
      violate: indices=[0, 1, 2, 2]
    values_rank:
      require: rank(values) == 1
      error: "Sparse values must be rank 1 but is rank {lhs}"
      violate: values=1.0
    shape_rank:
      require: rank(shape) == 1
      error: "Sparse shape must be rank 1 but is rank {lhs}"
      violate: shape=3
    one_value_per_index: *common-one_value_per_index
    same_rank: *common-same_rank
    start_rank:
      require: rank(start) == 1
      error: "Input start should be a vector but received shape {shape(start)}"
      violate: start=0
    size_rank:
      require: rank(size) == 1
      error: "Input size should be a vector but received shape {shape(size)}"
      violate: size=[[2, 2]]
    start_length:
      require: dim(shape, 0) == dim(start, 0)
      error: "Expected start to be a vector of length {lhs} but got length {rhs}"
      violate: start=[0]
    size_length:
      require: dim(shape, 0) == dim(size, 0)
      error: "Expected size to be a vector of length {lhs} but got length {rhs}"
      violate: size=[2, 2, 2]
    shape_not_negative:
      require: smallest(shape) >= 0
      error: *common-negative_size_error
      violate: shape=[3, -1]
    size_not_negative:
      require: smallest(size) >= 0
      error: "Expected a non-negative size, got {lhs}"
      violate: size=[2, -1]
    in_bounds:
      <<: *common-in_bounds
      violate: shape=[3, 2]

- op: SparseSliceGrad
  summary: >-
    The gradient of SparseSlice with respect to its values. Walks both index lists once, in order,
    pairing input rows with output rows shifted by `input_start`. Unpaired rows get zero.
  inputs: {backprop_val_grad: T, input_indices: int64, input_start: int64, output_indices: int64}
  attrs:
    T: {type: dtype, allowed: number}
  outputs:
    val_grad: {dtype: T, shape: "[dim(input_indices, 0)]"}
  gradient: [backprop_val_grad]
  examples:
    shifted: |
      SparseSliceGrad(T([7, 8]), [[0, 0], [1, 1], [1, 0], [2, 1]], [1, 1], [[0, 0], [1, 0]]) == [0, 7, 0, 8]
    first_duplicate_is_paired: |
      SparseSliceGrad([5.0], [[1], [1]], [0], [[1]]) == [5, 0]
    negative_start: |
      SparseSliceGrad([5.0, 6.0], [[0], [2]], [-1], [[1], [3]]) == [5, 6]
    rank_three: |
      SparseSliceGrad([5.0], [[1, 1, 1], [1, 2, 3]], [1, 1, 1], [[0, 1, 2]]) == [0, 5]
    rank_zero: |
      SparseSliceGrad([5.0], zeros(int64, 2, 0), [], zeros(int64, 1, 0)) == [5, 0]
    empty: |
      SparseSliceGrad([], [[0], [1]], [0], zeros(int64, 0, 1)) == [0, 0]
      SparseSliceGrad([], zeros(int64, 0, 1), [0], zeros(int64, 0, 1)) == []
    reordered_output: |
      SparseSliceGrad([5.0, 6.0], [[0], [1]], [0], [[1], [0]]) == fails(all_propagated)
  constraints:
    indices_are_matrices:
      require: rank(input_indices) == 2 and rank(output_indices) == 2
      error: "Input and output indices should be matrices but received shapes: {shape(input_indices)} and {shape(output_indices)}"
      violate: output_indices=[0, 0]
    gradient_is_vector:
      require: rank(backprop_val_grad) == 1
      error: "Input backprop_val_grad should be a vector but received shape: {shape(backprop_val_grad)}"
      violate: backprop_val_grad=[[7.0], [8.0]]
    same_ndims:
      require: dim(input_indices, 1) == dim(output_indices, 1)
      error: "The input and output should have the same ndims: got: {lhs} and {rhs}"
      violate: output_indices=[[0, 0, 0], [1, 0, 0]]
    no_more_outputs_than_inputs:
      require: dim(output_indices, 0) <= dim(input_indices, 0)
      error: "# rows of output_indices should be not greater than of input_indices, got {lhs} and {rhs}"
      violate: input_indices=[[1, 1]]
    one_gradient_per_output:
      require: dim(backprop_val_grad, 0) == dim(output_indices, 0)
      error: "# elements of backprop_val_grad and # rows of output_indices should match (#nnz of sum): got {lhs} and {rhs}"
      violate: backprop_val_grad=[7.0]
    start_is_vector:
      require: rank(input_start) == 1
      error: "The input_start should be a vector but received shape {shape(input_start)}"
      violate: input_start=1
    start_length:
      require: dim(input_indices, 1) == dim(input_start, 0)
      error: "Expected input_start to be a vector of length {lhs} but got length {rhs}"
      violate: input_start=[1]
    all_propagated:
      kernel: [total, used]
      raises: InternalError
      error: "Elements of backprop_val_grad aren't all propagated. Num elements:{total}, used: {used}"
      violate: output_indices=[[0, 0], [9, 9]]
