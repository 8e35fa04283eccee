"""Works out from the spec which of an op's tensors are a TensorMap or a TensorList."""

import ast

from mapkit._spec.model import Op, Output

_CLASSES = {"map": "TensorMap", "list": "TensorList"}


def input_class(op: Op, name: str) -> str | None:
    """The container class that the op's constraints require of an input, if they require one."""
    rules = {ast.unparse(each.require) for each in op.constraints if each.require}
    for kind, container in _CLASSES.items():
        if {f"rank({name}) == 0", f"container_kind({name}) == {kind!r}"} <= rules:
            return container
    return None


def output_class(op: Op, output: Output) -> str:
    """The class of an output, or of each tensor in it if the output is a list."""
    if (ast.unparse(output.dtype), ast.unparse(output.shape)) != ("variant", "[]"):
        return "Tensor"
    match output.carries.get("container_kind"):
        case ast.Constant(str(kind)):
            return _CLASSES.get(kind, "Tensor")
        case None if output.like:
            return input_class(op, output.like) or "Tensor"
    return "Tensor"


def mirrored_input(op: Op) -> str | None:
    """The input whose class the op's one output has, where that may be a container or an array.

    Such an output is `like` that input and has its shape, so one list gives one list.
    """
    match op.outputs:
        case [Output(like=str(name), count=None, dtype=ast.Name("variant")) as output]:
            shape = output.shape
            if isinstance(shape, ast.Call) and ast.unparse(shape.func) == "first_known":
                shape = shape.args[0]
            if ast.unparse(shape) == f"shape({name})" and "container_kind" not in output.carries:
                return name
    return None
