"""Writes the reference, as reStructuredText, from each public module's `__all__` and docstrings.

Sphinx's autodoc is not used. It would read the compiled classes from their stubs, which have no
docstrings, and show annotations that name private modules.
"""

import enum
import importlib
import inspect
import pkgutil
import re
import sys
import textwrap
import typing
from pathlib import Path
from types import ModuleType

import numpy as np
from sphinx.ext.napoleon import Config, NumpyDocstring

import mapkit

# The first two are private in all but name, and docs/ops.md is the reference of the raw ops.
LEFT_OUT = {"codegen", "generated", "raw_ops"}
# A parameter's type stays plain text. As a link, `bool` would lead to `mapkit.bool`.
NAPOLEON = Config(napoleon_use_param=False, napoleon_use_rtype=False)
LISTED_ATTRIBUTE = re.compile(r"^\.\. attribute:: (\w+)\n(?: .*\n?|\n)*", re.M)
# A dtype has no docstring. Those that are not here are NumPy's.
OWN_DTYPES = {
    "bfloat16": "Floats of 16 bits with float32's range, from the package `ml_dtypes`.",
    "resource": "The handle of a table.",
    "string": "Bytes of any length. A `str` is encoded as UTF-8.",
    "variant": "A `TensorMap` or a `TensorList`.",
}


def public_modules() -> list[ModuleType]:
    found = {each.name for each in pkgutil.iter_modules(mapkit.__path__)} - LEFT_OUT
    names = sorted(name for name in found if not name.startswith("_"))
    return [mapkit, *(importlib.import_module(f"mapkit.{name}") for name in names)]


MODULES = public_modules()


def exports(module: ModuleType) -> dict[str, object]:
    return {name: getattr(module, name) for name in sorted(module.__all__, key=str.lower)}


def public_path(value: object) -> str | None:
    """Give the path under which a value is described. Of several, `__module__` chooses."""
    paths = [
        f"{module.__name__}.{name}"
        for module in MODULES
        for name, each in exports(module).items()
        if each is value
    ]
    own = f"{getattr(value, '__module__', '')}.{getattr(value, '__name__', '')}"
    return own if own in paths else next(iter(paths), None)


def is_mapkits(cls: type) -> bool:
    return cls.__module__.partition(".")[0] == "mapkit"


def foreign_path(cls: type) -> str:
    """Give the shortest path to another library's class, such as `torch.nn.Module`."""
    parts = cls.__module__.split(".")
    modules = (".".join(parts[:length]) for length in range(1, len(parts) + 1))
    home = next((m for m in modules if getattr(sys.modules[m], cls.__name__, None) is cls), "")
    return f"{home}.{cls.__name__}".removeprefix("builtins.").lstrip(".")


def public_bases(cls: type) -> list[str]:
    """Name the nearest bases that are not private."""
    names = []
    for base in cls.__bases__:
        if path := public_path(base):
            names.append(path)
        elif is_mapkits(base) or base.__name__.startswith("_"):
            names += public_bases(base)
        elif base not in (object, typing.Generic):
            names.append(foreign_path(base))
    return list(dict.fromkeys(names))


class Verbatim(str):
    """A default that a signature shows without quotes."""

    __repr__ = str.__str__


def show_default(value: object) -> object:
    if value is ...:
        return Verbatim("...")
    if isinstance(value, np.dtype):
        return Verbatim(f"mk.{value.name}")
    if isinstance(value, type) and value is not inspect.Parameter.empty:
        return Verbatim(value.__name__)
    return value


def signature(value: typing.Any) -> inspect.Signature | None:
    """Give a signature without `self` and annotations: the docstring has the types."""
    if isinstance(value, enum.EnumType):
        return None
    try:
        parameters = inspect.signature(value).parameters.values()
    except ValueError:  # a compiled class or an exception
        return None
    return inspect.Signature(
        [
            each.replace(annotation=each.empty, default=show_default(each.default))
            for each in parameters
            if each.name != "self"
        ]
    )


def docstring(value: object) -> str:
    return str(NumpyDocstring(inspect.getdoc(value) or "", NAPOLEON))


def first_sentence(value: object) -> str:
    paragraph = " ".join((inspect.getdoc(value) or "").partition("\n\n")[0].split())
    return re.split(r"(?<=[^.]\.) (?=[A-Z`])", paragraph)[0]


def directive(kind: str, heading: str, body: str, *options: str) -> str:
    lines = "".join(f":{option}:\n" for option in options) + "\n" + body
    return f".. py:{kind}:: {heading}\n{textwrap.indent(lines, '   ')}\n\n"


def title(text: str, underline: str) -> str:
    return f"{text}\n{underline * len(text)}\n\n"


def summary_table(values: dict[str, object]) -> str:
    """Make a table with a link to each path, beside the first sentence of its docstring."""
    rows = [
        f"   * - :py:obj:`~{path}`\n     - {first_sentence(value)}\n"
        for path, value in values.items()
    ]
    return ".. list-table::\n   :class: summary\n\n" + "".join(rows) + "\n" if rows else ""


def members(cls: type) -> dict[str, object]:
    """Give the public members that mapkit's classes define, inherited ones too."""
    names = {name for base in cls.__mro__ if is_mapkits(base) for name in vars(base)}
    public = [name for name in sorted(names) if name == "__call__" or not name.startswith("_")]
    return {name: getattr(cls, name) for name in public}


def describe_member(cls: type, name: str, member: object) -> str:
    if not inspect.isroutine(member):
        # A plain value's docstring is that of its type.
        body = docstring(member) if inspect.isdatadescriptor(member) else ""
        return directive("property" if isinstance(member, property) else "attribute", name, body)
    definition = inspect.getattr_static(cls, name)
    options = [
        kind.__name__ for kind in (classmethod, staticmethod) if isinstance(definition, kind)
    ]
    return directive("method", f"{name}{signature(member) or ''}", docstring(member), *options)


def describe_class(path: str, cls: type) -> str:
    body, arguments = docstring(cls), signature(cls)
    # The docstring's attributes move down, to stand with the properties.
    listed = {match[1]: match[0] + "\n" for match in LISTED_ATTRIBUTE.finditer(body)}
    body = LISTED_ATTRIBUTE.sub("", body)
    if bases := public_bases(cls):
        body += "\n\n:Bases: " + ", ".join(f"`{base}`" for base in bases)
    body += "\n\n"
    found = {
        name: member
        for name, member in members(cls).items()
        if name not in listed
        # The default of a dataclass's field, which is described as a parameter.
        and not (arguments and name in arguments.parameters and not hasattr(member, "__get__"))
    }
    methods = {name: member for name, member in found.items() if inspect.isroutine(member)}
    attributes = listed | {
        name: describe_member(cls, name, member)
        for name, member in found.items()
        if name not in methods
    }
    if attributes:
        body += ".. rubric:: Attributes\n\n" + "".join(map(attributes.get, sorted(attributes)))
    if methods:
        body += ".. rubric:: Methods\n\n"
        if len(methods) > 3:
            body += summary_table({f"{path}.{name}": each for name, each in methods.items()})
        body += "".join(describe_member(cls, name, each) for name, each in methods.items())
    kind = "exception" if issubclass(cls, BaseException) else "class"
    return directive(kind, f"{path.rpartition('.')[2]}{arguments or ''}", body)


def describe_value(path: str, value: object) -> tuple[str, str]:
    """Give the section and the entry of a name that has no page of its own."""
    name, home = path.rpartition(".")[2], public_path(value)
    if home != path:
        return "Other names", directive("data", name, f"The same as `{home}`.")
    if isinstance(value, type):
        return "Errors", describe_class(path, value)
    if inspect.isroutine(value):
        heading = f"{name}{signature(value) or ''}"
        return "Functions", directive("function", heading, docstring(value))
    if isinstance(value, ModuleType):
        return "Other names", directive("data", name, docstring(value))
    if name in OWN_DTYPES or isinstance(value, np.dtype):
        return "Dtypes", directive("data", name, OWN_DTYPES.get(name, f"NumPy's {name}."))
    text = "A type, for annotations." if typing.get_origin(value) else f"``{value!r}``"
    return "Other names", directive("data", name, text)


def write_module(module: ModuleType, folder: Path) -> None:
    """Write a module's page, and a page for each of its classes that is not an error."""
    classes, functions = {}, {}
    sections = dict.fromkeys(["Functions", "Errors", "Dtypes", "Other names"], "")
    for name, value in exports(module).items():
        path = f"{module.__name__}.{name}"
        if module is mapkit and isinstance(value, ModuleType):
            continue
        is_class = isinstance(value, type) and not issubclass(value, BaseException)
        if is_class and public_path(value) == path:
            classes[path] = value
            text = f".. py:currentmodule:: {module.__name__}\n\n" + title(path, "=")
            (folder / f"{path}.rst").write_text(text + describe_class(path, value), "utf-8")
            continue
        section, entry = describe_value(path, value)
        sections[section] += entry
        if section == "Functions":
            functions[path] = value
    text = f".. py:module:: {module.__name__}\n\n" + title(module.__name__, "=")
    text += docstring(module) + "\n\n"
    if classes:
        text += title("Classes", "-") + summary_table(classes) + ".. toctree::\n   :hidden:\n\n"
        text += "".join(f"   {path.rpartition('.')[2]} <{path}>\n" for path in classes) + "\n"
    if len(functions) > 3:
        sections["Functions"] = summary_table(functions) + sections["Functions"]
    text += "".join(title(name, "-") + entries for name, entries in sections.items() if entries)
    (folder / f"{module.__name__}.rst").write_text(text, "utf-8")


def write_reference(folder: Path) -> list[str]:
    """Write every page, and give the names of the modules' pages."""
    folder.mkdir(parents=True)
    for module in MODULES:
        write_module(module, folder)
    return [module.__name__ for module in MODULES]
