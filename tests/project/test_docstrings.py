"""`help()` is enough to use every public class and function, and its examples run."""

import doctest
import enum
import importlib
import inspect
import pydoc
import re

import numpy as np
import pytest

import mapkit as mk

MODULES = ["mapkit"] + [
    f"mapkit.{name}"
    for name in ("errors", "list_ops", "lookup", "map_ops", "optimizers", "raw_ops", "sparse")
]
MODULES += ["mapkit.preprocessing", "mapkit.strings"]
MODULES += [
    pytest.param(f"mapkit.{n}", marks=pytest.mark.needs(n)) for n in ("ray", "sklearn", "torch")
]
every_module = pytest.mark.parametrize("module", MODULES)


def exported(module_name):
    module = importlib.import_module(module_name)
    values = {name: getattr(module, name) for name in module.__all__}
    return {name: value for name, value in values.items() if callable(value)}


def members(cls):
    """The public methods and properties that mapkit defines, apart from torch's own hooks."""
    own = [base for base in cls.__mro__ if base.__module__.startswith("mapkit")]
    names = {name for base in own for name in vars(base) if not name.startswith("_")}
    found = {name: getattr(cls, name) for name in sorted(names)}
    return {n: x for n, x in found.items() if inspect.isroutine(x) or isinstance(x, property)}


def everything(module):
    for name, value in exported(module).items():
        yield name, value
        if isinstance(value, type):
            yield from ((f"{name}.{member}", each) for member, each in members(value).items())


def section(text, title):
    match = re.search(rf"^{title}\n-+\n(.*?)(?=^\w[\w ]*\n-+$|\Z)", text, re.M | re.S)
    return match[1] if match else ""


def parameter_names(value):
    try:
        parameters = inspect.signature(value).parameters
    except (TypeError, ValueError):  # a property, or a compiled class
        return set()
    return set(parameters) - {"self"}


@every_module
def test_every_parameter_is_described(module):
    lacking = {}
    for name, value in everything(module):
        text = inspect.getdoc(value) or ""
        heads = re.findall(r"^[*\w][*\w, ]*", section(text, "Parameters"), re.M)
        described = set(re.findall(r"\w+", " ".join(heads)))
        is_enum = isinstance(value, type) and issubclass(value, enum.Enum)
        expected = set() if is_enum else parameter_names(value)
        if not text or described != expected:
            lacking[name] = sorted(described ^ expected) if text else "a docstring"
    assert lacking == {}


@pytest.mark.parametrize("module", [each for each in MODULES if each != "mapkit.errors"])
def test_every_class_and_function_has_an_example(module):
    texts = {name: inspect.getdoc(value) or "" for name, value in exported(module).items()}
    assert [name for name, text in texts.items() if ">>>" not in section(text, "Examples")] == []


@every_module
def test_the_examples_run(module, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    texts = {inspect.getdoc(value) or "": name for name, value in everything(module)}
    runner = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE | doctest.ELLIPSIS)
    for text, name in texts.items():
        runner.run(doctest.DocTestParser().get_doctest(text, {"mk": mk, "np": np}, name, name, 0))
    assert runner.failures == 0


def test_help_opens_with_every_public_name():
    text = pydoc.render_doc(mk, renderer=pydoc.plaintext).partition("PACKAGE CONTENTS")[0]
    heads = re.findall(r"^ {8}(\S.*?)  +\S", text, re.M)
    listed = [name for head in heads for name in head.split(", ")]
    modules = [f"mapkit.{name}" for name in ("extend", "ray", "sklearn", "torch")]
    assert sorted(listed) == sorted([*mk.__all__, *modules])


@every_module
def test_help_shows_no_private_types(module):
    for name, value in exported(module).items():
        text = pydoc.render_doc(value, renderer=pydoc.plaintext)
        signatures = "\n".join(re.findall(r"^[ |]*\w+\(.*$", text, re.M))
        assert re.findall(r"numpy\._[\w.]+|mapkit\._[\w.]+\W*[,)|=]", signatures) == [], name
