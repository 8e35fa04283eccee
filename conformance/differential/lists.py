"""Random calls of the list ops."""

from functools import partial

import numpy as np

from conformance.differential.program import Handle, Program
from conformance.differential.random_values import Dice, Shape
from mapkit._base.dtypes import Array
from mapkit.harness.reference.lists import List

_SHAPE_TYPES = ["int32", "int64"]


def add_call(program: Program) -> None:
    handle = program.pick(List)
    if handle is None or program.dice.chance(0.1):
        _create(program)
    elif program.dice.chance(0.45):
        _update(program, handle)
    else:
        _read(program, handle)


def _create(program: Program) -> None:
    dice = program.dice
    dtype, shape = ("variant", ()) if dice.chance(0.08) else (dice.value_dtype(), dice.shape())
    count = dice.randrange(5)
    rows, indices = program.value(dtype, (count, *shape)), _indices(dice, count, 5)
    op = dice.choice(["Empty", "Reserve", "FromTensor", "Scatter", "ScatterV2", "Split"])
    lengths = np.bincount(_indices(dice, count, 3), minlength=dice.size()).astype(np.int64)
    if op == "Split":
        shape = (dice.choice([-1, -1, *lengths[:1]]), *shape)
    call = partial(program.call, element_shape=_blurred(dice, shape, dice.choice(_SHAPE_TYPES)))
    match op:
        case "Empty":
            limit = _int32(dice.choice([-1, count]))
            call("EmptyTensorList", max_num_elements=limit, element_dtype=dtype)
        case "Reserve":
            call("TensorListReserve", num_elements=_int32(count), element_dtype=dtype)
        case "FromTensor":
            call("TensorListFromTensor", tensor=rows)
        case "Scatter":
            call("TensorListScatter", tensor=rows, indices=indices)
        case "ScatterV2":
            length = _int32(dice.choice([-1, 4, 5, 6]))
            call("TensorListScatterV2", tensor=rows, indices=indices, num_elements=length)
        case "Split":
            call("TensorListSplit", tensor=rows, lengths=lengths)


def _update(program: Program, handle: Handle) -> None:
    dice, model = program.dice, handle.model
    dtype, shape, count = model.element_dtype.name, _fitting_shape(dice, model), dice.size()
    call = partial(program.call, input_handle=handle)
    alike = [
        each.argument
        for each in program.handles(List)
        if each.model.element_dtype == model.element_dtype
    ]
    batch = [handle.argument, *dice.choices(alike, k=dice.randrange(3))]
    match dice.choice([*["PushBack", "SetItem"] * 2, "Resize", "Scatter", "Batch", "ConcatLists"]):
        case "PushBack":
            call("TensorListPushBack", tensor=program.value(dtype, shape))
        case "SetItem":
            grows = dice.chance(0.4)
            call(
                "TensorListSetItem",
                index=_indices(dice, 1, len(model) + 3 * grows).reshape(()),
                item=program.value(dtype, shape),
                resize_if_index_out_of_bounds=grows,
            )
        case "Resize":
            call("TensorListResize", size=_int32(dice.randrange(len(model) + 3)))
        case "Scatter":
            call(
                "TensorListScatterIntoExistingList",
                tensor=program.value(dtype, (count, *shape)),
                indices=_indices(dice, count, len(model) + dice.randrange(3)),
            )
        case "Batch":
            rows = program.value(dtype, (len(batch), *shape))
            program.call("TensorListPushBackBatch", input_handles={"stack": batch}, tensor=rows)
        case "ConcatLists":
            pairs = [(handle, dice.choice(alike)), ({"stack": batch}, {"stack": batch[::-1]})]
            a, b = dice.choice(pairs)
            program.call("TensorListConcatLists", input_a=a, input_b=b, element_dtype=dtype)


def _read(program: Program, handle: Handle) -> None:
    dice, model = program.dice, handle.model
    shape = _fitting_shape(dice, model)
    call = partial(program.call, input_handle=handle)
    read = partial(call, element_dtype=model.element_dtype.name)
    asked = _blurred(dice, shape, "int32")
    asked_in_any_dtype = asked.astype(dice.choice(_SHAPE_TYPES))
    ops = ["PopBack", "GetItem", "Stack", "Gather", "ConcatV2"]
    match dice.choice([*ops, *ops, "Concat", "Length", "ElementShape"]):
        case "PopBack":
            read("TensorListPopBack", element_shape=asked)
        case "GetItem":
            index = _indices(dice, 1, len(model)).reshape(())
            read("TensorListGetItem", index=index, element_shape=asked_in_any_dtype)
        case "Stack":
            read("TensorListStack", element_shape=asked, num_elements=dice.choice([-1, len(model)]))
        case "Gather":
            indices = _indices(dice, dice.size(), len(model))
            read("TensorListGather", indices=indices, element_shape=asked)
        case "ConcatV2":
            lengths = _indices(dice, dice.choice([0, 1, len(model)]), 3).astype(np.int64)
            read("TensorListConcatV2", element_shape=asked_in_any_dtype, leading_dims=lengths)
        case "Concat":
            read("TensorListConcat", element_shape=asked.tolist() if asked.ndim else None)
        case "Length":
            call("TensorListLength")
        case "ElementShape":
            call("TensorListElementShape", shape_type=dice.choice(_SHAPE_TYPES))


def _fitting_shape(dice: Dice, model: List) -> Shape:
    """Mostly that of a set element, so that the list can be stacked."""
    if model.elements and dice.chance(0.8):
        return tuple(dice.choice(list(model.elements.values())).shape)
    if model.element_shape is None:
        return dice.shape()
    return tuple(dice.size() if size is None else size for size in model.element_shape)


def _blurred(dice: Dice, shape: Shape, dtype: str) -> Array:
    """An element shape that `shape` fits, with its rank or some sizes left open."""
    sizes = [-1 if dice.chance(0.35) else size for size in shape]
    return np.array(-1 if dice.chance(0.3) else sizes, dtype)


def _indices(dice: Dice, count: int, length: int) -> Array:
    return np.array([dice.randrange(max(length, 1)) for _ in range(count)], np.int32)


def _int32(number: int) -> Array:
    return np.array(number, np.int32)
