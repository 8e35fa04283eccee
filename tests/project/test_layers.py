"""What import-linter cannot see: the imports of the Cython sources, and those made at run time."""

import re
from pathlib import Path

import pytest
from common import run_python

SOURCES = Path(__file__).parents[2] / "pyx"


def test_compiled_modules_import_only_from_the_layers_below():
    text = "\n".join(path.read_text("utf-8") for path in SOURCES.rglob("*.p[xy][xd]"))
    layers = set(re.findall(r"^\s*(?:from|c?import) mapkit\b\.?(\w*)", text, re.M))
    assert layers == {"_native", "_base", "_shapes", "errors"}


def test_one_folder_knows_the_libraries_of_columns():
    package = SOURCES.parent / "mapkit"
    use = re.compile(
        r"^\s*(from|import) (pandas|polars|pyarrow)\b|modules\W+(pandas|polars|pyarrow)", re.M
    )
    users = {path.parent for path in package.rglob("*.py") if use.search(path.read_text("utf-8"))}
    assert users == {package / "_inputs/libraries"}


@pytest.mark.parametrize(
    "source", ["mk.constant([1, 2])", "pickle.loads(bytes.fromhex(sys.argv[1]))"]
)
def test_a_tensor_has_its_operators_whichever_way_it_came(source):
    import pickle

    import mapkit as mk

    script = f"import pickle, sys, mapkit as mk; print(int(({source} + 1)[1]))"
    assert run_python(script, pickle.dumps(mk.constant([1, 2])).hex()) == "3\n"


@pytest.mark.parametrize("name", ["_coercion constant", "_saving.loading load"])
def test_an_old_pickle_opens_before_mapkit_is_imported(name):
    module, function = name.split()
    script = f"import pickle; print(pickle.loads(b'cmapkit.{module}\\n{function}\\n.').__name__)"
    assert run_python(script) == f"{function}\n"


def test_load_knows_every_class_in_a_new_process():
    script = """
        import mapkit as mk
        from mapkit._saving.saveable import KINDS

        mk.load
        known = set(KINDS)
        mk.lookup.StaticHashTable, mk.Embedding, mk.preprocessing
        print(len(known), set(KINDS) - known)
    """
    assert run_python(script) == "13 set()\n"
