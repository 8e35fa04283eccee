"""Makes inputs from saved files and checkpoints: mutates their parts, and recomputes checksums."""

import copy
import functools
import json
import tempfile
import zlib
from dataclasses import dataclass
from pathlib import Path
from random import Random
from typing import Any

import numpy as np
import safetensors.numpy

import mapkit as mk
from fuzz.mutation import DTYPES, INTEGERS, few, mutate_bytes, mutate_tree, to_json
from mapkit._saving.manifest import file_names
from mapkit._saving.saveable import KINDS

FILE = "table.safetensors"
_WORDS = [*DTYPES, "str", "object", "U3", "i4,i4", ">i8", "SGD", "Adagrad", "Adam", "mapkit"]
_CODES = {"b": "BOOL", "i": "I{}", "u": "U{}", "f": "F{}"}
_STORED = ["bool", "uint8", "uint16", "int32", "int64", "uint64", "float16", "float32", "float64"]


@dataclass
class Parts:
    kind: str
    settings: dict[str, Any]
    arrays: dict[str, Any]
    version: str


def make(random: Random) -> dict[str, bytes]:
    shards = copy.deepcopy(random.choice(_samples()))
    if random.random() < 0.7:
        return {FILE: changed_file(random, shards[0])[0]}
    shards = shards[: random.randint(1, len(shards))]
    victim = random.randrange(len(shards) + 1)  # one past the last shard means the manifest
    if random.random() < 0.1:
        shards[-1] = copy.deepcopy(random.choice(_samples())[-1])
    names = file_names("token", len(shards))
    files, listed = {}, []
    for number, (name, parts) in enumerate(zip(names, shards, strict=True)):
        files[name], checksum = (changed_file if number == victim else _encode_file)(random, parts)
        listed.append({"file": name, "header_checksum": checksum})
    manifest = {"format": "mapkit-shards", "format_version": 1, "shards": listed}
    if victim == len(shards) and random.random() < 0.6:
        mutate_tree(random, manifest, names)
    text = to_json(random, manifest).encode()
    files["manifest.json"] = mutate_bytes(random, text) if random.random() < 0.03 else text
    return files


def changed_file(random: Random, parts: Parts) -> tuple[bytes, str]:
    if random.random() < 0.08:
        data, checksum = _encode_file(random, parts)
        return mutate_bytes(random, data), checksum
    if random.random() < 0.12:
        return _encode_file(random, parts, changes_header=True)
    for _ in few(random):
        match random.randrange(10):
            case 0 | 1 | 2:
                mutate_tree(random, parts.settings, _WORDS)
            case 3:
                _swap_in_parts(random, parts, copy.deepcopy(random.choice(_samples())[0]))
            case _:
                name = random.choice(sorted(parts.arrays))
                parts.arrays[name] = _changed_array(random, parts.arrays[name])
    return _encode_file(random, parts)


def _swap_in_parts(random: Random, parts: Parts, other: Parts) -> None:
    """Swap in parts of another table. They agree with each other, so they pass more checks."""
    prefix = random.choice(["key", "value", "index", "max_size", "recency", "counters", "size"])
    parts.kind = random.choice([parts.kind, parts.kind, *sorted(KINDS)])
    for own, others in ((parts.settings, other.settings), (parts.arrays, other.arrays)):
        for name in [name for name in own if prefix in name]:
            del own[name]
        own.update({name: each for name, each in others.items() if prefix in name})


def _changed_array(random: Random, array: Any) -> Any:
    flat = array.reshape(-1).copy()
    match random.randrange(10) if flat.size else random.randrange(3):
        case 0:
            return np.resize(flat, random.choice([0, 1, flat.size // 2, flat.size + 1, 64]))
        case 1:
            dtype = np.dtype(random.choice(_STORED))
            return np.resize(flat.view(np.uint8), flat.size * dtype.itemsize).view(dtype)
        case 2:
            return flat.reshape(random.choice([(-1,), (1, -1), (-1, 1)])) if flat.size else flat
        case 3 | 4:
            flat[random.randrange(flat.size)] = flat[random.randrange(flat.size)]
        case 5:
            flat.view(np.uint8)[random.randrange(flat.nbytes) :] = random.choice([0, 1, 255])
        case _:
            width = random.choice([flat.itemsize, flat.itemsize, 1, 4])
            number = random.choice([random.choice(INTEGERS), random.randrange(300)]) % 256**width
            word = flat.view(np.uint8)[random.randrange(flat.nbytes) // width * width :][:width]
            word[:] = list(number.to_bytes(width, "little"))[: len(word)]
    return flat.reshape(array.shape)


def _encode_file(random: Random, parts: Parts, changes_header: bool = False) -> tuple[bytes, str]:
    """Return a file and its header's checksum, encoded as docs/saving.md says and not by mapkit."""
    arrays, body = parts.arrays, b""
    header: dict[str, Any] = {}
    for name in sorted(arrays, key=lambda name: (name != "index", -arrays[name].itemsize, name)):
        array = arrays[name]
        code = _CODES[array.dtype.kind].format(8 * array.itemsize)
        span = [len(body), len(body) + array.nbytes]
        header[name] = {"dtype": code, "shape": list(array.shape), "data_offsets": span}
        body += array.tobytes()
    checksums = {name: f"{zlib.crc32(arrays[name].tobytes()):08x}" for name in header}
    if changes_header and random.random() < 0.2:
        mutate_tree(random, checksums)
    header["__metadata__"] = metadata = {
        "format": "mapkit",
        "format_version": parts.version,
        "class": parts.kind,
        "settings": to_json(random, parts.settings),
        "checksums": to_json(random, checksums),
    }
    if changes_header:
        mutate_tree(random, header, ["BF16", "U8", "I64", "F64", "BOOL", "[]", "{}", "2", "null"])
    covered = {
        name: {k: v for k, v in entry.items() if k != "data_offsets"}
        for name, entry in header.items()
        if isinstance(entry, dict)
    }
    canonical = json.dumps(covered, sort_keys=True, separators=(",", ":")).encode()
    metadata["header_checksum"] = checksum = f"{zlib.crc32(canonical):08x}"
    text = to_json(random, header).encode()
    text += b" " * (-(8 + len(text)) % 64 + random.choice([0] * 20 + [1, 4, 8]))
    return len(text).to_bytes(8, "little") + text + body, checksum


@functools.cache
def _samples() -> list[list[Parts]]:
    """For each kind of table, three with no key in common, which can serve as shards."""
    kinds = zip(*(_tables(np.arange(*span)) for span in ((1, 9), (9, 49), (0, 0))), strict=True)
    with tempfile.TemporaryDirectory() as folder:
        return [[_saved_parts(table, Path(folder, FILE)) for table in kind] for kind in kinds]


def _saved_parts(table: Any, path: Path) -> Parts:
    table.save(path)
    return taken_apart(path)


def taken_apart(path: Path) -> Parts:
    data = path.read_bytes()
    metadata = json.loads(data[8 : 8 + int.from_bytes(data[:8], "little")])["__metadata__"]
    arrays = dict(sorted(safetensors.numpy.load(data).items()))
    return Parts(
        metadata["class"], json.loads(metadata["settings"]), arrays, metadata["format_version"]
    )


def _tables(ids: Any) -> list[Any]:
    lookup, rules = mk.lookup, mk.optimizers
    words = np.array([f"é{number}" * (number % 7 + 1) for number in ids], str)
    pairs, word_pairs = np.stack([ids, -ids], 1), np.stack([words, words], 1)
    entries = lookup.KeyValueTensorInitializer
    tables: list[Any] = [
        lookup.StaticHashTable(entries(words, words), "?"),
        lookup.StaticHashTable(entries(ids, ids / 2), 0),
        lookup.StaticHashTable(entries(ids / 2, ids > 4), False),
        lookup.StaticVocabularyTable(entries(words, np.arange(len(ids))), 3),
        lookup.StaticVocabularyTable(entries(ids, np.arange(len(ids))), 3),
    ]
    for table, keys, values in [
        (lookup.MutableHashTable(mk.string, mk.complex64, 0), words, ids.astype("c8")),
        (lookup.MutableHashTable(mk.int32, str, ["", "?"]), ids.astype("i4"), word_pairs),
        (lookup.MutableHashTable(mk.int64, mk.int64, [0, 0], key_shape=[2]), pairs, pairs),
        (lookup.MutableHashTable(str, mk.int64, 0, key_shape=[2]), word_pairs, ids),
        (lookup.MutableHashTable(mk.int64, mk.int64, pairs[:0, 0]), ids, pairs[:, :0]),
        (lookup.DenseHashTable(mk.int64, mk.int64, [0, 0], -1, -2), ids, pairs),
        (lookup.DenseHashTable(str, str, "", "empty", "deleted"), words, words),
    ]:
        table.insert(keys, values)
        tables.append(table)
    bounds: dict[str, Any] = {"min_count": 2, "max_size": 40, "counters": 1024}
    for dtype, keys in ((str, words), (mk.int64, ids)):
        tables.append(lookup.Vocabulary(dtype))
        tables[-1].add(keys)
        for embedding in (
            mk.Embedding(2, dtype, optimizer=rules.SGD(), seed=0),
            mk.Embedding(3, dtype, optimizer=rules.Adam(), seed=0, **bounds),
            mk.Embedding(
                1, dtype, optimizer=rules.Adagrad(), dtype=mk.float64, seed=0, max_size=50
            ),
            mk.Embedding(1, dtype, optimizer=rules.RMSprop(centered=True), seed=0, min_count=2),
        ):
            embedding(np.concatenate([keys, keys]))
            tables.append(embedding)
    return tables + _tables_of_format_2(ids, words)


def _tables_of_format_2(ids: Any, words: Any) -> list[Any]:
    entries, days = mk.lookup.KeyValueTensorInitializer, ids.astype("M8[D]")
    rule = mk.optimizers.Adagrad(rowwise=True)
    tracked = mk.Embedding(
        2, str, optimizer=rule, seed=0, min_count=2, padding_key="", track_changes=True
    )
    tracked(np.concatenate([words, words[::2]]))
    return [
        mk.lookup.StaticHashTable(entries(days, ids.astype("m8[s]")), None),
        mk.lookup.StaticHashTable(entries(np.rec.fromarrays([words, ids, days]), ids), -1),
        mk.lookup.Vocabulary.from_corpus([np.append(words, "and one")], default=0),
        tracked,
        tracked.for_serving(mk.int8),
    ]
