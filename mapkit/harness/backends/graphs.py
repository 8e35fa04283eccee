"""The runtimes that compile TensorFlow's graphs: its own executor, XLA and LiteRT."""

import importlib
import re
from typing import Any

import numpy as np

from mapkit import errors
from mapkit._base.dtypes import Array
from mapkit.harness.backends.tensorflow import TensorFlowBackend, bare_message
from mapkit.harness.backends.tracing import to_tensorflow
from mapkit.harness.program import Program, Unsupported

_MOST_DIMENSIONS = 64


class GraphBackend:
    """Each program is one `tf.function`."""

    _uses_xla = False

    def __init__(self) -> None:
        self._eager = TensorFlowBackend()
        self._tf = self._eager.tf
        self._tf.get_logger().setLevel("ERROR")
        self.version: str = self._eager.version

    def supports(self, op: str) -> bool:
        return self._eager.supports(op)

    def run(self, program: Program) -> list[Any]:
        function, inputs = self._traced(program), map(self._eager.to_tensor, program.inputs)
        try:
            outputs = function(*inputs)
        except self._tf.errors.OpError as error:
            self._skip_if_lacking(error)
            raise type(error)(None, None, _cause(error.message)) from None
        handles = self._tf.resource, self._tf.variant
        return [each if each.dtype in handles else self._eager.to_array(each) for each in outputs]

    def _skip_if_lacking(self, error: Any) -> None:
        """Raise Unsupported if the error says that the runtime cannot compile the program."""

    def _traced(self, program: Program) -> Any:
        try:
            return to_tensorflow(program, jit_compile=self._uses_xla)
        except (TypeError, ValueError) as error:  # how tracing reports an invalid argument
            raise errors.InvalidArgumentError(f"when traced: {_cause(str(error))}") from None


class XlaBackend(GraphBackend):
    """Each program is one `tf.function`, compiled by XLA for the CPU."""

    _uses_xla = True

    def _skip_if_lacking(self, error: Any) -> None:
        if lacking := re.search(r"No registered '(\w+)' OpKernel", error.message):
            kind = " of this dtype" if "attributes didn't match" in error.message else ""
            what = "inputs or outputs" if lacking[1] in ("_Arg", "_Retval") else lacking[1]
            raise Unsupported(f"XLA has no {what}{kind}") from None
        if "Invalid TensorList shape" in error.message:
            raise Unsupported("XLA has no lists whose elements differ in shape or dtype") from None
        if isinstance(error, self._tf.errors.UnimplementedError) or re.search(
            r"XLA compilation requires|[Uu]nsupported|not supported|compile-time constant",
            error.message,
        ):
            raise Unsupported(_cause(error.message)) from None


class LiteRtBackend(GraphBackend):
    """Each program is converted to LiteRT's built-in ops, and run by its interpreter."""

    def __init__(self) -> None:
        super().__init__()
        try:
            self._interpreters = importlib.import_module("ai_edge_litert.interpreter")
        except ImportError as error:
            raise ImportError(f"{error}; install mapkit with the extra litert") from None
        self.version = importlib.import_module("ai_edge_litert").__version__

    def run(self, program: Program) -> list[Any]:
        model = self._converted(self._traced(program))
        try:
            interpreter = self._interpreters.Interpreter(model_content=model)
            interpreter.allocate_tensors()
        except (RuntimeError, ValueError) as error:
            raise Unsupported(f"LiteRT cannot load it: {_cause(str(error))}") from None
        try:
            for detail in interpreter.get_input_details():
                value = program.inputs[int(re.findall(r"input(\d+)", detail["name"])[0])]
                interpreter.set_tensor(detail["index"], _input(value))
            interpreter.invoke()
        except RuntimeError as error:  # LiteRT has one class for every error
            if re.search(r"[Uu]nsupported|not (currently )?supported", str(error)):
                raise Unsupported(f"LiteRT cannot run it: {_cause(str(error))}") from None
            raise errors.InvalidArgumentError(_cause(str(error))) from None
        return [_output(interpreter, detail) for detail in interpreter.get_output_details()]

    def _converted(self, function: Any) -> bytes:
        converter = self._tf.lite.TFLiteConverter.from_concrete_functions([function])
        try:
            model: bytes = converter.convert()
        except Exception as error:
            lacking = re.search(r"'tf\.(\w+)' (op is neither|that was explicitly)", str(error))
            cause = f"LiteRT cannot convert {lacking[1]}" if lacking else _cause(str(error))
            cause = re.split(r" from \(| \('tensor| during TF Lite", cause)[0]
            raise Unsupported(cause) from None
        return model


def _input(array: Array) -> Array:
    """The interpreter would take the address in a scalar array of objects for the string."""
    if array.dtype != object or array.ndim:
        return array
    text = array.item()
    return np.ndarray((), f"S{len(text)}", text)


def _output(interpreter: Any, detail: dict[str, Any]) -> Any:
    if len(shape := detail["shape"].tolist()) > _MOST_DIMENSIONS:
        raise Unsupported(f"the result has {len(shape)} dimensions, which no array can")
    if 0 in shape:  # the interpreter refuses to give an empty tensor
        array = np.empty(shape, detail["dtype"])
    else:
        array = np.asarray(interpreter.get_tensor(detail["index"]))
    return array.astype(object) if array.dtype.kind == "S" else array


def _cause(message: str) -> str:
    """The sentence that says what went wrong, without the nodes and the stack round it."""
    message = re.sub(r"(?s)^.*?Detected at node .*?\n\n(?=\S)", "", message)
    message = re.sub(r"^.*?error: (loc\(.*\): )?| for \'\{\{node .*", "", message)
    return re.split(r"\n|\. [A-Z]", bare_message(message).strip())[0]
