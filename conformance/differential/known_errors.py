"""Whether a call's error shows a difference. Each is named as in spec/tensorflow.yaml."""

from conformance.differential.calls import Call
from conformance.differential.known_text_files import CONTENT_RULES
from mapkit.harness.tensors import dtype_of

# The ops that raise ValueError for a tensor that lacks the dtype which their signature fixes.
_CONVERTING_OPS = {
    *("EmptyTensorList", "TensorListReserve", "TensorListElementShape", "TensorListConcatLists"),
    *("TensorListConcat", "TensorListConcatV2", "TensorListGather", "TensorListStack"),
    *("TensorListGetItem", "TensorListPopBack", "LookupTableExportV2"),
    *("TensorMapErase", "TensorMapLookup", "TensorMapStackKeys"),
}


def conversion_errors(call: Call) -> bool:
    """This applies even if mapkit reports another fault of the call first."""
    if call.op == "SparseCross":
        lists = call["indices"], call["shapes"]
        has_other_dtype = any(dtype_of(each).name != "int64" for items in lists for each in items)
        return has_other_dtype or len(lists[0]) != len(lists[1])
    return call.op in _CONVERTING_OPS and any(
        dtype_of(call[name]).name != dtype for name, dtype in call.input_dtypes.items()
    )


def undecodable_messages(call: Call) -> bool:
    """Programs use only one invalid byte. TensorFlow may quote a different part of a file."""
    if call.broken in (*CONTENT_RULES, "value_column") and b"\xff" in call.file_content:
        return True
    if call.op == "SparseCrossV2" and call.broken == "sep_is_scalar":  # it quotes the separator
        return any(not each.isascii() for each in call["sep"].flat)
    return "\\xff" in call.message
