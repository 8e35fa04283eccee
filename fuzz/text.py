"""A text file gives what the naive reference gives, however it is cut into blocks."""

import bz2
import codecs
import gzip
import json
import lzma
import re
from pathlib import Path
from random import Random
from typing import Any
from unittest import mock

import numpy as np

from fuzz.driver import is_readable
from fuzz.mutation import few, mutate_bytes
from mapkit import errors
from mapkit._text import lines, source
from mapkit.harness.backends.interface import Backend
from mapkit.harness.backends.mapkit import MapkitBackend
from mapkit.harness.backends.reference import ReferenceBackend
from mapkit.harness.comparison import describe_outputs
from mapkit.harness.reference import text_files as naive
from mapkit.lookup import StaticHashTable, TextFileInitializer, Vocabulary

MAPKIT, REFERENCE = MapkitBackend(), ReferenceBackend()  # made outside any input's time limit
REFUSALS = errors.InvalidArgumentError, errors.FailedPreconditionError, errors.DataLossError
# Errors about the whole file. The reference raises them first, since it reads the whole file;
# mapkit raises them only when it gets that far.
WHOLE_FILE_ERRORS = re.compile(r"cut short or damaged|is not valid \S+ Pass|is longer than")
WORDS = ["a", "b", "café", "語", "", " ", "a b", "a,b", 'a"b', '"', "#", "\x85", "\0", "\ufeff"]
WORDS += ["a\nb", "\r\n", "n/a", " a", "b\t", "  ", "2 2", "0.5 1", '["a", 1]']
NUMBERS = ["-0", "+7", " 3 ", "007", "1.5", "1e3", "1e999", "nan", "-inf", "0x1p3", "1_0", "٣"]
NUMBERS += [str(2**31), str(2**63), str(-(2**63)), str(2**64 + 1), ".", "nan(1)", "0x", "1e"]
NUMBERS += ["25.0", "2.5E+01", "-250e-1", "1.2E+11", f"{2**53}.0", "0e99999999999999999999", ""]
BYTES = [*(bytes([each]) for each in b'\n\n\r\r\t,""\0\xff\xc3 -+\\\x1c'), b"\r\n", b'""', b"::"]
BYTES += [codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF32_BE]
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32", "utf-32-le", "cp1252"]
_ENCODINGS += ["shift_jis", "iso2022_jp", "gb18030", "utf-7", "cp037"]
_ODD_ENCODINGS = ["bytes", "hex", "idna", "punycode", "unicode_escape", "undefined", "é", "\0"]


def make(random: Random) -> dict[str, bytes]:
    pick = random.choice
    delimiter = pick([*"\t\t,,;  é", ", ", "::", pick('"\r\n\0]')])
    indices = [pick([-2, -1, 0, 0, 1, 1, 2]) for _ in range(2)]
    dtypes = [_dtype(random, index) for index in indices]
    numeric = {max(index, 0) for index, d in zip(indices, dtypes, strict=True) if d != "string"}
    attrs: dict[str, Any] = {"key_index": indices[0], "value_index": indices[1]}
    attrs |= {"delimiter": delimiter, "vocab_size": pick([-1] * 6 + [0, 1, 3])}
    attrs["offset"] = pick([0, 0, 5, -(2**63), 2**62])
    op, encoding, quote = "InitializeTableFromTextFileV2", "utf-8", ""
    if random.random() < 0.75:
        op, quote = "InitializeTableFromDelimitedFile", pick(["", '"', '"', "'"])
        encoding = pick(["utf-8", pick(_ENCODINGS)])
        attrs["encoding"] = pick([encoding] * 6 + ["", "", pick(_ENCODINGS + _ODD_ENCODINGS)])
        attrs["quotechar"] = pick([quote, quote, ""])
        attrs["skip_lines"] = pick([0, 0, 0, 0, 0, 1, 2, 2**63 - 1])
        attrs["on_duplicate"] = pick(["error", "keep_ids", "first", "last"])
        attrs["blank_lines"] = pick(["skip", "skip", "keep"])
        attrs["maxsplit"], attrs["strip"] = pick([-1, -1, -1, 0, 1, 2]), pick([0, 0, 1])
    width, end = max(indices) + pick([1, 1, 2]), pick(["\n", "\n", "\r\n", "\r"])
    rows = [
        delimiter.join(_field(random, column in numeric, quote) for column in range(max(width, 1)))
        for _ in range(pick([0, 1, 2, 3, 5, 12]))
    ]
    data = (end.join(rows) + pick([end, end, "", "\n", end * 2])).encode(encoding, "replace")
    for _ in few(random) if random.random() < 0.5 else ():
        data = mutate_bytes(random, data, BYTES)
    is_long = random.random() < 0.01  # for work that grows faster than the input
    if is_long:
        at = random.randint(0, len(data))
        data = data[:at] + pick([*BYTES, data[at : at + 3]]) * 40_000 + data[at:]
    if random.random() < 0.15:
        data = pick(
            [gzip.compress(data, mtime=0), bz2.compress(data), lzma.compress(data, preset=0)]
        )
        data = pick([data, data, data + data, mutate_bytes(random, data)])
    # Blocks must stay shorter than the longest line, also once they are decoded.
    sizes = [(5, 1 << 26), (16, 1 << 26)]
    if attrs.get("encoding") != "utf-7":
        sizes.append((4, 16))
    block, longest = (4096, 1 << 26) if is_long else pick(sizes)
    call = {"op": op, "dtypes": dtypes, "attrs": attrs, "block": block, "longest": longest}
    return {"table.txt": data, "call.json": json.dumps(call).encode()}


def _dtype(random: Random, index: int) -> str:
    floats = ["float32", "float64"] if index >= 0 else []
    return "int64" if index == -1 else random.choice(["string"] * 3 + ["int32", "int64", *floats])


def _field(random: Random, is_number: bool, quote: str) -> str:
    text = str(random.randrange(50))
    if random.random() < (0.1 if is_number else 0.7):
        text = random.choice(NUMBERS if is_number else WORDS)
    is_quoted = quote and random.random() < 0.5
    return quote + text.replace(quote, quote * 2) + quote if is_quoted else text


def check(folder: Path) -> str:
    call, path = json.loads((folder / "call.json").read_bytes()), folder / "table.txt"
    with mock.patch.object(naive, "LONGEST_LINE", call["longest"]):
        wanted = _load(REFERENCE, call, path)
    with (
        mock.patch.object(lines, "LONGEST_LINE", call["longest"]),
        mock.patch.object(source, "_BLOCK", call["block"]),
    ):
        in_pieces = _load(MAPKIT, call, path)
    got = _load(MAPKIT, call, path)
    may_be_too_long = re.search("is longer than|does not end with it", wanted)
    for result in [in_pieces] if may_be_too_long else [in_pieces, got]:
        may_stop_early = call["attrs"]["vocab_size"] >= 0 or not result.startswith("[")
        if not (may_stop_early and WHOLE_FILE_ERRORS.search(wanted)):
            assert result == wanted, f"{result:.300}\nbut the reference: {wanted:.300}\n{call}"
    _check_classes(call, path)
    return "loaded" if got.startswith("[") else "refused"


def _load(backend: Backend, call: dict[str, Any], path: Path) -> str:
    """Load the file, and return the table's entries as JSON, or else the error's text."""
    dtypes = dict(zip(("key_dtype", "value_dtype"), call["dtypes"], strict=True))
    (handle,) = backend.call("AnonymousHashTable", dtypes)
    table, filename = {"table_handle": handle}, np.array(bytes(path), object)
    try:
        backend.call(call["op"], {**table, "filename": filename, **call["attrs"]})
    except REFUSALS as error:
        if isinstance(backend, MapkitBackend):
            assert is_readable(error), "the refusal is not readable"
            assert handle.store is None, "the table changed"
        return f"{type(error).__name__}: {error}"
    types = {"Tkeys": dtypes["key_dtype"], "Tvalues": dtypes["value_dtype"]}
    return json.dumps(describe_outputs(backend.call("LookupTableExportV2", table | types)))


def _check_classes(call: dict[str, Any], path: Path) -> None:
    """The classes, with their checks for doubtful files, must give a table or a clear refusal."""
    attrs, (key_dtype, value_dtype) = call["attrs"], call["dtypes"]
    options = {"delimiter": attrs["delimiter"], "encoding": attrs.get("encoding") or None}
    column = attrs["key_index"] if attrs["key_index"] >= 0 else None
    columns = key_dtype, attrs["key_index"], value_dtype, attrs["value_index"]
    for read in (
        lambda: Vocabulary.from_file(path, key_dtype=bytes, column=column, **options),
        lambda: StaticHashTable(
            TextFileInitializer(path, *columns, **options), "" if value_dtype == "string" else 0
        ),
    ):
        try:
            read()
        except REFUSALS as error:
            assert is_readable(error), "the refusal is not readable"
