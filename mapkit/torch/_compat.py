"""Every private name of PyTorch that mapkit uses. Each has a test, which a new release may fail."""

import functools
import inspect
import os
import sys
import traceback
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import torch
from torch import _guards
from torch.fx import _symbolic_trace
from torch.utils import _foreach_utils

from mapkit.errors import UnimplementedError

_Result = TypeVar("_Result")
_autograd: Any = torch._C._autograd

NO_TORCH_FUNCTION: Any = torch._C._disabled_torch_function_impl
# PyTorch 2.6 and 2.7 have no such tag.
UNSAFE_FOR_CUDA_GRAPHS = (
    {"tags": (torch.Tag.cudagraph_unsafe,)} if hasattr(torch.Tag, "cudagraph_unsafe") else {}
)
UNKNOWN_REGION = object()
_FUNCTION_APPLY = vars(torch.autograd.Function)["apply"].__func__.__code__
COMPILED_LIBRARY = os.fsencode(torch._C.__file__)  # mapkit finds PyTorch's OpenMP through this


def new_wrapper(kind: Any, dtype: torch.dtype, device: torch.device) -> Any:
    """A one-element tensor of this subclass, with no storage."""
    return torch.Tensor._make_wrapper_subclass(kind, (1,), dtype=dtype, device=device)


def allow_in_foreach(kind: type[torch.Tensor]) -> None:
    """Let foreach ops take `kind`, or one such gradient would slow the clipping of all."""
    _foreach_utils._foreach_supported_types.append(kind)


def set_data(tensor: torch.Tensor, value: torch.Tensor) -> None:
    """PyTorch's own setter of `.data`, for a subclass that has replaced it."""
    vars(torch._C.TensorBase)["data"].__set__(tensor, value)


def parameters_of(module: torch.nn.Module) -> dict[str, Any]:
    """The dict in which a module keeps its own parameters."""
    return module._parameters


def backward_pass() -> int:
    """A number for the backward pass that is running in this thread, or -1."""
    return torch._C._current_graph_task_id()


def after_backward(callback: Callable[[], None]) -> None:
    """Have the running backward pass end with this call."""
    torch.autograd.Variable._execution_engine.queue_callback(callback)


def next_node_number() -> int:
    """Autograd numbers its nodes in the order in which they are made."""
    return int(_autograd._get_sequence_nr())


def running_node_number() -> int:
    node = torch._C._current_autograd_node()
    return -1 if node is None else int(node._sequence_nr())


def is_in_function() -> bool:
    """Whether this is the forward of an autograd.Function, as in a reentrant checkpoint.

    Gradients are off there, as under `no_grad`; but unlike there, so are forward-mode ones.
    """
    return not (torch._C._is_fwd_grad_enabled() or torch.is_inference_mode_enabled())


def is_in_recorded_function() -> bool:
    """Whether this is the forward of an autograd.Function that a backward pass can reach.

    That tells a reentrant checkpoint in training from one under `no_grad`. Only the Function's
    `ctx` shows the difference, so this looks for `ctx` on the call stack.
    """
    if not is_in_function():
        return False
    frame = sys._getframe()
    while (caller := frame.f_back) is not None:
        # The compiler's own Functions do not count: they run `no_grad` blocks too.
        is_forward = caller.f_code is _FUNCTION_APPLY
        if is_forward and not caller.f_locals["cls"].__module__.startswith("torch._"):
            ctx = next(map(frame.f_locals.get, frame.f_code.co_varnames), None)
            ctx = ctx[0] if isinstance(ctx, tuple) and ctx else ctx  # a decorator's *args
            if getattr(ctx, "next_functions", True):  # with setup_context, forward has no ctx
                return True
        frame = caller
    return False


def hooked_region() -> object:
    """An object that identifies the running non-reentrant checkpoint, or None outside any.

    Each such checkpoint installs its own hooks on saved tensors, so its pack hook serves.
    """
    if hasattr(_autograd, "_top_saved_tensors_default_hooks"):
        hooks = _autograd._top_saved_tensors_default_hooks(True)
        return hooks and hooks[0]
    try:  # Before PyTorch 2.8 the hooks cannot be read, but disabling them raises if any are set.
        with torch.autograd.graph.disable_saved_tensors_hooks(""):
            return None
    except RuntimeError:
        return UNKNOWN_REGION


def outside_the_graph(function: Callable[..., _Result], *arguments: Any) -> _Result:
    """Call `function`. `torch.compile` breaks its graph here, and does not look inside.

    A module's method reads tables, which no trace or export can hold, so those are refused.
    """
    if torch.compiler.is_dynamo_compiling():  # a strict export would end here, naming no cause
        refuse_capture()
    # The compiler may be at work without `is_compiling`: it gives up on a function that is passed
    # an array of strings, and goes on to those that it calls.
    if torch.compiler.is_compiling() or "torch._dynamo" in sys.modules:
        result: _Result = _call_uncompiled(function, *arguments)
        return result
    return _call(function, *arguments)


def uncompiled(function: Callable[..., _Result]) -> Callable[..., _Result]:
    """Decorate `function` so that every call goes through `outside_the_graph`."""

    @functools.wraps(function)
    def wrapper(*arguments: Any, **options: Any) -> _Result:
        return outside_the_graph(_call_with_options, function, arguments, options)

    return wrapper


def _call_with_options(function: Callable[..., _Result], arguments: Any, options: Any) -> _Result:
    return function(*arguments, **options)


def _call(function: Callable[..., _Result], *arguments: Any) -> _Result:
    if isinstance(getattr(function, "__self__", None), torch.nn.Module):
        refuse_capture()
    return function(*arguments)


# As `torch.compiler.disable`, which would import the whole compiler at once.
_call_uncompiled = torch._disable_dynamo(_call)  # type: ignore[attr-defined, unused-ignore]


def is_exporting() -> bool:
    """Whether torch.export is running. In traced code, PyTorch 2.7 to 2.11 always say yes."""
    if hasattr(torch.compiler, "is_exporting"):
        return bool(torch.compiler.is_exporting())
    # In PyTorch 2.6, only an export sets `_is_compiling_flag`. A strict one shows in the tracer.
    tracer = getattr(sys.modules.get("torch._dynamo.symbolic_convert"), "tls", None)
    is_strict = getattr(getattr(tracer, "current_tx", None), "export", False)
    return bool(torch.compiler._is_compiling_flag or is_strict)


def refuse_capture() -> bool:
    """Raise if this thread is recording a graph that is to run without mapkit."""
    if torch.jit.is_tracing():  # type: ignore[attr-defined, unused-ignore]
        raise capture_error("torch.jit.trace")
    # The export and fx flags are global, and another thread may be exporting a frozen copy. So each
    # check also looks for a sign in this thread.
    if is_exporting() and _guards.detect_fake_mode() is not None:
        raise capture_error("torch.export")
    if _symbolic_trace._is_fx_tracing_flag and not torch.compiler.is_compiling():
        tracing = inspect.unwrap(torch.fx.Tracer.trace).__code__
        if any(frame.f_code is tracing for frame, _ in traceback.walk_stack(None)):
            raise capture_error("torch.fx")
    return False


# As `torch.compiler.assume_constant_result`, which would import the whole compiler at once. The
# compiler then runs the function as it meets it, and does not trace it.
vars(refuse_capture)["_dynamo_marked_constant"] = True


def capture_error(tool: str) -> UnimplementedError:
    return UnimplementedError(
        f"{tool} cannot hold a mapkit module, whose table lives outside torch. Give the copy that "
        "mapkit.torch.freeze(model) makes to torch.export, torch.onnx.export or torch.jit.trace. "
        "If the keys are not integers, export the rest of the model, and save the table, or an "
        "embedding's for_serving(), beside it"
    )


def forward_hooks_of(module: torch.nn.Module) -> dict[str, Any]:
    """The attributes in which a module keeps its forward hooks and pre-hooks."""
    starts = "_forward_hooks", "_forward_pre_hooks"
    return {name: hooks for name, hooks in vars(module).items() if name.startswith(starts)}


def require_in_graph(condition: torch.Tensor, message: str) -> None:
    """A check that torch.export keeps, and that does not wait for a device. ONNX drops it."""
    torch._assert_async(condition, message)


def give_idle_parameter(wrapper: Any, parameter: torch.Tensor) -> None:
    """Give DistributedDataParallel an unused parameter. With none to average, it would crash."""
    if not hasattr(wrapper, "_build_params_for_reducer"):
        raise UnimplementedError("DistributedDataParallel needs a parameter beside mapkit's")
    wrapper._build_params_for_reducer = functools.partial(_only_parameter, wrapper, parameter)
    wrapper._build_debug_param_to_name_mapping = _idle_name


def _only_parameter(wrapper: Any, parameter: torch.Tensor) -> tuple[list[Any], list[bool]]:
    type(wrapper)._build_params_for_reducer(wrapper)  # which also lists the buffers
    return [parameter], [False]


def _idle_name(_: object) -> dict[int, str]:
    return {0: "idle"}


def composed_states() -> Mapping[torch.nn.Module, Any]:
    """The state of each module that was given to `fully_shard` or its like."""
    source = sys.modules.get("torch.distributed._composable_state")
    return {} if source is None else source._module_state_mapping


def mesh_of(module: Any) -> Any:
    """The device mesh of a module that was given to `fully_shard`, if it has any parameter."""
    state = module._get_fsdp_state()
    groups = getattr(state, "_fsdp_param_groups", None) or [state._fsdp_param_group]
    return groups[0] and groups[0].mesh_info.mesh
