"""Maps, lists and sparse ops carry PyTorch's gradients."""

from types import SimpleNamespace

import numpy as np
import pytest

import mapkit as mk
from mapkit.errors import InvalidArgumentError
from mapkit.list_ops import tensor_list_from_tensor, tensor_list_gather
from mapkit.map_ops import tensor_map_insert

torch = pytest.importorskip("torch")
mt = pytest.importorskip("mapkit.torch")
pytestmark = pytest.mark.needs("torch")

FUNCTIONS = {
    "map": lambda x, y: tensor_map_insert(mk.TensorMap(), "x", x * y)["x"] * x,
    "list": lambda x, y: tensor_list_gather(tensor_list_from_tensor(x * x, [2]), [2, 0], x.dtype),
    "segments": lambda x, y: (mk.sparse.segment_mean(x * y, [0, 2, 2], [0, 0, 1]), np.tanh(y)),
    "product": lambda x, y: mk.SparseTensor([[0, 1], [1, 2]], y, [2, 3]) @ x,
}


def numbers(*shape):
    values = torch.randn(*shape, dtype=torch.float64, generator=torch.Generator().manual_seed(0))
    return values.requires_grad_()


@pytest.mark.parametrize("function", FUNCTIONS.values(), ids=FUNCTIONS)
def test_gradients_agree_with_finite_differences(function):
    wrapped, inputs = mt.differentiable(function), (numbers(3, 2), numbers(2))
    assert torch.autograd.gradcheck(wrapped, inputs)
    assert torch.autograd.gradgradcheck(wrapped, inputs)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_nests_and_other_values_pass_through(dtype):
    @mt.differentiable
    def scaled(parts, *, by, name):
        return {name: [parts["x"] * by, parts["ids"] + 1], "text": mk.constant("a"), "none": None}

    x = torch.ones(2, dtype=dtype, requires_grad=True)
    found = scaled({"x": x, "ids": torch.tensor([1])}, by=x, name="out")
    assert (found["out"][1].tolist(), found["text"].item(), found["none"]) == ([2], b"a", None)
    found["out"][0].sum().backward()
    assert x.grad.tolist() == [2, 2] and found["out"][0].dtype == dtype
    with torch.no_grad():
        assert not scaled({"x": x, "ids": x}, by=2, name="out")["out"][0].requires_grad


def test_sparse_tensors_go_in_and_out():
    first_row = mt.differentiable(lambda matrix: mk.sparse.slice(matrix, [0, 0], [1, 2]))
    dense = torch.tensor([[1.0, 2.0], [0.0, 3.0]], requires_grad=True)
    found = first_row(dense.to_sparse())
    found.to_dense().square().sum().backward()
    assert found.is_sparse and dense.grad.tolist() == [[2, 4], [0, 0]]


def test_no_gradient_is_dropped():
    x, other = numbers(2), numbers(2)
    with pytest.raises(InvalidArgumentError, match=r"mapkit\.torch\.differentiable"):
        mt.differentiable(lambda x: x * other)(x)
    with pytest.raises(InvalidArgumentError, match="no maps or lists"):
        mt.differentiable(lambda x: tensor_map_insert(mk.TensorMap(), "x", x))(x)


def test_no_gradient_of_mapkits_own_is_dropped():
    x, rows, followed = numbers(2), mk.Embedding(2, dtype=mk.float64), mk.constant(np.ones(2))
    rows.assign([7], [[2, 3]])
    for given in (x, x.detach()):
        with pytest.raises(InvalidArgumentError, match="from_table"):
            mt.differentiable(lambda x: x * rows(7))(given)
    with mk.GradientTape() as tape, pytest.raises(InvalidArgumentError, match="stop_gradient"):
        tape.watch(followed)
        mt.differentiable(lambda x: x * followed)(x)
    with pytest.raises(InvalidArgumentError, match="returned a SimpleNamespace"):
        mt.differentiable(lambda x: SimpleNamespace(twice=x + x))(x)
    mt.differentiable(lambda x: x * rows.lookup(7) * mk.stop_gradient(rows(7)))(x).sum().backward()
    assert x.grad.tolist() == [4, 9]


def test_derivatives_of_every_order_are_of_the_call_that_was_made():
    factors, x = iter([2.0, 5.0]), torch.tensor(3.0, requires_grad=True)
    found = [mt.differentiable(lambda x: x * x * x * next(factors))(x)]
    for _ in range(3):
        found += torch.autograd.grad(found[-1], x, create_graph=True)
    assert [each.item() for each in found] == [54, 54, 36, 12]


@pytest.mark.filterwarnings("ignore:The .grad attribute")  # PyTorch's own, at a graph break
def test_it_runs_inside_a_compiled_function():
    double, x = mt.differentiable(lambda x: x + x), numbers(2)
    torch.compile(lambda x: 3 * double(x), backend="eager")(x).sum().backward()
    assert x.grad.tolist() == [6, 6]
