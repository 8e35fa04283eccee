"""Holds each op that TensorFlow also has to its definition in TensorFlow's op registry.

`python -m conformance.registry` compares the spec with the installed TensorFlow, and exits with 1
on a difference. `--record` also rewrites the copy of the definitions that the tests use.
"""

import argparse
import ast
import importlib
import inspect
import json
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from mapkit._base import dtypes
from mapkit._base.paths import ProjectPaths
from mapkit._spec.loader import load_spec
from mapkit._spec.model import Attr, Input, Op, Spec
from mapkit.codegen.marks import Comparison
from mapkit.harness.tensors import Json

RECORD = Path(__file__).with_name("registry.json")
_ATTR_TYPES = {"type": "dtype", "list(int)": "ints"}  # where the spec has another word


def definition(name: str) -> Json:
    """An op's signature, and the dtypes that it has a CPU kernel for."""
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    tf = importlib.import_module("tensorflow")
    registry, kernels = (
        importlib.import_module(f"tensorflow.python.framework.{module}")
        for module in ("op_def_registry", "kernels")
    )
    op = registry.get(name)
    parameters = inspect.signature(getattr(tf.raw_ops, name)).parameters

    def argument(each: Any) -> list[Any]:
        if each.type_list_attr:
            attr = next(attr for attr in op.attr if attr.name == each.type_list_attr)
            allowed = sorted(tf.as_dtype(kind).name for kind in attr.allowed_values.list.type)
            return [each.name, " or ".join(allowed), True]
        return [each.name, each.type_attr or tf.as_dtype(each.type).name, bool(each.number_attr)]

    def runnable(attr: Any) -> list[str]:
        declared = {tf.as_dtype(each).name for each in attr.allowed_values.list.type}
        found: set[str] = set()
        for kernel in kernels.get_registered_kernels_for_op(name).kernel:
            if kernel.device_type == "CPU":
                own = [each for each in kernel.constraint if each.name == attr.name]
                names = {tf.as_dtype(t).name for each in own for t in each.allowed_values.list.type}
                takes_any = "table_handle" not in parameters  # or else the table decides
                found |= names or set(dtypes.DECLARED if takes_any else ())
        return sorted(found & (declared or found))

    def attribute(attr: Any) -> Json:
        described: Json = {"type": _ATTR_TYPES.get(attr.type, attr.type)}
        if attr.type == "type":
            return described | {"dtypes": runnable(attr)}
        if attr.HasField("default_value"):
            described["default"] = parameters[attr.name].default
        return described

    return {
        "parameters": list(parameters),
        "inputs": list(map(argument, op.input_arg)),
        "outputs": list(map(argument, op.output_arg)),
        "attrs": {attr.name: attribute(attr) for attr in op.attr},
    }


def differences(op: Op, spec: Spec, theirs: Json, excused: set[str]) -> Iterator[str]:
    """mapkit may take more dtypes than TensorFlow has kernels for."""

    def compare(what: str, own: object, other: object) -> Iterator[str]:
        if own != other:
            yield f"{op.name}: {what}: mapkit has {own}, and TensorFlow {other}"

    # An inferred attr is no argument, so its name does not matter: it takes TensorFlow's.
    pairs = zip(op.inputs, theirs["inputs"], strict=False)
    renamed = {each.binds: other[1] for each, other in pairs if other[1] in theirs["attrs"]}
    renamed.pop(None, None)

    def dtype_name(rule: ast.expr | None, bound: str | None = None) -> str:
        name = bound or ast.unparse(rule or ast.Name(""))
        return str(renamed.get(name, name))

    def input_dtype(each: Input) -> str:
        mixed = sorted(dtype.name for dtype in spec.dtype_sets.get(each.allowed or "", ()))
        return " or ".join(mixed) or dtype_name(each.convert_to, each.binds)

    inputs = [[x.name, input_dtype(x), x.is_list] for x in op.inputs]
    outputs = [[x.name, dtype_name(x.dtype), bool(x.count)] for x in op.outputs]
    yield from compare("parameters", [*op.parameters, "name"], theirs["parameters"])
    yield from compare("inputs", inputs, theirs["inputs"])
    yield from compare("outputs", outputs, theirs["outputs"])
    for attr in (each for each in op.attrs if each.name in theirs["attrs"]):
        other = theirs["attrs"][attr.name]
        yield from compare(f"the type of {attr.name}", attr.type, other["type"])
        yield from compare(f"the default of {attr.name}", _default(attr), other.get("default", ...))
    for name, members in op.varied.items():
        own = {dtype.name for dtype in spec.dtype_sets[members]}
        other = theirs["attrs"].get(renamed.get(name, name), {}).get("dtypes", ())
        for lacking in sorted(set(other) & set(dtypes.DECLARED) - own - excused):
            yield f"{op.name}: {name} lacks {lacking}"


def _default(attr: Attr) -> object:
    return ... if attr.is_required else attr.default


def unlisted_dtypes(definitions: Json, guide: str) -> list[str]:
    """The dtypes of TensorFlow's kernels that mapkit lacks and its porting guide does not name."""
    attrs = [attr for each in definitions.values() for attr in each["attrs"].values()]
    theirs = {name for attr in attrs for name in attr.get("dtypes", ())}
    return sorted(name for name in theirs - set(dtypes.DECLARED) if f"`{name}`" not in guide)


def all_differences(definitions: Json) -> list[str]:
    folder = ProjectPaths.of_this_package().spec
    spec, comparison = load_spec(folder), Comparison(folder)
    found: list[str] = []
    for name in sorted(comparison.ops):
        excused = {"variant", "resource"} if name in comparison.fewer_handles else set()
        found += differences(spec.ops[name], spec, definitions[name], excused)
    unlisted = unlisted_dtypes(definitions, comparison.guide)
    return found + [f"The porting guide does not name the dtype {name}" for name in unlisted]


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m conformance.registry", description=__doc__)
    parser.add_argument("--record", action="store_true", help=f"rewrite {RECORD.name}")
    is_recording = parser.parse_args().record
    names = sorted(Comparison(ProjectPaths.of_this_package().spec).ops)
    definitions = {name: definition(name) for name in names}
    if is_recording:
        lines = (f"{json.dumps(name)}: {json.dumps(each)}" for name, each in definitions.items())
        RECORD.write_text("{\n" + ",\n".join(lines) + "\n}\n")
    found = all_differences(definitions)
    print(*found, f"{len(names)} ops, {len(found)} differences", sep="\n")
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
