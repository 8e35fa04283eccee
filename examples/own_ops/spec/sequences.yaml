- op: RunningTotal
  summary: Sums a vector up to each of its positions.
  inputs: {values: T}
  attrs:
    T: {type: dtype, allowed: real}
  outputs:
    totals: {dtype: T, shape: shape(values)}
  gradient: [values]
  examples:
    three: |
      RunningTotal(T([1, 2, 4])) == [1, 3, 7]
    empty: |
      RunningTotal([]) == []
  constraints:
    is_vector:
      require: rank(values) == 1
      error: "values must be a vector, got shape {shape(values)}"
      violate: values=T([[1, 2]])

- op: CountIds
  summary: Counts how often each id from 0 to `size` - 1 occurs.
  inputs: {ids: int64}
  attrs:
    size: {type: int}
  outputs:
    counts: {dtype: int64, shape: "[size]"}
  gradient: none
  examples:
    with_a_gap: |
      CountIds([2, 0, 2], 3) == [1, 0, 2]
    matrix: |
      CountIds([[0, 1], [1, 1]], 2) == [1, 3]
  constraints:
    size_not_negative:
      require: size >= 0
      error: "size must not be negative, got {size}"
      violate: size=-1
    in_range:
      kernel: [found]
      error: "Id {found} is not in [0, {size})"
      violate: ids=[2, 3, -1]
