"""Reads case files, and refuses a malformed one with its cause. docs/cases.md has the format."""

import hashlib
import json
from fnmatch import fnmatchcase
from pathlib import Path

from mapkit.harness.tensors import Json, decode_tensor

FORMAT_VERSION = 1
MARKS = ("core", "fix", "differs", "extension")
# The ways in which a backend can fail a case. A marked case states TensorFlow's.
OUTCOMES = ("accepts", "refuses", "other_error", "other_result", "aborts", "lacks", "undefined")

_ATTRS: dict[str, tuple[type, ...]] = {
    "int": (int, str),
    "float": (int, float, str),
    "bool": (bool,),
    "string": (str,),
    "dtype": (str,),
    "shape": (list, type(None)),
}
_FAULTS = (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError)


class CaseFileError(Exception):
    pass


def load_cases(directory: Path, pattern: str = "*") -> list[Json]:
    """The cases of the ops whose names match the shell-style pattern."""
    cases: dict[str, Json] = {}
    for path in sorted(directory.glob("*.json")):
        place = ""
        try:
            document = json.loads(path.read_bytes())
            if document["format"] != FORMAT_VERSION:
                raise ValueError(f"its format is {document['format']!r}, not {FORMAT_VERSION}")
            for number, case in enumerate(document["cases"], 1):
                place = f"case {number}: "
                name = _typed(case, "name", str)
                place = f"case {name}: "
                if name in cases:
                    raise ValueError("its name is taken")
                cases[name] = _completed(case, cases)
        except (OSError, *_FAULTS) as error:
            raise CaseFileError(f"{path} is not a case file: {place}{_cause(error)}") from None
    return [case for name, case in cases.items() if fnmatchcase(name.partition("/")[0], pattern)]


def digest(case: Json) -> str:
    """Changes with the steps, so that a recorded result can be matched with its case."""
    return hashlib.sha256(json.dumps(case["steps"], sort_keys=True).encode()).hexdigest()[:8]


def _cause(error: Exception) -> str:
    return f"no key {error}" if isinstance(error, KeyError) else str(error)


def _typed(owner: Json, key: str, kind: type) -> str:
    if not isinstance(owner[key], kind):
        raise ValueError(f"{key} must be a {kind.__name__}, not {owner[key]!r:.40}")
    return str(owner[key])


def _completed(case: Json, earlier: dict[str, Json]) -> Json:
    if case["mark"] not in MARKS:
        raise ValueError(f"its mark is {case['mark']!r}, not one of {', '.join(MARKS)}")
    if case["mark"] != "core" and (not case["why"] or case["tensorflow"] not in OUTCOMES):
        raise ValueError(f"it needs a why, and tensorflow as one of {', '.join(OUTCOMES)}")
    if "shapes_of" in case:
        if case["shapes_of"] not in earlier:
            raise ValueError(f"no earlier case is called {case['shapes_of']!r}")
        return {**case, "steps": earlier[case["shapes_of"]]["steps"]}
    if not case["steps"]:
        raise ValueError("it has no steps")
    counts: list[int] = []  # of each step's outputs
    for number, step in enumerate(case["steps"], 1):
        try:
            _check_step(step, counts)
        except _FAULTS as error:
            raise ValueError(f"step {number}: {_cause(error)}") from None
        counts.append(len(step.get("outputs", ())))
    if len({"gradients" in step for step in case["steps"]}) > 1:
        raise ValueError("only some of its steps have gradients")
    return case


def _check_step(step: Json, counts: list[int]) -> None:
    _typed(step, "op", str)
    for argument in step["arguments"].values():
        _check_argument(argument, counts)
    if ("error" in step) == ("outputs" in step):
        raise ValueError("it needs either outputs or an error")
    if "error" in step:
        for key in ("constraint", "class", "message"):
            _typed(step["error"], key, str)
    for output in step.get("outputs", ()):
        if output != {"handle": True}:
            decode_tensor(output["tensor"])
    if "gradients" in step:
        for name, gradient in step["gradients"].items():
            decode_tensor(step["arguments"][name]["tensor"])
            decode_tensor(gradient)
        if len(step["weights"]) != len(step["outputs"]):
            raise ValueError("it needs one weight for each output")
        for weight in filter(None, step["weights"]):
            decode_tensor(weight)


def _check_argument(argument: Json, counts: list[int]) -> None:
    match argument:
        case {"tensor": tensor}:
            decode_tensor(tensor)
        case {"output": [int(step), int(position)]}:
            if not (0 <= step < len(counts) and 0 <= position < counts[step]):
                raise ValueError(f"no earlier step has the output {[step, position]}")
        case {"element": [handles, int()]}:
            _check_argument(handles, counts)
        case {"stack": [_, *_] as parts}:
            for part in parts:
                _check_argument(part, counts)
        case {"file": str(name)}:
            if "/" in name or "\0" in name:
                raise ValueError(f"a file is a bare name, not {name!r}")
            argument.get("content", "").encode("latin-1")
        case dict() if len(argument) == 1 and (kind := next(iter(argument))) in _ATTRS:
            if not isinstance(argument[kind], _ATTRS[kind]):
                raise ValueError(f"{argument[kind]!r:.40} is no {kind}")
            if kind in ("int", "float"):
                (int if kind == "int" else float)(argument[kind])
        case _:
            raise ValueError(f"unknown kind of argument: {argument!r:.60}")
