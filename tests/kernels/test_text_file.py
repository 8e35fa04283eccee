"""Tables from text files, in the forms that editors, spreadsheets and scripts save them."""

import codecs
import gzip
import os
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import mapkit as mk
from mapkit import errors
from mapkit import raw_ops as ops

WHOLE_LINE, LINE_NUMBER = -2, -1
WORDS = ["the", "naïve", "日本語", "🙂", " two  words ", '"quoted"', "#", "\x0c\x85\u2028"]
ENCODINGS = {
    "utf-8": b"",
    "utf-8-sig": b"",  # this codec writes its own mark
    "utf-16-le": codecs.BOM_UTF16_LE,
    "utf-16-be": codecs.BOM_UTF16_BE,
    "utf-32-le": codecs.BOM_UTF32_LE,
    "utf-32-be": codecs.BOM_UTF32_BE,
}


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("text") / "wörter {0}.txt"


def save(path, content):
    path.unlink(missing_ok=True)  # overwriting makes some file systems wait for the disk
    path.write_bytes(content)


def load(path, content, key_index=0, value_index=1, dtypes=(mk.string, mk.int64), **options):
    save(path, content)
    table = ops.AnonymousHashTable(*dtypes)
    ops.InitializeTableFromTextFileV2(table, path, key_index, value_index, **options)
    return entries(table, dtypes)


def entries(table, dtypes=(mk.string, mk.int64)):
    keys, values = ops.LookupTableExportV2(table, *dtypes)
    return list(zip(keys.numpy().tolist(), values.numpy().tolist(), strict=True))


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ENCODINGS)
def test_encodings_line_ends_and_compression(path, encoding, newline):
    expected = [(word.encode(), n) for n, word in enumerate(WORDS)]
    for ending in ["", newline, newline * 3]:
        for pack in [bytes, gzip.compress]:
            words, columns = (
                pack(ENCODINGS[encoding] + (newline.join(lines) + ending).encode(encoding))
                for lines in (WORDS, [f"{n}\t{word}" for n, word in enumerate(WORDS)])
            )
            assert load(path, words, WHOLE_LINE, LINE_NUMBER) == expected
            assert load(path, columns, 1, 0) == expected


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"a\r\nb\nc\r\n", [b"a", b"b", b"c"]),
        (b"caf\xe9\n\0\na\0b\n", [b"caf\xe9", b"\0", b"a\0b"]),
        (b"a\n\xef\xbb\xbfb\n", [b"a", b"\xef\xbb\xbfb"]),
        (b"x" * 3_000_000 + b"\ny", [b"x" * 3_000_000, b"y"]),
        (gzip.compress(b"a\n") + gzip.compress(b"b\n"), [b"a", b"b"]),
        (codecs.BOM_UTF8, []),
        (codecs.BOM_UTF16_LE, []),
        (b"\n\r\n\n", []),
    ],
    ids=["mixed", "raw", "inner-mark", "long", "joined-gzip", "mark", "wide-mark", "blank"],
)
def test_unusual_vocabularies(path, content, words):
    assert load(path, content, WHOLE_LINE, LINE_NUMBER) == [(w, n) for n, w in enumerate(words)]


@given(
    lines=st.lists(st.text("a:,→ \0", min_size=1, max_size=12), max_size=4),
    delimiter=st.sampled_from([",", " ", ":", "::", ":,:", "→", "\0"]),
    column=st.integers(0, 2),
)
def test_columns_are_those_of_split(path, lines, delimiter, column):
    rows = [line.split(delimiter) for line in lines]
    arguments = path, "\n".join(lines).encode(), LINE_NUMBER, column, (mk.int64, mk.string)
    short = [n + 1 for n, row in enumerate(rows) if len(row) <= column]
    if short:
        with pytest.raises(errors.InvalidArgumentError, match=f"columns in .* line {short[0]} "):
            load(*arguments, delimiter=delimiter)
    else:
        expected = [(n, row[column].encode()) for n, row in enumerate(rows)]
        assert load(*arguments, delimiter=delimiter) == expected


def numbers(path, fields, dtype):
    content = "".join(f"{field}\n" for field in fields).encode()
    return [value for _, value in load(path, content, LINE_NUMBER, 0, (mk.int64, dtype))]


@pytest.mark.parametrize("dtype", [f"{u}int{bits}" for u in ("", "u") for bits in (8, 16, 32, 64)])
def test_integers_up_to_the_limits_of_the_dtype(path, dtype):
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    assert numbers(path, [low, high, "-0", "0" * 30 + "1"], dtype) == [low, high, 0, 1]
    for field in [low - 1, high + 1, 2**64 + 1, 10**30, "-", "+-1", "1 2", "1e2", "²", " "]:
        with pytest.raises(errors.InvalidArgumentError, match=f"line 2 is not a valid {dtype}"):
            numbers(path, [0, field], dtype)


@given(st.lists(st.floats(allow_nan=False), max_size=5))
def test_doubles_come_back_as_python_wrote_them(path, values):
    assert numbers(path, values, mk.float64) == values


def test_a_float_is_rounded_once(path):
    just_past_halfway = "1.00000005960464477539062500001"
    assert numbers(path, [just_past_halfway], mk.float32) == [1 + 2**-23]


@pytest.mark.parametrize(
    ("dtype", "largest", "too_large"),
    [
        ("float16", "65519.9", ["65520", "70000", "-70000", "1e999"]),
        ("float32", "3.4028235e38", ["3.4028236e38", "1e39", "-0x1p128", "1e999"]),
        ("float64", "1.7976931348623158e308", ["1.7976931348623159e308", "-1e999", "0x1p9999"]),
    ],
)
def test_a_finite_number_never_becomes_infinite(path, dtype, largest, too_large):
    allowed = [largest, "inf", " -INF", "+Infinity", "1e-999"]
    assert numbers(path, allowed, dtype) == [np.finfo(dtype).max, np.inf, -np.inf, np.inf, 0]
    for field in too_large:
        with pytest.raises(errors.InvalidArgumentError, match=f"{field} in .* line 2 is outside"):
            numbers(path, ["inf", field, "x"], dtype)
        with pytest.raises(errors.InvalidArgumentError, match="line 2 is outside"):
            load(path, f"1\n{field}\n".encode(), 0, LINE_NUMBER, (dtype, mk.int64))


@pytest.mark.parametrize("field", ["1e999x", "1,5", "1.5x", "1.5\0", "1e", ".", " ", "N/A"])
def test_fields_that_are_not_floats(path, field):
    with pytest.raises(errors.InvalidArgumentError, match="line 2 is not a valid double"):
        numbers(path, ["1", field], mk.float64)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("lines", "value_index", "error", "text"),
    [
        (["word\tcount", "a\t1"], 1, errors.InvalidArgumentError, "Field count in {} line 1 is"),
        (["a\t1", "", "", "b\tx"], 1, errors.InvalidArgumentError, "Field x in {} line 4 is"),
        (["a\t1", "", "b 2"], 1, errors.InvalidArgumentError, "{} line 3 (b 2) : expected at"),
        (["", "a"], -1, errors.InvalidArgumentError, "{}: empty line found at line 1,"),
        (
            ["a", "b", "", "", "c"],
            -1,
            errors.InvalidArgumentError,
            "{}: empty line found at line 3",
        ),
        (
            ["b\t0", "a\t1", "", "a\t1", "a\t2", "b\t3"],
            1,
            errors.FailedPreconditionError,
            "Key a has 1 and trying to add value 2, in {} lines 2 and 5",
        ),
    ],
    ids=["header", "number", "columns", "first-blank", "blank", "duplicate"],
)
def test_errors_name_the_file_and_line(path, lines, value_index, error, text, newline, encoding):
    table = ops.AnonymousHashTable(mk.string, mk.int64)
    save(path, newline.join(lines).encode(encoding))
    with pytest.raises(error, match=re.escape(text.format(path))):
        ops.InitializeTableFromTextFileV2(table, path, 0, value_index)
    save(path, b"fixed\t7\n")
    ops.InitializeTableFromTextFileV2(table, path, 0, 1)
    assert entries(table) == [(b"fixed", 7)]


def test_a_binary_file_gives_a_short_printable_message(path):
    with pytest.raises(errors.InvalidArgumentError, match="line 1") as caught:
        load(path, b"PK\x03\x04\x1b[2J\xff" + b"x" * 100_000)
    assert str(caught.value).isprintable()
    assert len(str(caught.value)) < 1000


@pytest.mark.parametrize(
    ("content", "form"),
    [
        (gzip.compress(b"a\t1\n")[:-5], "gzip"),
        (gzip.compress(b"a\t1\n")[:-8] + bytes(8), "gzip"),
        (gzip.compress(b"a\t1\n")[:10] + b"\xff" * 20, "gzip"),
        (codecs.BOM_UTF16_BE + b"\xd8\x00\0a", "UTF-16"),
        ("a\t1\n".encode("utf-32")[:-1], "UTF-32"),
    ],
    ids=["cut", "checksum", "garbled", "lone-surrogate", "cut-utf-32"],
)
def test_damaged_files(path, content, form):
    with pytest.raises(errors.DataLossError, match=re.escape(f"{path} begins as {form}")):
        load(path, content)


def test_vocab_size_counts_entries_and_not_blank_lines(path):
    content = b"a\t1\n\nb\t2\nc\t3\n\n"
    assert load(path, content, vocab_size=2) == [(b"a", 1), (b"b", 2)]
    with pytest.raises(errors.InvalidArgumentError, match="expected 4 but got 3"):
        load(path, content, vocab_size=4)


@pytest.mark.parametrize("spell", [str, os.fsencode, lambda path: mk.constant(str(path))])
def test_spellings_of_a_path(path, spell):
    save(path, b"a\n")
    table = ops.AnonymousHashTable(mk.string, mk.int64)
    ops.InitializeTableFromTextFile(table, spell(path), WHOLE_LINE, LINE_NUMBER)
    assert entries(table) == [(b"a", 0)]
    with pytest.raises(errors.NotFoundError):
        ops.InitializeTableFromTextFile(table, spell(f"{path}\0"), WHOLE_LINE, LINE_NUMBER)


def test_a_name_that_is_not_utf8_goes_as_a_path_or_as_bytes(path):
    name = os.fsdecode(os.fsencode(path) + b"\xe9")  # as os.listdir and sys.argv give it
    table = ops.AnonymousHashTable(mk.string, mk.int64)
    for spelling in (type(path)(name), os.fsencode(name)):
        with pytest.raises(errors.NotFoundError):
            ops.InitializeTableFromTextFileV2(table, spelling, WHOLE_LINE, LINE_NUMBER)
    # A str is always encoded as UTF-8, so that two different ones are never one key.
    with pytest.raises(errors.InvalidArgumentError, match=r"filename.*surrogates not allowed"):
        ops.InitializeTableFromTextFileV2(table, name, WHOLE_LINE, LINE_NUMBER)


def test_a_large_vocabulary(path):
    words = [b"word%d" % n for n in range(200_000)]
    loaded = load(path, b"\r\n".join(words), WHOLE_LINE, LINE_NUMBER, offset=3)
    assert loaded == [(word, n + 3) for n, word in enumerate(words)]
