"""The marks agree with TensorFlow's recorded results, and the case files with their schema."""

import json
import re
from pathlib import Path

import jsonschema
import pytest

from mapkit._cli import main
from mapkit._paths import Layout
from mapkit.codegen.marks import Comparison
from mapkit.harness.cases import MARKS, OUTCOMES, CaseFileError, digest, load_cases
from mapkit.harness.isolation import Result
from mapkit.harness.verdicts import judge

LAYOUT = Layout.of_this_package()
CASES = {case["name"]: case for case in load_cases(LAYOUT.cases)}
RECORD = json.loads((LAYOUT.cases.parent / "tensorflow.json").read_bytes())
SCHEMA = json.loads((LAYOUT.cases.parent / "schema.json").read_bytes())
VALIDATOR = jsonschema.Draft202012Validator(SCHEMA)
PAGE = (Path(__file__).parent.parent / "docs/cases.md").read_text("utf-8")
SAMPLE = re.search(r"```json\n(.*?)```", PAGE, re.S)[1]


def test_tensorflow_fared_on_every_case_as_its_mark_states():
    assert RECORD["version"].startswith(Comparison(LAYOUT.spec).version + ".")
    recorded = {
        each["name"]: (each["digest"], each["outcome"] or each["status"])
        for each in RECORD["cases"]
        if each["outcome"] != "lacks"
    }
    stated = {
        name: (digest(case), case.get("tensorflow", "passed"))
        for name, case in CASES.items()
        if case.get("tensorflow") != "lacks"
    }
    assert recorded == stated, "after changing a case, run `make record`"


@pytest.mark.parametrize(
    ("name", "found", "status"),
    [
        ("TensorListGather/gradient/repeated", Result("failed", "other_result"), "skipped"),
        ("TensorListGather/gradient/repeated", Result("failed", "aborts"), "failed"),
        ("TensorListGather/gradient/repeated", Result("skipped", "lacks"), "failed"),
        ("TensorListGather/gradient/repeated", Result("passed"), "failed"),
        ("TensorListGather/example/repeated", Result("failed", "other_result"), "failed"),
        ("TensorListGather/example/repeated", Result("passed"), "passed"),
        ("TensorListReserve/example/huge", None, "skipped"),
    ],
)
def test_the_live_comparison_takes_only_what_the_mark_states(name, found, status):
    class Answering:
        def run(self, case):
            assert found, "an undefined case is not run"
            return found

    assert judge(CASES[name], Answering(), [], follows_marks=True).status == status


def test_a_message_is_tensorflows_only_where_tensorflow_gives_it():
    def wording(name):
        return next(step["error"]["wording"] for step in CASES[name]["steps"] if "error" in step)

    assert wording("SparseSliceGrad/violation/same_ndims") == "tensorflow"
    assert wording("TensorMapSize/violation/is_map") == "mapkit"
    assert wording("SparseSlice/violation/in_bounds") == "mapkit"


def test_the_case_files_follow_the_schema():
    properties = SCHEMA["$defs"]["case"]["properties"]
    assert properties["mark"]["enum"] == list(MARKS)
    assert properties["tensorflow"]["enum"] == list(OUTCOMES)
    for path in LAYOUT.cases.glob("*.json"):
        VALIDATOR.validate(json.loads(path.read_bytes()))


def test_the_sample_of_the_docs_runs(tmp_path, capsys):
    VALIDATOR.validate(json.loads(SAMPLE))
    (tmp_path / "mine.json").write_text(SAMPLE)
    assert main(["conformance", "--cases", str(tmp_path)]) == 0
    assert capsys.readouterr().out.endswith("1 passed, 0 failed, 0 skipped\n")


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"format": 1', '"format": 2', "its format is 2"),
        ('"name"', '"title"', "case 1: no key 'name'"),
        ('"core"', '"optional"', "nothing_left: its mark is 'optional'"),
        ('"core"', '"fix"', "no key 'why'"),
        ('"op": "TensorListPopBack",', "", "step 2: no key 'op'"),
        ('{"output": [0, 0]}', '{"result": 0}', "step 2: unknown kind of argument"),
        ('{"output": [0, 0]}', '{"file": "../x", "content": ""}', "a file is a bare name"),
        ('{"dtype": "float32"}', '{"dtype": 3}', "step 1: 3 is no dtype"),
        ('"int32"', '"int"', "cannot have the dtype 'int'"),
        ('"shape": [1]', '"shape": [-1]', r"cannot have the shape \[-1\]"),
        ('"outputs"', '"results"', "either outputs or an error"),
        ('"class"', '"kind"', "step 2: no key 'class'"),
    ],
)
def test_the_schema_and_the_loader_both_refuse(tmp_path, old, new, cause):
    assert not VALIDATOR.is_valid(json.loads(SAMPLE.replace(old, new)))
    (tmp_path / "mine.json").write_text(SAMPLE.replace(old, new))
    with pytest.raises(CaseFileError, match=rf"mine\.json is not a case file: .*{cause}"):
        load_cases(tmp_path)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("[0, 0]", "[1, 0]", r"no earlier step has the output \[1, 0\]"),
        ('"data": [2]', '"data": [2, 3]', "step 1: .*size 2"),
        ('"steps"', '"shapes_of": "other", "ignored"', "no earlier case is called 'other'"),
    ],
)
def test_the_loader_refuses_what_a_schema_cannot(tmp_path, old, new, cause):
    (tmp_path / "mine.json").write_text(SAMPLE.replace(old, new))
    with pytest.raises(CaseFileError, match=cause):
        load_cases(tmp_path)
