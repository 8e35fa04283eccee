"""The public names are those of the docs: no more, since each must be kept, and no fewer."""

import ast
import importlib
import inspect
import io
import pickle
import pkgutil
import re
from pathlib import Path

import pytest

import mapkit as mk
from mapkit import list_ops, lookup, map_ops
from mapkit._base.moved import _MOVED

ROOT = Path(__file__).parents[2]
TOOLS = {"codegen", "generated", "harness"}  # packages that the command line runs
TENSOR, TABLE = "tensors gradients", "tables columns saving text-files"
# The guides that name each module's classes and functions. A docstring is enough for a member.
PAGES = {
    "mapkit": f"{TENSOR} {TABLE} containers embeddings production preprocessing shapes sparse "
    "table-ops",
    "mapkit.errors": "tensors",
    "mapkit.extend": f"own-ops {TENSOR}",
    "mapkit.list_ops": "containers",
    "mapkit.lookup": f"{TABLE} tensorflow",
    "mapkit.map_ops": "containers",
    "mapkit.optimizers": "embeddings",
    "mapkit.preprocessing": "preprocessing",
    "mapkit.raw_ops": "ops",
    "mapkit.sparse": "sparse",
    "mapkit.strings": "preprocessing",
    "mapkit.ray": "ray tables embeddings production",
    "mapkit.sklearn": "recipes",
    "mapkit.torch": "torch from-nn-embedding serving",
}
# Pickles outlive releases, so whatever they name must stay, even where it is private.
PRIVATE_IN_PICKLES = {
    "mapkit._embedding.bags.Padding",
    "mapkit._lookup.layout.ColumnsLayout",
    "mapkit._lookup.layout.Layout",
    "mapkit._lookup.layout.TimeLayout",
    "mapkit._native.tensor.adopt_copy",
    "mapkit._native.tensor_list.restore_list",
    "mapkit._native.tensor_map.map_of",
    "mapkit._saving.saveable.unpickle",
    "mapkit._shapes.UNKNOWN",
}


def modules(*names):
    extras = {
        f"mapkit.{extra}": [pytest.mark.needs(extra)] for extra in ("ray", "sklearn", "torch")
    }
    return pytest.mark.parametrize(
        "name", [pytest.param(name, marks=extras.get(name, ())) for name in names]
    )


def described(pages):
    """The words that the pages set as code, outside their examples."""
    text = "".join((ROOT / "docs" / f"{page}.md").read_text("utf-8") for page in pages.split())
    spans = re.findall(r"(`+)(.+?)\1", re.sub(r"```.*?```", "", text, flags=re.S), re.S)
    code = " ".join(span for _, span in spans)
    words = set(re.findall(r"\w+", code))
    for stem, widths in re.findall(r"([a-z]+)(\d+(?:/\d+)+)", code):  # as in float16/32/64
        words |= {stem + width for width in widths.split("/")}
    if "tensor_list_" in words:
        words |= {f"tensor_list_{word}" for word in words}
    return words | set(re.findall(r"^#+ (\w+)$", text, re.M))


def public(names):
    return {name for name in names if not name.startswith("_")}


def attributes(value):
    """Of a class or an instance, apart from those of the bases that are not mapkit's."""
    cls = value if isinstance(value, type) else type(value)
    foreign = [base for base in cls.__mro__ if not base.__module__.startswith("mapkit")]
    return public(dir(value)) - {name for base in foreign for name in vars(base)}


def in_reference(cls):
    """The members that have a docstring, and the arguments and attributes in the class's own."""
    members = {name: getattr(cls, name) for name in attributes(cls)}
    has_docstring = {
        name
        for name, member in members.items()
        if (inspect.isroutine(member) or inspect.isdatadescriptor(member)) and member.__doc__
    }
    entries = re.findall(r"^(\w+(?:, \w+)*) : ", inspect.getdoc(cls) or "", re.M)
    return has_docstring | {name for entry in entries for name in entry.split(", ")}


def samples(name):
    """Objects of a module's classes, for what their constructors set and their pickles name."""
    embedding = mk.Embedding(2, str, optimizer=mk.optimizers.Adam())
    if name == "mapkit":
        rows = list_ops.tensor_list_from_tensor([1, 2], [])
        entries = map_ops.tensor_map_insert(map_ops.empty_tensor_map(), "a", rows)
        spec, gradient = mk.TensorSpec([None], mk.string), mk.SparseGradient([1], [[1.0]])
        with mk.GradientTape() as tape:
            found = embedding(["a"])
        derived = [tape.gradient(found, embedding), mk.eval_shape(map_ops.empty_tensor_map)]
        derived.append(mk.ragged([[1], []]))
        derived += [mk.TensorArray(mk.string, 2).write(0, "a")]
        return [mk.constant("a"), mk.resource, rows, entries, spec, embedding, gradient, *derived]
    if name == "mapkit.lookup":
        return [
            lookup.StaticHashTable({"a": 0}, -1),
            lookup.StaticVocabularyTable({"a": 0}, 1),
            lookup.MutableHashTable(str, int, 0),
            lookup.DenseHashTable(int, int, 0, -1, -2),
            lookup.Vocabulary(str),
            lookup.TextFileIndex.WHOLE_LINE,
            lookup.KeyValueTensorInitializer(["a"], [0]),
            lookup.KeyValueTensorInitializer([], [], (str, "datetime64[D]"), int),
            lookup.TextFileInitializer("words.txt", str, 0, int, 1),
        ]
    if name == "mapkit.optimizers":
        return [mk.optimizers.SGD(), mk.optimizers.Adagrad(), mk.optimizers.Adam()]
    if name == "mapkit.preprocessing":
        layers = mk.preprocessing
        words = layers.StringLookup(vocabulary=["a"])
        others = [layers.TextVectorization(), layers.CategoryEncoding(2), layers.HashedCrossing(2)]
        return [
            words,
            layers.IntegerLookup(vocabulary=[1], invert=True),
            layers.Hashing(2),
            *others,
        ]
    if name == "mapkit.sklearn":
        return [mk.sklearn.IdEncoder(2).fit([["a", 1], ["a", 2]])]
    if name == "mapkit.sparse":
        return [mk.sparse.SparseTensor([[0]], ["a"], [1])]
    bag = mk.torch.EmbeddingBag.from_table(embedding)
    others = [mk.torch.Embedding.from_table(embedding), mk.torch.Lookup(lookup.Vocabulary(str))]
    others += [ids := mk.torch.IdMap(9, padding_key=0), mk.torch.IdMaps({"a": ids})]
    others.append(mk.torch.EmbeddingCollection({"a": embedding}, padding_idx=""))
    return [*others, bag, mk.torch.SparseOptimizer(bag)]


with_samples = modules(
    "mapkit",
    "mapkit.lookup",
    "mapkit.optimizers",
    "mapkit.preprocessing",
    "mapkit.sklearn",
    "mapkit.sparse",
    "mapkit.torch",
)


def test_there_is_no_other_module():
    found = public(each.name for each in pkgutil.iter_modules(mk.__path__))
    assert {"mapkit", *(f"mapkit.{name}" for name in found - TOOLS)} == set(PAGES)


@modules(*PAGES)
def test_a_module_shows_only_what_is_described(name):
    module, words = importlib.import_module(name), described(PAGES[name])
    assert sorted(public(dir(module))) == sorted(module.__all__)
    assert set(module.__all__) - words == set()
    for member in (getattr(module, each) for each in module.__all__):
        if isinstance(member, type):
            assert attributes(member) - words - in_reference(member) == set(), member
            home = "mapkit.sparse" if member is mk.SparseTensor else name  # as pickles have it
            assert member.__module__ == home or issubclass(member, mk.Tensor)  # which is compiled


@with_samples
def test_an_object_shows_only_what_is_described(name):
    from_torch = {"training", "defaults", "param_groups", "state"}
    words = described(PAGES[name]) | (from_torch if name == "mapkit.torch" else set())
    for sample in samples(name):
        assert attributes(sample) - words - in_reference(type(sample)) == set(), type(sample)


@with_samples
def test_pickles_name_only_what_will_stay(name):
    named = set()

    class Noting(pickle.Unpickler):
        def find_class(self, module, member):
            if module.startswith("mapkit") and module not in PAGES:
                named.add(f"{module}.{member}")
            return super().find_class(module, member)

    Noting(io.BytesIO(pickle.dumps(samples(name)))).load()
    assert named - PRIVATE_IN_PICKLES == set()


def test_the_architecture_page_lists_what_pickles_name():
    page = (ROOT / "docs/architecture.md").read_text("utf-8")
    section = page.partition("## What released pickles name")[2]
    rows = re.findall(r"^\| `([\w.]+)` \|([^|]+)", section, re.M)
    listed = {f"mapkit.{module}": re.findall(r"`(\w+)`", names) for module, names in rows}
    paths = {f"{module}.{name}" for module, names in listed.items() for name in names}
    assert PRIVATE_IN_PICKLES - paths == set()
    assert set(_MOVED) - set(listed) == set()


@modules("mapkit", "mapkit.ray", "mapkit.sklearn", "mapkit.torch")
def test_what_the_docs_name_exists(name):
    pages = [ROOT / "README.md", *ROOT.glob("docs/*.md")]
    text = "".join(page.read_text("utf-8") for page in pages)
    paths = set(re.findall(r"(?<![\w./-])(?:mk|mapkit)((?:\.\w+)+)", text))
    paths.remove(".backends")  # a group of entry points
    for path in (f"mapkit{path}" for path in paths):
        extra = re.match(r"mapkit\.(ray|sklearn|torch)\b", path)
        if name == (extra[0] if extra else "mapkit"):
            pkgutil.resolve_name(path)


def test_type_checkers_see_the_names_that_are_resolved_lazily():
    body = ast.parse(Path(mk.__file__).read_text("utf-8")).body
    branches = {ast.unparse(node.test): node.body for node in body if isinstance(node, ast.If)}
    imports = branches["_typing.TYPE_CHECKING"]
    homes = {alias.asname: node.module for node in imports for alias in node.names}
    assert sorted(homes) == mk.__all__
    for name, home in homes.items():
        assert getattr(importlib.import_module(home), name) is getattr(mk, name)
