"""The wide numbers of a project's dtype cases fail a careless kernel, and never a right one."""

import json
import sys
from pathlib import Path

import numpy as np
import pytest

from mapkit._cli import main
from mapkit.harness.cases import kind_of, load_cases
from mapkit.harness.runner import run_case

SPEC = """\
- op: Op
  summary: An op.
  inputs: {{x: T, z: T}}
  attrs: {{T: {{type: dtype, allowed: {allowed}}}}}
  outputs:
    y: {{dtype: {dtype}, shape: unknown}}
  gradient: none
  examples:
    first: Op(T({x}), T({z}))
"""


@pytest.fixture
def generate(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def generate(reference, x, z, allowed, dtype="T"):
        code = f"import math, numpy as np\ndef op(x, z): return np.array({reference}, {{}})\n"
        files = {
            "pyproject.toml": '[tool.mapkit]\npackage = "wide"\n',
            "spec/common.yaml": "dtype_sets: {integers: [int64, int32, uint8]}",
            "spec/wide.yaml": SPEC.format(allowed=allowed, dtype=dtype, x=x, z=z),
            "wide/kernels/wide.py": "def op(x, z): ...",
            "wide/reference/wide.py": code.format("x.dtype" if dtype == "T" else repr(dtype)),
        }
        for name, text in files.items():
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_text(text)
        assert main(["generate"]) == 0
        cases = load_cases(Path("conformance/cases"))
        return {x["name"].rpartition("=")[2]: x for x in cases if kind_of(x) == "dtype"}

    return generate


def failed_by(kernel, cases):
    class Backend:
        def call(self, op, arguments):
            return [np.asarray(kernel(**arguments)).astype(arguments["x"].dtype)]

    return [dtype for dtype, case in cases.items() if run_case(case, Backend())]


def test_terms_that_cancel_get_a_tolerance_by_their_size(generate):
    reference = "math.fsum(a * b for a, b in zip(x.tolist(), z.tolist()))"
    cases = generate(reference, [1, 2, 3], [1, 1, -1], "real")
    assert failed_by(lambda x, z: (x * z).sum(), cases) == []
    assert failed_by(lambda x, z: (x * z)[::-1].cumsum()[-1], cases) == []
    assert failed_by(lambda x, z: (x * z).sum() + 1e-3, cases) == ["float32", "float64"]


def test_integer_results_near_the_limit_and_do_not_wrap(generate):
    reference = "[a * b + a for a, b in zip(x.tolist(), z.tolist())]"
    cases = generate(reference, [1, 2], [3, 4], "integers")
    assert failed_by(lambda x, z: x * z + x, cases) == []
    assert failed_by(lambda x, z: (x * z + x).astype(np.int32), cases) == ["int64"]
    assert failed_by(lambda x, z: (x * z + x).astype(np.float64), cases) == ["int64"]


@pytest.mark.parametrize(
    ("reference", "dtype"),
    [
        ("list(range(x, z))", "T"),
        ("sum(1.0 for _ in range(z))", "float32"),
        ("max(n for n in range(1, z) if x % n == z % n == 0)", "T"),
    ],
    ids=["a size", "a count", "a slow reference"],
)
def test_numbers_that_a_reference_counts_up_to_stay_small(generate, monkeypatch, reference, dtype):
    monkeypatch.setattr("mapkit.codegen.replaying._MOST_CPU_SECONDS", 0.2)
    [step] = generate(reference, 4, 6, "integers", dtype)["int64"]["steps"]
    assert json.dumps(step["arguments"]["z"]["tensor"]["data"]) == "[6]"
