"""Compiles the driver for Boost's `unordered_flat_map`, which needs g++ and Boost 1.81 or later."""

import ctypes
import subprocess
import tempfile
from pathlib import Path

import numpy as np

SOURCE = Path(__file__).with_name("boost_map.cpp")
COMPILE = "g++", "-std=c++17", "-O3", "-march=native", "-DNDEBUG", "-shared", "-fPIC"


def load_driver() -> ctypes.CDLL | None:
    """Compile and load the driver, or return None if it does not compile here."""
    with tempfile.TemporaryDirectory() as folder:
        library = Path(folder, "boost_map.so")
        try:
            subprocess.run([*COMPILE, SOURCE, "-o", library], check=True, capture_output=True)
        except (FileNotFoundError, subprocess.CalledProcessError):
            return None
        driver = ctypes.CDLL(str(library))
    array, size = np.ctypeslib.ndpointer(np.int64, flags="C"), ctypes.c_size_t
    driver.build.argtypes, driver.build.restype = [array, array, size], ctypes.c_void_p
    driver.find.argtypes = [ctypes.c_void_p, array, size, ctypes.c_int64, array]
    driver.destroy.argtypes = [ctypes.c_void_p]
    return driver
