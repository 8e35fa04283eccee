"""A `.keras` file is refused clearly, or gives layers that can be saved and opened again."""

import io
import zipfile
from pathlib import Path
from random import Random
from typing import Any

import mapkit as mk
from fuzz.driver import is_readable
from fuzz.mutation import few, mutate_bytes, mutate_tree, to_json
from mapkit.errors import DataLossError, InvalidArgumentError

_WORDS = ["StringLookup", "Sequential", "FeatureSpace", "__bytes__", "function", "tf_idf", "utf-16"]


def serialized(kind: str, name: str, /, **config: Any) -> dict[str, Any]:
    """A layer or a model, as Keras puts it in config.json."""
    return {"module": "keras.layers", "class_name": kind, "config": {"name": name, **config}}


def zipped(members: dict[str, bytes], method: int = zipfile.ZIP_STORED) -> bytes:
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for name, data in members.items():
            archive.writestr(zipfile.ZipInfo(name), data, method)
    return content.getvalue()


def _model() -> dict[str, Any]:
    raw = {"class_name": "__bytes__", "config": {"value": "a"}}
    policy = {"class_name": "DTypePolicy", "config": {"name": "float32"}}
    widths = {"class_name": "__tuple__", "config": {"value": [1, 2]}}
    numbers = serialized("IntegerLookup", "numbers", vocabulary_size=3, num_oov_indices=1)
    weighted = {"output_mode": "tf_idf", "vocabulary": [raw], "idf_weights": [1.5]}
    layers = [
        serialized("StringLookup", "words", vocabulary_size=3, mask_token=None, encoding="utf-8"),
        serialized("TextVectorization", "text", ngrams=widths, split="whitespace", **weighted),
        serialized("Hashing", "bins", num_bins=5, salt=[1, 2], mask_value=raw),
        serialized("CategoryEncoding", "hot", num_tokens=3, dtype=policy),
        serialized("Custom", "own", part=serialized("HashedCrossing", "cross", num_bins=5)),
        serialized("Sequential", "inner", layers=[numbers]),
    ]
    return serialized("Functional", "model", layers=layers)


def make(random: Random) -> dict[str, bytes]:
    model, part = _model(), random.choice(["config", "config", "member", "zip"])
    for _ in few(random) if part == "config" else ():
        mutate_tree(random, model, _WORDS)
    members = {
        "config.json": to_json(random, model).encode(),
        "assets/layers/string_lookup/vocabulary.txt": "[UNK]\na\né".encode(),
        "assets/layers/sequential/layers/integer_lookup/vocabulary.txt": b"-1\n40\n7",
    }
    if part == "member":
        name = random.choice(list(members))
        members[name] = mutate_bytes(random, members[name], [b"\n", b"\r\n", b"\xff", b"9" * 30])
    data = zipped(members, random.choice([zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED]))
    return {"model.keras": mutate_bytes(random, data) if part == "zip" else data}


def check(folder: Path) -> str:
    try:
        layers = mk.preprocessing.load_keras(folder / "model.keras")
    except (DataLossError, InvalidArgumentError) as error:
        assert is_readable(error) and "model.keras" in str(error), "the refusal is not readable"
        return "refused"
    for layer in layers.values():
        copy = type(layer)._from_state(layer._state())
        assert repr(copy.get_config()) == repr(layer.get_config())
    return "loaded"
