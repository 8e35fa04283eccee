"""TextFileInitializer and Vocabulary.from_file: a file is read rightly, or the error helps."""

import bz2
import codecs
import contextlib
import csv
import gzip
import io
import lzma
import os
import random

import pytest

import mapkit as mk
from mapkit._text import source
from mapkit.errors import DataLossError, InvalidArgumentError, NotFoundError, OpError
from mapkit.lookup import (
    StaticHashTable,
    StaticVocabularyTable,
    TextFileIndex,
    TextFileInitializer,
    Vocabulary,
)

WHOLE_LINE, LINE_NUMBER = TextFileIndex.WHOLE_LINE, TextFileIndex.LINE_NUMBER
TOKENS = [
    "[PAD]",
    '"',
    "nan",
    "null",
    "#",
    "##s",
    "a\u2028b",
    "\xa0",
    " a ",
    "\x0c\x85",
    "上",
    "🙂",
]
PRICES = {"tea": 2.5, "café": -1.0, "green tea": 1200.0, "null": 0.0}
SAVED_AS = {
    "utf-8": str.encode,
    "utf-8-bom": lambda text: text.encode("utf-8-sig"),
    "utf-16-le": lambda text: codecs.BOM_UTF16_LE + text.encode("utf-16-le"),
    "utf-16-be": lambda text: codecs.BOM_UTF16_BE + text.encode("utf-16-be"),
    "utf-32": lambda text: text.encode("utf-32"),
    "gzip": lambda text: gzip.compress(text.encode()),
    "bzip2": lambda text: bz2.compress(text.encode()),
    "xz": lambda text: lzma.compress(text.encode(), preset=0),
    "gzip-utf-16": lambda text: gzip.compress(text.encode("utf-16")),
    "gzip-joined": lambda text: b"".join(gzip.compress(p.encode()) for p in (text[:3], text[3:])),
}
ENDS = ["\n", "\r\n", "\r", "\r\r\n"]  # the last is from csv.writer on Windows, without newline=""


@pytest.fixture
def saved(tmp_path):
    def save(data):
        path = tmp_path / "données 1.txt"
        path.write_bytes(data.encode() if isinstance(data, str) else data)
        return path

    return save


def words(path, **options):
    return Vocabulary.from_file(path, **options).keys().tolist()


def pairs(path, dtype=int, columns=(0, 1), **options):
    lines = TextFileInitializer(path, str, columns[0], dtype, columns[1], **options)
    keys, values = StaticHashTable(lines, dtype(0) if dtype is not str else "").export()
    return dict(zip(keys.tolist(), values.tolist(), strict=True))


@contextlib.contextmanager
def refused(path, lines, option):
    with pytest.raises(OpError, match=rf"\blines? {lines}\b") as caught:
        yield
    assert str(path) in str(caught.value) and option in str(caught.value)


@pytest.mark.parametrize("end", ENDS)
@pytest.mark.parametrize("form", SAVED_AS)
def test_files_as_they_are_saved(saved, form, end):
    rows = [f"{key}\t{value}" for key, value in PRICES.items()]
    for tail in ("", end, end * 3):
        assert words(saved(SAVED_AS[form](end.join(TOKENS) + tail)), strip=False) == TOKENS
        assert pairs(saved(SAVED_AS[form](end.join(rows) + tail)), float) == PRICES


@pytest.mark.parametrize("delimiter", [",", ";", "|", "::", "→", "\0", ".*"])
def test_a_spreadsheet(saved, delimiter):
    rows = [["Prices", "", ""], ["item", "price", "note"], ["", "", ""]]
    rows += [[key, f" {value} ", "x"] for key, value in PRICES.items()] + [["", "", ""]] * 2
    path = saved("".join(delimiter.join(row) + "\r\n" for row in rows).encode("utf-8-sig"))
    assert pairs(path, float, delimiter=delimiter, skip_lines=2) == PRICES


@pytest.mark.parametrize("tail", [",\r\n", ",\r\n,\r\n"])
def test_emptied_rows_of_a_spreadsheet_are_no_tokens(saved, tail):
    assert words(saved("a,9\r\nb,8\r\n" + tail), column=0, delimiter=",") == ["a", "b"]


def test_columns_and_line_numbers(saved):
    path = saved("title\n7\ta\n8\tb\n")
    assert pairs(path, columns=(1, 0), skip_lines=1) == {"a": 7, "b": 8}
    numbered = {"columns": (WHOLE_LINE, LINE_NUMBER), "value_index_offset": 2}
    assert pairs(path, **numbered, skip_lines=1) == {"7\ta": 2, "8\tb": 3}
    assert words(path, column=0, key_dtype=mk.uint8, skip_lines=1) == [7, 8]
    assert words(path, column=1, key_dtype=bytes, skip_lines=1) == [b"a", b"b"]
    inverse = TextFileInitializer(path, mk.int64, LINE_NUMBER, str, 1, skip_lines=1)
    assert StaticHashTable(inverse, "?")[[1, 2]].tolist() == ["b", "?"]
    with pytest.raises(InvalidArgumentError, match="start at 0"):
        words(path, value_index_offset=1)


@pytest.mark.parametrize("form", [lambda path: path, str, os.fsencode])
def test_a_rewritten_file_gives_its_new_contents(saved, form):
    path = saved("red\ngreen\nblue\n")
    lines = TextFileInitializer(form(path), str, WHOLE_LINE, mk.int64, LINE_NUMBER)
    old = StaticVocabularyTable(lines, 5)
    saved("teal\ngreen\nred\n")
    assert StaticVocabularyTable(lines, 5)[["teal", "red"]].tolist() == [0, 2]
    assert old[["teal", "red"]].tolist() == [6, 0]


def test_vocab_size_ignores_the_rest(saved):
    assert words(saved(b'a\nb\n\na\n"c,"\n\xff\n'), vocab_size=2) == ["a", "b"]
    with pytest.raises(InvalidArgumentError, match="expected 3 but got 2"):
        words(saved("a\nb\n\n"), vocab_size=3)


def test_empty_missing_and_damaged_files(saved, tmp_path):
    for save in SAVED_AS.values():
        assert words(saved(save(""))) == words(saved(save("\r\n"))) == []
    with pytest.raises(NotFoundError, match="absent"):
        words(tmp_path / "absent")
    with pytest.raises(OpError, match="directory"):
        words(tmp_path)
    for data in (SAVED_AS[form]("a\nb\n") for form in ("gzip", "bzip2", "xz", "utf-16-le")):
        with pytest.raises(DataLossError, match=r"1\.txt"):
            words(saved(data[:-1]))
    for form in ("bzip2", "xz"):
        data = SAVED_AS[form]("a\nb\n")
        with pytest.raises(DataLossError, match=f"begins as {form}"):
            words(saved(data[:10] + b"\xff" * 20 + data[30:]))
    assert words(saved("BZh9\nBZh\n")) == ["BZh9", "BZh"]


@pytest.mark.parametrize(
    ("dtype", "good", "bad"),
    [
        (int, {" +7 ": 7, "010": 10, f"{-(2**63)}": -(2**63)}, ["1.5", "1,0", "0x1", "", 2**63]),
        (mk.uint8.type, {"255": 255}, ["256", "-1"]),
        (mk.uint64.type, {f"{2**64 - 1}": 2**64 - 1}, [2**64]),
        (float, {"1E+3": 1e3, ".5": 0.5, "-inf": -float("inf"), "0x10": 16}, ["1,5", "n/a", ""]),
    ],
)
def test_numbers(saved, dtype, good, bad):
    assert pairs(saved("".join(f"{text}\t{text}\n" for text in good)), dtype, strip=False) == good
    for text in bad:
        with refused(path := saved(f"a\t1\n\nb\t{text}\n"), 3, "not a valid"):
            pairs(path, dtype)


CLEAN = {"café": 1, "b": 2}
TEXT = "café\t1\r\nb\t2\r\n"


@pytest.mark.parametrize(
    ("data", "lines", "options"),
    [
        ("word\tid\n" + TEXT, 1, {"skip_lines": 1}),
        ("# Exported today\n" + TEXT, 1, {"skip_lines": 1}),
        ("café,1\nb,2\n", 1, {"delimiter": ","}),
        ("café 1\nb 2\n", 1, {"delimiter": " "}),
        ('"café"\t1\n"b"\t2\n', 1, {"quotechar": '"'}),
        ('"café"\t"1"\r\n"b"\t"2"\r\n', 1, {"quotechar": '"'}),
        ('café\t1\t\nb\t2\t"x\ty"\n', 2, {"quotechar": '"'}),
        (TEXT + "café\t3\n", "1 and 3", {"on_duplicate": "first"}),
        ("\nb\t3\n" + TEXT, "2 and 4", {"on_duplicate": "last"}),
        ("b\t2\rcafé\t1\r".encode("mac-roman"), 2, {"encoding": "mac-roman"}),
        *(
            (TEXT.encode(codec), 1, {"encoding": codec})
            for codec in ("cp1252", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be")
        ),
    ],
)
def test_each_doubt_in_two_columns(saved, data, lines, options):
    with refused(path := saved(data), lines, *options):
        pairs(path)
    assert pairs(path, **options) == CLEAN


@pytest.mark.parametrize(
    ("data", "lines", "options", "expected"),
    [
        *((f"a{d}9\nb{d}8\n", 1, {"delimiter": d}, ["a", "b"]) for d in ",;| "),
        ('a\n"b,c"\n', 2, {"quotechar": '"'}, ["a", "b,c"]),
        ('a\n""""\n', 2, {"quotechar": '"'}, ["a", '"']),
        ('"a"\n"b"\n', 1, {"quotechar": ""}, ['"a"', '"b"']),
        ("a\nb\na\nc\n", "1 and 3", {"on_duplicate": "first"}, ["a", "b", "c"]),
        ("a\nb\na\nc\n", "1 and 3", {"on_duplicate": "last"}, ["b", "a", "c"]),
        ("title\n\na\n", 2, {"skip_lines": 2}, ["a"]),
        ("a\n日本\n".encode("shift-jis"), 2, {"encoding": "shift-jis"}, ["a", "日本"]),
    ],
)
def test_each_doubt_in_a_vocabulary(saved, data, lines, options, expected):
    with refused(path := saved(data), lines, *options):
        words(path, column=0)
    assert words(path, column=0, **options) == expected


@pytest.mark.parametrize(
    "tokens",
    [
        ['"hi"', '"yo" x', "x"],
        ['"', "a", '##"'],
        ['"a,b"', '"'],
        ['"a"', "b"],
        ['5"', '6"'],
        ["a,b", "c"],
        ["a\rb", "\ufeff"],
    ],
)
def test_ordinary_tokens_raise_no_doubt(saved, tokens):
    path = saved("\n".join(tokens) + "\n")
    assert words(path) == words(path, column=0) == tokens


def test_encodings(saved):
    assert words(saved("é\n".encode("utf-8-sig")), encoding="cp1252") == ["é"]
    assert words(saved(b"\xff\n\0\n"), encoding="bytes", key_dtype=bytes) == [b"\xff", b"\0"]
    assert pairs(saved("a§1\n".encode("cp1252")), delimiter="§", encoding="cp1252") == {"a": 1}


@pytest.mark.parametrize(
    "options",
    [
        *({"encoding": name} for name in ("utf-9", "hex", "bytes")),
        *({"quotechar": quote} for quote in ('""', "«", "\t")),
        *({"delimiter": ""}, {"skip_lines": -1}, {"on_duplicate": "keep"}),
        *({"blank_lines": "drop"}, {"maxsplit": -2}, {"maxsplit": 0}, {"strip": " "}),
    ],
    ids=str,
)
def test_bad_options(saved, options):
    with pytest.raises(InvalidArgumentError, match=next(iter(options))):
        pairs(saved(TEXT), **options)


@pytest.mark.parametrize("codec", ["utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("tokens", [["the", "мир"], ["the", "不"], ["the", "上", "of"]], ids=ascii)
def test_utf16_without_a_mark(saved, tokens, codec):
    """Each of 不 (U+4E0D) and 上 (U+4E0A) has a byte that would end a line."""
    path = saved("".join(f"{t}\n" for t in tokens).encode(codec))
    for wrong in (None, "cp1252"):
        with pytest.raises(InvalidArgumentError, match=r"NUL.*encoding="):
            words(path, encoding=wrong)
    assert words(path, encoding=codec) == tokens


def test_nuls_need_an_encoding(saved, monkeypatch):
    monkeypatch.setattr(source, "_BLOCK", 4)
    tokens = ["first", "second", "a\0", "other", "\0b"]
    with refused(path := saved("\n".join(tokens)), 3, "encoding='utf-8'"):
        words(path)
    assert words(path, encoding="utf-8") == words(path, encoding="utf_8") == tokens
    assert words(saved("\n".join(tokens).encode("utf-16"))) == tokens


@pytest.mark.parametrize("data", [b"a\ncaf\xe9\n", b"(\xb5/\xfd\n"], ids=["text", "zstd"])
def test_one_message_for_bytes_that_do_not_decode(saved, data):
    with pytest.raises(InvalidArgumentError, match=r"is not valid UTF-8.*encoding=.*unpack"):
        words(saved(data))


@pytest.mark.parametrize("codec", ["utf-16", "utf-16-be", "utf-32-le"])
def test_vocab_size_stops_before_bytes_that_do_not_decode(saved, codec):
    path = saved("a\nb\n\ud800c\n".encode(codec, "surrogatepass"))
    assert words(path, encoding=codec, vocab_size=2) == ["a", "b"]
    with pytest.raises(OpError, match=r"line 3 is not valid|damaged"):
        words(path, encoding=codec)


def test_cr_lines_with_a_final_lf(saved):
    assert pairs(saved("a\tx\rb\ty\rc\tz\n"), str) == {"a": "x", "b": "y", "c": "z"}


@pytest.mark.parametrize("title", ["count", "Price ($)", '"n"'])
def test_a_word_over_unread_numbers_is_refused(saved, title):
    path = saved(f"word\t{title}\na\t10\nb\tn/a\nc\t5\n")
    with pytest.raises(InvalidArgumentError, match=r"line 1 .* looks like a header.*skip_lines=1"):
        words(path, column=0)
    assert words(path, column=0, skip_lines=0) == ["word", "a", "b", "c"]
    assert words(path, column=0, skip_lines=1) == ["a", "b", "c"]


@pytest.mark.parametrize("missing", ["n/a", "NA", "", "NaN", "-"])
def test_a_missing_value_is_no_header(saved, missing):
    path = saved(f"apple\t{missing}\npear\t3\nfig\t4\n")
    assert words(path, column=0) == ["apple", "pear", "fig"]


@pytest.mark.parametrize("delimiter", [",", "::", "→"])
@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_quoted_line_breaks(saved, monkeypatch, delimiter, end):
    keys = [f"a{end}{end}b{delimiter}", "c\rd", f'e"{end}no quote{end}', "f"]
    text = '"{}"{d}1{e}{}{d}2{e}"{}"{d}3{e}{}{d}4{e}'.format(
        *(key.replace('"', '""') for key in keys), d=delimiter, e=end
    )
    options = {"delimiter": delimiter, "quotechar": '"'}
    for size in (4, 7, 1 << 18):
        monkeypatch.setattr(source, "_BLOCK", size)
        assert pairs(saved(text), **options) == dict(zip(keys, range(1, 5), strict=True))
        numbered = pairs(saved(text), columns=(0, LINE_NUMBER), **options)
        assert numbered == dict(zip(keys, range(4), strict=True))
        assert words(saved(text + '"open'), column=0, vocab_size=4, **options) == keys
        with refused(path := saved(text + f'"open{end}g{end}'), 9, "quotechar"):
            pairs(path, **options)


def test_undeclared_quoted_line_breaks_are_refused(saved):
    with refused(path := saved('a,x\nb,"y\nz"\nc,x\nd,x\n'), 2, "quotechar"):
        words(path, column=0, delimiter=",")


def test_two_stray_quotes_are_no_quoted_line_break(saved):
    tokens = ["a", '"hello', 'world"']
    assert words(saved("\n".join(tokens))) == tokens
    path = saved('[PAD]\n"\t1\nb\t3\n##"\t4\tx\n')
    assert words(path, column=0, maxsplit=1) == ["[PAD]", '"', "b", '##"']


def test_a_quoted_line_break_is_noticed_even_if_both_lines_look_like_rows(saved):
    with refused(path := saved('ann,"12 High St\nLeeds, UK"\r\nbob,York\r\n'), 1, "quotechar"):
        pairs(path, str, delimiter=",")
    with refused(path := saved('"a\nb"\r\n"c,d"\r\ne\r\n'), 1, "quotechar"):
        words(path)


def test_quoted_whole_lines_and_raw_bytes(saved):
    assert words(saved('"a\tb"\nc\t"d"\n"e\nf"\n'), quotechar='"') == ["a\tb", 'c\t"d"', "e\nf"]
    options = {"encoding": "bytes", "key_dtype": bytes, "delimiter": b"\xfe", "quotechar": "'"}
    assert words(saved(b"'\xff\xfe\0'\xfex\n"), column=0, **options) == [b"\xff\xfe\0"]


def test_long_quoted_fields_leave_the_limit_of_csv_alone(saved):
    usual, seen = csv.field_size_limit(), set()
    token = "x" * 5 * source._BLOCK
    options = {"quotechar": '"', "progress": lambda *_: seen.add(csv.field_size_limit())}
    assert words(saved(f'"{token}"\n'), **options) == [token]
    assert seen == {usual} and usual < len(token)


@pytest.mark.parametrize("end", ENDS)
@pytest.mark.parametrize("form", ["utf-8", "utf-8-bom", "utf-16-be", "gzip"])
def test_blocks_may_end_anywhere(saved, monkeypatch, form, end):
    def file(*lines):
        return saved(SAVED_AS[form]("".join(line + end for line in lines)))

    for size in range(4, 12):
        monkeypatch.setattr(source, "_BLOCK", size)
        assert words(file("one", "two 🙂", *TOKENS, "", ""), skip_lines=2, strip=False) == TOKENS
        with refused(path := file("title", *TOKENS, "nan"), "4 and 14", "on_duplicate"):
            words(path, skip_lines=1, strip=False)
        with refused(path := file("é", "second", '"b,c"', "d"), 3, "quotechar"):
            words(path)
        with refused(path := file("title", "a,1", "long word,2"), 2, "delimiter"):
            words(path, column=0, skip_lines=1)


@pytest.mark.parametrize("form", ["utf-8", "gzip"])
def test_line_ends_and_headers_do_not_depend_on_the_blocks(saved, monkeypatch, form):
    for size in range(4, 12):
        monkeypatch.setattr(source, "_BLOCK", size)
        assert words(saved(SAVED_AS[form]("a\rbcd\ne\n"))) == ["a\rbcd", "e"]
        assert words(saved(SAVED_AS[form]("a\rbcd\n"))) == ["a", "bcd"]
        with pytest.raises(InvalidArgumentError, match="skip_lines"):
            words(saved(SAVED_AS[form]("word\tcount\na\t1\nb\t2")), column=0)


@pytest.mark.parametrize("encoding", ["idna", "punycode", "unicode_escape"])
def test_codecs_that_are_not_for_files(saved, encoding):
    with pytest.raises(InvalidArgumentError, match=f"no text encoding called '{encoding}'"):
        words(saved("a\\q\n"), encoding=encoding)


@pytest.mark.parametrize("shift", range(7))
def test_a_real_block_boundary(saved, shift):
    tokens = ["x" * (source._BLOCK - 2 - shift), "🙂", "y" * 2 * source._BLOCK, "z"]
    data = "".join(f"{token}\r\n" for token in tokens).encode()
    assert words(saved(data)) == tokens
    with refused(path := saved(data + b"caf\xe9\r\n"), 5, "encoding"):
        words(path)


@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
@pytest.mark.parametrize("delimiter", ",;\t ")
def test_against_the_csv_module(saved, monkeypatch, delimiter, quoting):
    rng = random.Random(f"{delimiter}{quoting}")

    def cell(shortest):
        return "".join(rng.choices("abcde,;\t \"'\\é🙂\u2028", k=rng.randint(shortest, 4)))

    refusals = []
    for _ in range(60):
        monkeypatch.setattr(source, "_BLOCK", rng.choice([5, 64, 1 << 18]))
        rows = [[cell(1), cell(0), cell(1)] for _ in range(rng.randint(1, 6))]
        quote, columns = rng.choice('""\''), rng.choice([(0, 1), (0, 2), (2, 1), (2, 0)])
        dialect = {"delimiter": delimiter, "quotechar": quote}
        text = io.StringIO()
        end = rng.choice(ENDS)
        csv.writer(text, quoting=quoting, lineterminator=end, **dialect).writerows(rows)
        path = saved(rng.choice(list(SAVED_AS.values()))(text.getvalue()))
        expected = {row[columns[0]]: row[columns[1]] for row in rows}
        options = {"on_duplicate": "last", "strip": False}
        assert pairs(path, str, columns, **options, **dialect) == expected
        if quote == '"':  # left undeclared, it is noticed or makes no difference
            try:
                found = pairs(path, str, columns, **options, delimiter=delimiter)
            except InvalidArgumentError:
                refusals.append(True)
            else:
                refusals.append(False)
                assert found == expected
    assert any(refusals)
    assert all(refusals) == (quoting == csv.QUOTE_ALL)


def test_an_empty_number_is_shown_as_empty(tmp_path):
    (tmp_path / "counts").write_text("a\t1\nb\t\n")
    with pytest.raises(InvalidArgumentError, match=r"^Field '' in .* line 2 is not a valid int64"):
        StaticHashTable(TextFileInitializer(tmp_path / "counts", str, 0, int, 1), 0)


@pytest.mark.parametrize("quotechar", [None, '"'])
def test_a_number_with_a_comma_among_two_columns(saved, quotechar):
    options = {"delimiter": ",", "quotechar": quotechar}
    path = saved("apple,2.5\npear,1,250.75\nfig,3\n")
    with pytest.raises(
        InvalidArgumentError, match=r"line 2 differs.*'pear,1,250\.75' has 3, not 2.*quotech"
    ):
        pairs(path, float, **options)
    with refused(path, 2, "Field '1,250.75'"):
        pairs(path, float, maxsplit=1, **options)
    assert pairs(path, str, maxsplit=1, **options)["pear"] == "1,250.75"


@pytest.mark.parametrize(
    ("text", "doubt"),
    [
        ("0  person\n10 bicycle\n", "line 2 differs in its number of fields"),
        ("0  person\n10  bicycle\n", "line 1 has an empty field"),
    ],
)
def test_columns_that_are_aligned_with_spaces(saved, text, doubt):
    with pytest.raises(InvalidArgumentError, match=f"{doubt}.*strip=True"):
        pairs(saved(text), str, delimiter=" ")
    assert pairs(saved(text), str, delimiter=" ", strip=True) == {"0": "person", "10": "bicycle"}


def test_a_space_after_each_comma(saved):
    path = saved("tea, green\ncake , plain\n")
    with pytest.raises(InvalidArgumentError, match=r"line 1 has spaces round ' green'.*strip=True"):
        pairs(path, str, delimiter=",")
    assert pairs(path, str, delimiter=",", strip=False) == {"tea": " green", "cake ": " plain"}
    assert pairs(path, str, delimiter=",", strip=True) == {"tea": "green", "cake": "plain"}


@pytest.mark.parametrize("text", ["25.0", "2.5E+01", "25.", "+.25e2", "2500e-2", " 025.000 "])
def test_an_integer_that_is_written_as_a_float(saved, text):
    assert pairs(saved(f"a\t{text}\n")) == {"a": 25}


@pytest.mark.parametrize("text", ["1.23457E+11", f"{2**53}.0", "-9.007199254740993e15"])
def test_an_integer_that_may_have_been_rounded(saved, text):
    with refused(path := saved(f"a\t1\nb\t{text}\n"), 2, "too large to be exact"):
        pairs(path)


@pytest.mark.parametrize("spaces", ["  ", " \t ", "\t "])
def test_a_line_of_spaces_in_a_table(saved, spaces):
    assert pairs(saved(f"a\t1\n{spaces}\nb\t2\n{spaces}")) == {"a": 1, "b": 2}
    assert pairs(saved(f"a,x\n{spaces}\nb,y\n"), str, delimiter=",") == {"a": "x", "b": "y"}


@pytest.mark.parametrize("dtype", [int, float])
@pytest.mark.parametrize("cell", ["", " ", "n/a", "#N/A", "NULL"])
def test_a_missing_number_is_blamed_on_its_cell(saved, dtype, cell):
    cause = f"Field '{cell}' in .* line 2 .* the number is missing"
    with pytest.raises(InvalidArgumentError, match=cause) as caught:
        pairs(saved(f"a\t1\nb\t{cell}\n"), dtype)
    advice = str(caught.value).partition("line 2")[2]
    assert "header" not in advice and "delimiter" not in advice
