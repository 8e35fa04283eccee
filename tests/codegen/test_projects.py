"""A project of someone's own ops, starting from a copy of examples/own_ops."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from mapkit._base.paths import MAPKIT, ProjectPaths
from mapkit._cli import main

ROOT = Path(__file__).parents[2]
TABLE = '[tool.mapkit]\npackage = "own_ops"\n'


@pytest.fixture
def project(tmp_path, monkeypatch):
    ignore = shutil.ignore_patterns("__pycache__")
    shutil.copytree(ROOT / "examples/own_ops", tmp_path / "project", ignore=ignore)
    monkeypatch.chdir(tmp_path / "project")
    return tmp_path / "project"


def python(*arguments, status=0):
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    command = [sys.executable, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, env=environment, check=False)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout + done.stderr


def mapkit(*arguments, status=0):
    return python("-P", "-m", "mapkit", *arguments, status=status)


def snapshot(root):
    files = (path for path in root.rglob("*") if path.is_file() and path.suffix != ".pyc")
    return {path: path.read_bytes() for path in files}


def test_the_checkout_is_a_project_with_the_wheels_modules():
    assert ProjectPaths.of_checkout(ROOT).modules == MAPKIT


def test_the_example_is_up_to_date_and_passes_from_elsewhere(project, monkeypatch):
    monkeypatch.chdir(project.parent)
    mapkit("generate", "--check", "--project", "project")
    assert " 0 failed, 0 skipped" in mapkit("conformance", "--project", "project")
    assert " 0 failed" in mapkit("conformance", "--project", "project", "--backend", "reference")
    assert "CountIds(ids, size)" in mapkit("ops", "--project", "project")


def test_generating_from_nothing_inside_the_project(project, monkeypatch):
    committed = snapshot(project)
    for folder in ("own_ops/generated", "conformance", "docs"):
        shutil.rmtree(folder)
    monkeypatch.chdir("own_ops/kernels")
    assert "run `mapkit generate` first" in mapkit("conformance", status=1)
    assert main(["generate"]) == 0
    assert snapshot(project) == committed


def test_a_package_under_src_and_a_backend_that_compiles(project, monkeypatch):
    Path("src").mkdir()
    Path("own_ops").rename("src/own_ops")
    Path("pyproject.toml").write_text(TABLE.replace("own_ops", "src/own_ops"))
    Path("src/own_ops/runtime.py").write_text(
        "import own_ops\n"
        "class Runtime:\n"
        "    def supports(self, op): return op == 'CountIds'\n"
        "    def run(self, program):\n"
        "        assert not program.inputs\n"
        "        return [own_ops.CountIds(**program.steps[0].arguments).numpy()]\n"
    )
    monkeypatch.chdir(project.parent)
    mapkit("generate", "--check", "--project", project)
    (project / "spec/common.yaml").write_text("constant_inputs: [ids]")
    mapkit("generate", "--project", project)
    backend = "--backend", "own_ops.runtime:Runtime", "--kind", "example"
    assert "2 passed, 0 failed" in mapkit("conformance", "--project", project, *backend)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[tool.mapkit", "not valid TOML"),
        ("[tool.other]", "there is no [tool.mapkit] table"),
        ("tool = 1", "there is no [tool.mapkit] table"),
        ("[tool.mapkit]", "needs the folder of your package"),
        (TABLE + 'kernel = "k"', "unknown key 'kernel' in [tool.mapkit]; expected one of kernels"),
        (TABLE + 'spec = ["spec"]', "spec must be a folder"),
        (TABLE + 'spec = "specs"', "there is no folder"),
        (TABLE + 'docs = "README.md"', "there is no folder"),
        (TABLE + 'cases = "../cases"', "must be a folder inside the project"),
        (TABLE + 'cases = "link/cases"', "must be a folder inside the project"),
        (TABLE + 'generated = "out"', "must be a folder inside the package"),
        (TABLE + 'generated = "own_ops/kernels"', "must be different folders"),
        (TABLE + 'generated = "own_ops/a-b"', "'a-b' is not a module's name"),
    ],
)
def test_a_bad_table_is_refused(project, capsys, text, cause):
    Path("link").symlink_to(project.parent)
    Path("pyproject.toml").write_text(text)
    for command in ("generate", "ops", "conformance"):
        assert main([command, "--project", "."]) == 2
        assert cause in capsys.readouterr().err


def test_only_a_file_that_names_mapkit_must_be_valid(project, capsys):
    Path("pyproject.toml").write_text("[broken")
    assert main(["ops", "TensorMapSize"]) == 0
    for encoding, text in [("utf-8", TABLE + "[broken"), ("utf-16", TABLE)]:
        Path("pyproject.toml").write_text(text, encoding)
        assert main(["ops"]) == 2
        assert "not valid TOML in UTF-8" in capsys.readouterr().err
    Path("pyproject.toml").write_text(TABLE, "utf-8-sig", newline="\r\n")
    assert main(["ops", "CountIds"]) == 0


@pytest.mark.parametrize(
    "name", ["own_ops/generated/__init__.py", "docs/ops.md", "conformance/cases/generated.txt"]
)
def test_a_hand_written_file_is_not_replaced(project, capsys, name):
    Path(name).write_text("mine")
    before = snapshot(project)
    assert main(["generate"]) == 2
    assert f"did not write {project / name}" in capsys.readouterr().err
    assert snapshot(project) == before


def test_only_generated_files_are_removed(project):
    mine = [Path("own_ops/generated/mine.py"), Path("conformance/cases/Mine.json")]
    for path in mine:
        path.write_text("{}")
    spec = Path("spec/sequences.yaml")
    spec.write_text("- op: CountIds" + spec.read_text().partition("- op: CountIds")[2])
    assert main(["generate"]) == 0
    assert all(path.read_text() == "{}" for path in mine)
    assert not list(project.rglob("RunningTotal*")) + list(project.rglob("dtype_sets.py"))


def test_case_files_that_were_split_by_format_become_one(project):
    committed, folder = snapshot(project), Path("conformance/cases")
    *others, last = json.loads((folder / "CountIds.json").read_bytes())["cases"]
    (folder / "CountIds.json").write_text(json.dumps({"format": 1, "cases": others}))
    (folder / "CountIds.format4.json").write_text(json.dumps({"format": 4, "cases": [last]}))
    with (folder / "generated.txt").open("a") as listing:
        listing.write("CountIds.format4.json\n")
    mine = project / folder / "Mine.format4.json"
    mine.write_text("{}")
    assert main(["generate", "--check"]) == 1
    assert main(["generate"]) == 0
    assert snapshot(project) == committed | {mine: b"{}"}


# The first op has the name of one of mapkit's, and gives its own inputs back.
SPEC = """
- op: SparseSlice
  summary: Raises no errors. Gives its inputs back.
  inputs: {x: T, rest: [T]}
  attrs: {T: {type: dtype, allowed: plain}}
  outputs:
    same: {dtype: T, shape: shape(x)}
    others: {dtype: T, shape: shape(x), count: length(rest)}
  gradient: [x, rest]
  examples: {one: "SparseSlice(T([1]), [T([2])]) == ([1], [[2]])"}
- op: Exp
  summary: Not linear.
  inputs: {x: T}
  attrs: {T: {type: dtype, allowed: mine}}
  outputs: {y: {dtype: T, shape: shape(x)}}
  gradient: [x]
  examples: {one: Exp(T(1))}
"""
CODE = "import numpy as np\ndef sparse_slice(x, rest): return x, rest\nexp = np.exp\n"
RULES = """
def sparse_slice(result, x, rest): return lambda same, *others: (same, others)
def exp(result, x): return lambda gradient: gradient * result
"""
USE = """
import mapkit as mk, numpy as np, pytest
from own_ops.generated.raw_ops import Exp, RunningTotal, SparseSlice
from own_ops.kernels import more

array = np.ones(2)
same, [other] = SparseSlice(array, [array])
array[:] = 7
assert same.numpy().tolist() == other.numpy().tolist() == [1, 1]
assert mk.eval_shape(RunningTotal, mk.TensorSpec([5], mk.float32)).shape == (5,)

x = mk.constant([0.0, 0.0])
with mk.GradientTape() as outer:
    outer.watch(x)
    with mk.GradientTape() as inner:
        inner.watch(x)
        theirs = mk.raw_ops.SparseSlice([[0], [1]], x, [2], [0], [2]).output_values
        y = RunningTotal(Exp(SparseSlice(theirs, [x]).same))
    slope = inner.gradient(y, x)
assert slope.numpy().tolist() == outer.gradient(slope, x).numpy().tolist() == [2, 1]

for more.exp, cause in [
    (lambda x: x.astype(np.float64), "gave y as double of shape"),
    (lambda x: x[:1], r"but the spec has float of shape \\[2\\]"),
    (lambda x: None, "gave 0 outputs, not 1"),
    (lambda x: object(), "gave y as <object"),
]:
    with pytest.raises(mk.errors.InternalError, match=cause):
        Exp(x)
more.exp = lambda x: np.exp(x, out=x)
with pytest.raises(ValueError, match="read-only"):
    Exp(np.ones(2, np.float32))
"""


def test_kernels_and_rules_are_hard_to_get_wrong(project):
    Path("spec/common.yaml").write_text("dtype_sets: {mine: [real]}")
    Path("spec/more.yaml").write_text(SPEC)
    for folder, text in {"kernels": CODE, "reference": CODE, "gradients": RULES}.items():
        Path("own_ops", folder, "more.py").write_text(text)
    assert "no gradient case" not in mapkit("generate")
    assert "Exp/gradient/one" in Path("conformance/cases/Exp.json").read_text()
    assert " 0 failed" in mapkit("conformance")
    python("-c", USE)
    if ruff := shutil.which("ruff"):
        for command in (["check"], ["format", "--check"]):
            subprocess.run([ruff, *command, "--no-cache", "own_ops/generated"], check=True)
