"""The docs state shapes and dtypes as a real call has them."""

import ast
import inspect
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import mapkit as mk
from mapkit._base.paths import MAPKIT
from mapkit._spec.loader import load_spec
from mapkit._spec.rules import HELPERS
from mapkit.codegen.plain_rules import FORMULAS, plain_dtype, plain_shape

ROOT = Path(__file__).parents[2]
OPS = load_spec(ROOT / "spec", MAPKIT).ops
VECTOR, MATRIX = mk.constant([4, 2, 3]), mk.constant(np.zeros((2, 5)))
ITEMS = mk.list_ops.tensor_list_reserve([7], 3, mk.int32)
ARGUMENTS = {
    "choose": (False, 1, 2),
    "count": (ITEMS,),
    "dim": (MATRIX, 1),
    "element_dtype": (ITEMS,),
    "element_shape": (ITEMS,),
    "known": ((2, 5),),
    "last": (VECTOR, -1),
    "last_dim": (MATRIX,),
    "length": ((2, 5),),
    "scalar": (VECTOR[0],),
    "size_at": (VECTOR, -1),
    "tail": ((2, 5),),
    "total_length": ([VECTOR, MATRIX],),
}


@pytest.mark.parametrize("helper", FORMULAS)
def test_a_formula_computes_what_its_helper_does(helper):
    arguments = ARGUMENTS.get(helper, (VECTOR,))
    names = inspect.signature(HELPERS[helper]).bind(*arguments).arguments
    assert np.array_equal(eval(FORMULAS[helper], dict(names)), HELPERS[helper](*arguments))


@pytest.mark.parametrize(
    ("name", "dtype", "shape"),
    [
        ("SparseSlice", "int64", "`(?, indices.shape[1])`, where `?` depends on the data"),
        ("SparseSliceGrad", "backprop_val_grad.dtype", "`(len(input_indices),)`"),
        ("SparseSegmentSumGrad", "grad.dtype", "`(output_dim0, *grad.shape[1:])`"),
        ("TensorListGetItem", "element_dtype", "the shape of one element of `input_handle`"),
        ("TensorListElementShape", "shape_type", "set by the data"),
    ],
)
def test_outputs(name, dtype, shape):
    op = OPS[name]
    assert (plain_dtype(op, op.outputs[0]), plain_shape(op, op.outputs[0])) == (dtype, shape)


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ("[first_known(unknown, dim(keys, 1)) * 2]", "`(keys.shape[1] * 2,)`"),
        (
            "[product(keys)]",
            "`(product(keys),)`, where `product(tensor)` is the product of a tensor's elements",
        ),
        (
            "[1] + value_shape(a) + value_shape(b)",
            "`(1, *value_shape, *value_shape_)`, where `value_shape` is the shape of one value of "
            "`a` and `value_shape_` is the shape of one value of `b`",
        ),
    ],
)
def test_rules_that_only_another_spec_has(rule, expected):
    op = OPS["LookupTableFindV2"]
    output = replace(op.outputs[0], shape=ast.parse(rule, mode="eval").body)
    assert plain_shape(op, output) == expected


def test_no_page_or_docstring_shows_the_helpers_of_inference():
    texts = [getattr(mk.raw_ops, name).__doc__ for name in OPS]
    texts.append((ROOT / "docs/ops.md").read_text("utf-8"))
    assert re.findall(r"\b(?:first_known|known|as_shape|settled|choose)\(", "\n".join(texts)) == []
