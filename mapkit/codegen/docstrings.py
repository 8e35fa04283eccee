"""Writes an op's NumPy-style docstring. Its example is the op's first conformance case."""

import re
import textwrap
from collections.abc import Iterator

from mapkit._spec.model import Op, Spec, by_output
from mapkit.codegen.plain_rules import plain_dtype, plain_message, plain_rule, plain_shape
from mapkit.codegen.result_types import input_class, output_class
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
    parts = [_wrap(op.summary)]
    for title, lines in sections.items():
        if text := "\n".join(lines):
            parts.append(f"{title}\n{'-' * len(title)}\n{text}")
    return "\n\n".join(parts)


def _wrap(text: str, indent: str = "", hanging: str = "") -> str:
    return textwrap.fill(
        text,
        _WIDTH,
        initial_indent=indent,
        subsequent_indent=indent + hanging,
        break_long_words=False,
        break_on_hyphens=False,
    )


def _parameters(op: Op, spec: Spec) -> Iterator[str]:
    def one_of(dtype_set: str) -> str:
        return "one of " + ", ".join(dtype.name for dtype in spec.dtype_sets[dtype_set])

    for each in op.inputs:
        dtype = each.dtype_name
        kind = input_class(op, each.name) or f"array_like of {dtype}"
        if each.is_list:
            kind = f"list of {kind}"
        if each.name in op.optional:
            kind += ", optional"
        yield f"{each.name} : {kind}"
        if each.binds:
            yield _wrap(f"{dtype} is {one_of(op.varied[dtype])}.", "    ")
        elif each.allowed:
            yield _wrap(f"Each tensor's dtype is {one_of(each.allowed)}.", "    ")
    for attr in op.attrs:
        default = "" if attr.is_required else f", default {attr.default!r}"
        yield f"{attr.name} : {attr.type}{default}"
        if attr.allowed or attr.is_ignored:
            yield _wrap(f"Must be {one_of(attr.allowed)}." if attr.allowed else "Ignored.", "    ")
    yield "name : str, optional\n    Ignored."


def _returns(op: Op) -> Iterator[str]:
    for output in op.outputs:
        kind, sentences = output_class(op, output), []
        if output.count:
            sentences.append(f"The list has `{plain_rule(output.count)}` items.")
        if kind == "Tensor":
            sentences.append(f"The dtype is `{plain_dtype(op, output)}`.")
            shape = re.sub("^the shape of", "that of", plain_shape(op, output))
            sentences.append(f"The shape is {shape}.")
        yield f"{output.name} : list of {kind}" if output.count else f"{output.name} : {kind}"
        if sentences:
            yield _wrap(" ".join(sentences), "    ")


def _raises(op: Op) -> Iterator[str]:
    messages: dict[str, list[str]] = {}
    if op.parameters:
        messages["InvalidArgumentError"] = []
    for constraint in op.constraints:
        messages.setdefault(constraint.raises, []).append(
            f"``{plain_message(constraint.message).strip()}``"
        )
    for error, texts in messages.items():
        yield error
        if error == "InvalidArgumentError" and op.parameters:
            ending = ", or with one of these messages:" if texts else "."
            yield f"    If an argument has the wrong type or dtype{ending}"
        else:
            yield (
                "    With one of these messages:"
                if len(set(texts)) > 1
                else "    With this message:"
            )
        if texts:
            yield ""
        yield from (_wrap(f"- {text}", "    ", "  ") for text in dict.fromkeys(texts))


class _Example:
    """Writes the steps of a conformance case as a doctest."""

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
        names = [self._unused_name(output.name) for output in outputs]
        self._outputs.append([])
        for name, part in zip(names, by_output(outputs, step["outputs"]), strict=True):
            is_list = isinstance(part, list)
            self._outputs[-1] += [f"{name}[{i}]" for i in range(len(part))] if is_list else [name]
        home = "mk.raw_ops" if self._spec.modules.are_mapkits else "raw_ops"
        assignment = f"{', '.join(names)} = " if names else ""
        start = f">>> {assignment}{home}.{step['op']}("
        if len(line := start + ", ".join(arguments) + ")") <= _WIDTH:
            yield line
        else:
            yield from (start, *(f"...     {each}," for each in arguments), "... )")
        for name, output in zip(self._outputs[-1], step["outputs"], strict=True):
            if "tensor" in output:
                yield f">>> {name}.numpy().tolist()\n{decode_tensor(output['tensor']).tolist()!r}"

    def _unused_name(self, name: str) -> str:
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
