"""Writes a case as a program to paste."""

from collections.abc import Iterator

from mapkit.harness.tensors import Json, decode_tensor


def snippet(case: Json) -> str:
    """The case's calls, for a `backend` of the reader's, with NumPy as `np`."""
    return "\n".join(line for n, step in enumerate(case["steps"], 1) for line in _lines(n, step))


def _lines(number: int, step: Json) -> Iterator[str]:
    for argument in step["arguments"].values():
        if "content" in argument:
            content = argument["content"].encode("latin-1")
            yield f"with open({argument['file']!r}, 'wb') as file: file.write({content!r})"
    arguments = ", ".join(f"{name}={_value(value)}" for name, value in step["arguments"].items())
    call = f"step{number} = backend.call({step['op']!r}, dict({arguments}))"
    yield f"try: {call}\nexcept Exception as error: print(repr(error))" if "error" in step else call


def _value(argument: Json) -> str:
    match argument:
        case {"tensor": tensor}:
            array = decode_tensor(tensor)
            is_exact = (
                array.dtype.kind not in "fc"
            )  # nan and inf are no literals, so floats are text
            items = [item if is_exact else str(item) for item in array.ravel().tolist()]
            return f"np.array({items}, {array.dtype.name!r}).reshape({array.shape})"
        case {"output": [step, position]}:
            return f"step{step + 1}[{position}]"
        case {"element": [handles, position]}:
            return f"{_value(handles)}[{position}]"
        case {"stack": parts}:
            return f"np.fromiter([{', '.join(map(_value, parts))}], object)"
        case {"file": name}:
            return f"np.array({name.encode()!r}, object)"
        case {"int": number}:
            return str(number)
        case {"string": text}:
            return repr(text.replace("$ID", "name"))
    return repr(next(iter(argument.values())))
