"""Calls the ops that read files, after checking that a file cannot be read in two ways."""

import functools
import os
from collections.abc import Callable, Container
from typing import Any

import numpy as np

from mapkit._base import attrs
from mapkit._base.dtypes import DType
from mapkit._native.tensor import Tensor
from mapkit._tensor.inference import is_inferring, validate
from mapkit._text.checks.tables import TableChecks
from mapkit._text.checks.vectors import check_text, is_binary
from mapkit._text.dialect import Dialect
from mapkit._text.source import Source, extension_of, lend_source
from mapkit.generated.text_tables import InitializeTableFromDelimitedFile, ReadWordVectors


def fill_table(
    handle: Tensor,
    dtypes: tuple[DType, DType],
    filename: Any,
    options: dict[str, Any],
    make_checks: Callable[[Source, Dialect, Container[str]], TableChecks] = TableChecks,
) -> None:
    """Fill a table from a text file. `options` has only the attrs that the user gave."""
    fill = functools.partial(InitializeTableFromDelimitedFile, handle, filename, **options)
    validate(fill)
    if is_inferring():
        return
    path = _path_in(filename)
    known: dict[str, Any] = {name: _read_attr(value, name) for name, value in options.items()}
    if extension_of(path) == b".csv" and known.get("delimiter") != b'"':
        known.setdefault("quotechar", b'"')
    with lend_source(path) as source:
        settled = make_checks(source, Dialect(dtypes, **known), options.keys()).start()
        fill(**known | settled)


def read_words_and_vectors(
    filename: Any,
    dim: int | None,
    vocab_size: int | None,
    encoding: str | None,
    on_duplicate: str,
    binary: bool | None,
) -> tuple[Tensor, Tensor]:
    read = functools.partial(ReadWordVectors, filename, dim, vocab_size, encoding, on_duplicate)
    specs: tuple[Tensor, Tensor] = validate(read, binary)
    if is_inferring():
        return specs
    with lend_source(_path_in(filename)) as source:
        if binary is None:
            binary = is_binary(source)
        if not binary:
            check_text(source, attrs.read_string(encoding or "", "encoding"), dim not in (None, -1))
        return read(binary)


def _path_in(filename: Any) -> bytes:
    """The path in an argument that an op has accepted, which may be a tensor."""
    return filename if isinstance(filename, bytes) else os.fsencode(np.asarray(filename).item())


def _read_attr(value: Any, name: str) -> bytes | int:
    is_string = isinstance(value, str | bytes)
    return attrs.read_string(value, name) if is_string else attrs.read_int(value, name)
