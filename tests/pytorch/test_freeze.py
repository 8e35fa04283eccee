"""A frozen model gives what the live one does in eval(), in torch and in ONNX Runtime."""

import copy
import io
import sys
import threading

import numpy as np
import pytest

import mapkit as mk
from mapkit.errors import DataLossError, InvalidArgumentError, UnimplementedError

torch = pytest.importorskip("torch")
mt = pytest.importorskip("mapkit.torch")
# PyTorch has deprecated torch.jit, and its exporters use names that it has deprecated.
pytestmark = [
    pytest.mark.needs("torch"),
    pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning"),
]
nn, each, lookup, tensor = torch.nn, pytest.mark.parametrize, mk.lookup, torch.tensor

BIG, PADDING, MODES = 2**60, 0, ["sum", "mean", "sqrtn", "max"]
WIDE = 128  # the exporter itself merges small tensors that are equal
# Neighbours that a float would not tell apart, of which only some are known.
KNOWN = [5, BIG + 1, -(2**63), BIG + 3, -1, 2**63 - 1, 3, -BIG - 1, 2**31, 8, 2**32 + 5]
ASKED = [*KNOWN, PADDING, PADDING, BIG, BIG + 2, -BIG, 2**63 - 2, 1 - 2**63, 4, -2]


def embedding(keys=KNOWN, key_dtype=mk.int64, dim=3, **settings):
    table = mk.Embedding(dim, key_dtype, **settings)
    table.assign(keys, np.random.default_rng(len(keys)).normal(size=(len(keys), dim)))
    return table


def drawn(*shape):
    picks = np.random.default_rng(shape).integers(len(ASKED), size=shape)
    return tensor(ASKED)[torch.as_tensor(picks)]


def jagged(values, offsets):
    return torch.nested.nested_tensor_from_jagged(values, tensor(offsets))


def close(found, expected):
    """Only sums may differ, by their order."""
    if isinstance(expected, dict):
        assert list(found) == list(expected)
        for name in expected:
            close(found[name], expected[name])
    elif expected.is_nested:
        torch.testing.assert_close(found.unbind(), expected.unbind())
    else:
        torch.testing.assert_close(found, expected)


def assert_same(module, *arguments):
    close(mt.freeze(module)(*arguments), module.eval()(*arguments))


def id_map(keys=KNOWN, key_dtype=mk.int64, **settings):
    ids = mt.IdMap(2000, key_dtype, **settings)
    ids(keys)
    return ids


class Everything(nn.Module):
    """Exports are slow, so one model has every module."""

    def __init__(self):
        super().__init__()
        shared, few = embedding(dim=WIDE, padding_key=PADDING), embedding(KNOWN[:2])
        numbers = dict(zip(KNOWN[:2], range(2), strict=True))
        self.by_key = nn.ModuleDict(
            {
                "rows": mt.Embedding.from_table(shared),
                "int8": mt.Embedding.from_table(few.for_serving(mk.int8), padding_idx=BIG + 1),
                "float16": mt.Embedding.from_table(few.for_serving(mk.float16)),
                "empty": mt.Embedding(2),
                "uint64": mt.Lookup(lookup.StaticHashTable({2**64 - 1: 1.0, 5: 2.0}, -1.0)),
                "large": mt.Lookup(lookup.StaticHashTable({5: BIG + 1}, -BIG - 1)),
                "buckets": mt.Lookup(lookup.StaticVocabularyTable(numbers, 1_000_003)),
            }
        )
        self.bags = nn.ModuleDict({m: mt.EmbeddingBag.from_table(few, mode=m) for m in MODES})
        self.bags["padded"] = mt.EmbeddingBag.from_table(few, padding_idx=PADDING)
        self.closed = mt.EmbeddingBag.from_table(few, include_last_offset=True)
        self.features = mt.EmbeddingCollection({"item": shared, "a.b": few}, padding_idx=PADDING)
        modes = {"seen": None, "most": "max", "one": None}
        tables = dict.fromkeys([*modes, "usual"], few)
        self.by_mode = mt.EmbeddingCollection(tables, mode=modes, padding_idx=PADDING)
        items = id_map(KNOWN[:2], num_oov_ids=1000, padding_key=PADDING)
        self.ids = mt.IdMaps({"item": items, "a.b": items, "user": id_map([])})
        self.known = id_map([0, 1], num_oov_ids=0)
        self.head = nn.Sequential(nn.Dropout(), nn.Linear(WIDE + 3, 1))

    def forward(self, matrix, vector, offsets, weights):
        results = {name: module(matrix) for name, module in self.by_key.items()}
        for name, bag in self.bags.items():
            results[f"{name} of a matrix"] = bag(matrix)
            results[f"{name} of a vector"] = bag(
                vector, offsets, None if name == "max" else weights
            )
        splits = torch.cat([offsets, offsets.new_full((1,), vector.shape[0])])
        results["closed"] = self.closed(vector, splits, admit=False)
        results["features"] = self.head(self.features({"item": offsets + BIG, "a.b": matrix}))
        columns = {"seen": matrix, "most": matrix, "one": offsets, "usual": matrix}
        results |= self.by_mode(columns, admit=False)
        results |= self.ids({"item": vector, "a.b": matrix, "user": vector}, admit=False)
        results["known"] = self.known((weights > 0).long() - (weights < 0).long())
        return results


def batch(examples, width, count):
    random = np.random.default_rng(count)
    offsets = np.sort(random.integers(count + 1, size=examples))
    offsets[:1] = 0
    weights = tensor(random.uniform(0.5, 2, count), dtype=torch.float32)
    return drawn(examples, width), drawn(count), tensor(offsets), weights


EXAMPLE = batch(4, 3, 9)
OTHERS = [batch(30, 7, 50), batch(1, 1, 1), batch(2, 2, 0), batch(3, 0, 2), batch(0, 2, 0)]


def assert_serves(served, model, batches=OTHERS):
    for inputs in batches:
        close(served(*inputs), model(*inputs))


@pytest.fixture(scope="module")
def model():
    return Everything().eval()


@pytest.fixture(scope="module")
def program(model):
    examples, width, count = (torch.export.Dim(name) for name in ("examples", "width", "count"))
    shapes = {0: examples, 1: width}, {0: count}, {0: examples}, {0: count}
    return torch.export.export(mt.freeze(model), EXAMPLE, dynamic_shapes=shapes)


# The same results


def test_every_module(model):
    assert_serves(mt.freeze(model), model, [EXAMPLE, *OTHERS])


def test_against_a_dict():
    for size in range(18):
        entries = {3 * n - 20: n for n in range(size)}
        table = lookup.MutableHashTable(mk.int64, mk.int64, -1)
        table.insert(list(entries), list(entries.values()))
        found = mt.freeze(mt.Lookup(table))(torch.arange(-22, 35))
        assert found.tolist() == [entries.get(key, -1) for key in range(-22, 35)]


@each("stored", [mk.float32, mk.float64, mk.float16, mk.int8])
@each("shape", [(), (0,), (2, 0), (4, 3, 5)])
def test_rows_are_exact_and_stay_small(stored, shape):
    table = embedding(dim=16).for_serving(stored)
    for module in (mt.Embedding.from_table(table), mt.Lookup(table)):
        frozen = mt.freeze(module).double().float().half()
        found, expected = frozen(drawn(*shape)), module.half()(drawn(*shape))
        torch.testing.assert_close(found, expected, rtol=0, atol=0)
        row_bytes = 16 * np.dtype(stored).itemsize + 4 * (stored is mk.int8)
        size = sum(buffer.nbytes for buffer in frozen.buffers())
        assert size == len(KNOWN) * (8 + row_bytes) + row_bytes


@each("mode", MODES)
@each("stored", [mk.float32, mk.float64, mk.int8])
def test_bags(mode, stored):
    # This padding key has a row, which other modules may read.
    bag = mt.EmbeddingBag.from_table(embedding().for_serving(stored), mode=mode, padding_idx=5)
    keys, splits = tensor([5, 5, 3, 8, 4, 5, 3, 4, 8, 3]), [0, 0, 2, 4, 7, 8, 10, 10]
    weights = tensor([np.nan, 1, 2, -2, 3, 4, 5, 6, 0, 0])
    assert_same(bag, keys.int(), tensor(splits[:-1], dtype=torch.int32))
    assert_same(bag, keys.view(5, 2))
    assert_same(bag, keys.view(2, 5).T)
    assert_same(bag, keys[:0].view(3, 0))
    assert_same(bag, jagged(keys, splits))
    assert_same(bag, jagged(keys, [3, 4, 7]))
    if mode != "max":
        assert_same(bag, keys, tensor(splits[:-1]), weights)
        assert_same(bag, keys.view(5, 2), None, weights.view(5, 2).double())
        assert_same(bag, jagged(keys, splits), None, jagged(weights, splits))


def test_jagged_keys():
    table, keys = embedding(), tensor(ASKED)
    gaps = torch.nested.narrow(drawn(3, 4), 1, tensor([0, 1, 2]), tensor([2, 0, 2]), torch.jagged)
    for rows in (jagged(keys, [0, 2, 2, len(keys)]), gaps):
        for kind in (mt.Embedding.from_table, mt.EmbeddingBag.from_table, mt.Lookup):
            assert_same(kind(table), rows)
        assert_same(id_map(num_oov_ids=5), rows)
        assert_same(mt.EmbeddingCollection({"a": table, "b": table}), {"a": rows, "b": keys[:3]})


def test_modes_by_feature():
    tables, rows = dict.fromkeys("abc", embedding()), jagged(drawn(9), [0, 2, 2, 9])
    for modes in ({"a": "max", "b": "sum"}, {"a": None, "b": "sqrtn", "c": None}):
        features = mt.EmbeddingCollection(tables, mode=modes, padding_idx=5)
        assert_same(features, {"a": rows, "b": rows, "c": drawn(3, 4)})
    assert mt.freeze(features)(dict.fromkeys("abc", rows))["a"].shape[1] == rows.shape[1]


INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 32, 64)]


@each("held", INTEGERS)
def test_a_key_of_another_dtype_is_found_only_if_it_is_equal(held):
    limits = np.iinfo(held)
    keys = np.array(sorted({limits.min, limits.max, limits.max // 2 + 1, 7}), held)
    padded = embedding(keys[:-1], held, padding_key=limits.max)
    buckets = lookup.StaticVocabularyTable(lookup.KeyValueTensorInitializer(keys[:1], [0]), 97)
    modules = [mt.Embedding.from_table(embedding(keys, held)), mt.Lookup(buckets)]
    modules.append(id_map(keys[1:2], held, num_oov_ids=1000, padding_key=keys[0]))
    for module in (*modules, mt.EmbeddingBag.from_table(padded)):
        for given in INTEGERS:
            asked = np.concatenate([keys.astype(given), np.array([-1, 2**32 + 7]).astype(given)])
            assert_same(module, tensor(np.stack([asked, np.full_like(asked, 7)], 1)))


@each("dtype", ["bool", "uint8", "int16", "uint16", "uint64", "float16", "bfloat16", "complex64"])
def test_values_of_any_dtype_and_shape(dtype):
    if dtype == "bfloat16":
        dtype = pytest.importorskip("ml_dtypes").bfloat16
    values = (np.arange(4 * len(KNOWN)).reshape(-1, 2, 2) - 3).astype(dtype)
    for rows in (values, values[:, 0, 0]):
        table = lookup.MutableHashTable(mk.int64, dtype, rows[0])
        table.insert(KNOWN, rows)
        assert_same(mt.Lookup(table), drawn(5, 6))


def test_every_kind_of_table():
    dense = lookup.DenseHashTable(mk.int64, mk.float32, [1, 2], empty_key=-7, deleted_key=-8)
    dense.insert(KNOWN, np.arange(2.0 * len(KNOWN)).reshape(-1, 2))
    dense.remove(KNOWN[:2])
    repeats = lookup.Vocabulary.from_keys([8, 5, 8, 3, 5], default=9, on_duplicate="keep_ids")
    for table in (dense, repeats, lookup.StaticVocabularyTable({5: 0, 3: -1}, 1)):
        assert_same(mt.Lookup(table), tensor(ASKED))


@each("buckets", [2, 1000, 2**62 - 5])
def test_buckets_of_every_length_of_key(buckets):
    module = mt.Lookup(lookup.StaticVocabularyTable({9: 0}, buckets))
    edges = [10**digits + step for digits in range(20) for step in (-1, 0, 10**digits // 3)]
    assert_same(module, tensor([*ASKED, *(s * n for n in edges if n < 2**63 for s in (1, -1))]))
    assert_same(module, tensor(np.array([*edges, 2**63, 2**64 - 1], np.uint64)))


def test_an_id_map_with_no_ids_for_unknown_keys():
    ids = id_map(num_oov_ids=0, padding_key=PADDING)
    assert_same(ids, tensor([PADDING, *KNOWN]))
    with pytest.raises(RuntimeError, match="num_oov_ids is 0"):
        mt.freeze(ids)(tensor([5, 4]))
    ids.vocabulary.add(np.arange(2000))
    with pytest.raises(InvalidArgumentError, match="num_ids has room for"):
        mt.freeze(ids)


def test_mapped_tables(tmp_path):
    tables = [embedding(), embedding().for_serving(mk.int8), lookup.Vocabulary.from_keys(KNOWN)]
    for number, table in enumerate(tables):
        table.save(path := tmp_path / str(number))
        assert_same(mt.Lookup(mk.load(path, mmap=True)), tensor(ASKED))
    saved, row = (tmp_path / "0").read_bytes(), tables[0].lookup(5).tobytes()
    (tmp_path / "damaged").write_bytes(saved.replace(row, bytes(len(row))))
    unverified = mt.Lookup(mk.load(tmp_path / "damaged", mmap=True, verify=False))
    with pytest.raises(DataLossError):
        mt.freeze(unverified)


# The copy


def test_the_original_is_untouched_and_goes_its_own_way():
    table = embedding(track_changes=True, optimizer=mk.optimizers.SGD(1))
    model, keys = nn.Sequential(mt.Embedding.from_table(table), nn.Linear(3, 1)), tensor(ASKED)
    before = dict(table.stats())
    frozen = mt.freeze(model)
    assert model.training and not frozen.training and dict(table.stats()) == before
    expected = frozen(keys)
    model(keys).sum().backward()
    torch.optim.SGD(model.parameters(), 1).step()
    assert frozen.train()(keys).equal(expected) and not model(keys).equal(expected)
    assert [name for name, _ in frozen.named_parameters()] == ["1.weight", "1.bias"]
    assert (frozen[0].num_embeddings, frozen[0].embedding_dim) == (len(KNOWN), 3)


def test_what_is_shared_is_stored_once():
    table = embedding()
    module = mt.Embedding.from_table(table)
    holders = [module, module, mt.Lookup(table), mt.EmbeddingCollection({"a": table, "b": table})]
    frozen = mt.freeze(nn.ModuleList(holders)).double()
    assert frozen[0] is frozen[1]
    assert len({value.data_ptr() for value in frozen.state_dict().values()}) == 2  # keys and rows


def test_state_dicts_pickles_and_devices(model):
    frozen, file = mt.freeze(model), io.BytesIO()
    torch.save(frozen.state_dict(), file)
    blank = copy.deepcopy(frozen).to("meta")
    assert all(result.is_meta for result in blank(*EXAMPLE).values())
    blank.to_empty(device="cpu").load_state_dict(torch.load(io.BytesIO(file.getvalue())))
    torch.save(blank, file := io.BytesIO())
    assert_serves(torch.load(io.BytesIO(file.getvalue()), weights_only=False), model, [EXAMPLE])


def test_results_start_in_the_modules_dtype():
    tables = {"a": embedding(), "b": embedding(dtype=mk.float64)}
    for dtype in (torch.bfloat16, torch.float64):
        assert_same(mt.EmbeddingBag.from_table(tables["a"]).to(dtype), drawn(4, 3))
        assert_same(mt.EmbeddingCollection(tables).to(dtype), {"a": drawn(4), "b": drawn(4, 3)})


def test_hooks_come_along():
    module = mt.Embedding.from_table(embedding())
    module.register_forward_pre_hook(lambda _, inputs: inputs[0] + 2)
    module.register_forward_hook(lambda _, args, kwargs, rows: 2 * rows, with_kwargs=True)
    assert_same(module, tensor([1, 3, 5]))


def test_wrappers_come_off_or_along(tmp_path):
    model = nn.Sequential(mt.Embedding.from_table(embedding()), nn.Linear(3, 1)).eval()
    compiled = mt.freeze(torch.compile(model, backend="eager", fullgraph=True))
    close(compiled(drawn(9)), model(drawn(9)))
    store = torch.distributed.FileStore(str(tmp_path / "store"), 1)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GLOO_SOCKET_IFNAME", "lo" if sys.platform == "linux" else "lo0")
        torch.distributed.init_process_group("gloo", store=store, rank=0, world_size=1)
        try:
            frozen = mt.freeze(nn.parallel.DistributedDataParallel(model))
        finally:
            torch.distributed.destroy_process_group()
    assert type(frozen) is nn.Sequential
    close(frozen(drawn(9)), model(drawn(9)))


# Exports


@pytest.mark.slow
def test_torch_export(model, program):
    assert not [node for node in program.graph.nodes if "mapkit" in str(node.target)]
    assert_serves(program.module(), model)
    with pytest.raises(RuntimeError, match="offsets must start at 0"):
        program.module()(*EXAMPLE[:2], EXAMPLE[2] + 1, *EXAMPLE[3:])


@pytest.mark.slow
def test_strict_export(model):
    program = torch.export.export(mt.freeze(model), EXAMPLE, strict=True)
    assert_serves(
        program.module(), model, [tuple(x.flip(0) if n < 2 else x for n, x in enumerate(EXAMPLE))]
    )


def test_jit_trace(model):
    traced = torch.jit.trace(mt.freeze(model), EXAMPLE, strict=False, check_trace=False)
    assert_serves(traced, model, OTHERS[:1])


@pytest.mark.slow
@pytest.mark.needs("onnxscript")
@pytest.mark.needs("onnxruntime")
def test_onnx_runtime(model, program):
    import onnxruntime

    exported = torch.onnx.export(program, dynamo=True, verbose=False).model_proto
    shapes = [(list(each.dims), each.data_type) for each in exported.graph.initializer]
    float32, int8, float16 = 1, 3, 10
    assert shapes.count(([len(KNOWN) + 1, WIDE], float32)) == 1
    assert [shapes.count(([3, 3], dtype)) for dtype in (float32, int8, float16)] == [1, 1, 1]
    session, names = onnxruntime.InferenceSession(exported.SerializeToString()), model(*EXAMPLE)

    def served(*inputs):
        feed = {its.name: x.numpy() for its, x in zip(session.get_inputs(), inputs, strict=True)}
        return dict(zip(names, map(torch.from_numpy, session.run(None, feed)), strict=True))

    assert_serves(served, model)
    with pytest.raises(Exception, match="out of data bounds"):
        served(*EXAMPLE[:2], EXAMPLE[2] + 1, *EXAMPLE[3:])
    with pytest.raises(Exception, match="out of data bounds"):
        served(*EXAMPLE[:3], -EXAMPLE[3])  # a key for which an IdMap has no id


# What freeze and a frozen module refuse


@each("key_dtype", [str, mk.float64, mk.bool, "datetime64[D]", (mk.int64, mk.int64)])
def test_other_keys_are_refused(key_dtype):
    model = nn.ModuleDict({"words": mt.Embedding(2, key_dtype)})
    with pytest.raises(UnimplementedError, match=r"Embedding 'words': its keys are .*Vocabulary"):
        mt.freeze(model)
    with pytest.raises(UnimplementedError, match="for the feature 'b', its keys are"):
        mt.freeze(mt.EmbeddingCollection({"a": 2, "b": model["words"].table}))
    with pytest.raises(UnimplementedError, match="IdMap '_map_b': its keys are"):
        mt.freeze(mt.IdMaps({"a": mt.IdMap(9), "b": mt.IdMap(9, key_dtype)}))


def test_what_would_be_frozen_wrongly_is_refused():
    class Doubled(mt.Embedding):
        def forward(self, input):
            return 2 * super().forward(input)

    class Shifted(lookup.Vocabulary):
        def lookup(self, keys, default=None):
            return super().lookup(keys, default) + 1

    vectors = lookup.MutableHashTable(mk.int64, mk.int64, 0, key_shape=(2,))
    for module, cause in [
        (Doubled(2), "its forward is not"),
        (mt.Lookup(Shifted(mk.int64)), "a lookup of its own"),
        (mt.Lookup(vectors), r"its keys are int64\[2\]"),
    ]:
        with pytest.raises(UnimplementedError, match=cause):
            mt.freeze(module)
    with pytest.raises(InvalidArgumentError, match="from_table"):
        mt.freeze(embedding())
    with pytest.raises(UnimplementedError, match=r"use torch\.export"):
        torch.jit.script(mt.freeze(mt.Embedding(2)))


def test_bad_inputs_are_refused():
    bag, keys = mt.freeze(mt.EmbeddingBag(2)), tensor([1, 2, 3])
    rows, features = jagged(keys, [0, 1, 3]), mt.freeze(mt.EmbeddingCollection({"a": 2, "b": 2}))
    for module, arguments, cause in [
        (bag, ([[1, 2]],), "only tensors"),
        (bag, (torch.ones(2, 2),), "must hold integers"),
        (bag, (keys,), "without offsets"),
        (bag, (keys[None], keys), "with offsets"),
        (bag, (keys, keys[None]), "offsets must be a vector"),
        (bag, (keys[None], None, torch.ones(3, 1)), "as input is"),
        (bag, (rows, None, jagged(torch.ones(3), [0, 2, 3])), "cut into bags as the keys"),
        (bag, (jagged(keys[:, None], [0, 3]).transpose(1, 2),), "ragged in axis 1"),
        (mt.freeze(mt.EmbeddingBag(2, mode="max")), (rows, None, keys), "takes no weights"),
        (features, ({"a": keys},), "no feature 'b'"),
        (features, ({"a": keys, "b": keys[:1]},), "'b' has 1 examples"),
        (features, ({"a": keys, "b": keys[None, None]},), "'b': Expected a vector"),
    ]:
        with pytest.raises(InvalidArgumentError, match=cause):
            module(*arguments)
    closed = mt.freeze(mt.EmbeddingBag(2, include_last_offset=True))
    for module, offsets in [(bag, [1]), (bag, [0, 2, 1]), (bag, [0, 4]), (closed, [0, 2])]:
        with pytest.raises(RuntimeError, match="offsets must start at 0"):
            module(keys, tensor(offsets))


# What is not frozen is never captured


class Calling(nn.Module):
    def __init__(self, module, call):
        super().__init__()
        self.module, self.call = module, call

    def forward(self, keys):
        return self.call(self.module, keys) + keys.sum()


def ids():
    return mt.Lookup(lookup.Vocabulary.from_keys([10, 20]))


UNFROZEN = {
    "a bare Lookup": ids,
    "a bare Embedding": lambda: mt.Embedding(2),
    "a bare IdMap": lambda: mt.IdMap(9),
    "IdMaps": lambda: Calling(
        mt.IdMaps({"a": mt.IdMap(9)}), lambda module, x: module({"a": x})["a"]
    ),
    "a list": lambda: Calling(ids(), lambda module, _: module([10])),
    "strings": lambda: Calling(mt.Embedding(2, str), lambda module, _: module(["a"])),
    "forward": lambda: Calling(mt.EmbeddingBag(2), lambda module, x: module.forward(x[None])),
    "ragged rows": lambda: Calling(mt.EmbeddingBag(2), lambda module, x: module([x, x[:1]])),
    "a dict": lambda: Calling(mt.EmbeddingCollection({"a": 2}), lambda module, x: module({"a": x})),
}
TOOLS = {
    "trace": torch.jit.trace,
    "script": lambda model, _: torch.jit.script(model),
    "fx": lambda model, _: torch.fx.symbolic_trace(model),
    "export": lambda model, inputs: torch.export.export(model, inputs, strict=False),
    "strict": lambda model, inputs: torch.export.export(model, inputs, strict=True),
}


@each("tool", TOOLS)
@each("kind", UNFROZEN)
def test_an_unfrozen_module_is_refused(kind, tool):
    # The compiler puts an error in one of its own.
    with pytest.raises(Exception if tool == "strict" else UnimplementedError, match=r"\.freeze\("):
        TOOLS[tool](UNFROZEN[kind](), (tensor([10, 20]),))


@pytest.mark.slow
@pytest.mark.needs("onnxscript")
@each("dynamo", [False, True])
def test_onnx_refuses_an_unfrozen_module(dynamo):
    with pytest.raises(Exception, match=r"\.freeze\("):
        torch.onnx.export(ids().eval(), (tensor([10, 20]),), io.BytesIO(), dynamo=dynamo)


def test_compile_is_no_capture():
    compiled = torch.compile(nn.Sequential(ids(), nn.ReLU()), backend="aot_eager")
    assert [compiled(tensor(keys)).tolist() for keys in ([10, 20], [20, 99])] == [[0, 1], [1, 0]]


@each("tool", ["trace", "fx", "export"])
def test_a_capture_in_another_thread_refuses_nothing(tool):
    live, found = ids().forward, []

    def serve_meanwhile(_, keys):
        thread = threading.Thread(target=lambda: found.append(live([20]).tolist()))
        thread.start()
        thread.join()
        return keys

    TOOLS[tool](Calling(None, serve_meanwhile), (tensor([10]),))
    assert found[0] == [1]


def test_a_forward_may_ask_for_a_maps_size_but_not_for_a_tables_keys():
    class Scores(nn.Module):
        def __init__(self):
            super().__init__()
            self.ids, self.rows = mt.IdMaps({"item": mt.IdMap(9)}), nn.Embedding(9, 2)

        def forward(self, keys):
            items = self.ids.maps["item"]
            rows = self.rows(items(keys))
            return rows @ self.rows.weight[items.first_id :][: len(items.vocabulary)].T

    model, keys = Scores(), tensor([7, 5, 7])
    scores = model(keys)
    assert scores.shape == (3, 2) and torch.equal(mt.freeze(model)(keys), scores)
    with pytest.raises(UnimplementedError, match="keep them in a buffer"):
        mt.freeze(mt.Embedding(2)).table.keys()
