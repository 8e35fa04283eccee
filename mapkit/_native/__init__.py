"""Compiled modules; their sources are in pyx/."""

from importlib.util import find_spec

if find_spec("mapkit._native.tensor") is None:
    raise ImportError(
        "mapkit's compiled modules are not built for this Python. "
        "Run `make build` in the checkout, or install it with `pip install .`"
    )
