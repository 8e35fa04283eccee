"""Builds the Cython modules in pyx/, and ships spec/ and the conformance cases as package data."""

import os
from pathlib import Path

import numpy
from Cython.Build import cythonize
from setuptools import Extension, find_packages, setup

NATIVE = Path("pyx/mapkit/_native")
DATA = {"mapkit._data.spec": "spec", "mapkit._data.conformance.cases": "conformance/cases"}

extensions = [
    Extension(
        f"mapkit._native.{source.stem}",
        [str(source)],
        depends=[str(header) for header in sorted(NATIVE.glob("*.h"))],
        include_dirs=[str(NATIVE), numpy.get_include()],
        define_macros=[("NPY_NO_DEPRECATED_API", "NPY_2_0_API_VERSION"), ("_GNU_SOURCE", "1")],
        extra_compile_args=["-O3", "-g0", "-pthread"],
        extra_link_args=["-pthread"],
    )
    for source in sorted(NATIVE.glob("*.pyx"))
]

setup(
    packages=[*find_packages(include=["mapkit", "mapkit.*"]), *DATA],
    package_dir=DATA,
    package_data={"": ["*.pyi", "py.typed", "*.yaml", "*.json"]},
    include_package_data=False,
    ext_modules=cythonize(
        extensions,
        include_path=["pyx"],
        build_dir="build/cython",
        annotate=bool(os.environ.get("MAPKIT_ANNOTATE")),
        compiler_directives={
            "language_level": 3,
            "boundscheck": False,
            "wraparound": False,
            "cdivision": True,
            "auto_pickle": False,
        },
    ),
    options={"build_ext": {"parallel": os.cpu_count()}},
)
