- op: SparseReduceSum
  summary: >-
    Sums a sparse tensor over some axes, into a dense one. An axis may be negative or repeated.
    With `keep_dims`, those axes stay, with a size of 1.
  inputs: &reduction_inputs {input_indices: int64, input_values: T, input_shape: int64, reduction_axes: int32}
  attrs: &reduction_attrs
    T: &number {type: dtype, allowed: number}
    keep_dims: {type: bool, default: false}
  outputs:
    output: {dtype: T, shape: "reduced(known(as_shape(input_shape)), reduction_axes, keep_dims)"}
  gradient: [input_values]
  examples:
    rows: |
      SparseReduceSum([[1, 0], [0, 1], [1, 2]], T([1, 2, 4]), [2, 3], [1]) == [2, 5]
    everything: |
      SparseReduceSum([[1, 0], [0, 1]], [1.0, 2.0], [2, 2], [0, 1]) == 3
    kept_axes: |
      SparseReduceSum([[0, 1, 0], [1, 1, 1]], [1.0, 2.0], [2, 2, 2], [0, -1, 2], True) == [[[0], [3]]]
    scalar_axis: |
      SparseReduceSum([[1, 0], [0, 1]], [1, 2], [2, 2], 0) == [1, 2]
    no_axes: |
      SparseReduceSum([[1], [1]], [1.0, 2.0], [3], []) == [0, 3, 0]
    integers_wrap: |
      SparseReduceSum([[0], [1]], int8([100, 100]), [2], [0]) == -56
    huge_dense_shape: |
      SparseReduceSum([[1, 5, 2**39]], [7], [2, 2**40, 2**40], [1, 2]) == [0, 7]
    beside_an_empty_one: |
      SparseReduceSum([[0]], [1.0], [1], [0]) == 1
      SparseReduceSum(zeros(int64, 0, 2), [], [2, 0], [0]) == []
    empty: |
      SparseReduceSum(zeros(int64, 0, 2), [], [2, 0], [1]) == [0, 0]
  constraints:
    <<: &reduction_checks
      shape_rank:
        require: rank(input_shape) == 1
        error: "Expected input_shape to be a vector; got shape: {shape(input_shape)}"
        violate: input_shape=2
      axes_rank:
        require: rank(reduction_axes) <= 1
        error: "Expected reduction_axes to be a scalar or a vector; got shape: {shape(reduction_axes)}"
        violate: reduction_axes=[[0], [1]]
      axes_in_range:
        require: 0 - dim(input_shape, 0) <= smallest(reduction_axes) and largest(reduction_axes) < dim(input_shape, 0)
        error: "Invalid reduction dimension {first_outside(reduction_axes, 0 - dim(input_shape, 0), dim(input_shape, 0))}, for input with {dim(input_shape, 0)} dimensions."
        violate: reduction_axes=[0, -3]
      shape_not_negative:
        require: smallest(input_shape) >= 0
        error: *common-negative_size_error
        violate: input_shape=[2, -1]
      indices_rank:
        require: rank(input_indices) == 2
        error: "indices must be a matrix, but got: {shape(input_indices)}"
        violate: input_indices=[1, 0, 1]
      values_rank:
        require: rank(input_values) == 1
        error: "vals must be a vec, but got: {shape(input_values)}"
        violate: input_values=1.0
      one_value_per_index:
        require: dim(input_indices, 0) == dim(input_values, 0)
        error: "indices and values rows (indexing dimension) must match. (indices = {lhs}, values = {rhs})"
        violate: input_values=[1.0]
      same_rank:
        <<: *common-same_rank
        require: dim(input_indices, 1) == dim(input_shape, 0)
        violate: input_shape=[2, 3, 1]
    size_fits:
      require: num_elements(reduced(known(as_shape(input_shape)), reduction_axes, keep_dims)) <= 9223372036854775807
      error: "Shape {reduced(known(as_shape(input_shape)), reduction_axes, keep_dims)} would have more than 2**63 - 1 elements"
      violate: input_shape=[2**40, 2**40], reduction_axes=[]
    rank_fits:
      require: length(reduced(known(as_shape(input_shape)), reduction_axes, keep_dims)) <= 64
      error: "A dense tensor has at most {rhs} dimensions, not {lhs}"
      violate: input_indices=zeros(int64, 0, 66), input_values=[], input_shape=zeros(int64, 66)
    in_bounds: &reduction_in_bounds
      <<: *common-in_bounds
      violate: input_shape=[2, 2]

- op: SparseReduceSumSparse
  summary: >-
    As SparseReduceSum, but gives a sparse tensor, in row-major order. It has an entry wherever the
    sum had any, even if they cancel.
  inputs: *reduction_inputs
  attrs: *reduction_attrs
  outputs:
    output_indices: {dtype: int64, shape: "[unknown, length(reduced(known(as_shape(input_shape)), reduction_axes, keep_dims))]"}
    output_values: {dtype: T, shape: "[unknown]"}
    output_shape: {dtype: int64, shape: "[length(reduced(known(as_shape(input_shape)), reduction_axes, keep_dims))]"}
  gradient: [input_values]
  examples:
    rows: |
      SparseReduceSumSparse([[1, 0], [0, 1], [1, 2]], T([1, 2, 4]), [2, 3], [1]) == ([[0], [1]], [2, 5], [2])
    everything: |
      SparseReduceSumSparse([[1], [0]], [1.0, -1.0], [2], [0]) == (zeros(int64, 1, 0), [0], [])
    kept_axes: |
      SparseReduceSumSparse([[1, 2], [0, 2]], [1.0, 2.0], [2, 3], [-2], True) == ([[0, 2]], [3], [1, 3])
    no_axes: |
      SparseReduceSumSparse([[1], [0], [1]], [1, 2, 4], [3], []) == ([[0], [1]], [2, 5], [3])
    empty: |
      SparseReduceSumSparse(zeros(int64, 0, 2), [], [2, 0], [1]) == (zeros(int64, 0, 1), [], [2])
  constraints:
    <<: *reduction_checks
    in_bounds: *reduction_in_bounds

- op: SparseTensorDenseMatMul
  summary: >-
    Multiplies a sparse matrix `a` by a dense matrix `b`. Either may be transposed and conjugated
    first. The entries may come in any order, and repeats add up.
  inputs: {a_indices: Tindices, a_values: T, a_shape: int64, b: T}
  attrs:
    T: *number
    Tindices: *common-index_attr
    adjoint_a: {type: bool, default: false}
    adjoint_b: {type: bool, default: false}
  outputs:
    product: {dtype: T, shape: "[size_at(a_shape, choose(adjoint_a, 1, 0)), dim(b, choose(adjoint_b, 0, 1))]"}
  gradient: [a_values, b]
  models:
    wide_layer: |
      SparseTensorDenseMatMul(row_indices([3, 0, 8, 1], 400), scrambled(float32, 1200, 5), [400, 250], counting(float32, 250, 4))
  examples:
    matrices: |
      SparseTensorDenseMatMul(Tindices([[1, 0], [0, 2], [1, 2]]), T([1, 2, 3]), [2, 3], [[1, 2], [3, 4], [5, 6]]) == [[10, 12], [16, 20]]
    repeats: |
      SparseTensorDenseMatMul([[0, 0], [0, 0]], [1.0, 2.0], [2, 1], [[5]]) == [[15], [0]]
    adjoint_of_a: |
      SparseTensorDenseMatMul([[1, 0], [0, 2]], [1.0, 2.0], [2, 3], [[3], [4]], True) == [[4], [0], [6]]
    adjoint_of_b: |
      SparseTensorDenseMatMul([[1, 0], [0, 2]], [1.0, 2.0], [2, 3], [[3, 4, 5]], False, True) == [[10], [3]]
    both_adjoints: |
      SparseTensorDenseMatMul([[1, 0], [0, 2]], [1.0, 2.0], [2, 3], [[3, 4]], True, True) == [[4], [0], [6]]
    conjugates: |
      SparseTensorDenseMatMul([[0, 1]], complex64([1j]), [1, 2], [[1 - 2j]], True, True) == [[0], [2 - 1j]]
    empty: |
      SparseTensorDenseMatMul(zeros(int64, 0, 2), [], [2, 1], [[1, 2]]) == [[0, 0], [0, 0]]
      SparseTensorDenseMatMul(zeros(int64, 0, 2), [], [1, 0], zeros(float32, 0, 2)) == [[0, 0]]
    out_of_range_with_no_columns: |
      SparseTensorDenseMatMul([[5, 0]], [1.0], [2, 1], zeros(float32, 1, 0)) == fails(row_in_range)
  constraints:
    b_rank:
      require: rank(b) == 2
      error: "Tensor 'b' is not a matrix"
      violate: b=[1, 2, 3]
    shape_rank:
      require: rank(a_shape) == 1
      error: "Tensor 'a_shape' is not a vector"
      violate: a_shape=2
    a_is_matrix:
      require: dim(a_shape, 0) == 2
      error: "Tensor 'a_shape' must have 2 elements"
      violate: a_shape=[2]
    values_rank:
      require: rank(a_values) == 1
      error: "Tensor 'a_values' is not a vector"
      violate: a_values=1.0
    indices_rank:
      require: rank(a_indices) == 2
      error: "Tensor 'a_indices' is not a matrix"
      violate: a_indices=[1, 0, 1]
    one_value_per_index:
      require: dim(a_indices, 0) == dim(a_values, 0)
      error: "Number of rows of a_indices does not match number of entries in a_values"
      violate: a_values=[1.0]
    same_rank:
      require: dim(a_indices, 1) == 2
      error: "Number of columns of a_indices does not match number of entries in a_shape"
      violate: a_indices=[[1], [0], [1]]
    shape_not_negative:
      require: smallest(a_shape) >= 0
      error: *common-negative_size_error
      violate: a_shape=[-1, 3]
    inner_sizes_match:
      require: size_at(a_shape, choose(adjoint_a, 0, 1)) == dim(b, choose(adjoint_b, 1, 0))
      error: "Cannot multiply A and B because inner dimension does not match: {lhs} vs. {rhs}.  Did you forget a transpose?  Dimensions of A: [{size_at(a_shape, 0)}, {size_at(a_shape, 1)}).  Dimensions of B: {shape(b)}"
      violate: adjoint_a=True
    column_in_range:
      kernel: [given, row, axis, limit]
      error: "k ({given}) from index[{row},{axis}] out of bounds (>={limit})"
      violate: a_indices=[[1, 0], [0, 3], [1, 2]]
    row_in_range:
      kernel: [given, row, axis, limit]
      error: "m ({given}) from index[{row},{axis}] out of bounds (>={limit})"
      violate: a_indices=[[1, 0], [0, 2], [2, 2]]

- op: SampledMatMul
  summary: >-
    The elements of `a @ b.T` at the given indices, without the rest of that product. It is the
    gradient of SparseTensorDenseMatMul with respect to the sparse values.
  inputs: {indices: int64, a: T, b: T}
  attrs:
    T: {type: dtype, allowed: floating}
  outputs:
    products: {dtype: T, shape: "[dim(indices, 0)]"}
  gradient: [a, b]
  examples:
    three_entries: |
      SampledMatMul([[1, 0], [0, 2], [1, 0]], T([[1, 2], [3, 4]]), [[1, 0], [9, 9], [2, 1]]) == [3, 4, 3]
    long_rows: |
      SampledMatMul([[0, 0]], [[1.0, 1, 1, 1, 1, 1, 1, 1, 1, 2]], [[1, 2, 3, 4, 5, 6, 7, 8, 9, 10]]) == [65]
    empty: |
      SampledMatMul(zeros(int64, 0, 2), [[1.0]], [[1]]) == []
      SampledMatMul([[0, 0]], zeros(float32, 1, 0), zeros(float32, 1, 0)) == [0]
  constraints:
    pairs:
      require: rank(indices) == 2 and dim(indices, 1) == 2
      error: "indices must have a row and a column for each entry, but have the shape {shape(indices)}"
      violate: indices=[1, 0]
    matrices:
      require: rank(a) == 2 and rank(b) == 2 and dim(a, 1) == dim(b, 1)
      error: "Expected two matrices of one width, got {shape(a)} and {shape(b)}"
      violate: b=[[1], [2], [3]]
    in_bounds:
      <<: *common-in_bounds
      violate: indices=[[0, 3]]
