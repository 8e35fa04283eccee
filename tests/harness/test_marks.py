"""The marks agree with TensorFlow's recorded results, and the case files with their schema."""

import copy
import json
import random
import re
from pathlib import Path

import jsonschema
import pytest
from loaded import CASES, PATHS, SPEC

from mapkit._cli import main
from mapkit.codegen.marks import Comparison
from mapkit.harness.cases import FORMAT_VERSION, MARKS, OUTCOMES, CaseFileError, digest, load_cases
from mapkit.harness.isolation import Result
from mapkit.harness.verdicts import judge

RECORD = json.loads((PATHS.cases.parent / "tensorflow.json").read_bytes())
SCHEMA = json.loads((PATHS.cases.parent / "schema.json").read_bytes())
PAGE = (Path(__file__).parents[2] / "docs/cases.md").read_text("utf-8")
SAMPLE = re.search(r"```json\n(.*?)```", PAGE, re.S)[1]
SCALAR = '{"dtype": "int32", "shape": [], "data": [1]}'
DRAFT, VALID_PARTS = jsonschema.Draft202012Validator, set()


def follow_once(validator, reference, part, schema):
    """As `$ref`, but a part that was found valid is not checked again: most of them repeat."""
    key = reference, json.dumps(part)
    if key not in VALID_PARTS:
        errors = list(DRAFT.VALIDATORS["$ref"](validator, reference, part, schema))
        if not errors:
            VALID_PARTS.add(key)
        yield from errors


VALIDATOR = jsonschema.validators.extend(DRAFT, {"$ref": follow_once})(SCHEMA)


def test_tensorflow_fared_on_every_case_as_its_mark_states():
    assert RECORD["version"].startswith(Comparison(PATHS.spec).version + ".")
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
    for path in PATHS.cases.glob("*.json"):
        VALIDATOR.validate(json.loads(path.read_bytes()))


def test_each_op_has_one_file_in_the_current_format():
    formats = {x.stem: json.loads(x.read_bytes())["format"] for x in PATHS.cases.glob("*.json")}
    assert formats == {op.name: FORMAT_VERSION for op in SPEC.canonical_ops}


def test_the_schema_takes_the_files_of_each_format():
    assert SCHEMA["properties"]["format"]["enum"] == list(range(1, FORMAT_VERSION + 1))
    for number in range(1, 5):
        path = Path(__file__).parents[1] / f"saved/0.2.0/cases/format{number}.json"
        VALIDATOR.validate(json.loads(path.read_bytes()))


def test_the_sample_of_the_docs_runs(tmp_path, capsys):
    VALIDATOR.validate(json.loads(SAMPLE))
    (tmp_path / "mine.json").write_text(SAMPLE)
    assert main(["conformance", "--cases", str(tmp_path)]) == 0
    assert capsys.readouterr().out.endswith("1 passed, 0 failed, 0 skipped\n")


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"format": 5', '"format": 6', "its format is 6"),
        ('"format": 5', '"format": 0', "its format is 0"),
        ('{"output": [0, 0]}', '{"ints": [1, null]}', "ints must be a list of integers"),
        ('"format": 5', '"format": true', "format of the file must be an integer"),
        (SAMPLE, "[]", r"the file must be an object, not \[\]"),
        ('"name"', '"title"', "case 1: the case has the unknown key 'title'"),
        ("/example/", "/", "name must be Op/KIND/NAME"),
        ('"core"', '"optional"', "nothing_left: mark must be one of core, .* not 'optional'"),
        ('"core"', '"fix"', "needs the keys 'why' and 'tensorflow'"),
        ('"op": "TensorListPopBack",', "", "step 2: the step needs the key 'op', with a string"),
        ('"outputs"', '"arguments": [], "outputs"', "arguments of the step must be an object"),
        ('"outputs"', '"unorderd": true, "outputs"', "unknown key 'unorderd': use .*unordered"),
        ('"outputs"', '"weights": [null], "outputs"', "must come together"),
        ('"handle": true', '"handle": 1', r"outputs\[0\] must be"),
        ('{"output": [0, 0]}', '{"result": 0}', "input_handle.result is an unknown kind"),
        ('{"output": [0, 0]}', '{"file": "../x", "content": ""}', "file must be a bare name"),
        ('{"dtype": "float32"}', '{"dtype": 3}', "step 1: arguments.element_dtype.dtype must be"),
        ('"int32"', '"int"', "tensor.dtype must be one of .* not 'int'"),
        ('"shape": [1]', '"shape": [-1]', "tensor.shape must be a list of integers from 0 up"),
        ('"error"', '"outputs": [], "error"', "either outputs or an error"),
        ('"class"', '"kind"', "step 2: error has the unknown key 'kind'"),
        ('"tensorflow"', '"Tensorflow"', "error.wording must be one of tensorflow, mapkit"),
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
        ("]}]}", ']}, {"name": "A/b/c", "mark": "core", "shapes_of": "x"}]}', "is called 'x'"),
        ('"data": [2]', '"data": [1.7]', r"element_shape.tensor.data\[0\] must be an integer"),
        ('"data": [2]', '"data": [true]', "must be an integer, not True"),
        ('"data": [2]', '"data": [2147483648]', "does not fit an array of int32"),
        ('"int32"', '"string"', r"data\[0\] must be a string"),
        ('"int32"', '"bool"', r"data\[0\] must be true or false"),
        ('"int32", "shape": [1], "data": [2]', '"float16", "shape": [], "data": [1e9]', "not fit"),
        ('"outputs"', '"unordered": true, "outputs"', "unordered needs"),
        ('[{"handle": true}]', f'[{{"tensor": {SCALAR}}}], "unordered": true', "unordered needs"),
        ('"outputs"', f'"weights": [{SCALAR}], "gradients": {{}}, "outputs"', "needs an output"),
        (
            '"outputs"',
            f'"weights": [null], "gradients": {{"element_shape": {SCALAR}}}, "outputs"',
            "gradients.element_shape.shape must be its argument's",
        ),
        ('{"output": [0, 0]}', '{"stack": [{"int": 1}]}', r"stack\[0\] must be a handle"),
        ('{"output": [0, 0]}', '{"element": [{"stack": [{"output": [0, 0]}]}, 1]}', "below 1"),
        ('{"output": [0, 0]}', '{"element": [{"output": [0, 0]}, 0]}', "with a handle_shape"),
        ('"name": "', '"name": "\\u001b\\ud800/', r"case \\x1b\\ud800/TensorListPopBack"),
        ('{"output": [0, 0]}', '{"file": "..", "content": ""}', "a name that a file can have"),
    ],
)
def test_the_loader_refuses_what_a_schema_cannot(tmp_path, old, new, cause):
    (tmp_path / "mine.json").write_text(SAMPLE.replace(old, new))
    with pytest.raises(CaseFileError, match=cause):
        load_cases(tmp_path)


def containers(node):
    if isinstance(node, dict | list) and node:
        yield node
        for child in node.values() if isinstance(node, dict) else node:
            yield from containers(child)


def test_the_loader_refuses_whatever_the_schema_does_in_mutated_files(tmp_path):
    def shortest(key):
        texts = [json.dumps(case) for case in CASES.values() if "shapes_of" not in case]
        return json.loads(min((text for text in texts if f'"{key}"' in text), key=len))

    keys = "why gradients unordered element stack content strided int float complex64 error"
    samples = [shortest(key) for key in keys.split()]
    oddities = [None, True, -1, 0, 1.5, 10**400, "", "x/", "\u20ac", "\ud800", "nan", [], {}, [[]]]
    names = [name for each in SCHEMA["$defs"].values() for name in each.get("properties", ())]
    chance, refused = random.Random(0), 0
    for _ in range(1000):
        case = copy.deepcopy(chance.choice(samples))
        shapes = {"name": "A/shapes/b", "mark": "core", "shapes_of": case["name"]}
        document = {"format": 1, "cases": [case, shapes]}
        nodes = list(containers(document))
        node = chance.choice(nodes)
        key = chance.choice(list(node) if isinstance(node, dict) else range(len(node)))
        value = copy.deepcopy(chance.choice(chance.choice([oddities, nodes])))
        match chance.randrange(4):
            case 0:
                del node[key]
            case 1 if isinstance(node, dict):
                node[chance.choice(names)] = chance.choice([value, node[key]])
            case _:
                node[key] = value
        (tmp_path / "mine.json").write_text(json.dumps(document))
        try:
            load_cases(tmp_path)
        except CaseFileError:
            refused += 1
        else:
            VALIDATOR.validate(document)
    assert 500 < refused < 1000
