"""Past a parser's limit, the refusal is quick and names the limit, even with little memory."""

import bz2
import contextlib
import gzip
import json
import lzma
import os
import resource
import shutil
import sys
import time
from pathlib import Path

import numpy as np
import pytest

import mapkit as mk
from mapkit._base.limits import parse_json
from mapkit._base.paths import ProjectPaths
from mapkit._spec.composer import compose
from mapkit._spec.document import read_document
from mapkit._spec.loader import load_spec
from mapkit._spec.model import SpecError
from mapkit._text import lines, source
from mapkit.codegen.generate import plan_changes
from mapkit.errors import DataLossError, InvalidArgumentError
from mapkit.harness.backends.mapkit import MapkitBackend
from mapkit.harness.cases import CaseFileError, load_cases
from mapkit.harness.runner import run_case
from mapkit.harness.tensors import strided
from mapkit.lookup import Vocabulary

REAL = ProjectPaths.of_this_package()
MIB = 1 << 20
TOO_DEEP = "nests deeper than the limit of 64 levels"
TOO_MANY = "over the limit of 1048576 elements"


@contextlib.contextmanager
def in_little_time_and_memory():
    usage, usual = Path("/proc/self/statm"), resource.getrlimit(resource.RLIMIT_AS)
    if usage.exists() and "libasan" not in os.environ.get("LD_PRELOAD", ""):
        used = int(usage.read_text().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (used + 1024 * MIB, usual[1]))
    start = time.thread_time()
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_AS, usual)
    assert time.thread_time() - start < 5


@contextlib.contextmanager
def refused(error, match):
    with in_little_time_and_memory(), pytest.raises(error, match=match):
        yield


def sparse_file(path, start=b""):
    path.write_bytes(start)
    os.truncate(path, 4096 * MIB)
    return path


# Text files


def bomb(path, start, filler):
    path.write_bytes(gzip.compress(start) + gzip.compress(filler * MIB) * 4096)
    return path


def test_an_endless_line():
    message = "^/dev/zero line 1 is longer than the limit of 67108864 bytes$"
    with refused(InvalidArgumentError, message):
        Vocabulary.from_file("/dev/zero")
    table = mk.raw_ops.AnonymousHashTable(mk.string, mk.int64)
    with refused(InvalidArgumentError, message):
        mk.raw_ops.InitializeTableFromTextFileV2(table, "/dev/zero", -2, -1)


@pytest.mark.parametrize(("start", "line"), [(b"", 1), (b"a\nb\r\n", 3), (b"a\rb\r", 3)])
def test_a_gzip_bomb(tmp_path, start, line):
    path = bomb(tmp_path / "bomb.gz", start, b"x")
    with refused(InvalidArgumentError, f"bomb.gz line {line} is longer than the limit"):
        Vocabulary.from_file(path)


def test_the_longest_line_loads(tmp_path):
    path = tmp_path / "long.txt"
    path.write_bytes(b"a\n" + b"x" * 64 * MIB + b"\nb\n")
    assert Vocabulary.from_file(path)[["a", "b"]].tolist() == [0, 2]
    path.write_bytes(b"a\n" + b"x" * 64 * MIB + b"x\nb\n")
    with refused(InvalidArgumentError, "line 2 is longer"):
        Vocabulary.from_file(path)


def test_lines_that_end_in_cr_are_not_gathered_whole(tmp_path):
    path = bomb(tmp_path / "cr.gz", b"a\rb\r", b"\r")
    with in_little_time_and_memory():
        assert Vocabulary.from_file(path, vocab_size=2).keys().tolist() == ["a", "b"]


@pytest.mark.parametrize("last", ["", "\r", "\n", "\r\n"])
def test_a_file_of_cr_lines_may_be_longer_than_a_line(tmp_path, monkeypatch, last):
    monkeypatch.setattr(lines, "LONGEST_LINE", 20)
    monkeypatch.setattr(source, "_BLOCK", 7)
    words, path = [f"word{n}" for n in range(50)], tmp_path / "cr.txt"
    path.write_bytes(("\r".join(words) + last).encode())
    assert Vocabulary.from_file(path).keys().tolist() == words
    path.write_bytes(("\r".join(words) + "\nmore" + last).encode())
    with refused(InvalidArgumentError, "line 1 is longer than the limit of 20 bytes"):
        Vocabulary.from_file(path)


def test_an_endless_run_of_utf7(tmp_path):
    path = bomb(tmp_path / "run.gz", b"a\n+", b"A")
    with refused(InvalidArgumentError, "line 2 is not valid utf-7"):
        Vocabulary.from_file(path, encoding="utf-7")


def test_a_fault_after_a_run_of_utf7_is_found_without_rescans(tmp_path):
    (tmp_path / "run.txt").write_bytes(b"a\n+" + b"A" * 250_000 + b"\xff")
    with refused(InvalidArgumentError, "line 2 is not valid utf-7"):
        Vocabulary.from_file(tmp_path / "run.txt", encoding="utf-7")


def test_very_many_columns(tmp_path):
    (tmp_path / "wide.txt").write_bytes(b"a" + b"\txy" * 20 * MIB + b"\nb\n")
    with refused(InvalidArgumentError, "has 1, not 20971521"):
        Vocabulary.from_file(tmp_path / "wide.txt", column=0)
    with in_little_time_and_memory():
        words = Vocabulary.from_file(tmp_path / "wide.txt", column=0, maxsplit=1)
    assert words.keys().tolist() == ["a", "b"]


@pytest.mark.parametrize("pack", [bz2.compress, lzma.compress])
def test_other_bombs(tmp_path, pack):
    for name, limit in (("bomb.txt", "line 1 is longer than"), ("bomb.json", "is larger than")):
        (tmp_path / name).write_bytes(pack(b"x" * MIB) * 4096)
        with refused(InvalidArgumentError, f"{limit} the limit"):
            Vocabulary.from_file(tmp_path / name)


@pytest.mark.parametrize("start", [b"1 1\n\0", b"1 99999999999\na \0"])
def test_an_endless_binary_vector(tmp_path, start):
    with refused(InvalidArgumentError, "line 2 is longer than the limit"):
        mk.lookup.read_vectors(bomb(tmp_path / "bomb.bin.gz", start, b"\0"))


# Saved files


@pytest.mark.parametrize("mmap", [False, True])
def test_a_long_header(tmp_path, mmap):
    path = sparse_file(tmp_path / "table", (MIB + 1).to_bytes(8, "little") + b"{")
    with refused(DataLossError, "header of 1,048,577 bytes is over the limit of 1 MiB"):
        mk.load(path, mmap)


def test_a_long_manifest(tmp_path):
    sparse_file(tmp_path / "manifest.json")
    with refused(DataLossError, "manifest.json .* larger than the limit of 16 MiB"):
        mk.load(tmp_path)


def test_deep_json_whatever_the_recursion_limit(tmp_path):
    text = b'{"a":' + b"[" * 1_000_000
    (tmp_path / "manifest.json").write_bytes(text)
    (tmp_path / "table").write_bytes(len(text).to_bytes(8, "little") + text)
    usual = sys.getrecursionlimit()
    sys.setrecursionlimit(10**7)
    try:
        for path in (tmp_path, tmp_path / "table"):
            with refused(DataLossError, TOO_DEEP):
                mk.load(path)
        with refused(CaseFileError, TOO_DEEP):
            load_cases(tmp_path)
    finally:
        sys.setrecursionlimit(usual)


def test_only_brackets_outside_strings_count_as_depth():
    text = "[" * 64 + json.dumps('\\"[{' * 100 + "\\") + "]" * 64
    assert parse_json(text) == parse_json(text.encode("utf-16")) == json.loads(text)
    with refused(ValueError, TOO_DEEP):
        parse_json(f"[{text}]")
    with refused(ValueError, "Unterminated string"):
        parse_json('"' + '\\"' * MIB)


# The spec


def doubling(first, form):
    return "".join([first, *(form.format(n + 1, n) for n in range(40))])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        pytest.param("#" * (MIB + 1), "1: .* larger than the limit of 1 MiB", id="size"),
        pytest.param("\n" + "[" * 100_000, f"2: it {TOO_DEEP}", id="depth"),
        pytest.param("[" * 65 + "]" * 65, TOO_DEEP, id="one level too many"),
        pytest.param(doubling("- &a0 x\n", "- &a{0} [[*a{1}]]\n"), TOO_DEEP, id="deep by aliases"),
        pytest.param(doubling("- &a0 x\n", "- &a{0} [*a{1}, *a{1}]\n"), "aliases wr", id="lists"),
        pytest.param(
            doubling("- &a0 {}\n", "- &a{0} {{<<: *a{1}, <<: *a{1}}}\n"),
            "with its aliases written out, it is larger than the limit of 1 MiB",
            id="splices",
        ),
        pytest.param("&a [*a]", r"\*a is inside its own anchor", id="cycle"),
        pytest.param("1" + ":1" * 100_000, "over the limit of 100 digits", id="number"),
    ],
)
def test_yaml(tmp_path, text, cause):
    (tmp_path / "ops.yaml").write_text(text)
    with refused(SpecError, f"ops.yaml:.*{cause}"):
        read_document(tmp_path / "ops.yaml")


def test_yaml_may_nest_up_to_the_limit(tmp_path):
    (tmp_path / "ops.yaml").write_text("[" * 64 + "x" + "]" * 64)
    assert len(read_document(tmp_path / "ops.yaml").items()) == 1


def test_the_common_file_is_read_once(tmp_path):
    (tmp_path / "common.yaml").write_text("- &a x\n")
    (tmp_path / "ops.yaml").write_text("- *common-a\n" * 40)
    items = read_document(tmp_path / "ops.yaml").items()
    assert len(items) == 40
    assert len(set(map(id, compose(tmp_path / "ops.yaml").value))) == 1


def test_dtype_sets_do_not_double(tmp_path):
    sets = doubling("  s0: [int32]\n", "  s{0}: [s{1}, s{1}]\n")
    text = (REAL.spec / "common.yaml").read_text().replace("dtype_sets:\n", f"dtype_sets:\n{sets}")
    (tmp_path / "common.yaml").write_text(text)
    with in_little_time_and_memory():
        assert load_spec(tmp_path).dtype_sets["s40"] == (mk.int32,)


RULE, CALL = "rank(indices) == 2", "SparseSliceGrad(T([7, 8])"


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (RULE, "1" + "-1" * 500, TOO_DEEP),
        (RULE, "1 == " + "-" * 20_000 + "1", TOO_DEEP),
        (RULE, "1 == 0x" + "f" * 5000, "over the limit of 128 bits"),
        (RULE, "1 == [0] * 9999999999", "is for numbers"),
        ("violate: shape=3", "violate: shape=" + "-" * 500 + "3", TOO_DEEP),
        ("violate: shape=3", "violate: shape=zeros(int64, 2**40)", TOO_MANY),
        (CALL, "a = 0" + "; a = [a, a]" * 40 + f"; {CALL}", "over the limit of 1048576 items"),
        (
            CALL,
            f"SparseSlice(zeros(int64, 257, 1), zeros(T, 257), [1], [0], [1]); {CALL}",
            "has a gradient, and is over the limit of 256 elements",
        ),
    ],
    ids=lambda text: text[:20],
)
def test_rules_and_scripts(tmp_path, old, new, cause):
    shutil.copy(REAL.spec / "tensorflow.yaml", tmp_path)
    common = (REAL.spec / "common.yaml").read_text()
    # With a number left out of `plain`, no case needs a handle, and so another family.
    (tmp_path / "common.yaml").write_text(
        common.replace("plain: [number, bool,", "plain: [float32, int32,")
    )
    text = (REAL.spec / "sparse.yaml").read_text()
    (tmp_path / "sparse.yaml").write_text(text.replace(old, new, 1))
    with refused(SpecError, rf"sparse.yaml:\d+: .*{cause}"):
        plan_changes(ProjectPaths(tmp_path, tmp_path, REAL.generated, None))


# Cases


def tensor(shape, data=(), dtype="int32"):
    return {"tensor": {"dtype": dtype, "shape": shape, "data": data}}


def load_steps(folder, *steps):
    case = {"name": "Op/example/mine", "mark": "core", "steps": steps}
    (folder / "mine.json").write_text(json.dumps({"format": 1, "cases": [case]}))
    return load_cases(folder)[0]


def test_a_long_case_file(tmp_path):
    sparse_file(tmp_path / "mine.json")
    with refused(CaseFileError, "mine.json .* larger than the limit of 16 MiB"):
        load_cases(tmp_path)


def test_a_pipe_is_no_case_file_or_spec(tmp_path):
    os.mkfifo(tmp_path / "mine.json")
    with refused(CaseFileError, "not a regular file"):
        load_cases(tmp_path)
    with refused(SpecError, "not a regular file"):
        read_document(tmp_path / "mine.json")


@pytest.mark.parametrize(
    ("output", "cause"),
    [
        (tensor([MIB + 1]), TOO_MANY),
        (tensor([2**62] * 200_000), "must be at most 32 sizes"),
        (tensor([2**40, 0]), "unordered rows must be at most 1048576"),
    ],
)
def test_a_large_tensor(tmp_path, output, cause):
    with refused(CaseFileError, cause):
        load_steps(tmp_path, {"op": "Op", "arguments": {}, "outputs": [output], "unordered": True})


def test_the_gaps_of_a_strided_tensor_take_little_room():
    with in_little_time_and_memory():
        view = strided(np.ones([5] * 8, np.complex128))
    assert view.sum() == 5**8 and not view.flags.contiguous


def test_very_many_steps(tmp_path):
    with in_little_time_and_memory():
        case = load_steps(tmp_path, *[{"op": "Op", "arguments": {}, "outputs": []}] * 100_000)
    assert len(case["steps"]) == 100_000


def test_a_huge_result_fails_its_case_without_being_listed(tmp_path):
    shared = {"element_shape": tensor([1], [200 * MIB]), "element_dtype": {"dtype": "int8"}}
    reserve = {"op": "TensorListReserve", "arguments": {**shared, "num_elements": tensor([], [1])}}
    stack = {"op": "TensorListStack", "arguments": {**shared, "input_handle": {"output": [0, 0]}}}
    case = load_steps(
        tmp_path, {**reserve, "outputs": [{"handle": True}]}, {**stack, "outputs": [tensor([0])]}
    )
    with in_little_time_and_memory():
        failure = run_case(case, MapkitBackend())
    assert failure.outcome == "other_result"
    assert "shape [1, 209715200], which is more than a case can hold" in failure.text
