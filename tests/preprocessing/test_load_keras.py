"""load_keras, on archives laid out as Keras's. conformance/keras_layers.py tries real ones."""

import io
import json
import sys
import zipfile

import numpy as np
import pytest

import mapkit as mk
from fuzz.keras_files import serialized, zipped
from mapkit.errors import (
    DataLossError,
    FailedPreconditionError,
    InvalidArgumentError,
    NotFoundError,
)
from mapkit.preprocessing import _archive, _zip, load_keras


@pytest.fixture
def save(tmp_path):
    def save(layers, vocabularies=(), weights=None, method=zipfile.ZIP_STORED):
        members = {"config.json": json.dumps(serialized("Functional", "model", layers=layers))}
        for folder, lines in dict(vocabularies).items():
            members[f"assets/layers/{folder}/vocabulary.txt"] = lines
        if weights is not None:
            members["model.weights.h5"] = weights
        (path := tmp_path / "model.keras").write_bytes(zipped(members, method))
        return path

    return save


def lookup(name, **config):
    return serialized("StringLookup", name, **{"vocabulary_size": 2} | config)


def tokens_of(layers):
    return {name: layer.get_vocabulary(False) for name, layer in layers.items()}


def test_each_layer_gets_its_own_vocabulary(save):
    inner = serialized("Sequential", "inner", layers=[lookup("shared"), lookup("n0")])
    layers = [lookup("given", vocabulary=["g"]), serialized("Dense", "dense"), inner]
    layers += [lookup("shared"), *(lookup(f"n{n}") for n in range(11))]
    files = {f"string_lookup_{n + 2}": f"[UNK]\nt{n}" for n in range(11)}
    files["sequential/layers/string_lookup"] = "[UNK]\ns"
    files["sequential/layers/string_lookup_1"] = "[UNK]\ni"
    expected = {"given": ["g"], "shared": ["s"], "inner/n0": ["i"]}
    assert tokens_of(load_keras(save(layers, files))) == expected | {
        f"n{n}": [f"t{n}"] for n in range(11)
    }


@pytest.mark.parametrize(
    ("layer", "lines", "inputs", "ids"),
    [
        (
            lookup("x", vocabulary_size=4),
            "[UNK]\na\r\n\x0b\x85\n",
            ["a\r", "\x0b\x85", ""],
            [1, 2, 3],
        ),
        (lookup("x", vocabulary_size=3), "[UNK]\r\na\r\nb", ["a", "b"], [1, 2]),
        (lookup("x", encoding="latin-1"), "[UNK]\né", [b"\xe9"], [1]),
        (lookup("x", vocabulary_size=3, max_tokens=2), "[UNK]\n[UNK]\na", ["a"], [2]),
        (lookup("x", vocabulary_size=4, mask_token=""), "\n[UNK]\n\n\na", ["\n", "a"], [2, 3]),
        (lookup("x", vocabulary_size=None), "[UNK]", ["a"], [0]),
        (serialized("IntegerLookup", "x", oov_token=None), "None\n-7", [-7, 3], [1, 0]),
    ],
)
def test_awkward_vocabularies(save, layer, lines, inputs, ids):
    folder = layer["class_name"].replace("Lookup", "_lookup").lower()
    assert load_keras(save([layer], {folder: lines}))["x"](inputs).tolist() == ids


def test_what_the_file_lacks_is_given_as_an_override(save, tmp_path):
    (path := tmp_path / "words.txt").write_text("f\n")
    function = {"module": "mapkit", "class_name": "function", "config": "load"}
    layers = [lookup("broken"), lookup("file", vocabulary=str(path))]
    layers.append(serialized("TextVectorization", "text", standardize=function))
    model = save(layers, {"string_lookup": "[UNK]\na\nb", "text_vectorization": "\n[UNK]\nt"})
    overrides = {}
    for name, cause, remedy in [
        ("broken", "3 lines for 2 tokens", {"vocabulary": ["[UNK]", "a\nb"]}),
        ("file", "which the model does not hold", {"vocabulary": path}),
        ("text", "Python object 'load'", {"standardize": np.strings.lower}),
    ]:
        with pytest.raises(InvalidArgumentError, match=f"'{name}'.*{cause}.*overrides"):
            load_keras(model, overrides=overrides)
        overrides[name] = remedy
    expected = {"broken": ["a\nb"], "file": ["f"], "text": ["t"]}
    assert tokens_of(load_keras(model, overrides=overrides)) == expected
    with pytest.raises(InvalidArgumentError, match="no layer 'txt', only"):
        load_keras(model, overrides={"txt": {}})


def test_layers_in_classes_of_the_user(save):
    one, two = {"own/first": "[UNK]\na"}, {"own/second": "[UNK]\nb"}
    assert tokens_of(load_keras(save([serialized("Own", "own", x=lookup("x"))], one))) == {
        "x": ["a"]
    }
    with pytest.raises(InvalidArgumentError, match="which vocabulary is its own"):
        load_keras(save([serialized("Own", "own", layers=[lookup("x"), lookup("y")])], one | two))
    model = save([serialized("Own", "own"), lookup("x", vocabulary=["b"])], one)
    with pytest.raises(InvalidArgumentError, match=r"layers/own/first.*names=\['x'\]"):
        load_keras(model)
    assert tokens_of(load_keras(model, names=["x"])) == {"x": ["b"]}


@pytest.mark.needs("h5py")
def test_adapted_weights(save, tmp_path, monkeypatch):
    import h5py

    def model(value):
        with h5py.File(content := io.BytesIO(), "w") as file:
            file["layers/string_lookup/vars/idf_weights"] = value
        layer = lookup("x", output_mode="tf_idf", max_tokens=3, pad_to_max_tokens=True)
        return save([layer], {"string_lookup": "[UNK]\na"}, content.getvalue())

    assert load_keras(model(np.float32([2, 3, 0])))["x"](["a", "z", "a"]).tolist() == [2, 6, 0]
    with pytest.raises(DataLossError, match="has no idf_weights"):
        load_keras(model(h5py.ExternalLink(str(tmp_path / "other.h5"), "weights")))
    path = model(np.float32([2, 3, 0]))
    monkeypatch.setitem(sys.modules, "h5py", None)
    with pytest.raises(FailedPreconditionError, match="pip install h5py"):
        load_keras(path)


@pytest.mark.parametrize(
    ("owner", "limit", "cause"),
    [
        (_zip, "MOST_CONFIG_BYTES", "config's bytes"),
        (_zip, "MOST_VOCABULARY_BYTES", "vocabularies' bytes"),
        (_archive, "MOST_LAYERS", "layers"),
        (_archive, "MOST_IDS", "ids"),
    ],
)
def test_limits(save, monkeypatch, owner, limit, cause):
    path = save([lookup("x"), lookup("y", vocabulary=["a"])], {"string_lookup": "[UNK]\na"})
    monkeypatch.setattr(owner, limit, 1)
    with pytest.raises(DataLossError, match=f"its {cause} are .* over the limit of 1"):
        load_keras(path)


def test_files_that_are_no_model(save, tmp_path):
    with pytest.raises(NotFoundError):
        load_keras(tmp_path / "missing.keras")
    with pytest.raises(FailedPreconditionError, match="not a regular file"):
        load_keras(tmp_path)
    with pytest.raises(DataLossError, match="other than deflate"):
        load_keras(save([], method=zipfile.ZIP_BZIP2))
    with pytest.raises(DataLossError, match="over the limit"):
        load_keras(save([lookup("x", num_oov_indices=2**40, invert=True)]))
    whole = (path := save([lookup("x")], {"string_lookup": "[UNK]\nword"})).read_bytes()
    for content, cause in [
        (whole[:-30], "not a .keras file"),
        (whole.replace(b"word", b"ward"), "CRC"),
        (zipped({"other": b""}), "no config.json"),
        (zipped({"config.json": b"[" * 99}), "nests deeper"),
    ]:
        path.write_bytes(content)
        with pytest.raises(DataLossError, match=cause):
            load_keras(path)


def test_a_subclass_is_not_left_out_in_silence(save):
    own = lookup("own", vocabulary=["a"], num_oov_indices=1, oov_token="?")
    path = save([own | {"class_name": "Mine", "module": "mine"}, lookup("plain", vocabulary=["b"])])
    with pytest.raises(InvalidArgumentError, match=r"'Mine'.*names=\['plain'\]"):
        load_keras(path)
    assert list(load_keras(path, names=["plain"])) == ["plain"]


def test_a_damaged_name_is_not_blamed_on_the_model(save):
    path = save([lookup("city")], {"layers/string_lookup": "[UNK]\nOslo"})
    before, name, after = path.read_bytes().rpartition(b"string_lookup/")
    path.write_bytes(before + name.replace(b"k", b"j") + after)
    with pytest.raises(DataLossError):
        load_keras(path)


def test_lists_of_lists_are_rows_whatever_their_lengths():
    layer = mk.preprocessing.StringLookup(vocabulary=["a", "b"], output_mode="multi_hot")
    rows = [["a"], ["b", "a"], []]
    assert layer.map(rows) == [layer.map([row])[0] for row in rows]


def test_a_cross_of_a_feature_space_refuses_raw_strings(save, tmp_path):
    features = {
        "a": serialized("Feature", "a", preprocessor=lookup("one", vocabulary=["x"])),
        "b": serialized("Feature", "b", preprocessor=lookup("two", vocabulary=["y"])),
    }
    cross = serialized("Cross", "cross", feature_names=["a", "b"], crossing_dim=16)
    space = serialized("FeatureSpace", "space", features=features, crosses=[cross])
    layers = load_keras(save([space]))
    (loaded := layers["a_X_b"]).save(tmp_path / "cross.safetensors")
    ids = layers["a"](["x"]), layers["b"](["y"])
    for layer in (loaded, loaded.copy(), mk.load(tmp_path / "cross.safetensors")):
        assert layer(ids) == mk.preprocessing.HashedCrossing(16)(([1], [1]))
        with pytest.raises(InvalidArgumentError, match="features' ids, not their raw values"):
            layer((["x"], ids[1]))


def test_a_listed_token_that_ends_in_nul_is_refused(save):
    path = save([lookup("x", vocabulary=["a\0"])])
    with pytest.raises(InvalidArgumentError, match="ends in a NUL"):
        load_keras(path)
    layer = load_keras(path, overrides={"x": {"vocabulary": ["a"]}})["x"]
    assert layer(["a\0", "a"]).tolist() == [0, 1]  # as Keras gives
