"""Under each of PyTorch's habits, a model trains as it would with nn.Embedding, or says why not."""

import copy
import io
import warnings

import numpy as np
import pytest

import mapkit as mk
from mapkit.errors import InvalidArgumentError, UnimplementedError
from mapkit.optimizers import SGD, Adagrad

torch = pytest.importorskip("torch")
mt = pytest.importorskip("mapkit.torch")
checkpoint = pytest.importorskip("torch.utils.checkpoint").checkpoint
pytestmark = pytest.mark.needs("torch")
nn, close, each = torch.nn, torch.testing.assert_close, pytest.mark.parametrize

ROWS, RATE = 12, 0.1
BATCHES = torch.randint(ROWS, (6, 5, 2), generator=torch.Generator().manual_seed(0))


def twins():
    """Two models that differ only in the class of their embedding."""
    torch.manual_seed(0)
    theirs = nn.Sequential(nn.Embedding(ROWS, 3), nn.Linear(3, 1))
    ours = nn.Sequential(mt.Embedding(3, optimizer=SGD(RATE)), copy.deepcopy(theirs[1]))
    ours[0].table.assign(torch.arange(ROWS), theirs[0].weight.detach())
    return ours, theirs


def plain(model, **options):
    return torch.optim.SGD(model.parameters(), RATE, **options)


def assert_alike(ours, theirs):
    close(torch.from_numpy(ours[0].table[torch.arange(ROWS)]), theirs[0].weight.detach())
    close(ours[1].weight, theirs[1].weight)


def loss_of(model, batch):
    return (model(batch) - 1).square().mean()


def step_all(optimizers):
    for optimizer in optimizers:
        optimizer.step()
        optimizer.zero_grad()


def nan_batch(model, optimizers, set_to_none=True):
    for n, batch in enumerate(BATCHES):
        loss = loss_of(model, batch) * (torch.nan if n == 2 else 1)
        loss.backward()
        if loss.isfinite():
            for optimizer in optimizers:
                optimizer.step()
        model.zero_grad(set_to_none)


def grad_scaler(model, optimizers):
    scaler = torch.amp.GradScaler("cpu")
    for n, batch in enumerate(BATCHES):
        scaler.scale(loss_of(model, batch) * (1e38 if n == 2 else 1)).backward()
        scaler.step(optimizers[0])
        scaler.update()
        step_all(optimizers[1:])
        model.zero_grad()


def scaled_and_clipped(model, optimizers):
    scaler = torch.amp.GradScaler("cpu")
    for batch in BATCHES:
        scaler.scale(loss_of(model, batch)).backward()
        scaler.unscale_(optimizers[0])
        nn.utils.clip_grad_norm_(model.parameters(), 0.1)
        scaler.step(optimizers[0])
        scaler.update()
        optimizers[0].zero_grad()
        step_all(optimizers[1:])


def scaled_and_clamped(model, optimizers):
    scaler = torch.amp.GradScaler("cpu", 1000.0)
    for batch, most in zip(BATCHES, [1e-3, 0.01, 0.05, 0.1, 0.3, 100], strict=True):
        scaler.scale(loss_of(model, batch)).backward()
        scaler.unscale_(optimizers[0])
        nn.utils.clip_grad_value_(model.parameters(), most)
        scaler.step(optimizers[0])
        scaler.update()
        optimizers[0].zero_grad()
        step_all(optimizers[1:])


def clipped(clip):
    def habit(model, optimizers):
        for first, second in BATCHES.reshape(3, 2, 5, 2):
            loss_of(model, first).backward()
            loss_of(model, second).backward()
            clip(model.parameters(), 0.05)
            step_all(optimizers)

    return habit


def grad_first(model, optimizers):
    for batch in BATCHES:
        loss = loss_of(model, batch)
        torch.autograd.grad(loss, list(model.parameters()), retain_graph=True)
        loss.backward()
        step_all(optimizers)


def closure(model, optimizers):
    for batch in BATCHES:
        optimizers[0].step(
            lambda batch=batch: (model.zero_grad(), loss_of(model, batch).backward())
        )
        optimizers[0].zero_grad()
        step_all(optimizers[1:])


def regularised(model, optimizers):
    """The penalty is on every parameter but the rows, and so on the anchor too."""
    for batch in BATCHES:
        others = [each for name, each in model.named_parameters() if name != "0.weight"]
        (loss_of(model, batch) + sum(each.square().sum() for each in others)).backward()
        step_all(optimizers)


QUIET = [
    nan_batch,
    lambda *both: nan_batch(*both, set_to_none=False),
    grad_first,
    closure,
    regularised,
]
LOUD = [
    grad_scaler,
    scaled_and_clipped,
    scaled_and_clamped,
    clipped(nn.utils.clip_grad_norm_),
    clipped(nn.utils.clip_grad_value_),
]


@each("habit", QUIET + LOUD)
def test_with_one_optimizer(habit):
    ours, theirs = twins()
    habit(ours, [mt.SparseOptimizer(ours, dense=plain(ours))])
    habit(theirs, [plain(theirs)])
    assert_alike(ours, theirs)


@each("habit", QUIET)
def test_what_works_with_two_optimizers(habit):
    ours, theirs = twins()
    habit(ours, [plain(ours), mt.SparseOptimizer(ours)])
    habit(theirs, [plain(theirs)])
    assert_alike(ours, theirs)


@each("habit", LOUD)
@each("fused", [False, True])
def test_what_is_loud_with_two_optimizers(habit, fused):
    ours, _ = twins()
    with pytest.warns(UserWarning, match="dense="):
        habit(ours, [plain(ours, fused=fused), mt.SparseOptimizer(ours)])


def test_a_scaler_that_comes_after_the_rows_step_is_loud():
    ours, _ = twins()
    dense, sparse, scaler = plain(ours), mt.SparseOptimizer(ours), torch.amp.GradScaler("cpu")
    scaler.scale(loss_of(ours, BATCHES[0])).backward()
    sparse.step()
    with pytest.warns(UserWarning, match="dense="):
        scaler.step(dense)


def test_zeroing_just_before_the_rows_step_is_loud():
    ours, _ = twins()
    sparse = mt.SparseOptimizer(ours)
    loss_of(ours, BATCHES[0]).backward()
    ours.zero_grad()
    with pytest.warns(UserWarning, match="zeroed.*dense="):
        sparse.step()


@each("set_to_none", [False, True])
def test_the_rows_may_step_less_often_than_the_rest(set_to_none):
    ours, theirs = twins()
    rows, head = (torch.optim.SGD(part.parameters(), RATE) for part in theirs)
    for model, dense, sparse in [
        (ours, plain(ours), mt.SparseOptimizer(ours)),
        (theirs, head, rows),
    ]:
        for n, batch in enumerate(BATCHES):
            loss_of(model, batch).backward()
            dense.step()
            dense.zero_grad(set_to_none)
            step_all([sparse] * (n % 2))
    assert_alike(ours, theirs)


def test_an_optimizer_of_sparse_gradients_passes_over_the_anchor():
    model = nn.ModuleList([twins()[0][0], nn.Embedding(ROWS, 3, sparse=True)])
    optimizers = [torch.optim.SparseAdam(model.parameters()), mt.SparseOptimizer(model)]
    (model[0](BATCHES) * model[1](BATCHES)).sum().backward()
    step_all(optimizers)
    assert list(optimizers[0].state) == [model[1].weight]


@each("schedule", ["StepLR", "OneCycleLR"])
def test_one_optimizer_is_scheduled_saved_and_copied(schedule):
    def build(model, is_ours=True):
        optimizer = plain(model, momentum=0.0)
        optimizer = mt.SparseOptimizer(model, dense=optimizer) if is_ours else optimizer
        arguments = {"step_size": 2} if schedule == "StepLR" else {"max_lr": 0.3, "total_steps": 9}
        arguments |= {} if schedule == "StepLR" else {"base_momentum": 0, "max_momentum": 0}
        return model, optimizer, getattr(torch.optim.lr_scheduler, schedule)(optimizer, **arguments)

    def train(model, optimizer, scheduler, batches):
        for batch in batches:
            loss_of(model, batch).backward()
            step_all([optimizer])
            scheduler.step()

    ours, theirs = twins()
    train(*build(theirs, is_ours=False), BATCHES)
    train(*(parts := build(ours)), BATCHES[:3])
    torch.save([part.state_dict() for part in parts], file := io.BytesIO())
    resumed = build(twins()[0])
    for part, state in zip(resumed, torch.load(io.BytesIO(file.getvalue())), strict=True):
        part.load_state_dict(state)
    with warnings.catch_warnings(action="ignore"):  # torch's, about a copied scheduler
        for run in (resumed, copy.deepcopy(parts)):
            train(*run, BATCHES[3:])
            assert_alike(run[0], theirs)


def test_the_dense_state_is_saved_and_further_groups_are_stepped():
    ours, extra = twins()[0], nn.Parameter(torch.zeros(1))
    optimizer = mt.SparseOptimizer(ours, dense=(dense := torch.optim.Adam(ours.parameters())))
    optimizer.add_param_group({"params": [extra], "lr": 0.5})
    (loss_of(ours, BATCHES[0]) + extra.sum()).backward()
    optimizer.step()
    optimizer.load_state_dict(copy.deepcopy(optimizer.state_dict()))
    optimizer.step()
    assert [int(state["step"]) for state in dense.state.values()] == [2, 2, 2]
    assert [group["lr"] for group in optimizer.param_groups] == [1e-3, 0.5, RATE]
    close(extra.detach(), torch.tensor([-1.0]))


def test_the_dense_optimizer_may_be_loaded_by_itself():
    models = twins()
    for model in models:
        optimizer = dense = plain(model)
        if model is models[0]:
            optimizer = mt.SparseOptimizer(model, dense=dense)
        dense.load_state_dict(dense.state_dict())
        assert optimizer.state is dense.state
        scheduler = torch.optim.lr_scheduler.StepLR(optimizer, 1, 0.5)
        for batch in BATCHES:
            loss_of(model, batch).backward()
            step_all([optimizer])
            scheduler.step()
    assert_alike(*models)


@each("setting", ["lr", "weight_decay"])
def test_a_dense_group_for_the_rows_is_loud(setting):
    ours, _ = twins()
    groups = [{"params": ours[0].parameters(), setting: 0.5}, {"params": ours[1].parameters()}]
    with pytest.warns(UserWarning, match=f"{setting}=0.5 for a mapkit module"):
        mt.SparseOptimizer(ours, dense=torch.optim.SGD(groups, RATE))


def test_maximizing_is_loud():
    ours, _ = twins()
    with pytest.warns(UserWarning, match="negate the loss"):
        mt.SparseOptimizer(ours, dense=plain(ours, maximize=True))


def test_a_group_may_be_added_straight_to_the_dense_optimizer():
    ours, extra = twins()[0], nn.Parameter(torch.zeros(1))
    optimizer = mt.SparseOptimizer(ours, dense=(dense := plain(ours)), max_grad_norm=1)
    dense.add_param_group({"params": [extra]})
    (100 * extra).sum().backward()
    optimizer.step()
    close(extra.detach(), torch.tensor([-RATE]))


def test_hooks_on_parameters_are_loud():
    ours, _ = twins()
    for parameter in ours.parameters():
        parameter.register_hook(lambda gradient: gradient.clamp(-0.01, 0.01))
    with pytest.warns(UserWarning, match="clip_grad_value_"):
        loss_of(ours, BATCHES[0]).backward()


def test_clamping_a_table_that_modules_share_is_loud():
    first = twins()[0][0]
    both = nn.ModuleList([first, mt.Embedding.from_table(first.table)])
    optimizer = mt.SparseOptimizer(both)
    (both[0](BATCHES) + both[1](BATCHES)).sum().backward()
    nn.utils.clip_grad_value_(both.parameters(), 0.05)
    with pytest.warns(UserWarning, match="not their sum"):
        optimizer.step()


def test_parameters_that_are_swapped_on_conversion():
    ours, theirs = twins()
    torch.__future__.set_swap_module_params_on_conversion(True)
    try:
        ours.double().float().load_state_dict(ours.state_dict())
    finally:
        torch.__future__.set_swap_module_params_on_conversion(False)
    nan_batch(ours, [mt.SparseOptimizer(ours, dense=plain(ours))])
    nan_batch(theirs, [plain(theirs)])
    assert_alike(ours, theirs)


def test_lbfgs_is_refused_before_any_step():
    ours, _ = twins()
    with pytest.raises(InvalidArgumentError, match="LBFGS"):
        mt.SparseOptimizer(ours, dense=torch.optim.LBFGS(ours.parameters()))


def test_gradients_that_are_assigned_by_hand_are_loud():
    ours, _ = twins()
    optimizer, parameters = mt.SparseOptimizer(ours, dense=plain(ours)), list(ours.parameters())
    gradients = torch.autograd.grad(loss_of(ours, BATCHES[0]), parameters)
    for parameter, gradient in zip(parameters, gradients, strict=True):
        parameter.grad = gradient
    with pytest.warns(UserWarning, match=r"Call backward\(\)"):
        optimizer.step()


def test_max_grad_norm_takes_in_the_dense_gradients():
    ours, theirs = twins()
    clipped(lambda *_: None)(
        ours, [mt.SparseOptimizer(ours, dense=plain(ours), max_grad_norm=0.05)]
    )
    clipped(nn.utils.clip_grad_norm_)(theirs, [plain(theirs)])
    assert_alike(ours, theirs)


def test_the_norm_of_a_shared_table_is_that_of_the_sum():
    ours, theirs = twins()
    both = nn.ModuleList([ours[0], mt.Embedding.from_table(ours[0].table)])
    mt.SparseOptimizer(both)
    for first, second in (both, [theirs[0]] * 2):
        (first(BATCHES[0]).sum() - second(BATCHES[1]).sum()).backward()
    close(*(nn.utils.clip_grad_norm_(each.parameters(), 1e9) for each in (both, theirs[0])))


def test_the_norm_of_complex_parameters():
    weight = nn.Parameter(torch.zeros(1, dtype=torch.complex64))
    weight.grad = torch.tensor([3 + 4j])
    assert mt.SparseOptimizer(twins()[0]).clip_grad_norm_(1, weight) == 5
    close(weight.grad, torch.tensor([0.6 + 0.8j]))


# Activation checkpointing


@each("reentrant", [False, True])
@each("bounds", [{}, {"min_count": 2}, {"min_count": 3}, {"max_size": 2}], ids=str)
def test_activation_checkpointing(reentrant, bounds):
    def outcome(run):
        module = mt.Embedding(2, optimizer=SGD(1), init_std=1, **bounds)
        optimizer, x = mt.SparseOptimizer(module), torch.ones(2, requires_grad=True)
        for _ in range(2):
            first = run(lambda x: (x * module([1, 2])).sin(), x)
            (first * run(lambda x: (x * module([1, 3])).cos(), x)).sum().backward()
            optimizer.step()
        return x.grad, torch.from_numpy(module.table[[1, 2, 3]]), module.table.stats()["admitted"]

    found = outcome(lambda function, x: checkpoint(function, x, use_reentrant=reentrant))
    close(found, outcome(lambda function, x: function(x)))


@each("reentrant", [False, True])
@each("zeroed", ["model", "optimizer"])
def test_zeroing_between_a_checkpoint_and_its_backward_pass(reentrant, zeroed):
    def outcome(run):
        model = nn.Sequential(mt.Embedding(2, optimizer=SGD(1), init_std=1, min_count=2))
        optimizer, x = mt.SparseOptimizer(model), torch.ones(2, requires_grad=True)
        for key in range(1, 4):
            inner = run(
                lambda x, key=key: (x * model([key, 0, 0])).sin(), x + model([-1, -1]).sum(0)
            )
            loss = (inner + model([key])).square().sum()
            (model if zeroed == "model" else optimizer).zero_grad()
            loss.backward()
            optimizer.step()
        return x.grad, torch.from_numpy(model[0].table[range(-1, 4)])

    found = outcome(lambda function, x: checkpoint(function, x, use_reentrant=reentrant))
    close(found, outcome(lambda function, x: function(x)))


# The compiler


@pytest.fixture
def compile_():
    torch.compiler.reset()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)  # torch's own
        yield lambda model, **options: torch.compile(model, **{"backend": "aot_eager", **options})


@each("habit", [nan_batch, grad_first, scaled_and_clipped])
def test_compiled_in_one_graph(compile_, habit):
    ours, theirs = twins()
    habit(compile_(ours, fullgraph=True), [mt.SparseOptimizer(ours, dense=plain(ours))])
    habit(theirs, [plain(theirs)])
    assert_alike(ours, theirs)


class Everything(nn.Module):
    def __init__(self):
        super().__init__()
        settings = {"optimizer": Adagrad(0.5), "init_std": 1, "min_count": 2}
        self.rows = mt.Embedding(2, seed=1, **settings)
        self.bag = mt.EmbeddingBag(2, seed=2, padding_idx=0, **settings)
        self.many = mt.EmbeddingCollection({"a": 1, "b": 1}, **settings)

    def forward(self, ids, weights):
        bags = self.bag(ids.flatten(), torch.arange(len(ids)) * 2, weights.flatten())
        rest = (bags * self.many({"a": ids, "b": ids[:, 0]})).sum() + self.bag(ids).sum()
        return self.rows(ids).sum() + self.rows(ids).sum() + rest


@each("backend", ["aot_eager", "inductor"])
def test_every_module_compiles(compile_, backend):
    def outcome(wrap):
        model = Everything()
        optimizer, run, found = mt.SparseOptimizer(model), wrap(model), []
        for n, batch in enumerate(BATCHES[:3]):
            weights = torch.linspace(1, 2, 10 - 2 * n).reshape(-1, 2).requires_grad_()
            run(batch[n:], weights).backward()
            step_all([optimizer])
            found.append(weights.grad)
        with torch.no_grad():
            return found, run(BATCHES[4], torch.ones(5, 2)), model.state_dict()

    close(
        outcome(lambda model: compile_(model, fullgraph=True, backend=backend)),
        outcome(lambda model: model),
    )


@pytest.mark.filterwarnings("ignore:The .grad attribute")  # torch's, as it resumes after a break
def test_other_keys_break_the_graph_once(compile_):
    graphs, module = [], mt.EmbeddingBag(2, str, optimizer=SGD(1), init_std=0)

    def model(x, words):
        return (x.sin() * module(words)).sum()

    run = compile_(model, backend=lambda graph, _: graphs.append(graph) or graph)
    run(torch.full((2,), torch.pi / 2), [["a", "b"]]).backward()
    mt.SparseOptimizer(module).step()
    assert len(graphs) == 2 and module.table["a"].tolist() == [-0.5, -0.5]


WORDS = {"key_dtype": str, "optimizer": SGD()}


@pytest.mark.filterwarnings("ignore:The .grad attribute")
@each(
    ("make", "keys"),
    [
        (lambda: mt.EmbeddingBag(2, **WORDS), [["a", "b"], ["c"]]),
        (lambda: mt.Embedding(2, **WORDS), np.array(["a", "b"])),
        (lambda: mt.Embedding(2, **WORDS), mk.ragged([["a", "b"], ["c"]])),
        (lambda: mt.EmbeddingCollection({"word": 2}, **WORDS), {"word": np.array(["a", "b"])}),
        (lambda: mt.Lookup(mk.lookup.StaticHashTable({1: 2.0}, 0.5)), torch.tensor([1, 3])),
    ],
)
def test_the_compiler_stays_out_of_the_converter(compile_, make, keys):
    """It would compile dozens of functions, and again for each batch."""
    from torch._dynamo.utils import counters

    module, before = make(), counters["frames"]["total"]
    found = compile_(lambda x: x.sin() * module(keys).sum())(torch.tensor(torch.pi / 2))
    assert 0 < counters["frames"]["total"] - before < 20
    close(found, module(keys).sum())


# What cannot work is loud


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@each(
    "tool",
    [lambda model, x: torch.jit.trace(model, x), lambda model, x: torch.export.export(model, x)],
)
def test_a_graph_without_the_rows_is_refused(tool):
    with pytest.raises(UnimplementedError, match="for_serving"):
        tool(twins()[0], (BATCHES[0],))


def test_averaging_is_loud():
    ours, _ = twins()
    averaged = torch.optim.swa_utils.AveragedModel(ours)
    averaged(BATCHES)
    averaged.load_state_dict(averaged.state_dict())
    averaged(BATCHES)
    averaged.update_parameters(ours)
    with pytest.warns(UserWarning, match="AveragedModel"):
        averaged(BATCHES)


def test_averaging_is_loud_even_if_the_copy_is_never_called():
    ours, _ = twins()
    averaged = torch.optim.swa_utils.AveragedModel(ours)
    optimizer = mt.SparseOptimizer(ours)
    optimizer.step()
    averaged.update_parameters(ours)
    with pytest.warns(UserWarning, match="AveragedModel"):
        optimizer.step()


def test_sharing_memory_is_loud():
    with pytest.warns(UserWarning, match="share_memory"):
        twins()[0].share_memory()


def test_a_groups_weight_decay_is_refused():
    optimizer = mt.SparseOptimizer(twins()[0])
    optimizer.param_groups[0]["weight_decay"] = 0.1
    with pytest.raises(InvalidArgumentError, match=r"Adam\(weight_decay"):
        optimizer.step()


def test_two_tables_at_the_default_seed():
    def towers(**settings):
        return nn.ModuleList(mt.Embedding(4, optimizer=SGD(), **settings) for _ in range(2))

    with pytest.warns(UserWarning, match="its own seed="):
        mt.SparseOptimizer(towers())
    mt.SparseOptimizer(towers(seed=0))


@pytest.mark.filterwarnings("ignore:torch.distributed is")
def test_a_distributed_checkpoint_is_refused_at_the_save(tmp_path):
    import torch.distributed.checkpoint as dcp

    with pytest.raises(dcp.CheckpointException, match=r"could not load 0\.table again"):
        dcp.save(twins()[0].state_dict(), checkpoint_id=tmp_path)


def test_gathering_a_distributed_state_dict_is_refused_with_the_same_advice():
    from torch.distributed.checkpoint.state_dict import get_model_state_dict

    for model in (twins()[0], mt.EmbeddingCollection({"user": 2}, optimizer=SGD())):
        with pytest.raises(mk.errors.UnimplementedError, match=r"with torch\.save"):
            get_model_state_dict(model)


def test_load_hooks_run_first():
    def rename(module, state, prefix, *_):
        for name in [name for name in state if name.startswith(f"{prefix}old.")]:
            state[name.replace("old.", "table.")] = state.pop(name)

    ours, fresh = twins()[0][0], mt.Embedding(3, optimizer=SGD())
    fresh.register_load_state_dict_pre_hook(rename)
    fresh.load_state_dict({k.replace("table.", "old."): v for k, v in ours.state_dict().items()})
    close(fresh(BATCHES), ours(BATCHES))


# Padding, ragged input and serving


@each("mode", ["mean", "sum"])
def test_padding_idx_agrees_with_torch(mode):
    theirs = nn.EmbeddingBag(ROWS, 3, mode=mode, padding_idx=4)
    ours = mt.EmbeddingBag(3, mode=mode, padding_idx=4, optimizer=SGD(RATE))
    ours.table.assign(torch.arange(ROWS), theirs.weight.detach())
    gradients = []
    for module, optimizer in [(ours, mt.SparseOptimizer(ours)), (theirs, plain(theirs))]:
        weights = torch.linspace(1, 2, 60).reshape(-1, 3).requires_grad_()
        found = module(BATCHES.reshape(-1, 3), None, weights if mode == "sum" else None)
        (found.square().sum() + weights.sum()).backward()
        optimizer.step()
        gradients.append(weights.grad)
    close(*gradients)
    close(torch.from_numpy(ours.table[torch.arange(ROWS)]), theirs.weight.detach())
    assert (ours.padding_idx, 4 in ours.table) == (4, False)


def test_ragged_input():
    import pyarrow as pa

    table = mk.Embedding(1, optimizer=SGD())
    table.assign([1, 2], [[2], [6]])
    bag, rows = (kind.from_table(table, padding_idx=0) for kind in (mt.EmbeddingBag, mt.Embedding))
    lists = [[1, 2, 0, 0], [], [2]]
    jagged = torch.nested.nested_tensor(
        [torch.tensor(x, dtype=int) for x in lists], layout=torch.jagged
    )
    for keys in (jagged, pa.array(lists), mk.ragged(lists)):
        assert bag(keys).tolist() == [[4], [0], [6]]
        assert [each.flatten().tolist() for each in rows(keys).unbind()] == [[2, 6, 0, 0], [], [6]]
    assert (
        bag(jagged, per_sample_weights=jagged.float()).tolist() == bag(lists, None, lists).tolist()
    )
    assert copy.deepcopy(bag)([[1, None, 2, 0], None]).tolist() == [[4], [0]] and len(table) == 2


@each("dtype", [mk.float32, mk.float16, mk.int8])
def test_a_table_for_serving_goes_into_a_module(dtype):
    ours, _ = twins()
    served = mt.Embedding.from_table(ours[0].table.for_serving(dtype))
    fresh = mt.Embedding(3, optimizer=SGD())
    fresh.load_state_dict(served.state_dict())
    for module in (served, fresh):
        close(module(BATCHES), ours[0](BATCHES), atol=0.02, rtol=0)
        assert module([99]).tolist() == [[0, 0, 0]] and not module([1]).requires_grad


def test_losing_the_padding_to_a_table_for_serving_is_loud():
    served = mt.Embedding.from_table(twins()[0][0].table.for_serving())
    with pytest.warns(UserWarning, match="padding_key=None in place of 0"):
        mt.EmbeddingBag(3, optimizer=SGD(), padding_idx=0).load_state_dict(served.state_dict())
