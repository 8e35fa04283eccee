"""Builds the Cython modules in pyx/, and ships spec/ and the conformance cases as package data."""

import os
import shutil
from pathlib import Path

import numpy
from Cython.Build import cythonize
from setuptools import Extension, find_packages, setup
from setuptools.command.build_ext import build_ext
from setuptools.command.build_py import build_py

NATIVE = Path("pyx/mapkit/_native")
HEADERS = sorted(NATIVE.rglob("*.h"))
MACROS = [
    ("NPY_NO_DEPRECATED_API", "NPY_2_0_API_VERSION"),
    ("NPY_TARGET_VERSION", "NPY_2_0_API_VERSION"),
    ("_GNU_SOURCE", "1"),
]
# Square roots then vectorise, and no machine fuses a multiplication with an addition.
COMPILER_FLAGS = ["-pthread", "-fno-math-errno", "-ffp-contract=off"]
IS_SANITIZED = bool(os.environ.get("MAPKIT_SANITIZE"))
SANITIZERS = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"] if IS_SANITIZED else []
# Python's own flags make signed overflow wrap, which would hide it from the sanitizer.
OPTIMIZATION = ["-Og", "-g1", "-fno-wrapv", "-UNDEBUG"] if IS_SANITIZED else ["-O3", "-g0"]
DATA = ("spec", "conformance")
NOT_DATA = shutil.ignore_patterns(".*", "*.py", "__pycache__", "differential", "runtimes")
DIRECTIVES = {
    "language_level": 3,
    "boundscheck": IS_SANITIZED,
    "wraparound": False,
    "cdivision": True,
    "auto_pickle": False,
    "freethreading_compatible": True,
}


class BuildWithData(build_py):
    """Copies DATA to mapkit/_data. An editable install reads it from the checkout instead."""

    def run(self) -> None:
        super().run()
        if self.editable_mode:
            return
        target = Path(self.build_lib, "mapkit", "_data")
        shutil.rmtree(target, ignore_errors=True)  # an earlier build's files may be gone by now
        for directory in DATA:
            shutil.copytree(directory, target / directory, ignore=NOT_DATA)


class BuildIncrementally(build_ext):
    """Keeps an editable install's modules, so that the next one compiles only what changed."""

    def finalize_options(self) -> None:
        super().finalize_options()
        if self.editable_mode:
            self.build_lib = "build/editable"  # by default a temporary directory

    def run(self) -> None:
        """Cython runs here and not on import, so that making an sdist does not wait for it."""
        translated = cythonize(
            self.extensions,
            include_path=["pyx"],
            build_dir="build/cython",
            annotate=bool(os.environ.get("MAPKIT_ANNOTATE")),
            compiler_directives=DIRECTIVES,
        )
        for extension, in_c in zip(self.extensions, translated, strict=True):
            extension.sources, extension.depends = in_c.sources, in_c.depends
        super().run()


extensions = [
    Extension(
        ".".join(source.relative_to("pyx").with_suffix("").parts),
        [str(source)],
        depends=[str(header) for header in HEADERS],
        include_dirs=[*sorted({str(header.parent) for header in HEADERS}), numpy.get_include()],
        define_macros=MACROS,
        extra_compile_args=[*OPTIMIZATION, *COMPILER_FLAGS, *SANITIZERS],
        extra_link_args=["-pthread", *SANITIZERS],
    )
    for source in sorted(NATIVE.rglob("*.pyx"))
]

setup(
    packages=find_packages(include=["mapkit", "mapkit.*"]),
    package_data={"": ["*.pyi", "py.typed"]},
    include_package_data=False,
    ext_modules=extensions,
    cmdclass={"build_py": BuildWithData, "build_ext": BuildIncrementally},
    options={"build_ext": {"parallel": os.cpu_count()}},
)
