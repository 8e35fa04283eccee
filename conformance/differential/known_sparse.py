"""Whether a sparse slice shows a difference. Each is named as in spec/tensorflow.yaml."""

from conformance.differential.calls import Call


def slice_negative_size(call: Call) -> bool:
    if call.op != "SparseSlice" or call.broken != "size_not_negative":
        return False
    ends_inside = call["start"] + call["size"] < call["shape"]
    return not (ends_inside & (call["size"] < 0)).any()
