"""Whether a sparse op shows a difference. Each is named as in spec/tensorflow.yaml."""

import re

import numpy as np

from conformance.differential.calls import Call
from mapkit._base.dtypes import kind_of


def slice_negative_size(call: Call) -> bool:
    if call.op != "SparseSlice" or call.broken != "size_not_negative":
        return False
    ends_inside = call["start"] + call["size"] < call["shape"]
    return not (ends_inside & (call["size"] < 0)).any()


def sparse_bounds(call: Call) -> bool:
    takes_any_size = call.op in ("SparseReorder", "SparseFillEmptyRows")
    if takes_any_size and call.broken == "shape_not_negative":
        return True
    return call.broken == "in_bounds" and call.op not in ("SparseToDense", "SparseSplit")


def unchecked_empty_results(call: Call) -> bool:
    if call.op == "SparseTensorDenseMatMul" and call.broken in ("row_in_range", "column_in_range"):
        return not (call["b"].size and call["a_shape"].all())
    is_out_of_range = call.broken in ("indices_in_range", "ids_in_range", "last_id_in_range")
    count = call.arguments.get("output_dim0", call.arguments.get("dense_output_dim0"))
    return is_out_of_range and count is not None and not count


def empty_segment_gradient(call: Call) -> bool:
    is_dense_gradient = bool(re.fullmatch(r"SparseSegment\w+Grad", call.op))
    return is_dense_gradient and not call.broken and not call["indices"].size


def segment_rounding(call: Call) -> bool:
    if not call.op.startswith("SparseSegment") or call.broken:
        return False
    numbers = call["grad" if "Grad" in call.op else "data"]
    if kind_of(numbers.dtype) == "f" and np.signbit(numbers[numbers == 0]).any():
        return True
    exact = {1, 2, 4, 8} if "Mean" in call.op else {1, 4}
    sizes = np.unique(call["segment_ids"], return_counts=True)[1]
    return "Sum" not in call.op and not exact.issuperset(sizes.tolist())


def product_dtypes(call: Call) -> bool:
    if call.op != "SparseTensorDenseMatMul":
        return False
    dtype = call["a_values"].dtype
    return isinstance(dtype, np.dtype) and dtype.kind in "iu" and dtype != np.int32


def cross_crashes(call: Call) -> bool:
    if call.op != "SparseCrossHashed":
        return False
    has_integers = any(each.dtype != object and each.size for each in call["dense_inputs"])
    is_strong = call["strong_hash"].dtype == bool and bool(call["strong_hash"].any())
    return call.broken in ("one_count", "one_choice") or (is_strong and has_integers)


def cross_rows(call: Call) -> bool:
    if not call.op.startswith("SparseCross"):
        return False
    if call.broken:
        return call.broken in ("in_bounds", "shapes_not_negative")
    return any((np.diff(each[:, 0]) < 0).any() for each in call["indices"])


def cross_huge_batch(call: Call) -> bool:
    is_cross = call.op.startswith("SparseCross") and not call.broken
    return is_cross and call.outputs[2][0] > 10**6
