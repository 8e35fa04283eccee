"""Under each of PyTorch's habits, a model trains as it would with nn.Embedding, or says why not."""

import copy
import io
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
import pytest

import mapkit as mk
from mapkit.errors import FailedPreconditionError, InvalidArgumentError, UnimplementedError
from mapkit.optimizers import SGD, Adagrad

torch = pytest.importorskip("torch")
mt = pytest.importorskip("mapkit.torch")
checkpoint = pytest.importorskip("torch.utils.checkpoint").checkpoint
pytestmark = pytest.mark.needs("torch")
nn, close, each = torch.nn, torch.testing.assert_close, pytest.mark.parametrize

ROWS, RATE = 12, 0.1
BATCHES = torch.randint(ROWS, (6, 5, 2), generator=torch.Generator().manual_seed(0))


def twins(rule=SGD):
    """Two models that differ only in the class of their embedding."""
    torch.manual_seed(0)
    theirs = nn.Sequential(nn.Embedding(ROWS, 3), nn.Linear(3, 1))
    ours = nn.Sequential(mt.Embedding(3, optimizer=rule and rule(RATE)), copy.deepcopy(theirs[1]))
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
    """The penalty is on every parameter but the rows."""
    for batch in BATCHES:
        others = [each for each in model.parameters() if not is_rows(each)]
        (loss_of(model, batch) + sum(each.square().sum() for each in others)).backward()
        step_all(optimizers)


def is_rows(parameter):
    return isinstance(parameter, mt.Anchor) or parameter.shape == (ROWS, 3)


def hooked(model, optimizers):
    for parameter in model.parameters():
        parameter.register_hook(lambda gradient: gradient.clamp(-0.01, 0.01))
    clipped(lambda *_: None)(model, optimizers)


def clipped_in_a_step_hook(model, optimizers):
    def clip(*_):
        nn.utils.clip_grad_norm_(model.parameters(), 0.05)

    optimizers[0].register_step_pre_hook(clip)
    clipped(lambda *_: None)(model, optimizers)


def zeroed_in_a_step_hook(model, optimizers):
    optimizers[-1].register_step_post_hook(lambda *_: model.zero_grad())
    for batch in BATCHES:
        loss_of(model, batch).backward()
        for optimizer in optimizers:
            optimizer.step()


def through_data(parameters, most):
    for each in parameters:
        each.grad.data = each.grad.data * 0.5
        torch.clamp(each.grad, -most, most, out=each.grad)


def functional(model, optimizers):
    parameters = list(model.parameters())
    for batch in BATCHES:
        gradients = torch.autograd.grad(loss_of(model, batch), parameters)
        for parameter, gradient in zip(parameters, gradients, strict=True):
            parameter.grad = torch.zeros_like(parameter) + 2 * gradient
        step_all(optimizers)


def two_losses_by_hand(model, optimizers):
    """The two gradients have different keys."""
    parameters = list(model.parameters())
    for pair in BATCHES.reshape(3, 2, 5, 2):
        first, second = (torch.autograd.grad(loss_of(model, x), parameters) for x in pair)
        for parameter, one, other in zip(parameters, first, second, strict=True):
            parameter.grad = torch.where(one * other < 0, one, one.add(other, alpha=0.5) - one / 4)
        step_all(optimizers)


def normalised_by_hand(parameters, most):
    gradients = [each.grad.data for each in parameters]
    assert all(torch.isfinite(each).all() and not each.isnan().any() for each in gradients)
    norm = sum((each**2).sum() for each in gradients) ** 0.5
    close(torch.cat([each.flatten() for each in gradients]).norm(), norm)
    for each in gradients:
        each.mul_(most / norm).nan_to_num_().div_(each.abs().max())


def in_turn(*clips):
    def clip(parameters, most):
        parameters = list(parameters)
        for each in clips:
            each(parameters, most)

    return clipped(clip)


def by_norm(order, **options):
    return lambda parameters, most: nn.utils.clip_grad_norm_(parameters, most, order, **options)


by_value = nn.utils.clip_grad_value_
HABITS = {
    each.__name__: each
    for each in (
        *(nan_batch, grad_first, closure, regularised, grad_scaler, scaled_and_clipped),
        *(scaled_and_clamped, hooked, clipped_in_a_step_hook, functional, two_losses_by_hand),
    )
} | {
    "zeros kept": lambda *both: nan_batch(*both, set_to_none=False),
    "by norm": in_turn(by_norm(2, foreach=True)),
    "by value": in_turn(by_value),
    "by value, then norm": in_turn(by_value, by_norm(2, foreach=False)),
    "by other norms": in_turn(by_norm(1), by_norm("inf"), by_norm(0.5), by_value),
    "through .data": in_turn(through_data),
    "zeroed in a step hook": zeroed_in_a_step_hook,
    "by hand": in_turn(normalised_by_hand),
}
# The module's own rule, and the optimizers of the model.
SET_UPS = {
    "only the layer swapped": (None, lambda model: [plain(model)]),
    "fused": (None, lambda model: [plain(model, fused=True)]),
    "own rule": (SGD, lambda model: [plain(model)]),
    "with dense": (SGD, lambda model: [mt.SparseOptimizer(model, dense=plain(model))]),
    "following dense": (None, lambda model: [mt.SparseOptimizer(model, dense=plain(model))]),
    "two": (SGD, lambda model: [plain(model), mt.SparseOptimizer(model)]),
    "two, fused": (SGD, lambda model: [plain(model, fused=True), mt.SparseOptimizer(model)]),
}


@each("habit", HABITS)
@each("set_up", SET_UPS)
def test_a_habit(habit, set_up):
    rule, optimizers = SET_UPS[set_up]
    ours, theirs = twins(rule)
    HABITS[habit](ours, optimizers(ours))
    HABITS[habit](theirs, [plain(theirs)])
    assert_alike(ours, theirs)


@each("order", [1, -1])
@each("fused", [False, True])
def test_a_scaler_that_steps_two_optimizers(order, fused):
    ours, theirs = twins()
    both = [plain(ours, fused=fused), mt.SparseOptimizer(ours)][::order]
    for model, optimizers in (ours, both), (theirs, [plain(theirs)]):
        scaler = torch.amp.GradScaler("cpu")
        for n, batch in enumerate(BATCHES):
            scaler.scale(loss_of(model, batch) * (1e38 if n == 2 else 1)).backward()
            for optimizer in optimizers:
                scaler.step(optimizer)
            scaler.update()
            model.zero_grad()
    assert_alike(ours, theirs)


def test_zeroing_just_before_the_rows_step_skips_it():
    ours, theirs = twins()
    sparse = mt.SparseOptimizer(ours)
    loss_of(ours, BATCHES[0]).backward()
    ours.zero_grad()
    sparse.step()
    assert_alike(ours, theirs)


def test_an_optimizer_that_steps_in_the_backward_pass():
    models = twins(None)
    for model in models:
        for parameter in model.parameters():
            own = [torch.optim.SGD([parameter], RATE)]
            parameter.register_post_accumulate_grad_hook(lambda _, own=own: step_all(own))
        for batch in BATCHES:
            loss_of(model, batch).backward()
    assert_alike(*models)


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
@each(
    "through", [lambda _, dense: dense, lambda ours, dense: mt.SparseOptimizer(ours, dense=dense)]
)
def test_a_group_that_conflicts_with_the_modules_own_rule_is_refused(setting, through):
    ours, theirs = twins()
    groups = [{"params": ours[0].parameters(), setting: 0.5}, {"params": ours[1].parameters()}]
    loss_of(ours, BATCHES[0]).backward()
    with pytest.raises(InvalidArgumentError, match=f"its group has {setting}=0.5"):
        through(ours, torch.optim.SGD(groups, RATE)).step()
    assert_alike(ours, theirs)


@each("set_up", ["only the layer swapped", "own rule", "with dense"])
def test_maximizing(set_up):
    ours, theirs = twins(SET_UPS[set_up][0])
    dense = plain(ours, maximize=True)
    nan_batch(ours, [mt.SparseOptimizer(ours, dense=dense) if "dense" in set_up else dense])
    nan_batch(theirs, [plain(theirs, maximize=True)])
    assert_alike(ours, theirs)


def test_a_group_may_be_added_straight_to_the_dense_optimizer():
    ours, extra = twins()[0], nn.Parameter(torch.zeros(1))
    optimizer = mt.SparseOptimizer(ours, dense=(dense := plain(ours)), max_grad_norm=1)
    dense.add_param_group({"params": [extra]})
    (100 * extra).sum().backward()
    optimizer.step()
    close(extra.detach(), torch.tensor([-RATE]))


def test_modules_that_share_a_table_share_its_parameter():
    ours, theirs = twins(None)
    both = nn.ModuleList([ours[0], mt.Embedding.from_table(ours[0].table)])
    assert len(list(copy.deepcopy(both).to("meta").to_empty(device="cpu").parameters())) == 1
    for model in (both, nn.ModuleList([theirs[0]] * 2)):
        (model[0](BATCHES[0]) + model[1](BATCHES[1])).sum().backward()
        nn.utils.clip_grad_value_(model.parameters(), 1.5)
        plain(model).step()
    assert_alike(ours, theirs)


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


def set_by_attribute(module, learns):
    for parameter in module.parameters():
        parameter.requires_grad = learns


@each("duplicate", [lambda model: model, copy.deepcopy], ids=["original", "copy"])
@each("thaw", [nn.Module.requires_grad_, mt.Embedding.requires_grad_, set_by_attribute])
@each("frozen_first", [False, True])
def test_freezing_a_view_leaves_the_trainer_learning(frozen_first, thaw, duplicate):
    table = mk.Embedding(1, init_std=0)
    trainer = None if frozen_first else mt.Embedding.from_table(table)
    view = mt.Embedding.from_table(table).requires_grad_(False)
    model = duplicate(nn.ModuleList([trainer or mt.Embedding.from_table(table), view]))
    (trainer, view), optimizer = model, torch.optim.SGD(model.parameters(), 1)

    def train():
        (trainer([1]) + view([1, 2])).sum().backward()
        step_all([optimizer])
        return trainer.table[[1, 2]].ravel().tolist()

    assert train() == [-2, 0] and len(trainer.table) == 1
    thaw(view, True)
    assert train() == [-5, -1]
    trainer.requires_grad_(False)
    assert train() == [-6, -2]
    view.requires_grad_(False)
    assert not view.anchor.requires_grad


def with_a_view_of_its_table():
    """A collection and a module that is made later, with gradients; and their dense equal."""
    features = mt.EmbeddingCollection({"a": 1, "b": 1}, init_std=0)
    view = mt.Embedding.from_table(features.tables["b"])
    (features({"a": [0, 1], "b": [0, 1]}).sum() + 2 * view([1, 2]).sum()).backward()
    dense = nn.Parameter(torch.zeros(2, 3))
    dense.grad = torch.tensor([[1.0, 1, 0], [1, 3, 2]])
    return nn.ModuleList([features, view]), dense


@each("clip", [nn.utils.clip_grad_norm_, nn.utils.clip_grad_value_])
def test_clipping_joins_the_gradient_of_a_table_that_has_two_anchors(clip):
    ours, dense = with_a_view_of_its_table()
    close(clip(ours.parameters(), 1.5), clip([dense], 1.5))
    torch.optim.SGD(ours.parameters(), 1).step()
    rows = [table[[0, 1, 2]].ravel() for table in ours[0].tables.values()]
    close(torch.from_numpy(np.stack(rows)), -dense.grad)


@each("by_hand", [torch.norm, lambda gradient: gradient.clamp_(-1, 1), lambda x: x * x])
def test_a_part_of_a_tables_gradient_is_not_clipped_in_silence(by_hand):
    ours, _ = with_a_view_of_its_table()
    for parameter in ours.parameters():
        parameter.grad.mul_(0.5)
        with pytest.raises(UnimplementedError, match="Make the module first"):
            by_hand(parameter.grad)


def test_a_first_max_size_spares_the_rows_that_await_their_step():
    module = mt.Embedding(1, init_std=0, track_changes=True)
    module([1]).sum().backward()
    waiting = module([2]).sum()
    module.table([3, 4, 5])
    module.table.set_bounds(max_size=3)
    waiting.backward()
    torch.optim.SGD(module.parameters(), 1).step()
    assert module.table[[1, 2]].tolist() == [[-1], [-1]] and len(module.table) == 3


def test_too_many_reentrant_checkpoints_are_refused():
    module, x = mt.Embedding(1, min_count=2), torch.ones(1, requires_grad=True)
    for key in range(300):
        x = checkpoint(lambda x, key=key: x + module([key])[0], x, use_reentrant=True)
    with pytest.raises(UnimplementedError, match="use_reentrant=False"):
        x.backward()


@each("release", ["0.2.0", "v4"])
def test_a_stored_torch_optimizer_that_held_modules_with_one_table(release):
    saved = torch.load(Path(__file__).parents[1] / "saved" / release / "shared_table.pt")
    first = mt.Embedding(2, optimizer=SGD(0.5))
    model = nn.ModuleList(
        [first, nn.Linear(2, 2), mt.Embedding.from_table(first.table), nn.Linear(2, 1)]
    )
    dense, sparse = torch.optim.Adam(model.parameters()), mt.SparseOptimizer(model)
    model.load_state_dict(saved["model"])
    dense.load_state_dict(mt.upgrade_optimizer_state(saved["dense"], dense, model))
    sparse.load_state_dict(saved["sparse"])
    model[3](model[1](model[0]([1, 2])) + model[2]([2, 3])).square().sum().backward()
    step_all([dense, sparse])
    rows = torch.from_numpy(first.table[[1, 2, 3]])
    close([rows, model[1].weight, model[1].bias, model[3].weight], saved["after a step"])
    with pytest.raises(InvalidArgumentError, match="Group 0"):
        mt.upgrade_optimizer_state(saved["dense"], plain(model[1]), model)


def test_the_norm_of_complex_parameters():
    weight = nn.Parameter(torch.zeros(1, dtype=torch.complex64))
    weight.grad = torch.tensor([3 + 4j])
    assert mt.SparseOptimizer(twins()[0]).clip_grad_norm_(1, weight) == 5
    close(weight.grad, torch.tensor([0.6 + 0.8j]))


# Activation checkpointing


@each("reentrant", [False, True])
@each("bounds", [{}, {"min_count": 2}, {"min_count": 3}, {"max_size": 3}], ids=str)
def test_activation_checkpointing(reentrant, bounds):
    def outcome(run):
        module = mt.Embedding(2, optimizer=SGD(1), init_std=1, seed=0, **bounds)
        optimizer, x = mt.SparseOptimizer(module), torch.ones(2, requires_grad=True)
        for key in (3, 3, 4):
            first = run(lambda x: (x * module([1, 2])).sin(), x)
            (first * run(lambda x, key=key: (x * module([1, key])).cos(), x)).sum().backward()
            optimizer.step()
        return x.grad, torch.from_numpy(module.table[[1, 2, 3]]), module.table.stats()["admitted"]

    found = outcome(lambda function, x: checkpoint(function, x, use_reentrant=reentrant))
    close(found, outcome(lambda function, x: function(x)))


class Decorated(torch.autograd.Function):
    """Like the reentrant checkpoints of other libraries, whose forward has a decorator."""

    @staticmethod
    @torch.amp.custom_fwd(device_type="cpu")
    def forward(ctx, function, x):
        return function(x)


def reentrant(function, x):
    return checkpoint(function, x, use_reentrant=True)


def nested(function, x):
    return reentrant(lambda x: reentrant(function, x), x)


@each("run", [reentrant, nested, Decorated.apply])
@each("has_grad", [False, True])
def test_a_reentrant_checkpoint_admits_keys_only_with_gradients_on(run, has_grad):
    rows, ids, x = mt.Embedding(1), mt.IdMap(9), torch.ones(1, requires_grad=True)
    with torch.set_grad_enabled(has_grad):
        found = run(lambda x: x * rows([7]) + ids([7]), x)
    assert (len(rows.table), len(ids.vocabulary), bool(found)) == (has_grad,) * 3


def test_a_compiled_block_learns_in_a_reentrant_checkpoint():
    def outcome(wrap):
        rows, ids = mt.Embedding(1, init_std=1, seed=0, min_count=2), mt.IdMap(9)
        block, x = wrap(lambda x, keys: x * rows(keys) * ids(keys)), torch.ones(1).requires_grad_()
        for key in (7, 7, 7, 8):
            block(x, torch.tensor([key])).sum().backward()
        with torch.no_grad():
            block(x, torch.tensor([9]))
        torch.optim.SGD(rows.parameters(), 1).step()
        return x.grad, rows.table.export(), ids.keys(), dict(rows.table.stats())

    def wrap(block):
        compiled = torch.compile(block, backend="aot_eager", fullgraph=True)
        return lambda x, keys: checkpoint(compiled, x, keys, use_reentrant=True)

    close(outcome(wrap), outcome(lambda block: block))


def test_no_grad_in_a_compiled_block_admits_nothing():
    rows, ids = mt.Embedding(1), mt.IdMap(9)

    @torch.compile(backend="aot_eager", fullgraph=True)
    def block(x, keys):
        with torch.no_grad():
            target = rows(keys) + ids(keys)
        return x * target

    block(torch.ones(1, requires_grad=True), torch.tensor([7])).sum().backward()
    assert len(rows.table) == len(ids.vocabulary) == 0


@each("reentrant", [False, True])
@each("zeroed", ["model", "optimizer"])
def test_zeroing_between_a_checkpoint_and_its_backward_pass(reentrant, zeroed):
    def outcome(run):
        model = nn.Sequential(mt.Embedding(2, optimizer=SGD(1), init_std=1, min_count=2, seed=0))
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


@each("reentrant", [False, True])
@each("min_count", [2, 3, 4])
def test_checkpoints_that_read_the_same_keys_again(reentrant, min_count):
    def outcome(run):
        bag = mt.EmbeddingBag(2, init_std=1, min_count=min_count, seed=0)
        x, loss = torch.ones(2, requires_grad=True), 0
        for k in (1.0, 2.0, 3.0):
            loss += run(lambda x, k=k: ((k * bag([1, 2], [0], x) + 1) * bag([[1]]).cos()).sum(), x)
        for _ in range(2):
            loss.backward(retain_graph=True)
        torch.optim.SGD(bag.parameters(), 1).step()
        return x.grad, dict(bag.table.stats()), torch.from_numpy(bag.table[[1, 2]])

    try:
        found = outcome(lambda function, x: checkpoint(function, x, use_reentrant=reentrant))
    except UnimplementedError as error:
        assert torch.__version__ < "2.8" and "use_reentrant=True" in str(error) and not reentrant
    else:
        close(found, outcome(lambda function, x: function(x)))


# The compiler


@pytest.fixture
def compile_():
    torch.compiler.reset()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)  # torch's own
        warnings.filterwarnings("ignore", "Skipping serialization")  # as is this, in 2.6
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
        self.many = mt.EmbeddingCollection({"a": 1, "b": 1}, seed=3, **settings)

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


def test_equal_blocks_share_one_graph(compile_):
    graphs, blocks = [], [nn.Sequential(mt.Embedding(2, init_std=0), nn.ReLU6()) for _ in range(12)]

    def backend(graph, _):
        return graphs.append(graph) or graph

    def run(block, ids):
        return block[0](ids) * 2

    for n, block in enumerate(blocks):
        compile_(run, backend=backend, fullgraph=True)(block, torch.tensor([n])).sum().backward()
        plain(block).step()
    assert len(graphs) == 1
    assert [block[0].table[n][0] for n, block in enumerate(blocks)] == [np.float32(-2 * RATE)] * 12


def test_a_compiled_module_follows_freezing_and_eval_and_admits_unused_reads(compile_):
    module = mt.Embedding(1, init_std=0)
    run = compile_(lambda used, unused: (module(unused), module(used))[1].sum(), fullgraph=True)
    for key, (learns, trains) in enumerate([(True, True), (False, True), (True, False)] * 2):
        module.requires_grad_(learns).train(trains)
        run(torch.tensor([0]), torch.tensor([key + 1])).backward()
        step_all([torch.optim.SGD(module.parameters(), 1)])
    assert sorted(module.table.export()[0]) == [0, 1, 4] and module.table[0] == -4


COMPILES_ONCE = """
import sys, torch, mapkit.torch as mt
from torch._dynamo.utils import counters
others = [mt.Embedding(2) for _ in range(int(sys.argv[1]))]
torch.compile(mt.Embedding(2), fullgraph=True)(torch.tensor([1])).sum().backward()
print(counters["inductor"]["fxgraph_cache_miss"])
"""


@pytest.mark.slow
def test_the_compilers_cache_hits_in_a_new_process(tmp_path, monkeypatch):
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path))
    misses = [subprocess.check_output([sys.executable, "-c", COMPILES_ONCE, n]) for n in "03"]
    assert int(misses[0]) > 0 == int(misses[1])


def test_the_ops_are_kept_out_of_cuda_graphs():
    tags = [getattr(torch.ops.mapkit, name).default.tags for name in ("read", "read_backward")]
    assert torch.__version__ < "2.8" or all(torch.Tag.cudagraph_unsafe in each for each in tags)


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


# What cannot work is refused


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@each(
    "tool",
    [lambda model, x: torch.jit.trace(model, x), lambda model, x: torch.export.export(model, x)],
)
def test_a_graph_without_the_rows_is_refused(tool):
    with pytest.raises(UnimplementedError, match="for_serving"):
        tool(twins()[0], (BATCHES[0],))


def average(model):
    torch.optim.swa_utils.AveragedModel(model).update_parameters(model)


def add_noise(model):
    loss_of(model, BATCHES[0]).backward()
    for parameter in model.parameters():
        parameter.grad += torch.randn(parameter.shape)
    plain(model).step()


def mean_gradient(model):
    loss_of(model, BATCHES[0]).backward()
    return [each.grad.mean() for each in model.parameters()]


MISSES_THE_ROWS = {
    "AveragedModel": average,
    "a penalty": lambda model: sum(each.square().sum() for each in model.parameters()),
    "an init loop": lambda model: [nn.init.uniform_(each) for each in model.parameters()],
    "a moving average": lambda model: [each.data.mul_(0.5) for each in model.parameters()],
    "new data": lambda model: setattr(model[0].anchor, "data", torch.zeros(1)),
    "noise": add_noise,
    "a mean over all rows": mean_gradient,
}


@each("tool", MISSES_THE_ROWS)
def test_what_would_miss_the_rows_is_refused(tool):
    ours, theirs = twins()
    with pytest.raises(UnimplementedError, match=r"isinstance\(p, mapkit\.torch\.Anchor\)"):
        MISSES_THE_ROWS[tool](ours)
    assert_alike(ours, theirs)


def test_sharing_memory_is_refused():
    with pytest.raises(UnimplementedError, match="share_memory"):
        twins()[0].share_memory()


def test_there_is_no_weight():
    module = twins()[0][0]
    with pytest.raises(AttributeError, match=r"table\.export"):
        _ = module.weight
    with pytest.raises(UnimplementedError, match=r"table\.assign"):
        module.weight = nn.Parameter(torch.ones(ROWS, 3))


def test_an_anchor_that_was_replaced_is_refused():
    module = twins()[0][0]
    module.anchor = nn.Parameter(torch.zeros(1))
    with pytest.raises(FailedPreconditionError, match="was replaced"):
        module(BATCHES)


def test_a_serving_copy_is_not_trained_in_silence():
    ours, theirs = twins()
    trained = ours.state_dict()
    ours[0].load_state_dict(mt.Embedding.from_table(ours[0].table.for_serving()).state_dict())
    loss_of(ours, BATCHES[0]).backward()
    with pytest.raises(FailedPreconditionError, match=r"serving copy.*requires_grad_\(False\)"):
        plain(ours).step()
    ours.zero_grad()
    frozen, fixed = copy.deepcopy((ours, theirs))
    ours.load_state_dict(trained)
    for model in (ours, theirs, frozen, fixed):
        model[0].requires_grad_(model in (ours, theirs))
        nan_batch(model, [plain(model)])
    assert_alike(ours, theirs)
    assert_alike(frozen, fixed)


def test_a_serving_table_in_a_collection_is_refused_however_often_it_is_loaded():
    features = mt.EmbeddingCollection({"a": 1, "b": 1})
    served = {"a": features.tables["a"].for_serving(), "b": 1}
    for _ in range(2):
        features.load_state_dict(mt.EmbeddingCollection(served).state_dict())
        with pytest.raises(FailedPreconditionError, match="serving copy"):
            plain(features).step()


def test_a_groups_weight_decay_is_refused():
    optimizer = mt.SparseOptimizer(twins()[0])
    optimizer.param_groups[0]["weight_decay"] = 0.1
    with pytest.raises(InvalidArgumentError, match=r"Adam\(weight_decay"):
        optimizer.step()


@pytest.mark.filterwarnings("ignore:torch.distributed is")
def test_a_distributed_checkpoint_is_refused_at_the_save(tmp_path):
    import torch.distributed.checkpoint as dcp

    with pytest.raises(dcp.CheckpointException, match=r"could not load 0\._extra_state again"):
        dcp.save(twins()[0].state_dict(), checkpoint_id=tmp_path)


@pytest.mark.filterwarnings("ignore:torch.distributed is")
def test_gathering_a_distributed_state_dict_is_refused_with_the_same_advice(tmp_path):
    import torch.distributed.checkpoint as dcp
    from torch.distributed.checkpoint.state_dict import get_model_state_dict

    for model in (twins()[0], nn.Sequential(mt.EmbeddingCollection({"user": 2}))):
        refusal = dcp.CheckpointException if torch.__version__ < "2.7" else UnimplementedError
        with pytest.raises(refusal, match=r"with torch\.save"):
            dcp.save(get_model_state_dict(model), checkpoint_id=tmp_path)


def test_load_hooks_run_first():
    def rename(module, state, prefix, *_):
        for name in [name for name in state if name == f"{prefix}old"]:
            state[f"{prefix}_extra_state"] = state.pop(name)

    ours, fresh = twins()[0][0], mt.Embedding(3, optimizer=SGD())
    fresh.register_load_state_dict_pre_hook(rename)
    fresh.load_state_dict({"old": ours.state_dict()["_extra_state"]})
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


def test_a_module_keeps_its_padding_with_a_table_for_serving():
    ours = twins()[0][0]
    bag = mt.EmbeddingBag(3, padding_idx=0)
    bag.load_state_dict(mt.Embedding.from_table(ours.table.for_serving()).state_dict())
    close(bag([[1, 0, 0]]), ours([1]))


def test_jagged_ids_must_be_ragged_in_axis_1():
    rows = [torch.ones(n, 3, dtype=torch.int64) for n in (2, 1)]
    ids, module = torch.nested.nested_tensor(rows, layout=torch.jagged), mt.Embedding(2)
    assert [row.shape for row in module(ids).unbind()] == [(2, 3, 2), (1, 3, 2)]
    with pytest.raises(InvalidArgumentError, match="transpose them back"):
        module(ids.transpose(1, 2))
