"""Functions on `TensorMap`, as in TensorFlow's `map_ops`. Each update returns a new map."""

from mapkit import raw_ops as _ops

__all__ = [
    "empty_tensor_map",
    "tensor_map_erase",
    "tensor_map_has_key",
    "tensor_map_insert",
    "tensor_map_lookup",
    "tensor_map_pop",
    "tensor_map_size",
    "tensor_map_stack_keys",
]

empty_tensor_map = _ops.EmptyTensorMap
tensor_map_erase = _ops.TensorMapErase
tensor_map_has_key = _ops.TensorMapHasKey
tensor_map_insert = _ops.TensorMapInsert
tensor_map_lookup = _ops.TensorMapLookup
tensor_map_pop = _ops.TensorMapPop
tensor_map_size = _ops.TensorMapSize
tensor_map_stack_keys = _ops.TensorMapStackKeys
