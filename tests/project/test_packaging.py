"""A checkout that is not built says how to build it. .ci/platforms tries the wheels."""

import shutil
import subprocess
import sys
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path

import pytest

import mapkit

ROOT = Path(__file__).parents[2]
SOURCES = ROOT / "pyx/mapkit/_native"
MODULES = [str(each.relative_to(SOURCES).with_suffix("")) for each in SOURCES.rglob("*.pyx")]
# The files are empty: nothing may be loaded before the build is found wanting.
BUILDS = {
    "unbuilt": [],
    "for another Python": [f"{name}.cpython-310-x86_64-linux-gnu.so" for name in MODULES],
    "partly built": [name + EXTENSION_SUFFIXES[0] for name in MODULES if name != "text/textfile"],
}


@pytest.fixture(scope="module", params=BUILDS)
def checkout(request, tmp_path_factory):
    root = tmp_path_factory.mktemp("checkout")
    for folder in ("mapkit", "pyx", "spec", "conformance", "docs"):
        shutil.copytree(ROOT / folder, root / folder, ignore=shutil.ignore_patterns("*.so"))
    shutil.copy(ROOT / "pyproject.toml", root)
    for name in BUILDS[request.param]:
        (root / "mapkit/_native" / name).touch()
    return root


def run(checkout, *arguments):
    command = [sys.executable, *arguments]
    return subprocess.run(command, cwd=checkout, capture_output=True, text=True, check=False)


@pytest.mark.parametrize("code", ["import mapkit; mapkit.constant(1)", "import mapkit.lookup"])
def test_importing_says_how_to_build(checkout, code):
    error = run(checkout, "-c", code).stderr.splitlines()[-1]
    assert error.startswith(f"ImportError: the mapkit in {checkout} is not built for Python 3.")
    assert "`make build`" in error


@pytest.mark.parametrize("checkout", ["partly built"], indirect=True)
def test_a_partial_build_names_what_it_lacks(checkout):
    assert "(it lacks text.textfile)" in run(checkout, "-c", "import mapkit.lookup").stderr


@pytest.mark.parametrize("checkout", ["unbuilt"], indirect=True)
@pytest.mark.parametrize("flags", [[], ["-E", "-S"]], ids=["with NumPy", "without"])
def test_the_command_says_how_to_build_without_a_traceback(checkout, flags):
    result = run(checkout, *flags, "-m", "mapkit", "conformance")
    assert result.returncode != 0
    first, *rest = result.stderr.splitlines()
    assert first.startswith("mapkit: ")
    assert "`make build`" in first
    assert len(rest) <= 1


@pytest.mark.slow
@pytest.mark.parametrize("checkout", ["unbuilt"], indirect=True)
def test_generating_needs_no_build(checkout):
    generated = checkout / "mapkit/generated/sparse.py"
    generated.unlink()
    assert run(checkout, "-m", "mapkit", "generate").returncode == 0
    assert generated.exists()


@pytest.mark.parametrize("checkout", ["unbuilt"], indirect=True)
def test_the_version_needs_no_build(checkout):
    assert run(checkout, "-m", "mapkit", "--version").stdout == f"mapkit {mapkit.__version__}\n"
