"""Reads untrusted files and JSON. One that is too large or too deep raises a ValueError."""

import itertools
import json
import keyword
import os
import re
import stat
from collections.abc import Callable
from pathlib import Path
from typing import Any

DEEPEST = 64

_ALL_BUT_BRACKETS = re.compile(r'(?>"(?>[^"\\]++|\\.)*+"?|[^][{}"]++)++', re.DOTALL)


def read_regular_file(path: str | Path, limit: int) -> bytes:
    if not stat.S_ISREG(os.stat(path).st_mode):  # a pipe would block
        raise ValueError("it is not a regular file")
    with open(path, "rb") as file:
        content = file.read(limit + 1)
    if len(content) > limit:
        raise ValueError(f"it is larger than the limit of {limit >> 20} MiB")
    return content


def parse_json(text: str | bytes, parse_int: Callable[[str], Any] = int, **options: Any) -> Any:
    """Parse JSON, checking its depth first: `json` can overflow the C stack on deep nesting."""
    if isinstance(text, bytes):
        text = text.decode(json.detect_encoding(text))
    steps = (1 if bracket in "[{" else -1 for bracket in _ALL_BUT_BRACKETS.sub("", text))
    if any(depth > DEEPEST for depth in itertools.accumulate(steps)):
        raise ValueError(f"it nests deeper than the limit of {DEEPEST} levels")
    return json.loads(text, parse_int=parse_int, **options)


def is_name(text: str) -> bool:
    """Whether generated code can use `text` as an identifier."""
    return bool(re.fullmatch(r"[A-Za-z]\w*", text, re.ASCII)) and not keyword.iskeyword(text)
