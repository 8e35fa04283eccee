"""read_vectors: each word gets its numbers exactly, or the error names the line and the cause."""

import gzip
import pickle
import random
import struct
from fractions import Fraction

import numpy as np
import pytest

import mapkit as mk
from mapkit._text import source
from mapkit.errors import (
    DataLossError,
    FailedPreconditionError,
    InvalidArgumentError,
    NotFoundError,
)
from mapkit.lookup import StaticHashTable, read_vectors

VECTORS = {
    "the": [0.5, -1.25],
    ". . .": [2.0, 0.0],
    '"': [-0.125, 3.0],
    "1990": [4.0, 5.0],
    "café\xa0au\x85lait": [6.0, 7.0],
    "by  sea": [8.0, 9.0],
    "nan": [1e3, 1.0],
    "to infinity": [0.25, 1.0],
    "route 66": [0.75, 1.0],
}


@pytest.fixture
def saved(tmp_path):
    def save(data):
        (tmp_path / "vectors.txt").write_bytes(data.encode() if isinstance(data, str) else data)
        return tmp_path / "vectors.txt"

    return save


def read(path, **options):
    words, vectors = read_vectors(path, **options).export()
    return dict(zip(words.tolist(), vectors.tolist(), strict=True))


@pytest.mark.parametrize("header", ["", f"{len(VECTORS)} 2\n"], ids=["glove", "word2vec"])
@pytest.mark.parametrize("end", ["\n", " \n", "\r\n", "\r", "\n\n"])
@pytest.mark.parametrize("space", [" ", "\t", "  "])
def test_each_format(saved, monkeypatch, header, end, space):
    lines = [space.join([word, *map(str, vector)]) + end for word, vector in VECTORS.items()]
    text = header.replace("\n", end) + "".join(lines)
    for data in (text, text.rstrip(), text.encode("utf-8-sig"), gzip.compress(text.encode())):
        assert list(read(saved(data)).items()) == list(VECTORS.items())
    monkeypatch.setattr(source, "_BLOCK", 5)
    assert read(saved(text.encode("utf-16"))) == VECTORS


def test_the_result_is_an_ordinary_table(saved, tmp_path):
    path, calls = saved("sea 0.5 1\n"), []
    table = read_vectors(path, progress=lambda *call: calls.append(call))
    assert type(table) is StaticHashTable and calls[-1] == (10, 10)
    table.save(tmp_path / "table")
    for each in (table, pickle.loads(pickle.dumps(table)), mk.load(tmp_path / "table", mmap=True)):
        found = each[["sea", "land"]]
        assert found.dtype == np.float32 and found.tolist() == [[0.5, 1], [0, 0]]
    assert read_vectors(str(path), default_value=[7, 8])["land"].tolist() == [7, 8]
    spec = mk.eval_shape(lambda k: read_vectors("absent", dim=2)[k], mk.TensorSpec([5], mk.string))
    assert spec == mk.TensorSpec([5, 2], mk.float32)


@pytest.mark.parametrize("first", VECTORS)
def test_any_word_may_come_first(saved, first):
    assert read(saved(f"{first} 0.5 1\nb 2 3\n")) == {first: [0.5, 1], "b": [2, 3]}


@pytest.mark.parametrize("word", ["", " ", " the"])
def test_words_that_begin_with_a_space(saved, word):
    assert read(saved(f"2 1\n{word} 0.5\nthe 2\n")) == {word: [0.5], "the": [2]}


def test_a_word_that_ends_in_a_number_like_the_vectors(saved):
    path = saved("a 0.5 1\nweb 2.0 0.25 3\nb 4 5\n")
    with pytest.raises(InvalidArgumentError, match=r"line 2 has more than 2.*'web 2\.0'.*dim=2"):
        read(path)
    assert read(path, dim=2) == {"a": [0.5, 1], "web 2.0": [0.25, 3], "b": [4, 5]}


def test_numbers_for_words_and_vectors_of_one(saved):
    path = saved("3 2\n4 5\n")
    with pytest.raises(InvalidArgumentError, match=r"line 2 should have 2 numbers.*Pass dim"):
        read(path)
    assert read(path, dim=1) == {"3": [2], "4": [5]}
    assert read(saved("1 1\n4 5\n"), dim=1) == {"4": [5]}


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        ("a 1 2\nb 3 4\nc 5\n", {}, "line 3 should have 2 numbers after its word, but has 1"),
        ("a 1\nb 3 4\nc 5 6\n", {}, "line 1 should have 2 numbers"),
        ("a 0.1 0.2\nb 0.3\n", {}, "line 1 has more than 1 numbers"),
        ("a 1 2\nb 3 4 5\n", {}, "line 2 has more than 2 numbers"),
        ("a 1 2\n\nb 3 x\n", {}, "line 3 should end in 2 numbers, but has 'x'"),
        ("a 1 2\nb 3 4,5\n", {}, "line 2 .* has '4,5'"),
        ("a 1 2\nby sea 3\nc 4 5\n", {}, "line 2 .* has 'sea'"),
        ("a 1e39\n", {}, "line 1 is outside the range of float32"),
        ("1 3\na 0.1 0.2\n", {}, "line 2 should have 3 numbers"),
        ("1 2\na 0.1 0.2 0.3\n", {}, "line 2 has more than 2 numbers"),
        ("1 99999999999999\na 0.1\n", {}, "line 2 should have 99999999999999 numbers"),
        ("a 0.1 0.2 0.3 0.4\n", {"dim": 2}, "line 1 has more than 2 numbers"),
        ("a 1\n", {"vocab_size": 2}, "expected 2 but got 1"),
        *((text, {}, "does not begin with word") for text in ("", "0 2\n", "a\nb\n", "a,1,2\n")),
    ],
)
def test_bad_lines(saved, text, options, cause):
    with pytest.raises(InvalidArgumentError, match=rf"vectors\.txt.*{cause}"):
        read(saved(text), **options)


@pytest.mark.parametrize("stated", [1, 3])
def test_a_wrong_count_in_the_header(saved, stated):
    path = saved(f"{stated} 1\na 1\nb 2\n")
    with pytest.raises(DataLossError, match=rf"has 2 vectors.*says {stated}.*vocab_size=2"):
        read(path)
    assert read(path, vocab_size=2) == {"a": [1], "b": [2]}


def test_vocab_size_ignores_the_rest(saved):
    assert read(saved("a 1 2\nb 3 4\nc 5"), vocab_size=2) == {"a": [1, 2], "b": [3, 4]}


def test_repeated_words(saved):
    path = saved("a 1\nb 2\na 3\nb 4\nc 5\n")
    assert read(path, on_duplicate="first") == {"a": [1], "b": [2], "c": [5]}
    assert read(path, on_duplicate="last") == {"a": [3], "b": [4], "c": [5]}
    with pytest.raises(FailedPreconditionError, match=r"'a' in lines 1 and 3.*on_duplicate"):
        read(path)


def as_binary(vectors, end=b"\n", count=None):
    dim = len(next(iter(vectors.values())))
    entries = (f"{w} ".encode() + struct.pack(f"<{dim}f", *v) + end for w, v in vectors.items())
    return f"{count or len(vectors)} {dim}\n".encode() + b"".join(entries)


@pytest.mark.parametrize("end", [b"\n", b""], ids=["word2vec", "gensim"])
@pytest.mark.parametrize(
    "vector", [[1.0, -0.25], [2.0, 0.0], list(struct.unpack("<2f", b"1 2\n \n a"))]
)
def test_a_binary_file(saved, monkeypatch, vector, end):
    vectors = {"sea": vector, "café": [2.5, -3.0], "7": [0.0, 0.0]}
    data = as_binary(vectors, end)
    binary = True if data.startswith(b"3 2\nsea 1 2\n") else None  # its first line is text too
    for size in (5, 1 << 18):
        monkeypatch.setattr(source, "_BLOCK", size)
        assert read(saved(data), binary=binary) == vectors
        assert read(saved(gzip.compress(data)), binary=binary) == vectors
        assert read(saved(data[:-3]), binary=True, vocab_size=1) == {"sea": vector}
        assert read(saved(data), binary=True, encoding="bytes")[b"sea"] == vector


def test_faults_in_a_binary_file(saved):
    data = as_binary({"sea": [1, 2], "cafe": [3, 4]})
    with pytest.raises(DataLossError, match="binary word2vec but is cut short"):
        read(saved(data[:-2]))
    with pytest.raises(DataLossError, match="has 2 vectors, but its header says 3"):
        read(saved(b"3" + data[1:]))
    with pytest.raises(FailedPreconditionError, match="'sea' in lines 2 and 3"):
        read(saved(data.replace(b"cafe", b"sea")))
    with pytest.raises(InvalidArgumentError, match=r"line 3 is not valid UTF-8.*encoding="):
        read(path := saved(data.replace(b"cafe", b"caf\xe9")))
    assert read(path, encoding="cp1252") == {"sea": [1, 2], "café": [3, 4]}
    for encoding in (None, "bytes"):
        with pytest.raises(InvalidArgumentError, match=r"fastText model.*\.vec"):
            read(saved(b"\xba\x16O/\x0c\0\0\0\n"), encoding=encoding)


def test_the_header_that_glove_writes_leaves_out_its_last_line(saved):
    assert read(saved("2 1\nthe 1\nof 2\n<unk> 3\n")) == {"the": [1], "of": [2], "<unk>": [3]}
    with pytest.raises(DataLossError, match="has 3 vectors"):
        read(saved("1 1\nthe 1\nof 2\n<unk> 3\n"))


@pytest.mark.parametrize(
    "rows", [[[0.5, -1.25, 2], [3, 4, 5]], [[0, 1, 0], [0, 0, 1]], [[-3, 1, 2]]]
)
@pytest.mark.parametrize("space", [" ", "\t"])
def test_vectors_without_words(saved, rows, space):
    path = saved("".join(space.join(map(str, row)) + "\n" for row in rows))
    with pytest.raises(InvalidArgumentError, match=r"no words.*numpy\.loadtxt.*dim=2"):
        read(path)
    assert np.loadtxt(path, ndmin=2).tolist() == rows
    assert read(path, dim=2, on_duplicate="first")[str(rows[0][0])] == rows[0][1:]


def test_ids_are_words(saved):
    assert read(saved("17 0.5 1\n4 2 3\n")) == {"17": [0.5, 1], "4": [2, 3]}


@pytest.mark.parametrize("corner", ["", "word"])
def test_a_header_of_column_numbers(saved, corner):
    with pytest.raises(InvalidArgumentError, match=r"line 1 .* header.*dim=3"):
        read(path := saved(f"{corner}\t0\t1\t2\nsea\t0.5\t1\t2\n"))
    assert read(path, dim=3)[corner] == [0, 1, 2]


def test_words_that_are_not_utf8(saved):
    path = saved(b"a 1\ncaf\xe9 2\n")
    with pytest.raises(InvalidArgumentError, match=r"line 2 is not valid UTF-8.*encoding='bytes'"):
        read(path)
    assert read(path, encoding="cp1252") == {"a": [1], "café": [2]}
    assert read(path, encoding="bytes") == {b"a": [1], b"caf\xe9": [2]}


def test_missing_and_damaged_files(saved, tmp_path):
    with pytest.raises(NotFoundError, match="absent"):
        read(tmp_path / "absent")
    with pytest.raises(DataLossError, match="gzip"):
        read(saved(gzip.compress(b"a 1\n")[:-1]))


def nearest_float32(text):
    exact, near = Fraction(text), np.float32(text)
    around = near, np.nextafter(near, np.float32("inf")), np.nextafter(near, np.float32("-inf"))
    return float(min(around, key=lambda x: (abs(Fraction(float(x)) - exact), x.view(np.int32) % 2)))


def test_each_number_is_rounded_once(saved):
    """Most of these lie next to halfway between two floats, where a second rounding would show."""
    chance, texts = random.Random(0), ["16777217", "16777219", "+1.", ".5", "1E+2", "1e-40", "-0"]
    for _ in range(1500):
        low = np.float32(chance.uniform(-1, 1) * 10 ** chance.randint(-12, 25))
        halfway = (float(low) + float(np.nextafter(low, np.float32(0)))) / 2
        texts += [format(halfway, f".{digits}g") for digits in (5, 9, 15, 16, 17, 18, 19, 25)]
    assert read(saved("a " + " ".join(texts)))["a"] == list(map(nearest_float32, texts))


def test_a_file_of_many_blocks(saved):
    vectors = np.random.default_rng(0).standard_normal((3000, 50), np.float32)
    words = [f"word {n}th" if n % 9 else f"w{n}" for n in range(len(vectors))]
    lines = (
        f"{word} {' '.join(map(str, row))}\n" for word, row in zip(words, vectors, strict=True)
    )
    assert np.array_equal(read_vectors(saved("".join(lines)))[words], vectors)
