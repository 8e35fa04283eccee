# Written by `mapkit generate` from spec/. Do not edit.

from collections.abc import Sequence
from typing import NamedTuple, SupportsIndex, overload

from mapkit._base import attrs, dtypes
from mapkit._inputs.convert import TensorLike
from mapkit._native.tensor import Tensor
from mapkit._native.tensor_list import TensorList
from mapkit._native.tensor_map import TensorMap

__all__ = [
    "AnonymousEmbedding",
    "AnonymousHashTable",
    "AnonymousMutableDenseHashTable",
    "AnonymousMutableHashTable",
    "AnonymousMutableHashTableOfTensors",
    "AnonymousShapedHashTable",
    "AnonymousVocabulary",
    "AsString",
    "EmbeddingApplyAdagrad",
    "EmbeddingApplyAdagradV2",
    "EmbeddingApplyAdam",
    "EmbeddingApplyFtrl",
    "EmbeddingApplyRmsprop",
    "EmbeddingApplySgd",
    "EmbeddingBags",
    "EmbeddingBagsGrad",
    "EmbeddingBagsWeightsGrad",
    "EmbeddingDecayCounts",
    "EmbeddingEvict",
    "EmbeddingGrad",
    "EmbeddingKeys",
    "EmbeddingLookup",
    "EmbeddingRead",
    "EmbeddingReadOrDefault",
    "EmbeddingSample",
    "EmbeddingSetBounds",
    "EmbeddingSetOptimizer",
    "EmbeddingStats",
    "EmbeddingTopK",
    "EmbeddingTrackChanges",
    "EmptyTensorList",
    "EmptyTensorMap",
    "HashTable",
    "HashTableV2",
    "InitializeTable",
    "InitializeTableFromDelimitedFile",
    "InitializeTableFromTextFile",
    "InitializeTableFromTextFileV2",
    "InitializeTableV2",
    "LookupTableAccumulate",
    "LookupTableAccumulateExtreme",
    "LookupTableContains",
    "LookupTableExport",
    "LookupTableExportV2",
    "LookupTableFind",
    "LookupTableFindOrHash",
    "LookupTableFindV2",
    "LookupTableGet",
    "LookupTableImport",
    "LookupTableImportV2",
    "LookupTableInsert",
    "LookupTableInsertV2",
    "LookupTableRemoveV2",
    "LookupTableReserve",
    "LookupTableSize",
    "LookupTableSizeV2",
    "MutableDenseHashTable",
    "MutableDenseHashTableV2",
    "MutableHashTable",
    "MutableHashTableOfTensors",
    "MutableHashTableOfTensorsV2",
    "MutableHashTableV2",
    "ReadWordVectors",
    "SampledMatMul",
    "SparseAdd",
    "SparseAddGrad",
    "SparseConcat",
    "SparseCross",
    "SparseCrossHashed",
    "SparseCrossV2",
    "SparseFillEmptyRows",
    "SparseFillEmptyRowsGrad",
    "SparseReduceSum",
    "SparseReduceSumSparse",
    "SparseReorder",
    "SparseReshape",
    "SparseSegmentMean",
    "SparseSegmentMeanGrad",
    "SparseSegmentMeanGradV2",
    "SparseSegmentMeanWithNumSegments",
    "SparseSegmentSqrtN",
    "SparseSegmentSqrtNGrad",
    "SparseSegmentSqrtNGradV2",
    "SparseSegmentSqrtNWithNumSegments",
    "SparseSegmentSum",
    "SparseSegmentSumGrad",
    "SparseSegmentSumGradV2",
    "SparseSegmentSumWithNumSegments",
    "SparseSlice",
    "SparseSliceGrad",
    "SparseSoftmax",
    "SparseSplit",
    "SparseTensorDenseMatMul",
    "SparseToDense",
    "StringToHashBucketFast",
    "StringToHashBucketStrong",
    "TensorListConcat",
    "TensorListConcatLists",
    "TensorListConcatV2",
    "TensorListElementShape",
    "TensorListFromTensor",
    "TensorListGather",
    "TensorListGetItem",
    "TensorListLength",
    "TensorListPopBack",
    "TensorListPushBack",
    "TensorListPushBackBatch",
    "TensorListReserve",
    "TensorListResize",
    "TensorListScatter",
    "TensorListScatterIntoExistingList",
    "TensorListScatterV2",
    "TensorListSetItem",
    "TensorListSplit",
    "TensorListStack",
    "TensorMapErase",
    "TensorMapHasKey",
    "TensorMapInsert",
    "TensorMapLookup",
    "TensorMapPop",
    "TensorMapSize",
    "TensorMapStackKeys",
    "VocabularyAdd",
    "VocabularyAppend",
    "VocabularyKeys",
]

class SparseCrossV2Output(NamedTuple):
    output_indices: Tensor
    output_values: Tensor
    output_shape: Tensor

def SparseCrossV2(
    indices: Sequence[TensorLike],
    values: Sequence[TensorLike],
    shapes: Sequence[TensorLike],
    dense_inputs: Sequence[TensorLike],
    sep: TensorLike,
    name: str | None = None,
) -> SparseCrossV2Output: ...

class SparseCrossOutput(NamedTuple):
    output_indices: Tensor
    output_values: Tensor
    output_shape: Tensor

def SparseCross(
    indices: Sequence[TensorLike],
    values: Sequence[TensorLike],
    shapes: Sequence[TensorLike],
    dense_inputs: Sequence[TensorLike],
    hashed_output: bool,
    num_buckets: SupportsIndex,
    hash_key: SupportsIndex,
    out_type: dtypes.DTypeLike,
    internal_type: dtypes.DTypeLike,
    name: str | None = None,
) -> SparseCrossOutput: ...

class SparseCrossHashedOutput(NamedTuple):
    output_indices: Tensor
    output_values: Tensor
    output_shape: Tensor

def SparseCrossHashed(
    indices: Sequence[TensorLike],
    values: Sequence[TensorLike],
    shapes: Sequence[TensorLike],
    dense_inputs: Sequence[TensorLike],
    num_buckets: TensorLike,
    strong_hash: TensorLike,
    salt: TensorLike,
    name: str | None = None,
) -> SparseCrossHashedOutput: ...

def EmbeddingKeys(
    table_handle: TensorLike,
    Tkeys: dtypes.DTypeLike,
    name: str | None = None,
) -> Tensor: ...

def EmbeddingSample(
    table_handle: TensorLike,
    Tkeys: dtypes.DTypeLike,
    n: SupportsIndex,
    seed: SupportsIndex | None = 0,
    name: str | None = None,
) -> Tensor: ...

class EmbeddingTopKOutput(NamedTuple):
    keys: Tensor
    scores: Tensor

def EmbeddingTopK(
    table_handle: TensorLike,
    queries: TensorLike,
    excluded: TensorLike,
    row_splits: TensorLike,
    k: SupportsIndex,
    metric: str | bytes | None = "dot",
    name: str | None = None,
) -> EmbeddingTopKOutput: ...

def EmbeddingStats(
    table_handle: TensorLike,
    name: str | None = None,
) -> Tensor: ...

def EmbeddingSetBounds(
    table_handle: TensorLike,
    min_count: SupportsIndex | None = 1,
    max_size: SupportsIndex | None = -1,
    name: str | None = None,
) -> None: ...

def EmbeddingSetOptimizer(
    table_handle: TensorLike,
    optimizer: str | bytes,
    name: str | None = None,
) -> Tensor: ...

def EmbeddingDecayCounts(
    table_handle: TensorLike,
    factor: float,
    name: str | None = None,
) -> None: ...

def EmbeddingTrackChanges(
    table_handle: TensorLike,
    name: str | None = None,
) -> None: ...

def EmbeddingEvict(
    table_handle: TensorLike,
    Tkeys: dtypes.DTypeLike,
    unused_for: SupportsIndex,
    name: str | None = None,
) -> Tensor: ...

def EmptyTensorList(
    element_shape: TensorLike,
    max_num_elements: TensorLike,
    element_dtype: dtypes.DTypeLike,
    name: str | None = None,
) -> TensorList: ...

def TensorListReserve(
    element_shape: TensorLike,
    num_elements: TensorLike,
    element_dtype: dtypes.DTypeLike,
    name: str | None = None,
) -> TensorList: ...

def TensorListFromTensor(
    tensor: TensorLike,
    element_shape: TensorLike,
    name: str | None = None,
) -> TensorList: ...

def TensorListLength(
    input_handle: TensorLike,
    name: str | None = None,
) -> Tensor: ...

def TensorListElementShape(
    input_handle: TensorLike,
    shape_type: dtypes.DTypeLike,
    name: str | None = None,
) -> Tensor: ...

def TensorListPushBack(
    input_handle: TensorLike,
    tensor: TensorLike,
    name: str | None = None,
) -> TensorList: ...

def TensorListPushBackBatch(
    input_handles: TensorLike,
    tensor: TensorLike,
    name: str | None = None,
) -> Tensor: ...

class TensorListPopBackOutput(NamedTuple):
    output_handle: TensorList
    tensor: Tensor

def TensorListPopBack(
    input_handle: TensorLike,
    element_shape: TensorLike,
    element_dtype: dtypes.DTypeLike,
    name: str | None = None,
) -> TensorListPopBackOutput: ...

def TensorListGetItem(
    input_handle: TensorLike,
    index: TensorLike,
    element_shape: TensorLike,
    element_dtype: dtypes.DTypeLike,
    name: str | None = None,
) -> Tensor: ...

def TensorListSetItem(
    input_handle: TensorLike,
    index: TensorLike,
    item: TensorLike,
    resize_if_index_out_of_bounds: bool | None = False,
    name: str | None = None,
) -> TensorList: ...

def TensorListResize(
    input_handle: TensorLike,
    size: TensorLike,
    name: str | None = None,
) -> TensorList: ...

def TensorListStack(
    input_handle: TensorLike,
    element_shape: TensorLike,
    element_dtype: dtypes.DTypeLike,
    num_elements: SupportsIndex | None = -1,
    name: str | None = None,
) -> Tensor: ...

def TensorListGather(
    input_handle: TensorLike,
    indices: TensorLike,
    element_shape: TensorLike,
    element_dtype: dtypes.DTypeLike,
    name: str | None = None,
) -> Tensor: ...

def TensorListScatter(
    tensor: TensorLike,
    indices: TensorLike,
    element_shape: TensorLike,
    name: str | None = None,
) -> TensorList: ...

def TensorListScatterV2(
    tensor: TensorLike,
    indices: TensorLike,
    element_shape: TensorLike,
    num_elements: TensorLike,
    name: str | None = None,
) -> TensorList: ...

def TensorListScatterIntoExistingList(
    input_handle: TensorLike,
    tensor: TensorLike,
    indices: TensorLike,
    name: str | None = None,
) -> TensorList: ...

def TensorListSplit(
    tensor: TensorLike,
    element_shape: TensorLike,
    lengths: TensorLike,
    name: str | None = None,
) -> TensorList: ...

class TensorListConcatOutput(NamedTuple):
    tensor: Tensor
    lengths: Tensor

def TensorListConcat(
    input_handle: TensorLike,
    element_dtype: dtypes.DTypeLike,
    element_shape: attrs.ShapeLike | None = None,
    name: str | None = None,
) -> TensorListConcatOutput: ...

class TensorListConcatV2Output(NamedTuple):
    tensor: Tensor
    lengths: Tensor

def TensorListConcatV2(
    input_handle: TensorLike,
    element_shape: TensorLike,
    leading_dims: TensorLike,
    element_dtype: dtypes.DTypeLike,
    name: str | None = None,
) -> TensorListConcatV2Output: ...

@overload
def TensorListConcatLists(
    input_a: TensorList,
    input_b: TensorLike,
    element_dtype: dtypes.DTypeLike,
    name: str | None = None,
) -> TensorList: ...

@overload
def TensorListConcatLists(
    input_a: TensorMap,
    input_b: TensorLike,
    element_dtype: dtypes.DTypeLike,
    name: str | None = None,
) -> TensorMap: ...

@overload
def TensorListConcatLists(
    input_a: TensorLike,
    input_b: TensorLike,
    element_dtype: dtypes.DTypeLike,
    name: str | None = None,
) -> Tensor: ...

def EmptyTensorMap(
    name: str | None = None,
) -> TensorMap: ...

def TensorMapSize(
    input_handle: TensorLike,
    name: str | None = None,
) -> Tensor: ...

def TensorMapInsert(
    input_handle: TensorLike,
    key: TensorLike,
    value: TensorLike,
    name: str | None = None,
) -> TensorMap: ...

def TensorMapLookup(
    input_handle: TensorLike,
    key: TensorLike,
    value_dtype: dtypes.DTypeLike,
    name: str | None = None,
) -> Tensor: ...

def TensorMapErase(
    input_handle: TensorLike,
    key: TensorLike,
    value_dtype: dtypes.DTypeLike,
    name: str | None = None,
) -> TensorMap: ...

class TensorMapPopOutput(NamedTuple):
    output_handle: TensorMap
    value: Tensor

def TensorMapPop(
    input_handle: TensorLike,
    key: TensorLike,
    value_dtype: dtypes.DTypeLike,
    name: str | None = None,
) -> TensorMapPopOutput: ...

def TensorMapHasKey(
    input_handle: TensorLike,
    key: TensorLike,
    name: str | None = None,
) -> Tensor: ...

def TensorMapStackKeys(
    input_handle: TensorLike,
    key_dtype: dtypes.DTypeLike,
    name: str | None = None,
) -> Tensor: ...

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

class SparseAddOutput(NamedTuple):
    sum_indices: Tensor
    sum_values: Tensor
    sum_shape: Tensor

def SparseAdd(
    a_indices: TensorLike,
    a_values: TensorLike,
    a_shape: TensorLike,
    b_indices: TensorLike,
    b_values: TensorLike,
    b_shape: TensorLike,
    thresh: TensorLike,
    name: str | None = None,
) -> SparseAddOutput: ...

class SparseAddGradOutput(NamedTuple):
    a_val_grad: Tensor
    b_val_grad: Tensor

def SparseAddGrad(
    backprop_val_grad: TensorLike,
    a_indices: TensorLike,
    b_indices: TensorLike,
    sum_indices: TensorLike,
    name: str | None = None,
) -> SparseAddGradOutput: ...

def SparseSoftmax(
    sp_indices: TensorLike,
    sp_values: TensorLike,
    sp_shape: TensorLike,
    name: str | None = None,
) -> Tensor: ...

def SparseToDense(
    sparse_indices: TensorLike,
    output_shape: TensorLike,
    sparse_values: TensorLike,
    default_value: TensorLike,
    validate_indices: bool | None = True,
    name: str | None = None,
) -> Tensor: ...

class SparseReorderOutput(NamedTuple):
    output_indices: Tensor
    output_values: Tensor

def SparseReorder(
    input_indices: TensorLike,
    input_values: TensorLike,
    input_shape: TensorLike,
    name: str | None = None,
) -> SparseReorderOutput: ...

class SparseReshapeOutput(NamedTuple):
    output_indices: Tensor
    output_shape: Tensor

def SparseReshape(
    input_indices: TensorLike,
    input_shape: TensorLike,
    new_shape: TensorLike,
    name: str | None = None,
) -> SparseReshapeOutput: ...

class SparseConcatOutput(NamedTuple):
    output_indices: Tensor
    output_values: Tensor
    output_shape: Tensor

def SparseConcat(
    indices: Sequence[TensorLike],
    values: Sequence[TensorLike],
    shapes: Sequence[TensorLike],
    concat_dim: SupportsIndex,
    name: str | None = None,
) -> SparseConcatOutput: ...

class SparseSplitOutput(NamedTuple):
    output_indices: list[Tensor]
    output_values: list[Tensor]
    output_shape: list[Tensor]

def SparseSplit(
    split_dim: TensorLike,
    indices: TensorLike,
    values: TensorLike,
    shape: TensorLike,
    num_split: SupportsIndex,
    name: str | None = None,
) -> SparseSplitOutput: ...

class SparseFillEmptyRowsOutput(NamedTuple):
    output_indices: Tensor
    output_values: Tensor
    empty_row_indicator: Tensor
    reverse_index_map: Tensor

def SparseFillEmptyRows(
    indices: TensorLike,
    values: TensorLike,
    dense_shape: TensorLike,
    default_value: TensorLike,
    name: str | None = None,
) -> SparseFillEmptyRowsOutput: ...

class SparseFillEmptyRowsGradOutput(NamedTuple):
    d_values: Tensor
    d_default_value: Tensor

def SparseFillEmptyRowsGrad(
    reverse_index_map: TensorLike,
    grad_values: TensorLike,
    name: str | None = None,
) -> SparseFillEmptyRowsGradOutput: ...

def SparseReduceSum(
    input_indices: TensorLike,
    input_values: TensorLike,
    input_shape: TensorLike,
    reduction_axes: TensorLike,
    keep_dims: bool | None = False,
    name: str | None = None,
) -> Tensor: ...

class SparseReduceSumSparseOutput(NamedTuple):
    output_indices: Tensor
    output_values: Tensor
    output_shape: Tensor

def SparseReduceSumSparse(
    input_indices: TensorLike,
    input_values: TensorLike,
    input_shape: TensorLike,
    reduction_axes: TensorLike,
    keep_dims: bool | None = False,
    name: str | None = None,
) -> SparseReduceSumSparseOutput: ...

def SparseTensorDenseMatMul(
    a_indices: TensorLike,
    a_values: TensorLike,
    a_shape: TensorLike,
    b: TensorLike,
    adjoint_a: bool | None = False,
    adjoint_b: bool | None = False,
    name: str | None = None,
) -> Tensor: ...

def SampledMatMul(
    indices: TensorLike,
    a: TensorLike,
    b: TensorLike,
    name: str | None = None,
) -> Tensor: ...

def SparseSegmentSum(
    data: TensorLike,
    indices: TensorLike,
    segment_ids: TensorLike,
    sparse_gradient: bool | None = False,
    name: str | None = None,
) -> Tensor: ...

def SparseSegmentMean(
    data: TensorLike,
    indices: TensorLike,
    segment_ids: TensorLike,
    sparse_gradient: bool | None = False,
    name: str | None = None,
) -> Tensor: ...

def SparseSegmentSqrtN(
    data: TensorLike,
    indices: TensorLike,
    segment_ids: TensorLike,
    sparse_gradient: bool | None = False,
    name: str | None = None,
) -> Tensor: ...

def SparseSegmentSumWithNumSegments(
    data: TensorLike,
    indices: TensorLike,
    segment_ids: TensorLike,
    num_segments: TensorLike,
    sparse_gradient: bool | None = False,
    name: str | None = None,
) -> Tensor: ...

def SparseSegmentMeanWithNumSegments(
    data: TensorLike,
    indices: TensorLike,
    segment_ids: TensorLike,
    num_segments: TensorLike,
    sparse_gradient: bool | None = False,
    name: str | None = None,
) -> Tensor: ...

def SparseSegmentSqrtNWithNumSegments(
    data: TensorLike,
    indices: TensorLike,
    segment_ids: TensorLike,
    num_segments: TensorLike,
    sparse_gradient: bool | None = False,
    name: str | None = None,
) -> Tensor: ...

def SparseSegmentSumGrad(
    grad: TensorLike,
    indices: TensorLike,
    segment_ids: TensorLike,
    output_dim0: TensorLike,
    name: str | None = None,
) -> Tensor: ...

def SparseSegmentMeanGrad(
    grad: TensorLike,
    indices: TensorLike,
    segment_ids: TensorLike,
    output_dim0: TensorLike,
    name: str | None = None,
) -> Tensor: ...

def SparseSegmentSqrtNGrad(
    grad: TensorLike,
    indices: TensorLike,
    segment_ids: TensorLike,
    output_dim0: TensorLike,
    name: str | None = None,
) -> Tensor: ...

class SparseSegmentSumGradV2Output(NamedTuple):
    output: Tensor
    sorted_unique_indices: Tensor

def SparseSegmentSumGradV2(
    grad: TensorLike,
    indices: TensorLike,
    segment_ids: TensorLike,
    dense_output_dim0: TensorLike,
    name: str | None = None,
) -> SparseSegmentSumGradV2Output: ...

class SparseSegmentMeanGradV2Output(NamedTuple):
    output: Tensor
    sorted_unique_indices: Tensor

def SparseSegmentMeanGradV2(
    grad: TensorLike,
    indices: TensorLike,
    segment_ids: TensorLike,
    dense_output_dim0: TensorLike,
    name: str | None = None,
) -> SparseSegmentMeanGradV2Output: ...

class SparseSegmentSqrtNGradV2Output(NamedTuple):
    output: Tensor
    sorted_unique_indices: Tensor

def SparseSegmentSqrtNGradV2(
    grad: TensorLike,
    indices: TensorLike,
    segment_ids: TensorLike,
    dense_output_dim0: TensorLike,
    name: str | None = None,
) -> SparseSegmentSqrtNGradV2Output: ...

def AsString(
    input: TensorLike,
    precision: SupportsIndex | None = -1,
    scientific: bool | None = False,
    shortest: bool | None = False,
    width: SupportsIndex | None = -1,
    fill: str | bytes | None = "",
    name: str | None = None,
) -> Tensor: ...

def StringToHashBucketStrong(
    input: TensorLike,
    num_buckets: SupportsIndex,
    key: attrs.IntsLike,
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

def AnonymousHashTable(
    key_dtype: dtypes.DTypeLike,
    value_dtype: dtypes.DTypeLike,
    name: str | None = None,
) -> Tensor: ...

def HashTableV2(
    key_dtype: dtypes.DTypeLike,
    value_dtype: dtypes.DTypeLike,
    container: str | bytes | None = "",
    shared_name: str | bytes | None = "",
    use_node_name_sharing: bool | None = False,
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
    container: str | bytes | None = "",
    shared_name: str | bytes | None = "",
    use_node_name_sharing: bool | None = False,
    name: str | None = None,
) -> Tensor: ...

MutableHashTable = MutableHashTableV2

def AnonymousMutableHashTableOfTensors(
    key_dtype: dtypes.DTypeLike,
    value_dtype: dtypes.DTypeLike,
    value_shape: attrs.ShapeLike | None = (),
    name: str | None = None,
) -> Tensor: ...

def MutableHashTableOfTensorsV2(
    key_dtype: dtypes.DTypeLike,
    value_dtype: dtypes.DTypeLike,
    container: str | bytes | None = "",
    shared_name: str | bytes | None = "",
    use_node_name_sharing: bool | None = False,
    value_shape: attrs.ShapeLike | None = (),
    name: str | None = None,
) -> Tensor: ...

MutableHashTableOfTensors = MutableHashTableOfTensorsV2

def AnonymousShapedHashTable(
    key_dtype: dtypes.DTypeLike,
    value_dtype: dtypes.DTypeLike,
    key_shape: attrs.ShapeLike | None = (),
    value_shape: attrs.ShapeLike | None = (),
    is_mutable: bool | None = True,
    name: str | None = None,
) -> Tensor: ...

def AnonymousVocabulary(
    key_dtype: dtypes.DTypeLike,
    name: str | None = None,
) -> Tensor: ...

def AnonymousMutableDenseHashTable(
    empty_key: TensorLike,
    deleted_key: TensorLike,
    value_dtype: dtypes.DTypeLike,
    value_shape: attrs.ShapeLike | None = (),
    initial_num_buckets: SupportsIndex | None = 131072,
    max_load_factor: float | None = 0.8,
    name: str | None = None,
) -> Tensor: ...

def MutableDenseHashTableV2(
    empty_key: TensorLike,
    deleted_key: TensorLike,
    value_dtype: dtypes.DTypeLike,
    container: str | bytes | None = "",
    shared_name: str | bytes | None = "",
    use_node_name_sharing: bool | None = False,
    value_shape: attrs.ShapeLike | None = (),
    initial_num_buckets: SupportsIndex | None = 131072,
    max_load_factor: float | None = 0.8,
    name: str | None = None,
) -> Tensor: ...

def MutableDenseHashTable(
    empty_key: TensorLike,
    value_dtype: dtypes.DTypeLike,
    container: str | bytes | None = "",
    shared_name: str | bytes | None = "",
    use_node_name_sharing: bool | None = False,
    value_shape: attrs.ShapeLike | None = (),
    initial_num_buckets: SupportsIndex | None = 131072,
    max_load_factor: float | None = 0.8,
    name: str | None = None,
    *,
    deleted_key: TensorLike | None = None,
) -> Tensor: ...

def LookupTableContains(
    table_handle: TensorLike,
    keys: TensorLike,
    name: str | None = None,
) -> Tensor: ...

class LookupTableGetOutput(NamedTuple):
    values: Tensor
    found: Tensor

def LookupTableGet(
    table_handle: TensorLike,
    keys: TensorLike,
    default_value: TensorLike,
    name: str | None = None,
) -> LookupTableGetOutput: ...

def LookupTableAccumulate(
    table_handle: TensorLike,
    keys: TensorLike,
    deltas: TensorLike,
    initial_value: TensorLike,
    excludes_lowest: bool | None = False,
    name: str | None = None,
) -> None: ...

def LookupTableAccumulateExtreme(
    table_handle: TensorLike,
    keys: TensorLike,
    deltas: TensorLike,
    initial_value: TensorLike,
    extreme: str | bytes,
    name: str | None = None,
) -> None: ...

def LookupTableReserve(
    table_handle: TensorLike,
    num_entries: SupportsIndex,
    name: str | None = None,
) -> None: ...

def LookupTableFindOrHash(
    table_handle: TensorLike,
    keys: TensorLike,
    num_buckets: SupportsIndex,
    name: str | None = None,
) -> Tensor: ...

def StringToHashBucketFast(
    input: TensorLike,
    num_buckets: SupportsIndex,
    name: str | None = None,
) -> Tensor: ...

def VocabularyAdd(
    table_handle: TensorLike,
    keys: TensorLike,
    name: str | None = None,
) -> Tensor: ...

def VocabularyAppend(
    table_handle: TensorLike,
    keys: TensorLike,
    name: str | None = None,
) -> Tensor: ...

def VocabularyKeys(
    table_handle: TensorLike,
    ids: TensorLike,
    Tkeys: dtypes.DTypeLike,
    name: str | None = None,
) -> Tensor: ...

def InitializeTableFromTextFileV2(
    table_handle: TensorLike,
    filename: TensorLike,
    key_index: SupportsIndex,
    value_index: SupportsIndex,
    vocab_size: SupportsIndex | None = -1,
    delimiter: str | bytes | None = "\t",
    offset: SupportsIndex | None = 0,
    name: str | None = None,
) -> None: ...

InitializeTableFromTextFile = InitializeTableFromTextFileV2

def InitializeTableFromDelimitedFile(
    table_handle: TensorLike,
    filename: TensorLike,
    key_index: SupportsIndex,
    value_index: SupportsIndex,
    vocab_size: SupportsIndex | None = -1,
    delimiter: str | bytes | None = "\t",
    offset: SupportsIndex | None = 0,
    skip_lines: SupportsIndex | None = 0,
    encoding: str | bytes | None = "",
    quotechar: str | bytes | None = "",
    on_duplicate: str | bytes | None = "error",
    blank_lines: str | bytes | None = "skip",
    maxsplit: SupportsIndex | None = -1,
    strip: SupportsIndex | None = 0,
    name: str | None = None,
) -> None: ...

class ReadWordVectorsOutput(NamedTuple):
    words: Tensor
    vectors: Tensor

def ReadWordVectors(
    filename: TensorLike,
    dim: SupportsIndex | None = -1,
    vocab_size: SupportsIndex | None = -1,
    encoding: str | bytes | None = "",
    on_duplicate: str | bytes | None = "error",
    binary: bool | None = False,
    name: str | None = None,
) -> ReadWordVectorsOutput: ...

def AnonymousEmbedding(
    key_dtype: dtypes.DTypeLike,
    value_dtype: dtypes.DTypeLike,
    dim: SupportsIndex,
    optimizer: str | bytes | None = "sgd",
    init_std: float | None = 0.01,
    seed: SupportsIndex | None = 0,
    min_count: SupportsIndex | None = 1,
    max_size: SupportsIndex | None = -1,
    counters: SupportsIndex | None = -1,
    name: str | None = None,
) -> Tensor: ...

def EmbeddingLookup(
    table_handle: TensorLike,
    keys: TensorLike,
    value_dtype: dtypes.DTypeLike,
    admit: bool | None = True,
    name: str | None = None,
) -> Tensor: ...

def EmbeddingBags(
    table_handle: TensorLike,
    keys: TensorLike,
    row_splits: TensorLike,
    weights: TensorLike,
    mode: str | bytes | None = "mean",
    admit: bool | None = True,
    name: str | None = None,
) -> Tensor: ...

def EmbeddingRead(
    table_handle: TensorLike,
    keys: TensorLike,
    is_padding: TensorLike,
    is_unknown: TensorLike,
    row_splits: TensorLike,
    weights: TensorLike,
    mode: str | bytes | None = "mean",
    admit: bool | None = True,
    name: str | None = None,
) -> Tensor: ...

def EmbeddingReadOrDefault(
    table_handle: TensorLike,
    keys: TensorLike,
    is_padding: TensorLike,
    is_unknown: TensorLike,
    row_splits: TensorLike,
    weights: TensorLike,
    default_row: TensorLike,
    mode: str | bytes | None = "mean",
    name: str | None = None,
) -> Tensor: ...

class EmbeddingGradOutput(NamedTuple):
    unique_keys: Tensor
    sums: Tensor

def EmbeddingGrad(
    keys: TensorLike,
    gradients: TensorLike,
    name: str | None = None,
) -> EmbeddingGradOutput: ...

class EmbeddingBagsGradOutput(NamedTuple):
    unique_keys: Tensor
    sums: Tensor

def EmbeddingBagsGrad(
    keys: TensorLike,
    gradients: TensorLike,
    row_splits: TensorLike,
    weights: TensorLike,
    mode: str | bytes | None = "mean",
    name: str | None = None,
) -> EmbeddingBagsGradOutput: ...

def EmbeddingBagsWeightsGrad(
    rows: TensorLike,
    gradients: TensorLike,
    row_splits: TensorLike,
    weights: TensorLike,
    mode: str | bytes | None = "mean",
    name: str | None = None,
) -> Tensor: ...

def EmbeddingApplySgd(
    table_handle: TensorLike,
    keys: TensorLike,
    gradients: TensorLike,
    lr: float,
    momentum: float | None = 0.0,
    dampening: float | None = 0.0,
    nesterov: bool | None = False,
    weight_decay: float | None = 0.0,
    name: str | None = None,
) -> None: ...

def EmbeddingApplyAdagrad(
    table_handle: TensorLike,
    keys: TensorLike,
    gradients: TensorLike,
    lr: float,
    eps: float | None = 1e-10,
    initial_accumulator_value: float | None = 0.0,
    rowwise: bool | None = False,
    lr_decay: float | None = 0.0,
    weight_decay: float | None = 0.0,
    name: str | None = None,
) -> None: ...

EmbeddingApplyAdagradV2 = EmbeddingApplyAdagrad

def EmbeddingApplyAdam(
    table_handle: TensorLike,
    keys: TensorLike,
    gradients: TensorLike,
    lr: float,
    weight_decay: float | None = 0.0,
    beta1: float | None = 0.9,
    beta2: float | None = 0.999,
    eps: float | None = 1e-08,
    decoupled_weight_decay: bool | None = True,
    amsgrad: bool | None = False,
    bias_corrected_eps: bool | None = False,
    name: str | None = None,
) -> None: ...

def EmbeddingApplyRmsprop(
    table_handle: TensorLike,
    keys: TensorLike,
    gradients: TensorLike,
    lr: float,
    alpha: float | None = 0.99,
    eps: float | None = 1e-08,
    momentum: float | None = 0.0,
    centered: bool | None = False,
    weight_decay: float | None = 0.0,
    name: str | None = None,
) -> None: ...

def EmbeddingApplyFtrl(
    table_handle: TensorLike,
    keys: TensorLike,
    gradients: TensorLike,
    lr: float,
    l1: float | None = 0.0,
    l2: float | None = 0.0,
    initial_accumulator_value: float | None = 0.1,
    lr_power: float | None = -0.5,
    l2_shrinkage: float | None = 0.0,
    beta: float | None = 0.0,
    name: str | None = None,
) -> None: ...
