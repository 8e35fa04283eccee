"""Random calls of the list ops."""

from functools import partial

import numpy as np

from conformance.differential.program import Handle, Program
from conformance.differential.random_values import RandomValues, Shape
from mapkit._base.dtypes import Array
from mapkit.harness.reference.lists import List

_SHAPE_TYPES = ["int32", "int64"]


def add_call(program: Program) -> None:
    handle = program.pick(List)
    if handle is None or program.rng.chance(0.1):
        _create(program)
    elif program.rng.chance(0.45):
        _update(program, handle)
    else:
        _read(program, handle)


def _create(program: Program) -> None:
    rng = program.rng
    dtype, shape = ("variant", ()) if rng.chance(0.08) else (rng.value_dtype(), rng.shape())
    count = rng.randrange(5)
    rows, indices = program.value(dtype, (count, *shape)), _indices(rng, count, 5)
    op = rng.choice(["Empty", "Reserve", "FromTensor", "Scatter", "ScatterV2", "Split"])
    lengths = np.bincount(_indices(rng, count, 3), minlength=rng.size()).astype(np.int64)
    if op == "Split":
        shape = (rng.choice([-1, -1, *lengths[:1]]), *shape)
    call = partial(program.call, element_shape=_blurred(rng, shape, rng.choice(_SHAPE_TYPES)))
    match op:
        case "Empty":
            limit = _int32(rng.choice([-1, count]))
            call("EmptyTensorList", max_num_elements=limit, element_dtype=dtype)
        case "Reserve":
            call("TensorListReserve", num_elements=_int32(count), element_dtype=dtype)
        case "FromTensor":
            call("TensorListFromTensor", tensor=rows)
        case "Scatter":
            call("TensorListScatter", tensor=rows, indices=indices)
        case "ScatterV2":
            length = _int32(rng.choice([-1, 4, 5, 6]))
            call("TensorListScatterV2", tensor=rows, indices=indices, num_elements=length)
        case "Split":
            call("TensorListSplit", tensor=rows, lengths=lengths)


def _update(program: Program, handle: Handle) -> None:
    rng, model = program.rng, handle.model
    dtype, shape, count = model.element_dtype.name, _fitting_shape(rng, model), rng.size()
    call = partial(program.call, input_handle=handle)
    alike = [
        each.argument
        for each in program.handles(List)
        if each.model.element_dtype == model.element_dtype
    ]
    batch = [handle.argument, *rng.choices(alike, k=rng.randrange(3))]
    match rng.choice([*["PushBack", "SetItem"] * 2, "Resize", "Scatter", "Batch", "ConcatLists"]):
        case "PushBack":
            call("TensorListPushBack", tensor=program.value(dtype, shape))
        case "SetItem":
            grows = rng.chance(0.4)
            call(
                "TensorListSetItem",
                index=_indices(rng, 1, len(model) + 3 * grows).reshape(()),
                item=program.value(dtype, shape),
                resize_if_index_out_of_bounds=grows,
            )
        case "Resize":
            call("TensorListResize", size=_int32(rng.randrange(len(model) + 3)))
        case "Scatter":
            call(
                "TensorListScatterIntoExistingList",
                tensor=program.value(dtype, (count, *shape)),
                indices=_indices(rng, count, len(model) + rng.randrange(3)),
            )
        case "Batch":
            rows = program.value(dtype, (len(batch), *shape))
            program.call("TensorListPushBackBatch", input_handles={"stack": batch}, tensor=rows)
        case "ConcatLists":
            pairs = [(handle, rng.choice(alike)), ({"stack": batch}, {"stack": batch[::-1]})]
            a, b = rng.choice(pairs)
            program.call("TensorListConcatLists", input_a=a, input_b=b, element_dtype=dtype)


def _read(program: Program, handle: Handle) -> None:
    rng, model = program.rng, handle.model
    shape = _fitting_shape(rng, model)
    call = partial(program.call, input_handle=handle)
    read = partial(call, element_dtype=model.element_dtype.name)
    asked = _blurred(rng, shape, "int32")
    asked_in_any_dtype = asked.astype(rng.choice(_SHAPE_TYPES))
    ops = ["PopBack", "GetItem", "Stack", "Gather", "ConcatV2"]
    match rng.choice([*ops, *ops, "Concat", "Length", "ElementShape"]):
        case "PopBack":
            read("TensorListPopBack", element_shape=asked)
        case "GetItem":
            index = _indices(rng, 1, len(model)).reshape(())
            read("TensorListGetItem", index=index, element_shape=asked_in_any_dtype)
        case "Stack":
            read("TensorListStack", element_shape=asked, num_elements=rng.choice([-1, len(model)]))
        case "Gather":
            indices = _indices(rng, rng.size(), len(model))
            read("TensorListGather", indices=indices, element_shape=asked)
        case "ConcatV2":
            lengths = _indices(rng, rng.choice([0, 1, len(model)]), 3).astype(np.int64)
            read("TensorListConcatV2", element_shape=asked_in_any_dtype, leading_dims=lengths)
        case "Concat":
            read("TensorListConcat", element_shape=asked.tolist() if asked.ndim else None)
        case "Length":
            call("TensorListLength")
        case "ElementShape":
            call("TensorListElementShape", shape_type=rng.choice(_SHAPE_TYPES))


def _fitting_shape(rng: RandomValues, model: List) -> Shape:
    """Usually pick the shape of an element that is set, so that the list can be stacked."""
    if model.elements and rng.chance(0.8):
        return tuple(rng.choice(list(model.elements.values())).shape)
    if model.element_shape is None:
        return rng.shape()
    return tuple(rng.size() if size is None else size for size in model.element_shape)


def _blurred(rng: RandomValues, shape: Shape, dtype: str) -> Array:
    """An element shape that `shape` fits, with its rank or some sizes left open."""
    sizes = [-1 if rng.chance(0.35) else size for size in shape]
    return np.array(-1 if rng.chance(0.3) else sizes, dtype)


def _indices(rng: RandomValues, count: int, length: int) -> Array:
    return np.array([rng.randrange(max(length, 1)) for _ in range(count)], np.int32)


def _int32(number: int) -> Array:
    return np.array(number, np.int32)
