- op: EmptyTensorList
  summary: >-
    Makes a list with no elements. An element shape has -1 for an open size, or is the scalar -1 for
    an open rank; it stays as declared. A `max_num_elements` of -1 means no limit.
  inputs: {element_shape: shape_type, max_num_elements: int32}
  attrs: &dtypes
    element_dtype: &any_dtype {type: dtype, allowed: any}
    shape_type: &shape_type {type: dtype, allowed: shape_size, prefer: int32}
  outputs:
    handle:
      <<: &handle {dtype: variant, shape: "[]"}
      carries:
        <<: &new_list
          container_kind: '"list"'
          element_dtype: element_dtype
          element_shape: as_shape(element_shape)
          capacity: "-1"
        capacity: scalar(max_num_elements)
        count: "0"
        contents: "None"
  gradient: none
  examples:
    empty: |
      l = EmptyTensorList(shape_type([2]), 3, element_dtype)
      TensorListStack(l, [2], element_dtype) == zeros(element_dtype, 0, 2)
  constraints:
    <<: &valid_shape
      element_shape_rank:
        require: rank(element_shape) <= 1
        error: "Shape must be at most rank 1 but is rank {lhs}"
        violate: element_shape=[[1]]
      scalar_element_shape:
        require: rank(element_shape) == 1 or scalar(element_shape) == -1
        error: "The only valid scalar shape tensor is the fully unknown shape specified as -1."
        violate: element_shape=3
      element_sizes:
        require: smallest(element_shape) >= -1
        error: "Dimension {lhs} must be >= -1"
        violate: element_shape=[-2]
      element_rank:
        require: dim(element_shape, 0) <= 63
        error: "An element may have at most {rhs} dimensions, got {lhs}"
        violate: element_shape=zeros(int32, 64)
    limit_is_scalar:
      require: rank(max_num_elements) == 0
      error: "max_num_elements expected to be a scalar but got shape: {shape(max_num_elements)}"
      violate: max_num_elements=[1]
    limit_range:
      require: scalar(max_num_elements) >= -1
      error: "max_num_elements must be -1, for no limit, or more, but got {lhs}"
      violate: max_num_elements=-5

- op: TensorListReserve
  summary: Makes a list of unset elements, which read as zeros and cost no memory.
  inputs: {element_shape: shape_type, num_elements: int32}
  attrs: *dtypes
  outputs:
    handle:
      <<: *handle
      carries: {<<: *new_list, count: "scalar(num_elements)", contents: "None"}
  gradient: none
  examples:
    zeros: |
      l = TensorListReserve(shape_type([1]), 2, element_dtype)
      TensorListStack(l, [1], element_dtype) == [[0], [0]]
    huge: |
      l = TensorListSetItem(TensorListReserve([], 2**31 - 1, float32), 2**31 - 2, 5)
      TensorListGather(l, [2**31 - 2, 7], -1, float32) == [5, 0]
      TensorListPushBack(l, 1) == fails(not_full)
    empty: |
      TensorListLength(TensorListReserve(-1, 0, float32)) == 0
  constraints:
    <<: *valid_shape
    count_is_scalar:
      require: rank(num_elements) == 0
      error: "The num_elements to reserve must be a tensor size 1, but got {shape(num_elements)}"
      violate: num_elements=[1]
    count_not_negative:
      require: scalar(num_elements) >= 0
      error: "The num_elements to reserve must be a non negative number, but got {lhs}"
      violate: num_elements=-1

- op: TensorListFromTensor
  summary: Makes a list of a tensor's rows.
  inputs: {tensor: element_dtype, element_shape: shape_type}
  attrs: *dtypes
  outputs:
    output_handle:
      <<: *handle
      carries: {<<: *new_list, count: "dim(tensor, 0)", contents: "tail(shape(tensor))"}
  gradient: [tensor]
  examples:
    rows: |
      l = TensorListFromTensor(element_dtype([[1, 0], [3, 4]]), shape_type([2]))
      TensorListGetItem(l, 1, [2], element_dtype) == [3, 4]
    lists_of_lists: |
      l = TensorListFromTensor([TensorListFromTensor([1.0], -1), TensorListFromTensor([2.0, 3.0], -1)], [])
      TensorListStack(TensorListGetItem(l, 1, -1, variant), -1, float32) == [2, 3]
    empty: |
      TensorListStack(TensorListFromTensor(zeros(float32, 0, 2), [2]), -1, float32) == zeros(float32, 0, 2)
  constraints:
    <<: *valid_shape
    has_rows: &has_rows
      require: rank(tensor) >= 1
      error: "Tensor must be at least a vector, but saw shape: {shape(tensor)}"
      violate: tensor=1.0
    row_count:
      require: dim(tensor, 0) <= 2147483647
      error: "A list may have at most {rhs} elements, got {lhs}"
      violate: tensor=zeros(float32, 2**31, 0)
    rows_fit: &rows_fit
      require: compatible(as_shape(element_shape), tail(shape(tensor)))
      error: "Specified a list with shape {as_shape(element_shape)} from a tensor with shape {tail(shape(tensor))}"
      violate: element_shape=[7]

- op: TensorListLength
  summary: Counts a list's elements, set or not.
  inputs: {input_handle: variant}
  outputs:
    length: {dtype: int32, shape: "[]"}
  gradient: none
  examples:
    two: |
      l = TensorListFromTensor([1, 2], [])
      TensorListLength(l) == 2
  constraints: &is_list
    handle_is_scalar:
      require: rank(input_handle) == 0
      error: "Input list must be a scalar saw: {shape(input_handle)}"
      violate: input_handle=[l, l]
    is_list:
      require: container_kind(input_handle) == "list"
      error: "Input handle is not a list. Saw: a {lhs}"
      violate: input_handle=EmptyTensorMap()

- op: TensorListElementShape
  summary: Gives the element shape that a list was made with.
  inputs: {input_handle: variant}
  attrs:
    shape_type: {type: dtype, allowed: shape_size}
  outputs:
    element_shape: {dtype: shape_type, shape: unknown}
  gradient: none
  examples:
    partial: |
      l = TensorListFromTensor([[[1, 2]]], [-1, 2])
      TensorListElementShape(l, shape_type) == [-1, 2]
    never_narrowed: |
      TensorListElementShape(TensorListFromTensor([1, 2], -1), int32) == -1
  constraints:
    <<: *is_list
    sizes_fit:
      kernel: [sizes]
      error: "The element shape {sizes} does not fit in {shape_type}"
      violate: input_handle=EmptyTensorList(int64([2**40]), -1, float32)

- op: TensorListPushBack
  summary: Gives the list with one more element at its end.
  inputs: {input_handle: variant, tensor: element_dtype}
  attrs: &lists_dtype
    element_dtype: {type: dtype, allowed: any, prefer: element_dtype(input_handle)}
  outputs:
    output_handle:
      <<: *handle
      like: input_handle
      carries: {count: "count(input_handle) + 1", contents: "join(contents(input_handle), shape(tensor))"}
  gradient: [input_handle, tensor]
  models:
    decoder: |
      tokens = TensorListFromTensor(counting(int32, 16, 64), [64])
      written = EmptyTensorList([64], 16, int32)
      for i in range(16):
          written = TensorListPushBack(written, TensorListGetItem(tokens, i, [64], int32))
      TensorListStack(written, [64], int32)
  examples:
    appends: |
      l = TensorListFromTensor(element_dtype([[1, 0]]), [2])
      longer = TensorListPushBack(l, [3, 4])
      TensorListStack(longer, [2], element_dtype) == [[1, 0], [3, 4]]
      TensorListLength(l) == 1
    branches: |
      l = TensorListPushBack(EmptyTensorList(-1, -1, float32), 1)
      TensorListStack(TensorListPushBack(l, 2), -1, float32) == [1, 2]
      TensorListStack(TensorListPushBack(l, 3), -1, float32) == [1, 3]
    shapes_may_differ: |
      l = TensorListPushBack(TensorListPushBack(EmptyTensorList([-1], -1, float32), [1]), [2, 3])
      TensorListGetItem(l, 1, -1, float32) == [2, 3]
    empty: |
      TensorListStack(TensorListPushBack(EmptyTensorList(-1, -1, float32), []), -1, float32) == [[]]
  constraints:
    <<: *is_list
    same_dtype: &same_dtype
      require: element_dtype == element_dtype(input_handle)
      error: "Invalid data types; op elements {lhs} but list elements {rhs}"
      violate: input_handle=EmptyTensorList(-1, -1, float64), tensor=float32([3, 4])
    element_fits:
      require: compatible(shape(tensor), element_shape(input_handle))
      error: "Tried to append a tensor with incompatible shape to a list. Op element shape: {shape(tensor)} list shape: {element_shape(input_handle)}"
      violate: tensor=1
    not_full:
      require: count(input_handle) < capacity(input_handle)
      error: "Tried to push item into a full list list size: {lhs} max_num_elements: {rhs}"
      violate: input_handle=EmptyTensorList(-1, 0, float32)

- op: TensorListPushBackBatch
  summary: Appends row i of a tensor to list i of a vector of lists.
  inputs: {input_handles: variant, tensor: element_dtype}
  attrs:
    element_dtype: {type: dtype, allowed: any, prefer: element_dtype(input_handles)}
  outputs:
    output_handles: {dtype: variant, shape: "shape(input_handles)"}
  gradient: [input_handles, tensor]
  examples:
    two_lists: |
      l = TensorListFromTensor(element_dtype([1]), [])
      both = TensorListPushBackBatch([l, EmptyTensorList([], -1, element_dtype)], [0, 3])
      TensorListStack(both[0], -1, element_dtype) == [1, 0]
    one_list_twice: |
      l = TensorListFromTensor([1.0], [])
      both = TensorListPushBackBatch([l, l], [2, 3])
      TensorListStack(both[0], -1, float32) == [1, 2]
      TensorListStack(both[1], -1, float32) == [1, 3]
  constraints:
    handles_are_vector:
      require: rank(input_handles) == 1
      error: "Expected input_handles to be a vector, but saw shape: {shape(input_handles)}"
      violate: input_handles=l
    has_rows:
      <<: *has_rows
      error: "Expected tensor to be at least a vector, but saw shape: {shape(tensor)}"
    one_row_per_list:
      require: dim(tensor, 0) == dim(input_handles, 0)
      error: "Expected tensor.shape[0] == input_handles.size, but saw {lhs} vs. {rhs}"
      violate: tensor=[1]
    is_list:
      kernel: [position, kind]
      error: "Input handle at index {position} is not a list. Saw: a {kind}"
      violate: input_handles=[l, EmptyTensorMap()]
    same_dtype:
      kernel: [position, stored]
      error: "Invalid data type at index {position}; op elements {element_dtype} but list elements {stored}"
      violate: tensor=int32([1, 2])
    element_fits:
      kernel: [position, sizes]
      error: "Tried to append a tensor with incompatible shape to a list at index {position}. Op element shape: {tail(shape(tensor))} list shape: {sizes}"
      violate: tensor=[[1], [2]]
    not_full:
      kernel: [position, limit]
      error: "Tried to push item into a full list at index {position}; max_num_elements: {limit}"
      violate: input_handles=[l, EmptyTensorList([], 0, float32)]

- op: TensorListPopBack
  summary: >-
    Gives the list without its last element, and that element. An unset one reads as zeros, if the
    list's and the op's element shapes together are fully known.
  inputs: {input_handle: variant, element_shape: int32}
  attrs: &asked_dtype {element_dtype: *any_dtype}
  outputs:
    output_handle:
      <<: *handle
      like: input_handle
      carries: {count: "count(input_handle) - 1"}
    tensor: &element {dtype: element_dtype, shape: "read_shape(input_handle, element_shape)"}
  gradient: [input_handle]
  examples:
    both_results: |
      l = TensorListFromTensor(element_dtype([1, 0, 3]), [])
      shorter, last = TensorListPopBack(l, [], element_dtype)
      TensorListStack(TensorListSetItem(shorter, 0, last), [], element_dtype) == [3, 0]
    unset: |
      shorter, last = TensorListPopBack(TensorListReserve([-1, 1], 1, float32), [2, -1], float32)
      TensorListGetItem(TensorListPushBack(shorter, last), 0, -1, float32) == [[0], [0]]
  constraints:
    <<: &reads
      <<: *is_list
      same_dtype: &asks_same_dtype
        <<: *same_dtype
        violate: element_dtype=float64
      <<: *valid_shape
      shapes_merge: &shapes_merge
        require: compatible(as_shape(element_shape), element_shape(input_handle))
        error: "PartialTensorShape: Incompatible shapes during merge: {as_shape(element_shape)} vs. {element_shape(input_handle)}"
        violate: element_shape=[7, 7, 7]
    not_empty:
      require: count(input_handle) > 0
      error: "Trying to pop from an empty list."
      violate: input_handle=EmptyTensorList(-1, -1, float32)
    elements_merge: &elements_merge
      kernel: [so_far, found]
      error: "PartialTensorShape: Incompatible shapes during merge: {so_far} vs. {found}"
      violate: input_handle=TensorListFromTensor([1.0, 2.0, 3.0], -1), element_shape=[2]
    shape_is_known:
      kernel: [sizes]
      error: "Trying to read an uninitialized tensor but element_shape is not fully defined: {sizes}"
      violate: input_handle=TensorListResize(TensorListFromTensor([1.0], -1), 2), element_shape=-1
    has_zeros: &has_zeros
      kernel: []
      error: "Trying to read an uninitialized tensor of dtype {element_dtype}, which has no zeros"
      violate: input_handle=TensorListReserve([], 3, variant), element_dtype=variant

- op: TensorListGetItem
  summary: >-
    Gives one element. An unset one reads as zeros; where the element shapes leave its shape open,
    the list's set elements settle it.
  inputs: {input_handle: variant, index: int32, element_shape: Tshape}
  attrs: {element_dtype: *any_dtype, Tshape: *shape_type}
  outputs: {item: *element}
  gradient: [input_handle]
  examples:
    twice: |
      l = TensorListFromTensor(element_dtype([0, 2]), [])
      TensorListGetItem(l, 1, Tshape([]), element_dtype) == 2
      TensorListGetItem(l, 1, Tshape(-1), element_dtype) == 2
      TensorListGetItem(l, -1, -1, element_dtype) == fails(index_in_range)
    unset_borrows_a_shape: |
      l = TensorListSetItem(TensorListReserve(-1, 2, float32), 0, [1, 2])
      TensorListGetItem(l, 1, -1, float32) == [0, 0]
      TensorListGetItem(l, 0, -1, float32) == [1, 2]
    unset_in_two_shapes: |
      l = TensorListResize(TensorListFromTensor([1.0], -1), 2)
      TensorListGetItem(l, 1, [2], float32) == [0, 0]
      TensorListGetItem(l, 1, [3], float32) == [0, 0, 0]
      TensorListGetItem(l, 0, -1, float32) == 1
    unset_string: |
      TensorListGetItem(TensorListReserve([], 1, string), 0, -1, string) == ""
  constraints:
    <<: *reads
    index_is_scalar: &index_is_scalar
      require: rank(index) == 0
      error: "index must be a scalar, but saw shape: {shape(index)}"
      violate: index=[0, 1]
    index_in_range:
      require: scalar(index) >= 0 and scalar(index) < count(input_handle)
      error: "Trying to access element {scalar(index)} in a list with {count(input_handle)} elements."
      violate: index=2
    elements_merge: *elements_merge
    shape_is_known:
      kernel: [sizes]
      error: "Trying to read an uninitialized tensor but element_shape is not fully defined: {sizes} and no list element is set."
      violate: input_handle=TensorListReserve(-1, 2, float32), element_shape=-1
    has_zeros: *has_zeros

- op: TensorListSetItem
  summary: >-
    Gives the list with one element replaced. With `resize_if_index_out_of_bounds` the list grows to
    reach it, by unset elements.
  inputs: {input_handle: variant, index: int32, item: element_dtype}
  attrs:
    <<: *lists_dtype
    resize_if_index_out_of_bounds: {type: bool, default: false}
  outputs:
    output_handle:
      <<: *handle
      like: input_handle
      carries: {count: "choose(resize_if_index_out_of_bounds, choose(scalar(index) < count(input_handle), count(input_handle), scalar(index) + 1), count(input_handle))", contents: "join(contents(input_handle), shape(item))"}
  gradient: [input_handle, item]
  models:
    recurrent_net: |
      inputs = TensorListFromTensor(counting(float32, 24, 4, 32), [4, 32])
      outputs = TensorListReserve([4, 32], 24, float32)
      for i in range(24):
          outputs = TensorListSetItem(outputs, i, TensorListGetItem(inputs, i, [4, 32], float32))
      TensorListStack(outputs, [4, 32], float32, num_elements=24)
    recurrent_net_of_any_batch: |
      inputs = TensorListFromTensor(counting(float32, 8, 2, 16), [-1, 16])
      outputs = TensorListReserve([-1, 16], 8, float32)
      for i in range(8):
          outputs = TensorListSetItem(outputs, i, TensorListGetItem(inputs, i, [-1, 16], float32))
      TensorListStack(outputs, [-1, 16], float32, num_elements=8)
  examples:
    replaces: |
      l = TensorListFromTensor(element_dtype([[1], [2]]), [1])
      TensorListStack(TensorListSetItem(l, 1, [0]), [1], element_dtype) == [[1], [0]]
      TensorListStack(l, -1, element_dtype) == [[1], [2]]
    grows: |
      l = TensorListSetItem(TensorListFromTensor([1.0], []), 2, 3, True)
      TensorListStack(l, -1, float32) == [1, 0, 3]
    another_shape: |
      l = TensorListSetItem(TensorListPushBack(EmptyTensorList(-1, -1, float32), 1), 0, [2, 3])
      TensorListGetItem(l, 0, -1, float32) == [2, 3]
      TensorListStack(TensorListSetItem(TensorListFromTensor([1.0], -1), 0, [2, 3]), -1, float32) == [[2, 3]]
  constraints:
    <<: *is_list
    same_dtype:
      <<: *same_dtype
      violate: item=int32([0])
    element_fits:
      require: compatible(shape(item), element_shape(input_handle))
      error: "Tried to set a tensor with incompatible shape at a list index. Item element shape: {shape(item)} list shape: {element_shape(input_handle)}"
      violate: item=1
    index_is_scalar: *index_is_scalar
    index_in_range:
      require: scalar(index) >= 0 and (scalar(index) < count(input_handle) or resize_if_index_out_of_bounds)
      error: "Trying to modify element {scalar(index)} in a list with {count(input_handle)} elements."
      violate: index=2
    within_limit:
      require: scalar(index) < capacity(input_handle)
      error: "Trying to modify element {lhs} in a list with max_num_elements {rhs}."
      violate: input_handle=EmptyTensorList(-1, 1, float32), resize_if_index_out_of_bounds=True

- op: TensorListResize
  summary: Gives the list cut short, or padded with unset elements.
  inputs: {input_handle: variant, size: int32}
  outputs:
    output_handle:
      <<: *handle
      like: input_handle
      carries: {count: "scalar(size)"}
  gradient: [input_handle]
  examples:
    both_ways: |
      l = TensorListFromTensor([1.0, 2.0, 3.0], [])
      TensorListStack(TensorListResize(TensorListResize(l, 1), 3), [], float32) == [1, 0, 0]
    empty: |
      TensorListLength(TensorListResize(TensorListFromTensor([1.0], []), 0)) == 0
  constraints:
    <<: *is_list
    size_is_scalar:
      require: rank(size) == 0
      error: "size must be a scalar"
      violate: size=[1, 2]
    size_not_negative:
      require: scalar(size) >= 0
      error: "TensorListSlice expects size to be non-negative. Got: {lhs}"
      violate: size=-1
    within_limit:
      require: scalar(size) <= capacity(input_handle)
      error: "Trying to resize to {lhs} elements a list with max_num_elements {rhs}."
      violate: input_handle=EmptyTensorList(-1, 1, float32), size=5

- op: TensorListStack
  summary: >-
    Stacks all the elements, which must share a shape. Unset ones read as zeros. `num_elements`,
    unless it is -1, is the length to expect.
  inputs: {input_handle: variant, element_shape: int32}
  attrs:
    <<: *asked_dtype
    num_elements: {type: int, default: -1}
  outputs:
    tensor: {dtype: element_dtype, shape: "[choose(num_elements == -1, count(input_handle), num_elements)] + read_shape(input_handle, element_shape)"}
  gradient: [input_handle]
  examples:
    of_a_tensor: |
      l = TensorListFromTensor(element_dtype([1, 0, 3]), [])
      TensorListStack(l, [], element_dtype) == [1, 0, 3]
    rows: |
      l = TensorListPushBack(TensorListFromTensor(element_dtype([1, 0]), []), 3)
      TensorListStack(l, [], element_dtype) == [1, 0, 3]
    unset_borrows_a_shape: |
      l = TensorListSetItem(TensorListReserve(-1, 2, float32), 1, [1, 2])
      TensorListStack(l, -1, float32, 2) == [[0, 0], [1, 2]]
    lists_of_lists: |
      l = TensorListPushBack(EmptyTensorList([], -1, variant), TensorListFromTensor([1.0], -1))
      both = TensorListStack(TensorListPushBack(l, TensorListFromTensor([2.0], -1)), -1, variant)
      TensorListStack(both[1], -1, float32) == [2]
    after_popping_another_shape: |
      l = TensorListPushBack(TensorListFromTensor([1.0], -1), [2, 3])
      shorter, last = TensorListPopBack(l, -1, float32)
      TensorListStack(shorter, -1, float32) == [1]
    ragged: |
      l = TensorListPushBack(TensorListFromTensor([[1.0]], -1), [2, 3])
      TensorListStack(l, -1, float32) == fails(elements_merge)
    empty: |
      TensorListStack(EmptyTensorList([-1, 2], -1, float32), [3, -1], float32) == zeros(float32, 0, 3, 2)
  constraints:
    <<: *reads
    expected_length:
      require: num_elements == -1 or num_elements == count(input_handle)
      error: "Operation expected a list with {num_elements} elements but got a list with {count(input_handle)} elements."
      violate: num_elements=2
    empty_shape_is_known:
      require: count(input_handle) > 0 or is_fully_known(merge(element_shape(input_handle), as_shape(element_shape)))
      error: "Tried to stack elements of an empty list with non-fully-defined element_shape: {merge(element_shape(input_handle), as_shape(element_shape))}"
      violate: input_handle=EmptyTensorList(-1, -1, float32), element_shape=-1
    elements_merge: *elements_merge
    shape_is_known:
      kernel: [sizes]
      error: "Tried to stack list which only contains uninitialized tensors and has a non-fully-defined element_shape: {sizes}"
      violate: input_handle=TensorListReserve(-1, 2, float32), element_shape=-1
    has_zeros: *has_zeros

- op: TensorListGather
  summary: >-
    Stacks the elements at some indices, which may repeat. Unset ones read as zeros, and borrow a
    shape only from the others gathered.
  inputs: {input_handle: variant, indices: int32, element_shape: int32}
  attrs: *asked_dtype
  outputs:
    values: {dtype: element_dtype, shape: "[dim(indices, 0)] + read_shape(input_handle, element_shape)"}
  gradient: [input_handle]
  examples:
    repeated: |
      l = TensorListFromTensor(element_dtype([1, 0, 3]), [])
      TensorListGather(l, [0, 2, 0], [], element_dtype) == [1, 3, 1]
    overlapping_and_unset: |
      l = TensorListResize(TensorListPushBack(TensorListFromTensor([[1.0], [2.0]], -1), [3]), 4)
      TensorListGather(l, [3, 2, 1], -1, float32) == [[0], [3], [2]]
      TensorListGather(l, [1, 2, 2], -1, float32) == [[2], [3], [3]]
      TensorListGather(l, [3], -1, float32) == fails(shape_is_known)
    lists_of_lists: |
      l = TensorListFromTensor([TensorListFromTensor([1.0], -1), TensorListFromTensor([2.0], -1)], [])
      both = TensorListGather(l, [1, 1], -1, variant)
      TensorListStack(both[0], -1, float32) == [2]
      TensorListStack(both[1], -1, float32) == [2]
    out_of_range_among_empty_elements: |
      TensorListGather(TensorListReserve([0], 1, float32), [5], -1, float32) == fails(indices_in_range)
    empty: |
      TensorListGather(TensorListFromTensor([[1.0]], [1]), [], -1, float32) == zeros(float32, 0, 1)
  constraints:
    <<: *reads
    indices_are_vector: &indices_are_vector
      require: rank(indices) == 1
      error: "Expected indices to be a vector, but received shape: {shape(indices)}"
      violate: indices=[[0, 1], [2, 0]]
    indices_not_negative:
      require: smallest(indices) >= 0
      error: &gather_range "Trying to gather element {lhs} in a list with {count(input_handle)} elements."
      violate: indices=[0, -1]
    indices_in_range:
      require: largest(indices) < count(input_handle)
      error: *gather_range
      violate: indices=[3]
    empty_shape_is_known:
      require: dim(indices, 0) > 0 or is_fully_known(merge(element_shape(input_handle), as_shape(element_shape)))
      error: "Tried to gather 0-elements from a list with non-fully-defined shape: {merge(element_shape(input_handle), as_shape(element_shape))}"
      violate: input_handle=EmptyTensorList(-1, -1, float32), indices=[], element_shape=-1
    elements_merge: *elements_merge
    shape_is_known:
      kernel: [sizes]
      error: "Tried to gather uninitialized tensors from a list with non-fully-defined element_shape: {sizes}"
      violate: input_handle=TensorListReserve(-1, 3, float32), element_shape=-1
    has_zeros: *has_zeros

- op: TensorListScatter
  summary: >-
    Makes a list with row i of a tensor at `indices[i]`, just long enough for that. The last
    duplicate wins, and the gaps are unset.
  inputs: {tensor: element_dtype, indices: int32, element_shape: shape_type}
  attrs: *dtypes
  outputs:
    output_handle:
      <<: *handle
      carries: {<<: *new_list, count: "largest(indices) + 1", contents: "tail(shape(tensor))"}
  gradient: [tensor]
  examples:
    gap_and_duplicate: |
      l = TensorListScatter(element_dtype([0, 2, 3]), [2, 0, 2], shape_type([]))
      TensorListStack(l, [], element_dtype) == [2, 0, 3]
    permutation: |
      TensorListStack(TensorListScatter([[1.0], [2.0], [3.0]], [2, 0, 1], -1), -1, float32) == [[2], [3], [1]]
    lists_of_lists: |
      l = TensorListScatter([TensorListFromTensor([1.0], -1), EmptyTensorMap(), TensorListFromTensor([2.0], -1)], [3, 0, 3], [])
      TensorListStack(TensorListGetItem(l, 3, -1, variant), -1, float32) == [2]
    matrix_of_indices: |
      TensorListScatter([1.0, 2.0], [[0], [1]], -1) == fails(indices_are_vector)
    empty: |
      TensorListLength(TensorListScatter([], [], -1)) == 0
  constraints: &scatters
    <<: *valid_shape
    has_rows: *has_rows
    rows_fit: *rows_fit
    indices_are_vector: *indices_are_vector
    one_index_per_row:
      require: dim(indices, 0) == dim(tensor, 0)
      error: "Invalid number of rows in input tensor. Expected: {lhs} Actual: {rhs}"
      violate: indices=[0]
    indices_not_negative:
      require: smallest(indices) >= 0
      error: "Indices in TensorListScatter must all be non-negative."
      violate: indices=[0, 1, -1]
    length_fits:
      require: largest(indices) < 2147483647
      error: "A list may have at most {rhs} elements, got index {lhs}"
      violate: indices=[0, 1, 2**31 - 1]

- op: TensorListScatterV2
  summary: As TensorListScatter, into a list of `num_elements` unless that is -1.
  inputs: {tensor: element_dtype, indices: int32, element_shape: shape_type, num_elements: int32}
  attrs: *dtypes
  outputs:
    output_handle:
      <<: *handle
      carries: {<<: *new_list, count: "choose(scalar(num_elements) == -1, largest(indices) + 1, scalar(num_elements))", contents: "tail(shape(tensor))"}
  gradient: [tensor]
  examples:
    padded: |
      l = TensorListScatterV2(element_dtype([0, 2, 3]), [2, 0, 2], shape_type([]), 4)
      TensorListStack(l, [], element_dtype) == [2, 0, 3, 0]
    just_long_enough: |
      TensorListStack(TensorListScatterV2([1.0, 2.0], [0, 0], -1, -1), -1, float32) == [2]
    empty: |
      TensorListLength(TensorListScatterV2([], [], -1, 2)) == 2
  constraints:
    <<: *scatters
    count_is_scalar:
      require: rank(num_elements) == 0
      error: "num_elements must be a scalar"
      violate: num_elements=[4]
    count_range:
      require: scalar(num_elements) >= -1
      error: "TensorListScatter expects num_elements >= -1, found: {lhs}"
      violate: num_elements=-2
    indices_in_range:
      require: scalar(num_elements) == -1 or largest(indices) < scalar(num_elements)
      error: "TensorListScatter: Trying to scatter at index {largest(indices)} in list with size {scalar(num_elements)}"
      violate: num_elements=2

- op: TensorListScatterIntoExistingList
  summary: >-
    Gives the list with row i of a tensor at `indices[i]`, grown by unset elements if need be. The
    last duplicate wins.
  inputs: {input_handle: variant, tensor: element_dtype, indices: int32}
  attrs: *lists_dtype
  outputs:
    output_handle:
      <<: *handle
      like: input_handle
      carries: {count: "choose(largest(indices) < count(input_handle), count(input_handle), largest(indices) + 1)", contents: "join(contents(input_handle), tail(shape(tensor)))"}
  gradient: [input_handle, tensor]
  examples:
    overwrites: |
      l = TensorListFromTensor(element_dtype([1, 2, 3, 4]), [])
      changed = TensorListScatterIntoExistingList(l, [7, 0, 9], [3, 1, 0])
      TensorListStack(changed, [], element_dtype) == [9, 0, 3, 7]
    repeated: |
      l = TensorListScatterIntoExistingList(TensorListFromTensor([5.0], []), [1, 2], [0, 0])
      TensorListStack(l, -1, float32) == [2]
    grows: |
      l = TensorListScatterIntoExistingList(TensorListFromTensor([1.0], []), [2], [1])
      TensorListStack(l, -1, float32) == [1, 2]
    leaves_a_gap: |
      l = TensorListScatterIntoExistingList(TensorListFromTensor([1.0], []), [9], [2])
      TensorListStack(l, -1, float32) == [1, 0, 9]
    leaves_a_gap_in_integers: |
      l = TensorListScatterIntoExistingList(TensorListFromTensor([1], []), [9], [2])
      TensorListStack(l, -1, int32) == [1, 0, 9]
    after_push_back: |
      l = TensorListPushBack(EmptyTensorList([], -1, float32), 1)
      TensorListStack(TensorListScatterIntoExistingList(l, [2], [1]), -1, float32) == [1, 2]
    empty: |
      l = TensorListScatterIntoExistingList(TensorListFromTensor([1.0], []), [], [])
      TensorListStack(l, -1, float32) == [1]
  constraints:
    <<: *is_list
    same_dtype:
      require: element_dtype == element_dtype(input_handle)
      error: "Invalid data types; input tensor type: {lhs} list element_type: {rhs}"
      violate: tensor=int32([7, 8, 9])
    has_rows: *has_rows
    rows_fit:
      require: compatible(element_shape(input_handle), tail(shape(tensor)))
      error: "Tried to scatter rows of shape {tail(shape(tensor))} into a list with element shape {element_shape(input_handle)}"
      violate: tensor=[[9, 9]], indices=[0]
    indices_are_vector: *indices_are_vector
    one_index_per_row:
      require: dim(indices, 0) == dim(tensor, 0)
      error: "Expected len(indices) == tensor.shape[0], but saw: {lhs} vs. {rhs}"
      violate: indices=[0]
    indices_not_negative:
      require: smallest(indices) >= 0
      error: "Indices in TensorListScatterIntoExistingList must all be non-negative; got {lhs}"
      violate: indices=[0, 1, -1]
    within_limit:
      require: largest(indices) < capacity(input_handle)
      error: "TensorListScatterIntoExistingList: index {lhs} is beyond the list's max_num_elements {rhs}"
      violate: input_handle=EmptyTensorList(-1, 3, float32)

- op: TensorListSplit
  summary: Makes a list by cutting a tensor into runs of rows, of the given lengths.
  inputs: {tensor: element_dtype, element_shape: shape_type, lengths: int64}
  attrs: *dtypes
  outputs:
    output_handle:
      <<: *handle
      carries: {<<: *new_list, count: "dim(lengths, 0)", contents: "[choose(smallest(lengths) == largest(lengths), smallest(lengths), unknown)] + tail(shape(tensor))"}
  gradient: [tensor]
  examples:
    even: |
      l = TensorListSplit(element_dtype([1, 0, 3]), shape_type([-1]), [1, 1, 1])
      TensorListGetItem(l, 2, [1], element_dtype) == [3]
    ragged: |
      l = TensorListSplit(element_dtype([1, 0, 3]), shape_type([-1]), [1, 0, 2])
      TensorListGetItem(l, 2, -1, element_dtype) == [0, 3]
      TensorListGetItem(l, 1, -1, element_dtype) == []
    replaced_by_a_longer_piece: |
      l = TensorListSetItem(TensorListSplit([1.0, 2.0, 3.0], -1, [1, 2]), 0, [8, 9])
      TensorListConcat(l, float32) == ([8, 9, 2, 3], [2, 2])
    empty: |
      TensorListLength(TensorListSplit([], -1, [])) == 0
  constraints:
    <<: *valid_shape
    has_rows: *has_rows
    pieces_have_rows:
      require: as_shape(element_shape) != []
      error: "TensorListSplit requires element_shape to be at least of rank 1, but saw: []"
      violate: element_shape=[]
    rows_fit:
      require: compatible(tail(as_shape(element_shape)), tail(shape(tensor)))
      error: "tensor shape {shape(tensor)} is not compatible with element_shape {as_shape(element_shape)}"
      violate: element_shape=[1, 2]
    lengths_are_vector:
      require: rank(lengths) == 1
      error: "Expected lengths to be a vector, received shape: {shape(lengths)}"
      violate: lengths=3
    lengths_not_negative:
      require: smallest(lengths) >= 0
      error: "Invalid value in lengths: {lhs}"
      violate: lengths=[-1, 4]
    enough_rows:
      require: total(lengths) <= dim(tensor, 0)
      error: "Attempting to slice [{total_within(lengths, dim(tensor, 0))}, {total_beyond(lengths, dim(tensor, 0))}] from tensor with length {rhs}"
      violate: lengths=[2, 2]
    all_rows_used:
      require: total(lengths) >= dim(tensor, 0)
      error: "Unused values in tensor. Length of tensor: {rhs} Values used: {lhs}"
      violate: lengths=[1, 1]
    pieces_fit:
      kernel: [piece]
      error: "A piece of length {piece} is not compatible with element_shape {as_shape(element_shape)}"
      violate: element_shape=[2], lengths=[1, 2]

- op: TensorListConcat
  summary: >-
    Joins the elements along their first axis, and gives each one's length there. An unset element
    reads as zeros, with the length that the element shapes give, or else the one that all set
    elements share.
  inputs: {input_handle: variant}
  attrs:
    <<: *asked_dtype
    element_shape: {type: shape, default: null}
  outputs:
    tensor: {dtype: element_dtype, shape: "[unknown] + settled(tail(element_shape(input_handle)), tail(element_shape), tail(contents(input_handle)))"}
    lengths: &lengths {dtype: int64, shape: "[count(input_handle)]"}
  gradient: [input_handle]
  examples:
    even: |
      l = TensorListFromTensor(element_dtype([[1], [0]]), [-1])
      TensorListConcat(l, element_dtype) == ([1, 0], [1, 1])
    ragged: |
      l = TensorListPushBack(TensorListFromTensor(element_dtype([[1]]), [-1]), [0, 3])
      TensorListConcat(l, element_dtype) == ([1, 0, 3], [1, 2])
    unset_follows_the_others: |
      l = TensorListResize(TensorListFromTensor([[1.0, 2.0]], -1), 2)
      TensorListConcat(l, float32) == ([1, 2, 0, 0], [2, 2])
    unset_follows_the_shape: |
      TensorListConcat(TensorListReserve(-1, 2, float32), float32, [1, 2]) == ([[0, 0], [0, 0]], [1, 1])
    unset_among_variants: |
      l = TensorListPushBack(TensorListReserve(-1, 1, variant), [EmptyTensorMap()])
      TensorListConcat(l, variant) == fails(has_zeros)
    shape_from_the_list: |
      TensorListConcat(TensorListFromTensor([[1.0, 2.0]], [2]), float32) == ([1, 2], [2])
    asked_for_other_rows: |
      TensorListConcat(TensorListFromTensor([[1.0, 2.0]], [2]), float32, [2, 3]) == fails(elements_merge)
    asked_for_rows_of_scalars: |
      TensorListConcat(TensorListFromTensor([1.0], []), float32, [2]) == fails(elements_have_rows)
    empty: |
      TensorListConcat(EmptyTensorList([-1, 2], -1, float32), float32) == (zeros(float32, 0, 2), [])
  constraints:
    <<: *is_list
    same_dtype: *asks_same_dtype
    elements_have_rows:
      require: element_shape != [] and element_shape(input_handle) != []
      error: &needs_rows "Concat requires elements to be at least vectors, found scalars instead."
      violate: element_shape=[]
    <<: &joins
      no_scalar_element:
        kernel: [position]
        error: "Concat saw a scalar shape at index {position} but requires at least vectors."
        violate: input_handle=TensorListFromTensor([1.0], -1)
      elements_merge:
        <<: *elements_merge
        violate: input_handle=TensorListPushBack(TensorListFromTensor([[[1.0]]], -1), [[1, 2]])
      empty_shape_is_known:
        kernel: [sizes]
        error: "All except the first dimension must be fully defined when concating an empty tensor list. element_shape: {sizes}"
        violate: input_handle=EmptyTensorList([-1, -1], -1, float32)
      shape_is_known:
        kernel: [sizes]
        error: "Trying to concat list with only uninitialized tensors but element_shape_except_first_dim is not fully defined: {sizes}"
        violate: input_handle=TensorListReserve(-1, 2, float32)
      length_is_known:
        kernel: [position, given]
        error: "List contains uninitialized tensor at index {position} but leading_dims has only {given} elements."
        violate: input_handle=TensorListResize(TensorListSplit([1.0, 0, 3], [-1], [1, 2]), 3)
      has_zeros:
        <<: *has_zeros
        violate: input_handle=TensorListReserve([1], 3, variant), element_dtype=variant

- op: TensorListConcatV2
  summary: >-
    As TensorListConcat, but a first size in `element_shape` must fit the list and its set elements.
    Where the element shapes do not give the length of unset element i, `leading_dims[i]` does, if
    there is one.
  inputs: {input_handle: variant, element_shape: shape_type, leading_dims: int64}
  attrs: *dtypes
  outputs:
    tensor: {dtype: element_dtype, shape: "[unknown] + settled(tail(element_shape(input_handle)), tail(as_shape(element_shape)), tail(contents(input_handle)))"}
    lengths: *lengths
  gradient: [input_handle]
  examples:
    even: |
      l = TensorListFromTensor(element_dtype([[1], [0]]), [-1])
      TensorListConcatV2(l, shape_type(-1), [9, 9], element_dtype) == ([1, 0], [1, 1])
    ragged: |
      l = TensorListPushBack(TensorListFromTensor(element_dtype([[1]]), [-1]), [0, 3])
      TensorListConcatV2(l, shape_type(-1), [9, 9], element_dtype) == ([1, 0, 3], [1, 2])
    unset_follows_leading_dims: |
      l = TensorListSetItem(TensorListReserve([-1], 3, float32), 1, [5])
      TensorListConcatV2(l, -1, [2, 9, 0], float32) == ([0, 0, 5], [2, 1, 0])
    element_shape_before_leading_dims: |
      TensorListConcatV2(TensorListReserve([2], 1, float32), -1, [3], float32) == ([0, 0], [2])
    another_first_size: |
      l = TensorListFromTensor([[1.0, 2.0]], [2])
      TensorListConcatV2(l, [3], [], float32) == fails(shapes_merge)
    negative_length_for_unset: |
      l = TensorListReserve([-1], 2, float32)
      TensorListConcatV2(l, -1, [-1, 2], float32) == fails(leading_dims_not_negative)
    empty: |
      TensorListConcatV2(EmptyTensorList([-1], -1, float32), -1, [], float32) == ([], [])
  constraints:
    <<: *is_list
    same_dtype: *asks_same_dtype
    <<: *valid_shape
    elements_have_rows:
      require: as_shape(element_shape) != [] and element_shape(input_handle) != []
      error: *needs_rows
      violate: element_shape=[]
    shapes_merge: *shapes_merge
    leading_dims_are_vector:
      require: rank(leading_dims) == 1
      error: "Expected leading_dims to be a vector, but received shape: {shape(leading_dims)}"
      violate: leading_dims=1
    leading_dims_not_negative:
      require: smallest(leading_dims) >= 0
      error: "Invalid value in leading_dims: {lhs}"
      violate: leading_dims=[-1, 2]
    lengths_fit:
      kernel: [position, asked, found]
      error: "First entry of element_shape input does not match the first dim of list element at index: {position} Expected: {asked} Actual: {found}"
      violate: input_handle=TensorListSplit([1.0, 0, 3], [-1], [1, 2]), element_shape=[1]
    <<: *joins

- op: TensorListConcatLists
  summary: >-
    Gives each list of `input_a` followed by the matching list of `input_b`. The result keeps the
    first one's `max_num_elements`.
  inputs: {input_a: variant, input_b: variant}
  attrs: *asked_dtype
  outputs:
    output:
      dtype: variant
      shape: first_known(shape(input_a), shape(input_b))
      like: input_a
      carries:
        count: choose(rank(input_a) == 0, count(input_a) + count(input_b), unknown)
        contents: choose(rank(input_a) == 0, join(contents(input_a), contents(input_b)), unknown)
  gradient: [input_a, input_b]
  examples:
    with_itself: |
      l = TensorListFromTensor(element_dtype([1, 0]), [])
      TensorListStack(TensorListConcatLists(l, l, element_dtype), -1, element_dtype) == [1, 0, 1, 0]
    batched: |
      a = TensorListFromTensor([1.0], [])
      b = TensorListResize(TensorListFromTensor([2.0], []), 2)
      both = TensorListConcatLists([a, b], [b, a], float32)
      TensorListStack(both[0], -1, float32) == [1, 2, 0]
      TensorListStack(both[1], -1, float32) == [2, 0, 1]
    empty: |
      l = EmptyTensorList([], -1, float32)
      TensorListLength(TensorListConcatLists(l, l, float32)) == 0
  constraints:
    same_shape:
      require: shape(input_a) == shape(input_b)
      error: "Incompatible input TensorList tensor shapes: {lhs} vs. {rhs}"
      violate: input_b=[l]
    is_list:
      kernel: [side, position, kind]
      error: "input_{side} is not a TensorList at index {position}.  Saw: a {kind}"
      violate: input_b=EmptyTensorMap()
    same_dtype:
      kernel: [side, position, stored]
      error: "input_{side}[{position}].dtype != element_dtype.  Saw: {stored} vs. {element_dtype}"
      violate: element_dtype=int32
    same_element_shape:
      kernel: [position, first, second]
      error: "input_a and input_b TensorList element shapes are not identical at index {position}.  Saw {first} vs. {second}"
      violate: input_a=EmptyTensorList(-1, -1, float32)
    within_limit:
      kernel: [position, total, limit]
      error: "Trying to concat to {total} elements, at index {position}, a list with max_num_elements {limit}."
      violate: input_a=EmptyTensorList([], 1, float32)
