"""`admit=False` in the modules: the rows learn, but no key is added, counted or marked as used."""

import pytest

import mapkit as mk
from mapkit.errors import InvalidArgumentError

torch = pytest.importorskip("torch")
mt = pytest.importorskip("mapkit.torch")
checkpoint = pytest.importorskip("torch.utils.checkpoint").checkpoint
pytestmark = pytest.mark.needs("torch")
each = pytest.mark.parametrize

READERS = {
    "rows": lambda table: mt.Embedding.from_table(table),
    "bags": lambda table: mt.EmbeddingBag.from_table(table, mode="sum"),
    "features": lambda table: mt.EmbeddingCollection({"a": table}, mode="sum"),
    "sequences": lambda table: mt.EmbeddingCollection({"a": table}, mode={"a": None}),
}


def table_of(**settings):
    table = mk.Embedding(1, init_std=1, seed=0, **settings)
    table.assign([1, 2], [[4], [8]])
    return table


@each("how", ["eager", "ragged", "compiled"])
@each("kind", READERS)
def test_it_learns_and_changes_nothing_else(kind, how):
    module = READERS[kind](table := table_of(min_count=2, max_size=2))

    def loss(keys, admit):
        found = module({"a": keys} if kind in ("features", "sequences") else keys, admit=admit)
        found = found["a"] if kind == "sequences" else found
        return (found.values() if found.is_nested else found).sum()

    form = mk.ragged if how == "ragged" else torch.tensor
    if how == "compiled":
        torch.compiler.reset()
        loss = torch.compile(loss, backend="aot_eager", fullgraph=True)
    loss(form([[1, 3, 3]]), False).backward()
    torch.optim.SGD(module.parameters(), 1).step()
    assert table[[1, 2, 3]].ravel().tolist() == [3, 8, 0]
    loss(form([[3, 4, 4]]), True)
    assert sorted(table.keys()) == [2, 4]


@each("reentrant", [False, True])
def test_a_checkpoint_replays_it_as_it_was_before_a_key_was_admitted(reentrant):
    def outcome(run):
        module, x = mt.Embedding.from_table(table_of()), torch.ones(1, requires_grad=True)
        y = run(lambda x: x * module([1, 3], admit=False).sum() * module([2, 3]).sum(), x)
        run(lambda x: x * module([3, 5], admit=False).sum(), y).backward()
        torch.optim.SGD(module.parameters(), 1).step()
        return x.grad.item(), [part.tolist() for part in module.table.export()]

    found = outcome(lambda function, x: checkpoint(function, x, use_reentrant=reentrant))
    assert found == outcome(lambda function, x: function(x))


def test_a_tied_output_trains_as_with_a_weight():
    ours, theirs = mt.Embedding(3), torch.nn.Embedding(5, 3)
    ours.table.assign(range(5), theirs.weight.detach())
    ids = torch.tensor([1, 4, 1])
    for module, weight in [(ours, ours(ours.table.keys(), admit=False)), (theirs, theirs.weight)]:
        torch.nn.functional.cross_entropy(module(ids) @ weight.T, ids - 1).backward()
        torch.optim.SGD(module.parameters(), 1).step()
    torch.testing.assert_close(torch.from_numpy(ours.table[range(5)]), theirs.weight.detach())


def test_it_must_be_a_bool():
    with pytest.raises(InvalidArgumentError, match="admit"):
        mt.Embedding(1)([1], admit="no")


@pytest.mark.filterwarnings("ignore:The .grad attribute")  # PyTorch's own, at a graph break
def test_a_compiled_forward_may_read_a_table_as_a_whole():
    module, ids = mt.Embedding(2), mt.IdMap(9)

    def forward(keys):
        rows, table, _ = module(keys), module.table, ids(keys)
        best = table.top_k(rows.detach(), 1, exclude=keys)[0] if len(table) > 2 else None
        return rows @ module(table.keys(), admit=False).T, best, table.export()[0], ids.keys()

    compiled = torch.compile(forward, backend="eager")
    compiled(torch.tensor([7, 5]))
    scores, best, exported, numbered = compiled(torch.tensor([5, 6]))
    torch.testing.assert_close(scores, module([5, 6]) @ module([7, 5, 6]).T)
    assert best.tolist() == [[7], [7]] and exported.tolist() == numbered.tolist() == [7, 5, 6]
