# What every op family shares. docs/spec.md describes the format.

# Sets of dtypes, for an attr's `allowed`. An op's first example runs with each member that
# has literals, and is written for the first.
dtype_sets:
  number: [float32, float64, float16, int8, int16, int32, int64, uint8, uint16, uint32, uint64,
           complex64, complex128]
  plain: [number, bool, string]
  any: [plain, variant, resource]
  real: [float32, float64]
  shape_size: [int32, int64]
  table_key: [int64, int8, int16, int32, uint8, uint16, uint32, uint64, float16, float32, float64,
              bool, string]
  table_value: [plain, variant]
  vocabulary_key: [string, int64, int8, int16, int32, uint8, uint16, uint32, uint64]
  text_column: [int64, int8, int16, int32, uint8, uint16, uint32, uint64, float16, float32, float64,
                string]

# The constraints that follow from an op's signature.
dtype_errors:
  input: "cannot compute {op} as input #{position}(zero-based) was expected to be a {expected} tensor but is a {actual} tensor"
  attr: "Value for attr '{attr}' of {actual} is not in the list of allowed values: {allowed}"

# A resource tensor, for the cases that break such a constraint where every number is allowed.
handle: AnonymousHashTable(int64, int64)
