"""Whether a call of a list op shows a difference. Each is named as in spec/tensorflow.yaml."""

from conformance.differential.calls import Call
from mapkit import _shapes as shapes
from mapkit.harness.reference.lists import List

_ELEMENT_SHAPE_RULES = (
    *("element_shape_rank", "scalar_element_shape", "element_sizes"),
    *("shapes_merge", "elements_merge"),
)


def scatter_gap(call: Call) -> bool:
    if call.op != "TensorListScatterIntoExistingList" or call.broken:
        return False
    (grown,) = call.outputs
    return any(i not in grown.elements for i in range(len(call["input_handle"]), len(grown)))


def unchecked_element_shape(call: Call) -> bool:
    if call.op not in ("TensorListGetItem", "TensorListPopBack"):
        return False
    if call.broken not in _ELEMENT_SHAPE_RULES:
        return False
    handle = call["input_handle"]
    indices = call["index"].flat if "index" in call.arguments else [len(handle) - 1]
    return any(index in handle.elements for index in indices)


def index_rank(call: Call) -> bool:
    if call.op == "TensorListGetItem" and isinstance(call["input_handle"], List):
        # TensorFlow meets the index before the element shape.
        return call.broken in ("index_is_scalar", *_ELEMENT_SHAPE_RULES) and call["index"].ndim > 0
    if call.broken != "indices_are_vector" or call.op == "TensorListScatterIntoExistingList":
        return False
    return call.op == "TensorListGather" or call["indices"].size == len(call["tensor"])


def empty_gather_range(call: Call) -> bool:
    if call.op != "TensorListGather":
        return False
    if call.broken not in ("indices_not_negative", "indices_in_range"):
        return False
    shape = call["input_handle"].element_shape
    return shapes.is_fully_known(shape) and 0 in shape


def leading_dims_first(call: Call) -> bool:
    if call.op != "TensorListConcatV2" or call.broken:
        return False
    elements = call["input_handle"].elements
    pairs = enumerate(zip(call["leading_dims"], call.outputs[1], strict=False))
    return any(given != used and index not in elements for index, (given, used) in pairs)


def concat_v1_garbage(call: Call) -> bool:
    rules = "elements_have_rows", "elements_merge"
    if call.op != "TensorListConcat" or call.broken not in rules:
        return False
    handle = call["input_handle"]
    is_unchecked = shapes.is_fully_known(handle.element_shape) or len(handle) == 0
    return is_unchecked and _asks_for_known_rows(call)


def concat_v1(call: Call) -> bool:
    if call.op != "TensorListConcat" or call.broken:
        return False
    handle = call["input_handle"]
    needs_own_shape = shapes.is_fully_known(handle.element_shape) or len(handle) == 0
    if needs_own_shape and not _asks_for_known_rows(call):
        return True
    # An unset element can only take the one length that the set elements share.
    has_one_length = bool(handle.elements) and len(set(call.outputs[1].tolist())) == 1
    return len(handle.elements) < len(handle) and (needs_own_shape or not has_one_length)


def unset_variants(call: Call) -> bool:
    return call.broken == "has_zeros"


def _asks_for_known_rows(call: Call) -> bool:
    return bool(call["element_shape"]) and -1 not in call["element_shape"][1:]
