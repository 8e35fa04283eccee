"""What one run of a case can refer to: its files, its unique id and its earlier outputs."""

import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from mapkit.harness.tensors import Json, decode_tensor


def flat_arguments(step: Json) -> Json:
    """A step's arguments, with each tensor of a list under a name such as `values[0]`."""
    flat: Json = {}
    for name, argument in step["arguments"].items():
        if "list" in argument:
            flat |= {f"{name}[{i}]": item for i, item in enumerate(argument["list"])}
        else:
            flat[name] = argument
    return flat


def map_arguments(function: Callable[[str, Any], Any], values: dict[str, Any]) -> dict[str, Any]:
    """Call `function(name, value)` on resolved arguments, by the names of `flat_arguments`."""
    return {
        name: [function(f"{name}[{i}]", item) for i, item in enumerate(value)]
        if isinstance(value, list)
        else function(name, value)
        for name, value in values.items()
    }


class Scope:
    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.outputs: list[list[Any]] = []  # one list for each step so far
        self._placeholders = {"$DIR": str(directory), "$ID": f"id{uuid.uuid4().hex}"}

    def expand(self, text: str) -> str:
        for placeholder, value in self._placeholders.items():
            text = text.replace(placeholder, value)
        return text

    def abstract(self, text: str) -> str:
        for placeholder, value in self._placeholders.items():
            text = text.replace(value, placeholder)
        return text

    def arguments(self, step: Json, replaced: dict[str, Any] | None = None) -> dict[str, Any]:
        """The values for a step's call. Those in `replaced` go by the names of `flat_arguments`."""
        values = {name: self.resolve(each) for name, each in step["arguments"].items()}
        return map_arguments(replaced.get, values) if replaced else values

    def resolve(self, argument: Json) -> Any:
        """The value that a backend gets for one argument of a step."""
        match argument:
            case {"tensor": tensor}:
                return decode_tensor(tensor)
            case {"output": [step, position]}:
                return self.outputs[step][position]
            case {"element": [handles, position]}:
                return self.resolve(handles)[position]
            case {"stack": parts}:
                return np.fromiter(map(self.resolve, parts), object)
            case {"list": items}:
                return list(map(self.resolve, items))
            case {"file": name, **rest}:
                if "content" in rest:
                    content = str(rest["content"]).encode("latin-1")
                    (self.directory / name).write_bytes(content * argument.get("repeat", 1))
                return np.array(bytes(self.directory) + b"/" + name.encode(), object)
            case {"int": number}:
                return int(number)
            case {"ints": numbers}:
                return tuple(map(int, numbers))
            case {"float": number}:
                return float(number)
            case {"string": text}:
                return self.expand(text)
            case {"dtype": value} | {"bool": value} | {"shape": value}:
                return value
        raise ValueError(f"unknown kind of argument: {argument}")
