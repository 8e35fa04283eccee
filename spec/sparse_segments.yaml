- op: SparseSegmentSum
  summary: >-
    Row `s` of the result is the sum of the rows `data[indices[i]]` whose `segment_ids[i]` is `s`, or
    zeros if there are none. The ids must be sorted, and the last one is the last row. The gradient is
    dense, whatever `sparse_gradient` says.
  attrs:
    T: &ordered {type: dtype, allowed: ordered}
    <<: &attrs
      Tidx: *common-index_attr
      Tsegmentids: *common-index_attr
      sparse_gradient: {type: bool, default: false, ignored: true}
  examples:
    with_a_gap: |
      SparseSegmentSum(T([[1, 2], [3, 4], [5, 6]]), Tidx([0, 2, 1]), Tsegmentids([0, 0, 2])) == [[6, 8], [0, 0], [3, 4]]
    vector_with_repeats: |
      SparseSegmentSum([1.0, 2.0], [1, 1, 0, 1], [1, 1, 1, 2]) == [0, 5, 2]
    rank_three: |
      SparseSegmentSum([[[1], [2]], [[3], [4]]], [0, 1], [0, 0]) == [[[4], [6]]]
    negative_zero: |
      SparseSegmentSum([-0.0], [0], [0]) == [0.0]
    empty: |
      SparseSegmentSum([[1.0]], [], []) == zeros(float32, 0, 1)
      SparseSegmentSum(zeros(float32, 1, 0), [0], [1]) == zeros(float32, 2, 0)
  <<: &up_to_the_last
    inputs: {data: T, indices: Tidx, segment_ids: Tsegmentids}
    outputs:
      output: {dtype: T, shape: "[last(segment_ids, -1) + 1] + tail(shape(data))"}
    gradient: [data]
    constraints:
      <<: &ranks
        data_rank:
          require: rank(data) >= 1
          error: "Shape must be at least rank 1"
          violate: data=1.0
        <<: &vectors
          indices_rank:
            require: rank(indices) == 1
            error: "indices should be a vector."
            violate: indices=[[0, 2, 1]]
          segment_ids_rank:
            require: rank(segment_ids) == 1
            error: "segment_ids should be a vector."
            violate: segment_ids=0
          same_length:
            require: dim(indices, 0) == dim(segment_ids, 0)
            error: "segment_ids and indices should have same size."
            violate: indices=[0]
        last_id_fits:
          require: last(segment_ids, 0) < 9223372036854775807
          error: "Last segment id must be < kintmax, got {lhs} limit {rhs}"
          violate: indices=[0], segment_ids=[2**63 - 1]
      last_id_not_negative:
        require: last(segment_ids, 0) >= 0
        error: "segment ids must be >= 0"
        violate: indices=[0], segment_ids=[-3]
      <<: &entries
        ids_are_sorted:
          kernel: []
          error: "segment ids are not increasing"
          violate: indices=[0, 0], segment_ids=[1, 0]
        ids_not_negative:
          kernel: [given, count]
          error: "Segment id {given} out of range [0, {count}), possibly because 'segment_ids' input is not sorted."
          violate: indices=[0, 0], segment_ids=[-1, 0]
        indices_in_range:
          kernel: [entry, given]
          error: "Bad: indices[{entry}] == {given} out of range [0, {dim(data, 0)})"
          violate: indices=[0, 3], segment_ids=[0, 0]

- op: SparseSegmentMean
  summary: As SparseSegmentSum, with each sum divided by the number of its rows.
  attrs: &float_attrs
    T: &floating {type: dtype, allowed: floating}
    <<: *attrs
  tolerance: 1.0e-6
  models:
    feature_of_ids: |
      ids = scrambled(int64, 1400, 300)
      places, ids, _, _ = SparseFillEmptyRows(row_indices([2, 0, 4, 1], 800), ids, [800, 4], 0)
      SparseSegmentMean(counting(float32, 300, 4), ids, column(places, 0))
  examples:
    with_a_gap: |
      SparseSegmentMean(T([[1, 2], [3, 4], [5, 6]]), Tidx([0, 2, 1]), Tsegmentids([0, 0, 2])) == [[3, 4], [0, 0], [3, 4]]
    vector_with_repeats: |
      SparseSegmentMean([1.0, 5.0], [1, 1, 0, 1], [1, 1, 1, 1]) == [0, 4]
    rounded_once: |
      SparseSegmentMean(float64([5, 0]), [0, 1, 1], [0, 0, 0]) == [1.6666666666666667]
    empty: |
      SparseSegmentMean([[1.0]], [], []) == zeros(float32, 0, 1)
  <<: *up_to_the_last

- op: SparseSegmentSqrtN
  summary: As SparseSegmentSum, with each sum divided by the square root of the number of its rows.
  attrs: *float_attrs
  tolerance: 1.0e-6
  examples:
    with_a_gap: |
      SparseSegmentSqrtN(T([[1, 2], [3, 4], [5, 6]]), Tidx([0, 2, 1, 1, 1]), Tsegmentids([0, 0, 0, 0, 2])) == [[6, 8], [0, 0], [3, 4]]
    empty: |
      SparseSegmentSqrtN([[1.0]], [], []) == zeros(float32, 0, 1)
  <<: *up_to_the_last

- op: SparseSegmentSumWithNumSegments
  summary: As SparseSegmentSum, but the result has `num_segments` rows.
  attrs:
    T: *ordered
    <<: &counted_attrs
      Tnumsegments: *common-index_attr
      <<: *attrs
  examples:
    with_gaps: |
      SparseSegmentSumWithNumSegments(T([[1, 2], [3, 4], [5, 6]]), Tidx([0, 2, 1]), Tsegmentids([0, 0, 2]), Tnumsegments(4)) == [[6, 8], [0, 0], [3, 4], [0, 0]]
    empty: |
      SparseSegmentSumWithNumSegments([1.0], [], [], 2) == [0, 0]
      SparseSegmentSumWithNumSegments([1.0], [], [], 0) == []
  <<: &counted
    inputs: {data: T, indices: Tidx, segment_ids: Tsegmentids, num_segments: Tnumsegments}
    outputs:
      output: {dtype: T, shape: "[scalar(num_segments)] + tail(shape(data))"}
    gradient: [data]
    constraints:
      count_is_scalar:
        require: rank(num_segments) == 0
        error: "num_segments should be a scalar, not shape {shape(num_segments)}"
        violate: num_segments=[4]
      count_not_negative:
        require: scalar(num_segments) >= 0
        error: "num_segments must not be negative, got {lhs}"
        violate: num_segments=-1
      <<: *ranks
      last_id_in_range:
        require: last(segment_ids, -1) < scalar(num_segments)
        error: "segment ids must be < num_segments"
        violate: num_segments=2
      <<: *entries

- op: SparseSegmentMeanWithNumSegments
  summary: As SparseSegmentMean, but the result has `num_segments` rows.
  attrs: &counted_float_attrs
    T: *floating
    <<: *counted_attrs
  tolerance: 1.0e-6
  examples:
    with_gaps: |
      SparseSegmentMeanWithNumSegments(T([[1, 2], [3, 4], [5, 6]]), Tidx([0, 2, 1]), Tsegmentids([0, 0, 2]), Tnumsegments(4)) == [[3, 4], [0, 0], [3, 4], [0, 0]]
    empty: |
      SparseSegmentMeanWithNumSegments([1.0], [], [], 2) == [0, 0]
  <<: *counted

- op: SparseSegmentSqrtNWithNumSegments
  summary: As SparseSegmentSqrtN, but the result has `num_segments` rows.
  attrs: *counted_float_attrs
  tolerance: 1.0e-6
  examples:
    with_gaps: |
      SparseSegmentSqrtNWithNumSegments(T([[1, 2], [3, 4], [5, 6]]), Tidx([0, 2, 1, 1, 1]), Tsegmentids([0, 0, 0, 0, 2]), Tnumsegments(4)) == [[6, 8], [0, 0], [3, 4], [0, 0]]
    empty: |
      SparseSegmentSqrtNWithNumSegments([1.0], [], [], 2) == [0, 0]
  <<: *counted

- op: SparseSegmentSumGrad
  summary: >-
    The gradient of SparseSegmentSum for data of `output_dim0` rows. Each row gets the gradients of
    the segments that used it. Here the ids may come in any order.
  examples:
    shared_row: |
      SparseSegmentSumGrad(T([[2], [3], [4]]), Tidx([0, 2, 0]), Tsegmentids([0, 0, 2]), 4) == [[6], [0], [2], [0]]
    unsorted: |
      SparseSegmentSumGrad([1.0, 2.0], [0, 1, 1], [1, 0, 1], 2) == [2, 3]
    empty: |
      SparseSegmentSumGrad([[1.0]], [], [], 2) == [[0], [0]]
    no_rows_for_the_indices: |
      SparseSegmentSumGrad([1.0], [0], [0], 0) == fails(indices_in_range)
  <<: &dense_gradient
    inputs: {grad: T, indices: Tidx, segment_ids: Tsegmentids, output_dim0: int32}
    attrs:
      T: *floating
      Tidx: *common-index_attr
      Tsegmentids: *common-index_attr
    outputs:
      output: {dtype: T, shape: "[scalar(output_dim0)] + tail(shape(grad))"}
    gradient: [grad]
    constraints:
      <<: *vectors
      count_is_scalar:
        require: rank(output_dim0) == 0
        error: "output_dim0 should be a scalar."
        violate: output_dim0=[4]
      count_not_negative:
        require: scalar(output_dim0) >= 0
        error: "Expected a non-negative size, got {lhs}"
        violate: output_dim0=-1
      <<: &gradient_entries
        gradient_rank:
          require: rank(grad) >= 1
          error: "grad must have a row for each segment, but is a scalar"
          violate: grad=1.0
        last_id_in_range:
          require: last(segment_ids, -1) < dim(grad, 0)
          error: "Invalid number of segments"
          violate: indices=[0], segment_ids=[3]
        ids_in_range:
          kernel: [given]
          error: "Segment id {given} out of range [0, {dim(grad, 0)})."
          violate: indices=[0, 0], segment_ids=[-1, 2]
        indices_in_range:
          kernel: [given, count]
          error: "Index {given} out of range [0, {count})."
          violate: indices=[4], segment_ids=[2]

- op: SparseSegmentMeanGrad
  summary: As SparseSegmentSumGrad, for SparseSegmentMean.
  tolerance: 1.0e-6
  examples:
    shared_row: |
      SparseSegmentMeanGrad(T([[2], [3], [4]]), Tidx([0, 2, 0]), Tsegmentids([0, 0, 2]), 4) == [[5], [0], [1], [0]]
    empty: |
      SparseSegmentMeanGrad([[1.0]], [], [], 2) == [[0], [0]]
  <<: *dense_gradient

- op: SparseSegmentSqrtNGrad
  summary: As SparseSegmentSumGrad, for SparseSegmentSqrtN.
  tolerance: 1.0e-6
  examples:
    shared_row: |
      SparseSegmentSqrtNGrad(T([[2], [3], [4]]), Tidx([0, 2, 2, 2, 0]), Tsegmentids([0, 0, 0, 0, 2]), 4) == [[5], [0], [3], [0]]
    empty: |
      SparseSegmentSqrtNGrad([[1.0]], [], [], 2) == [[0], [0]]
  <<: *dense_gradient

- op: SparseSegmentSumGradV2
  summary: As SparseSegmentSumGrad, but gives only the rows that were used, with their numbers.
  examples:
    shared_row: |
      SparseSegmentSumGradV2(T([[2], [3], [4]]), Tidx([2, 0, 2]), Tsegmentids([0, 0, 2]), 4) == ([[2], [6]], [0, 2])
    empty: |
      SparseSegmentSumGradV2([[1.0]], int32([]), [], 2) == (zeros(float32, 0, 1), [])
  <<: &sparse_gradient
    inputs: {grad: T, indices: Tidx, segment_ids: Tsegmentids, dense_output_dim0: int32}
    attrs:
      T: *floating
      Tidx: {type: dtype, allowed: index_type}
      Tsegmentids: *common-index_attr
    outputs:
      output: {dtype: T, shape: "[unknown] + tail(shape(grad))"}
      sorted_unique_indices: {dtype: Tidx, shape: "[unknown]"}
    gradient: [grad]
    constraints:
      <<: *vectors
      count_is_scalar:
        require: rank(dense_output_dim0) == 0
        error: "dense_output_dim0 should be a scalar."
        violate: dense_output_dim0=[4]
      count_not_negative:
        require: scalar(dense_output_dim0) >= 0
        error: "Expected a non-negative size, got {lhs}"
        violate: dense_output_dim0=-1
      <<: *gradient_entries

- op: SparseSegmentMeanGradV2
  summary: As SparseSegmentSumGradV2, for SparseSegmentMean.
  tolerance: 1.0e-6
  examples:
    shared_row: |
      SparseSegmentMeanGradV2(T([[2], [3], [4]]), Tidx([2, 0, 2]), Tsegmentids([0, 0, 2]), 4) == ([[1], [5]], [0, 2])
    empty: |
      SparseSegmentMeanGradV2([[1.0]], int32([]), [], 2) == (zeros(float32, 0, 1), [])
  <<: *sparse_gradient

- op: SparseSegmentSqrtNGradV2
  summary: As SparseSegmentSumGradV2, for SparseSegmentSqrtN.
  tolerance: 1.0e-6
  examples:
    shared_row: |
      SparseSegmentSqrtNGradV2(T([[2], [3], [4]]), Tidx([2, 0, 0, 0, 2]), Tsegmentids([0, 0, 0, 0, 2]), 4) == ([[3], [5]], [0, 2])
    empty: |
      SparseSegmentSqrtNGradV2([[1.0]], int32([]), [], 2) == (zeros(float32, 0, 1), [])
  <<: *sparse_gradient
