"""Turns a program into a TensorFlow graph, which is what most converters start from."""

from collections.abc import Sequence
from typing import Any

from mapkit.harness.backends.tensorflow import TensorFlowBackend
from mapkit.harness.program import Body, Program


def to_tensorflow(program: Program, *, jit_compile: bool = False) -> Any:
    """Trace a program as a TensorFlow function, to hand to a converter. It needs TensorFlow.

    The ops on tables keep the order of their steps, and each loop becomes a `tf.while_loop`.

    Parameters
    ----------
    program : Program
        What a backend's `run` was given.
    jit_compile : bool, default False
        Whether XLA compiles the function.

    Returns
    -------
    tf.types.experimental.ConcreteFunction
        It takes `program.inputs`, in order, under the names `input0`, `input1` and so on. It
        returns a list of the tensors for `program.outputs`. Its `graph` is the graph.

    Raises
    ------
    TypeError, ValueError
        TensorFlow refuses a step while tracing, as it does for many of the invalid calls.
    """
    eager = TensorFlowBackend()
    tf = eager.tf

    def call(op: str, arguments: dict[str, Any]) -> list[Any]:
        # TensorFlow would not order the uses of two handles that are one table by their name.
        earlier = tf.compat.v1.get_default_graph().get_operations() if "Table" in op else []
        with tf.control_dependencies([x for x in earlier if "Table" in x.type]):
            outputs = eager.apply(op, arguments)
        return [x for x in outputs if isinstance(x, tf.Tensor)]  # not the node of an op

    def loop(count: int, body: Body, values: list[Any]) -> Sequence[Any]:
        last: Sequence[Any] = tf.while_loop(
            lambda i, _: i < count,
            lambda i, values: (i + 1, body(i, values)),
            (0, list(map(eager.to_tensor, values))),
            maximum_iterations=count,
        )[1]
        return last

    def outputs(*inputs: Any) -> list[Any]:
        return program.trace(call, inputs, loop)

    specs = [
        tf.TensorSpec(each.shape, tf.string if each.dtype == object else each.dtype, f"input{n}")
        for n, each in enumerate(program.inputs)
    ]
    function = tf.function(outputs, specs, autograph=False, jit_compile=jit_compile)
    return function.get_concrete_function()
