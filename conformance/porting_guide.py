"""Runs the Python blocks of the porting guide, which need TensorFlow, in a temporary folder."""

import contextlib
import os
import re
import sys
import tempfile
from pathlib import Path


def main(page: Path) -> None:
    blocks = re.findall(r"^```python\n(.*?)^```$", page.read_text("utf-8"), re.M | re.S)
    if not blocks:
        sys.exit(f"{page} has no Python blocks")
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    os.environ["KERAS_BACKEND"] = "tensorflow"
    with tempfile.TemporaryDirectory(prefix="mapkit-") as folder, contextlib.chdir(folder):
        names: dict[str, object] = {}
        for number, block in enumerate(blocks, 1):
            exec(compile(block, f"block {number} of {page.name}", "exec"), names)
    print(f"{len(blocks)} blocks ran")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit("usage: python -m conformance.porting_guide docs/tensorflow.md")
    main(Path(sys.argv[1]))
