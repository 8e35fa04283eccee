"""mapkit.torch against torch's own embeddings and optimizers, and against docs/torch.md."""

import contextlib
import copy
import io
import json
import math
import pickle
import subprocess
import sys
import warnings

import numpy as np
import pytest

import mapkit as mk
from mapkit.errors import FailedPreconditionError, InvalidArgumentError
from mapkit.optimizers import SGD, Adagrad, Adam

torch = pytest.importorskip("torch")
mt = pytest.importorskip("mapkit.torch")
checkpoint = pytest.importorskip("torch.utils.checkpoint").checkpoint
pytestmark = [
    pytest.mark.needs("torch"),
    pytest.mark.filterwarnings("ignore:Sparse CSR tensor support is in beta"),
    pytest.mark.filterwarnings("ignore:Sparse invariant checks are implicitly disabled"),
]
nn, tensor, schedulers = torch.nn, torch.tensor, torch.optim.lr_scheduler
close, each = torch.testing.assert_close, pytest.mark.parametrize

IDS = tensor(np.random.default_rng(0).integers(-(2**63), 2**63, 30))
RULES = {"SGD": SGD, "Adagrad": Adagrad, "SparseAdam": Adam}
MODES = ["sum", "mean", "sqrtn"]


@pytest.fixture(autouse=True)
def seeded_on_one_thread():
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    torch.manual_seed(0)
    yield
    torch.set_num_threads(threads)


def embedding(key_dtype=mk.int64, dim=2, **settings):
    return mt.Embedding(dim, key_dtype, **{"optimizer": SGD(1.0), "init_std": 1, **settings})


def bag(key_dtype=mk.int64, dim=2, **settings):
    return mt.EmbeddingBag(dim, key_dtype, **{"optimizer": SGD(1.0), "init_std": 1, **settings})


def counter(**settings):
    """With the sum of the rows for a loss, a key's row is minus the count of its uses."""
    module = embedding(dim=1, init_std=0, **settings)
    return module, mt.SparseOptimizer(module)


def use(module, *keys):
    module(list(keys)).sum().backward()


def rows(module, keys):
    return torch.from_numpy(module.table.lookup(keys))


def values(module, *keys):
    return rows(module, list(keys)).flatten().tolist()


def contents(module):
    return {name: value.tolist() for name, value in module.state_dict().items()}


def reloaded(state):
    file = io.BytesIO()
    torch.save(state, file)
    return torch.load(io.BytesIO(file.getvalue()))


def twins(rule="SGD", mode=None, dtype=torch.float64, sparse=True):
    """Ours on IDS, and torch's on their positions, with equal rows."""
    settings = {"optimizer": RULES[rule](0.05), "dim": 5, "dtype": dtype}
    if mode is None:
        ours, theirs = embedding(**settings), nn.Embedding(30, 5, sparse=sparse, dtype=dtype)
    else:
        ours = bag(mode=mode, **settings)
        theirs = nn.EmbeddingBag(30, 5, mode=mode, sparse=sparse, dtype=dtype)
    ours.table.assign(IDS, theirs.weight.detach())
    return ours, theirs


# Agreement with torch


@each("dtype", [torch.float32, torch.float64])
@each("mode", [None, "mean", "sum"])
@each("rule", RULES)
def test_training_agrees_with_torch(rule, mode, dtype):
    ours, theirs = twins(rule, mode, dtype)
    optimizers = mt.SparseOptimizer(ours), getattr(torch.optim, rule)(theirs.parameters(), 0.05)
    for step in range(60):
        for _ in range(1 + step % 3):  # accumulation
            places, target = torch.randint(30, (12,)), torch.randn(5, dtype=dtype)
            offsets = torch.cat([tensor([0]), torch.randint(13, (4,)).sort().values])
            rest = {None: [], "mean": [offsets], "sum": [offsets, torch.rand(12, dtype=dtype)]}
            for found in ours(IDS[places], *rest[mode]), theirs(places, *rest[mode]):
                (found - target).square().mean().backward()
        for optimizer in optimizers:
            optimizer.step()
            optimizer.zero_grad()
    close(rows(ours, IDS), theirs.weight.detach())
    assert (ours.num_embeddings, ours.embedding_dim) == (30, 5)


@each(
    "schedule",
    [
        lambda o: schedulers.StepLR(o, 3, 0.5),
        lambda o: schedulers.LambdaLR(o, lambda step: step / 10),
        lambda o: schedulers.CosineAnnealingLR(o, 5),
        lambda o: schedulers.OneCycleLR(o, 0.3, 13, cycle_momentum=False),
    ],
    ids=["step", "warm_up_from_zero", "cosine", "one_cycle"],
)
@each("rule", RULES)
def test_schedulers_agree_with_torch(rule, schedule):
    ours, theirs = twins(rule)
    for module, keys, optimizer in [
        (ours, IDS, mt.SparseOptimizer(ours)),
        (theirs, torch.arange(30), getattr(torch.optim, rule)(theirs.parameters(), 0.05)),
    ]:
        scheduler = schedule(optimizer)
        for step in range(12):
            optimizer.zero_grad()
            module(keys[step : step + 5]).square().sum().backward()
            optimizer.step()
            scheduler.step()
    close(rows(ours, IDS), theirs.weight.detach())


# Inputs


@each("shape", [(), (0,), (4,), (2, 0), (2, 3), (2, 1, 3)])
@each("form", [lambda x: x, torch.Tensor.int, torch.Tensor.numpy, torch.Tensor.tolist])
def test_keys_of_any_shape_and_form(form, shape):
    module, keys = embedding(), torch.randint(-3, 3, shape)
    found = module(form(keys))
    assert found.shape == (*shape, 2)
    close(found.reshape(-1, 2), rows(module, keys.flatten()))
    found.sum().backward()
    mt.SparseOptimizer(module).step()
    assert module.num_embeddings == len(keys.unique())


@each("form", [list, tuple, np.array, lambda x: np.array(x, object), lambda x: np.array(x, "T")])
def test_strings(form):
    module = embedding(str, 1, optimizer=SGD(0.5), init_std=0)
    module(form(["u1", "naïve", "u1", ""])).sum().backward()
    mt.SparseOptimizer(module).step()
    assert values(module, "u1", "naïve", "", "u3") == [-1, -0.5, -0.5, 0]


@each("dtype", [torch.int32, torch.int64, torch.uint64])
def test_torch_key_dtypes(dtype):
    module = embedding(dtype)
    module(tensor([torch.iinfo(dtype).min, torch.iinfo(dtype).max], dtype=dtype))
    assert torch.iinfo(dtype).max in module.table and module.num_embeddings == 2


@each("mode", MODES)
@each("weighted", [False, True])
@each("training", [False, True])
def test_every_form_of_ragged_bags(mode, weighted, training):
    module, keys = bag(mode=mode), [7, 8, 7, 9]
    table = module.table
    table(keys)
    closed = mt.EmbeddingBag.from_table(table, mode=mode, include_last_offset=True)
    flat, nested = ([1.0, 2, 3, 4], [[], [1.0, 2, 3], [], [4.0], []]) if weighted else (None, None)
    factors = tensor(flat or [1.0] * 4)
    expected = torch.zeros(5, 2)
    for row, part in (1, slice(3)), (3, slice(3, 4)):
        divisor = {"sum": 1, "mean": factors[part].sum(), "sqrtn": factors[part].norm()}[mode]
        expected[row] = factors[part] @ rows(module, keys[part]) / divisor
    with torch.set_grad_enabled(training):
        for form in list, np.array, tensor, lambda x: tensor(x).int():
            close(module(form(keys), form([0, 0, 3, 3, 4]), flat and form(flat)), expected)
            close(closed(form(keys), form([0, 0, 3, 3, 4, 4]), flat and form(flat)), expected)
        for weights in nested, flat, flat and tensor(flat):
            close(module([[], [7, 8, 7], [], [9], []], per_sample_weights=weights), expected)


@each("form", [list, np.array, tensor, lambda x: tensor(x).T.contiguous().T])
@each("include_last_offset", [False, True])
def test_a_matrix_is_a_bag_for_each_row(form, include_last_offset):
    module = bag(mode="sum", include_last_offset=include_last_offset)
    keys, weights = [[1, 2, 3], [3, 3, 4]], [[1.0, 2, 3], [4.0, 5, 6]]
    found = module(form(keys), per_sample_weights=form(weights))
    close(found, (rows(module, keys) * tensor(weights)[..., None]).sum(1))


@each("key_dtype", [mk.int64, str])
@each(("arguments", "count"), [([[]], 0), ([[], []], 0), ([[[], []]], 2), ([[], [0]], 1)])
def test_batches_without_keys(key_dtype, arguments, count):
    module = bag(key_dtype)
    found = module(*arguments)
    close(found, torch.zeros(count, 2))
    found.sum().backward()
    mt.SparseOptimizer(module, max_grad_norm=1).step()


@each("form", [np.array, tensor])
def test_a_list_of_vectors_is_bags_whatever_their_lengths(form):
    module = bag()
    for bags in [[1, 2], [3, 4]], [[1, 2], [3]]:
        close(module([form(keys) for keys in bags]), module(bags))


@each("mode", MODES)
@each("frozen", [False, True])
@each(
    ("arguments", "shape"),
    [
        ((tensor([1, 2, 1, 3]), tensor([0, 0, 3])), (4,)),
        ((tensor([[1, 2], [1, 3]]), None), (2, 2)),
        (([[1, 2, 1], [], [3]], None), (4,)),
    ],
)
def test_weights_pass_gradcheck(mode, frozen, arguments, shape):
    module = bag(mode=mode, dtype=torch.float64).requires_grad_(not frozen)
    mt.SparseOptimizer(module)
    module.table([1, 2, 3])
    weights = (torch.rand(shape, dtype=torch.float64) + 0.5).requires_grad_()
    assert torch.autograd.gradcheck(lambda w: module(*arguments, w), weights)


@each("mode", MODES)
def test_weighted_bags_move_their_rows_as_dense_arithmetic_does(mode):
    module, weights = bag(mode=mode), tensor([1.0, 2, 4])
    found = module([1, 2, 1], [0], weights)
    dense = rows(module, [1, 2]).requires_grad_()
    divisor = {"sum": 1, "mean": weights.sum(), "sqrtn": weights.norm()}[mode]
    (found.square() + (weights @ dense[[0, 1, 0]] / divisor).square()).sum().backward()
    mt.SparseOptimizer(module).step()
    close(rows(module, [1, 2]), dense - dense.grad)


def test_buffers_may_be_reused_before_backward():
    module = bag(dim=1, mode="sum", init_std=0)
    arguments = tensor([1, 2, 3]), tensor([0, 2]), tensor([1.0, 2, 3])
    found, gradient = module(*arguments), tensor([[1.0], [10.0]])
    for argument in arguments:
        argument.zero_()
    found.add_(5).backward(gradient)
    gradient.zero_()
    mt.SparseOptimizer(module).step()
    assert values(module, 0, 1, 2, 3) == [0, -1, -2, -30]


# When keys are admitted

QUIET = {
    "eval": lambda module: contextlib.nullcontext(module.eval()),
    "frozen": lambda module: contextlib.nullcontext(module.requires_grad_(False)),
    "no_grad": lambda module: torch.no_grad(),
    "inference_mode": lambda module: torch.inference_mode(),
}


@each("how", QUIET)
@each("make", [embedding, bag])
def test_only_training_admits_counts_or_uses_keys(how, make):
    module = make(min_count=2, counters=64, max_size=2)
    model = nn.Sequential(module)
    known = model([[1], [1], [2], [2]])[0].detach()
    before = contents(module)
    with QUIET[how](model):
        found = model([[1], [3], [3]])
    close(found, torch.stack([known, 0 * known, 0 * known]))
    assert found.requires_grad == (how == "eval")
    assert contents(module) == before


@each("how", QUIET)
@each(("key_dtype", "key"), [(str, None), (mk.int32, 2**40)])
def test_outside_training_a_key_that_cannot_be_stored_is_zeros(how, key_dtype, key):
    module = embedding(key_dtype)
    with QUIET[how](module):
        assert module([key]).tolist() == [[0, 0]]


def test_known_rows_learn_under_eval_as_in_torch():
    module, optimizer = counter()
    module([1])
    use(module.eval(), 1, 2)
    optimizer.step()
    assert values(module, 1, 2) == [-1, 0] and module.num_embeddings == 1


def test_a_frozen_bag_stays_while_its_weights_learn():
    module, weights = bag(mode="sum"), torch.ones(2, requires_grad=True)
    known, before = module([[1]]).sum().item(), contents(module)
    module.requires_grad_(False)([1, 2], [0], weights).sum().backward()
    mt.SparseOptimizer(module).step()
    close(weights.grad, tensor([known, 0]))
    assert contents(module) == before


def test_a_row_that_was_read_stays_until_its_step():
    module, optimizer = counter(max_size=3)
    first = module([1]).sum()
    use(module, 2)
    for key in range(10, 20):
        module([key])  # nothing keeps these graphs
    (first + 10 * module([3]).sum()).backward()
    with pytest.raises(FailedPreconditionError, match="max_size is 3"):
        module([4])
    optimizer.step()
    assert values(module, 1, 2, 3) == [-1, -1, -10]
    assert module([4, 5, 6]).shape == (3, 1)


def test_an_empty_table_under_eval_could_never_learn():
    found = embedding().eval()([1])
    with pytest.raises(FailedPreconditionError, match=r"Call train\(\)"):
        found.sum().backward()


def test_the_seed_comes_from_torch():
    def first_rows(seed):
        torch.manual_seed(seed)
        modules = mt.Embedding(4), mt.Embedding(4), mt.EmbeddingCollection({"a": 4})
        return [tuple(m({"a": [1]} if m is modules[2] else [1])[0].tolist()) for m in modules]

    assert first_rows(1) == first_rows(1) and len({*first_rows(1), *first_rows(2)}) == 6


# Dtypes and devices


@each("dtype", [torch.float16, torch.bfloat16, torch.float32, torch.float64])
@each("converted", [False, True])
def test_results_follow_the_dtype(dtype, converted):
    settings = {"mode": "sum", "init_std": 0}
    module = bag(**settings).to(dtype) if converted else bag(dtype=dtype, **settings)
    weights = torch.ones(2, dtype=dtype, requires_grad=True)
    found = module([1, 1], [0], weights)
    found.sum().backward()
    mt.SparseOptimizer(module).step()
    with torch.no_grad():
        close(module([[1]]), torch.full((1, 2), -2, dtype=dtype))
    assert found.dtype == weights.grad.dtype == dtype
    is_wide = dtype == torch.float64 and not converted
    assert module.table.dtype == (mk.float64 if is_wide else mk.float32)


def test_results_follow_the_device_and_rows_stay_on_the_host():
    for module in embedding(device="meta"), nn.Sequential(embedding()).to("meta")[0]:
        assert module([1]).is_meta and module.table.lookup([1]).any()


def test_from_table_takes_the_table_as_it_is():
    table = mk.Embedding(3, str, optimizer=SGD(), dtype=mk.float64)
    module = mt.Embedding.from_table(table)
    assert module.table is table and module(["a"]).dtype == torch.float64 and "a" in table


def test_autocast():
    module, head = bag(mode="sum", init_std=0), nn.Linear(2, 1)
    with torch.autocast("cpu", torch.bfloat16):
        weights = head(torch.ones(1, 2)).flatten()
        found = module([1], [0], weights)
        loss = head(found).sum()
    assert (found.dtype, weights.dtype) == (torch.float32, torch.bfloat16)
    loss.backward()
    mt.SparseOptimizer(module).step()
    close(rows(module, [1]), -head.weight * weights.item(), rtol=0.02, atol=0)


# The optimizer


@each("dense", ["SGD", "AdamW", "Adagrad"])
def test_a_dense_optimizer_leaves_the_rows_to_a_sparse_one(dense):
    model = nn.Sequential(embedding(), nn.Linear(2, 1))
    sparse = mt.SparseOptimizer(model)
    use(model, 1)
    before = contents(model[0])
    nn.utils.clip_grad_norm_(model.parameters(), 1)
    getattr(torch.optim, dense)(model.parameters()).step()
    assert [name for name, _ in model[0].named_parameters()] == ["anchor"]
    assert contents(model[0]) == before
    sparse.step()
    assert contents(model[0]) != before


def test_each_module_has_a_group_and_either_rate_may_be_set():
    first, second = (embedding(dim=1, init_std=0, optimizer=SGD(lr)) for lr in (1, 2))
    optimizer = mt.SparseOptimizer(nn.Sequential(first, nn.Sequential(second), first))
    assert isinstance(optimizer, torch.optim.Optimizer)
    assert [group["lr"] for group in optimizer.param_groups] == [1, 2]
    first.table.optimizer.lr, optimizer.param_groups[1]["lr"] = 100, tensor(4.0)
    use(first, 1)
    use(second, 1)
    optimizer.step()
    assert values(first, 1) + values(second, 1) == [-100, -4]


def test_a_step_runs_its_closure_and_uses_the_gradients_up():
    module, optimizer = counter(optimizer=Adam(1.0))
    with torch.no_grad():
        assert optimizer.step(lambda: use(module, 1) or "loss") == "loss"
    before = contents(module)
    optimizer.step()
    assert contents(module) == before and values(module, 1) == pytest.approx([-1])


@each(("who", "row"), [("optimizer", 0), ("module", 0), ("parent", 0)])
def test_zero_grad(who, row):
    module, optimizer = counter()
    use(module, 1)
    {"optimizer": optimizer, "module": module, "parent": nn.Sequential(module)}[who].zero_grad()
    optimizer.step()
    assert values(module, 1) == [row]


@each("key_dtype", [mk.int64, str])
def test_long_accumulation(key_dtype):
    module, optimizer = counter(key_dtype=key_dtype)
    keys = list(map(str if key_dtype is str else int, range(10)))
    for step in range(200):
        use(module, keys[step % 10], keys[0])
    optimizer.step()
    assert values(module, *keys) == [-220] + [-20] * 9


def test_a_retained_graph_gives_its_gradient_each_time():
    module, optimizer = counter()
    loss = module([1]).sum()
    loss.backward(retain_graph=True)
    loss.backward()
    optimizer.step()
    assert values(module, 1) == [-2]


@each("ask", [torch.autograd.grad, lambda loss, weights: loss.backward(inputs=[weights])])
def test_asking_for_the_gradient_of_the_weights_alone_leaves_none_for_the_rows(ask):
    module, weights = bag(mode="sum", init_std=0), torch.ones(1, requires_grad=True)
    ask(module([1], [0], weights).sum(), weights)
    mt.SparseOptimizer(module).step()
    assert values(module, 1) == [0, 0]


def test_modules_that_share_a_table_get_one_step_at_the_first_rate():
    first, theirs = twins("SparseAdam")
    second = mt.EmbeddingBag.from_table(first.table, mode="sum")
    optimizer = mt.SparseOptimizer(nn.ModuleList([first, second]))
    optimizer.param_groups[1]["lr"] = 100
    reference = torch.optim.SparseAdam(theirs.parameters(), 0.05)
    for step in range(10):
        a, b = torch.randint(8, (2, 3, 2))
        second(IDS[b]).square().sum().backward()
        theirs(b).sum(1).square().sum().backward()
        if step % 2:
            (first(IDS[a]).sin() + theirs(a).sin()).sum().backward()
        optimizer.step()
        reference.step()
        reference.zero_grad()
    close(rows(first, IDS), theirs.weight.detach())


@each("max_norm", [0, 0.5, 1e6, math.inf])
@each("with_head", [False, True])
def test_clipping_agrees_with_torch(max_norm, with_head):
    ours, theirs = twins(sparse=False)
    head, places = nn.Linear(5, 1).double(), torch.randint(30, (2, 20))
    other = copy.deepcopy(head)
    for part in places:
        (head(ours(IDS[part])).square() + other(theirs(part)).square()).sum().backward()
    clipped = [theirs.weight, *other.parameters()] if with_head else theirs.weight
    norm = nn.utils.clip_grad_norm_(clipped, max_norm)
    optimizer = mt.SparseOptimizer(ours, max_grad_norm=None if with_head else max_norm)
    if with_head:
        found = optimizer.clip_grad_norm_(max_norm, nn.Sequential(ours, head).parameters())
        close(found, norm, check_dtype=False, rtol=1e-6, atol=0)
    optimizer.step()
    close(rows(ours, IDS), theirs.weight - 0.05 * theirs.weight.grad)
    close(head.weight.grad, other.weight.grad)


def test_clipping_takes_a_lone_parameter_as_torch_does():
    _, optimizer = counter()
    weight = nn.Parameter(torch.zeros(2))
    weight.grad = tensor([3.0, 4.0])
    assert optimizer.clip_grad_norm_(1, weight) == 5
    close(weight.grad, tensor([0.6, 0.8]))


def test_a_group_that_would_never_be_stepped_is_refused():
    _, optimizer = counter()
    with pytest.raises(InvalidArgumentError):
        optimizer.add_param_group({"params": nn.Linear(1, 1).parameters()})


# Activation checkpointing


@each(
    ("reentrant", "known", "min_count"),
    [(False, True, 1), (True, True, 1), (False, False, 1)],
    ids=["known", "known_reentrant", "new"],
)
def test_activation_checkpointing_changes_nothing(reentrant, known, min_count):
    def outcome(run):
        module = embedding(min_count=min_count, counters=64, seed=0)
        x = torch.ones(2, requires_grad=True)
        if known:
            module([1, 2])
        found = run(lambda x: (x * module([1, 2])).sin(), x)
        found.sum().backward()
        mt.SparseOptimizer(module).step()
        return found.tolist(), x.grad.tolist(), values(module, 1, 2)

    expected = outcome(lambda function, x: function(x))
    assert outcome(lambda function, x: checkpoint(function, x, use_reentrant=reentrant)) == expected


def test_a_sparse_optimizer_that_never_steps_is_noticed():
    model = nn.Sequential(embedding(), nn.Linear(2, 1))
    sparse, dense = mt.SparseOptimizer(model), torch.optim.SGD(model.parameters())
    for _ in range(2):
        sparse.step()
        for _ in range(512):
            dense.step()
    with pytest.raises(FailedPreconditionError, match=r"Call its step\(\)"):
        dense.step()


def test_stepping_only_the_dense_optimizer_is_noticed():
    model = nn.Sequential(embedding(dim=1, init_std=0), nn.Linear(1, 1))
    sparse = mt.SparseOptimizer(model, dense=(dense := torch.optim.SGD(model.parameters())))
    with pytest.raises(FailedPreconditionError, match="make the other optimizer anew"):
        for _ in range(513):
            dense.step()
    del sparse
    with pytest.raises(FailedPreconditionError, match="make the other optimizer anew"):
        dense.step()
    use(model[0], 1)
    torch.optim.SGD(model.parameters()).step()
    assert values(model[0], 1) == [-1]


def test_a_module_may_be_moved_in_inference_mode_and_given_another_table():
    module = embedding()
    optimizer = torch.optim.SGD(module.parameters())
    with torch.inference_mode():
        assert module.to("cpu").double()([1]).dtype is torch.float64
    module.table = mk.Embedding(1, optimizer=SGD(1), init_std=0)
    use(module, 1)
    optimizer.step()
    assert values(module, 1) == [-1]


def test_rows_stay_through_a_long_accumulation():
    module, optimizer = counter(max_size=3)
    for key in [1] + [2] * 100:
        use(module, key)
    for key in range(10, 20):
        module([key])
    assert len(module.anchor.grad.contents.holds) < 70
    optimizer.step()
    assert values(module, 1, 2) == [-1, -100]


def test_a_copy_made_with_its_optimizer_accumulates():
    module, optimizer = copy.deepcopy(counter())
    for _ in range(16):
        use(module, 1)
    optimizer.step()
    assert values(module, 1) == [-16]


# Checkpoints and copies


class Run:
    """Admission, eviction, clipping and a schedule, with a bag nested in a model."""

    def __init__(self, key_dtype, rule, **settings):
        self.key = str if key_dtype is str else int
        self.bag = bag(key_dtype, optimizer=RULES[rule](0.1), **settings)
        self.model = nn.Sequential(nn.Sequential(self.bag), nn.Linear(2, 1))
        self.sparse = mt.SparseOptimizer(self.model, max_grad_norm=1)
        self.scheduler = schedulers.StepLR(self.sparse, 4, 0.7)

    def parts(self):
        return self.model, self.sparse, self.scheduler

    def train(self, steps):
        for step in steps:
            keys = np.random.default_rng(step).integers(40, size=(3, 3))
            self.model([list(map(self.key, row)) for row in keys]).square().sum().backward()
            self.sparse.step()
            self.scheduler.step()
        return contents(self.model)


BOUNDED = {"min_count": 2, "counters": 256, "max_size": 12, "seed": 5}


@each("assign", [False, True])
@each("key_dtype", [mk.int64, str])
@each("rule", RULES)
def test_resuming_in_a_new_model_is_exact(rule, key_dtype, assign):
    run, resumed = Run(key_dtype, rule, **BOUNDED), Run(key_dtype, rule, **BOUNDED | {"seed": 6})
    run.train(range(10))
    assert all(type(value) is torch.Tensor for value in run.model.state_dict().values())
    table, states = resumed.bag.table, [part.state_dict() for part in run.parts()]
    expected = run.train(range(10, 25))  # must not reach the model's state_dict
    model, *others = reloaded(states)
    assert resumed.model.load_state_dict(model, assign=assign) == ([], [])
    resumed.sparse.load_state_dict(others[0])
    resumed.scheduler.load_state_dict(others[1])
    assert resumed.train(range(10, 25)) == expected
    assert resumed.bag.table is table and len(table) == 12


@each("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_copy_of_a_whole_run_goes_on_alike_and_apart(duplicate):
    run = Run(str, "SparseAdam", **BOUNDED)
    before = run.train(range(10))
    expected = duplicate(run).train(range(10, 25))
    assert contents(run.model) == before
    assert run.train(range(10, 25)) == expected


@each("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_copy_keeps_sharing_but_no_gradients(duplicate):
    module, optimizer = counter()
    use(module, 1)
    twin = duplicate(nn.ModuleList([module, mt.EmbeddingBag.from_table(module.table, mode="sum")]))
    assert twin[0].table is twin[1].table is not module.table and twin[1].mode == "sum"
    mt.SparseOptimizer(twin).step()
    optimizer.step()
    assert values(twin[0], 1) + values(module, 1) == [0, -1]


def test_loading_replaces_rows_and_gradients_but_keeps_the_rates():
    source = embedding(optimizer=Adam(0.1))
    module = embedding(optimizer=Adam(0.5, 0.1, betas=(0.5, 0.6), eps=1e-3))
    source([1])
    use(module, 1, 2)
    state = source.state_dict()
    module.load_state_dict(state)
    state["_extra_state"].zero_()
    mt.SparseOptimizer(module).step()
    assert module.num_embeddings == 1 and values(module, 1) == values(source, 1)
    assert module.table.optimizer == Adam(0.5, 0.1, betas=(0.5, 0.6), eps=1e-3)


@each("key_dtype", [mk.int64, str])
def test_an_empty_checkpoint_empties_a_module(key_dtype):
    module = embedding(key_dtype)
    module(["a" if key_dtype is str else 1])
    module.load_state_dict(reloaded(embedding(key_dtype).state_dict()))
    assert module.num_embeddings == 0


def test_a_model_built_on_meta_is_usable_after_loading_with_assign():
    source = nn.Sequential(embedding(), nn.Linear(2, 1))
    expected = source([1])
    with torch.device("meta"):
        model = nn.Sequential(embedding(), nn.Linear(2, 1))
    model.load_state_dict(source.state_dict(), assign=True)
    assert not model[0]([1]).is_meta
    close(model([1]), expected)


def test_a_missing_table_is_an_error_only_when_strict():
    model = nn.Sequential(embedding(), nn.Linear(2, 1))
    model([1])
    state = {name: value for name, value in model.state_dict().items() if name.startswith("1.")}
    with pytest.raises(RuntimeError, match=r"Missing key.*0\._extra_state"):
        model.load_state_dict(state)
    assert model.load_state_dict(state, strict=False) == (["0._extra_state"], [])
    assert model[0].num_embeddings == 1


@each("name", ["0.weight", "0.table.extra"])
def test_an_unexpected_entry_is_an_error_only_when_strict(name):
    model = nn.Sequential(embedding())
    state = {**model.state_dict(), name: torch.ones(1)}
    assert model.load_state_dict(state, strict=False) == ([], [name])
    with pytest.raises(RuntimeError, match=f"Unexpected key.*{name}"):
        model.load_state_dict(state)


def as_in_0_2_0(module):
    """A state dict with a tensor for each array."""
    from mapkit.torch._packing import unpack_tables

    state, version = unpack_tables(module.state_dict()["_extra_state"].numpy())["table"]
    settings = json.dumps({"format_version": version, **state.settings}).encode()
    arrays = {"settings": np.frombuffer(settings, np.uint8), **state.arrays}
    return {f"table.{name}": tensor(array) for name, array in arrays.items()}


@each("damage", [lambda x: x[:-8], lambda x: x[8:], lambda x: x[:0], lambda x: x.float(), str])
def test_damaged_bytes_change_nothing(damage):
    module = embedding()
    module([1])
    before = contents(module)
    with pytest.raises(RuntimeError, match="Cannot load _extra_state: it is damaged"):
        module.load_state_dict({"_extra_state": damage(embedding().state_dict()["_extra_state"])})
    assert contents(module) == before


def test_loading_keeps_the_constructors_bounds_padding_and_tracking():
    source = embedding(optimizer=Adam())
    source([0, 1, 2])
    module = embedding(max_size=3, min_count=2, padding_idx=0, track_changes=True)
    module.load_state_dict(source.state_dict())
    assert values(module, 0, 1, 2) == [0, 0, *values(source, 1, 2)] and module.padding_idx == 0
    assert module([9]).tolist() == [[0, 0]] and len(module.table.evict(unused_for=5)) == 0
    for key in range(10, 20):
        module([key, key])
    assert module.num_embeddings == 3
    source.load_state_dict(module.state_dict())
    assert source([0, 5, 6, 7]).all() and source.num_embeddings == 7
    with pytest.raises(RuntimeError, match=r"has 6 rows, but the module's max_size is 3"):
        module.load_state_dict(source.state_dict())


@each("strict", [False, True])
@each(
    ("settings", "damage", "cause"),
    [
        ({"dim": 3}, {}, "dim is 3, but the module's is 2"),
        ({"key_dtype": mk.int32}, {}, "key dtype is int32, but the module's is int64"),
        ({}, {"table.values": None}, "lacks 'values'"),
        ({}, {"table.values": torch.ones(1, 2)}, "values"),
        ({}, {"table.keys": tensor([5, 5])}, "damaged"),
        ({}, {"table.settings": tensor([1], dtype=torch.uint8)}, ""),
    ],
)
def test_a_checkpoint_that_does_not_fit_changes_nothing(settings, damage, cause, strict):
    source, module = embedding(**settings), embedding()
    source([5, 6])
    module([1])
    before = contents(module)
    state = source.state_dict() if settings else as_in_0_2_0(source)
    state = {k: v for k, v in {**state, **damage}.items() if v is not None}
    with pytest.raises(RuntimeError, match=f"Cannot load table: .*{cause}"):
        module.load_state_dict(state, strict=strict)
    assert contents(module) == before


# Mapped files


def test_a_mapped_embedding_serves_and_gives_its_whole_state(tmp_path):
    run = Run(str, "SparseAdam", **BOUNDED)
    run.train(range(10))
    run.bag.table.save(tmp_path / "rows")
    served = mt.EmbeddingBag.from_table(mk.load(tmp_path / "rows", mmap=True))
    keys = [list(map(str, range(50)))]
    with pytest.raises(FailedPreconditionError, match="read-only"):
        served(keys)
    close(served.eval()(keys), run.bag.eval()(keys))
    resumed = Run(str, "SparseAdam", **BOUNDED).bag
    resumed.load_state_dict(served.state_dict())
    assert contents(resumed) == contents(run.bag)


def test_a_mapped_table_in_spawned_workers(tmp_path):
    mk.lookup.StaticHashTable({"a": 1, "b": 2}, default_value=-1).save(tmp_path / "words")
    table = mk.load(tmp_path / "words", mmap=True)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "This DataLoader will create")  # with one processor
        loader = torch.utils.data.DataLoader(
            ["a", "b", "c", "a"],
            batch_size=2,
            collate_fn=table.lookup,
            num_workers=2,
            multiprocessing_context="spawn",
            timeout=120,
        )
        assert [np.asarray(batch).tolist() for batch in loader] == [[1, 2], [-1, 1]]


# Errors


@each("training", [False, True])
@each(
    ("arguments", "cause"),
    [
        ((tensor([[1.0]]),), "are float32, but the table holds int64 keys"),
        (([["a"]],), "are strings, but the table holds int64 keys"),
        (([2, 3],), r"shape \(2,\) without offsets"),
        ((tensor([[2, 3]]), [0]), r"shape \(1, 2\) with offsets"),
        (([2, 3], tensor([0.5])), "offsets"),
        (([2, 3], [1]), "from 0"),
        (([2, 3], [0, 3]), "never fall|beyond"),
        (([2, 3], [0, 2, 1]), "never fall"),
        (([2, 3], [[0]]), "vector"),
        (([2, 3], [0], torch.ones(3)), r"per_sample_weights must be \(2,\)"),
        ((tensor([[2, 3]]), None, torch.ones(2, 1)), r"per_sample_weights must be \(1, 2\)"),
        (([[2, 3]], None, [[1.0]]), "weights"),
    ],
)
def test_a_wrong_call_changes_nothing(arguments, cause, training):
    module = bag(init_std=0, max_size=2)
    use(module, [1])
    before = contents(module)
    with torch.set_grad_enabled(training), pytest.raises(InvalidArgumentError, match=cause):
        module(*arguments)
    assert contents(module) == before
    mt.SparseOptimizer(module).step()
    assert values(module, 1) == [-1, -1]


@each(
    ("keys", "weights"),
    [([[1, 2], [3]], [[1.0], [2.0, 3.0]]), ([[1, 2, 3], [4, 5, 6]], torch.ones(3, 2))],
    ids=["ragged", "transposed"],
)
def test_weights_must_be_cut_as_the_lists_are(keys, weights):
    with pytest.raises(InvalidArgumentError, match="weights"):
        bag()(keys, per_sample_weights=weights)


def test_an_error_in_offsets_names_them():
    with pytest.raises(InvalidArgumentError, match="offsets"):
        bag()([1, 2], [0, 3])


def test_a_batch_beyond_max_size_changes_nothing():
    module = embedding(max_size=2)
    module([1])
    before = contents(module)
    with pytest.raises(mk.errors.OpError, match="max_size"):
        module([2, 3, 4])
    assert contents(module) == before


def test_a_bad_rate_changes_nothing_and_keeps_the_gradients():
    module, optimizer = counter()
    use(module, 1)
    optimizer.param_groups[0]["lr"] = math.nan
    with pytest.raises(InvalidArgumentError, match="lr must be finite"):
        optimizer.step()
    optimizer.param_groups[0]["lr"] = 2
    optimizer.step()
    assert values(module, 1) == [-2]


@each(
    ("make", "cause"),
    [
        (lambda: bag(mode="min"), "mode must be 'sum', 'mean', 'sqrtn' or 'max'"),
        (lambda: embedding(dim=-1), "dim"),
        (lambda: mt.Embedding(100, 64), r"as in Embedding\(64\)"),
        (lambda: embedding(dtype=torch.int64), "must be a float"),
        (lambda: embedding(optimizer=torch.optim.SGD), r"mk\.optimizers"),
        (lambda: mt.Embedding.from_table(nn.Embedding(1, 1)), "Expected a mapkit embedding"),
        (lambda: mt.SparseOptimizer(embedding().parameters()), "the model itself"),
        (lambda: mt.SparseOptimizer([embedding(), bag()]), "ModuleList"),
        (lambda: mt.SparseOptimizer(nn.Linear(1, 1)), "has no mapkit"),
        (lambda: mt.SparseOptimizer(embedding(), max_grad_norm=-1), "cannot be -1"),
        (lambda: counter()[1].clip_grad_norm_(math.nan), "cannot be nan"),
    ],
)
def test_wrong_settings(make, cause):
    with pytest.raises(InvalidArgumentError, match=cause):
        make()


def test_second_derivatives_are_refused():
    weights = torch.ones(2, requires_grad=True)
    loss = bag()([1, 2], [0], weights).square().sum()
    [slopes] = torch.autograd.grad(loss, weights, create_graph=True)
    with pytest.raises(RuntimeError, match="differentiate twice"):
        slopes.sum().backward()


@pytest.mark.parametrize("power", [1, 2])
@pytest.mark.parametrize("of_rows", [False, True])
def test_a_penalty_on_a_gradient_is_never_skipped(power, of_rows):
    module, weights = bag(), torch.ones(2, requires_grad=True)
    loss = module([1, 2], [0], weights).pow(power).sum()
    [slopes] = torch.autograd.grad(loss, module.anchor if of_rows else weights, create_graph=True)
    with pytest.raises(mk.errors.UnimplementedError, match="differentiate twice"):
        torch.autograd.grad(loss + slopes.square().sum(), [weights, module.anchor])


@pytest.mark.filterwarnings("ignore:Using backward")  # PyTorch's, about a reference cycle
def test_a_backward_pass_that_keeps_a_graph_must_leave_the_rows_out():
    module, scale = mt.Embedding(1), torch.ones(1, requires_grad=True)
    module.table.assign([7], [[2]])
    advice = r"inputs=anchors, retain_graph=True.*inputs=others, create_graph=True"
    with pytest.raises(mk.errors.UnimplementedError, match=advice):
        module([7]).sum().backward(create_graph=True)
    loss = (module([7]) * scale).square().sum()
    loss.backward(inputs=[module.anchor], retain_graph=True)
    loss.backward(inputs=[scale], create_graph=True)
    assert torch.autograd.grad(scale.grad, scale)[0] == 8
    torch.optim.SGD(module.parameters(), 0.25).step()
    assert module([7]).item() == 2 - 0.25 * 4


def test_a_penalty_on_the_gradient_of_the_output_reaches_the_rows():
    module = mt.Embedding(1)
    module.table.assign([7], [[2]])
    rows = module([7])
    [slopes] = torch.autograd.grad(rows.pow(3).sum(), rows, create_graph=True)
    slopes.sum().backward()
    assert module.anchor.grad.sum() == 12


@pytest.mark.filterwarnings("ignore:.*torch.jit.script")  # make_dual scripts PyTorch's own rules
def test_a_tangent_of_the_weights_is_refused():
    with torch.autograd.forward_ad.dual_level():
        weights = torch.autograd.forward_ad.make_dual(torch.ones(2), torch.ones(2))
        with pytest.raises(mk.errors.UnimplementedError, match="forward-mode"):
            bag()([1, 2], [0], weights)


def test_a_state_dict_is_a_snapshot_that_may_be_written_and_loaded():
    module = mt.Embedding(1)
    module.table.assign([7], [[1]])
    other = copy.deepcopy(module)
    module.table.assign([7], [[2]])
    state = other.state_dict()
    state["_extra_state"].share_memory_()  # which moves the tensor to other memory
    state["_extra_state"].copy_(module.state_dict()["_extra_state"])
    assert other([7]).item() == 1
    other.load_state_dict(copy.deepcopy(state))
    assert other([7]).item() == 2


def test_the_advice_for_a_moving_average_gives_it_the_rows():
    model = torch.nn.Sequential(mt.Embedding(1), torch.nn.Linear(1, 1))
    average = copy.deepcopy(model).eval()
    model[0].table.assign([7], [[2]])
    with torch.no_grad():
        advice = r"pass over.*load_state_dict\(module.state_dict\(\)\)"
        with pytest.raises(mk.errors.UnimplementedError, match=advice):
            average[0].anchor.lerp_(model[0].anchor, 0.1)
        for mean, p in zip(average.parameters(), model.parameters(), strict=True):
            if not isinstance(p, mt.Anchor):
                mean.lerp_(p, 0.1)
    average[0].load_state_dict(model[0].state_dict())
    assert average[0]([7]).item() == 2 and torch.equal(average([7]), model([7]))


def test_without_torch_the_error_names_the_extra():
    code = "import sys; sys.modules['torch'] = None; import mapkit; print(1); import mapkit.torch"
    finished = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert finished.stdout == "1\n" and "extra 'torch'" in finished.stderr


# Sparse tensors

LAYOUTS = [torch.sparse_coo, torch.sparse_csr]
PICKS = {
    "window": (lambda x: mt.sparse_slice(x, [1, 2], [3, 2]), lambda d: d[1:4, 2:4]),
    "clipped": (lambda x: mt.sparse_slice(x, tensor([3, 0]), (9, 9)), lambda d: d[3:]),
    "padded": (
        lambda x: mt.sparse_slice(x, [-1, -2], [3, 5]),
        lambda d: nn.functional.pad(d[:2, :3], (2, 0, 1, 0)),
    ),
    "outside": (lambda x: mt.sparse_slice(x, [7, 0], [2, 2]), lambda d: d[7:, :2]),
    "rows": (lambda x: mt.gather_rows(x, tensor([4, 0, 4, 2])), lambda d: d[[4, 0, 4, 2]]),
    "no_rows": (lambda x: mt.gather_rows(x, []), lambda d: d[:0]),
}


def holey(*shape):
    return torch.randn(shape, dtype=torch.float64) * (torch.rand(shape) < 0.6)


@each("layout", LAYOUTS)
@each("pick", PICKS)
@each("dtype", [torch.float64, torch.bfloat16, torch.int32, torch.bool])
def test_sparse_results_equal_dense_ones(layout, pick, dtype):
    ours, theirs = PICKS[pick]
    for dense in (4 * holey(5, 6)).to(dtype), torch.zeros(5, 6, dtype=dtype):
        found = ours(dense.to_sparse(layout=layout))
        assert found.layout == layout
        close(found.to_dense(), theirs(dense))
        close(found, theirs(dense).to_sparse(layout=layout))  # so the entries are in order


@each("layout", LAYOUTS)
@each("pick", ["window", "padded", "rows"])
def test_sparse_gradients(layout, pick):
    ours, theirs = PICKS[pick]
    dense = holey(5, 6).requires_grad_()
    x = dense.detach().to_sparse(layout=layout).requires_grad_()
    assert torch.autograd.gradcheck(lambda x: ours(x).to_dense(), x, masked=True)
    (ours(x).to_dense().square() + theirs(dense).square()).sum().backward()
    close(x.grad.to_dense(), dense.grad)


@each("pick", ["window", "rows"])
def test_unsorted_and_repeated_entries(pick):
    ours, theirs = PICKS[pick]
    indices, entries = torch.randint(5, (2, 40)), torch.randn(40).double().requires_grad_()

    def make(entries):
        return torch.sparse_coo_tensor(indices, entries, (5, 6), check_invariants=True)

    close(ours(make(entries)).to_dense(), theirs(make(entries).to_dense()))
    assert torch.autograd.gradcheck(lambda entries: ours(make(entries)).to_dense(), entries)


@each("rank", [1, 2, 3])
def test_other_ranks_and_dense_dimensions(rank):
    dense = holey(4, 4, 4)
    x = dense.to_sparse(rank)
    close(mt.sparse_slice(x, [1] * rank, [2] * rank).to_dense(), dense[(slice(1, 3),) * rank])
    close(mt.gather_rows(x, [3, 3, 0]).to_dense(), dense[[3, 3, 0]])


@each(
    ("call", "cause"),
    [
        (lambda x: mt.gather_rows(x, [3]), r"rows\[0\] = 3 is not in \[0, 3\)"),
        (lambda x: mt.gather_rows(x, [-1]), "not in"),
        (lambda x: mt.gather_rows(x, [0.5]), "rows"),
        (lambda x: mt.gather_rows(x, [[0]]), "vector"),
        (lambda x: mt.sparse_slice(x, [0], [1]), "length 2"),
        (lambda x: mt.sparse_slice(x, [0, 0], [-1, 1]), "non-negative"),
        (lambda x: mt.gather_rows(x.to_dense(), [0]), "COO.*CSR.*strided"),
        (lambda x: mt.gather_rows(x.to_sparse_csc(), [0]), "COO.*CSR.*csc"),
        (lambda x: mt.gather_rows(torch.ones(2, 2, 2).to_sparse_csr(), [0]), "one CSR matrix"),
    ],
)
def test_wrong_sparse_arguments(call, cause):
    with pytest.raises(InvalidArgumentError, match=cause):
        call(torch.eye(3).to_sparse())


def test_a_mask_is_not_read_as_rows_0_and_1():
    with pytest.raises(InvalidArgumentError, match="rows"):
        mt.gather_rows(torch.eye(3).to_sparse(), tensor([True, False, True]))
