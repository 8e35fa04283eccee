"""The JSON Schema of the spec's files and the docs' list of helpers, held to the code."""

import copy
import inspect
import json
import random
import re
from pathlib import Path

import jsonschema
import pytest

from fuzz.mutation import places_in
from fuzz.spec import _plain
from mapkit._base.paths import Modules
from mapkit._cli import main
from mapkit._spec.document import Node, read_document
from mapkit._spec.loader import load_spec
from mapkit._spec.model import SpecError
from mapkit._spec.rules import HELPERS
from mapkit.codegen.marks import Comparison

ROOT = Path(__file__).parents[2]
SCHEMA = json.loads((ROOT / "spec/schema.json").read_text())
VALIDATOR = jsonschema.Draft202012Validator(SCHEMA)
FILES = [*sorted(ROOT.glob("spec/*.yaml")), *ROOT.glob("examples/own_ops/spec/*.yaml")]
KEYS = {name: set(each.get("properties", ())) for name, each in SCHEMA["$defs"].items()}


def test_the_command_prints_a_valid_schema(capsys):
    VALIDATOR.check_schema(SCHEMA)
    assert main(["schema"]) == 0
    assert json.loads(capsys.readouterr().out) == SCHEMA


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.name)
def test_every_file_follows_the_schema(path):
    VALIDATOR.validate(_plain(read_document(path)))


def test_the_schema_has_the_keys_and_the_choices_of_the_loader(monkeypatch):
    keys, choices, fields, choice = set(), {}, Node.fields, Node.choice

    def noting_keys(node, required, optional=()):
        keys.add(frozenset([*required, *optional]))
        return fields(node, required, optional)

    def noting_choices(node, words, what):
        choices[what] = list(words)
        return choice(node, words, what)

    monkeypatch.setattr(Node, "fields", noting_keys)
    monkeypatch.setattr(Node, "choice", noting_choices)
    load_spec(ROOT / "spec")
    Comparison(ROOT / "spec")
    by_type = SCHEMA["$defs"]["attr"]["allOf"][0]
    stated = [*KEYS.values(), *(by_type[key]["propertyNames"]["enum"] for key in ("then", "else"))]
    assert keys == {frozenset(each) for each in stated if each}
    for what, place in {"attr type": "attr.type", "error": "constraint.raises"}.items():
        name, key = place.split(".")
        assert SCHEMA["$defs"][name]["properties"][key]["enum"] == choices[what]
    assert SCHEMA["$defs"]["difference"]["properties"]["mark"]["enum"] == choices["mark"]


@pytest.mark.slow
def test_the_loader_refuses_whatever_the_schema_does_in_mutated_files(tmp_path, monkeypatch):
    common = read_document(ROOT / "spec/common.yaml")  # once, since it takes most of the time
    monkeypatch.setattr(
        "mapkit._spec.loader.read_document",
        lambda path: common if path == common.path else read_document(path),
    )
    families = [path for path in FILES if path.stem not in ("common", "tensorflow")]
    ops = [op for path in families for op in _plain(read_document(path))]
    names = sorted(set().union(*KEYS.values()))
    samples = [
        min(having, key=lambda op: len(str(op)))
        for name in names
        if (having := [op for op in ops if f"'{name}':" in str(op)])
    ]
    oddities = [None, True, -1, 1.5, "", "x/", "none", "int64", [], {}, [[]], ["a", "a"]]
    chance, refused = random.Random(0), 0
    for _ in range(600):
        document = [copy.deepcopy(chance.choice(samples))]
        places = list(places_in(document))
        (node, key), (other, at) = chance.choice(places), chance.choice(places)
        value = copy.deepcopy(chance.choice([chance.choice(oddities), other[at]]))
        match chance.randrange(4):
            case 0:
                del node[key]
            case 1 if isinstance(node, dict):
                node[chance.choice(names)] = value
            case _:
                node[key] = value
        (tmp_path / "mine.yaml").write_text(json.dumps(document))
        try:
            load_spec(tmp_path, Modules(package="mine"))
        except SpecError:
            refused += 1
        else:
            VALIDATOR.validate(document)
    assert 300 < refused < 580


def test_the_docs_list_every_helper_with_its_docstring():
    section = (ROOT / "docs/spec.md").read_text().partition("## Helpers")[2].partition("\n## ")[0]
    assert re.findall(r"^\| `(.*?)` \| (.*) \|$", section, re.M) == [
        (f"{name}({', '.join(inspect.signature(each).parameters)})", each.__doc__.splitlines()[0])
        for name, each in HELPERS.items()
    ]


def test_an_unknown_helper_lists_them_all(tmp_path):
    text = (ROOT / "examples/own_ops/spec/sequences.yaml").read_text()
    (tmp_path / "mine.yaml").write_text(text.replace("rank(", "rang("))
    with pytest.raises(SpecError) as refusal:
        load_spec(tmp_path, Modules(package="mine"))
    assert set(str(refusal.value).partition("expected one of ")[2].split(", ")) == set(HELPERS)
