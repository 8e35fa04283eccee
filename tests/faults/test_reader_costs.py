"""A reader's memory follows what it keeps, and a file of the wrong form is refused at its start."""

import json
import tracemalloc

import pytest

import mapkit as mk
from mapkit._native.support import memory
from mapkit._text import json_text, source
from mapkit.errors import FailedPreconditionError, InvalidArgumentError, OpError
from mapkit.lookup import Vocabulary, read_vectors


def measured(read, path, **options):
    """The result or the error, and the most bytes that were held."""
    before, held = memory.allocated_bytes(), [0]

    def note(*_):
        held[0] = max(held[0], memory.allocated_bytes() - before)

    tracemalloc.start()
    try:
        try:
            outcome = read(path, progress=note, **options)
        except OpError as error:
            outcome = error
        return outcome, tracemalloc.get_traced_memory()[1] + held[0]
    finally:
        tracemalloc.stop()


# Word vectors


@pytest.mark.parametrize("on_duplicate", ["first", "last", "error"])
def test_vectors_that_repeat_take_no_memory(tmp_path, monkeypatch, on_duplicate):
    monkeypatch.setattr(source, "_BLOCK", 1 << 12)

    def read(count):
        path = tmp_path / "vectors.txt"
        path.write_text("b 0 0\n" + "a 1 2\n" * count + "c 3 4\na 5 6\nd 7 8\n")
        return measured(read_vectors, path, on_duplicate=on_duplicate)

    read(10)  # the first load also imports modules
    (_, few), (outcome, many) = read(5000), read(200_000)
    assert many < 2 * few
    if on_duplicate == "error":
        assert "the word 'a' in lines 2 and 3" in str(outcome)
        return
    kept = [5, 6] if on_duplicate == "last" else [1, 2]
    assert outcome[["b", "a", "c", "d"]].tolist() == [[0, 0], kept, [3, 4], [7, 8]]


# JSON


@pytest.fixture
def read_json(tmp_path, monkeypatch):
    def read(text, block=1 << 9, **options):
        monkeypatch.setattr(json_text, "_BLOCK", block)
        monkeypatch.setattr(source, "_BLOCK", 1 << 9)
        (tmp_path / "vocab.json").write_text(text)
        return measured(Vocabulary.from_file, tmp_path / "vocab.json", **options)

    read('["a"]')  # the first load also imports modules
    return read


@pytest.mark.parametrize(
    ("start", "filler", "end", "cause"),
    [
        ("[", "[],", "[]]", "a list, an object or null as key 0"),
        ("[", "{},", "{}]", "a list, an object or null as key 0"),
        ("[", "null,", "null]", "null as key 0"),
        ("[", "0,", "0]", "do not suit key_dtype=str"),
        ("[", "0.5,", "0]", "do not suit key_dtype=str"),
        ("[[", "[],", "[]]]", "a list, an object or null as key 0"),
        ("[", "[[", "", "a list, an object or null as key 0"),
        ('["a", "b", {"c": [', "{},", "0]}]", "a list, an object or null as key 2"),
        ('{"a": [', "[],", "0]}", "'a' an id that is not an integer: a list"),
        ("{", '"a":{},', '"a":0}', "'a' an id that is not an integer: an object"),
        ("{", '"a":"b",', '"a":0}', "'a' an id that is not an integer: 'b'"),
        ("{", '"a":0,', '"a":0}', "20001 keys but none with the id 1"),
        ('{"added": [', "{},", '0], "model": {}}', "'added' an id that is not an integer: a list"),
        ("[]", "[]", "", "not valid JSON: Extra data"),
        ("[", ",,", "]", "not valid JSON: Expecting value"),
        ("x", "[]", "", "not valid JSON: Expecting value"),
    ],
)
def test_json_of_the_wrong_form_is_not_built(read_json, start, filler, end, cause):
    text = start + filler * 20_000 + end
    error, peak = read_json(text)
    assert isinstance(error, InvalidArgumentError) and cause in str(error)
    assert peak < 3 * len(text) + 50_000


def test_a_tokenizer_past_the_limit_is_not_built(read_json, monkeypatch):
    monkeypatch.setattr(json_text, "MOST_VALUES", 1000)
    text = '{"model": {"vocab": {}, "merges": [' + "[]," * 20_000 + "[]]}}"
    error, peak = read_json(text)
    assert "more than the limit of 1000 values" in str(error)
    assert peak < 3 * len(text) + 50_000


def test_a_name_is_not_built_as_a_list(read_json):
    text = '{"[' + "[]," * 20_000 + '0]": 0}'
    error, peak = read_json(text, key_dtype=mk.int64)
    assert "keys that are not int64" in str(error)
    assert peak < 5 * len(text)


@pytest.mark.parametrize(("on_duplicate", "order"), [("first", 1), ("last", -1), ("error", 0)])
def test_json_keys_that_repeat_take_no_memory(read_json, on_duplicate, order):
    text = json.dumps(["seal", *["otter"] * 20_000, "seal"])
    outcome, peak = read_json(text, on_duplicate=on_duplicate)
    assert peak < 3 * len(text)
    if order:
        assert outcome.keys().tolist() == ["seal", "otter"][::order]
    else:
        assert isinstance(outcome, FailedPreconditionError) and "ids 1 and 2" in str(outcome)


@pytest.mark.parametrize("block", [1, 2, 7, 30])
def test_json_may_be_cut_anywhere(read_json, block):
    keys = ['"', ",", "\\", '\\",', "[", "]}", '{"a":', "", "x" * 40, "é"]
    for document in (keys, {key: keys.index(key) for key in sorted(keys)}):
        text = f"\n {json.dumps(document, indent=1)}\n"
        assert read_json(text, block)[0].keys().tolist() == keys
        assert read_json(text, block, vocab_size=4)[0].keys().tolist() == keys[:4]
    assert len(read_json(f"[{' ' * 40}]", block)[0]) == 0


@pytest.mark.parametrize("block", [1, 7])
@pytest.mark.parametrize(
    "text",
    ['["a", "b",]', '[    ,"a"]', '["a",\n,"b"]', '["a", "b" "c"]', '["a", "b"', '["a", "b"}'],
)
def test_a_fault_in_a_later_block_is_placed_in_the_file(read_json, text, block):
    error, _ = read_json(text, block)
    with pytest.raises(json.JSONDecodeError) as whole:
        json.loads(text)
    assert "not valid JSON" in str(error)
    if not text.endswith(",]"):  # Python 3.13 points at that comma, and 3.12 after it
        assert str(whole.value) in str(error)
