"""A few seeded inputs of each fuzz target. `python -m fuzz TARGET` runs as many as you like."""

import subprocess
import sys
import warnings
from pathlib import Path
from random import Random

import pytest

from fuzz import driver
from mapkit._saving import file_format
from mapkit._spec import document
from mapkit._text import lines
from mapkit.harness import validation

INPUTS = {"text": 200, "vectors": 200, "json_keys": 200, "saved": 50, "spec": 8, "cases": 200}
INPUTS |= {"deltas": 100, "keras_files": 200, "answers": 200}


def outcomes(target, folder):
    return {driver.try_input(target, 0, iteration, folder) for iteration in range(INPUTS[target])}


@pytest.mark.parametrize(
    ("target", "reached"),
    [
        ("text", {"loaded", "refused"}),
        ("vectors", {"loaded", "refused"}),
        ("json_keys", {"loaded", "refused"}),
        ("saved", {"loaded", "refused", "only mapped", "checkpoint loaded", "checkpoint refused"}),
        ("deltas", {"applied", "refused"}),
        ("keras_files", {"loaded", "refused"}),
        ("answers", {"read", "refused"}),
        ("spec", {"generated", "refused"}),
        ("cases", {"passed", "failed", "refused"}),
    ],
)
def test_seeded_inputs_find_no_fault(tmp_path, target, reached):
    assert outcomes(target, tmp_path) == reached
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("target", "owner", "name", "bug"),
    [
        ("text", lines, "_with_lf_ends", lambda path, texts, is_lenient: texts),
        ("saved", file_format.MappedFile, "verified_state", lambda self: 1 / 0),
        ("spec", document.Node, "error", lambda self, cause: ValueError(cause)),
        ("cases", validation, "check_tensor", lambda tensor, field: None),
    ],
)
def test_a_planted_bug_is_found_and_its_input_kept(tmp_path, monkeypatch, target, owner, name, bug):
    monkeypatch.setattr(owner, name, bug)
    with pytest.raises(Exception, match=r"Seed 0, iteration \d+: the input is in"):
        outcomes(target, tmp_path)
    (kept,) = tmp_path.iterdir()
    monkeypatch.undo()
    assert driver.check(driver.target_called(target), kept)


def test_a_warning_and_a_hang_are_faults(tmp_path, monkeypatch):
    class Warns:
        def check(folder):
            warnings.warn("beware", stacklevel=1)

    class Spins:
        def check(folder):
            while True:
                pass

    with pytest.raises(AssertionError, match="beware"):
        driver.check(Warns, tmp_path)
    monkeypatch.setattr(driver, "_CPU_SECONDS", 0.01)
    with pytest.raises(driver.Hang):
        driver.check(Spins, tmp_path)


@pytest.mark.parametrize("target", ["text", "spec", "cases"])  # a saved index has random seeds
def test_a_seed_gives_the_same_input(target):
    make = driver.target_called(target).make
    assert make(Random(1)) == make(Random(1)) != make(Random(2))


def test_the_command():
    command = [sys.executable, "-m", "fuzz", "saved", "--seconds", "0.1"]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert ", 0 faults" in done.stdout
