"""Reads a JSON list or object a block at a time, so that a wrong item is seen at once."""

import json
import re
import sys
from collections.abc import Iterator
from typing import Any

from mapkit._base.limits import parse_json
from mapkit._base.messages import format_value, readable
from mapkit._base.violations import Violation
from mapkit._text.source import open_source
from mapkit.errors import (
    DataLossError,
    FailedPreconditionError,
    InvalidArgumentError,
    NotFoundError,
)

LARGEST_FILE = 1 << 27  # in bytes, once it is unpacked
MOST_VALUES = 1 << 23  # the limit for a document that is parsed whole

_BLOCK = 1 << 18
_SPACE = re.compile(r"[ \t\r\n]*+")
_ITEM = re.compile(r'(?>"(?>[^"\\]++|\\.)*+"|[^][{}",]++)*+', re.DOTALL)  # to a comma or a bracket
_ITEMS = re.compile(f"(?>{_ITEM.pattern},)*+", re.DOTALL)
_EMPTY = {"[": "[]", "{": "{}"}


def read_text(path: bytes, encoding: bytes) -> str:
    content = bytearray()
    try:
        with open_source(path) as source:
            for block in source.blocks():
                content += block
                if len(content) > LARGEST_FILE:
                    raise InvalidArgumentError(
                        f"{format_value(path)} is larger than the limit of {LARGEST_FILE} bytes"
                    )
    except Violation as violation:  # no op's wrapper is here to turn it into an error
        match violation.args:
            case ["file_exists", _]:
                raise NotFoundError(f"{format_value(path)}; No such file or directory") from None
            case ["file_is_readable", _, reason]:
                raise FailedPreconditionError(f"{format_value(path)}; {reason}") from None
            case ["file_is_intact", _, packing]:
                raise DataLossError(
                    f"{format_value(path)} is cut short or damaged {packing}"
                ) from None
        raise
    try:
        return content.decode(encoding.decode() or json.detect_encoding(content))
    except (LookupError, ValueError) as error:
        raise InvalidArgumentError(
            f"{format_value(path)} cannot be decoded: {readable(str(error))}."
            " Pass the file's encoding."
        ) from None


def opening_of(text: str) -> str:
    """The bracket that begins a list or an object. For other text, it is empty."""
    start = _end(_SPACE, text)
    return text[start] if text.startswith(("[", "{"), start) else ""


def parse_whole(path: bytes, text: str) -> Any:
    """Parse a nested document. An object is a tuple of pairs, so that no repeated name is lost."""
    if sum(map(text.count, ",[{")) > MOST_VALUES:
        raise InvalidArgumentError(
            f"{format_value(path)} has more than the limit of {MOST_VALUES} values"
        )
    try:
        return parse_json(text, object_pairs_hook=tuple)
    except ValueError as error:
        raise _invalid(path, error) from None


def parse_in_batches(path: bytes, text: str) -> Iterator[Any]:
    """Yield a list's items, or an object's pairs."""
    try:
        if not opening_of(text):
            json.loads(text)  # only to raise its error; a scalar has no nesting to limit
        elif len(text) <= _BLOCK:
            yield parse_json(text, object_pairs_hook=tuple)
        else:
            yield from _parse_blocks(text)
    except ValueError as error:
        raise _invalid(path, error) from None
    if not opening_of(text):
        raise InvalidArgumentError(
            f"{format_value(path)} is not a list of keys or an object of ids"
        )


def _invalid(path: bytes, error: ValueError) -> InvalidArgumentError:
    return InvalidArgumentError(
        f"{format_value(path)} is not valid JSON: {readable(str(error))}. "
        "If it has one key on each line, give it a name that does not end in .json."
    )


def _end(pattern: re.Pattern[str], text: str, start: int = 0, stop: int = sys.maxsize) -> int:
    match = pattern.match(text, start, stop)
    return match.end() if match else start


def _parse_blocks(text: str) -> Iterator[Any]:
    """Cut the text at commas, so that a wrong item or a repeat is seen before the rest is built.

    A nested list or object is never a key or an id. It is yielded empty, and parsing stops.
    """
    opening, mark = opening_of(text), ","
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
