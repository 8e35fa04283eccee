"""Whether a sparse op shows a difference. Each is named as in spec/tensorflow.yaml."""

import itertools
import re

import numpy as np

from conformance.differential.calls import Call
from mapkit._base.dtypes import Array, kind_of


def slice_negative_size(call: Call) -> bool:
    if call.op != "SparseSlice" or call.broken != "size_not_negative":
        return False
    ends_inside = call["start"] + call["size"] < call["shape"]
    return not (ends_inside & (call["size"] < 0)).any()


def sparse_bounds(call: Call) -> bool:
    takes_any_size = call.op in ("SparseReorder", "SparseFillEmptyRows", "SparseAdd")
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


def _ascends(indices: Array) -> bool:
    rows = indices.tolist()
    return all(first < second for first, second in itertools.pairwise(rows))


def unsorted_terms(call: Call) -> bool:
    if call.op not in ("SparseAdd", "SparseAddGrad") or call.broken:
        return False
    names = [name for name in call.arguments if name.endswith("_indices")]
    if not all(_ascends(call[name]) for name in names):
        return True
    if call.op == "SparseAdd":
        return False
    # TensorFlow's walk also stalls at an entry of the sum that neither term has.
    known = call["a_indices"].tolist() + call["b_indices"].tolist()
    return any(index not in known for index in call["sum_indices"].tolist())


def dropped_sums(call: Call) -> bool:
    if call.op != "SparseAdd" or call.broken:
        return False
    sums = call.outputs[1]
    if sums.dtype.kind == "i":
        return bool((sums == np.iinfo(sums.dtype).min).any())
    return bool((sums != sums).any() or call["thresh"] != call["thresh"])


def threshold_dtype(call: Call) -> bool:
    if call.op != "SparseAdd" or call.broken:
        return False
    return bool(call["thresh"].dtype != call["a_values"].real.dtype)


def unsorted_softmax(call: Call) -> bool:
    return call.op == "SparseSoftmax" and not call.broken and not _ascends(call["sp_indices"])


def softmax_numbers(call: Call) -> bool:
    """Only ties, and logits too far apart to share any weight, give the same bits."""
    if call.op != "SparseSoftmax" or call.broken:
        return False
    is_exact = np.isin(call.outputs[0].astype(np.float64), [0, 0.25, 0.5, 1]).all()
    return not (is_exact and np.isin(call["sp_values"], [0, 1000, 2000]).all())


def arithmetic_dtypes(call: Call) -> bool:
    if call.op == "SparseSoftmax":
        return bool(call["sp_values"].dtype.name == "bfloat16")
    if call.op not in ("SparseAdd", "SparseAddGrad"):
        return False
    values = call["a_values" if call.op == "SparseAdd" else "backprop_val_grad"]
    return bool(re.fullmatch(r"b?float16|uint\d+", values.dtype.name))


def scalar_terms(call: Call) -> bool:
    return call.op == "SparseAdd" and not call.broken and not call["a_shape"].size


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
