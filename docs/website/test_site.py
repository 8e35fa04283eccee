"""Tests of the built site. `make test-docs` builds it and runs these; `make test` does neither."""

import importlib
import inspect
import json
import pkgutil
import re
from html import unescape
from pathlib import Path
from urllib.parse import unquote

import pytest
from sphinx.util.inventory import InventoryFile

import mapkit

ROOT = Path(__file__).parents[2]
HTML = ROOT / "build/docs/html"
PAGES = {path: path.read_text("utf-8") for path in HTML.rglob("*.html")}
INVENTORY = InventoryFile.loads((HTML / "objects.inv").read_bytes(), uri="").data
ENTRIES = {name for kind, names in INVENTORY.items() if kind.startswith("py:") for name in names}
MODULES = ["mapkit"] + [
    f"mapkit.{each.name}"
    for each in pkgutil.iter_modules(mapkit.__path__)
    if each.name[0] != "_" and each.name not in ("codegen", "generated", "raw_ops")
]
EXPORTS = {
    f"{module}.{name}": pkgutil.resolve_name(f"{module}:{name}")
    for module in MODULES
    for name in importlib.import_module(module).__all__
    if name != "raw_ops"
}
CLASSES = {path: value for path, value in EXPORTS.items() if isinstance(value, type)}


def page(name):
    return PAGES[HTML / f"{name}.html"]


def text_of(html):
    return unescape(re.sub(r"<[^>]*>", "", html))


def signatures():
    found = re.findall(r'<dt class="sig[^>]*id="([^"]+)">(.*?)</dt>', "".join(PAGES.values()), re.S)
    return {path: " ".join(text_of(html).split()) for path, html in found}


def test_the_reference_has_every_public_name():
    assert {*MODULES, *EXPORTS} - ENTRIES == set()


def test_the_reference_has_every_method_and_property_with_inherited_ones():
    missing = []
    for cls in set(CLASSES.values()):
        paths = [path for path, each in CLASSES.items() if each is cls]
        for name in (name for name in dir(cls) if name[0] != "_" or name == "__call__"):
            owner = next((base for base in cls.__mro__ if name in vars(base)), object)
            is_own = owner.__module__.startswith("mapkit")
            is_listed = any(f"{path}.{name}" in ENTRIES for path in paths)
            if is_own and hasattr(vars(owner)[name], "__get__") and not is_listed:
                missing.append(f"{paths[0]}.{name}")
    assert missing == []


def test_the_reference_has_no_other_name():
    """A docstring can go on listing an attribute that its class has lost."""
    fitted = mapkit.sklearn.IdEncoder().fit([["a"]])
    fitted_names = {*vars(fitted), "feature_names_in_"}  # which scikit-learn sets for a frame
    modules = [mapkit.torch.Embedding(1), mapkit.torch.EmbeddingBag(1)]
    modules.append(mapkit.torch.Lookup(mapkit.lookup.Vocabulary(str)))
    on_instances = {type(fitted): fitted_names} | {type(each): dir(each) for each in modules}

    def exists(path):
        owner, _, name = path.rpartition(".")
        cls = CLASSES.get(owner, object)
        return name in [*dir(cls), *inspect.get_annotations(cls), *on_instances.get(cls, ())]

    assert [path for path in ENTRIES - {*MODULES, *EXPORTS} if not exists(path)] == []


def test_signatures_are_as_a_user_writes_them():
    shown = signatures()
    assert "Embedding( dim, key_dtype=mk.int64, *," in shown["mapkit.Embedding"]
    assert shown["mapkit.lookup.Vocabulary.keys"].startswith("keys(ids=None, default=...)")
    assert [text for text in shown.values() if re.search(r"\w\._[a-z]|<|\bself\b", text)] == []


def test_names_in_the_guides_link_to_the_reference():
    assert "reference/mapkit.html#mapkit.load" in page("docs/saving")
    assert "StaticHashTable.html#mapkit.lookup.StaticHashTable" in page("docs/tables")


def test_a_linked_source_file_is_shown():
    source = (ROOT / "examples/click_model.py").read_text("utf-8")
    assert "../examples/click_model.py.html" in page("docs/production")
    assert source.strip() in text_of(page("examples/click_model.py"))


def test_search_finds_a_raw_op_by_its_name_and_not_by_its_text():
    script = (HTML / "searchindex.js").read_text("utf-8")
    index = json.loads(script.removeprefix("Search.setIndex(").removesuffix(")"))
    ops = index["docnames"].index("docs/ops")
    assert [number for number, _ in index["alltitles"]["SparseSlice"]] == [ops]
    assert "tensor" in page("docs/ops") and ops not in index["terms"]["tensor"]


def test_the_site_loads_nothing_from_outside():
    styles = [path.read_text("utf-8") for path in HTML.rglob("*.css")]
    loads = r"""(?:\bsrc=|<link [^>]*href=|url\(|@import )["']?(?:https?:)?//[^"')]*"""
    assert re.findall(loads, "".join([*PAGES.values(), *styles])) == []


@pytest.fixture(scope="module")
def anchors():
    return {path: {"", *re.findall(r'\bid="([^"]+)"', html)} for path, html in PAGES.items()}


def test_every_link_leads_somewhere(anchors):
    broken = set()
    for path, html in PAGES.items():
        for link in set(re.findall(r'<(?:a|img|link|script)\b[^>]*(?:href|src)="([^":]+)"', html)):
            file, _, anchor = unquote(link).partition("#")
            target = (path.parent / file.partition("?")[0]).resolve() if file else path
            if not target.exists() or anchor not in anchors.get(target, {""}):
                broken.add(f"{path.name}: {link}")
    assert broken == set()


def test_the_pages_that_search_demotes_exist():
    scorer = (ROOT / "docs/website/scorer.js").read_text("utf-8")
    demoted = re.findall(r'"([^"]+)"', scorer)
    assert "docs/architecture" in demoted
    assert [page for page in demoted if HTML / f"{page}.html" not in PAGES] == []
