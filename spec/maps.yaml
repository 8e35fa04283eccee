- op: EmptyTensorMap
  summary: Makes a map with no entries.
  outputs:
    handle:
      <<: &handle {dtype: variant, shape: "[]"}
      carries: {container_kind: &map '"map"', contents: "None", key_contents: "None"}
  gradient: none
  examples:
    empty: |
      TensorMapSize(EmptyTensorMap()) == 0

- op: TensorMapSize
  summary: Counts a map's entries.
  inputs: {input_handle: variant}
  outputs:
    size: {dtype: int32, shape: "[]"}
  gradient: none
  examples:
    one_entry: |
      m = TensorMapInsert(EmptyTensorMap(), 1, 2.0)
      TensorMapSize(m) == 1
  constraints: &is_map
    handle_is_scalar:
      require: rank(input_handle) == 0
      error: "Input map must be a scalar. Saw: {shape(input_handle)}"
      violate: input_handle=[m, m]
    is_map:
      require: container_kind(input_handle) == "map"
      error: "Input handle is not a map. Saw: a {lhs}"
      violate: input_handle=EmptyTensorList(-1, -1, float32)

- op: TensorMapInsert
  summary: >-
    Gives the map with a key set to a value. Two keys are the same if their dtype, shape and bytes
    are. One map may mix dtypes and shapes.
  inputs: {input_handle: variant, key: key_dtype, value: value_dtype}
  attrs: &dtypes
    key_dtype: &key_dtype {type: dtype, allowed: plain, mixed_tuples: true}
    value_dtype: {type: dtype, allowed: any}
  outputs:
    output_handle:
      <<: *handle
      carries:
        container_kind: *map
        contents: join(contents(input_handle), shape(value))
        key_contents: join(key_contents(input_handle), shape(key))
  gradient: [input_handle, value]
  examples:
    insert_and_lookup: |
      m = EmptyTensorMap()
      m = TensorMapInsert(m, key_dtype([1, 0]), value_dtype([5, 0]))
      TensorMapLookup(m, key_dtype([1, 0]), value_dtype) == [5, 0]
      TensorMapSize(TensorMapInsert(m, key_dtype([0, 1]), value_dtype([0, 6]))) == 2
    overwrite_keeps_the_old_version: |
      old = TensorMapInsert(EmptyTensorMap(), "key", 1.0)
      new = TensorMapInsert(old, "key", [2.0, 3.0])
      TensorMapLookup(new, "key", float32) == [2, 3]
      TensorMapLookup(old, "key", float32) == 1
      TensorMapSize(new) == 1
    overwritten_and_unread: |
      m = TensorMapInsert(TensorMapInsert(EmptyTensorMap(), 1, 1.0), 2, 2.0)
      TensorMapLookup(TensorMapInsert(m, 1, 3.0), 1, float32) == 3
    mixed_dtypes: |
      m = TensorMapInsert(TensorMapInsert(EmptyTensorMap(), "key", "value"), 1.0, 2.0)
      TensorMapLookup(m, "key", string) == "value"
      TensorMapLookup(m, 1.0, float32) == 2
    seven_keys: |
      m = TensorMapInsert(TensorMapInsert(EmptyTensorMap(), int32(1), 0), int64(1), 0)
      m = TensorMapInsert(TensorMapInsert(m, float32(1), 0), float64(1), 0)
      m = TensorMapInsert(TensorMapInsert(TensorMapInsert(m, True, 0), [1], 0), [[1]], 0)
      TensorMapSize(m) == 7
    float_keys_are_bits: |
      m = TensorMapInsert(TensorMapInsert(EmptyTensorMap(), nan, 1.0), 0.0, 2.0)
      TensorMapLookup(m, nan, float32) == 1
      TensorMapHasKey(m, -0.0) == False
    string_keys: |
      m = TensorMapInsert(TensorMapInsert(TensorMapInsert(EmptyTensorMap(), "", 0), "a", 0), "a\0", 0)
      m = TensorMapInsert(TensorMapInsert(m, ["a", "bc"], 0), ["ab", "c"], 0)
      TensorMapSize(m) == 5
    empty: |
      m = TensorMapInsert(EmptyTensorMap(), zeros(int32, 0), zeros(float32, 0, 2))
      TensorMapLookup(m, zeros(int32, 0), float32) == zeros(float32, 0, 2)
      TensorMapHasKey(m, zeros(int32, 0, 1)) == False
      TensorMapHasKey(m, zeros(float32, 0)) == False
    nested: |
      inner = TensorMapInsert(EmptyTensorMap(), "list", TensorListFromTensor([1.0, 2.0], -1))
      outer = TensorMapInsert(EmptyTensorMap(), "map", inner)
      TensorListStack(TensorMapLookup(TensorMapLookup(outer, "map", variant), "list", variant), -1, float32) == [1, 2]
      TensorListGetItem(TensorMapLookup(TensorMapLookup(outer, "map", variant), "list", variant), 1, -1, float32) == 2
    stacked_float_keys: |
      m = TensorMapInsert(EmptyTensorMap(), 1.0, 2.0)
      TensorMapStackKeys(m, float32) == [1]
      TensorMapLookup(m, 1.0, float32) == 2
    list_as_key: |
      TensorMapInsert(EmptyTensorMap(), EmptyTensorList(-1, -1, float32), 1) == fails(key_dtype_allowed)
  constraints: *is_map

- op: TensorMapLookup
  summary: Gives a key's value, which must have the dtype asked for.
  inputs: &keyed {input_handle: variant, key: key_dtype}
  attrs: *dtypes
  outputs:
    value: &value {dtype: value_dtype, shape: known(contents(input_handle))}
  gradient: [input_handle]
  examples:
    twice: |
      m = TensorMapInsert(EmptyTensorMap(), key_dtype([1, 0]), value_dtype(5))
      TensorMapLookup(m, key_dtype([1, 0]), value_dtype) == 5
      TensorMapLookup(m, key_dtype([1, 0]), value_dtype) == 5
      TensorMapLookup(TensorMapInsert(m, key_dtype([0, 1]), value_dtype(0)), key_dtype([1, 0]), value_dtype) == 5
    missing_key_is_not_text: |
      TensorMapLookup(EmptyTensorMap(), b"\xff", float32) == fails(key_exists)
  constraints:
    <<: *is_map
    key_has_this_dtype:
      kernel: [missing, stored]
      error: 'Trying to lookup non-existent key. Could not find key "{missing}". The map has it as {stored}, but it was given as {key_dtype}.'
      violate: key=int32([1, 0])
    key_exists:
      kernel: [missing]
      error: 'Trying to lookup non-existent key. Could not find key "{missing}".'
      violate: key=2
    stored_dtype: &stored_dtype
      kernel: [stored]
      error: "Key does not match requested dtype. Stored: {stored}, expected: {value_dtype}"
      violate: value_dtype=int32

- op: TensorMapErase
  summary: Gives the map without a key, which must be there. `value_dtype` plays no part.
  inputs: *keyed
  attrs: *dtypes
  outputs:
    output_handle: &smaller {<<: *handle, like: input_handle, carries: {container_kind: *map, count: unknown}}
  gradient: [input_handle]
  examples:
    keeps_the_rest: |
      m = TensorMapInsert(TensorMapInsert(EmptyTensorMap(), key_dtype([1, 0]), 5.0), "other", 6.0)
      smaller = TensorMapErase(m, key_dtype([1, 0]), value_dtype)
      TensorMapSize(smaller) == 1
      TensorMapLookup(smaller, "other", float32) == 6
      TensorMapLookup(m, key_dtype([1, 0]), float32) == 5
      TensorMapSize(TensorMapErase(TensorMapInsert(m, key_dtype([0, 1]), 7.0), key_dtype([1, 0]), value_dtype)) == 2
    move_to_another_key: |
      m = TensorMapInsert(EmptyTensorMap(), 1, 5.0)
      m = TensorMapInsert(TensorMapErase(m, 1, float32), 2, TensorMapLookup(m, 1, float32))
      TensorMapLookup(m, 2, float32) == 5
    empty: |
      TensorMapErase(EmptyTensorMap(), 1, float32) == fails(key_exists)
  constraints: &erasable
    <<: *is_map
    key_has_this_dtype:
      kernel: [missing, stored]
      error: 'Trying to erase non-existent item. Could not find key "{missing}". The map has it as {stored}, but it was given as {key_dtype}.'
      violate: key=int32([1, 0])
    key_exists:
      kernel: [missing]
      error: 'Trying to erase non-existent item. Could not find key "{missing}".'
      violate: key=2

- op: TensorMapPop
  summary: Gives the map without a key, and the value that the key had.
  inputs: *keyed
  attrs: *dtypes
  outputs: {output_handle: *smaller, value: *value}
  gradient: [input_handle]
  examples:
    both_results: |
      m = TensorMapInsert(TensorMapInsert(EmptyTensorMap(), key_dtype([1, 0]), value_dtype(5)), "other", 6.0)
      smaller, value = TensorMapPop(m, key_dtype([1, 0]), value_dtype)
      TensorMapLookup(TensorMapInsert(smaller, "moved", value), "moved", value_dtype) == 5
      TensorMapLookup(smaller, "other", float32) == 6
      TensorMapSize(smaller) == 1
      _, value = TensorMapPop(TensorMapInsert(m, key_dtype([0, 1]), value_dtype(0)), key_dtype([1, 0]), value_dtype)
  constraints:
    <<: *erasable
    stored_dtype: *stored_dtype

- op: TensorMapHasKey
  summary: Tells whether a map has a key.
  inputs: *keyed
  attrs: {key_dtype: *key_dtype}
  outputs:
    has_key: {dtype: bool, shape: "[]"}
  gradient: none
  examples:
    present_and_absent: |
      m = TensorMapInsert(EmptyTensorMap(), key_dtype([1, 0]), 5.0)
      TensorMapHasKey(m, key_dtype([1, 0])) == True
      TensorMapHasKey(m, key_dtype([0, 1])) == False
  constraints: *is_map

- op: TensorMapStackKeys
  summary: >-
    Stacks a map's keys, which must share a dtype and a shape. The op promises no order; mapkit's is
    the order of first insertion.
  inputs: {input_handle: variant}
  attrs: {key_dtype: *key_dtype}
  outputs:
    keys: {dtype: key_dtype, shape: "[unknown] + known(key_contents(input_handle))"}
  unordered: true
  gradient: none
  examples:
    vector_keys: |
      m = TensorMapInsert(TensorMapInsert(EmptyTensorMap(), key_dtype([1, 0]), 5.0), key_dtype([0, 1]), 6.0)
      TensorMapStackKeys(m, key_dtype) == [[1, 0], [0, 1]]
  constraints:
    <<: *is_map
    not_empty:
      require: count(input_handle) > 0
      error: "TensorMapStackKeys cannot be called on empty map."
      violate: input_handle=EmptyTensorMap()
    same_key_dtype:
      kernel: []
      error: "Key does not match requested dtype."
      violate: input_handle=TensorMapInsert(m, [1, 1], 7.0)
    same_key_shape:
      kernel: []
      error: "Keys must all have the same shape."
      violate: input_handle=TensorMapInsert(m, 1.0, 7.0)
