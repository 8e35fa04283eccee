"""The real TensorFlow, as a backend: run eagerly, and traced for inference."""

import importlib
import os
import re
from typing import Any, NamedTuple

import numpy as np

from mapkit._base.dtypes import Array
from mapkit.harness.backends.interface import GradientProgram, Placeholder
from mapkit.harness.tensors import flat_outputs, is_data

# What TensorFlow puts around a kernel's message: the node before it, and the op after.
_DECORATION = re.compile(r"\{\{.*?\}\} ?|( \[Op:|\n\t|\nAll kernels).*", re.DOTALL)


def bare_message(message: str) -> str:
    return _DECORATION.sub("", message)


class _Inferred(NamedTuple):
    dtype: str
    shape: tuple[int | None, ...] | None
    tensor: Any


class TensorFlowBackend:
    def __init__(self) -> None:
        os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
        self.tf = importlib.import_module("tensorflow")
        importlib.import_module("tensorflow.python.ops.map_ops")  # registers the maps' gradients
        self._graph = self.tf.Graph()  # for inference
        self.version = self.tf.__version__

    def supports(self, op: str) -> bool:
        ops = self.tf.raw_ops
        is_v1_table_op = "Table" in op and hasattr(ops, f"{op}V2")  # these do not run eagerly
        return hasattr(ops, op) and not is_v1_table_op

    def call(self, op: str, arguments: dict[str, Any]) -> list[Any]:
        outputs = self.apply(op, arguments)
        handles = self.tf.resource, self.tf.variant
        return [each if each.dtype in handles else self.to_array(each) for each in outputs]

    def gradient(
        self, program: GradientProgram, sources: list[Array], weights: list[Array]
    ) -> list[Array | None]:
        watched = [self.to_tensor(source) for source in sources]
        with self.tf.GradientTape() as tape:
            tape.watch(watched)
            targets = program(self.apply, watched)
        gradients = tape.gradient(targets, watched, [self.to_tensor(each) for each in weights])
        return [None if g is None else self.to_array(self.tf.identity(g)) for g in gradients]

    def infer(self, op: str, arguments: dict[str, Any]) -> list[Any]:
        shape = arguments.get("element_shape")
        if isinstance(shape, Placeholder) and shape.shape == ():
            # The only valid scalar is -1, and TensorFlow refuses to trace without being told so.
            arguments = {**arguments, "element_shape": np.array(-1, shape.dtype)}
        with self._graph.as_default():
            outputs = self.apply(op, arguments)
        return [
            _Inferred(x.dtype.name, None if x.shape.rank is None else tuple(x.shape), x)
            for x in outputs
            if isinstance(x, self.tf.Tensor)  # an op with no outputs gives its node
        ]

    def apply(self, op: str, arguments: dict[str, Any]) -> list[Any]:
        tensors = {name: self.to_tensor(value) for name, value in arguments.items()}
        try:
            result = getattr(self.tf.raw_ops, op)(**tensors)
        except self.tf.errors.OpError as error:
            raise type(error)(None, None, bare_message(error.message)) from None
        return flat_outputs(result)

    def to_tensor(self, value: Any) -> Any:
        if isinstance(value, _Inferred):
            return value.tensor
        if isinstance(value, Placeholder):
            return self.tf.compat.v1.placeholder(value.dtype, value.shape)
        if isinstance(value, list):  # a shape, or a list of tensors
            return [None if type(x) is int and x == -1 else self.to_tensor(x) for x in value]
        if not isinstance(value, np.ndarray):
            return value
        if not is_data(value):
            return self.tf.stack(list(value))
        return self.tf.constant(value, self.tf.string if value.dtype == object else None)

    def to_array(self, tensor: Any) -> Array:
        return np.asarray(tensor.numpy(), object if tensor.dtype == self.tf.string else None)
