"""The suite covers what it claims to, and it can fail."""

import functools
import json
import re
from unittest import mock

import numpy as np
import pytest
from loaded import CASES, SPEC

import mapkit as mk
import mapkit._autodiff.op_rules
from mapkit._cli import main
from mapkit._native import recorder
from mapkit._spec.loader import load_spec
from mapkit.harness.backends.mapkit import MapkitBackend
from mapkit.harness.backends.reference import ReferenceBackend
from mapkit.harness.cases import CaseFileError, load_cases
from mapkit.harness.reports import Run, as_text
from mapkit.harness.runner import run_case
from mapkit.harness.snippet import snippet
from mapkit.harness.tensors import decode_tensor, encode_tensor


class Tampering(MapkitBackend):
    def __init__(self, op, on_outputs=None, on_error=None):
        super().__init__()
        self.op, self.on_outputs, self.on_error = op, on_outputs, on_error

    def call(self, op, arguments):
        try:
            outputs = super().call(op, arguments)
        except mk.errors.OpError as error:
            return self.on_error(error)
        return self.on_outputs(outputs) if op == self.op and self.on_outputs else outputs


def throw(error):
    raise error


@pytest.mark.parametrize(
    "change",
    [
        lambda out: [out[0] + 1],
        lambda out: [out[0].astype(np.float64)],
        lambda out: [out[0].reshape(2, 2)],
        lambda out: [np.where(out[0] == 0, np.float32(-0.0), out[0])],
        lambda out: [],
        lambda out: throw(RuntimeError("no")),
    ],
)
def test_a_wrong_result_fails(change):
    case = CASES["SparseSliceGrad/example/shifted"]
    assert run_case(case, Tampering("SparseSliceGrad", change)).text.startswith(
        "step 1, SparseSliceGrad"
    )


@pytest.mark.parametrize(
    "change",
    [
        lambda error: [],
        lambda error: throw(mk.errors.InternalError(str(error))),
        lambda error: throw(type(error)("another message")),
    ],
)
def test_a_wrong_or_missing_error_fails(change):
    case = CASES["SparseSliceGrad/violation/same_ndims"]
    assert "same ndims: got: 2 and 3" in run_case(case, Tampering(None, on_error=change)).text


def test_an_export_may_come_in_any_order_but_its_rows_must_pair_up():
    case, op = CASES["LookupTableExportV2/example/entries"], "LookupTableExportV2"
    assert run_case(case, Tampering(op, lambda out: [out[0][::-1], out[1][::-1]])) is None
    assert run_case(case, Tampering(op, lambda out: [out[0][::-1], out[1]])) is not None


@pytest.mark.parametrize("kernel", sorted(recorder.rules))
def test_a_wrong_gradient_rule_fails(kernel, monkeypatch):
    rule = recorder.rules[kernel]

    def doubling(*arguments):
        backward = rule(*arguments)
        return lambda *gradients: [None if g is None else g + g for g in backward(*gradients)]

    monkeypatch.setitem(recorder.rules, kernel, doubling)
    prefix = kernel.title().replace("_", "") + "/gradient/"
    failures = [run_case(CASES[name], MapkitBackend()) for name in CASES if name.startswith(prefix)]
    assert any("gradient of" in failure.text for failure in failures if failure)


def test_every_op_has_every_kind_of_case():
    assert sorted(SPEC.ops) == sorted(mk.raw_ops.__all__)
    assert {name.split("/")[0] for name in CASES} == set(SPEC.ops)
    for op in SPEC.canonical_ops:
        assert all(f"{op.name}/violation/{c.name}" in CASES for c in op.all_constraints)
        has_gradients = any(name.startswith(f"{op.name}/gradient/") for name in CASES)
        assert has_gradients == bool(op.differentiable)
        if {"keys", "indices", "input_indices"} & {each.name for each in op.inputs}:
            assert f"{op.name}/example/empty" in CASES
            assert f"{op.name}/layout/non_contiguous" in CASES


@pytest.mark.parametrize(
    "array",
    [
        np.array([[2**63 - 1, -(2**53) - 1, 3]]),
        np.array([np.nan, -np.inf, -0.0, 0.1], np.float32),
        np.array([complex(np.inf, 1), 2j]),
        np.array([b"\xff\0", b""], object),
    ],
)
def test_tensors_survive_a_parser_that_has_only_doubles(array):
    text = json.dumps(encode_tensor(array), allow_nan=False)
    tensor = json.loads(text, parse_int=lambda digits: int(float(digits)))
    decoded = decode_tensor({**tensor, "strided": True})
    assert repr(decoded) == repr(array)
    assert not decoded.flags.contiguous


@pytest.mark.parametrize("text", ["{", "[]", '{"format": 2}', '{"format": 1, "cases": [{}]}'])
def test_a_malformed_case_file_is_named(tmp_path, text):
    (tmp_path / "Bad.json").write_text(text)
    with pytest.raises(CaseFileError, match=r"Bad\.json is not a case file"):
        load_cases(tmp_path)


def test_exit_codes_and_closing_line(capsys, monkeypatch):
    monkeypatch.setattr("mapkit.harness.cases.load_cases", functools.cache(load_cases))
    assert main(["conformance", "--op", "SparseSliceGrad"]) == 0
    spec = r"Using the spec in .*/spec\n\n"
    table = r"Op +passed\nSparseSliceGrad +(\d\d+)\n"
    marks = r"\nMark +passed\ncore +\d+\nfix +(\d+)\n\n"
    report = re.fullmatch(
        spec + table + marks + r"\1 passed, 0 failed, 0 skipped\n", capsys.readouterr().out
    )
    assert main(["conformance", "--op", "SparseSliceGrad", "--mark", "fix"]) == 0
    assert capsys.readouterr().out.endswith(f"\n{report[2]} passed, 0 failed, 0 skipped\n")
    assert main(["conformance", "--op", "Nothing"]) == 2


def test_ops_lists_and_describes(capsys, monkeypatch):
    monkeypatch.setattr("mapkit._spec.loader.load_spec", functools.cache(load_spec))
    assert main(["ops"]) == 0
    assert "\nLookupTableRemoveV2(table_handle, keys)\n" in capsys.readouterr().out
    assert main(["ops", "LookupTableFind"]) == 0
    described = capsys.readouterr().out
    assert all(part in described for part in ("default_value", "key_suffix", "# hit_and_miss"))
    assert main(["ops", "SparseSlise"]) == 2
    assert "did you mean SparseSlice?" in capsys.readouterr().err


def round_trip(dtype, given, expected=None, **options):
    """A case that puts a vector in a map and takes it out."""
    value = {"dtype": dtype, "shape": [len(given)], "data": given, **options}
    key = {"tensor": {"dtype": "int32", "shape": [], "data": [1]}}
    insert = {"input_handle": {"output": [0, 0]}, "key": key, "value": {"tensor": value}}
    lookup = {"input_handle": {"output": [1, 0]}, "key": key, "value_dtype": {"dtype": dtype}}
    output = {"tensor": {**value, "data": expected or given}}
    steps = [
        {"op": "EmptyTensorMap", "arguments": {}, "outputs": [{"handle": True}]},
        {"op": "TensorMapInsert", "arguments": insert, "outputs": [{"handle": True}]},
        {"op": "TensorMapLookup", "arguments": lookup, "outputs": [output]},
    ]
    return {"name": "Mine/example/a", "mark": "core", "steps": steps}


def loaded(case, folder):
    text = json.dumps({"format": 1, "cases": [case]}).replace("-0.0", "-0")
    (folder / "mine.json").write_text(text)
    return load_cases(folder)[0]


@pytest.mark.parametrize("is_unordered", [False, True])
@pytest.mark.parametrize(
    "case",
    [
        round_trip("float32", [1, 2, 0.1]),
        round_trip("complex64", [[1, 0.1]]),
        round_trip("int64", [2**60, "7", 3.0]),
        round_trip("int32", [1, 2], strided=True),
    ],
)
def test_any_spelling_of_an_expected_tensor_passes(tmp_path, case, is_unordered):
    case["steps"][2]["unordered"] = is_unordered
    assert run_case(loaded(case, tmp_path), MapkitBackend()) is None


def test_a_zero_without_a_fraction_keeps_its_sign(tmp_path):
    case = loaded(round_trip("float32", [0], [-0.0]), tmp_path)
    assert "expected -0.0, got 0.0" in run_case(case, MapkitBackend()).text


def test_a_gradient_case_is_read_by_value_and_its_outputs_are_checked(tmp_path):
    case = round_trip("float32", [1, 2])
    weight = {"dtype": "float32", "shape": [2], "data": [0.1, 3], "strided": True}
    for step in case["steps"]:
        step.update(weights=[None], gradients={})
    case["steps"][1]["gradients"], case["steps"][2]["weights"] = {"value": weight}, [weight]
    assert run_case(loaded(case, tmp_path), MapkitBackend()) is None
    case["steps"][1]["gradients"] = {"value": {**weight, "data": [0.1, 4]}}
    assert run_case(case, MapkitBackend()).text.endswith("at [1]: expected 4.0, got 3.0")
    case["steps"][2]["outputs"][0]["tensor"]["data"] = [99, 2]
    assert "gradient of value" in run_case(case, MapkitBackend()).text
    case["steps"][1]["gradients"] = {"value": weight}
    assert run_case(case, MapkitBackend()).text.startswith("step 3, TensorMapLookup:")


def test_a_long_mismatch_gives_its_first_difference():
    case = round_trip("int32", list(range(300)), [*range(298), 0, 0])
    text = run_case(case, MapkitBackend()).text
    assert text.endswith("output 0 first differs at [298]: expected 0, got 298")
    case["steps"][2]["unordered"] = True
    assert run_case(case, MapkitBackend()).text.endswith("the expected row 298: [[0]]")


@pytest.mark.parametrize(
    ("change", "ending"),
    [
        (lambda out: [2], "got      a handle of type int"),
        (lambda out: [[2]], "got      a handle of type list"),
        (lambda out: [np.array(["a"], object)], "a handle of type ndarray of str"),
        (lambda out: None, "call gave a NoneType, not a list"),
        (
            lambda out: {}["nope"],
            r"KeyError: 'nope'\n  at .*test_harness.py:\d+, in call\n.*lambda>",
        ),
        (lambda out: throw(ValueError("no")), "ValueError: no"),
        (lambda out: throw(type("NotFoundError", (Exception,), {})("no")), "NotFoundError: no"),
    ],
)
def test_a_failure_says_what_the_backend_did(change, ending):
    failure = run_case(CASES["TensorListLength/example/two"], Tampering("TensorListLength", change))
    assert re.fullmatch(rf"step 2, TensorListLength:(?s:.*){ending}", failure.text)


@pytest.mark.parametrize(
    ("method", "body", "text"),
    [
        ("infer", lambda *_: None, "^step 1, .*infer gave a NoneType"),
        ("infer", lambda *_: [3], "^step 1, .*'int' object has no attribute 'dtype'"),
        ("infer", lambda *_: 1 / 0, r"^step 1, .*\n  at .*test_harness.py:\d+"),
        ("gradient", lambda *_: None, "gradient gave a NoneType"),
        ("gradient", lambda *_: [], "gradient gave 0 results for 1 sources"),
        ("gradient", lambda *_: [[1.0]], "(?s)^step 1, .*got      a list"),
        ("gradient", lambda *_: 1 / 0, r"^the gradient failed: .*\n  at .*test_harness.py:\d+"),
        ("gradient", lambda program, x, _: program(lambda *_: 1 / 0, x), "^step 1, .*Zero"),
    ],
)
def test_a_faulty_optional_method_is_explained(method, body, text):
    backend = MapkitBackend()
    setattr(backend, method, body)
    case = CASES[f"TensorListGather/{'shapes' if method == 'infer' else method}/repeated"]
    assert re.search(text, run_case(case, backend).text)


@pytest.mark.parametrize("backend", [MapkitBackend, ReferenceBackend])
def test_a_key_of_negative_zero_is_exported_as_zero(backend):
    call, dtypes = backend().call, {"key_dtype": "float64", "value_dtype": "float64"}
    table, zero = {"table_handle": call("AnonymousHashTable", dtypes)[0]}, np.array([-0.0])
    call("InitializeTableV2", {**table, "keys": zero, "values": zero})
    exported = call("LookupTableExportV2", {**table, "Tkeys": "float64", "Tvalues": "float64"})
    assert np.signbit(exported).tolist() == [[False], [True]]


def test_a_snippet_passes_arguments_of_any_name():
    step = {"op": "Op", "arguments": {"a": {"int": 1}, "in": {"int": 2}, "b c": {"int": 3}}}
    backend = mock.Mock()
    exec(snippet({"steps": [step]}), {"backend": backend})
    backend.call.assert_called_once_with("Op", {"a": 1, "in": 2, "b c": 3})


def test_a_run_of_no_cases_has_a_report():
    assert as_text(Run("mapkit", None, [], [], False)).endswith("0 passed, 0 failed, 0 skipped")


@pytest.mark.parametrize("backend", [MapkitBackend, ReferenceBackend])
def test_corners_of_text_files(tmp_path, backend):
    call, path = backend().call, tmp_path / "table.txt"

    def load(text, value_dtype, *indices, **options):
        path.write_text(text)
        dtypes = {"key_dtype": "float32", "value_dtype": value_dtype}
        table = {"table_handle": call("AnonymousHashTable", dtypes)[0]}
        options |= zip(("key_index", "value_index"), indices, strict=True)
        filename = np.array(bytes(path), object)
        call("InitializeTableFromDelimitedFile", {**table, "filename": filename, **options})
        return call("LookupTableExportV2", {**table, "Tkeys": "float32", "Tvalues": value_dtype})[1]

    assert load("nan\t1\nnan\t2\n", "int64", 0, 1, on_duplicate="first").tolist() == [1]
    with pytest.raises(mk.errors.FailedPreconditionError, match=r"Key 0\.1 has 0\.2 and"):
        load("0.1\t0.2\n0.1\t1\n", "float32", 0, 1)
    with pytest.raises(mk.errors.InvalidArgumentError, match="expected at least 3 got 2"):
        load('"1"\t2\n', "string", 2, -2, quotechar='"')
