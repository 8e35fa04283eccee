"""Writes an op's NumPy-style docstring. Its example is the op's first conformance case."""

import ast
import textwrap
from collections.abc import Iterator

from mapkit._spec.model import Op, Spec, by_output
from mapkit._spec.rules import describe
from mapkit.harness.tensors import Json, decode_tensor

_WIDTH = 92


def docstring(op: Op, spec: Spec, example: list[Json]) -> str:
    """The text, without quotes. `example` is the steps of a case."""
    sections = {
        "Parameters": _parameters(op, spec),
        "Returns": _returns(op),
        "Raises": _raises(op),
        "Examples": _Example(op, spec).lines(example),
    }
    parts = [_filled(op.summary)]
    for title, lines in sections.items():
        if text := "\n".join(lines):
            parts.append(f"{title}\n{'-' * len(title)}\n{text}")
    return "\n\n".join(parts)


def _filled(text: str, indent: str = "", more: str = "") -> str:
    return textwrap.fill(
        text, _WIDTH, initial_indent=indent, subsequent_indent=indent + more, break_long_words=False
    )


def _parameters(op: Op, spec: Spec) -> Iterator[str]:
    def one_of(dtype_set: str) -> str:
        return "one of " + ", ".join(dtype.name for dtype in spec.dtype_sets[dtype_set])

    for each in op.inputs:
        dtype = each.dtype_name
        kind = "list of " * each.is_list + f"array_like of {dtype}"
        yield f"{each.name} : {kind}" + ", optional" * (each.name in op.optional)
        if each.binds:
            yield _filled(f"{dtype} is {one_of(op.varied[dtype])}.", "    ")
        elif each.allowed:
            yield _filled(f"Each tensor's dtype is {one_of(each.allowed)}.", "    ")
    for attr in op.attrs:
        yield f"{attr.name} : {attr.type}" + f", default {attr.default!r}" * (not attr.is_required)
        if attr.allowed or attr.is_ignored:
            yield _filled(f"Is {one_of(attr.allowed)}." if attr.allowed else "Ignored.", "    ")
    yield "name : str, optional\n    Ignored."


def _returns(op: Op) -> Iterator[str]:
    for output in op.outputs:
        kind = "list of " * bool(output.count) + f"Tensor of {ast.unparse(output.dtype)}"
        whose = f"There are `{ast.unparse(output.count)}`. Each one's" if output.count else "Its"
        yield f"{output.name} : {kind}"
        yield _filled(f"{whose} shape is `{ast.unparse(output.shape)}`.", "    ")


def _raises(op: Op) -> Iterator[str]:
    messages: dict[str, list[str]] = {}
    if op.parameters:
        messages["InvalidArgumentError"] = ["An argument has the wrong type or dtype."]
    for constraint in op.constraints:
        messages.setdefault(constraint.raises, []).append(f'"{describe(constraint.message)}"')
    for error, texts in messages.items():
        yield error
        yield from (_filled(text, "    ", "  ") for text in dict.fromkeys(texts))


class _Example:
    def __init__(self, op: Op, spec: Spec) -> None:
        self._op, self._spec = op, spec
        self._outputs: list[list[str]] = []  # the variables of each step

    def lines(self, steps: list[Json]) -> Iterator[str]:
        if not self._spec.modules.are_mapkits:
            yield f">>> from {self._spec.modules.generated} import raw_ops"
        for step in steps:
            if "error" in step:
                self._outputs.append([])
            else:
                yield from self._step(step)

    def _step(self, step: Json) -> Iterator[str]:
        for argument in (each for each in step["arguments"].values() if "content" in each):
            content = argument["content"].encode("latin-1") * argument.get("repeat", 1)
            yield f">>> with open({argument['file']!r}, 'wb') as file:"
            yield f"...     _ = file.write({content!r})"
        arguments = [f"{name}={self._value(value)}" for name, value in step["arguments"].items()]
        outputs = self._spec.ops[step["op"]].outputs
        names = [self._unused(output.name) for output in outputs]
        self._outputs.append([])
        for name, part in zip(names, by_output(outputs, step["outputs"]), strict=True):
            is_list = isinstance(part, list)
            self._outputs[-1] += [f"{name}[{i}]" for i in range(len(part))] if is_list else [name]
        home = "mk.raw_ops" if self._spec.modules.are_mapkits else "raw_ops"
        start = ">>> " + f"{', '.join(names)} = " * bool(names) + f"{home}.{step['op']}("
        if len(line := start + ", ".join(arguments) + ")") <= _WIDTH:
            yield line
        else:
            yield from (start, *(f"...     {each}," for each in arguments), "... )")
        for name, output in zip(self._outputs[-1], step["outputs"], strict=True):
            if "tensor" in output:
                yield f">>> {name}.numpy().tolist()\n{decode_tensor(output['tensor']).tolist()!r}"

    def _unused(self, name: str) -> str:
        taken = {each.partition("[")[0] for names in self._outputs for each in names}
        numbered = (f"{name}_{number}" for number in range(2, len(taken) + 3))
        return next(each for each in (name, *numbered) if each not in taken)

    def _value(self, argument: Json) -> str:
        match argument:
            case {"tensor": tensor}:
                array = decode_tensor(tensor)
                data = repr(array.tolist()) if array.size else f"np.empty({array.shape})"
                return f"mk.constant({data}, mk.{tensor['dtype']})"
            case {"output": [int(step), int(position)]}:
                return self._outputs[step][position]
            case {"element": [handles, position]}:
                return f"{self._value(handles)}[{position}]"
            case {"stack": parts} | {"list": parts}:
                return f"[{', '.join(map(self._value, parts))}]"
            case {"file": name}:
                return repr(name)
            case {"dtype": name}:
                return f"mk.{name}"
            case {"string": text}:
                return repr(text.replace("$ID", f"my {self._op.name}"))
        return repr(next(iter(argument.values())))
