"""Whether a valid call's gradient shows a difference. Each is named as in spec/tensorflow.yaml."""

import re
from collections.abc import Iterator

import numpy as np

from conformance.differential.calls import Call
from mapkit.harness.reference.lists import List
from mapkit.harness.tensors import is_data


def gather_gradient(call: Call) -> bool:
    return call.op == "TensorListGather" and _repeats_an_index(call)


def scatter_gradient(call: Call) -> bool:
    return call.op.startswith("TensorListScatter") and _repeats_an_index(call)


def grown_list_gradient(call: Call) -> bool:
    is_scatter = call.op == "TensorListScatterIntoExistingList"
    return is_scatter and len(call.outputs[0]) > len(call["input_handle"])


def missing_list_gradients(call: Call) -> bool:
    return call.op in ("TensorListConcatLists", "TensorListPushBackBatch")


def array_of_lists_gradient(call: Call) -> bool:
    values = [*call.arguments.values(), *call.outputs]
    return any(isinstance(each, np.ndarray) and not is_data(each) for each in values)


def slice_second_order(call: Call) -> bool:
    return call.op == "SparseSliceGrad"


def missing_sparse_gradients(call: Call) -> bool:
    lacking = r"Sparse(Concat|AddGrad|Split|ReduceSumSparse|FillEmptyRowsGrad|Segment\w+Grad(V2)?)"
    return bool(re.fullmatch(lacking, call.op))


def empty_segment_gradient(call: Call) -> bool:
    return call.op.startswith("SparseSegment") and not call["indices"].size


def empty_reduction_gradient(call: Call) -> bool:
    if call.op == "SparseSoftmax":
        return not call["sp_shape"].all()
    return call.op == "SparseReduceSum" and not call.outputs[0].size


def to_dense_gradient(call: Call) -> bool:
    if call.op != "SparseToDense":
        return False
    indices = call["sparse_indices"]
    if indices.ndim < 2 or not indices.shape[1] or call["sparse_values"].ndim == 0:
        return True
    return len(set(map(tuple, indices.tolist()))) < len(indices)


def stacked_keys_gradient(call: Call) -> bool:
    return call.op == "TensorMapStackKeys" and call["key_dtype"] == "float32"


def reshaped_element_gradient(call: Call) -> bool:
    """An index is used in two shapes, or a stacked list once had an element of another shape."""
    history = [*_makers(call)]
    if call.op == "TensorListStack":
        had = {shape for each in history for shape in _element_shapes(each).values()}
        had |= {each["tensor"].shape[1:] for each in history if _takes_rows(each)}
        stacked = call.outputs[0].shape
        splits = [each["tensor"].shape for each in history if each.op == "TensorListSplit"]
        if had - {stacked[1:]} or any(split[1:] != stacked[2:] for split in splits):
            return True
    # Gradients meet in the lists that two calls both come from.
    sources = {id(each) for each in history}
    related = [e for e in call.earlier if sources & {id(e), *map(id, _makers(e))}]
    shapes = _element_shapes(call)
    return any(
        shapes.get(index, shape) != shape
        for each in related
        for index, shape in _element_shapes(each).items()
    )


def _makers(call: Call) -> Iterator[Call]:
    """The calls that made the call's list, newest first."""
    handle = call.arguments.get("input_handle")
    for each in call.earlier:
        if any(output is handle for output in each.outputs):
            yield each
            yield from _makers(each)
            return


def _takes_rows(call: Call) -> bool:
    return call.op == "TensorListFromTensor" or call.op.startswith("TensorListScatter")


def _element_shapes(call: Call) -> dict[int, tuple[int, ...]]:
    """By index: of the elements that the call reads, or else of those in the list that it gives."""
    result = call.outputs[0]
    match call.op.removeprefix("TensorList"):
        case "GetItem":
            return {int(call["index"]): result.shape}
        case "PopBack":
            return {len(result): call.outputs[1].shape}
        case "Stack":
            return dict.fromkeys(range(len(result)), result.shape[1:])
        case "Gather":
            return dict.fromkeys(call["indices"].tolist(), result.shape[1:])
        case "Concat" | "ConcatV2":
            return {i: (size, *result.shape[1:]) for i, size in enumerate(call.outputs[1].tolist())}
    elements = result.elements if isinstance(result, List) else {}
    return {index: element.shape for index, element in elements.items()}


def _repeats_an_index(call: Call) -> bool:
    return len(set(call["indices"].tolist())) < len(call["indices"])
