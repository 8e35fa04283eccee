"""Writes the generated package: a wrapper with its checks for each op, and mapkit's type stub."""

import ast
import dataclasses
import json
import re
import textwrap
from collections.abc import Iterator, Mapping

from mapkit._base.dtypes import BFLOAT16, DType
from mapkit._base.paths import Modules
from mapkit._spec.model import Attr, Constraint, Op, Output, Spec
from mapkit._spec.rules import names_in, to_python
from mapkit.codegen.docstrings import docstring
from mapkit.codegen.ownership import STAMP
from mapkit.codegen.result_types import mirrored_input, output_class
from mapkit.harness.tensors import Json

_HEADER = f"# {STAMP} from spec/{{}}. Do not edit.\n"
# mapkit's pyproject.toml exempts its generated files from these lints. A project's files say so
# themselves.
_LINTING = """\
# Lines are as long as the spec makes them, and checks keep the spec's wording.
# ruff: noqa: E501, SIM201, SIM202, SIM300, RUF005, RUF022, RUF100
# fmt: off
"""
_NARROWING = """\
# The checks narrow a kernel's arguments (to a table, say) in ways that mypy cannot follow.
# mypy: disable-error-code="union-attr, arg-type, attr-defined"
"""
_LAZY_ANNOTATIONS = "\nfrom __future__ import annotations  # for a readable help()\n"
_ANNOTATIONS = {
    "dtype": "dtypes.DTypeLike",
    "int": "SupportsIndex",
    "ints": "attrs.IntsLike",
    "float": "float",
    "bool": "bool",
    "string": "str | bytes",
    "shape": "attrs.ShapeLike",
}
# The names that a module may import from `typing`, each with the pattern of its use.
_TYPING_IMPORTS = {
    "NamedTuple": r"\(NamedTuple\)",
    "SupportsIndex": r"\bSupportsIndex\b",
    "cast": r"\bcast\(",
    "overload": r"@overload\b",
}
# Pairs of a pattern and an import. A module gets the import if its code matches the pattern.
_IMPORTS = {
    r"\b(_shapes|errors)\.": "from mapkit import {top}",
    r"\b(attrs|dtypes)\.": "from mapkit._base import {base}",
    r"\bout_of_memory\(": "from mapkit._base.messages import {message}out_of_memory",
    r"\bViolation\b": "from mapkit._base.violations import Violation",
    r"\bTensorLike\b": "from mapkit._inputs.convert import TensorLike{convert}",
    r"\bencode_tuple\(": "from mapkit._inputs.tuple_keys import encode_tuple",
    r"\bkernels\.": "from {modules.kernels} import {family} as kernels",
    r"\bif recording:": "from mapkit._native.recorder import {record}recording",
    r"\bTensor\b": "from mapkit._native.tensor import Tensor",
    r"\bTensorList\b": "from mapkit._native.tensor_list import TensorList",
    r"\bTensorMap\b": "from mapkit._native.tensor_map import TensorMap",
    r"\binferring\b": "from mapkit._tensor.inference import {infer}inferring, is_inferring",
    r"\brun_kernel\(": "from mapkit.extend._calls import {record_rule}run_kernel",
    r"\bdtype_sets\.": "from {modules.generated} import dtype_sets",
}


def emit_python(spec: Spec, examples: Mapping[str, list[Json]]) -> dict[str, str]:
    """`examples` has the steps of each op's first case, for its docstring."""
    modules = spec.modules
    families: dict[str, list[Op]] = {}
    for op in spec.ops.values():
        families.setdefault(op.family, []).append(op)
    files = {
        f"{family}.py": _module(
            family, [part for op in ops for part in _definitions(op, spec, examples)], modules
        )
        for family, ops in families.items()
    }
    exports = "__all__ = [\n" + "".join(f'    "{name}",\n' for name in sorted(spec.ops)) + "]"
    imports = [
        f"from {modules.generated}.{family} import (\n"
        + "".join(f"    {name},\n" for name in sorted(op.name for op in ops))
        + ")"
        for family, ops in families.items()
    ]
    sets = [
        f"{name}: frozenset[dtypes.DType] = frozenset((\n"
        + "".join(f"    dtypes.{_constant_name(dtype)},\n" for dtype in members)
        + "))"
        for name, members in spec.dtype_sets.items()
    ]
    files["__init__.py"] = _HEADER.format("")
    files["raw_ops.py"] = _header("", modules) + "\n" + "\n".join(imports) + f"\n\n{exports}\n"
    if sets:
        files["dtype_sets.py"] = _module("common", ["\n".join(sets)], modules, gap="\n\n")
    if modules.are_mapkits:  # a project's wrappers import their gradient rules, and need no KERNELS
        stubs = [part for op in spec.ops.values() for part in _definitions(op, spec, None)]
        files["raw_ops.pyi"] = _module("", [exports, *stubs], modules, gap="\n\n")
        listed = [op for op in spec.canonical_ops if op.differentiable]
        kernels = "".join(f'    ("{op.family}", "{op.kernel}"),\n' for op in listed)
        files["differentiable.py"] = _HEADER.format("") + f"\nKERNELS = (\n{kernels})\n"
    return files


def _header(family: str, modules: Modules) -> str:
    header = _HEADER.format(f"{family}.yaml" if family else "")
    return header if modules.are_mapkits else header + _LINTING


def _constant_name(dtype: DType) -> str:
    return "BFLOAT16" if dtype is BFLOAT16 else dtype.name


def _module(family: str, definitions: list[str], modules: Modules, gap: str = "\n\n\n") -> str:
    # Strip strings and docstrings: a name inside one must not cause an import.
    body = re.sub(r'""".*?\n *"""|"(?:[^"\\\n]|\\.)*"', "", gap.join(definitions), flags=re.DOTALL)
    typing = [name for name, use in _TYPING_IMPORTS.items() if re.search(use, body)]
    imports = [f"from typing import {', '.join(typing)}\n"] if typing else []
    if "Sequence[" in body:
        imports.insert(0, "from collections.abc import Sequence")
    convert = "".join(f", {name}" for name in ("convert", "convert_list") if f" {name}(" in body)
    top, base = (
        ", ".join(name for name in names if re.search(rf"\b{name}\.", body))
        for names in (("_shapes", "errors"), ("attrs", "dtypes"))
    )
    called = {
        name: f"{name}, " if re.search(rf"\b{name}\(", body) else ""
        for name in ("infer", "message", "record", "record_rule")
    }
    lines = [
        line.format(family=family, modules=modules, convert=convert, top=top, base=base, **called)
        for use, line in _IMPORTS.items()
        if re.search(use, body)
    ]
    own = sorted(line for line in lines if not line.startswith(("from mapkit ", "from mapkit.")))
    imports += [line for line in lines if line not in own]
    if own:
        imports += ["", *own]
    header = _header(family, modules)
    if "kernels." in body:
        if modules.are_mapkits:
            header += _NARROWING
        header += _LAZY_ANNOTATIONS
    return header + "\n" + "\n".join(imports) + gap + gap.join(definitions) + "\n"


def _definitions(op: Op, spec: Spec, examples: Mapping[str, list[Json]] | None) -> Iterator[str]:
    """The op's wrapper and its class of outputs. If `examples` is None, they are for the stub."""
    if op.name != op.canonical_name and not op.optional:
        yield f"{op.name} = {op.canonical_name}"
        return
    if len(op.outputs) > 1:
        fields = "".join(f"\n    {output.name}: {_type_of(op, output)}" for output in op.outputs)
        yield f"class {_result_type(op)}(NamedTuple):{fields}"
    if examples is None:
        yield from _stub_signatures(op)
    else:
        # The `try` covers the checks and the recording too, since they can run out of memory.
        call = _inference(op, spec), _kernel_call(op, spec), *_recording(op, spec)
        work = "\n".join([*_checks(op, spec), *call])
        body = "\n".join(
            [
                _docstring(op, spec, examples[op.canonical_name]),
                "try:",
                textwrap.indent(work, "    "),
                *_handlers(op, spec),
            ]
        )
        yield _signature(op) + "\n" + textwrap.indent(body, "    ")


def _result_type(op: Op) -> str:
    if len(op.outputs) == 1:
        return _type_of(op, op.outputs[0])
    return f"{op.name}Output" if op.outputs else "None"


def _type_of(op: Op, output: Output) -> str:
    return f"list[{output_class(op, output)}]" if output.count else output_class(op, output)


def _quote(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def default_text(attr: Attr) -> str:
    if isinstance(attr.default, list):
        return repr(tuple(attr.default))
    return _quote(attr.default) if isinstance(attr.default, str) else repr(attr.default)


def _stub_signatures(op: Op) -> Iterator[str]:
    if mirrored_input(op) is None:
        yield _signature(op) + " ..."
        return
    for container in ("TensorList", "TensorMap", None):
        yield f"@overload\n{_signature(op, container)} ..."


def _signature(op: Op, container: str | None = None) -> str:
    """With `container`, the overload in which the mirrored input and the result have that class."""
    types = {x.name: "Sequence[TensorLike]" if x.is_list else "TensorLike" for x in op.inputs}
    if container and (mirrored := mirrored_input(op)):
        types[mirrored] = container
    parameters = [f"{name}: {kind}" for name, kind in types.items() if name not in op.optional]
    for attr in op.attrs:
        default = "" if attr.is_required else f" | None = {default_text(attr)}"
        parameters.append(f"{attr.name}: {_ANNOTATIONS[attr.type]}{default}")
    parameters.append("name: str | None = None")
    if op.optional:
        parameters += ["*", *(f"{name}: TensorLike | None = None" for name in op.optional)]
    listed = "".join(f"    {parameter},\n" for parameter in parameters)
    return f"def {op.name}(\n{listed}) -> {container or _result_type(op)}:"


def _docstring(op: Op, spec: Spec, example: list[Json]) -> str:
    lines = docstring(op, spec, example).split("\n")
    escaped = "\n".join(_quote(line)[1:-1].replace('\\"', '"') for line in lines)
    return '"""' + re.sub('"(?="")', r'\\"', escaped) + '\n"""'


def _checks(op: Op, spec: Spec) -> Iterator[str]:
    used = {name for rule in op.rules for name in names_in(rule)}
    for attr in op.attrs:
        value = attr.name
        if attr.default is not None:  # as in TensorFlow, None asks for the default
            value = f"{default_text(attr)} if {value} is None else {value}"
        yield f'{attr.name} = attrs.read_{attr.type}({value}, "{attr.name}")'
        yield from (_check(check, op, spec) for check in attr.checks)
    for each in op.inputs:
        dtype = to_python(each.convert_to, spec.dtype_sets) if each.convert_to else None
        convert = "convert_list" if each.is_list else "convert"
        least = ", may_be_empty=True" if each.may_be_empty else ""
        conversion = f'{each.name} = {convert}({each.name}, {dtype}, "{each.name}"{least})'
        if each.mixed_tuples and not each.is_list:
            yield f"if isinstance({each.name}, tuple):\n    {each.name} = encode_tuple({each.name})"
        if each.name in op.optional:
            conversion = f"if {each.name} is not None:\n    {conversion}"
        yield conversion
        if each.binds in used:
            yield f"{each.binds} = {each.name}{'[0]' if each.is_list else ''}.dtype"
        yield from (_check(check, op, spec) for check in each.checks)
    yield from (_check(check, op, spec) for check in op.constraints if check.require)


def _check(constraint: Constraint, op: Op, spec: Spec) -> str:
    assert constraint.require is not None
    match constraint.require:
        case ast.Compare(ast.Name() as left, [ast.In()], right):  # a dtype attr is always known
            failed = to_python(ast.Compare(left, [ast.NotIn()], right), spec.dtype_sets)
            # bfloat16 needs a call to `is_among`. The plain test goes first, so others skip that.
            if BFLOAT16 in spec.dtype_sets.get(ast.unparse(right[0]), ()):
                failed += f" and not {to_python(constraint.require, spec.dtype_sets)}"
        case ast.Call() as call:
            failed = f"not {to_python(call, spec.dtype_sets)}"
        case rule:  # keep the operator: with an unknown size, both `==` and `!=` may hold
            failed = f"not ({to_python(rule, spec.dtype_sets)})"
    given = [f"{name} is not None" for name in op.optional if name in names_in(constraint.require)]
    condition = " and ".join([*given, failed])
    lines = [f"if {condition}:  # {constraint.name}"]
    if constraint.static_message:
        static = dataclasses.replace(constraint, message=constraint.static_message)
        lines.append(
            textwrap.indent(f"if is_inferring():\n    raise {_error(static, spec)}", "    ")
        )
    check = "\n".join([*lines, f"    raise {_error(constraint, spec)}"])
    if constraint.each is None:
        return check
    return f"for position in range(len({constraint.each})):\n" + textwrap.indent(check, "    ")


def _inference(op: Op, spec: Spec) -> str:
    specs = []
    for output in op.outputs:
        arguments = [to_python(rule, spec.dtype_sets) for rule in (output.dtype, output.shape)]
        arguments += [output.like] if output.like else []
        arguments += [f"{k}={to_python(v, spec.dtype_sets)}" for k, v in output.carries.items()]
        specs.append(f"infer({', '.join(arguments)})")
        if (kind := output_class(op, output)) != "Tensor":
            specs[-1] = f"cast({kind}, {specs[-1]})"
        if output.count:
            specs[-1] = f"[{specs[-1]}] * ({to_python(output.count, spec.dtype_sets)})"
    result = " " + specs[0] if specs else ""
    if len(specs) > 1:
        result = (
            f" {_result_type(op)}(\n" + "".join(f"        {each},\n" for each in specs) + "    )"
        )
    return f"if inferring and is_inferring():\n    return{result}"


def _error(constraint: Constraint, spec: Spec) -> str:
    template = constraint.message.template
    fields = ", ".join(to_python(field, spec.dtype_sets) for field in constraint.message.fields)
    if not fields:
        return f"errors.{constraint.raises}({_quote(template.format())})"
    arguments = f"        {_quote(template)},\n        {fields},\n"
    return f"errors.{constraint.raises}(message(\n{arguments}    ))"


def _kernel_call(op: Op, spec: Spec) -> str:
    if spec.modules.are_mapkits:
        call = f"kernels.{op.kernel}({', '.join(op.kernel_arguments)})"
    else:
        lines = [", ".join([f"kernels.{op.kernel}", *op.kernel_arguments])]
        for output in op.outputs:
            rules = filter(None, (output.dtype, output.shape, output.count))
            lines.append(f"{output.name}={_tuple([to_python(x, spec.dtype_sets) for x in rules])}")
        call = "run_kernel(\n" + "".join(f"    {line},\n" for line in lines) + ")"
    if len(op.outputs) > 1:
        call = f"{_result_type(op)}(*{call})"
    return f"{'result = ' if op.differentiable else 'return ' if op.outputs else ''}{call}"


def _handlers(op: Op, spec: Spec) -> Iterator[str]:
    raised = [constraint for constraint in op.constraints if constraint.require is None]
    if raised:
        yield "except Violation as violation:\n    match violation.args:"
        for constraint in raised:
            pattern = ", ".join([_quote(constraint.name), *constraint.kernel_values])
            yield f"        case [{pattern}]:"
            yield textwrap.indent(f"    raise {_error(constraint, spec)} from None", " " * 8)
        yield "    raise"
    yield "except MemoryError as error:"
    yield f'    raise out_of_memory("running {op.name}", error) from None'


def _recording(op: Op, spec: Spec) -> Iterator[str]:
    if op.differentiable and not spec.modules.are_mapkits:
        rule = _quote(f"{spec.modules.gradients}.{op.family}:{op.kernel}")
        arguments = ", ".join([_tuple(list(op.differentiable)), "result", *op.kernel_arguments])
        yield f"if recording:\n    record_rule(\n        {rule},\n        {arguments},\n    )"
        yield "return result"
    elif op.differentiable:
        lists = {each.name for each in op.inputs if each.is_list}
        inputs = _tuple([f"*{name}" if name in lists else name for name in op.differentiable])
        arguments = ", ".join([inputs, _flat_result(op), *op.kernel_arguments])
        yield f'if recording:\n    record("{op.kernel}", {arguments})'
        yield "return result"


def _tuple(items: list[str]) -> str:
    return f"({items[0]},)" if len(items) == 1 else f"({', '.join(items)})"


def _flat_result(op: Op) -> str:
    """The result as a tape records it: one flat tuple, with each list output unpacked."""
    if not any(output.count for output in op.outputs):
        return "result"
    if len(op.outputs) == 1:
        return "tuple(result)"
    return _tuple([f"{'*' if each.count else ''}result.{each.name}" for each in op.outputs])
