"""Feeds a target its inputs, each a folder of files, and keeps those that fail."""

import importlib
import shutil
import signal
import traceback
import warnings
from contextlib import AbstractContextManager
from pathlib import Path
from random import Random
from typing import Protocol, cast

from mapkit._base.cpu_time import cpu_time_limit

TARGETS = (
    "text",
    "vectors",
    "json_keys",
    "saved",
    "deltas",
    "spec",
    "cases",
    "answers",
    "keras_files",
)
_CPU_SECONDS = 5  # for one input; inputs are small, so only a hang or a rescan takes so long


class Target(Protocol):
    def make(self, random: Random) -> dict[str, bytes]:
        """The files of one input, by name."""

    def check(self, folder: Path) -> str:
        """Check one input, and return a word for the outcome. Any exception is a fault."""


class Hang(BaseException):
    """An input took too long. Not an Exception, since the code under test may catch those."""


def target_called(name: str) -> Target:
    return cast(Target, importlib.import_module(f"{__package__}.{name}"))


def try_input(name: str, seed: int, iteration: int, parent: Path) -> str:
    """Make and check one input. Its folder is kept if the check fails or crashes."""
    target, folder = target_called(name), folder_of(name, seed, iteration, parent)
    files = target.make(Random(f"{seed}/{iteration}"))
    folder.mkdir()
    for file, content in files.items():
        (folder / file).write_bytes(content)
    try:
        outcome = check(target, folder)
    except (Exception, Hang) as error:
        error.add_note(f"Seed {seed}, iteration {iteration}: the input is in {folder}")
        raise
    shutil.rmtree(folder)
    return outcome


def folder_of(name: str, seed: int, iteration: int, parent: Path) -> Path:
    return parent / f"{name}-seed-{seed}-iteration-{iteration}"


def check(target: Target, folder: Path) -> str:
    with warnings.catch_warnings(record=True) as caught, _time_limit():
        warnings.simplefilter("always")  # raised as errors, warnings could pass for refusals
        outcome = target.check(folder)
    if caught:
        warning = caught[0]
        raise AssertionError(f"{warning.filename}:{warning.lineno} warns: {warning.message}")
    return outcome


def is_readable(error: Exception) -> bool:
    """Whether an error's message is printable, and short enough for a terminal."""
    return len(str(error)) < 10_000 and str(error).replace("\n", "").isprintable()


def kind_of(error: BaseException) -> tuple[object, ...]:
    """A signature of the error, so that each kind of fault is reported once."""
    frames = traceback.extract_tb(error.__traceback__)[-2:]
    return type(error), str(error)[:20], *((each.filename, each.lineno) for each in frames)


def _time_limit() -> AbstractContextManager[None]:
    hang = Hang(f"no result after {_CPU_SECONDS} s of processor time")
    return cpu_time_limit(_CPU_SECONDS, hang, signal.ITIMER_PROF)
