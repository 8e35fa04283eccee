"""A JSON vocabulary is refused clearly, or gives each key the id that the file gives it."""

import gzip
import json
from pathlib import Path
from random import Random
from typing import Any

from fuzz.driver import is_readable
from fuzz.mutation import few, mutate_bytes
from fuzz.text import REFUSALS, WORDS
from mapkit._lookup.vocabulary_files import read_file_keys

_ODD: list[Any] = [None, True, -1, 1.0, 10**30, "1", "\ud800", [], {}, {"vocab": {}}, float("nan")]
_BYTES = [*(bytes([each]) for each in b'{}[]",:\\0-\xff\0'), b"\\ud800", b"[" * 99, b"9" * 5000]


def make(random: Random) -> dict[str, bytes]:
    pick = random.choice
    keys: list[Any] = random.choices([*WORDS, "model"], k=pick([0, 1, 3, 8]))
    ids: list[Any] = random.sample(range(len(keys)), len(keys))
    if keys and random.random() < 0.3:
        pick([keys, ids])[random.randrange(len(keys))] = pick(_ODD)
    pairs = (f"{json.dumps(key)}: {json.dumps(n)}" for key, n in zip(keys, ids, strict=True))
    by_key = "{" + ",\n".join(pairs) + "}"
    by_id = json.dumps({str(n): key for key, n in zip(keys, ids, strict=True)})
    added = json.dumps([{"id": n, "content": key} for key, n in zip(keys, ids, strict=True)][:1])
    forms = [json.dumps(keys), by_key, by_id, f'{{"size": 1, "id2label": {by_id}}}']
    forms.append(f'{{"added_tokens": {added}, "model": {{"vocab": {by_key}}}}}')
    data = pick(forms).encode(pick(["utf-8", "utf-16"]))
    for _ in few(random) if random.random() < 0.4 else ():
        data = mutate_bytes(random, data, _BYTES)
    if random.random() < 0.8:
        return {"vocab.json": data}
    data = gzip.compress(data, mtime=0)
    return {"vocab.json.gz": pick([data, data, mutate_bytes(random, data)])}


def check(folder: Path) -> str:
    (path,) = folder.iterdir()
    try:
        keys = read_file_keys(path, str, None, None, {"on_duplicate": "keep_ids"})
    except REFUSALS as error:
        assert is_readable(error) and path.name in str(error), "the refusal is not readable"
        return "refused"
    data = path.read_bytes()
    data = gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data
    found = [(n, key.decode()) for n, key in enumerate(keys.numpy())]
    assert found == sorted(_ids_and_keys(json.loads(data, object_pairs_hook=tuple)))
    return "loaded"


def _ids_and_keys(document: Any) -> set[tuple[int, str]]:
    if isinstance(document, list):
        return set(enumerate(document))
    members = dict(document)
    if isinstance(members.get("id2label"), tuple):
        return _ids_and_keys(members["id2label"])
    if isinstance(members.get("model"), tuple):
        added = {
            (each["id"], each["content"]) for each in map(dict, members.get("added_tokens", ()))
        }
        return _ids_and_keys(dict(members["model"])["vocab"]) | added
    return {(int(a), b) if isinstance(b, str) else (b, a) for a, b in document}
