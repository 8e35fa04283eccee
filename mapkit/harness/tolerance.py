"""Applies the `tolerance` of an expected tensor, so that the comparison itself can be exact."""

import json

import numpy as np

from mapkit._base.dtypes import Array
from mapkit.harness.tensors import Json, decode_tensor, header_of, row_of


def snap_tensor(got: Json, wanted: Json) -> Json:
    """`got`, with the expected element in place of each one that is within the tolerance of it."""
    if "tolerance" not in wanted or header_of(got) != header_of(wanted):
        return got
    bounds = wanted["tolerance"]
    with np.errstate(all="ignore"):  # NaN and the infinities are close to nothing
        is_close = np.isclose(
            as_numbers(got), as_numbers(wanted), bounds["relative"], bounds["absolute"]
        )
    items = zip(is_close, wanted["data"], got["data"], strict=True)
    return {**got, "data": [expected if close else item for close, expected, item in items]}


def snap_outputs(got: list[Json], wanted: list[Json], is_unordered: bool) -> list[Json]:
    """`snap_tensor` for a step's outputs. Unordered rows are first put in the expected order."""
    theirs, ours = _tensors(got), _tensors(wanted)
    if not any("tolerance" in each for each in ours):
        return got
    if list(map(header_of, theirs)) != list(map(header_of, ours)):
        return got
    if is_unordered:
        are_exact = ["tolerance" not in each for each in ours]
        order = _sorted_rows(theirs, are_exact)[np.argsort(_sorted_rows(ours, are_exact))]
        theirs = [
            {**each, "data": [x for row in order for x in row_of(each, row)]} for each in theirs
        ]
    snapped = map(snap_tensor, theirs, ours)
    return [{"tensor": next(snapped)} if "tensor" in each else each for each in got]


def _tensors(outputs: list[Json]) -> list[Json]:
    return [each["tensor"] for each in outputs if "tensor" in each]


def as_numbers(tensor: Json) -> Array:
    """The elements as a vector, in a dtype in which their differences do not overflow."""
    widest = "complex128" if tensor["dtype"].startswith("complex") else "float64"
    return decode_tensor({"dtype": widest, "shape": [len(tensor["data"])], "data": tensor["data"]})


def _sorted_rows(tensors: list[Json], are_exact: list[bool]) -> Array:
    """The row numbers, in order of the exact tensors, such as keys, and then of the others."""

    def key(row: int) -> tuple[str, list[float]]:
        exact, rounded = [], []
        for tensor, is_exact in zip(tensors, are_exact, strict=True):
            items = row_of(tensor, row)
            if is_exact:
                exact.append(items)
            else:
                rounded += as_numbers({**tensor, "data": items}).real.tolist()
        return json.dumps(exact), np.nan_to_num(rounded).tolist()

    return np.array(sorted(range(tensors[0]["shape"][0]), key=key), np.int64)
