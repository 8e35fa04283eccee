"""Tables and word vectors from text files."""

import math
import re
import statistics
from dataclasses import dataclass
from typing import Any

import numpy as np

from mapkit._base import dtypes
from mapkit._base.dtypes import Array
from mapkit._base.violations import Violation
from mapkit.harness.reference import text_files
from mapkit.harness.reference.table import Row, Table, by_value
from mapkit.harness.reference.table_access import initialize
from mapkit.harness.reference.text_files import MISSING, parse, read_lines, regroup, split

_Entries = dict[int, list[bytes]]  # the key's and the value's text, by the line that they begin on
_Rows = dict[int, tuple[bytes, list[float]]]  # a word and its vector, by line

_HEADER = rb"[ \t]*(\d{1,18})[ \t]+([1-9]\d{0,17})"


@dataclass(frozen=True)
class Options:
    """The attrs of InitializeTableFromDelimitedFile, in order."""

    key_index: int
    value_index: int
    limit: int
    delimiter: bytes
    offset: int
    skip_lines: int = 0
    encoding: bytes = b"bytes"
    quotechar: bytes = b""
    on_duplicate: bytes = b"error"
    blank_lines: bytes = b"skip"
    maxsplit: int = -1
    strip: int = 0

    @property
    def indices(self) -> tuple[int, int]:
        return self.key_index, self.value_index

    @property
    def is_split(self) -> bool:
        return max(self.indices) >= 0


def initialize_table_from_text_file_v2(table: Table, filename: Array, *attrs: Any) -> None:
    path, options = filename.item(), Options(*attrs)
    entries = _entries(path, read_lines(path, b"bytes", False), options, False, False)
    _load(table, path, entries, options, False)


def initialize_table_from_delimited_file(table: Table, filename: Array, *attrs: Any) -> None:
    path, options = filename.item(), Options(*attrs)
    sides = zip(options.indices, (table.key_dtype, table.value_dtype), strict=True)
    are_numbers = [index != -1 and dtype is not dtypes.string for index, dtype in sides]
    lines = read_lines(path, options.encoding, True)
    lines = {n: line for n, line in lines.items() if n > options.skip_lines}
    entries = _entries(path, lines, options, True, any(are_numbers))
    _load(table, path, entries, options, True)


def _entries(
    path: bytes, lines: dict[int, bytes], options: Options, is_lenient: bool, reads_numbers: bool
) -> _Entries:
    indices, quote = options.indices, options.quotechar
    delimiter = options.delimiter if options.is_split else b"\n"
    entries: _Entries = {}
    first_blank = last = 0
    for number, text in lines.items():
        if number <= last or len(entries) == options.limit:
            continue
        last = number
        while True:
            line = text.rstrip(b"\r") if is_lenient else text.removesuffix(b"\r")
            try:
                fields = split(line, delimiter, quote, options.strip)
                break
            except (EOFError, ValueError) as error:
                if isinstance(error, ValueError) or last + 1 not in lines:
                    raise Violation("quotes_close", path, number) from None
                last += 1
                text += b"\n" + lines[last]
                if len(text) > text_files.LONGEST_LINE:
                    raise Violation("quotes_close", path, number) from None
        if -2 in indices and quote and line.startswith(quote) and len(fields) > max(*indices, 1):
            raise Violation("quotes_close", path, number)
        fields = regroup(fields, delimiter, options.maxsplit, options.strip)
        content = line.replace(delimiter, b"") if is_lenient else line
        if is_lenient and (options.strip == 1 or reads_numbers or len(fields) <= max(indices)):
            content = content.strip(b" \t")  # spaces alone cannot be an entry
        if not content and options.blank_lines == b"keep":
            entries[number] = [b"", b""]
        elif not content:
            first_blank = first_blank or number
        elif first_blank and -1 in indices:
            raise Violation("no_blank_line", path, first_blank)
        elif len(fields) <= max(indices):
            raise Violation("enough_columns", path, number, line, max(indices) + 1, len(fields))
        else:
            whole = fields[0] if len(fields) == 1 else line
            texts = [fields[index] if index >= 0 else whole for index in indices]
            texts = [each.strip(b" \t") if options.strip == 1 else each for each in texts]
            entries[number] = texts
    return entries


def _load(table: Table, path: bytes, entries: _Entries, options: Options, is_lenient: bool) -> None:
    columns: list[list[Row]] = [[], []]
    for side, dtype in enumerate((table.key_dtype, table.value_dtype)):
        for position, (number, entry) in enumerate(entries.items(), options.offset):
            field = entry[side]
            try:
                item = position if options.indices[side] == -1 else parse(field, dtype, is_lenient)
            except FloatingPointError:
                rule = "float_fits" if "float" in dtype.name else "integer_is_exact"
                raise Violation(rule, path, number, field, dtype) from None
            except (ValueError, OverflowError):
                is_missing = is_lenient and field.strip().lower() in MISSING
                rule = "number_is_present" if is_missing else "valid_number"
                raise Violation(rule, path, number, field, dtype) from None
            columns[side].append((item,))
    if len(entries) < options.limit:
        raise Violation("enough_lines", path, len(entries))
    pairs, policy = list(zip(*columns, strict=True)), options.on_duplicate
    if policy != b"error":
        kept = {by_value(k): v for k, v in (pairs if policy == b"last" else pairs[::-1])}
        pairs = [(key, kept[by_value(key)]) for key, _ in pairs]
    initialize(table, pairs, (path, list(entries)))


def read_word_vectors(
    filename: Array, dim: int, limit: int, encoding: bytes, on_duplicate: bytes, binary: bool
) -> tuple[Array, Array]:
    path = filename.item()
    stated, rows = (_binary_rows if binary else _text_rows)(path, dim, limit, encoding)
    if not rows:
        raise Violation("has_vectors", path)
    if len(rows) < limit:
        raise Violation("enough_lines", path, len(rows))
    is_gloves = stated == len(rows) - 1 and rows[max(rows)][0] == b"<unk>"
    if limit < 0 and stated not in (None, len(rows)) and not is_gloves:
        raise Violation("count_is_as_stated", path, stated, len(rows))
    vectors: dict[bytes, list[float]] = {}
    first_lines: dict[bytes, int] = {}
    for number, (word, vector) in rows.items():
        if first_lines.setdefault(word, number) == number or on_duplicate == b"last":
            vectors[word] = vector
        elif on_duplicate == b"error":
            raise Violation("one_vector_per_word", path, word, first_lines[word], number)
    return np.array(list(vectors), object), np.array(list(vectors.values()), np.float32)


def _binary_rows(path: bytes, dim: int, limit: int, encoding: bytes) -> tuple[int | None, _Rows]:
    first, _, rest = text_files.read_bytes(path).partition(b"\n")
    codec = text_files.codec_called(encoding)
    if not (header := re.fullmatch(_HEADER, first.rstrip(b" \t\r"))):
        raise Violation("has_vectors", path)
    if dim > 0 and dim != int(header[2]):
        raise Violation("dim_is_as_stated", path, int(header[2]))
    size, rows = 4 * int(header[2]), _Rows()
    while len(rows) != limit:
        word, space, after = rest.partition(b" ")
        if not space or len(after) < size:
            if rest.strip():
                raise Violation("file_is_intact", path, "binary word2vec")
            break
        word, vector, rest = word.lstrip(b"\n"), after[:size], after[size:]
        try:
            word = word if encoding == b"bytes" else word.decode(codec).encode()
        except UnicodeError:
            raise Violation("valid_encoding", path, len(rows) + 2, codec) from None
        rows[len(rows) + 2] = word, list(np.frombuffer(vector, "<f4"))
    return int(header[1]), rows


def _text_rows(path: bytes, dim: int, limit: int, encoding: bytes) -> tuple[int | None, _Rows]:
    """The number of words that a header states, if there is one, and the rows."""
    lines = {n: line.rstrip(b" \t\r") for n, line in read_lines(path, encoding, True).items()}
    sample = [line for n, line in lines.items() if line and n <= 100]
    rest = [(n, line) for n, line in lines.items() if line]
    header = sample and re.fullmatch(_HEADER, sample[0])
    if header and (dim != 1 or header[2] == b"1"):
        stated, length, rest = int(header[1]), int(header[2]), rest[1:]
        if dim > 0 and dim != length:
            raise Violation("dim_is_as_stated", path, length)
    else:
        lengths = [length for length in map(_count_numbers, sample) if length]
        stated, length = None, min(statistics.multimode(lengths), default=0)
    length = dim if dim > 0 else length
    if not length:
        raise Violation("has_vectors", path)
    rest = rest if limit < 0 else rest[:limit]
    return stated, {n: _word_and_vector(path, n, line, length, dim > 0) for n, line in rest}


def _float_in(field: bytes) -> float | None:
    try:
        return float(parse(field, dtypes.float32))
    except FloatingPointError:
        return math.inf
    except ValueError:
        return None


def _count_numbers(line: bytes) -> int:
    fields = re.findall(rb"[^ \t]+", line)[1:]
    first = next((n for n, field in enumerate(fields) if _float_in(field) is not None), len(fields))
    return len(fields) - first


def _word_and_vector(
    path: bytes, number: int, line: bytes, dim: int, is_dim_given: bool
) -> tuple[bytes, list[float]]:
    fields = list(re.finditer(rb"(?<=[ \t])[^ \t]+", line))[-dim:]
    if len(fields) < dim:
        raise Violation("enough_numbers", path, number, dim, len(fields))
    vector = []
    for field in (each[0] for each in fields):
        try:
            vector.append(parse(field, dtypes.float32))
        except FloatingPointError:
            raise Violation("float_fits", path, number, field) from None
        except ValueError:
            raise Violation("valid_number", path, number, field, dim) from None
    word = line[: fields[0].start() - 1]
    word = word.rstrip(b" \t") or word
    later = re.findall(rb"[^ \t]+", word)[1:][-2:]
    are_numbers = [(value := _float_in(x)) is not None and math.isfinite(value) for x in later]
    if are_numbers and are_numbers[-1]:
        is_explained = is_dim_given or (later[-1].isdigit() and b"." in fields[0][0])
        if are_numbers == [True, True] or not is_explained:
            raise Violation("no_spare_number", path, number, word, dim)
    return word, vector
