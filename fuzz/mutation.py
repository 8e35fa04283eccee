"""Small random changes to bytes, and to trees of lists and dicts."""

import copy
import json
from collections.abc import Iterator, Sequence
from random import Random
from typing import Any

INTEGERS = [0, 1, 2, 3, -1, -2, 7, 8, 64, 255]
INTEGERS += [2**bits + step for bits in (16, 31, 32, 40, 62, 63, 64) for step in (-1, 0)]
INTEGERS += [-(2**31), -(2**63), 10**30, 10**400]
DTYPES = ["bool", "int8", "uint8", "int32", "uint32", "int64", "uint64", "float16", "float32"]
DTYPES += ["float64", "complex64", "complex128", "string", "variant", "resource"]
_ODD: list[Any] = [None, True, False, 0.5, -0.0, 1.0, 1e300, float("nan"), float("inf"), [], {}]
_ODD += ["", "0", "nan", "é", "\0", "\ud800", "\x1b[2J", "../x", "x" * 300, [[]], [0], [1] * 70]
_ODD += [[0, 2**40], [2**40, 0], [2**31, 2**31]]
_DEEP = "a deep list"  # replaced in `to_json`, since `json` could not write so deep a list


def few(random: Random) -> range:
    """A range over the changes to make: mostly one, so the rest stays valid enough to parse."""
    return range(random.choice([1, 1, 1, 1, 2, 2, 3, 5]))


def mutate_bytes(random: Random, data: bytes, words: Sequence[bytes] = (b"\0", b"\xff")) -> bytes:
    start = random.randint(0, len(data))
    end = start + random.choice([0, 0, 1, 1, 2, 8, random.randint(0, len(data))])
    match random.randrange(8):
        case 0:
            return data[:start]
        case 1:
            new = b""
        case 2:
            new = data[start:end] * 2
        case 3:
            new = random.randbytes(len(data[start:end]))
        case 4:
            new, end = bytes(x ^ 1 << random.randrange(8) for x in data[start:][:1]), start + 1
        case _:
            new = random.choice(words)
    return data[:start] + new + data[end:]


def mutate_tree(random: Random, tree: Any, words: Sequence[Any] = ()) -> None:
    """Change one item, at any depth. `words` are values that mean something in this format."""
    places = list(places_in(tree))
    if not places:
        return
    parent, key = random.choice(places)
    old, (other, other_key) = parent[key], random.choice(places)
    match random.randrange(10):
        case 0:
            del parent[key]
        case 1 if isinstance(parent, list):
            parent.insert(key, copy.deepcopy(old))
        case 1:
            parent[str(other_key)] = copy.deepcopy(other[other_key])
        case 2:
            parent[key] = copy.deepcopy(random.choice([other[other_key], [old], _DEEP]))
        case 3 | 4:
            parent[key] = copy.deepcopy(random.choice(_ODD))
        case _ if type(old) is int:
            parent[key] = random.choice([old + 1, old - 1, old * 2, *random.sample(INTEGERS, 4)])
        case _ if isinstance(old, list) and all(type(each) is int for each in old):
            old.insert(random.randint(0, len(old)), random.choice([0, 1, random.choice(INTEGERS)]))
        case _:
            alike = [each[at] for each, at in places if at == key]
            parent[key] = copy.deepcopy(random.choice(random.choice([alike, words or INTEGERS])))


def places_in(tree: Any) -> Iterator[tuple[Any, Any]]:
    if isinstance(tree, dict | list):
        for key in tree if isinstance(tree, dict) else range(len(tree)):
            yield tree, key
            yield from places_in(tree[key])


def to_json(random: Random, tree: Any) -> str:
    depth = random.choice([20, 400, 900, 100_000])
    return json.dumps(tree).replace(f'"{_DEEP}"', "[" * depth + "]" * depth)
