"""A file of word vectors gives what the naive reference gives, however it is cut into blocks."""

import gzip
import json
from pathlib import Path
from random import Random
from typing import Any
from unittest import mock

import numpy as np

from fuzz.driver import is_readable
from fuzz.mutation import few, mutate_bytes
from fuzz.text import BYTES, MAPKIT, NUMBERS, REFERENCE, REFUSALS, WHOLE_FILE_ERRORS, WORDS
from mapkit._text import source
from mapkit.harness.backends.interface import Backend
from mapkit.harness.comparison import describe_outputs
from mapkit.lookup import read_vectors

_WORDS = [
    *WORDS,
    ". . .",
    "7",
    "route 66",
    "web 2.0",
    "a 1 2",
    "to infinity",
    " a",
    "a\tb",
    "<unk>",
]


def make(random: Random) -> dict[str, bytes]:
    pick = random.choice
    dim, count, space = pick([1, 2, 2, 3]), pick([0, 1, 2, 3, 5, 12, 103]), pick([*"   \t", "  "])
    lines = [
        space.join([_word(random), *(_number(random, count) for _ in range(dim))])
        for _ in range(count)
    ]
    if random.random() < 0.5:
        lines.insert(0, f"{pick([count] * 6 + [count + 1])} {pick([dim] * 9 + [0, 1, 10**17])}")
    end, encoding = pick(["\n", " \n", "\r\n", "\r", "\n\n"]), pick(["utf-8"] * 5 + ["utf-16"])
    data = (end.join(lines) + pick([end, ""])).encode(encoding)
    if binary := random.random() < 0.25:
        rows = (np.array([random.gauss(0, 1) for _ in range(dim)], "<f4") for _ in range(count))
        entries = [f"w{random.randrange(40)} ".encode() + row.tobytes() for row in rows]
        data = f"{count} {dim}\n".encode() + pick([b"", b"\n"]).join(entries)
    for _ in few(random) if random.random() < 0.4 else ():
        data = mutate_bytes(random, data, BYTES)
    if random.random() < 0.1:
        data = gzip.compress(data, mtime=0)
    attrs = {
        "dim": pick([-1] * 5 + [dim, dim, 1]),
        "vocab_size": pick([-1] * 5 + [1, 3]),
        "encoding": pick(["", "", "", "bytes", "cp1252"]),
        "on_duplicate": pick(["first", "last", "error"]),
        "binary": binary,
    }
    return {"vectors.txt": data, "attrs.json": json.dumps(attrs).encode()}


def _word(random: Random) -> str:
    return random.choice(_WORDS) if random.random() < 0.15 else f"w{random.randrange(40)}"


def _number(random: Random, count: int) -> str:
    if random.random() < 0.1 / count:
        return random.choice(NUMBERS)
    number = random.gauss(0, 1) * 10 ** random.choice([0, 0, 0, 3, -5, 20, -20])
    return format(number, random.choice([".5g", ".6f", ".3e", ".17g", ".0f"]))


def check(folder: Path) -> str:
    attrs, path = json.loads((folder / "attrs.json").read_bytes()), folder / "vectors.txt"
    wanted, got = _load(REFERENCE, attrs, path), _load(MAPKIT, attrs, path)
    with mock.patch.object(source, "_BLOCK", 7):
        in_pieces = _load(MAPKIT, attrs, path)
    for result in (got, in_pieces):
        may_stop_early = attrs["vocab_size"] >= 0 or not result.startswith("[")
        if not (may_stop_early and WHOLE_FILE_ERRORS.search(wanted)):
            assert result == wanted, f"{result:.300}\nbut the reference: {wanted:.300}\n{attrs}"
    try:
        read_vectors(path)  # runs the checks for doubtful files, which the op does not
    except REFUSALS as error:
        assert is_readable(error), "the refusal is not readable"
    return "loaded" if got.startswith("[") else "refused"


def _load(backend: Backend, attrs: dict[str, Any], path: Path) -> str:
    """Read the file, and return the outputs as JSON, or else the error's text."""
    try:
        outputs = backend.call(
            "ReadWordVectors", {"filename": np.array(bytes(path), object), **attrs}
        )
    except REFUSALS as error:
        assert is_readable(error), "the refusal is not readable"
        return f"{type(error).__name__}: {error}"
    return json.dumps(describe_outputs(outputs))
