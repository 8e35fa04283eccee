from typing import Any

from mapkit._base.dtypes import DType
from mapkit._base.violations import Violation
from mapkit._native.tensor import Tensor, adopt, from_strings
from mapkit._native.text.strings import Strings
from mapkit._native.text.textfile import LINE_NUMBER
from mapkit._stores.table import Table
from mapkit._text import vectors
from mapkit._text.columns import parse_column
from mapkit._text.dialect import Dialect
from mapkit._text.lines import RAW
from mapkit._text.repeats import RepeatFilter
from mapkit._text.source import open_source
from mapkit._text.splitting import split_file


def initialize_table_from_delimited_file(table: Table, filename: Tensor, *attrs: Any) -> None:
    dialect = Dialect((table.key_dtype, table.value_dtype), *attrs)
    _initialize(table, filename._array.item(), dialect, is_lenient=True)


def initialize_table_from_text_file_v2(table: Table, filename: Tensor, *attrs: Any) -> None:
    dialect = Dialect((table.key_dtype, table.value_dtype), *attrs, encoding=RAW)  # type: ignore[misc]
    _initialize(table, filename._array.item(), dialect, is_lenient=False)


def _initialize(table: Table, path: bytes, dialect: Dialect, is_lenient: bool) -> None:
    # A table never renumbers its lines, so "keep_ids" is the same as "first" here.
    on_duplicate = b"first" if dialect.on_duplicate == b"keep_ids" else dialect.on_duplicate
    splitter = split_file(path, dialect, RepeatFilter(table, on_duplicate, is_lenient), is_lenient)
    lines = splitter.finish()

    def column(index: int, fields: Strings, dtype: DType) -> Tensor:
        if index == LINE_NUMBER:
            return adopt(splitter.entry_numbers(dialect.offset))
        parsed, rule = parse_column(fields, dtype, is_lenient)
        if (bad := parsed.size) < len(fields):
            raise Violation(rule, path, lines[bad], fields[bad], dtype)
        return parsed

    keys = column(dialect.key_index, splitter.keys, table.key_dtype)
    values = column(dialect.value_index, splitter.values, table.value_dtype)
    if splitter.count < dialect.vocab_size:
        raise Violation("enough_lines", path, splitter.count)
    table.initialize(
        keys, values, lambda first, later: (path, lines[first], lines[later]), on_duplicate
    )


def read_word_vectors(
    filename: Tensor, dim: int, vocab_size: int, encoding: bytes, on_duplicate: bytes, binary: bool
) -> tuple[Tensor, Tensor]:
    read = vectors.read_binary if binary else vectors.read_text
    with open_source(filename._array.item()) as source:
        words, rows = read(source, dim, vocab_size, encoding, on_duplicate)
    return from_strings(words, (len(words),)), adopt(rows)
