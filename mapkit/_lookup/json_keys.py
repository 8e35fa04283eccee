"""Reads a vocabulary that is a JSON list of keys, or an object from keys to ids."""

import functools
import gzip
import os
import zlib
from typing import Any

import numpy as np

from mapkit._base import attrs, dtypes
from mapkit._base.dtypes import DTypeLike
from mapkit._base.limits import parse_json
from mapkit._base.messages import message, naming_memory, readable, show
from mapkit._base.progress import Progress, report, reporting
from mapkit._lookup.layout import Layout
from mapkit._native.tensor import Tensor
from mapkit._shapes import UNKNOWN
from mapkit._tensor.column import select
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
_Pairs = tuple[tuple[str, Any], ...]  # an object, with any names that repeat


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
    with naming_memory("reading JSON"):
        document = _parse(path, _read(path, progress), encoding)
        items = _in_order_of_id(path, document, layout) if type(document) is tuple else document
        if type(items) is not list:
            raise InvalidArgumentError(f"{show(path)} is not a list of keys or an object of ids")
        if len(items) < size:
            raise InvalidArgumentError(
                f"Invalid vocab_size in {show(path)}: expected {size} but got {len(items)}"
            )
        keys = _as_keys(path, items if size < 0 else items[:size], layout)
        return keys if policy == b"keep_ids" else _without_repeats(path, keys, policy)


def _read(path: bytes, progress: Progress) -> bytes:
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
    return bytes(content)


def _parse(path: bytes, content: bytes, encoding: bytes) -> Any:
    try:
        text = content.decode(encoding.decode()) if encoding else content
        return parse_json(text, object_pairs_hook=tuple)
    except (LookupError, UnicodeError) as error:
        raise InvalidArgumentError(
            f"{show(path)} cannot be decoded: {readable(str(error))}. Pass the file's encoding."
        ) from None
    except ValueError as error:
        raise InvalidArgumentError(
            f"{show(path)} is not valid JSON: {readable(str(error))}. "
            "If it has one key on each line, give it a name that does not end in .json."
        ) from None


def _in_order_of_id(path: bytes, pairs: _Pairs, layout: Layout) -> list[Any]:
    if any(name == "model" and type(value) is tuple for name, value in pairs):
        raise InvalidArgumentError(
            f"{show(path)} describes a whole tokenizer. Read the model's vocab.json or vocab.txt, "
            "or use Vocabulary.from_keys(tokenizers.Tokenizer.from_file(path).get_vocab()), "
            "which has the added tokens too."
        )
    for name, number in pairs:
        if not (type(number) is int or (type(number) is float and number.is_integer())):
            raise InvalidArgumentError(
                f"{show(path)} gives '{readable(name)}' an id that is not an integer: "
                f"{readable(repr(number)[:60])}. If the object goes from ids to keys, read it with "
                "json.load, and give Vocabulary.from_keys its values in order of id."
            )
    names = {number: name for name, number in pairs}
    for absent in (number for number in range(len(pairs)) if number not in names):
        raise InvalidArgumentError(
            f"{show(path)} has {len(pairs)} keys but none with the id {absent}, and a Vocabulary's "
            "ids are 0, 1, 2... StaticHashTable(json.load(file), -1) keeps any ids."
        )
    ordered = [names[number] for number in range(len(pairs))]
    if layout.dtype is dtypes.string:
        return ordered
    try:  # JSON writes a name in quotes even if it is a number
        return [parse_json(name) for name in ordered]
    except ValueError:
        raise InvalidArgumentError(
            f"{show(path)} has keys that are not {layout.name}. Pass key_dtype=str."
        ) from None


def _as_keys(path: bytes, items: list[Any], layout: Layout) -> Tensor:
    for position, item in enumerate(items):
        if not isinstance(item, str | int | float):
            raise InvalidArgumentError(
                f"{show(path)} has a list, an object or null as key {position}"
            )
    try:
        keys: Tensor = layout.storable(items, "keys")
    except InvalidArgumentError as error:
        raise InvalidArgumentError(
            f"{show(path)} has keys that do not suit key_dtype={layout.name}: {error}"
        ) from None
    return keys


def _without_repeats(path: bytes, keys: Tensor, policy: bytes) -> Tensor:
    kept: dict[Any, int] = {}
    for position, key in enumerate(keys._array.tolist()):
        if key in kept and policy == b"error":
            raise FailedPreconditionError(message(_REPEATED, path, key, kept[key], position))
        if key not in kept or policy == b"last":
            kept[key] = position
    return select(keys, np.array(sorted(kept.values()), np.int64))
