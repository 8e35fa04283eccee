"""An answer of an `exec:` backend is refused with its cause, or else can be compared."""

import json
from pathlib import Path
from random import Random
from typing import Any

from fuzz.driver import is_readable
from fuzz.mutation import DTYPES, few, mutate_bytes, mutate_tree, to_json
from mapkit.harness.backends.command import read_answer
from mapkit.harness.comparison import compare_outputs

_KEYS = {"dtype": "int64", "shape": [2], "data": [1, "9223372036854775807"]}
_ROWS = {"dtype": "float32", "shape": [2, 2], "data": [0.5, "nan", "-inf", -0.0]}
_ANSWERS: list[Any] = [
    {"outputs": [{"tensor": _KEYS}, {"tensor": _ROWS}]},
    {"outputs": [{"handle": 7}, {"tensor": {"dtype": "string", "shape": [], "data": ["\xff"]}}]},
    {"outputs": [{"tensor": {"dtype": "complex64", "shape": [1], "data": [[1, "inf"]]}}]},
    {"error": {"class": "InvalidArgumentError", "message": "no"}},
    {"unsupported": "no strings"},
]
_WORDS = [*DTYPES, "nan", "a\0", "\ud800", "__class__", str(2**64), {"handle": "t"}, [2**40, 0]]
_EXPECTED = [
    {"tensor": _KEYS},
    {"tensor": {**_ROWS, "tolerance": {"absolute": 0, "relative": 0.1}}},
]


def make(random: Random) -> dict[str, bytes]:
    answer = json.loads(json.dumps({"id": 2, **random.choice(_ANSWERS)}))
    for _ in few(random):
        mutate_tree(random, answer, _WORDS)
    line = to_json(random, answer).encode()
    return {"answer.json": mutate_bytes(random, line) if random.random() < 0.1 else line}


def check(folder: Path) -> str:
    try:
        answer = read_answer((folder / "answer.json").read_bytes(), 2)
    except ValueError as error:
        assert is_readable(error), "the refusal is not readable"
        return "refused"
    if isinstance(answer, list):
        for is_unordered in (False, True):
            compare_outputs({"op": "Op", "outputs": _EXPECTED, "unordered": is_unordered}, answer)
    return "read"
