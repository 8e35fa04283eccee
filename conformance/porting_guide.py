"""Holds the porting guide to the installed TensorFlow and Keras.

Its Python blocks run in a temporary folder, and its table of what mapkit lacks must be exact.
"""

import contextlib
import importlib
import inspect
import os
import re
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import mapkit as mk

Gap = tuple[str, str]  # a module, class or function, and a member or `parameter=` of it

_HEADING = "## What mapkit lacks\n"
_LAYERS = (
    *("StringLookup", "IntegerLookup", "Hashing"),
    *("HashedCrossing", "CategoryEncoding", "TextVectorization"),
)


def listed_gaps(text: str) -> set[Gap]:
    section = text.partition(_HEADING)[2].partition("\n## ")[0]
    return {
        (owner, name)
        for owners, names in re.findall(r"^\| (`.*?) \| (.*?) \|", section, re.M)
        for owner in re.findall("`(.*?)`", owners)
        for name in re.findall("`(.*?)`", names)
    }


def _parameters(function: Any) -> set[str]:
    # The signature of one of TensorFlow's table classes is that of its metaclass.
    function = function.__init__ if inspect.isclass(function) else function
    named = inspect.signature(function).parameters.values()
    return {x.name for x in named if x.kind not in (x.VAR_POSITIONAL, x.VAR_KEYWORD)} - {"self"}


def gaps(path: str, theirs: Any, ours: Any, base: type = object) -> Iterator[Gap]:
    """The public members and parameters that only `theirs` has, apart from those of `base`."""
    if inspect.isclass(theirs) or inspect.isfunction(theirs):
        yield from ((path, f"{name}=") for name in _parameters(theirs) - _parameters(ours))
    if not (inspect.isclass(theirs) or inspect.ismodule(theirs)):
        return
    for name in dir(theirs):
        if name.startswith("_") or hasattr(base, name):
            continue
        if hasattr(ours, name):
            yield from gaps(f"{path}.{name}", getattr(theirs, name), getattr(ours, name))
        else:
            yield path, name


def live_gaps() -> set[Gap]:
    tf, keras = map(importlib.import_module, ("tensorflow", "keras"))
    found = {*gaps("tf.sparse", tf.sparse, mk.sparse), *gaps("tf.lookup", tf.lookup, mk.lookup)}
    for name in _LAYERS:
        if (ours := getattr(mk.preprocessing, name, None)) is None:
            found.add(("keras.layers", name))
        else:
            found.update(
                gaps(f"keras.layers.{name}", getattr(keras.layers, name), ours, keras.Layer)
            )
    return found


def table_faults(listed: set[Gap], live: set[Gap]) -> list[str]:
    return [
        *(f"The table omits {name} of {owner}" for owner, name in sorted(live - listed)),
        *(f"The table wrongly lists {name} of {owner}" for owner, name in sorted(listed - live)),
    ]


def main(page: Path) -> None:
    text = page.read_text("utf-8")
    blocks = re.findall(r"^```python\n(.*?)^```$", text, re.M | re.S)
    if not blocks:
        sys.exit(f"{page} has no Python blocks")
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    os.environ["KERAS_BACKEND"] = "tensorflow"
    with tempfile.TemporaryDirectory(prefix="mapkit-") as folder, contextlib.chdir(folder):
        names: dict[str, object] = {}
        for number, block in enumerate(blocks, 1):
            exec(compile(block, f"block {number} of {page.name}", "exec"), names)
    print(f"{len(blocks)} blocks ran")
    listed = listed_gaps(text)
    if faults := table_faults(listed, live_gaps()):
        sys.exit("\n".join([*faults, "Edit the guide in spec/tensorflow.yaml, and generate"]))
    print(f"mapkit lacks the {len(listed)} names that the table lists")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit("usage: python -m conformance.porting_guide docs/tensorflow.md")
    main(Path(sys.argv[1]))
