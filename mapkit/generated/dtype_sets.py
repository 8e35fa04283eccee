# Written by `mapkit generate` from spec/common.yaml. Do not edit.

from mapkit._base import dtypes

ordered: frozenset[dtypes.DType] = frozenset((
    dtypes.float32,
    dtypes.float64,
    dtypes.float16,
    dtypes.BFLOAT16,
    dtypes.int8,
    dtypes.int16,
    dtypes.int32,
    dtypes.int64,
    dtypes.uint8,
    dtypes.uint16,
    dtypes.uint32,
    dtypes.uint64,
))
number: frozenset[dtypes.DType] = frozenset((
    dtypes.float32,
    dtypes.float64,
    dtypes.float16,
    dtypes.BFLOAT16,
    dtypes.int8,
    dtypes.int16,
    dtypes.int32,
    dtypes.int64,
    dtypes.uint8,
    dtypes.uint16,
    dtypes.uint32,
    dtypes.uint64,
    dtypes.complex64,
    dtypes.complex128,
))
plain: frozenset[dtypes.DType] = frozenset((
    dtypes.float32,
    dtypes.float64,
    dtypes.float16,
    dtypes.BFLOAT16,
    dtypes.int8,
    dtypes.int16,
    dtypes.int32,
    dtypes.int64,
    dtypes.uint8,
    dtypes.uint16,
    dtypes.uint32,
    dtypes.uint64,
    dtypes.complex64,
    dtypes.complex128,
    dtypes.bool,
    dtypes.string,
))
any: frozenset[dtypes.DType] = frozenset((
    dtypes.float32,
    dtypes.float64,
    dtypes.float16,
    dtypes.BFLOAT16,
    dtypes.int8,
    dtypes.int16,
    dtypes.int32,
    dtypes.int64,
    dtypes.uint8,
    dtypes.uint16,
    dtypes.uint32,
    dtypes.uint64,
    dtypes.complex64,
    dtypes.complex128,
    dtypes.bool,
    dtypes.string,
    dtypes.variant,
    dtypes.resource,
))
real: frozenset[dtypes.DType] = frozenset((
    dtypes.float32,
    dtypes.float64,
))
floating: frozenset[dtypes.DType] = frozenset((
    dtypes.float32,
    dtypes.float64,
    dtypes.float16,
    dtypes.BFLOAT16,
))
formatted: frozenset[dtypes.DType] = frozenset((
    dtypes.float32,
    dtypes.float64,
    dtypes.float16,
    dtypes.BFLOAT16,
    dtypes.complex64,
    dtypes.complex128,
    dtypes.string,
))
shape_size: frozenset[dtypes.DType] = frozenset((
    dtypes.int32,
    dtypes.int64,
))
index_type: frozenset[dtypes.DType] = frozenset((
    dtypes.int64,
    dtypes.int32,
))
table_key: frozenset[dtypes.DType] = frozenset((
    dtypes.int64,
    dtypes.int8,
    dtypes.int16,
    dtypes.int32,
    dtypes.uint8,
    dtypes.uint16,
    dtypes.uint32,
    dtypes.uint64,
    dtypes.float16,
    dtypes.float32,
    dtypes.float64,
    dtypes.bool,
    dtypes.string,
))
table_value: frozenset[dtypes.DType] = frozenset((
    dtypes.float32,
    dtypes.float64,
    dtypes.float16,
    dtypes.BFLOAT16,
    dtypes.int8,
    dtypes.int16,
    dtypes.int32,
    dtypes.int64,
    dtypes.uint8,
    dtypes.uint16,
    dtypes.uint32,
    dtypes.uint64,
    dtypes.complex64,
    dtypes.complex128,
    dtypes.bool,
    dtypes.string,
    dtypes.variant,
))
feature: frozenset[dtypes.DType] = frozenset((
    dtypes.int64,
    dtypes.string,
))
vocabulary_key: frozenset[dtypes.DType] = frozenset((
    dtypes.string,
    dtypes.int64,
    dtypes.int8,
    dtypes.int16,
    dtypes.int32,
    dtypes.uint8,
    dtypes.uint16,
    dtypes.uint32,
    dtypes.uint64,
))
text_column: frozenset[dtypes.DType] = frozenset((
    dtypes.int64,
    dtypes.int8,
    dtypes.int16,
    dtypes.int32,
    dtypes.uint8,
    dtypes.uint16,
    dtypes.uint32,
    dtypes.uint64,
    dtypes.float16,
    dtypes.float32,
    dtypes.float64,
    dtypes.string,
))
