"""The differential test's programs, and that it can fail. None of this needs TensorFlow."""

import json
import re
import subprocess
import sys
from pathlib import Path
from unittest import mock

import pytest
from loaded import SPEC

from conformance.differential.__main__ import main
from conformance.differential.generator import Generator
from conformance.differential.known import KnownDifferences
from conformance.differential.tally import Tally
from mapkit._base.paths import ProjectPaths
from mapkit.codegen.marks import Comparison
from mapkit.errors import InternalError
from mapkit.harness.backends.mapkit import MapkitBackend
from mapkit.harness.backends.reference import ReferenceBackend
from mapkit.harness.cases import FORMAT_VERSION, load_cases
from mapkit.harness.runner import run_case

with mock.patch("conformance.differential.generator.load_spec", return_value=SPEC):
    GENERATOR = Generator()

TAMPERED = """
from mapkit import errors
from mapkit.harness.backends.mapkit import MapkitBackend

class Result(MapkitBackend):
    def call(self, op, arguments):
        outputs = super().call(op, arguments)
        return [outputs[0] + 1] if op == "LookupTableSizeV2" else outputs

class Error(MapkitBackend):
    def call(self, op, arguments):
        try:
            return super().call(op, arguments)
        except errors.FailedPreconditionError:
            raise errors.InternalError from None

class Gradient(MapkitBackend):
    def gradient(self, program, sources, weights):
        return super().gradient(program, sources, [-weight for weight in weights])

class Lacking(MapkitBackend):
    def supports(self, op):
        return op != "TensorMapSize"
"""


@pytest.fixture(autouse=True)
def spec_read_once(monkeypatch):
    monkeypatch.setattr("conformance.differential.__main__.Generator", lambda: GENERATOR)
    monkeypatch.setattr("mapkit.harness.backends.reference.load_spec", lambda *_: SPEC)


@pytest.fixture(scope="module")
def programs():
    return [GENERATOR.generate(seed) for seed in range(200)]


@pytest.mark.slow
def test_a_seed_gives_the_same_program_in_another_process(programs):
    script = (
        "import json; from conformance.differential.generator import Generator; g = Generator();"
        "print(json.dumps([g.generate(seed).case for seed in range(29, 9, -1)]))"
    )
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=Path(__file__).parents[2])
    assert json.loads(printed)[::-1] == [each.case for each in programs[10:30]]
    assert len({json.dumps(each.case["steps"]) for each in programs}) == len(programs)


def test_programs_reach_every_op_and_are_valid_and_invalid(programs):
    tally = Tally()
    for each in programs:
        tally.add(each)
    assert set(tally.steps - tally.errors) == GENERATOR.comparison.ops
    assert 0.15 < tally.errors.total() / tally.steps.total() < 0.5
    assert tally.left_out.total() < 0.25 * tally.steps.total()
    assert tally.with_gradients > 10


def test_programs_are_ordinary_cases(programs, tmp_path):
    cases = [each.case for each in programs]
    document = {"format": FORMAT_VERSION, "cases": cases}
    (tmp_path / "random.json").write_text(json.dumps(document))
    assert load_cases(tmp_path) == cases


@pytest.mark.parametrize("make_backend", [MapkitBackend, ReferenceBackend])
def test_mapkit_and_the_reference_agree(programs, make_backend):
    backend = make_backend()
    for each in programs:
        assert run_case(each.case, backend, "none") is None, each.case["name"]


def test_agreement_exits_with_0(capsys):
    assert main(["--backend", "reference", "--programs", "10"]) == 0
    assert capsys.readouterr().out.endswith("\n0 new disagreements\n")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("tampering", "failure"),
    [
        ("Result", r"other_result: step \d+, LookupTableSizeV2"),
        ("Error", "other_error"),
        ("Gradient", r"other_result: step \d+, \w+, gradient of"),
        ("Lacking", "lacks"),
    ],
)
def test_a_tampered_backend_is_caught(tampering, failure, tmp_path, monkeypatch, capsys):
    (tmp_path / "tampered.py").write_text(TAMPERED)
    monkeypatch.syspath_prepend(tmp_path)
    backend = ["--backend", f"tampered:{tampering}"]
    assert main([*backend, "--programs", "40"]) == 1
    printed = capsys.readouterr().out
    report = re.match(rf"(--seed \d+ --programs 1): {failure}.*?backend\..*?\n\n", printed, re.S)
    assert ("backend.gradient(" if tampering == "Gradient" else "step1 = backend.call(") in report[
        0
    ]
    if tampering == "Result":
        assert main([*backend, *report[1].split()]) == 1
        assert capsys.readouterr().out.startswith(report[0])


def test_a_fault_in_mapkit_itself_is_caught(monkeypatch, capsys):
    def refuse(self, op, arguments):
        raise InternalError("no")

    monkeypatch.setattr(MapkitBackend, "call", refuse)
    assert main(["--backend", "reference", "--seed", "3", "--programs", "1"]) == 1
    assert re.match("--seed 3 .*mapkit and the reference", capsys.readouterr().out, re.S)


def test_a_predicate_needs_its_difference_in_the_spec():
    comparison = Comparison(ProjectPaths.of_this_package().spec)
    comparison.differences = [each for each in comparison.differences if each.name != "scatter_gap"]
    with pytest.raises(LookupError, match="does not list scatter_gap"):
        KnownDifferences(comparison)
