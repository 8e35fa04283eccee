"""What several test files use."""

import os
import subprocess
import sys
import textwrap

import numpy as np
import pytest

import mapkit as mk
from mapkit._embedding.interface import contents_of

IS_SANITIZED = "libasan" in os.environ.get("LD_PRELOAD", "")

needs_a_memory_cap = pytest.mark.skipif(
    IS_SANITIZED or sys.platform != "linux",
    reason="needs Linux's limit on address space, which the sanitizer cannot live with",
)
both_key_dtypes = pytest.mark.parametrize("key_dtype", [mk.int64, str], ids=["int64", "str"])
both_modes = pytest.mark.parametrize("mmap", [False, True], ids=["read", "mapped"])


def run_python(script, *arguments):
    """What the script prints in a new process, where it must neither fail nor warn."""
    command = [sys.executable, "-W", "error", "-c", textwrap.dedent(script), *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def entries(table):
    return [part.tolist() for part in table.export()]


def column(key_dtype, numbers):
    """A key for each number. Strings are of several lengths."""
    return [f"{n}é" * (1 + n % 5) if key_dtype is str else int(n) for n in numbers]


def whole_state(embedding):
    state = contents_of(embedding)
    arrays = {name: (array.shape, array.tobytes()) for name, array in state.arrays.items()}
    return state.settings, arrays


def plain(value):
    """A tensor, a map or a list, as Python's own values."""
    if isinstance(value, mk.TensorMap):
        return {key.item(): plain(each) for key, each in value.items()}
    if isinstance(value, mk.TensorList):
        return [plain(each) for each in value]
    return None if value is None else value.numpy().tolist()


def unaligned(values):
    values = np.asarray(values)
    moved = np.ndarray(values.shape, values.dtype, bytearray(values.nbytes + 1), offset=1)
    moved[...] = values
    assert not moved.flags.aligned
    return moved


def finite_differences(function, point):
    nudges = 1e-6 * np.eye(point.size).reshape(-1, *point.shape)
    slopes = [(function(point + nudge) - function(point - nudge)) / 2e-6 for nudge in nudges]
    return np.reshape(slopes, point.shape)
