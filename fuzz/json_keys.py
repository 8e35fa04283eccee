"""A JSON vocabulary is refused clearly, or gives each key the id that the file gives it."""

import gzip
import json
from pathlib import Path
from random import Random
from typing import Any

from fuzz.driver import is_readable
from fuzz.mutation import few, mutate_bytes
from fuzz.text import REFUSALS, WORDS
from mapkit._lookup.vocabulary_files import read_keys
from mapkit.lookup import TextFileIndex

_ODD: list[Any] = [None, True, -1, 1.0, 10**30, "1", "\ud800", [], {}, {"vocab": {}}, float("nan")]
_BYTES = [*(bytes([each]) for each in b'{}[]",:\\0-\xff\0'), b"\\ud800", b"[" * 99, b"9" * 5000]


def make(random: Random) -> dict[str, bytes]:
    pick = random.choice
    keys: list[Any] = random.choices([*WORDS, "model"], k=pick([0, 1, 3, 8]))
    ids: list[Any] = random.sample(range(len(keys)), len(keys))
    if keys and random.random() < 0.3:
        pick([keys, ids])[random.randrange(len(keys))] = pick(_ODD)
    pairs = (f"{json.dumps(key)}: {json.dumps(n)}" for key, n in zip(keys, ids, strict=True))
    data = pick([json.dumps(keys), "{" + ",\n".join(pairs) + "}"]).encode(pick(["utf-8", "utf-16"]))
    for _ in few(random) if random.random() < 0.4 else ():
        data = mutate_bytes(random, data, _BYTES)
    if random.random() < 0.8:
        return {"vocab.json": data}
    data = gzip.compress(data, mtime=0)
    return {"vocab.json.gz": pick([data, data, mutate_bytes(random, data)])}


def check(folder: Path) -> str:
    (path,) = folder.iterdir()
    try:
        keys = read_keys(path, str, TextFileIndex.WHOLE_LINE, {"on_duplicate": "keep_ids"})
    except REFUSALS as error:
        assert is_readable(error) and path.name in str(error), "the refusal is not readable"
        return "refused"
    data = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    document = json.loads(data, object_pairs_hook=tuple)
    if isinstance(document, list):
        document = [(key, n) for n, key in enumerate(document)]
    found = [(n, key.decode()) for n, key in enumerate(keys.numpy())]
    assert found == sorted((n, key) for key, n in document)
    return "loaded"
