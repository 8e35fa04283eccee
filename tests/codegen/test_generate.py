"""`mapkit generate`, run on a copy of the checkout."""

import functools
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from mapkit._base.paths import ProjectPaths
from mapkit._cli import main
from mapkit.codegen.generate import apply_changes, plan_changes

ROOT = Path(__file__).parents[2]
TWICE = "{name: Other, optional: [size, size]}"


def copy_checkout(to, *left_out):
    ignore = shutil.ignore_patterns("__pycache__", *left_out)
    for part in ("mapkit", "spec", "conformance", "docs"):
        shutil.copytree(ROOT / part, to / part, ignore=ignore)
    shutil.copy(ROOT / "pyproject.toml", to)


@pytest.fixture
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def checkout(empty_folder):
    """For faults in sparse.yaml. It needs table_creation.yaml; other families only take time."""
    copy_checkout(empty_folder, "*.so")
    for path in (empty_folder / "spec").glob("*.yaml"):
        if path.stem not in ("common", "tensorflow", "sparse", "table_creation"):
            path.unlink()
    return empty_folder


def run(*arguments):
    command = [sys.executable, "-m", "mapkit", *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def edit(path, old, new):
    """Replace the first `old`, and give the line on which it began."""
    text = path.read_text()
    path.write_text(text.replace(old, new, 1))
    return text[: text.index(old)].count("\n") + 1


def snapshot(root):
    files = (path for path in root.rglob("*") if path.is_file() and path.suffix != ".pyc")
    return {path: path.read_bytes() for path in files}


def test_committed_files_match_the_spec():
    assert plan_changes(ProjectPaths.of_checkout(ROOT)) == {}


@pytest.mark.slow
def test_a_message_reaches_the_error_the_case_and_the_docs(empty_folder, monkeypatch, capsys):
    copy_checkout(checkout := empty_folder)
    text = 'Ranks \\"differ\\" {{é}} \\\\n |'  # quotes, braces and escapes must stay text
    edit(checkout / "spec/sparse.yaml", "The input and output should have the same ndims", text)
    # The check changes nothing, so its plan serves both commands.
    monkeypatch.setattr("mapkit.codegen.generate.plan_changes", functools.cache(plan_changes))
    before = snapshot(checkout)
    assert main(["generate", "--check"]) == 1
    assert snapshot(checkout) == before
    capsys.readouterr()
    assert main(["generate"]) == 0
    assert capsys.readouterr().out.splitlines()[:-1] == [
        "wrote conformance/cases/SparseSliceGrad.json",
        "wrote conformance/cases/generated.txt",  # it has the spec's digest
        "wrote docs/ops.md",
        "wrote mapkit/generated/sparse.py",
    ]
    call = "import mapkit; mapkit.raw_ops.SparseSliceGrad([1.0], [[0]], [0], [[0, 0]])"
    failed = subprocess.run([sys.executable, "-c", call], capture_output=True, text=True)
    assert failed.stderr.endswith('Ranks "differ" {é} \\n |: got: 1 and 2\n')
    assert 'Ranks "differ" {é} \\n \\|' in (checkout / "docs/ops.md").read_text()
    assert run("conformance", "--op", "Sparse*").returncode == 0


COMMANDS = ["generate", "generate --check", "ops", "conformance --op TensorMapSize"]


@pytest.mark.parametrize("command", COMMANDS[2:])
def test_running_the_suite_beside_another_spec_says_which_is_used(empty_folder, capsys, command):
    (empty_folder / "spec").mkdir()
    (empty_folder / "spec/openapi.yaml").write_text("openapi: 3.1.0")
    assert main(command.split()) == 0
    assert f"Using the spec in {ProjectPaths.of_this_package().spec}\n" in "".join(
        capsys.readouterr()
    )


@pytest.mark.parametrize("command", COMMANDS[:2])
@pytest.mark.parametrize("folder", [".", "spec", "src/deep"])
def test_a_spec_outside_a_checkout_is_refused(empty_folder, monkeypatch, capsys, command, folder):
    for name in ("spec", "src/deep"):
        (empty_folder / name).mkdir(parents=True)
    (empty_folder / "spec/mine.yaml").write_text("- op: Mine")
    monkeypatch.chdir(folder)
    assert main(command.split()) == 2
    printed = capsys.readouterr()
    assert not printed.out
    assert f"{empty_folder / 'spec'} is not in a checkout" in printed.err
    assert "[tool.mapkit]" in printed.err


@pytest.mark.parametrize("command", COMMANDS)
def test_a_spec_folder_without_yaml_is_passed_over(empty_folder, monkeypatch, capsys, command):
    monkeypatch.setattr("mapkit.codegen.generate.plan_changes", lambda layout: {})
    (empty_folder / "spec").mkdir()
    (empty_folder / "spec/user_spec.rb").touch()
    assert main(command.split()) == 0
    assert f"Using the spec in {ProjectPaths.of_this_package().spec}\n" in "".join(
        capsys.readouterr()
    )


def test_every_command_uses_the_checkout_that_it_is_in(checkout, monkeypatch, capsys):
    monkeypatch.chdir("docs")
    assert main(["ops", "TensorMapSize"]) == 2  # this checkout has no maps.yaml
    assert f"Using the spec in {checkout / 'spec'}" in capsys.readouterr().err
    for path in (checkout / "conformance/cases").glob("Tensor*.json"):
        path.unlink()
    assert main(["conformance", "--op", "TensorMapSize"]) == 1  # its cases are of another spec
    assert f"the cases in {checkout / 'conformance/cases'} are out" in capsys.readouterr().err


@pytest.mark.slow
def test_runs_unbuilt_and_repairs_broken_and_stray_files(empty_folder):
    copy_checkout(checkout := empty_folder, "*.so")
    committed = snapshot(checkout)
    edit(checkout / "mapkit/generated/sparse.py", "def SparseSlice(", "broken(")
    edit(checkout / "conformance/cases/generated.txt", "\n", "\nGone.json\n")
    (checkout / "conformance/cases/Gone.json").write_text("{}")
    assert run("generate").returncode == 0
    assert snapshot(checkout) == committed
    assert "make build" in run("conformance").stderr


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("  summary: >-", "  sumary: >-", "unknown key 'sumary'"),
        ("    values_rank:", "    indices_rank:", "repeated key 'indices_rank'"),
        ("rank(indices) == 2", "rank(indexes) == 2", "unknown name 'indexes'"),
        ("rank(indices) == 2", "rang(indices) == 2", "unknown helper 'rang'"),
        ("rank(indices) == 2", "rang(indices) == 2", "expected one of rank, "),
        ("rank(indices) == 2", "rank(indices, 0) == 2", "rank takes 1 arguments"),
        ("rank(indices) == 2", "not rank(indices) == 2", "Not is not allowed"),
        ("rank(indices) == 2", "indices.ndim == 2", "Attribute is not allowed"),
        ("rank(indices) == 2", "rank(indices) ==", "cannot parse"),
        ("is rank {lhs}", "is rank {left}", "unknown name 'left'"),
        ("is rank {lhs}", "is rank {lhs", "bad message"),
        ("Num elements:{total}", "Num elements:{lhs}", "unknown name 'lhs'"),
        ("== dim(start, 0)", '== dim(start, "a")', "fails: '>=' not supported"),
        ("output_values: {", "_values: {", "'_values' is not a valid name"),
        ("gradient: [values]", "gradient: [weights]", "unknown input 'weights'"),
        ("raises: InternalError", "raises: Oops", "unknown error 'Oops'"),
        ("allowed: plain", "allowed: fancy", "unknown dtype set 'fancy'"),
        ("allowed: plain", "allowed: numbers", "expected one of number, "),
        ("{indices: int64,", "{indices: int65,", "unknown dtype 'int65'"),
        ("- op: SparseSliceGrad", "- op: SparseSlice", "repeated op 'SparseSlice'"),
        ("violate: shape=3", "violate: shape=[3, 3]", "should break 'shape_rank'"),
        ("violate: shape=3", "violate: start=3", "breaks 'start_rank', not 'shape_rank'"),
        ("violate: shape=3", "violate: form=3", "no argument 'form'"),
        ("violate: shape=3", "violate: shape=[3", "cannot parse"),
        ("== [0, 7, 0, 8]", "== [0, 7, 8, 0]", "the reference gives [[0.0, 7.0, 0.0, 8.0]]"),
        ("T([7, 8])", "open('x')", "unknown op 'open'"),
        ("  gradient: [values]", "  gradient: a: b", "not valid YAML"),
        ("  gradient: [values]", f"  aliases: [{TWICE}]\n  gradient: [values]", "listed twice"),
        ("    T: {", "    x: {type: float, default: .inf}\n    T: {", "a default must be finite"),
        ("allowed: plain", "allowed: !!bool plain", "cannot read this value"),
        ("allowed: plain", 'allowed: "\\ud800"', "a surrogate is no character"),
        ("violate: shape=3", 'violate: shape="\\d"', "invalid escape sequence"),
        ("violate: shape=3", 'violate: shape=path("a/b")', "shape.file must be a bare name"),
        ("T([7, 8])", "T([7, 1e99])", "overflow encountered"),
    ],
)
def test_a_bad_spec_is_refused_with_file_line_and_cause(checkout, capsys, old, new, cause):
    line = edit(checkout / "spec/sparse.yaml", old, new)
    before = snapshot(checkout)
    assert main(["generate"]) == 1
    error = capsys.readouterr().err
    assert f"sparse.yaml:{line}: " in error
    assert cause in error
    assert snapshot(checkout) == before


def test_a_constraint_needs_a_violating_case(checkout, capsys):
    line = edit(checkout / "spec/sparse.yaml", "      violate: shape=3\n", "")
    assert main(["generate"]) == 1
    assert f"yaml:{line - 2}: constraint 'shape_rank' has no violating" in capsys.readouterr().err


@pytest.mark.parametrize("name", ["my-ops.yaml", "raw_ops.yaml", "sparse.yml"])
def test_a_spec_file_is_named_like_a_module(checkout, capsys, name):
    (checkout / "spec/sparse.yaml").rename(checkout / "spec" / name)
    assert main(["generate"]) == 1
    assert f"{name}:1: name a spec file like a module" in capsys.readouterr().err


@pytest.mark.parametrize("folder", ["_kernels", "_autodiff/op_rules"])
def test_an_op_needs_its_functions(checkout, capsys, folder):
    (checkout / "mapkit" / folder / "sparse.py").unlink()
    assert main(["generate"]) == 1
    assert "sparse.yaml:1: SparseSlice needs a function sparse_slice" in capsys.readouterr().err


def test_a_constraint_cannot_take_the_name_of_an_implied_one(checkout, capsys):
    edit(checkout / "spec/sparse.yaml", "    shape_rank:", "    T_allowed:")
    assert main(["generate"]) == 1
    assert "implies a constraint named 'T_allowed'" in capsys.readouterr().err


def test_an_output_rule_must_agree_with_the_reference(checkout, capsys):
    edit(checkout / "spec/sparse.yaml", "[dim(input_indices, 0)]", "[dim(input_indices, 1)]")
    assert main(["generate"]) == 1
    assert "the rules for val_grad give" in capsys.readouterr().err


def test_a_failed_write_changes_nothing(tmp_path):
    (tmp_path / "first").write_text("old")
    before = snapshot(tmp_path)
    with pytest.raises(OSError, match="first"):
        apply_changes({tmp_path / "first": b"new", tmp_path / "first" / "second": b"new"})
    assert snapshot(tmp_path) == before
