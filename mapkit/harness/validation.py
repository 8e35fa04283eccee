"""Checks the steps of a case, so that a fault in the file is never blamed on a backend.

This refuses all that conformance/schema.json does, and more. Each ValueError names its field.
"""

import math
import re
import sys
from collections.abc import Collection
from typing import Any

import numpy as np

from mapkit._base import dtypes
from mapkit.harness.scope import flat_arguments
from mapkit.harness.steps import loops_of
from mapkit.harness.tensors import MOST_ELEMENTS, Json, check_size, decode_tensor

_TYPES = {
    dict: "an object",
    list: "a list",
    str: "a string",
    bool: "true or false",
    int: "an integer",
}
_ITEMS = {  # by NumPy's kind of dtype
    "b": "true or false",
    "i": "an integer",
    "u": "an integer",
    "f": 'a number, "nan", "inf" or "-inf"',
    "c": "[real, imaginary]",
    "O": "a string of characters up to U+00FF",
}
_DATA_DTYPES = [name for name in dtypes.DECLARED if name not in ("variant", "resource")]
_STEP = {
    "outputs": list,
    "error": dict,
    "unordered": bool,
    "handle_shape": list,
    "weights": list,
    "gradients": dict,
    "row_gradients": dict,
    "loop": dict,
}
_LONGEST_FILE_NAME = 255
_LARGEST_FILE = 1 << 27
_TOO_LARGE_FOR_BFLOAT16 = 2.0**128 - 2.0**119  # the least that rounds to infinity
_MOST_AXES = 32  # not all of NumPy takes more


def require(holds: object, field: str, need: str, value: Any) -> None:
    if not holds:
        raise ValueError(f"{field} must be {need}, not {value!r:.60}")


def check_choice(value: Any, field: str, choices: Collection[str]) -> None:
    if not (isinstance(value, str) and value in choices):
        require(False, field, f"one of {', '.join(choices)}", value)


def check_object(
    value: Any, field: str, required: dict[str, type], optional: dict[str, type]
) -> None:
    require(isinstance(value, dict), field, "an object", value)
    types = required | optional
    for key in value:
        if key not in types:
            raise ValueError(f"{field} has the unknown key {key!r}: use {', '.join(types)}")
        require(type(value[key]) is types[key], f"{key} of {field}", _TYPES[types[key]], value[key])
    for key in required:
        if key not in value:
            raise ValueError(f"{field} needs the key {key!r}, with {_TYPES[required[key]]}")


def check_steps(steps: list[Any]) -> None:
    require(steps, "steps", "a list of one or more", steps)
    earlier: list[Json] = []
    for number, step in enumerate(steps, 1):
        try:
            _check_step(step, earlier)
        except ValueError as error:
            raise ValueError(f"step {number}: {error}") from None
        earlier.append(step)
    if len({"gradients" in step for step in steps}) > 1:
        raise ValueError("only some of its steps have gradients")
    loops_of(steps)


def _check_step(step: Any, earlier: list[Json]) -> None:
    check_object(step, "the step", {"op": str, "arguments": dict}, _STEP)
    for name, argument in step["arguments"].items():
        check_argument(argument, f"arguments.{name}", earlier)
    if ("error" in step) == ("outputs" in step):
        raise ValueError("it needs either outputs or an error")
    if "error" in step:
        texts: dict[str, type] = {"constraint": str, "class": str, "message": str}
        check_object(step["error"], "error", texts, {"wording": str})
        wording = step["error"].get("wording", "mapkit")
        check_choice(wording, "error.wording", ("tensorflow", "mapkit"))
    outputs = step.get("outputs", [])
    for position, output in enumerate(outputs):
        match output:
            case {"tensor": tensor} if len(output) == 1:
                check_tensor(tensor, f"outputs[{position}].tensor")
            case {"handle": True} if len(output) == 1:
                pass
            case _:
                require(False, f"outputs[{position}]", '{"tensor": T} or {"handle": true}', output)
    _check_sizes(step.get("handle_shape", []), "handle_shape")
    if step.get("unordered"):
        rows = {tuple(each["tensor"]["shape"][:1]) for each in outputs if "tensor" in each}
        if len(rows) != 1 or () in rows:
            raise ValueError("unordered needs output tensors, with equally many rows")
        [(count,)] = rows  # empty rows hold no data, so nothing else limits their number
        require(count <= MOST_ELEMENTS, "unordered rows", f"at most {MOST_ELEMENTS}", count)
    if "gradients" in step or "weights" in step:
        _check_gradients(step)
    if "loop" in step:
        check_object(step["loop"], "loop", {"length": int, "count": int}, {})
    if "row_gradients" in step:
        _check_row_gradients(step)


def _check_row_gradients(step: Json) -> None:
    if "gradients" not in step or step["outputs"] != [{"handle": True}]:
        raise ValueError("row_gradients needs gradients, and one output, which is a handle")
    rows = step["row_gradients"]
    check_object(rows, "row_gradients", {"keys": dict, "values": dict}, {})
    for name, tensor in rows.items():
        check_tensor(tensor, f"row_gradients.{name}")
        if "tolerance" in tensor:
            raise ValueError("row_gradients are exact, and take no tolerance")
    keys, values = rows["keys"]["shape"], rows["values"]["shape"]
    if len(values) != 2 or keys != values[:1]:
        raise ValueError("row_gradients needs a vector of keys, and a row of values for each")


def _check_gradients(step: Json) -> None:
    if not {"gradients", "weights", "outputs"} <= step.keys():
        raise ValueError("gradients, weights and outputs must come together")
    if len(step["weights"]) != len(step["outputs"]):
        raise ValueError("it needs one weight for each output")
    for name, gradient in step["gradients"].items():
        _check_like(gradient, f"gradients.{name}", flat_arguments(step).get(name, {}), "argument")
    for position, weight in enumerate(step["weights"]):
        if weight is not None:
            _check_like(weight, f"weights[{position}]", step["outputs"][position], "output")


def _check_like(tensor: Any, field: str, owner: Json, role: str) -> None:
    check_tensor(tensor, field)
    if "tensor" not in owner:
        raise ValueError(f"{field} needs an {role} that is a tensor")
    for key in ("dtype", "shape"):
        wanted = owner["tensor"][key]
        require(tensor[key] == wanted, f"{field}.{key}", f"its {role}'s, {wanted}", tensor[key])


def check_argument(argument: Any, field: str, earlier: list[Json]) -> None:
    require(isinstance(argument, dict), field, "an object", argument)
    if "file" in argument:
        return _check_file(argument, field)
    require(len(argument) == 1, field, "an object with one key", argument)
    [(kind, value)] = argument.items()
    field = f"{field}.{kind}"
    match kind:
        case "tensor":
            check_tensor(value, field)
        case "output":
            _check_sizes(value, field)
            require(len(value) == 2, field, "[step, output]", value)
            if value[0] >= len(earlier) or value[1] >= len(earlier[value[0]].get("outputs", ())):
                raise ValueError(f"{field}: no earlier step has the output {value}")
        case "element":
            is_pair = isinstance(value, list) and len(value) == 2
            require(is_pair and _is_size(value[1]), field, "[handles, index]", value)
            shape = _check_handles(value[0], f"{field}[0]", earlier)
            need = "a stack, or an output with a handle_shape of one size"
            require(len(shape) == 1, f"{field}[0]", need, value[0])
            require(value[1] < shape[0], f"{field}[1]", f"below {shape[0]}", value[1])
        case "stack":
            require(isinstance(value, list) and value, field, "a list of one or more", value)
            for position, part in enumerate(value):
                _check_handles(part, f"{field}[{position}]", earlier)
        case "list":
            require(isinstance(value, list), field, "a list", value)
            for position, item in enumerate(value):
                check_argument(item, f"{field}[{position}]", earlier)
                is_tensor = not item.keys().isdisjoint(
                    ["tensor", "output", "element", "stack", "file"]
                )
                require(is_tensor, f"{field}[{position}]", "a tensor or a handle", item)
        case "dtype":
            check_choice(value, field, dtypes.DECLARED)
        case "int" | "float" | "bool":
            require(_is_item(value, kind[0]), field, _ITEMS[kind[0]], value)
        case "ints":
            holds = isinstance(value, list) and all(_is_item(item, "i") for item in value)
            require(holds, field, "a list of integers", value)
        case "string":
            require(isinstance(value, str), field, "a string", value)
        case "shape":
            _check_sizes([] if value is None else value, field, least=-1)
        case _:
            raise ValueError(f"{field} is an unknown kind of argument")


def _check_handles(argument: Any, field: str, earlier: list[Json]) -> list[int]:
    """The shape of the handles that the argument holds."""
    check_argument(argument, field, earlier)
    match argument:
        case {"stack": parts}:
            return [len(parts)]
        case {"output": [step, position]} if "handle" in earlier[step]["outputs"][position]:
            return list(earlier[step].get("handle_shape", ()))
    require("element" in argument, field, "a handle, or a vector of them", argument)
    return []


def _check_file(argument: Json, field: str) -> None:
    check_object(argument, field, {"file": str}, {"content": str, "repeat": int})
    name, content = argument["file"], argument.get("content", "")
    require(not re.search(r"[/\0\ud800-\udfff]", name), f"{field}.file", "a bare name", name)
    require(_is_item(content, "O"), f"{field}.content", _ITEMS["O"], content)
    if "repeat" in argument:
        fits = argument["repeat"] > 0 and 0 < len(content) * argument["repeat"] <= _LARGEST_FILE
        require(fits, f"{field}.repeat", "a count that gives 1 byte to 128 MiB", argument["repeat"])
    if "content" in argument:
        is_writable = name not in ("", ".", "..") and len(name.encode()) <= _LONGEST_FILE_NAME
        require(is_writable, f"{field}.file", "a name that a file can have", name)


def check_tensor(tensor: Any, field: str) -> None:
    optional: dict[str, type] = {"strided": bool, "tolerance": dict}
    check_object(tensor, field, {"dtype": str, "shape": list, "data": list}, optional)
    name, shape, data = tensor["dtype"], tensor["shape"], tensor["data"]
    check_choice(name, f"{field}.dtype", _DATA_DTYPES)
    _check_sizes(shape, f"{field}.shape")
    require(len(shape) <= _MOST_AXES, f"{field}.shape", f"at most {_MOST_AXES} sizes", shape)
    check_size(shape)
    if len(data) != math.prod(shape):
        raise ValueError(f"{field}.data has size {len(data)}, but the shape is {shape}")
    is_bfloat16 = name == dtypes.BFLOAT16.name  # which is checked without ml_dtypes
    kind = "f" if is_bfloat16 else dtypes.kind_of(dtypes.BY_NAME[name])
    if "tolerance" in tensor:
        require(kind in "fc", f"{field}.dtype", "a float or complex dtype, for a tolerance", name)
        _check_tolerance(tensor["tolerance"], f"{field}.tolerance")
    for position, item in enumerate(data):
        if not _is_item(item, kind):
            require(False, f"{field}.data[{position}]", _ITEMS[kind], item)
    try:
        with np.errstate(over="raise"):
            array = decode_tensor({**tensor, "dtype": "float64"} if is_bfloat16 else tensor)
        if is_bfloat16 and (abs(array[np.isfinite(array)]) >= _TOO_LARGE_FOR_BFLOAT16).any():
            raise OverflowError("a finite number would become infinite")
    except (ArithmeticError, ValueError) as error:
        raise ValueError(f"{field} does not fit an array of {name}: {error}") from None


def _check_tolerance(bounds: Json, field: str) -> None:
    require(bounds.keys() == {"absolute", "relative"}, field, "absolute and relative", bounds)
    for key, bound in bounds.items():
        is_number = not isinstance(bound, str) and _is_item(bound, "f")
        require(is_number and bound >= 0, f"{field}.{key}", "a number from 0 up", bound)


def _check_sizes(sizes: Any, field: str, least: int = 0) -> None:
    holds = isinstance(sizes, list) and all(_is_size(size, least) for size in sizes)
    require(holds, field, f"a list of integers from {least} up", sizes)


def _is_size(size: Any, least: int = 0) -> bool:
    return type(size) is int and size >= least


def _is_item(item: Any, kind: str) -> bool:
    match kind, item:
        case _, bool():
            return kind == "b"
        case "i" | "u", int():
            return True
        case "i" | "u", float():
            return item.is_integer()
        case "i" | "u", str():
            return bool(re.fullmatch("-?[0-9]{1,40}", item))
        case "f", int() | float():
            return abs(item) <= sys.float_info.max  # false for the NaN that Python's JSON allows
        case "f", "nan" | "inf" | "-inf":
            return True
        case "c", [real, imaginary]:
            return _is_item(real, "f") and _is_item(imaginary, "f")
        case "O", str():
            return max(item, default="") <= "\xff"
    return False
