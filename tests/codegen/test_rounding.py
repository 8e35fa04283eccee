"""Ops that round, in a project: their tolerance, their gradient cases, and stale cases."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from mapkit._cli import main
from mapkit.codegen.slopes import estimated_slopes, exact_slopes
from mapkit.harness.comparison import compare_outputs

SPEC = """\
- op: Softmax
  summary: Exponentials that add up to 1.
  inputs: {x: T}
  attrs: {T: {type: dtype, allowed: floating}}
  outputs:
    y: {dtype: T, shape: shape(x)}
  tolerance: 1e-6
  gradient: [x]
  examples:
    three: Softmax(T([1, 2, 3])) == [0.0900306, 0.2447285, 0.665241]
    spread: Softmax([0.1, -3.7, 2.9, 0.77, 1.3])
    large: Softmax([1000.0, 1001.5])
"""
FILES = {
    "pyproject.toml": '[tool.mapkit]\npackage = "soft"\n',
    "spec/soft.yaml": SPEC,
    "soft/kernels/soft.py": """
import numpy as np
def softmax(x):
    powers = np.exp(x - x.max())
    return (powers * (1 / powers.sum())).astype(x.dtype)
""",
    "soft/reference/soft.py": """
import math, numpy as np
def softmax(x):
    powers = [math.exp(each - max(x.tolist())) for each in x.tolist()]
    return np.array([each / sum(powers) for each in powers], x.dtype)
""",
    "soft/gradients/soft.py": """
import numpy as np
def softmax(y, x):
    return lambda gradient: 1 * y * (gradient - np.sum(gradient * y))
""",
}


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)  # files change within one second
    monkeypatch.setattr(sys, "path", list(sys.path))
    for name, text in FILES.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)


def edit(name, old, new):
    assert old in Path(name).read_text()
    Path(name).write_text(Path(name).read_text().replace(old, new))


def failures():
    command = [sys.executable, "-B", "-m", "mapkit", "conformance", "--json", "out.json"]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    subprocess.run(command, capture_output=True, env=environment, check=False)
    cases = json.loads(Path("out.json").read_text())["cases"]
    return [case["name"].removeprefix("Softmax/") for case in cases if case["status"] != "passed"]


def test_a_right_softmax_passes_and_a_wrong_one_fails():
    assert main(["generate"]) == 0
    assert failures() == []
    edit("soft/gradients/soft.py", "1 * y", "-5 * y")
    assert failures() == ["gradient/three", "gradient/spread", "gradient/large"]
    edit("soft/gradients/soft.py", "-5 * y", "1.005 * y")
    assert failures() == ["gradient/three", "gradient/spread", "gradient/large"]
    edit("soft/gradients/soft.py", "1.005 * y", "1 * y")
    edit("soft/kernels/soft.py", "x - x.max()", "np.float32(x - x.max())")
    assert failures() == ["dtype/T=float64"]
    edit("soft/kernels/soft.py", "(1 /", "(1.00002 /")
    assert "example/three" in failures()


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_an_op_of_one_dtype_has_gradient_cases(dtype):
    Path("spec/common.yaml").write_text(f"dtype_sets: {{only: [{dtype}]}}")
    edit("spec/soft.yaml", "floating", "only")
    Path("spec/soft.yaml").write_text(Path("spec/soft.yaml").read_text().split(" ==")[0])
    assert main(["generate"]) == 0
    assert failures() == []
    edit("soft/gradients/soft.py", "1 * y", "1.01 * y")
    assert failures() == ["gradient/three"]


def test_a_stated_result_must_be_within_the_tolerance(capsys):
    edit("spec/soft.yaml", "0.665241", "0.66526")
    assert main(["generate"]) == 1
    assert "the reference gives" in capsys.readouterr().err


def test_a_kink_gives_no_gradient_case(capsys, caplog):
    Path("soft/reference/soft.py").write_text("def softmax(x): return x * (x > 0)")
    edit("spec/soft.yaml", " == [0.0900306, 0.2447285, 0.665241]", "")
    edit("spec/soft.yaml", "0.1, -3.7", "0.0, -3.7")
    assert main(["generate"]) == 0
    assert "soft.yaml:11: this example gives no gradient case, since the result" in caplog.text
    edit("spec/soft.yaml", "[1, 2, 3]", "[1, 0, 3]")
    assert main(["generate"]) == 1
    assert "Put an example with other numbers first" in capsys.readouterr().err


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    ("function", "slope", "at"),
    [
        (np.exp, np.exp, 10),
        (np.tanh, lambda x: 1, 0),
        (np.log, lambda x: 1 / x, 0.01),
        (np.sqrt, lambda x: 0.5 / np.sqrt(x), 2),
        (lambda x: np.sin(50 * x), lambda x: 50 * np.cos(50 * x), 0.25),
        (np.abs, np.sign, 0.01),
        (np.floor, lambda x: 0, 0.99),
        (lambda x: x + 100, lambda x: 1, 0.1),
    ],
)
def test_an_estimated_slope_is_close(function, slope, at, dtype):
    with np.errstate(invalid="ignore"):
        [found], error = estimated_slopes(lambda x: function(x).astype(float), dtype([at]))
    assert abs(found - slope(at)) <= 1e-3 * abs(slope(at)) >= error


def test_only_a_smooth_function_has_exact_slopes():
    assert exact_slopes(np.square, np.float32([3, -1])).tolist() == [6, -2]
    assert exact_slopes(np.abs, np.float32([0])) is None
    assert exact_slopes(np.exp, np.float32([1])) is None


@pytest.mark.parametrize("value", ["0", "4", "-1e-6", "[1e-6]", "{rtol: 1e-6}", "yes", ".nan"])
def test_a_bad_tolerance_is_refused(value, capsys):
    edit("spec/soft.yaml", "1e-6", value)
    assert main(["generate"]) == 1
    assert "soft.yaml:7: a tolerance is a relative error, such as" in capsys.readouterr().err


@pytest.mark.parametrize(
    "rule", ["merge(shape(x), shape(x))", "[dim(x, 0)]", "[3, 4]", "[1] + tail(shape(x))"]
)
def test_a_rule_that_yaml_cuts_up_gets_advice_that_works(rule, capsys):
    edit("spec/soft.yaml", "shape(x)", rule)
    assert main(["ops"]) == 1
    error = capsys.readouterr().err
    assert "soft.yaml:6: " in error and "in quotes" in error
    edit("spec/soft.yaml", rule, f'"{rule}"')
    assert main(["ops"]) == 0


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [("spec/soft.yaml", "0.665241", "0.5"), ("soft/reference/soft.py", "each /", "2 * each /")],
)
def test_cases_are_stale_after_a_failed_generate(name, old, new, capsys):
    assert main(["generate"]) == 0
    edit(name, old, new)
    assert main(["generate"]) == 1
    assert main(["conformance"]) == 1
    assert "are out of date" in capsys.readouterr().err
    edit(name, new, old)
    Path(name).write_text(Path(name).read_text(), newline="\r\n")
    assert failures() == []


def test_unordered_rows_are_matched_by_their_exact_tensors():
    values = {"dtype": "float32", "shape": [3], "data": [1, 1.000001, "nan"]}
    outputs = [
        {"tensor": {"dtype": "int64", "shape": [3], "data": [9, 4, 7]}},
        {"tensor": {**values, "tolerance": {"absolute": 0, "relative": 1e-5}}},
    ]
    step = {"op": "Export", "outputs": outputs, "unordered": True}
    keys = np.int64([7, 9, 4])
    assert compare_outputs(step, [keys, np.float32([np.nan, 1.000002, 1])]) is None
    for wrong in ([1, np.nan, 1], [np.nan, 1.0001, 1], [np.nan, np.inf, 1]):
        assert compare_outputs(step, [keys, np.float32(wrong)]).outcome == "other_result"
