import sys
from importlib.util import find_spec

from mapkit._cli import main

if __name__ == "__main__":
    if find_spec("numpy") is None:  # most likely a fresh clone, and the system's Python
        sys.exit(
            "mapkit: this Python has no NumPy. "
            "In the checkout, run `make build` and use .venv/bin/python, or run `pip install .`"
        )
    sys.exit(main())
