"""Writes a case as a program to paste."""

import json
from collections.abc import Iterable, Iterator

from mapkit._base.limits import is_name
from mapkit.harness.runner import is_about_gradients, with_rows
from mapkit.harness.scope import flat_arguments
from mapkit.harness.soundness import ways_to_hide
from mapkit.harness.tensors import Json, decode_tensor, uses_bfloat16

_NEW_WORD = "word = 'id' + uuid.uuid4().hex"  # a named table outlives the program that made it


def snippet(case: Json) -> str:
    """The case's calls, for a `backend` of the reader's, with NumPy as `np`."""
    steps = case["steps"]
    text = json.dumps(steps)
    new_word = [_NEW_WORD] if "$ID" in text else []
    lines = ["import uuid", *new_word] if new_word else []
    if '"strided": true' in text:
        lines.insert(0, "from mapkit.harness.tensors import strided")
    if uses_bfloat16(steps):
        lines.insert(0, "import ml_dtypes")
    if is_about_gradients(case):
        lines += [*_gradients(steps), *new_word]
    lines += _inference(steps) if "shapes_of" in case else _calls(steps)
    return "\n".join(lines)


def json_calls(case: Json) -> str:
    """The case's calls as its file has them, for a backend that is not written in Python."""
    return "\n".join(
        json.dumps({key: x[key] for key in ("op", "arguments")}) for x in case["steps"]
    )


def _calls(steps: list[Json]) -> Iterator[str]:
    for number, step in enumerate(steps, 1):
        yield from _files(step)
        call = f"step{number} = backend.call({step['op']!r}, {_arguments(step, {})})"
        if "error" in step:
            call = f"try: {call}\nexcept Exception as error: print(repr(error))"
        yield call


def _gradients(steps: list[Json]) -> Iterator[str]:
    sources: list[str] = []
    targets: dict[str, str] = {}  # each target's code, and its weight's
    has_rows = bool(with_rows(steps))
    yield f"def program(call, watched{', watch' if has_rows else ''}):"
    for number, step in enumerate(steps, 1):
        watched = {name: f"watched[{i}]" for i, name in enumerate(step["gradients"], len(sources))}
        sources += [_value(flat_arguments(step)[name]) for name in watched]
        targets |= {f"step{number}[{i}]": _array(w) for i, w in enumerate(step["weights"]) if w}
        yield from (f"    {line}" for line in _files(step))
        yield f"    step{number} = call({step['op']!r}, {_arguments(step, watched)})"
        if "row_gradients" in step:
            yield f"    watch(step{number}[0])"
    yield f"    return {_list(targets)}\n"
    yield f"sources = {_list(sources)}"
    yield f"weights = {_list(targets.values())}"
    method = "embedding_gradient" if has_rows else "gradient"
    yield f"print(backend.{method}(program, sources, weights))"


def _inference(steps: list[Json]) -> Iterator[str]:
    yield "from mapkit.harness.soundness import Placeholder, hide"
    yield f"for hidden in {list(ways_to_hide(steps))}:"
    yield "    print('hidden:', hidden)"
    for number, step in enumerate(steps, 1):
        if "error" not in step:
            handles = {
                name: _placeholder(value)
                for name, value in flat_arguments(step).items()
                if "element" in value or "stack" in value
            }
            arguments = f"hide({_arguments(step, handles)}, {number}, hidden)"
            yield from (f"    {line}" for line in _files(step))
            yield f"    step{number} = backend.infer({step['op']!r}, {arguments})"
            yield f"    print('  step {number}:', [(str(x.dtype), x.shape) for x in step{number}])"


def _placeholder(argument: Json) -> str:
    shape = (len(argument["stack"]),) if "stack" in argument else ()
    while "output" not in argument:
        argument = (argument.get("stack") or argument["element"])[0]
    return f"Placeholder(str({_value(argument)}.dtype), {shape})"


def _files(step: Json) -> Iterator[str]:
    for argument in flat_arguments(step).values():
        if "content" in argument:
            content = repr(argument["content"].encode("latin-1"))
            content += f" * {argument['repeat']}" if "repeat" in argument else ""
            yield f"with open({argument['file']!r}, 'wb') as file: file.write({content})"


def _arguments(step: Json, replaced: dict[str, str]) -> str:
    values = {name: _value(value) for name, value in flat_arguments(step).items()} | replaced
    values = {
        name: _list(values[f"{name}[{i}]"] for i in range(len(value["list"])))
        if "list" in value
        else values[name]
        for name, value in step["arguments"].items()
    }
    pairs = (
        f"{name}={value}" if is_name(name) else f"**{{{name!r}: {value}}}"
        for name, value in values.items()
    )
    return f"dict({', '.join(pairs)})"


def _list(items: Iterable[str]) -> str:
    return f"[{', '.join(items)}]"


def _array(tensor: Json) -> str:
    if tensor["dtype"] == "bfloat16":  # NumPy reads no text as that
        text = _array({**tensor, "dtype": "float64", "strided": False})
        text += ".astype(ml_dtypes.bfloat16)"
        return f"strided({text})" if tensor.get("strided") else text
    array = decode_tensor(tensor)
    is_exact = array.dtype.kind not in "fc"  # nan and inf are no literals, so floats are text
    items = [item if is_exact else str(item) for item in array.ravel().tolist()]
    text = f"np.array({items}, {array.dtype.name!r}).reshape({array.shape})"
    return f"strided({text})" if tensor.get("strided") else text


def _value(argument: Json) -> str:
    match argument:
        case {"tensor": tensor}:
            return _array(tensor)
        case {"output": [step, position]}:
            return f"step{step + 1}[{position}]"
        case {"element": [handles, position]}:
            return f"{_value(handles)}[{position}]"
        case {"stack": parts}:
            return f"np.fromiter({_list(map(_value, parts))}, object)"
        case {"file": name}:
            return f"np.array({f'./{name}'.encode()!r}, object)"
        case {"int": number}:
            return str(int(number))
        case {"ints": numbers}:
            return str(tuple(map(int, numbers)))
        case {"float": number}:
            return f"float({number!r})"
        case {"string": text}:
            literal = repr(text.replace("$DIR", "."))
            return f"{literal}.replace('$ID', word)" if "$ID" in text else literal
    return repr(next(iter(argument.values())))
