"""Each private name of PyTorch that mapkit uses still means what it did.

Those of the wrappers need ranks, and so are tested in test_ranks.py.
"""

import ctypes
import os

import pytest

torch = pytest.importorskip("torch")
compat = pytest.importorskip("mapkit.torch._compat")
checkpoint = pytest.importorskip("torch.utils.checkpoint").checkpoint
pytestmark = pytest.mark.needs("torch")


def test_a_backward_pass_its_nodes_and_its_end():
    seen, x = [], torch.ones(1, requires_grad=True)
    number, y = compat.next_node_number(), x.sin()

    def note(_):
        compat.after_backward(lambda: seen.append(x.grad is not None))
        seen.extend([compat.backward_pass() >= 0, compat.running_node_number()])

    y.register_hook(note)
    y.backward()
    assert seen == [True, number, True]
    assert (compat.backward_pass(), compat.running_node_number()) == (-1, -1)


def test_the_two_kinds_of_checkpoint():
    def state(reentrant):
        seen = []

        def note(x):
            seen.append((compat.is_in_function(), compat.hooked_region()))
            return x.sin()

        checkpoint(note, torch.ones(1, requires_grad=True), use_reentrant=reentrant)
        return seen[0]

    (is_in_function, first), (_, second) = state(False), state(False)
    assert state(True) == (True, None) and not is_in_function and first is not None
    assert (first is second) == (first is compat.UNKNOWN_REGION) == (torch.__version__ < "2.8")
    for mode in (torch.enable_grad, torch.no_grad, torch.inference_mode):
        with mode():
            assert not compat.is_in_function() and compat.hooked_region() is None


def test_whether_a_reentrant_checkpoint_has_a_graph():
    def is_recorded():
        seen = []

        def note(x):
            seen.append(compat.is_in_recorded_function())
            return x.sin()

        checkpoint(note, torch.ones(1, requires_grad=True), use_reentrant=True)
        return seen[0]

    assert is_recorded() and not torch.no_grad(is_recorded)()
    assert not compat.is_in_recorded_function()


def test_a_wrapper_sees_every_op_and_is_allowed_in_foreach():
    class Named(torch.Tensor):
        __torch_function__ = compat.NO_TORCH_FUNCTION

        @classmethod
        def __torch_dispatch__(cls, op, types, args=(), kwargs=None):
            raise LookupError(op.overloadpacket.__name__)

    compat.allow_in_foreach(Named)
    with pytest.raises(LookupError, match="_foreach_norm"):
        torch.nn.utils.get_total_norm([compat.new_wrapper(Named, torch.float32, "cpu")])


def test_setting_data():
    compat.set_data(tensor := torch.zeros(1), torch.ones(2))
    assert tensor.tolist() == [1, 1]


def test_the_library_leads_to_openmp():
    has_openmp = hasattr(ctypes.CDLL(os.fsdecode(compat.COMPILED_LIBRARY)), "GOMP_parallel")
    assert has_openmp == torch.backends.openmp.is_available()


def test_a_modules_parameters():
    layer = torch.nn.Linear(1, 1)
    compat.parameters_of(layer)["bias"] = None
    assert [name for name, _ in layer.named_parameters()] == ["weight"]


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_the_compiler_and_the_exporter():
    seen = []

    class Noting(torch.nn.Module):
        def forward(self, x):
            compat.outside_the_graph(lambda: seen.append(compat.is_exporting()))
            return x + 1

    torch.compile(Noting(), backend="eager")(torch.ones(1))
    torch.export.export(Noting(), (torch.ones(1),), strict=False)
    assert seen == [False, True]


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_each_capture_is_told_by_name():
    class Refusing(torch.nn.Module):
        def forward(self, x):
            compat.refuse_capture()
            return x + 1

    inputs = (torch.ones(1),)
    assert torch.compile(Refusing(), backend="eager", fullgraph=True)(*inputs).item() == 2
    for name, tool in [
        ("fx", torch.fx.symbolic_trace),
        ("export", lambda module: torch.export.export(module, inputs, strict=False)),
        ("export", lambda module: torch.export.export(module, inputs, strict=True)),
    ]:
        with pytest.raises(Exception, match=f"torch.{name} cannot hold"):
            tool(Refusing())


def test_a_modules_forward_hooks():
    first, second = torch.nn.Identity(), torch.nn.Identity()
    first.register_forward_pre_hook(lambda _, x, named: ((x[0] + 1,), named), with_kwargs=True)
    first.register_forward_hook(lambda _, x, named, y: 10 * y, with_kwargs=True)
    vars(second).update(compat.forward_hooks_of(first))
    assert second(1) == 20


def test_a_check_in_the_graph():
    compat.require_in_graph(torch.tensor(True), "unseen")
    with pytest.raises(RuntimeError, match="the cause"):
        compat.require_in_graph(torch.tensor(False), "the cause")
