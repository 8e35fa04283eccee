"""A doubtful file is read rightly or refused, and each refusal's advice gives the right ids."""

import ast
import csv
import io
import os
import random
import re
import threading

import pytest

import mapkit as mk
from mapkit.errors import InvalidArgumentError, OpError
from mapkit.lookup import StaticHashTable, TextFileIndex, TextFileInitializer, Vocabulary

TREES = ["oak", "elm", "ash"]
OPTION = r"(\w+)=('[^']*'|TextFileIndex\.\w+|\w+)"


@pytest.fixture
def saved(tmp_path):
    def save(text, name="vocab.txt"):
        (tmp_path / name).unlink(missing_ok=True)
        (tmp_path / name).write_bytes(text.encode())
        return tmp_path / name

    return save


def keys(path, **options):
    return Vocabulary.from_file(path, **options).keys().tolist()


def as_value(text):
    kind, _, member = text.partition(".")
    is_member = kind == "TextFileIndex"
    return getattr(mk.lookup.TextFileIndex, member) if is_member else ast.literal_eval(text)


def advice_for(path, **options):
    """The options that the error gives first, or None if the file loads."""
    try:
        keys(path, **options)
    except OpError as error:
        listed = re.search(rf"[Pp]ass ({OPTION}(, {OPTION})*)", str(error))
        assert listed, error
        return {name: as_value(value) for name, value in re.findall(OPTION, listed[1])}
    return None


def follow_advice(path, **options):
    for _ in range(4):
        if (advice := advice_for(path, **options)) is None:
            break
        options |= advice
    return keys(path, **options)


@pytest.mark.parametrize(
    ("name", "text", "advice"),
    [
        ("dict.txt", "oak 900\nelm 40\nash 0\n", dict(column=0, delimiter=" ")),
        ("words.txt", "elm 1\noak 0\nash 2\n", dict(column=0, id_column=1, delimiter=" ")),
        ("v.txt", "ash 2\nelm 1\noak 0\n", dict(column=0, id_column=1, delimiter=" ")),
        ("v.txt", "oak|0\nelm|1\nash|2\n", dict(column=0, id_column=1, delimiter="|")),
        ("v.txt", "oak=0\nelm=1\nash=2\n", dict(column=0, id_column=1, delimiter="=")),
        ("v.txt", "elm: 1\noak: 0\nash: 2\n", dict(column=0, id_column=1, delimiter=": ")),
        ("v.txt", "oak: 900\nelm: 40\nash: 7\n", dict(column=0, delimiter=": ")),
        ("v.txt", "0: oak\n1: elm\n2: ash\n", dict(column=1, id_column=0, delimiter=": ")),
        ("v.txt", "1 = elm\n0 = oak\n2 = ash\n", dict(column=1, id_column=0, delimiter=" = ")),
        ("v.dat", "1::elm\n0::oak\n2::ash\n", dict(column=1, id_column=0, delimiter="::")),
        ("v.dat", "oak::900\nelm::40\nash::7\n", dict(column=0, delimiter="::")),
        ("v.txt", "oak;0,5\nelm;1,5\nash;0,25\n", dict(column=0, delimiter=";")),
        ("m.vocab", "oak\t0\nelm\t-1.5\nash\t-2e1\n", dict(column=0, delimiter="\t")),
        ("v.txt", "1\telm\n0\toak\n2\tash\n", dict(column=1, id_column=0, delimiter="\t")),
        ("v.txt", "oak 9 n\nelm 9 n\nash 4 v\n", dict(column=0, delimiter=" ")),
        ("v.txt", "90 oak\n40 elm\n7 ash\n", dict(column=1, delimiter=" ", maxsplit=1)),
        (
            "uniq.txt",
            "    900 oak\n     40 elm\n      7 ash\n",
            dict(column=1, delimiter=" ", maxsplit=1, strip=True),
        ),
        (
            "entity2id.txt",
            "3\nash\t2\noak\t0\nelm\t1\n",
            dict(column=0, id_column=1, delimiter="\t", skip_lines=1),
        ),
        (
            "v.csv",
            ",token\n0,oak\n1,elm\n2,ash\n",
            dict(column=1, id_column=0, delimiter=",", skip_lines=1),
        ),
        (
            "v.csv",
            'token,count,id\n"elm",5,1\noak,5,0\nash,1,2\n',
            dict(column=0, id_column=2, delimiter=",", skip_lines=1),
        ),
        ("v.csv", ",0\noak,9\nelm,4\nash,4\n", dict(column=0, delimiter=",", skip_lines=1)),
        (
            "v.tsv",
            "tree\tuse\noak\tx\nelm\ty\nash\tx\n",
            dict(column=0, delimiter="\t", skip_lines=1),
        ),
        ("v.csv", "tree\noak\nelm\nash\n", dict(skip_lines=1)),
        ("v.txt", "3\noak\nelm\nash\n", dict(skip_lines=1)),
        ("v.txt", "#version: 0.2\noak\nelm\nash\n", dict(skip_lines=1)),
        ("v.txt", "# Trees\n# of 2020\noak\nelm\nash\n", dict(skip_lines=2)),
        ("v.txt", "# Trees\n\noak\nelm\nash\n", dict(skip_lines=2)),
        ("v.txt", "oak\nelm\nash\n  \n", dict(strip=True)),
        ("v.txt", "oak\nelm\nash\n ", dict(strip=True)),
        ("v.txt", "oak \nelm \nash \n", dict(strip=True)),
    ],
)
def test_one_error_gives_all_the_options(saved, name, text, advice):
    path = saved(text, name)
    assert advice_for(path) == advice
    assert keys(path, **advice) == TREES
    as_it_is = dict(column=TextFileIndex.WHOLE_LINE, skip_lines=0, strip=False, quotechar="")
    assert keys(path, blank_lines="keep", **as_it_is) == text.splitlines()


@pytest.mark.parametrize("seed", range(4))
def test_the_advice_always_leads_to_the_right_ids(saved, seed):
    rng = random.Random(seed)
    for _ in range(100):
        count, delimiter = rng.choice([3, 8, 30, 150]), rng.choice("\t,;| ")
        words = [f"{rng.choice(['é', 'Q', '#', '/m/'])}{'abc'[n % 3]}{n}" for n in range(count)]
        has_ids, key_is_first = rng.random() < 0.6, rng.random() < 0.6
        name = rng.choice(["v.txt", {",": "v.csv", "\t": "v.tsv"}.get(delimiter, "v.dict")])
        if not key_is_first or delimiter != " ":
            words[-1] += rng.choice(["", " tree", f"{delimiter}tree" * (delimiter == ",")])
        numbers = range(count) if has_ids else sorted(rng.choices(range(5, 9000, 7), k=count))[::-1]
        rows = [[w, n] if key_is_first else [n, w] for w, n in zip(words, numbers, strict=True)]
        if has_ids and rng.random() < 0.7:
            rng.shuffle(rows)
        titles = ["entity", rng.choice(["id", "seen"])][:: 1 if key_is_first else -1]
        top = rng.choice([[], [], [[count]], [["# A list"]], [titles], [["#version: 0.2"], titles]])
        lines = [delimiter.join(map(str, row)) for row in top + rows]
        if delimiter == ",":
            csv.writer(text := io.StringIO()).writerows(top + rows)
            lines = text.getvalue().splitlines()
        path = saved(rng.choice(["\n", "\r\n"]).join(lines) + rng.choice(["", "\n", "\n\n"]), name)
        for options in ({}, {"column": int(not key_is_first), "delimiter": delimiter}):
            policy = rng.choice(["error", "keep_ids"])
            assert follow_advice(path, on_duplicate=policy, **options) == words, lines[:5]


@pytest.mark.parametrize(
    "tokens",
    [
        ["class 1", "class 2", "class 3"],
        ["Mir", "Apollo 11", "Route 66"],
        ["tench, Tinca tinca", "goldfish, Carassius auratus"],
        ["n01440764 tench", "n01443537 goldfish"],
        ["GO:0008150", "GO:0003674"],
        ["12:30", "14:45"],
        ["#love", "#art", "sea"],
        ["#", "##s", "# 5", "a"],
        ["3", "2", "1", "0"],
        ["1990", "the", "of"],
        ["<pad>", "0", "1", "2", "3"],
        ["name", "word", "label"],
        ["a", " ", "b"],
        ["<blank>", "é", "上", " "],
        [",", ".", ";", "|", "1,000"],
        ["[", "'", "]", "{", "'s"],
        ["['a', 'b']", "['c', 'd']"],
    ],
    ids=str,
)
def test_plain_lists_need_no_option(saved, tokens):
    assert keys(saved("\n".join(tokens) + "\n")) == tokens


@pytest.mark.parametrize(
    "text",
    [
        "{0: 'oak',\n 1: 'elm',\n 2: 'ash'}",
        "{1: 'elm', 0: 'oak', 2: 'ash'}\n",
        '{\n    0: "oak",\n    1: "elm",\n    2: "ash",\n}\n',
        "{'ash': 2,\n 'elm': 1,\n 'oak': 0}\n",
        "['oak',\n 'elm',\n 'ash']\n",
        "labels = [\n    'oak',\n    'elm',\n    'ash',\n]\n",
    ],
)
def test_a_python_literal_is_refused_and_both_ways_on_are_right(saved, text):
    path = saved(text)
    with pytest.raises(InvalidArgumentError, match=r"Python dict or list.*ast\.literal_eval"):
        keys(path)
    parsed = ast.literal_eval(text.removeprefix("labels = "))
    if 0 in parsed:
        parsed = [parsed[i] for i in range(len(parsed))]
    assert Vocabulary.from_keys(parsed).keys().tolist() == TREES
    assert keys(path, column=TextFileIndex.WHOLE_LINE, strip=False) == text.splitlines()


@pytest.mark.parametrize("first", ["york 0\ncape town 1", "cape town 1\nyork 0"])
def test_keys_that_no_option_can_read(saved, first):
    path = saved(f"{first}\nbern 2\n")
    for options in ({}, {"column": 0, "id_column": 1, "delimiter": " "}):
        with pytest.raises(InvalidArgumentError, match=r"line\.rsplit\(' ', 1\)"):
            keys(path, **options)


@pytest.mark.parametrize("swapped", [(0, 1), (4000, 4001)])
@pytest.mark.parametrize("policy", ["error", "keep_ids"])
def test_ids_out_of_order_anywhere_need_id_column(saved, swapped, policy):
    words = [f"w{n}" for n in range(5000)]
    lines = [f"{word}\t{n}\n" for n, word in enumerate(words)]
    options = {"column": 0, "on_duplicate": policy}
    assert keys(saved("".join(lines)), **options) == words
    first, second = swapped
    lines[first], lines[second] = lines[second], lines[first]
    path = saved("".join(lines))
    with pytest.raises(InvalidArgumentError, match=f"line {first + 1} has {second}.*id_column=1"):
        keys(path, **options)
    assert keys(path, id_column=1, **options) == words
    assert keys(path, id_column=TextFileIndex.LINE_NUMBER, **options)[first] == words[second]


@pytest.mark.parametrize(
    ("ids", "cause"),
    [([1, 2, 3], "line 3 has the id 3,"), ([0, -1, 1], "id -1,"), ([1, 0, 1], "id 1 of line 1,")],
)
@pytest.mark.parametrize("policy", ["error", "keep_ids"])
def test_ids_that_a_vocabulary_cannot_have(saved, ids, cause, policy):
    path = saved("".join(f"{tree}\t{n}\n" for tree, n in zip(TREES, ids, strict=True)))
    with pytest.raises(InvalidArgumentError, match=f"{cause}.*StaticHashTable.*value_index is 1"):
        keys(path, column=0, id_column=1, on_duplicate=policy)
    assert StaticHashTable(TextFileInitializer(path, str, 0, int, 1), -9)[TREES].tolist() == ids


def test_keys_that_are_numbers_too(saved):
    users = [(n * 7919) % 1000 for n in range(300)]
    path = saved("org_id remap_id\n" + "".join(f"{user} {n}\n" for n, user in enumerate(users)))
    assert follow_advice(path, key_dtype=int) == users


def test_ids_from_one_are_not_renumbered(saved):
    with pytest.raises(InvalidArgumentError, match="id_column"):
        keys(saved("oak\t1\nelm\t2\nash\t3\n"), column=0)


def test_a_key_with_two_ids(saved):
    path = saved("seal\t2\notter\t1\nseal\t0\n")
    assert follow_advice(path) == ["seal", "otter", "seal"]
    with pytest.raises(InvalidArgumentError, match="id_column needs column"):
        keys(path, id_column=1)


@pytest.mark.parametrize(
    ("name", "top", "options"),
    [
        ("v.txt", "3\n", {}),
        ("v.txt", "sep=,\n", {}),
        ("v.csv", "sep=,\n", {"skip_lines": 0}),
        ("v.csv", "tree,token_id\n", {}),
        *(("v.csv", "sep=,\ntoken,id\n", {"skip_lines": count}) for count in (None, 1, 2)),
    ],
)
def test_what_is_certainly_no_entry_is_skipped(saved, name, top, options):
    path = saved(top + "elm,1\noak,0\nash,2\n \n", name)
    assert keys(path, column=0, id_column=1, delimiter=",", **options) == TREES
    lines = TextFileInitializer(path, str, 0, int, 1, delimiter=",", **options)
    assert StaticHashTable(lines, -1)[TREES].tolist() == [0, 1, 2]


def test_a_count_that_is_wrong(saved):
    path, options = saved("4\noak\t0\nelm\t1\nash\t2\n"), {"column": 0, "id_column": 1}
    with pytest.raises(InvalidArgumentError, match="there are 4 entries, but there are 3"):
        keys(path, **options)
    assert follow_advice(path, **options) == TREES
    assert keys(path, vocab_size=2, **options) == TREES[:2]


@pytest.mark.parametrize("top", ["", "sep=,\n"])
@pytest.mark.parametrize("first", ["oak,x", "oak,unknown", "oak,n.a.", "oak,no price"])
def test_a_first_line_that_could_be_either(saved, top, first):
    rest = "\nelm,y\nash,z\n" if first == "oak,x" else "\nelm,4\nash,4\n"
    path, skipped = saved(top + first + rest, "v.CSV"), 2 if top else 1
    with pytest.raises(InvalidArgumentError, match=f"skip_lines={skipped} .* skip_lines=0 if"):
        keys(path, column=0, delimiter=",")
    assert keys(path, column=0, delimiter=",", skip_lines=0) == TREES
    assert keys(path, column=0, delimiter=",", skip_lines=skipped) == TREES[1:]


def test_quotes_in_a_csv_file(saved):
    path, options = saved('"a,b",5\n"c""\nd",5\n', "v.csv"), {"column": 0, "delimiter": ","}
    assert keys(path, skip_lines=0, **options) == ["a,b", 'c"\nd']
    assert follow_advice(saved('a,5\n",5\nb,4\n', "v.csv"), **options) == ["a", '"', "b"]
    assert follow_advice(saved('5, "a,b"\n5, c\n', "v.csv")) == ["a,b", "c"]


@pytest.mark.parametrize(
    "text",
    [
        ",Sales\ntree,count\noak,9\nelm,4\nash,4\n",
        "tree,count\n,thousands\noak,9\nelm,4\nash,4\n",
        "tree,count\n,-\noak,9\nelm,4\nash,4\n",
        "tree,count\noak,9\nelm,4\nash,4\nTotal,17\n\n",
        "tree,count\noak,9\nelm,4\nash,4\n   \n",
    ],
    ids=["two rows", "units", "no units", "totals", "spaces"],
)
def test_rows_that_a_spreadsheet_adds(saved, text):
    assert follow_advice(saved(text, "v.csv"), column=0, delimiter=",", skip_lines=1) == TREES


def test_entries_that_are_not_taken_for_a_header(saved):
    path = saved('"oak\ttree"\t1\nelm\t0\nash\t2\n', "v.tsv")
    assert follow_advice(path, column=0, id_column=1) == ["elm", "oak\ttree", "ash"]
    assert follow_advice(saved("[PAD]\n<s>\noak\t5\nelm\t3\n")) == ["[PAD]", "<s>", "oak", "elm"]
    assert follow_advice(saved("elm : 1\noak : 0\nash : 2\n")) == TREES


def test_decimal_commas_are_no_delimiters(saved):
    path = saved("oak;2,5\nelm;4\nash;0,25\n", "v.csv")
    assert follow_advice(path, column=0, delimiter=",") == TREES


def test_the_ops_doubt_nothing(saved):
    table = mk.raw_ops.AnonymousHashTable(mk.string, mk.int64)
    path = saved('sep=,\n"a" \n"b"\0\n', "v.csv")
    mk.raw_ops.InitializeTableFromDelimitedFile(table, path, -2, -1)
    assert int(mk.raw_ops.LookupTableSizeV2(table)) == 3


def test_a_pipe_is_judged_and_read_in_one_pass(tmp_path):
    os.mkfifo(path := tmp_path / "pipe.csv")
    writer = threading.Thread(target=path.write_text, args=["word,id\nelm,1\noak,0\nash,2\n"])
    writer.start()
    assert keys(path, column=0, id_column=1, delimiter=",") == TREES
    writer.join()


def test_a_progress_function_may_read_the_same_file(saved):
    path, inner = saved("oak\nelm\nash\n"), []
    assert keys(path, progress=lambda *_: inner.append(keys(path))) == TREES == inner[0]
