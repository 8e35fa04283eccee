"""Vocabularies as models ship them keep their ids, and each message's advice gives them."""

import gzip
import json
import lzma
import pickle
import string

import pytest

import mapkit as mk
from mapkit._lookup.vocabulary_files import read_file_keys
from mapkit._text import json_text, source
from mapkit.errors import (
    DataLossError,
    FailedPreconditionError,
    InvalidArgumentError,
    NotFoundError,
)
from mapkit.lookup import StaticHashTable, TextFileIndex, TextFileInitializer, Vocabulary

WHOLE_LINE, LINE_NUMBER = TextFileIndex.WHOLE_LINE, TextFileIndex.LINE_NUMBER


@pytest.fixture
def saved(tmp_path):
    def save(data, name="vocab.txt"):
        (tmp_path / name).write_bytes(data.encode() if isinstance(data, str) else data)
        return tmp_path / name

    return save


def keys(path, key_dtype=str, column=None, **options):
    found = read_file_keys(path, key_dtype, column, None, options).numpy().tolist()
    return [key.decode() for key in found] if key_dtype is str else found


def ids(path, column=WHOLE_LINE, **options):
    lines = TextFileInitializer(path, str, column, mk.int64, LINE_NUMBER, **options)
    return dict(zip(*(part.tolist() for part in StaticHashTable(lines, -1).export()), strict=True))


def test_a_class_list_that_repeats_a_name(saved):
    path = saved("seal\notter\nseal\nheron\n")
    for read in (keys, ids):
        with pytest.raises(
            FailedPreconditionError, match=r"1 and 3\. Pass on_duplicate='keep_ids'"
        ):
            read(path)
    assert keys(path, on_duplicate="keep_ids") == ["seal", "otter", "seal", "heron"]
    assert ids(path, on_duplicate="keep_ids") == {"seal": 0, "otter": 1, "heron": 3}
    assert keys(path, on_duplicate="first") == ["seal", "otter", "heron"]
    assert keys(path, on_duplicate="last") == ["otter", "seal", "heron"]


def test_buckets_never_take_an_id_that_is_kept(saved):
    def table(text):
        lines = TextFileInitializer(saved(text), str, -2, int, -1, on_duplicate="keep_ids")
        return mk.lookup.StaticVocabularyTable(lines, 1)

    assert table("seal\notter\n")[["otter", "eel"]].tolist() == [1, 2]
    with pytest.raises(InvalidArgumentError, match=r"id 3.*Vocabulary\.from_file.*'keep_ids'"):
        table("seal\notter\nseal\nheron\n")


@pytest.mark.parametrize("key_dtype", [mk.int64, mk.uint8, mk.float32])
def test_numbers_keep_their_ids(saved, key_dtype):
    numbers = [n % 7 for n in range(3000)]
    path = saved("count\n" + "".join(f"{n}\tx\n" for n in numbers))
    assert keys(path, key_dtype, 0, on_duplicate="keep_ids", skip_lines=1) == numbers


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("tokens", [["", "[UNK]", "the"], ["[PAD]", "", "the"]])
def test_a_blank_line_that_holds_an_id(saved, tokens, end):
    for tail in ("", end):
        path = saved(end.join(tokens) + tail)
        with pytest.raises(InvalidArgumentError, match="Pass blank_lines='keep'") as caught:
            keys(path)
        assert "Remove" not in str(caught.value)
        assert Vocabulary.from_file(path, blank_lines="keep")[tokens].tolist() == [0, 1, 2]
        assert keys(path, blank_lines="keep") == tokens


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    "tokens", [[], [""], ["a"], ["a", ""], ["", "a", "", " ", "", ""]], ids=str
)
def test_every_line_that_ends_is_kept(saved, monkeypatch, tokens, end):
    path = saved("".join(token + end for token in tokens))
    for size in (4, 5, 1 << 18):
        monkeypatch.setattr(source, "_BLOCK", size)
        assert keys(path, blank_lines="keep", on_duplicate="keep_ids") == tokens


def test_a_kept_blank_line_is_empty_in_every_column(saved):
    assert keys(saved("7\ta\n\n5\tb\n"), column=1, blank_lines="keep") == ["a", "", "b"]
    assert keys(saved("\n\n"), column=0, blank_lines="keep", on_duplicate="keep_ids") == ["", ""]
    with pytest.raises(InvalidArgumentError, match=r"line 2 .* number is missing"):
        keys(saved("7\n\n5\n"), mk.int64, blank_lines="keep")


def test_a_file_like_berts_raises_no_doubt(saved):
    tokens = ["[PAD]", *(f"[unused{n}]" for n in range(99)), *string.punctuation, *string.digits]
    tokens += ["\u2028", "##\u2028", "\u3000", "the", "##s", "1990", '##"', "##1"]
    path = saved("\n".join(tokens) + "\n")
    assert keys(path) == keys(path, column=0) == keys(path, strip=True) == tokens


@pytest.mark.parametrize("options", [{}, {"column": 0}, {"column": 0, "delimiter": " "}], ids=str)
@pytest.mark.parametrize("end", ["\n", " \n"])
def test_the_header_of_word_vectors(saved, options, end):
    path = saved("3 2\n" + "".join(f"{word} 0.5 -1e-2{end}" for word in ("the", "7", "sea")))
    with pytest.raises(InvalidArgumentError, match=r"line 1 \(3 2\).*read_vectors.*skip_lines=1"):
        keys(path, **options)
    assert keys(path, column=0, delimiter=" ", skip_lines=1) == ["the", "7", "sea"]


def test_lists_of_neighbours_have_no_such_header(saved):
    path = saved("0 2\n1 3 4\n2 5 6\n")
    assert keys(path, column=0, delimiter=" ", maxsplit=1) == ["0", "1", "2"]


def test_a_word_with_a_space_among_vectors(saved):
    path = saved("the 0.1 0.2\nby sea 0.3 0.4\n")
    with pytest.raises(
        InvalidArgumentError, match=r"line 2 differs in its number of fields.*read_vectors"
    ):
        keys(path, column=0, delimiter=" ")
    assert mk.lookup.read_vectors(path).export()[0].tolist() == ["the", "by sea"]


@pytest.mark.parametrize("places", [["york", "cape town"], ["cape town", "york"]])
def test_a_count_and_a_token(saved, places):
    path = saved("".join(f"7 {place}\n" for place in places))
    with pytest.raises(
        InvalidArgumentError, match=r"line 2 differs.*maxsplit=1 if column 1 is the rest"
    ):
        keys(path, column=1, delimiter=" ")
    assert keys(path, column=1, delimiter=" ", maxsplit=1) == places
    assert "cape" in keys(path, column=1, delimiter=" ", maxsplit=2)


@pytest.mark.parametrize(
    ("text", "delimiter"),
    [("<unk>\t0\n▁the\t-3.5\n", "\t"), ("<unk> 0.1 0.2\n▁the 0.3 -4e-1\n", " ")],
)
@pytest.mark.parametrize("policy", ["error", "keep_ids"])
def test_a_token_and_a_score(saved, text, delimiter, policy):
    path = saved(text)
    with pytest.raises(InvalidArgumentError, match="column=0") as caught:
        keys(path, on_duplicate=policy)
    assert f"delimiter={delimiter!r}" in str(caught.value)
    assert keys(path, column=0, delimiter=delimiter, on_duplicate=policy) == ["<unk>", "▁the"]
    assert keys(path, column=WHOLE_LINE, on_duplicate=policy) == text.splitlines()
    assert keys(path, maxsplit=0, on_duplicate=policy) == text.splitlines()


@pytest.mark.parametrize(
    "tokens", [["class 1", "class 2"], ["a\t1", "b\tx"], ["a\t1"], [" ", "\t"]]
)
def test_whole_lines_that_raise_no_doubt(saved, tokens):
    assert keys(saved("\n".join(tokens))) == tokens


@pytest.mark.parametrize("padded", [" pear", "pear ", "  pear\t"])
def test_spaces_round_a_key(saved, padded):
    path = saved(f"green apple\n{padded}\n")
    with pytest.raises(
        InvalidArgumentError, match=r"line 2 has spaces round.*strip=True.*strip=False"
    ):
        keys(path)
    assert keys(path, strip=True) == ["green apple", "pear"]
    assert keys(path, strip=False) == ["green apple", padded]


def test_stripping_shifts_no_id(saved):
    path = saved("a\n \na \nb\n")
    with pytest.raises(InvalidArgumentError, match=r"line 2.*blank_lines='keep'"):
        keys(path, strip=True)
    with pytest.raises(FailedPreconditionError, match="keep_ids"):
        keys(path, strip=True, blank_lines="keep")
    assert keys(path, strip=True, blank_lines="keep", on_duplicate="keep_ids") == [
        "a",
        "",
        "a",
        "b",
    ]


def test_a_pickle_keeps_the_options(saved):
    options = {"delimiter": " ", "maxsplit": 1, "strip": True, "blank_lines": "keep"}
    lines = TextFileInitializer(saved("\n 7  cape town\n"), str, 1, int, LINE_NUMBER, **options)
    assert StaticHashTable(pickle.loads(pickle.dumps(lines)), -1)[["cape town"]].tolist() == [1]


def test_a_pickle_of_0_2_0_keeps_the_options(saved):
    state = vars(TextFileInitializer(saved("\n 7  cape town\n"), str, 1, int, LINE_NUMBER)).copy()
    del state["_options"]
    state["_attrs"] = 1, LINE_NUMBER, None, " ", 0, -1, None, None, "error"
    state["_keywords"] = {"blank_lines": "keep", "maxsplit": 1, "strip": 1}
    lines = TextFileInitializer.__new__(TextFileInitializer)
    lines.__setstate__(state)
    assert StaticHashTable(lines, -1)[["cape town"]].tolist() == [1]


@pytest.mark.parametrize("name", ["absent.txt", "absent.json"])
@pytest.mark.parametrize("policy", ["error", "keep_ids"])
def test_inference_reads_no_file(name, policy):
    spec = mk.eval_shape(read_file_keys, name, str, None, None, {"on_duplicate": policy})
    assert spec == mk.TensorSpec([None], mk.string)
    with pytest.raises(NotFoundError, match=name):
        keys(name, on_duplicate=policy)


# JSON

TOKENS = ["!", '"', "Ġthe", "", " a\n", "model", "🙂", "<|endoftext|>"]
IDS = {token: TOKENS.index(token) for token in sorted(TOKENS)}


@pytest.mark.parametrize("document", [TOKENS, IDS], ids=["list", "object"])
@pytest.mark.parametrize("style", [{}, {"indent": 2, "ensure_ascii": False}], ids=["line", "lines"])
def test_json_gives_its_ids(saved, document, style):
    text = json.dumps(document, **style)
    for encoding in ("utf-8", "utf-8-sig", "utf-16"):
        assert keys(saved(text.encode(encoding), "vocab.json")) == TOKENS
    assert keys(bytes(saved(gzip.compress(text.encode()), "VOCAB.JSON.GZ"))) == TOKENS
    path, calls = saved(text, "vocab.json"), []
    assert keys(str(path), progress=lambda *call: calls.append(call)) == TOKENS
    assert calls[-1] == (path.stat().st_size,) * 2
    assert keys(path, vocab_size=3) == TOKENS[:3]
    for read in (lambda: ids(path), lambda: keys(saved(text))):
        with pytest.raises(InvalidArgumentError, match=r"looks like JSON.*from_file.*\.json"):
            read()


ADDED = [{"id": 0, "content": "!", "special": True}, {"id": 7, "content": TOKENS[7]}]
LABELS = {str(number): token for token, number in IDS.items()}


@pytest.mark.parametrize(
    "document",
    [
        LABELS,
        {"_name_or_path": "tiny", "label2id": {"x": 0}, "id2label": LABELS},
        {"model": {"merges": [["a", "b"]], "vocab": IDS}, "added_tokens": None},
        {"added_tokens": ADDED, "model": {"vocab": {t: n for t, n in IDS.items() if n < 7}}},
        {"added_tokens": ADDED, "model": {"vocab": [[token, -1.5] for token in TOKENS[:7]]}},
    ],
    ids=["labels", "config", "BPE", "added", "Unigram"],
)
def test_the_json_files_of_a_model(saved, monkeypatch, document):
    for size in (7, 1 << 18):
        monkeypatch.setattr(json_text, "_BLOCK", size)
        assert keys(saved(json.dumps(document, indent=2), "model.json")) == TOKENS
    assert keys(saved(lzma.compress(json.dumps(document).encode()), "model.json.xz")) == TOKENS


def test_tokens_with_the_names_of_a_tokenizers_parts(saved):
    tokens = ["model", "vocab", "id2label", '"vocab": {', "added_tokens", "0"]
    assert keys(saved(json.dumps({t: n for n, t in enumerate(tokens)}), "vocab.json")) == tokens


def test_json_that_repeats_a_nan(saved):
    path = saved("[NaN, 1.5, NaN, -0.0, 0.0]", "vocab.json")
    with pytest.raises(FailedPreconditionError, match=r"'nan' twice.*0 and 2"):
        keys(path, mk.float64)
    assert str(keys(path, mk.float64, on_duplicate="first")) == "[nan, 1.5, -0.0]"


def test_json_as_lines(saved):
    assert keys(saved('["a", "b"]\n'), quotechar="") == ['["a", "b"]']
    for tokens in (['{"a": 1}', '{"b": 2}'], ["[", '"', "]"], ["[PAD]"], ["{", "}"]):
        assert keys(saved("\n".join(tokens))) == tokens


@pytest.mark.parametrize("text", ["[30, 7]", '{"7": 1, "30": 0}', '{"1": "7", "0": "30"}'])
def test_json_keys_that_are_numbers(saved, text):
    assert keys(saved(text, "ids.json"), mk.int32) == [30, 7]


def test_json_ids_that_are_written_as_floats(saved):
    assert keys(saved('{"b": 1.0, "a": 0e0}', "vocab.json")) == ["a", "b"]


def test_json_that_is_empty_or_in_another_encoding(saved):
    assert keys(saved("[]", "a.json")) == keys(saved("{}", "a.json")) == []
    path = saved('["café"]'.encode("cp1252"), "a.json")
    with pytest.raises(InvalidArgumentError, match="Pass the file's encoding"):
        keys(path)
    assert keys(path, encoding="cp1252") == ["café"]


@pytest.mark.parametrize(
    "text",
    [
        '["seal", "otter", "seal", "heron"]',
        '{"heron": 3, "seal": 2, "otter": 1, "seal": 0}',
        '{"id2label": {"3": "heron", "2": "seal", "1": "otter", "0": "seal"}}',
    ],
)
def test_json_that_repeats_a_key(saved, text):
    path = saved(text, "classes.json")
    with pytest.raises(FailedPreconditionError, match=r"'seal' twice.*0 and 2.*'keep_ids'"):
        keys(path)
    assert keys(path, on_duplicate="keep_ids") == ["seal", "otter", "seal", "heron"]
    assert keys(path, on_duplicate="first") == ["seal", "otter", "heron"]
    assert keys(path, on_duplicate="last") == ["otter", "seal", "heron"]


@pytest.mark.parametrize(
    ("document", "absent"), [({"a": 1, "b": 2}, 0), ({"a": 0, "b": 5}, 1), ({"a": 0, "b": 0}, 1)]
)
def test_json_ids_with_gaps(saved, document, absent):
    path = saved(json.dumps(document), "vocab.json")
    with pytest.raises(InvalidArgumentError, match=rf"id {absent},.*StaticHashTable\(json\.load"):
        keys(path)
    with path.open() as file:
        assert StaticHashTable(json.load(file), -1)[["a", "b"]].tolist() == [*document.values()]


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        ('{"model": {"vocab": [1]}}', {}, "no keys where they are expected"),
        ('{"text_config": {"id2label": {"0": "a"}}}', {}, "no keys where they are expected"),
        ('{"model": {"vocab": {"a": 0}}, "added_tokens": 1}', {}, "no keys where they are"),
        ('{"model": {"vocab": {"a": 0}}, "added_tokens": [{"id": 0}]}', {}, "none with the id 1"),
        ('{"model_type": "bert"}', {}, "'model_type' an id that is not an integer.*id2label"),
        ('{"0": "cat", "x": "dog"}', {}, "'dog' an id that is not an integer: 'x'"),
        ('{"1": "cat"}', {}, "none with the id 0"),
        ('{"0": "cat", "1": ["dog"]}', {}, "a list.* as key 1"),
        ('{"a": false}', {}, "not an integer"),
        ('{"a": 0.5}', {}, "not an integer: 0.5"),
        ('["a", null]', {}, "null as key 1"),
        ('[["a", -1.5]]', {}, "a list.* as key 0"),
        ("[1, 2]", {}, "key_dtype=str"),
        ('["\\ud800"]', {}, "surrogate"),
        ('{"a": 0}', {"key_dtype": mk.int64}, "not int64"),
        ("[300]", {"key_dtype": mk.uint8}, "key_dtype=uint8"),
        ('"a"', {}, "not a list of keys or an object"),
        ("a\nb\n", {}, "not valid JSON.*does not end in .json"),
        ("[" * 100_000, {}, "nests deeper"),
        ('["a"]', {"vocab_size": 2}, "expected 2 but got 1"),
        ('["a"]', {"column": 0}, "column does not apply"),
        ('["a"]', {"skip_lines": 1}, "skip_lines does not apply"),
        ('["a"]', {"encoding": "utf-9"}, "unknown encoding"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_json_that_is_refused(saved, text, options, cause):
    with pytest.raises(InvalidArgumentError, match=rf"vocab\.json.*{cause}"):
        keys(saved(text, "vocab.json"), **options)


@pytest.mark.parametrize("options", [{"on_duplicate": "keep"}, {"vocab_size": -2}], ids=str)
def test_bad_options_for_json(saved, options):
    with pytest.raises(InvalidArgumentError, match=f"{next(iter(options))}.* must be"):
        keys(saved("[]", "vocab.json"), **options)


def test_json_files_that_cannot_be_read(saved, tmp_path, monkeypatch):
    with pytest.raises(DataLossError, match="gzip"):
        keys(saved(gzip.compress(b"[]")[:-1], "cut.json.gz"))
    (tmp_path / "folder.json").mkdir()
    with pytest.raises(FailedPreconditionError, match="directory"):
        keys(tmp_path / "folder.json")
    monkeypatch.setattr(json_text, "LARGEST_FILE", 100)
    with pytest.raises(InvalidArgumentError, match="limit of 100 bytes"):
        keys(saved(gzip.compress(b" " * (1 << 20)) * 4096, "bomb.json.gz"))
