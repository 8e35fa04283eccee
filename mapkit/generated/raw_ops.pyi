# Written by `mapkit generate` from spec/. Do not edit.

from typing import NamedTuple, SupportsIndex

from mapkit import _attrs as attrs
from mapkit import _dtypes as dtypes
from mapkit._coercion import TensorLike
from mapkit._native.tensor import Tensor

__all__ = [
    "AnonymousHashTable",
    "AnonymousMutableDenseHashTable",
    "AnonymousMutableHashTable",
    "AnonymousMutableHashTableOfTensors",
    "HashTable",
    "HashTableV2",
    "InitializeTable",
    "InitializeTableFromTextFile",
    "InitializeTableFromTextFileV2",
    "InitializeTableV2",
    "LookupTableExport",
    "LookupTableExportV2",
    "LookupTableFind",
    "LookupTableFindV2",
    "LookupTableImport",
    "LookupTableImportV2",
    "LookupTableInsert",
    "LookupTableInsertV2",
    "LookupTableRemoveV2",
    "LookupTableSize",
    "LookupTableSizeV2",
    "MutableDenseHashTable",
    "MutableDenseHashTableV2",
    "MutableHashTable",
    "MutableHashTableOfTensors",
    "MutableHashTableOfTensorsV2",
    "MutableHashTableV2",
    "SparseSlice",
    "SparseSliceGrad",
]

class SparseSliceOutput(NamedTuple):
    output_indices: Tensor
    output_values: Tensor
    output_shape: Tensor

def SparseSlice(
    indices: TensorLike,
    values: TensorLike,
    shape: TensorLike,
    start: TensorLike,
    size: TensorLike,
    name: str | None = None,
) -> SparseSliceOutput: ...

def SparseSliceGrad(
    backprop_val_grad: TensorLike,
    input_indices: TensorLike,
    input_start: TensorLike,
    output_indices: TensorLike,
    name: str | None = None,
) -> Tensor: ...

def LookupTableFindV2(
    table_handle: TensorLike,
    keys: TensorLike,
    default_value: TensorLike,
    name: str | None = None,
) -> Tensor: ...

LookupTableFind = LookupTableFindV2

def LookupTableInsertV2(
    table_handle: TensorLike,
    keys: TensorLike,
    values: TensorLike,
    name: str | None = None,
) -> None: ...

LookupTableInsert = LookupTableInsertV2

def LookupTableRemoveV2(
    table_handle: TensorLike,
    keys: TensorLike,
    name: str | None = None,
) -> None: ...

def LookupTableSizeV2(
    table_handle: TensorLike,
    name: str | None = None,
) -> Tensor: ...

LookupTableSize = LookupTableSizeV2

class LookupTableExportV2Output(NamedTuple):
    keys: Tensor
    values: Tensor

def LookupTableExportV2(
    table_handle: TensorLike,
    Tkeys: dtypes.DTypeLike,
    Tvalues: dtypes.DTypeLike,
    name: str | None = None,
) -> LookupTableExportV2Output: ...

LookupTableExport = LookupTableExportV2

def LookupTableImportV2(
    table_handle: TensorLike,
    keys: TensorLike,
    values: TensorLike,
    name: str | None = None,
) -> None: ...

LookupTableImport = LookupTableImportV2

def InitializeTableV2(
    table_handle: TensorLike,
    keys: TensorLike,
    values: TensorLike,
    name: str | None = None,
) -> None: ...

InitializeTable = InitializeTableV2

def InitializeTableFromTextFileV2(
    table_handle: TensorLike,
    filename: TensorLike,
    key_index: SupportsIndex,
    value_index: SupportsIndex,
    vocab_size: SupportsIndex = -1,
    delimiter: str | bytes = "\t",
    offset: SupportsIndex = 0,
    name: str | None = None,
) -> None: ...

InitializeTableFromTextFile = InitializeTableFromTextFileV2

def AnonymousHashTable(
    key_dtype: dtypes.DTypeLike,
    value_dtype: dtypes.DTypeLike,
    name: str | None = None,
) -> Tensor: ...

def HashTableV2(
    key_dtype: dtypes.DTypeLike,
    value_dtype: dtypes.DTypeLike,
    container: str | bytes = "",
    shared_name: str | bytes = "",
    use_node_name_sharing: bool = False,
    name: str | None = None,
) -> Tensor: ...

HashTable = HashTableV2

def AnonymousMutableHashTable(
    key_dtype: dtypes.DTypeLike,
    value_dtype: dtypes.DTypeLike,
    name: str | None = None,
) -> Tensor: ...

def MutableHashTableV2(
    key_dtype: dtypes.DTypeLike,
    value_dtype: dtypes.DTypeLike,
    container: str | bytes = "",
    shared_name: str | bytes = "",
    use_node_name_sharing: bool = False,
    name: str | None = None,
) -> Tensor: ...

MutableHashTable = MutableHashTableV2

def AnonymousMutableHashTableOfTensors(
    key_dtype: dtypes.DTypeLike,
    value_dtype: dtypes.DTypeLike,
    value_shape: attrs.ShapeLike = (),
    name: str | None = None,
) -> Tensor: ...

def MutableHashTableOfTensorsV2(
    key_dtype: dtypes.DTypeLike,
    value_dtype: dtypes.DTypeLike,
    container: str | bytes = "",
    shared_name: str | bytes = "",
    use_node_name_sharing: bool = False,
    value_shape: attrs.ShapeLike = (),
    name: str | None = None,
) -> Tensor: ...

MutableHashTableOfTensors = MutableHashTableOfTensorsV2

def AnonymousMutableDenseHashTable(
    empty_key: TensorLike,
    deleted_key: TensorLike,
    value_dtype: dtypes.DTypeLike,
    value_shape: attrs.ShapeLike = (),
    initial_num_buckets: SupportsIndex = 131072,
    max_load_factor: float = 0.8,
    name: str | None = None,
) -> Tensor: ...

def MutableDenseHashTableV2(
    empty_key: TensorLike,
    deleted_key: TensorLike,
    value_dtype: dtypes.DTypeLike,
    container: str | bytes = "",
    shared_name: str | bytes = "",
    use_node_name_sharing: bool = False,
    value_shape: attrs.ShapeLike = (),
    initial_num_buckets: SupportsIndex = 131072,
    max_load_factor: float = 0.8,
    name: str | None = None,
) -> Tensor: ...

def MutableDenseHashTable(
    empty_key: TensorLike,
    value_dtype: dtypes.DTypeLike,
    container: str | bytes = "",
    shared_name: str | bytes = "",
    use_node_name_sharing: bool = False,
    value_shape: attrs.ShapeLike = (),
    initial_num_buckets: SupportsIndex = 131072,
    max_load_factor: float = 0.8,
    name: str | None = None,
    *,
    deleted_key: TensorLike | None = None,
) -> Tensor: ...
