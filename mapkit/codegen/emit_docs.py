"""Writes docs/ops.md, the reference of every op."""

import re
from collections.abc import Iterator

from mapkit._spec.model import Constraint, Op, Output, Spec
from mapkit.codegen.emit_python import default_text
from mapkit.codegen.plain_rules import plain_dtype, plain_message, plain_rule, plain_shape
from mapkit.codegen.result_types import output_class

_INTRODUCTION = """\
<!-- Written by `mapkit generate` from spec/. Do not edit. -->

# Ops

Every op in `{module}.raw_ops`. Each also takes `name=`, and ignores it. Constraints are checked in
the order listed. Shapes, constraints and the fields of messages are written as NumPy expressions of
the arguments. {guide} explains the other functions in them, and how examples are written.
"""


def emit_docs(spec: Spec) -> str:
    index = ", ".join(f"[{op.name}](#{op.name.lower()})" for op in spec.canonical_ops)
    sets = [[name, ", ".join(d.name for d in members)] for name, members in spec.dtype_sets.items()]
    if spec.modules.are_mapkits:
        introduction = _INTRODUCTION.format(module="mapkit", guide="[spec.md](spec.md)")
    else:
        introduction = _INTRODUCTION.format(module=spec.modules.generated, guide="mapkit's spec.md")
    parts = [introduction.rstrip(), index]
    if sets:
        parts.append(table(["Dtype set", "Members"], sets))
    parts += [part for op in spec.canonical_ops for part in describe_op(op, spec)]
    return "\n\n".join(parts) + "\n"


def _code(text: str) -> str:
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    padding = " " if "`" in text else ""
    return fence + padding + " ".join(text.splitlines()).replace("|", "\\|") + padding + fence


def table(header: list[str], rows: list[list[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(cells) + " |" for cells in lines)


def _requirement(constraint: Constraint) -> str:
    if constraint.require is None:
        return "depends on the data"
    rule = _code(plain_rule(constraint.require))
    return f"{rule} at each position" if constraint.each else rule


def _output_row(op: Op, output: Output) -> list[str]:
    dtype = _code(plain_dtype(op, output))
    if (container := output_class(op, output)) != "Tensor":
        dtype += f", a `{container}`"
    return [_code(output.name), dtype, plain_shape(op, output).replace("|", "\\|")]


def describe_op(op: Op, spec: Spec) -> Iterator[str]:
    yield f"## {op.name}"
    yield op.summary
    for alias in spec.aliases_of(op):
        optional = "".join(f", where `{name}` is an optional keyword" for name in alias.optional)
        yield f"Also called `{alias.name}`{optional}."
    arguments = []
    for each in op.inputs:
        dtype = each.dtype_name
        members = f", in {op.varied[each.binds]}" if each.binds else ""
        kind = "list of tensors" if each.is_list else "tensor"
        arguments.append([_code(each.name), f"{kind} of `{dtype}`{members}", ""])
    for attr in op.attrs:
        kind = attr.type + (f" in {attr.allowed}" if attr.allowed else "")
        default = "" if attr.is_required else _code(default_text(attr))
        if attr.is_ignored:
            kind += ", no effect"
        arguments.append([_code(attr.name), kind, default])
    if arguments:
        yield table(["Argument", "Type", "Default"], arguments)
    if op.outputs:
        yield table(["Output", "Dtype", "Shape"], [_output_row(op, each) for each in op.outputs])
    if lists := [_code(output.name) for output in op.outputs if output.count]:
        count = next(plain_rule(output.count) for output in op.outputs if output.count)
        yield f"Each of {', '.join(lists)} is a list of {_code(count)} such tensors."
    if op.differentiable:
        yield f"Gradients flow to {' and '.join(map(_code, op.differentiable))}."
    constraints = [
        [
            constraint.name,
            _requirement(constraint),
            constraint.raises,
            ". In inference: ".join(
                _code(plain_message(each))
                for each in (constraint.message, constraint.static_message)
                if each
            ),
        ]
        for constraint in op.all_constraints
    ]
    if constraints:
        yield table(["Constraint", "Requires", "Raises", "Message"], constraints)
    scripts = [*op.examples.items(), *op.models.items()]
    examples = "\n\n".join(f"# {name}\n{script.text}" for name, script in scripts)
    yield f"```text\n{examples}\n```"
