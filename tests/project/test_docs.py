"""Every fenced block of the manual is run or checked, and every link leads somewhere."""

import json
import os
import pkgutil
import re
import shlex
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import pytest
from common import run_python
from loaded import CASES, SPEC

from mapkit._cli import main
from mapkit._spec.loader import load_spec
from mapkit.codegen.emit_cases import emit_cases
from mapkit.harness.backends.mapkit import MapkitBackend
from mapkit.harness.runner import run_case

ROOT = Path(__file__).parents[2]
README, DOCS = ROOT / "README.md", ROOT / "docs"
PAGES = [README, ROOT / "CONTRIBUTING.md", *sorted(DOCS.glob("*.md"))]
CHANGELOG = ROOT / "CHANGELOG.md"
TUTORIAL, ARCHITECTURE = DOCS / "adding-an-op.md", DOCS / "architecture.md"
GUIDE, OWN_OPS = DOCS / "tensorflow.md", DOCS / "own-ops.md"
RECIPES = DOCS / "recipes.md"
FENCED = re.compile(r"^[ >]*(`{3,}|~{3,})([^\n]*)\n(.*?)^[ >]*\1$", re.M | re.S)
# Commands that are too slow to run twice, each with the line of .ci/run that stands for it.
RUN_BY_CI = {
    "make demo": "make demo",
    "make docs": "make test-docs",
    "make lint": "make lint",
    "make test": "make test",
    "make test-slow": "make test-slow",
    "pip install .": "venv/bin/python -m pip install --quiet dist/*.whl",
    "mapkit conformance": "venv/bin/mapkit conformance",
    "pytest conformance/": "make test",
    "python -m conformance.differential": "venv/bin/python -m conformance.differential",
    "python -m conformance.keras_ids": "venv/bin/python -m conformance.keras_ids",
}


class Block(NamedTuple):
    kind: str
    text: str


def read(path):
    return path.read_text("utf-8")


def prose(page):
    return FENCED.sub("", read(page))


BLOCKS = {page: [Block(*each[1:]) for each in FENCED.findall(read(page))] for page in PAGES}


def blocks(page, kind):
    return [block.text for block in BLOCKS[page] if block.kind == kind]


def pages_with(kind):
    """Apart from the tutorials, whose blocks only work together."""
    return [page for page in PAGES if blocks(page, kind) and page not in (TUTORIAL, OWN_OPS)]


def each(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


def with_needs(page):
    extras = re.findall(r"^import mapkit\.(torch|ray)$", "".join(blocks(page, "python")), re.M)
    return pytest.param(page, marks=[pytest.mark.needs(extra) for extra in extras])


class Shell:
    """Runs commands in a folder, where `python` is this Python and `mapkit` is the checkout's."""

    def __init__(self, scratch, checkout=None):
        self.folder, tools = scratch / "work", scratch / "bin"
        self.folder.mkdir()
        tools.mkdir()
        # With -P, as with the installed script, the current folder is not searched for modules.
        for name, arguments in [("python", ""), ("mapkit", "-P -m mapkit")]:
            script = f'#!/bin/sh\nexec {shlex.quote(sys.executable)} {arguments} "$@"\n'
            (tools / name).write_text(script)
            (tools / name).chmod(0o755)
        self.environment = os.environ | {
            "PATH": f"{tools}{os.pathsep}{os.environ['PATH']}",
            "PYTHONPATH": str(checkout or self.folder),
        }

    def run(self, line):
        """Gives the output. The status must be 0, unless a comment says `exits with N`."""
        options = {"cwd": self.folder, "env": self.environment, "capture_output": True}
        done = subprocess.run(line, shell=True, text=True, check=False, **options)
        stated = re.search(r"#.*exits with (\d+)", line)
        assert done.returncode == (int(stated[1]) if stated else 0), done.stdout + done.stderr
        return done.stdout


def assert_totals_are_as_quoted(page, outputs):
    for totals in re.findall(r"`(\d+ passed,[^`]*)`", prose(page)):
        assert totals in [line for output in outputs for line in output.splitlines()]


@each(PAGES)
def test_every_block_is_of_a_kind_that_is_checked(page):
    own = {
        "ops.md": "text",
        "backends.md": "text",
        ARCHITECTURE.name: "text",
        "spec.md": "yaml",
        TUTORIAL.name: "yaml",
    }
    known = {"python", "sh", own.get(page.name)} | (set() if page == TUTORIAL else {"json"})
    known = {"python", "sh", "toml", "yaml"} if page == OWN_OPS else known
    assert {block.kind for block in BLOCKS[page]} - known == set()
    assert not re.search("```|~~~", prose(page)), "a fence is not closed, or not on its own line"


@each([with_needs(page) for page in pages_with("python") if page not in (GUIDE, RECIPES)])
def test_python_blocks(page):
    names = {}
    for block in blocks(page, "python"):
        assert "assert " in block, "a block shows its result by asserting it"
        exec(compile(block, page.name, "exec"), names)


def test_the_readmes_first_block_needs_no_extra():
    exec(blocks(README, "python")[0], {})


def recipe(block):
    imported = re.findall(r"^(?:from|import) (\w+)", block, re.M)
    extras = sorted({"duckdb", "jax", "sklearn"}.intersection(imported))
    return pytest.param(block, marks=[pytest.mark.needs(extra) for extra in extras], id=imported[0])


@pytest.mark.parametrize("block", [recipe(block) for block in blocks(RECIPES, "python")])
def test_each_recipe_runs_alone(block):
    """In a new process, since JAX warns at every later fork of one that has used it."""
    assert "assert " in block, "a block shows its result by asserting it"
    run_python(block)


def test_ci_runs_the_blocks_that_need_tensorflow():
    assert all("assert " in block for block in blocks(GUIDE, "python"))
    assert f"-m conformance.porting_guide source/docs/{GUIDE.name}\n" in read(ROOT / ".ci/run")


@pytest.mark.slow
@each(pages_with("sh"))
def test_shell_blocks(page, tmp_path):
    shell, outputs = Shell(tmp_path, ROOT), []
    for number, name in enumerate(re.findall(r"saved\s+as\s+`(\w+\.py)`", prose(page))):
        (shell.folder / name).write_text(blocks(page, "python")[number])
    for line in "".join(blocks(page, "sh")).splitlines():
        if shlex.join(shlex.split(line, comments=True)) not in RUN_BY_CI:
            outputs.append(shell.run(line))
    assert_totals_are_as_quoted(page, outputs)


def test_ci_runs_the_commands_that_are_left_to_it():
    lines = {line.partition(" # ")[0].strip() for line in read(ROOT / ".ci/run").splitlines()}
    assert set(RUN_BY_CI.values()) - lines == set()
    recipe = r"^(test|test-slow):.*\n\t\S+ -m pytest -m (.*) \$\(ON_EVERY_CORE\)$"
    selections = dict(re.findall(recipe, read(ROOT / "Makefile"), re.M))
    assert selections == {"test": '"not slow"', "test-slow": "slow"}, "together they run every test"
    assert re.search(r"^test-docs: docs ", read(ROOT / "Makefile"), re.M)
    pytest_options = tomllib.loads(read(ROOT / "pyproject.toml"))["tool"]["pytest"]["ini_options"]
    assert "conformance" in pytest_options["testpaths"]


@each(pages_with("json"))
def test_json_blocks_are_cases_that_pass(page, tmp_path):
    for block in blocks(page, "json"):
        (tmp_path / "cases.json").write_text(block)
        assert main(["conformance", "--cases", str(tmp_path)]) == 0


def test_the_sample_of_the_spec_gives_cases_that_pass(tmp_path):
    [block] = blocks(DOCS / "spec.md", "yaml")
    shutil.copy(ROOT / "spec/common.yaml", tmp_path)
    (tmp_path / "sparse.yaml").write_text(block)
    files = emit_cases(load_spec(tmp_path), comparison=mock.Mock())
    assert list(files) == ["SparseSliceGrad.json"]
    failures = {
        case["name"]: run_case(case, MapkitBackend())
        for file in files.values()
        for case in json.loads(file)["cases"]
        if "steps" in case
    }
    assert set(failures.values()) == {None}, failures


def test_the_op_reference_shows_the_examples_that_the_suite_runs():
    shown = {
        f"{op.name}/{'model' if name in op.models else 'example'}/{name}": script.strip()
        for op, block in zip(SPEC.canonical_ops, blocks(DOCS / "ops.md", "text"), strict=True)
        for name, script in re.findall(r"^# (\w+)\n(.*?)(?=^# \w+$|\Z)", block, re.M | re.S)
    }
    assert shown == {
        name: getattr(SPEC.ops[op], f"{kind}s")[example].text
        for name in CASES
        for op, kind, example in [name.split("/")]
        if kind in ("example", "model")
    }


def test_the_diagram_has_the_layers_that_lint_enforces():
    [diagram] = blocks(ARCHITECTURE, "text")
    drawn = [line.split("  ")[0].replace(", ", " | ") for line in diagram.splitlines()[2:]]
    contracts = tomllib.loads(read(ROOT / "pyproject.toml"))["tool"]["importlinter"]["contracts"]
    assert [drawn] == [contract["layers"] for contract in contracts if "layers" in contract]


@pytest.mark.slow
def test_following_the_tutorial_adds_an_op(tmp_path):
    shell = Shell(tmp_path)
    for part in ("mapkit", "spec", "conformance", "docs"):
        ignore = shutil.ignore_patterns("__pycache__")
        shutil.copytree(ROOT / part, shell.folder / part, ignore=ignore)
    shutil.copy(ROOT / "pyproject.toml", shell.folder)
    follow(TUTORIAL, shell)


def test_following_the_page_on_own_ops_makes_a_project(tmp_path):
    follow(OWN_OPS, Shell(tmp_path, ROOT))


def follow(page, shell):
    outputs = []
    for kind, text in BLOCKS[page]:
        if kind == "sh":
            outputs += map(shell.run, text.splitlines())
        elif named := re.match(r"# (\S+\.\w+)\n", text):
            (shell.folder / named[1]).parent.mkdir(parents=True, exist_ok=True)
            # Not appended, so that this also passes in the clone of a reader who has followed it.
            (shell.folder / named[1]).write_text(text)
        else:
            assert kind == "python" and "assert " in text
            shell.run(f"python -c {shlex.quote(text)}")
    assert_totals_are_as_quoted(page, outputs)


def links(page):
    text = re.sub(r"(`+).+?\1", "", prose(page))
    targets = re.findall(r"\]\(([^)\s]+)", text) + re.findall(r'(?:src|href)="([^"]+)"', text)
    return [target for target in targets if not re.match(r"[a-z]+:", target)]


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.+)$", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each([*PAGES, CHANGELOG])
def test_links_resolve(page):
    def resolves(link):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        return target.exists() and (not anchor or anchor in anchors(target))

    assert [link for link in links(page) if not resolves(link)] == []


def test_the_readme_lists_every_page():
    listed = re.findall(r"^\| \[[^]]+\]\(([^)]+)\) \|", read(README), re.M)
    assert sorted(ROOT / path for path in listed) == sorted([CHANGELOG, *PAGES[1:]])


def test_the_reference_lists_every_module():
    listed = re.findall(r"^\| `mapkit\.(\w+)` \|", read(DOCS / "reference.md"), re.M)
    found = {each.name for each in pkgutil.iter_modules([ROOT / "mapkit"]) if each.name[0] != "_"}
    assert sorted(listed) == sorted(found - {"codegen", "generated", "raw_ops"})
