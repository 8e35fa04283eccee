import itertools
from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np

from mapkit._base.dtypes import Array, DType, int64, string
from mapkit._base.violations import Violation
from mapkit.harness.reference.fingerprint import fingerprint
from mapkit.harness.reference.siphash import siphash

_WORDS = 2**64
_MULTIPLIER = 0xC6A4A7935BD1E995

_Features = tuple[list[Array], list[Array], list[Array], list[Array]]


def _crossed(features: _Features, combine: Callable[..., Any], dtype: Any) -> tuple[Array, ...]:
    indices, values, shapes, dense_inputs = features
    inputs: list[dict[int, list[Any]]] = []
    for which, (places, items, shape) in enumerate(zip(indices, values, shapes, strict=True)):
        inputs.append({})
        for number, (place, item) in enumerate(zip(places, items.tolist(), strict=True)):
            if not all(0 <= index < size for index, size in zip(place, shape, strict=True)):
                raise Violation("in_bounds", number, place, shape, which)
            inputs[-1].setdefault(int(place[0]), []).append(item)
    inputs += [dict(enumerate(each.tolist())) for each in dense_inputs]
    found = [
        ([row, column], combine(*combination))
        for row in sorted(inputs[0] if inputs else ())
        for column, combination in enumerate(itertools.product(*(x.get(row, []) for x in inputs)))
    ]
    batch = [*(shape[0] for shape in shapes), *map(len, dense_inputs), 0][0]
    return (
        np.array([place for place, _ in found], int64).reshape(-1, 2),
        np.array([value for _, value in found], dtype),
        np.array([batch, max((place[1] + 1 for place, _ in found), default=0)], int64),
    )


def _joined(features: _Features, separator: bytes) -> tuple[Array, ...]:
    def join(*items: int | bytes) -> bytes:
        return separator.join(b"%d" % item if isinstance(item, int) else item for item in items)

    return _crossed(features, join, object)


def _bucket(hashes: list[int], num_buckets: int) -> int:
    def shifted(word: int) -> int:
        return word ^ word >> 47

    def combined(first: int, second: int) -> int:
        mixed = shifted(second * _MULTIPLIER % _WORDS) * _MULTIPLIER % _WORDS
        word = (first ^ _MULTIPLIER ^ mixed) * _MULTIPLIER % _WORDS
        return shifted(shifted(word) * _MULTIPLIER % _WORDS)

    whole = reduce(combined, [each % _WORDS for each in hashes])
    return whole % (num_buckets if num_buckets > 0 else 2**63 - 1)


def sparse_cross_v2(
    indices: list[Array], values: list[Array], shapes: list[Array], dense: list[Array], sep: Array
) -> tuple[Array, ...]:
    return _joined((indices, values, shapes, dense), sep.item())


def sparse_cross(
    indices: list[Array],
    values: list[Array],
    shapes: list[Array],
    dense: list[Array],
    num_buckets: int,
    hash_key: int,
    out_type: DType,
    internal_type: DType,
) -> tuple[Array, ...]:
    def combine(*items: int | bytes) -> int:
        hashes = [item if isinstance(item, int) else fingerprint(item) for item in items]
        return _bucket([hash_key, *hashes], num_buckets)

    features = indices, values, shapes, dense
    return _joined(features, b"_X_") if out_type is string else _crossed(features, combine, int64)


def sparse_cross_hashed(
    indices: list[Array],
    values: list[Array],
    shapes: list[Array],
    dense: list[Array],
    num_buckets: Array,
    strong_hash: Array,
    salt: Array,
) -> tuple[Array, ...]:
    def hashed(position: int, item: int | bytes) -> int:
        if isinstance(item, int) and position >= len(values) and not strong_hash.item():
            return item
        text = (item % 2**32).to_bytes(4, "little") if isinstance(item, int) else item
        key = tuple(salt.ravel().tolist())
        return siphash(text, key) if strong_hash.item() else fingerprint(text)

    def combine(*items: int | bytes) -> int:
        return _bucket(list(itertools.starmap(hashed, enumerate(items))), num_buckets.item())

    return _crossed((indices, values, shapes, dense), combine, int64)
