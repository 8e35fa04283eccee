from mapkit._base.dtypes import Array, DType
from mapkit._base.violations import Violation
from mapkit._kernels.text.checks import DelimiterWatch, HeaderWatch, QuoteWatch
from mapkit._kernels.text.columns import parse_column
from mapkit._kernels.text.repeats import RepeatFilter
from mapkit._kernels.text.source import RAW, open_file, read_lines
from mapkit._native.tensor import Tensor, adopt
from mapkit._native.text.strings import Strings
from mapkit._native.text.textfile import LINE_NUMBER, Splitter
from mapkit._stores.table import Table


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
    is_careful: bool = True,
) -> None:
    path: bytes = filename._array.item()
    quote = b"" if quotechar == b"detect" else quotechar
    splitter = Splitter(path, key_index, value_index, delimiter, vocab_size, quote, is_careful)
    last_column = max(key_index, value_index)
    watches: list[DelimiterWatch | QuoteWatch | HeaderWatch] = []
    if is_careful and last_column == 0:
        watches.append(DelimiterWatch(delimiter))
    if quotechar == b"detect":
        watches.append(QuoteWatch(delimiter if last_column >= 0 else None))
    if skip_lines < 0 <= last_column:
        watches.append(HeaderWatch(delimiter, (key_index, value_index)))
    repeats = RepeatFilter(table, on_duplicate)
    with open_file(path) as file:
        for block in read_lines(path, file, encoding, is_careful):
            if splitter.line < skip_lines:
                *skipped, block = block.split(b"\n", skip_lines - splitter.line)
                splitter.line += len(skipped)
                block = block if splitter.line == skip_lines else b""
            first_line, wanted = splitter.line + 1, splitter.feed(block)
            for watch in watches if wanted else ():
                watch.see(block[:wanted], first_line)
            if splitter.count == vocab_size:
                break
            repeats.apply(splitter)
    lines = splitter.finish()
    for watch in watches:
        watch.conclude(path, splitter.count)

    def column(index: int, fields: Strings, dtype: DType) -> Tensor:
        if index == LINE_NUMBER:  # no blank line comes before an entry
            return adopt(lines + (offset - lines[:1]))
        return _parse(fields, dtype, path, lines)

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
    initialize_table_from_delimited_file(*shared, 0, RAW, b"", b"error", is_careful=False)


def _parse(fields: Strings, dtype: DType, path: bytes, lines: Array) -> Tensor:
    column, overflows = parse_column(fields, dtype)
    if (bad := column.size) < len(fields):
        rule = "float_fits" if overflows else "valid_number"
        raise Violation(rule, path, lines[bad], fields[bad], dtype)
    return column
