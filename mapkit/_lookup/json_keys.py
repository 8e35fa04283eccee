"""Makes the keys of a vocabulary from those of a JSON file."""

import functools
import math
from collections.abc import Iterable
from typing import Any

from mapkit._base import attrs, dtypes
from mapkit._base.dtypes import DTypeLike
from mapkit._base.messages import format_value, message
from mapkit._base.progress import reporting
from mapkit._inputs.purpose import Purpose
from mapkit._lookup.layout import Layout
from mapkit._native.tensor import Tensor
from mapkit._shapes import UNKNOWN
from mapkit._tensor.inference import infer, is_inferring, validate
from mapkit._text.json_forms import keys_in_order
from mapkit._text.json_text import read_text
from mapkit.errors import FailedPreconditionError, InvalidArgumentError
from mapkit.generated import dtype_sets
from mapkit.generated.table_creation import AnonymousHashTable
from mapkit.generated.text_tables import InitializeTableFromDelimitedFile

_OPTIONS = ("encoding", "name", "on_duplicate", "progress", "vocab_size")
_REPEATED = (
    "{} has the key '{}' twice, with the ids {} and {}. Pass on_duplicate='keep_ids' so that every"
    " key keeps its id, as a pretrained model needs. 'first' and 'last' renumber the later keys."
)
_SCALARS = frozenset((str, int, float, bool))


def read_json_keys(path: bytes, key_dtype: DTypeLike, options: dict[str, Any]) -> Tensor:
    layout = Layout.of(key_dtype, "key_dtype").require_dtype_in(dtype_sets.table_key, "Keys")
    if others := options.keys() - set(_OPTIONS):
        raise InvalidArgumentError(
            f"{format_value(path)} is read as JSON, to which {min(others)} does not apply. "
            f"Its options are {', '.join(_OPTIONS)}."
        )
    given = {name: value for name, value in options.items() if value is not None}
    progress = given.pop("progress", None)
    read_as_text = functools.partial(InitializeTableFromDelimitedFile, **given)  # for its checks
    validate(read_as_text, AnonymousHashTable(dtypes.string, dtypes.int64), path, 0, 1)
    policy = attrs.read_string(given.get("on_duplicate", "error"), "on_duplicate")
    encoding = attrs.read_string(given.get("encoding", ""), "encoding")
    size = attrs.read_int(given.get("vocab_size", -1), "vocab_size")
    if is_inferring():
        return infer(layout.dtype, [UNKNOWN])
    with reporting(progress, "Reading"):
        batches = keys_in_order(path, read_text(path, encoding), layout.dtype)
    return _as_keys(path, _kept_items(path, batches, layout, size, policy), 0, layout)


def _kept_items(
    path: bytes, batches: Iterable[list[Any]], layout: Layout, size: int, policy: bytes
) -> list[Any]:
    """The first `size` items (-1 for all), less the repeats that `policy` drops."""
    every: list[Any] = []
    by_key: dict[Any, Any] = {}
    count = 0
    for batch in batches:
        items = batch if size < 0 else batch[: size - count]
        keys = _as_keys(path, items, count, layout)
        if policy == b"keep_ids":
            every += items
        else:
            values = keys._array.tolist()
            if dtypes.kind_of(layout.dtype) == "f":  # a dict finds a NaN only if it is that object
                values = [math.nan if math.isnan(value) else value for value in values]
            _add_distinct(path, by_key, zip(values, items, strict=True), policy)
        count += len(items)
    if count < size:
        raise InvalidArgumentError(
            f"Invalid vocab_size in {format_value(path)}: expected {size} but got {count}"
        )
    return every or list(by_key.values())


def _add_distinct(
    path: bytes, by_key: dict[Any, Any], entries: Iterable[tuple[Any, Any]], policy: bytes
) -> None:
    for key, item in entries:
        if key not in by_key:
            by_key[key] = item
        elif policy == b"last":
            del by_key[key]  # so that it moves to the end
            by_key[key] = item
        elif policy == b"error":
            first = list(by_key).index(key)
            raise FailedPreconditionError(message(_REPEATED, path, key, first, len(by_key)))


def _as_keys(path: bytes, items: list[Any], start: int, layout: Layout) -> Tensor:
    """Convert JSON items to keys. `start` is the first item's position in the file, for errors."""
    if not _SCALARS.issuperset(map(type, items)):
        position = next(n for n, item in enumerate(items, start) if type(item) not in _SCALARS)
        raise InvalidArgumentError(
            f"{format_value(path)} has a list, an object or null as key {position}"
        )
    try:
        keys: Tensor = layout.storable(items, f"keys[{start}:]" if start else "keys", Purpose.KEYS)
    except InvalidArgumentError as error:
        raise InvalidArgumentError(
            f"{format_value(path)} has keys that do not suit key_dtype={layout.name}: {error}"
        ) from None
    return keys
