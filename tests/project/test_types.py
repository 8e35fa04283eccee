"""mypy accepts the examples as a user's code, and the result types that it infers are true.

The files in result_types/ state types with `assert_type`. mypy checks each statement, and the same
files are run with an `assert_type` that checks the value.
"""

import inspect
import os
import runpy
import shutil
import subprocess
import sys
import types
import typing
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
CASES = Path(__file__).parent / "result_types"
EXAMPLES = [*sorted((ROOT / "examples").glob("*.py")), ROOT / "examples/own_ops/own_ops"]
# Strict, except for what follows from another library's being absent or without type hints.
# No run reads another's cache, so none is written.
CONFIG = """\
[mypy]
strict = True
cache_dir = /dev/null
ignore_missing_imports = True
disallow_subclassing_any = False
disallow_untyped_decorators = False
warn_return_any = False
untyped_calls_exclude = torch, pyarrow

[mypy-{hidden}]
follow_imports = skip
follow_imports_for_stubs = True
"""
LIBRARIES = {"matplotlib", "pandas", "polars", "pyarrow", "ray", "tensorflow", "torch"}


def type_check(folder, paths, visible=()):
    """Check copies of `paths`. Of LIBRARIES, mypy sees only `visible`; the others are Any."""
    hidden = ",".join(f"{name}.*" for name in sorted(LIBRARIES - set(visible)))
    (folder / "mypy.ini").write_text(CONFIG.format(hidden=hidden))
    for path in paths:
        (shutil.copytree if path.is_dir() else shutil.copy)(path, folder / path.name)
    # On PYTHONPATH, mapkit counts as an installed package.
    search = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))
    command = [sys.executable, "-m", "mypy", *(path.name for path in paths)]
    # mypy runs none of mapkit, and the settings of `make sanitize` would only slow it down.
    env = {k: v for k, v in os.environ.items() if k not in ("LD_PRELOAD", "PYTHONMALLOC")}
    finished = subprocess.run(
        command, cwd=folder, env=env | {"PYTHONPATH": search}, capture_output=True, text=True
    )
    assert finished.returncode == 0, finished.stdout + finished.stderr


@pytest.mark.slow
def test_mypy_without_the_optional_libraries(tmp_path):
    type_check(tmp_path, [*EXAMPLES, CASES / "with_numpy.py"])


@pytest.mark.slow
@pytest.mark.needs("torch")
def test_mypy_with_torch_ray_and_polars(tmp_path):
    cases = [CASES / "with_numpy.py", CASES / "with_torch_and_polars.py"]
    type_check(tmp_path, [*EXAMPLES, *cases], visible=["torch", "ray", "polars"])


@pytest.mark.slow
@pytest.mark.needs("pandas-stubs")
@pytest.mark.needs("pyarrow-stubs")
def test_mypy_with_the_stubs_of_pandas_and_pyarrow(tmp_path):
    cases = [CASES / "with_numpy.py", CASES / "with_pandas_and_pyarrow.py"]
    type_check(tmp_path, cases, visible=["pandas", "pyarrow"])


def has_type(value, stated):
    """In a union with Any, the value must have the other type."""
    stated = getattr(stated, "__value__", stated)  # NumPy's NDArray may be a `type` alias
    origin, arguments = typing.get_origin(stated), typing.get_args(stated)
    if origin in (typing.Union, types.UnionType):
        return any(has_type(value, each) for each in arguments if each is not typing.Any)
    if origin in (list, dict, tuple) and isinstance(value, origin):
        return all(
            has_type(x, arguments[-1]) for x in (value.values() if origin is dict else value)
        )
    return stated is typing.Any or isinstance(value, origin or stated)


@pytest.mark.parametrize(
    "name",
    [
        "with_numpy",
        "with_pandas_and_pyarrow",
        pytest.param("with_torch_and_polars", marks=pytest.mark.needs("torch")),
    ],
)
def test_the_stated_types_are_true(name, tmp_path, monkeypatch):
    path, checked = CASES / f"{name}.py", []

    def assert_type(value, stated):
        if isinstance(stated, str):  # a class that is generic only in its stubs
            stated = eval(stated.removesuffix("[Any]"), names)
        assert has_type(value, stated), f"{value!r} is no {stated}"
        checked.append(stated)
        return value

    monkeypatch.setattr(typing, "assert_type", assert_type)
    monkeypatch.chdir(tmp_path)
    names = runpy.run_path(str(path))
    for key, value in names.items():
        is_case = inspect.isfunction(value) and not inspect.signature(value).parameters
        if is_case and not key.startswith("_"):
            value()
    assert len(checked) == path.read_text("utf-8").count("assert_type(")
