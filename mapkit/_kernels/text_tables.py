from collections.abc import Iterator

from mapkit._base.dtypes import DType, string
from mapkit._base.violations import Violation
from mapkit._native.tensor import Tensor, adopt, from_strings
from mapkit._native.text.strings import Strings
from mapkit._native.text.textfile import LINE_NUMBER, Splitter
from mapkit._stores.table import Table
from mapkit._text.checks import Checks
from mapkit._text.columns import parse_column
from mapkit._text.dialect import NOT_GIVEN, Dialect
from mapkit._text.quoted import split_quoted
from mapkit._text.repeats import RepeatFilter
from mapkit._text.source import RAW, open_file, read_lines
from mapkit._text.vectors import read_entries


def initialize_table_from_delimited_file(
    table: Table,
    filename: Tensor,
    key_index: int,
    value_index: int,
    vocab_size: int,
    delimiter: bytes,
    offset: int,
    skip_lines: int,
    encoding: bytes,
    quotechar: bytes,
    on_duplicate: bytes,
    blank_lines: bytes,
    maxsplit: int,
    strip: int,
    is_careful: bool = True,
) -> None:
    path: bytes = filename._array.item()
    are_numbers = _is_number(key_index, table.key_dtype), _is_number(value_index, table.value_dtype)
    dialect = Dialect(
        (key_index, value_index), are_numbers, delimiter, maxsplit, strip, blank_lines == b"keep"
    )
    splitter = Splitter(path, dialect, vocab_size, is_careful)
    checks = Checks(dialect, skip_lines == NOT_GIVEN, quotechar == b"detect")
    if on_duplicate == b"keep_ids":  # a table never renumbers its lines
        on_duplicate = b"first"
    repeats = RepeatFilter(table, on_duplicate, is_careful)

    def wanted(blocks: Iterator[bytes]) -> Iterator[bytes]:
        """The blocks after the header, until the splitter is full. The caller splits each."""
        for block in blocks:
            if splitter.line < skip_lines:
                *skipped, block = block.split(b"\n", skip_lines - splitter.line)
                splitter.line += len(skipped)
                block = block if splitter.line == skip_lines else b""
            before = splitter.line
            yield block
            if splitter.is_full:  # the checks must not judge lines that were not read
                block = b"\n".join(block.split(b"\n")[: splitter.line - before])
            checks.see(block, before + 1)
            if splitter.is_full:
                return
            repeats.apply(splitter)

    with open_file(path) as file:
        blocks = wanted(read_lines(path, file, encoding, is_careful, b"\0" in delimiter))
        if quotechar in (b"", b"detect"):
            for block in blocks:
                splitter.feed(block)
        else:
            split_quoted(path, blocks, splitter, dialect, quotechar)
    lines = splitter.finish()
    if is_careful:
        checks.conclude(path, splitter)

    def column(index: int, fields: Strings, dtype: DType) -> Tensor:
        if index == LINE_NUMBER:
            return adopt(splitter.entry_numbers(offset))
        parsed, rule = parse_column(fields, dtype, is_careful)
        if (bad := parsed.size) < len(fields):
            raise Violation(rule, path, lines[bad], fields[bad], dtype)
        return parsed

    keys = column(key_index, splitter.keys, table.key_dtype)
    values = column(value_index, splitter.values, table.value_dtype)
    if splitter.count < vocab_size:
        raise Violation("enough_lines", path, splitter.count)
    table.initialize(
        keys, values, lambda first, later: (path, lines[first], lines[later]), on_duplicate
    )


def initialize_table_from_text_file_v2(
    table: Table,
    filename: Tensor,
    key_index: int,
    value_index: int,
    vocab_size: int,
    delimiter: bytes,
    offset: int,
) -> None:
    shared = table, filename, key_index, value_index, vocab_size, delimiter, offset
    as_tensorflow = 0, RAW, b"", b"error", b"skip", -1, 0
    initialize_table_from_delimited_file(*shared, *as_tensorflow, is_careful=False)


def _is_number(index: int, dtype: DType) -> bool:
    return index != LINE_NUMBER and dtype is not string


def read_word_vectors(
    filename: Tensor, dim: int, vocab_size: int, encoding: bytes, on_duplicate: bytes
) -> tuple[Tensor, Tensor]:
    path: bytes = filename._array.item()
    with open_file(path) as file:
        blocks = read_lines(path, file, encoding, is_lenient=True, allow_nul=True)
        words, vectors = read_entries(path, blocks, dim, vocab_size, on_duplicate)
    return from_strings(words, (len(words),)), adopt(vectors)
