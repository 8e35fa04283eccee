- op: SparseToDense
  summary: >-
    Makes a dense tensor with the given values at the given indices, and `default_value` elsewhere.
    One value may serve every index. A vector of indices is for a dense vector, and a scalar is one
    such index. With `validate_indices` the indices must be in row-major order, without repeats;
    without, the last value of a repeated index is kept.
  inputs: {sparse_indices: Tindices, output_shape: Tindices, sparse_values: T, default_value: T}
  attrs:
    T: &plain {type: dtype, allowed: plain}
    Tindices: *common-index_attr
    validate_indices: {type: bool, default: true}
  outputs:
    dense: {dtype: T, shape: "known(as_shape(output_shape))"}
  gradient: [sparse_values, default_value]
  models:
    padded_tokens: |
      SparseToDense(row_indices([9, 3, 0, 16], 128), [128, 16], scrambled(int64, 896, 30000), 0)
  examples:
    matrix: |
      SparseToDense(Tindices([[0, 1], [1, 0]]), [2, 2], T([1, 2]), 0) == [[0, 1], [2, 0]]
    with_a_default: |
      SparseToDense([[0, 1, 0]], [1, 2, 2], [5.0], 9) == [[[9, 9], [5, 9]]]
    one_value_for_all: |
      SparseToDense([[0], [2]], [3], 1.0, 0) == [1, 0, 1]
    vector_of_indices: |
      SparseToDense([0, 2], [3], [1.0, 2.0], 0) == [1, 0, 2]
    scalar_index: |
      SparseToDense(1, [3], [4], 0) == [0, 4, 0]
    rank_zero: |
      SparseToDense(zeros(int64, 1, 0), [], [4], 0) == 4
    unsorted_with_a_repeat: |
      SparseToDense([[2], [0], [2]], [3], [1.0, 2.0, 3.0], 0, False) == [2, 0, 3]
    empty: |
      SparseToDense(zeros(int64, 0, 2), [1, 2], [], 7) == [[7, 7]]
      SparseToDense(zeros(int64, 0, 2), [2, 0], [], 7) == zeros(float32, 2, 0)
    unvalidated_out_of_bounds: |
      SparseToDense([[-1]], [3], [1], 0, False) == fails(in_bounds)
  constraints:
    indices_rank:
      require: rank(sparse_indices) <= 2
      error: "sparse_indices should be a scalar, vector, or matrix, got shape {shape(sparse_indices)}"
      violate: sparse_indices=[[[0]]]
    shape_rank:
      require: rank(output_shape) == 1
      error: "output_shape must be rank 1, got shape {shape(output_shape)}"
      violate: output_shape=2
    same_rank:
      require: dim(output_shape, 0) == choose(rank(sparse_indices) == 2, dim(sparse_indices, 1), 1)
      error: "output_shape has incorrect number of elements: {lhs} should be: {rhs}"
      violate: output_shape=[2]
    values_shape:
      require: rank(sparse_values) == 0 or shape(sparse_values) == [choose(rank(sparse_indices) > 0, dim(sparse_indices, 0), 1)]
      error: "sparse_values has incorrect shape {shape(sparse_values)}, should be [] or [{choose(rank(sparse_indices) > 0, dim(sparse_indices, 0), 1)}]"
      violate: sparse_values=[1.0]
    default_is_scalar:
      require: rank(default_value) == 0
      error: "default_value should be a scalar."
      violate: default_value=[0]
    shape_not_negative:
      require: smallest(output_shape) >= 0
      error: "Dimension {lhs} must be >= 0"
      violate: output_shape=[2, -1]
    size_fits:
      require: product(output_shape) <= 9223372036854775807
      error: "Shape {as_shape(output_shape)} would have more than 2**63 - 1 elements"
      violate: output_shape=[2**40, 2**40]
    rank_fits:
      require: dim(output_shape, 0) <= 64
      error: "A dense tensor has at most {rhs} dimensions, not {lhs}"
      violate: sparse_indices=zeros(int64, 0, 65), output_shape=zeros(int64, 65), sparse_values=[]
    in_bounds:
      <<: *common-in_bounds
      violate: output_shape=[2, 1]
    in_order:
      kernel: [row, index]
      error: "indices[{row}] = {index} is out of order. Sort the entries with mk.sparse.reorder, or pass validate_indices=False"
      violate: sparse_indices=[[1, 0], [0, 1]]
    no_repeats:
      kernel: [row, index]
      error: "indices[{row}] = {index} is repeated"
      violate: sparse_indices=[[1, 0], [1, 0]]

- op: SparseReorder
  summary: Sorts a sparse tensor's entries into row-major order. Repeats keep the order that they have.
  inputs: {input_indices: int64, input_values: T, input_shape: int64}
  attrs: {T: *plain}
  outputs:
    output_indices: {dtype: int64, shape: "[first_known(dim(input_indices, 0), dim(input_values, 0)), first_known(dim(input_indices, 1), dim(input_shape, 0))]"}
    output_values: {dtype: T, shape: "[first_known(dim(input_indices, 0), dim(input_values, 0))]"}
  gradient: [input_values]
  examples:
    matrix: |
      SparseReorder([[1, 0], [0, 2], [0, 1]], T([1, 2, 0]), [2, 3]) == ([[0, 1], [0, 2], [1, 0]], [0, 2, 1])
    repeats: |
      SparseReorder([[1], [0], [1], [0]], [1.0, 2.0, 3.0, 4.0], [2]) == ([[0], [0], [1], [1]], [2, 4, 1, 3])
    in_order_already: |
      SparseReorder([[0, 1], [1, 0]], [1.0, 2.0], [2, 2]) == ([[0, 1], [1, 0]], [1, 2])
    huge_dense_shape: |
      SparseReorder([[2**39, 0, 1], [5, 2**39, 0], [5, 7, 2**39]], [1, 2, 3], [2**40, 2**40, 2**40]) == ([[5, 7, 2**39], [5, 2**39, 0], [2**39, 0, 1]], [3, 2, 1])
    rank_zero: |
      SparseReorder(zeros(int64, 2, 0), [1, 2], []) == (zeros(int64, 2, 0), [1, 2])
    empty: |
      SparseReorder(zeros(int64, 0, 2), [], [2, 0]) == (zeros(int64, 0, 2), [])
  constraints:
    indices_rank:
      require: rank(input_indices) == 2
      error: "Sparse indices must be rank 2 but is rank {lhs}"
      violate: input_indices=[1, 0, 0]
    values_rank:
      require: rank(input_values) == 1
      error: "Sparse values must be rank 1 but is rank {lhs}"
      violate: input_values=1.0
    shape_rank:
      require: rank(input_shape) == 1
      error: "Sparse shape must be rank 1 but is rank {lhs}"
      violate: input_shape=2
    one_value_per_index:
      <<: *common-one_value_per_index
      require: dim(input_indices, 0) == dim(input_values, 0)
      violate: input_values=[1.0]
    same_rank:
      <<: *common-same_rank
      require: dim(input_indices, 1) == dim(input_shape, 0)
      violate: input_shape=[2]
    shape_not_negative: &input_shape_not_negative
      require: smallest(input_shape) >= 0
      error: *common-negative_size_error
      violate: input_shape=[2, -3]
    in_bounds:
      <<: *common-in_bounds
      violate: input_shape=[2, 2]

- op: SparseReshape
  summary: >-
    Gives the indices that a sparse tensor's entries have in another shape of the same size. One
    size may be -1, to be worked out from the others. The entries keep their order.
  inputs: {input_indices: int64, input_shape: int64, new_shape: int64}
  outputs:
    output_indices: {dtype: int64, shape: "[dim(input_indices, 0), dim(new_shape, 0)]"}
    output_shape: {dtype: int64, shape: "[dim(new_shape, 0)]"}
  gradient: none
  examples:
    inferred_size: |
      SparseReshape([[1, 0], [0, 2]], [2, 3], [3, -1]) == ([[1, 1], [1, 0]], [3, 2])
    to_rank_three: |
      SparseReshape([[11], [4]], [12], [2, 3, 2]) == ([[1, 2, 1], [0, 2, 0]], [2, 3, 2])
    rank_zero: |
      SparseReshape([[0, 0]], [1, 1], []) == (zeros(int64, 1, 0), [])
      SparseReshape(zeros(int64, 1, 0), [], [1]) == ([[0]], [1])
    huge_dense_shape: |
      SparseReshape([[2**30, 5]], [2**31, 2**31], [2, -1]) == ([[1, 5]], [2, 2**61])
    empty: |
      SparseReshape(zeros(int64, 0, 2), [0, 3], [3, -1]) == (zeros(int64, 0, 2), [3, 0])
  constraints:
    indices_rank:
      require: rank(input_indices) == 2
      error: "Input must be a matrix."
      violate: input_indices=[1, 0]
    shape_rank:
      require: rank(input_shape) == 1
      error: "Input shape must be a vector."
      violate: input_shape=6
    same_rank:
      require: dim(input_indices, 1) == dim(input_shape, 0)
      error: "Input tensor rank must match input shape length."
      violate: input_shape=[6]
    new_shape_rank:
      require: rank(new_shape) == 1
      error: "Target shape should be a vector but received shape {shape(new_shape)}"
      violate: new_shape=6
    shape_not_negative: *input_shape_not_negative
    size_fits:
      require: product(input_shape) <= 9223372036854775807
      error: "Shape {as_shape(input_shape)} would have more than 2**63 - 1 elements"
      violate: input_shape=[2**40, 2**40]
    new_size_fits:
      require: product(new_shape) <= 9223372036854775807
      error: "Shape {as_shape(new_shape)} would have more than 2**63 - 1 elements"
      violate: new_shape=[2**62, 2**62]
    new_sizes:
      kernel: [axis, size]
      error: "size {axis} must be non-negative, not {size}"
      violate: new_shape=[-2, 3]
    one_open_size:
      kernel: [first, second]
      error: "only one output dimension may be -1, not both {first} and {second}"
      violate: new_shape=[-1, -1]
    open_size_follows:
      kernel: []
      error: "reshape cannot infer the missing input size for an empty tensor unless all specified input sizes are non-zero"
      violate: new_shape=[0, -1]
    open_size_is_whole:
      kernel: [factor, sizes]
      error: "Input to reshape is a SparseTensor with {product(input_shape)} dense values, but the requested shape requires a multiple of {factor}. input_shape={as_shape(input_shape)} output_shape={sizes}"
      violate: new_shape=[4, -1]
    same_size:
      kernel: []
      error: "Input to reshape is a tensor with {product(input_shape)} dense values, but the requested shape has {product(new_shape)}. input_shape={as_shape(input_shape)} output_shape={as_shape(new_shape)}"
      violate: new_shape=[4, 2]
    in_bounds:
      <<: *common-in_bounds
      violate: input_shape=[3, 2]

- op: SparseConcat
  summary: >-
    Joins sparse tensors along an axis, on which alone their shapes may differ. The result is in
    row-major order.
  inputs: {indices: [int64], values: [T], shapes: [int64]}
  attrs:
    T: *plain
    concat_dim: {type: int}
  outputs:
    output_indices: {dtype: int64, shape: "[total_length(values), first_known(dim(indices[0], 1), dim(shapes[0], 0))]"}
    output_values: {dtype: T, shape: "[total_length(values)]"}
    output_shape: {dtype: int64, shape: "[first_known(dim(indices[0], 1), dim(shapes[0], 0))]"}
  gradient: [values]
  examples:
    columns: |
      SparseConcat([[[0, 1], [1, 0]], [[0, 0]]], [T([1, 2]), T([0])], [[2, 2], [2, 1]], 1) == ([[0, 1], [0, 2], [1, 0]], [1, 0, 2], [2, 3])
    rows_of_three: |
      SparseConcat([[[1], [0]], zeros(int64, 0, 1), [[0]]], [[1.0, 2.0], [], [3.0]], [[2], [3], [1]], -1) == ([[0], [1], [5]], [2, 1, 3], [6])
    pieces_of_a_split: |
      i, v, s = SparseSplit(1, [[0, 0], [0, 2], [1, 1]], [1.0, 2.0, 3.0], [2, 3], 2)
      SparseConcat(i, v, s, 1) == ([[0, 0], [0, 2], [1, 1]], [1, 2, 3], [2, 3])
    huge_dense_shape: |
      SparseConcat([[[0, 0]], [[0, 0]]], [[1], [2]], [[2**40, 2**40], [2**40, 2**40]], 0) == ([[0, 0], [2**40, 0]], [1, 2], [2**41, 2**40])
    empty: |
      SparseConcat([zeros(int64, 0, 2), zeros(int64, 0, 2)], [[], []], [[0, 2], [3, 2]], 0) == (zeros(int64, 0, 2), [], [3, 2])
  constraints:
    two_or_more:
      require: length(indices) >= 2
      error: "Value for attr 'N' of {lhs} must be at least minimum {rhs}"
      violate: indices=[[[0, 0]]], values=[[1.0]], shapes=[[1, 1]]
    same_count:
      require: length(values) == length(indices) and length(shapes) == length(indices)
      error: "Expected as many values and shapes as indices, which are {length(indices)}; got {length(values)} and {length(shapes)}"
      violate: shapes=[[2, 2]]
    indices_rank:
      each: indices
      require: rank(indices[position]) == 2
      error: "Input indices should be a matrix but received shape {shape(indices[position])} at position {position}"
      violate: indices=at(1, [0])
    values_rank:
      each: values
      require: rank(values[position]) == 1
      error: "Input values should be a vector but received shape {shape(values[position])} at position {position}"
      violate: values=at(1, 3.0)
    shapes_rank:
      each: shapes
      require: rank(shapes[position]) == 1
      error: "Input shapes should be a vector but received shape {shape(shapes[position])} at position {position}"
      violate: shapes=at(1, 2)
    one_value_per_index:
      each: indices
      require: dim(indices[position], 0) == dim(values[position], 0)
      error: "Indices and values rows (indexing dimension) must match: indices = {lhs}, values = {rhs} at position {position}"
      violate: values=at(1, [3.0, 4.0])
    same_rank:
      each: indices
      require: dim(indices[position], 1) == dim(shapes[position], 0)
      error: "Indices rank and shape rank must match: indices = {lhs}, shape = {rhs} at position {position}"
      violate: shapes=at(1, [2])
    shapes_not_negative:
      each: shapes
      require: smallest(shapes[position]) >= 0
      error: "Input shape dimensions must be non-negative, got {lhs} at position {position}"
      violate: shapes=at(1, [2, -1])
    axis_in_range:
      require: 0 - dim(shapes[0], 0) <= concat_dim and concat_dim < dim(shapes[0], 0)
      error: "Concat dimension must be in range [{0 - dim(shapes[0], 0)}, {dim(shapes[0], 0)}), got {concat_dim}"
      violate: concat_dim=2
    one_rank:
      each: shapes
      require: dim(shapes[0], 0) == dim(shapes[position], 0)
      error: "Ranks of all input tensors must match: expected {lhs} but got {rhs} at position {position}"
      violate: indices=at(1, [[0]]), shapes=at(1, [2])
    shapes_match:
      kernel: [expected, axis, size, which]
      error: "Input shapes must match: expected {expected} for dimension {axis} but got {size} at position {which}"
      violate: concat_dim=0
    size_fits:
      kernel: [size]
      error: "The joined axis would have a size of {size}, which is more than 2**63 - 1"
      violate: shapes=[[2, 2**62], [2, 2**62]]
    in_bounds:
      kernel: [row, index, sizes, which]
      error: "indices[{row}] = {index} is out of bounds at position {which}: need 0 <= index < {sizes}"
      violate: indices=at(1, [[0, 1]])

- op: SparseSplit
  summary: >-
    Cuts a sparse tensor into `num_split` pieces along an axis. If they cannot be equal, the first
    ones are longer by one. Each piece keeps the order of its entries.
  inputs: {split_dim: int64, indices: int64, values: T, shape: int64}
  attrs:
    T: *plain
    num_split: {type: int}
  outputs:
    output_indices: {dtype: int64, shape: "[unknown, first_known(dim(indices, 1), dim(shape, 0))]", count: num_split}
    output_values: {dtype: T, shape: "[unknown]", count: num_split}
    output_shape: {dtype: int64, shape: "[first_known(dim(indices, 1), dim(shape, 0))]", count: num_split}
  gradient: [values]
  examples:
    uneven_columns: |
      SparseSplit(1, [[1, 0], [0, 4], [0, 2]], T([1, 2, 0]), [2, 5], 2) == ([[[1, 0], [0, 2]], [[0, 1]]], [[1, 0], [2]], [[2, 3], [2, 2]])
    three_with_a_gap: |
      SparseSplit(-1, [[3], [0], [1]], [1.0, 2.0, 3.0], [4], 3) == ([[[0], [1]], zeros(int64, 0, 1), [[0]]], [[2, 3], [], [1]], [[2], [1], [1]])
    one_piece: |
      SparseSplit(0, [[1]], [5], [2], 1) == ([[[1]]], [[5]], [[2]])
    long_axis: |
      SparseSplit(0, [[2**32]], [5], [2**33], 2) == ([zeros(int64, 0, 1), [[0]]], [[], [5]], [[2**32], [2**32]])
    empty: |
      SparseSplit(0, zeros(int64, 0, 2), [], [2, 0], 2) == ([zeros(int64, 0, 2), zeros(int64, 0, 2)], [[], []], [[1, 0], [1, 0]])
  constraints:
    some_pieces:
      require: num_split >= 1
      error: "Value for attr 'num_split' of {lhs} must be at least minimum {rhs}"
      violate: num_split=0
    not_too_many_pieces:
      require: num_split <= 65536
      error: "num_split must be at most {rhs}, got {lhs}; take windows with mk.sparse.slice"
      # TensorFlow refuses this at once, but spends most of a minute on 65537.
      violate: num_split=2**30
    axis_is_scalar:
      require: rank(split_dim) == 0
      error: "Input axis should be a scalar but received shape {shape(split_dim)}"
      violate: split_dim=[1]
    indices_rank:
      require: rank(indices) == 2
      error: "Input indices should be a matrix but received shape {shape(indices)}"
      violate: indices=[1, 0, 0]
    values_rank:
      require: rank(values) == 1
      error: "Input values should be a vector but received shape {shape(values)}"
      violate: values=1.0
    shape_rank:
      require: rank(shape) == 1
      error: "Input shape should be a vector but received shape {shape(shape)}"
      violate: shape=2
    one_value_per_index: *common-one_value_per_index
    same_rank: *common-same_rank
    shape_not_negative:
      require: smallest(shape) >= 0
      error: *common-negative_size_error
      violate: shape=[-2, 5]
    axis_in_range:
      require: 0 - dim(shape, 0) <= scalar(split_dim) and scalar(split_dim) < dim(shape, 0)
      error: "Input axis should be in range [{0 - dim(shape, 0)}, {dim(shape, 0)}), got {scalar(split_dim)}"
      violate: split_dim=-3
    no_empty_piece:
      require: num_split <= size_at(shape, scalar(split_dim))
      error: "Input num_split should be between 1 and the splitting dimension size ({rhs}), got {lhs}"
      violate: num_split=6
    in_bounds:
      <<: *common-in_bounds
      violate: shape=[2, 3]

- op: SparseFillEmptyRows
  summary: >-
    Gives each row that has no entry one, of `default_value`, with 0 for its other coordinates. The
    result is sorted by row, and keeps the order within each. `reverse_index_map` says where each
    of the given entries went.
  inputs: {indices: int64, values: T, dense_shape: int64, default_value: T}
  attrs: {T: *plain}
  outputs:
    output_indices: {dtype: int64, shape: "[unknown, first_known(dim(indices, 1), dim(dense_shape, 0))]"}
    output_values: {dtype: T, shape: "[unknown]"}
    empty_row_indicator: {dtype: bool, shape: "[size_at(dense_shape, 0)]"}
    reverse_index_map: {dtype: int64, shape: "[first_known(dim(indices, 0), dim(values, 0))]"}
  gradient: [values, default_value]
  examples:
    unsorted: |
      SparseFillEmptyRows([[2, 1], [0, 1], [2, 0]], T([1, 2, 3]), [4, 2], 0) == ([[0, 1], [1, 0], [2, 1], [2, 0], [3, 0]], [2, 0, 1, 3, 0], [False, True, False, True], [2, 0, 3])
    nothing_to_fill: |
      SparseFillEmptyRows([[0], [1]], [1.0, 2.0], [2], 9) == ([[0], [1]], [1, 2], [False, False], [0, 1])
    rank_three: |
      SparseFillEmptyRows([[1, 1, 1]], [1.0], [2, 2, 2], 9) == ([[0, 0, 0], [1, 1, 1]], [9, 1], [True, False], [1])
    empty: |
      SparseFillEmptyRows(zeros(int64, 0, 2), [], [2, 0], 9) == ([[0, 0], [1, 0]], [9, 9], [True, True], [])
      SparseFillEmptyRows(zeros(int64, 0, 2), [], [0, 2], 9) == (zeros(int64, 0, 2), [], [], [])
    negative_width: |
      SparseFillEmptyRows(zeros(int64, 0, 2), [], [1, -2], 9) == fails(shape_not_negative)
  constraints:
    shape_rank:
      require: rank(dense_shape) == 1
      error: "dense_shape must be a vector, saw: {shape(dense_shape)}"
      violate: dense_shape=4
    indices_rank:
      require: rank(indices) == 2
      error: "indices must be a matrix, saw: {shape(indices)}"
      violate: indices=[2, 0, 2]
    values_rank:
      require: rank(values) == 1
      error: "values must be a vector, saw: {shape(values)}"
      violate: values=1.0
    one_value_per_index:
      require: dim(values, 0) == dim(indices, 0)
      error: "The length of `values` ({lhs}) must match the first dimension of `indices` ({rhs})."
      violate: values=[1.0]
    same_rank:
      require: dim(dense_shape, 0) == dim(indices, 1)
      error: "The length of `dense_shape` ({lhs}) must match the second dimension of `indices` ({rhs})."
      violate: dense_shape=[4]
    default_is_scalar:
      require: rank(default_value) == 0
      error: "default_value must be a scalar, saw: {shape(default_value)}"
      violate: default_value=[0]
    has_rows:
      require: dim(dense_shape, 0) > 0
      error: "Dense shape cannot be empty."
      violate: indices=zeros(int64, 3, 0), dense_shape=[]
    shape_not_negative:
      require: smallest(dense_shape) >= 0
      error: *common-negative_size_error
      violate: dense_shape=[-1, 2]
    row_in_range:
      kernel: [row, given]
      error: "indices({row}, 0) is invalid: {given} >= {size_at(dense_shape, 0)}"
      violate: dense_shape=[2, 2]
    in_bounds:
      <<: *common-in_bounds
      violate: dense_shape=[4, 1]

- op: SparseFillEmptyRowsGrad
  summary: >-
    The gradient of SparseFillEmptyRows. Each given entry gets the gradient of the place where it
    went, and the default gets the sum of all the others.
  inputs: {reverse_index_map: int64, grad_values: T}
  attrs:
    T: {type: dtype, allowed: number}
  outputs:
    d_values: {dtype: T, shape: "[dim(reverse_index_map, 0)]"}
    d_default_value: {dtype: T, shape: "[]"}
  gradient: [grad_values]
  examples:
    two_filled: |
      SparseFillEmptyRowsGrad([2, 0], T([1, 2, 4, 8])) == ([4, 1], 10)
    repeated_place: |
      SparseFillEmptyRowsGrad([1, 1], [1.0, 2.0]) == ([2, 2], 1)
    empty: |
      SparseFillEmptyRowsGrad([], [1.0, 2.0]) == ([], 3)
      SparseFillEmptyRowsGrad([], []) == ([], 0)
  constraints:
    map_rank:
      require: rank(reverse_index_map) == 1
      error: "reverse_index_map must be a vector, saw: {shape(reverse_index_map)}"
      violate: reverse_index_map=2
    gradient_rank:
      require: rank(grad_values) == 1
      error: "grad_values must be a vector, saw: {shape(grad_values)}"
      violate: grad_values=1.0
    map_in_range:
      require: smallest(reverse_index_map) >= 0 and largest(reverse_index_map) < dim(grad_values, 0)
      error: "Elements in reverse index must be in [0, {dim(grad_values, 0)}) but got {first_outside(reverse_index_map, 0, dim(grad_values, 0))}"
      violate: reverse_index_map=[0, 4]
