"""Compares what a backend gave with what a step states."""

import json
import re
from collections import Counter
from typing import Any, NamedTuple

from mapkit._base import dtypes
from mapkit.harness.display import (
    show_difference,
    show_error,
    show_origin,
    show_outputs,
    show_tensor,
    show_type,
)
from mapkit.harness.scope import Scope
from mapkit.harness.tensors import (
    MOST_ELEMENTS,
    Json,
    decode_tensor,
    encode_tensor,
    header_of,
    is_data,
    normalised,
    row_of,
)
from mapkit.harness.tolerance import snap_outputs, snap_tensor

_DTYPE_NAMES = "|".join([*dtypes.DECLARED, "float", "double", "half", r"b?[fiu](?:8|16|32|64)"])
_NUMBER = r"(?<![a-z\d])(0x[\da-f]+|-?\d+)"
_LONGEST_CAUSE = 1000
# The parts of a message that vary between cases that fail for one cause.
_PARTICULARS = re.compile(rf"(?i)\[[-\d,? ]*\]|\b(DT_)?({_DTYPE_NAMES})\b|{_NUMBER}")


class Failure(NamedTuple):
    outcome: str  # one of cases.OUTCOMES, "other_message", or "invalid" for a broken interface
    text: str
    cause: str = ""  # a few words, which failures of one fault are likely to share


class Strictness(NamedTuple):
    messages: str = "all"  # to compare: "all", "tensorflow" for those worded as there, or "none"
    errors: str = "class"  # or "any", which takes an error of any class and message


def in_general(message: str) -> str:
    """A message on one line, without its numbers, shapes and dtypes.

    All its lines count, since some runtimes start every error with the same one.
    """
    text = _PARTICULARS.sub("*", " ".join(message.split()))
    half = _LONGEST_CAUSE // 2
    return text if len(text) <= _LONGEST_CAUSE else f"{text[:half]} ... {text[-half:]}"


def broken_interface(error: Exception) -> Failure:
    """The failure for an error that is raised while the harness reads what the backend returned."""
    text = f"the backend breaks the interface: {show_error(error)}"
    return Failure("invalid", text + show_origin(error), in_general(text))


def compare_error(
    step: Json, error: Exception, scope: Scope, strictness: Strictness
) -> Failure | None:
    expected, got = step.get("error"), scope.abstract(show_error(error))
    if not expected:
        return _mismatch("refuses", _wanted(step), got + show_origin(error), in_general(got))
    if strictness.errors == "any":
        return None
    if (name := type(error).__name__) != expected["class"]:
        cause = f"{name} in place of {expected['class']}"
        return _mismatch("other_error", _wanted(step), got + show_origin(error), cause)
    if strictness.messages in ("all", expected.get("wording")) and got != _wanted(step):
        return _mismatch("other_message", _wanted(step), got, f"{step['op']} gives another message")
    return None


def compare_outputs(step: Json, outputs: list[Any]) -> Failure | None:
    outcome, cause = "accepts", f"{step['op']} gives no error"
    if "error" not in step:
        outcome, cause = "other_result", f"{step['op']} gives another shape"
    for each in (each for each in outputs if is_data(each) and each.size > MOST_ELEMENTS):
        got = f"a tensor of shape {list(each.shape)}, which is more than a case can hold"
        return _mismatch(outcome, _wanted(step), got, cause)
    stated, described = _stated(step), describe_outputs(outputs)
    is_unordered = step.get("unordered", False)
    snapped = snap_outputs(described, stated, is_unordered)
    if "error" not in step:
        if same_outputs(snapped, stated, is_unordered):
            return None
        cause = f"{step['op']} gives {_kind_of_difference(stated, described)}"
    got = show_outputs(described, outputs) + _first_difference(stated, snapped, is_unordered)
    return _mismatch(outcome, _wanted(step), got, cause)


def _stated(step: Json) -> list[Json]:
    outputs = step.get("outputs", ())
    return [{"tensor": normalised(x["tensor"])} if "tensor" in x else x for x in outputs]


def _wanted(step: Json) -> str:
    error = step.get("error")
    return f"{error['class']}: {error['message']}" if error else show_outputs(_stated(step))


def _kind_of_difference(wanted: list[Json], got: list[Json]) -> str:
    first, second = _headers(wanted), _headers(got)
    if first == second:
        return "other values"
    has_dtypes = [x and x[0] for x in first] == [x and x[0] for x in second]
    return "another shape" if has_dtypes else "other dtypes or outputs"


def compare_gradient(wanted: Json, gradient: Any) -> Failure | None:
    """Compare by value, since a gradient of zero may have either sign."""
    if not is_data(gradient):
        return _mismatch("other_result", show_tensor(wanted), f"a {show_type(gradient)}")
    got = encode_tensor(gradient)
    snapped = snap_tensor(got, wanted)
    if all(snapped[key] == wanted[key] for key in snapped):
        return None
    difference = show_difference("it", wanted, snapped, lambda item: item)
    return _mismatch("other_result", show_tensor(wanted), show_tensor(got) + difference)


def compare_rows(wanted: Json, pair: Any) -> Failure | None:
    """Compare by key, in any order. A row of zeros counts as no row."""

    def listed(keys: Any, values: Any) -> tuple[str, list[Any]]:
        rows = zip(encode_tensor(keys)["data"], values.tolist(), strict=True)
        return values.dtype.name, sorted(((key, row) for key, row in rows if any(row)), key=repr)

    expected = listed(decode_tensor(wanted["keys"]), decode_tensor(wanted["values"]))
    got = (expected[0], []) if pair is None else listed(*pair)
    if got == expected:
        return None
    return _mismatch("other_result", f"{expected[0]} {expected[1]}", f"{got[0]} {got[1]}")


def _mismatch(outcome: str, wanted: str, got: str, cause: str = "a gradient differs") -> Failure:
    return Failure(outcome, f"\n  expected {wanted}\n  got      {got}", cause)


def _first_difference(wanted: list[Json], got: list[Json], is_unordered: bool) -> str:
    if is_unordered:
        if _headers(wanted) != _headers(got):
            return ""
        unused = Counter(_rows(got))
        for index, row in enumerate(_rows(wanted)):
            unused[row] -= 1
            if unused[row] < 0:
                return f"\n  nothing matches the expected row {index}: {row}"
    return "".join(
        show_difference(f"output {position}", one["tensor"], other["tensor"], json.dumps)
        for position, (one, other) in enumerate(zip(wanted, got, strict=False))
        if "tensor" in one and "tensor" in other
    )


def describe_outputs(outputs: list[Any]) -> list[Json]:
    return [
        {"tensor": encode_tensor(each)} if is_data(each) else {"handle": True} for each in outputs
    ]


def describe_step(outputs: list[Any]) -> Json:
    """The `outputs`, and any `handle_shape`, of a step that gives these outputs."""
    shapes = [getattr(each, "shape", ()) for each in outputs if not is_data(each)]
    step: Json = {"outputs": describe_outputs(outputs)}
    for shape in filter(None, shapes):
        step["handle_shape"] = list(shape)
    return step


def same_outputs(got: list[Json], wanted: list[Json], is_unordered: bool) -> bool:
    """Compare exactly. The comparison is of JSON text, which tells -0.0 from 0.0."""
    if _headers(got) != _headers(wanted):
        return False
    if is_unordered:
        return sorted(_rows(got)) == sorted(_rows(wanted))
    first, second = ([x["tensor"]["data"] for x in each if "tensor" in x] for each in (got, wanted))
    return json.dumps(first) == json.dumps(second)


def _headers(outputs: list[Json]) -> list[tuple[str, list[int]] | None]:
    tensors = [each.get("tensor") for each in outputs]
    return [header_of(tensor) if tensor else None for tensor in tensors]


def _rows(outputs: list[Json]) -> list[str]:
    """Row i of every output but the handles, joined, for each i."""
    tensors = [each["tensor"] for each in outputs if "tensor" in each]
    columns = [[row_of(tensor, row) for row in range(tensor["shape"][0])] for tensor in tensors]
    return [json.dumps(row) for row in zip(*columns, strict=True)]
