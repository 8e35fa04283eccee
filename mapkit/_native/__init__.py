"""Compiled modules; their sources are in pyx/."""

import sys
from importlib.util import find_spec
from pathlib import Path

_root = Path(__file__).parent.parent.parent
# A checkout may be partly built. An installed package has no sources, and is whole.
_sources = _root / "pyx/mapkit/_native"
_files = sorted(each.relative_to(_sources).with_suffix("") for each in _sources.rglob("*.pyx"))
_names = [".".join(file.parts) for file in _files] or ["tensor"]
_missing = [name for name in _names if find_spec(f"{__name__}.{name}") is None]
if _missing:
    _lack = "" if _missing == _names else f" (it lacks {', '.join(_missing)})"
    raise ImportError(
        f"the mapkit in {_root} is not built for Python {sys.version.split()[0]}{_lack}. "
        "In the checkout, run `make build` and use .venv/bin/python, "
        "or run `pip install .` and start Python in another folder."
    )
