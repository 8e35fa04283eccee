"""Reads a vocabulary that is a JSON list of keys, or an object from keys to ids."""

import functools
import gzip
import json
import os
import re
import sys
import zlib
from collections.abc import Iterable, Iterator
from typing import Any

from mapkit._base import attrs, dtypes
from mapkit._base.dtypes import DTypeLike
from mapkit._base.limits import parse_json
from mapkit._base.messages import message, readable, show
from mapkit._base.progress import Progress, report, reporting
from mapkit._inputs.purpose import Purpose
from mapkit._lookup.layout import Layout
from mapkit._native.tensor import Tensor
from mapkit._shapes import UNKNOWN
from mapkit._tensor.inference import infer, is_inferring, validate
from mapkit.errors import (
    DataLossError,
    FailedPreconditionError,
    InvalidArgumentError,
    NotFoundError,
)
from mapkit.generated import dtype_sets
from mapkit.generated.table_creation import AnonymousHashTable
from mapkit.generated.text_tables import InitializeTableFromDelimitedFile

LARGEST_FILE = 1 << 27  # in bytes, after any gzip

_BLOCK = 1 << 18
_OPTIONS = ("encoding", "name", "on_duplicate", "progress", "vocab_size")
_REPEATED = (
    "{} has the key '{}' twice, with the ids {} and {}. Pass on_duplicate='keep_ids' so that every"
    " key keeps its id, as a pretrained model needs. 'first' and 'last' renumber the later keys."
)
_SPACE = re.compile(r"[ \t\r\n]*+")
_ITEM = re.compile(r'(?>"(?>[^"\\]++|\\.)*+"|[^][{}",]++)*+', re.DOTALL)  # to a comma or a bracket
_ITEMS = re.compile(f"(?>{_ITEM.pattern},)*+", re.DOTALL)
_TOKENIZER = re.compile(r'"model"\s*+:\s*+\{')
_EMPTY = {"[": "[]", "{": "{}"}
_SCALARS = frozenset((str, int, float, bool))


def read_json_keys(path: bytes, key_dtype: DTypeLike, options: dict[str, Any]) -> Tensor:
    layout = Layout.of(key_dtype, "key_dtype").among(dtype_sets.table_key, "Keys")
    for name in sorted(options.keys() - set(_OPTIONS)):
        raise InvalidArgumentError(
            f"{show(path)} is read as JSON, to which {name} does not apply. "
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
    text = _decode(path, _read(path, progress), encoding)
    batches = _parse(path, text)
    if _opening(text) == "{":
        batches = iter([_in_order_of_id(path, text, batches, layout)])
    del text  # so that it is freed once it is parsed
    return _as_keys(path, _kept_items(path, batches, layout, size, policy), 0, layout)


def _read(path: bytes, progress: Progress) -> bytearray:
    try:
        with open(path, "rb") as file:
            size = os.fstat(file.fileno()).st_size
            stream = gzip.GzipFile(fileobj=file) if path.lower().endswith(b".gz") else file
            content = bytearray()
            while len(content) <= LARGEST_FILE and (block := stream.read(_BLOCK)):
                content += block
    except (FileNotFoundError, ValueError):  # no path holds a NUL
        raise NotFoundError(f"{show(path)}; No such file or directory") from None
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise DataLossError(f"{show(path)} is named as gzip but is not, or is damaged") from None
    except OSError as error:
        raise FailedPreconditionError(f"{show(path)}; {error.strerror}") from None
    if len(content) > LARGEST_FILE:
        raise InvalidArgumentError(f"{show(path)} is larger than the limit of {LARGEST_FILE} bytes")
    with reporting(progress, "Reading"):
        report(size, size)
    return content


def _decode(path: bytes, content: bytearray, encoding: bytes) -> str:
    try:
        return content.decode(encoding.decode() or json.detect_encoding(content))
    except (LookupError, ValueError) as error:
        raise InvalidArgumentError(
            f"{show(path)} cannot be decoded: {readable(str(error))}. Pass the file's encoding."
        ) from None


def _end(pattern: re.Pattern[str], text: str, start: int = 0, stop: int = sys.maxsize) -> int:
    match = pattern.match(text, start, stop)
    return match.end() if match else start


def _opening(text: str) -> str:
    """The bracket that begins a list or an object. For other text, it is empty."""
    start = _end(_SPACE, text)
    return text[start] if text.startswith(("[", "{"), start) else ""


def _parse(path: bytes, text: str) -> Iterator[Any]:
    """Yield a list's items, or an object's pairs, in batches."""
    try:
        if not _opening(text):
            json.loads(text)  # for its error; text that begins otherwise has no nesting to limit
        elif len(text) <= _BLOCK:
            yield parse_json(text, object_pairs_hook=tuple)
        else:
            yield from _parse_blocks(text)
    except ValueError as error:
        raise InvalidArgumentError(
            f"{show(path)} is not valid JSON: {readable(str(error))}. "
            "If it has one key on each line, give it a name that does not end in .json."
        ) from None
    if not _opening(text):
        raise InvalidArgumentError(f"{show(path)} is not a list of keys or an object of ids")


def _parse_blocks(text: str) -> Iterator[Any]:
    """Cut the text at commas, so that a wrong item or a repeat is seen before the rest is built.

    A nested list or object is never a key or an id. It is given as empty, and ends the last batch.
    """
    opening, mark = _opening(text), ","
    closing = _EMPTY[opening][-1]
    start = first = text.index(opening) + 1
    while mark == ",":
        stop = _end(_ITEM, text, _end(_ITEMS, text, start, start + _BLOCK))
        mark = text[stop : stop + 1]
        ending = _EMPTY.get(mark, "") + closing if mark in (",", "[", "{") else text[stop:]
        try:
            batch = json.loads(f"{opening}{text[start:stop]}{ending}", object_pairs_hook=tuple)
        except json.JSONDecodeError as error:
            raise json.JSONDecodeError(error.msg, text, start - 1 + error.pos) from None
        if not batch and (mark == "," or start > first):
            raise json.JSONDecodeError("Expecting value", text, stop)
        yield batch
        start = stop + 1


def _in_order_of_id(path: bytes, text: str, batches: Iterable[Any], layout: Layout) -> list[Any]:
    names: dict[float, str] = {}
    count = 0
    for pairs in batches:
        count += len(pairs)
        for name, number in pairs:
            if not (type(number) is int or (type(number) is float and number.is_integer())):
                raise _not_an_id(path, text, name, number)
            names[number] = name
    for absent in (number for number in range(count) if number not in names):
        raise InvalidArgumentError(
            f"{show(path)} has {count} keys but none with the id {absent}, and a Vocabulary's "
            "ids are 0, 1, 2... StaticHashTable(json.load(file), -1) keeps any ids."
        )
    ordered = [names[number] for number in range(count)]
    if layout.dtype is dtypes.string:
        return ordered
    try:  # JSON writes a name in quotes even if it is a number
        if any(map(_opening, ordered)):
            raise ValueError("a list or an object may be costly to parse, and is no number")
        return [json.loads(name) for name in ordered]
    except ValueError:
        raise InvalidArgumentError(
            f"{show(path)} has keys that are not {layout.name}. Pass key_dtype=str."
        ) from None


def _not_an_id(path: bytes, text: str, name: str, value: Any) -> InvalidArgumentError:
    if _TOKENIZER.search(text):
        return InvalidArgumentError(
            f"{show(path)} describes a whole tokenizer. Read the model's vocab.json or vocab.txt, "
            "or use Vocabulary.from_keys(tokenizers.Tokenizer.from_file(path).get_vocab()), "
            "which has the added tokens too."
        )
    nested: dict[type, str] = {list: "a list", tuple: "an object"}
    found = nested.get(type(value)) or readable(repr(value)[:60])
    return InvalidArgumentError(
        f"{show(path)} gives '{readable(name)}' an id that is not an integer: {found}. If the "
        "object goes from ids to keys, read it with json.load, and give Vocabulary.from_keys its "
        "values in order of id."
    )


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
            _add_distinct(path, by_key, zip(keys._array.tolist(), items, strict=True), policy)
        count += len(items)
    if count < size:
        raise InvalidArgumentError(
            f"Invalid vocab_size in {show(path)}: expected {size} but got {count}"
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
    """`start` is the position of the first item in the file."""
    if not _SCALARS.issuperset(map(type, items)):
        position = next(n for n, item in enumerate(items, start) if type(item) not in _SCALARS)
        raise InvalidArgumentError(f"{show(path)} has a list, an object or null as key {position}")
    try:
        keys: Tensor = layout.storable(items, f"keys[{start}:]" if start else "keys", Purpose.KEYS)
    except InvalidArgumentError as error:
        raise InvalidArgumentError(
            f"{show(path)} has keys that do not suit key_dtype={layout.name}: {error}"
        ) from None
    return keys
