"""Each wrong value of XLA and LiteRT, shown with TensorFlow alone and without the harness.

A function here is a small program. `compare` runs it eagerly and on the runtime, on its default
arguments, which the runtime gets as inputs.
"""

import importlib
import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

ONE_TWO, NINE = np.array([1, 2], np.float32), np.array(9, np.float32)
IDS, TWO = np.arange(2), np.array(2, np.int32)


def push_onto_a_tensor(tf: Any, rows: Any = ONE_TWO, item: Any = NINE) -> Any:
    handle = tf.raw_ops.TensorListFromTensor(tensor=rows, element_shape=_shape(tf))
    return _stack(tf, tf.raw_ops.TensorListPushBack(input_handle=handle, tensor=item))


def stack_a_short_list(tf: Any, item: Any = NINE) -> Any:
    handle = tf.raw_ops.EmptyTensorList(
        element_shape=_shape(tf), max_num_elements=3, element_dtype=tf.float32
    )
    return _stack(tf, tf.raw_ops.TensorListPushBack(input_handle=handle, tensor=item))


def set_past_the_end(tf: Any, rows: Any = ONE_TWO, item: Any = NINE) -> Any:
    handle = tf.raw_ops.TensorListFromTensor(tensor=rows, element_shape=_shape(tf))
    grown = tf.raw_ops.TensorListSetItem(
        input_handle=handle, index=2, item=item, resize_if_index_out_of_bounds=True
    )
    return _stack(tf, grown)


def ask_for_an_open_shape(tf: Any, rows: Any = ONE_TWO[None]) -> Any:
    handle = tf.raw_ops.TensorListFromTensor(tensor=rows, element_shape=_shape(tf, -1))
    return tf.raw_ops.TensorListElementShape(input_handle=handle, shape_type=tf.int32)


def concat_unset_elements(tf: Any, item: Any = NINE[None]) -> Any:
    open_shape = _shape(tf, -1)
    handle = tf.raw_ops.TensorListReserve(
        element_shape=open_shape, num_elements=2, element_dtype=tf.float32
    )
    return tf.raw_ops.TensorListConcatV2(
        input_handle=tf.raw_ops.TensorListSetItem(input_handle=handle, index=1, item=item),
        element_shape=open_shape,
        leading_dims=tf.constant([2, 1], tf.int64),
        element_dtype=tf.float32,
    ).tensor


def size_of_a_table(tf: Any, ids: Any = IDS) -> Any:
    table = tf.raw_ops.HashTableV2(key_dtype=tf.string, value_dtype=tf.int64, shared_name="words")
    tf.raw_ops.LookupTableImportV2(table_handle=table, keys=["a", "b"], values=ids)
    return tf.raw_ops.LookupTableSizeV2(table_handle=table)


def read_an_unset_element(tf: Any, rows: Any = ONE_TWO, index: Any = TWO) -> Any:
    handle = tf.raw_ops.TensorListFromTensor(tensor=rows, element_shape=-1)
    handle = tf.raw_ops.TensorListResize(input_handle=handle, size=3)
    return tf.raw_ops.TensorListGetItem(
        input_handle=handle, index=index, element_shape=_shape(tf, 2), element_dtype=tf.float32
    )


def _shape(tf: Any, *sizes: int) -> Any:
    return tf.constant(sizes, tf.int32, [len(sizes)])


def _stack(tf: Any, handle: Any) -> Any:
    return tf.raw_ops.TensorListStack(
        input_handle=handle, element_shape=_shape(tf), element_dtype=tf.float32
    )


def compare(program: Callable[..., Any], runtime: str) -> tuple[Any, Any]:
    """The program's result when run eagerly, and on "xla" or "litert", as lists."""
    tf = importlib.import_module("tensorflow")
    inputs = [each.default for each in inspect.signature(program).parameters.values()][1:]
    tensors = list(map(tf.constant, inputs))
    right = program(tf, *tensors).numpy().tolist()
    function = tf.function(
        lambda *x: program(tf, *x), autograph=False, jit_compile=runtime == "xla"
    )
    if runtime == "xla":
        return right, function(*tensors).numpy().tolist()
    converter = tf.lite.TFLiteConverter.from_concrete_functions(
        [function.get_concrete_function(*tensors)]
    )
    litert = importlib.import_module("ai_edge_litert.interpreter")
    interpreter = litert.Interpreter(model_content=converter.convert())
    interpreter.allocate_tensors()
    for detail, value in zip(interpreter.get_input_details(), inputs, strict=True):
        interpreter.set_tensor(detail["index"], value)
    interpreter.invoke()
    return right, interpreter.get_tensor(interpreter.get_output_details()[0]["index"]).tolist()
