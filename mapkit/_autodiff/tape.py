"""GradientTape, stop_gradient and custom_gradient."""

from __future__ import annotations

import enum
import functools
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar, overload

import numpy as np

import mapkit._autodiff.op_rules  # noqa: F401  (registers the ops' rules)
from mapkit._autodiff.sparse_gradient import KeyedSource, SparseGradient, no_rows, sparse_gradient
from mapkit._autodiff.values import Backward, add_alike, as_gradient, zeros_like
from mapkit._base import dtypes
from mapkit._base.dtypes import Array
from mapkit._base.memory_errors import translates_memory_errors
from mapkit._inputs.convert import TensorLike, constant, convert
from mapkit._native.recorder import (
    Recorder,
    call_custom,
    is_differentiable,
    is_recorded,
    record,
    recording,
)
from mapkit._native.tensor import Handle, Tensor, adopt, retain
from mapkit._tensor.nests import flatten, flatten_like, rebuild
from mapkit.errors import InvalidArgumentError

if TYPE_CHECKING:
    _Source = TypeVar("_Source", bound=Tensor)
    _SourceTuple = TypeVar("_SourceTuple", bound=tuple[Tensor, ...])
    _Embedding = TypeVar("_Embedding", bound=KeyedSource)
    _Container = TypeVar("_Container", bound=Handle)
    _Name = TypeVar("_Name")
    _Arguments = ParamSpec("_Arguments")


class UnconnectedGradients(enum.Enum):
    """What a tape gives for a source that the target does not depend on.

    Attributes
    ----------
    NONE
        The gradient is None.
    ZERO
        The gradient is zeros.

    Examples
    --------
    >>> mk.UnconnectedGradients("zero")
    <UnconnectedGradients.ZERO: 'zero'>
    """

    NONE = "none"
    ZERO = "zero"


@translates_memory_errors
class GradientTape(Recorder):
    """Record operations on tensors, for reverse-mode automatic differentiation.

    Inside its `with` block, in the thread that entered it, a tape records what is computed from the
    tensors that it watches. Nest tapes for higher derivatives.

    Parameters
    ----------
    persistent : bool, default False
        Whether `gradient` may be called more than once.

    Raises
    ------
    RuntimeError
        On entering a tape that is already recording, or a non-persistent one after `gradient`.

    Examples
    --------
    >>> x = mk.constant([1.0, 2.0])
    >>> with mk.GradientTape() as tape:
    ...     tape.watch(x)
    ...     loss = np.sum(x**3)
    >>> tape.gradient(loss, x).numpy().tolist()
    [3.0, 12.0]
    """

    def __init__(self, persistent: bool = False) -> None:
        self._is_persistent = persistent

    def watch(self, tensor: Any) -> None:
        """Start recording what is computed from a tensor.

        Parameters
        ----------
        tensor : Tensor, or nested lists, tuples and dicts of Tensor
            What to watch, which may include maps and lists. Integer and string tensors are ignored.

        Raises
        ------
        TypeError
            If given something other than tensors, such as a NumPy array.
        """
        for each in _tensors(tensor, "watch"):
            self._watch(each)

    # An unconnected source gets None. `| Any` allows for that without making every caller test it.
    if TYPE_CHECKING:

        @overload
        def gradient(
            self,
            target: Any,
            sources: _Source,
            output_gradients: Any = None,
            unconnected_gradients: UnconnectedGradients | str = "none",
        ) -> _Source | Any: ...
        @overload
        def gradient(
            self,
            target: Any,
            sources: KeyedSource,
            output_gradients: Any = None,
            unconnected_gradients: UnconnectedGradients | str = "none",
        ) -> SparseGradient | Any: ...
        @overload
        def gradient(
            self,
            target: Any,
            sources: _SourceTuple,
            output_gradients: Any = None,
            unconnected_gradients: UnconnectedGradients | str = "none",
        ) -> _SourceTuple | Any: ...
        @overload
        def gradient(
            self,
            target: Any,
            sources: list[_Source],
            output_gradients: Any = None,
            unconnected_gradients: UnconnectedGradients | str = "none",
        ) -> list[_Source | Any]: ...
        @overload
        def gradient(
            self,
            target: Any,
            sources: list[_Embedding],
            output_gradients: Any = None,
            unconnected_gradients: UnconnectedGradients | str = "none",
        ) -> list[SparseGradient | Any]: ...
        @overload
        def gradient(
            self,
            target: Any,
            sources: list[Any],
            output_gradients: Any = None,
            unconnected_gradients: UnconnectedGradients | str = "none",
        ) -> list[Any]: ...
        @overload
        def gradient(
            self,
            target: Any,
            sources: Mapping[_Name, _Source],
            output_gradients: Any = None,
            unconnected_gradients: UnconnectedGradients | str = "none",
        ) -> dict[_Name, _Source | Any]: ...
        @overload
        def gradient(
            self,
            target: Any,
            sources: Mapping[_Name, KeyedSource],
            output_gradients: Any = None,
            unconnected_gradients: UnconnectedGradients | str = "none",
        ) -> dict[_Name, SparseGradient | Any]: ...
        @overload
        def gradient(
            self,
            target: Any,
            sources: Any,
            output_gradients: Any = None,
            unconnected_gradients: UnconnectedGradients | str = "none",
        ) -> Any: ...

    def gradient(
        self,
        target: Any,
        sources: Any,
        output_gradients: Any = None,
        unconnected_gradients: UnconnectedGradients | str = "none",
    ) -> Any:
        """Compute the gradient of the sum of `target` with respect to each source.

        Parameters
        ----------
        target : Tensor, or nested lists, tuples and dicts of Tensor
            What to differentiate.
        sources : Tensor or Embedding, or nested lists, tuples and dicts of them
            What to differentiate with respect to.
        output_gradients : array_like, optional
            A weight for each element of `target`, in the same structure. The default is ones.
            Required if the target is a map or a list.
        unconnected_gradients : {"none", "zero"} or UnconnectedGradients, default "none"
            With "zero", zeros take the place of None. An embedding then gets a gradient of no rows.

        Returns
        -------
        Tensor, SparseGradient or None, in the structure of `sources`
            An embedding gets a SparseGradient. A source that was not watched, or that the target
            does not depend on, gets None.

        Raises
        ------
        RuntimeError
            If the tape is not persistent and has given gradients already.
        TypeError
            If a target or source is not a tensor, or a map or list lacks its `output_gradients`.
        ValueError
            If `output_gradients` does not match `target` in structure, shape or dtype, or
            `unconnected_gradients` is unknown.

        Examples
        --------
        >>> x, unused = mk.constant(3.0), mk.constant(1.0)
        >>> with mk.GradientTape() as tape:
        ...     tape.watch([x, unused])
        ...     y = x * x
        >>> tape.gradient(y, [x, unused])
        [Tensor(6., shape=(), dtype=float32), None]
        """
        self._check_unspent()
        gives_zeros = unconnected_gradients != "none" and _is_zero(unconnected_gradients)
        wanted = _tensors(sources, "take a gradient for")
        targets = _tensors(target, "differentiate")
        weights = flatten_like(target, output_gradients, "output_gradients")
        seeds = [
            (each, _ones_like(each) if weight is None else _gradient_for(each, weight))
            for each, weight in zip(targets, weights, strict=True)
            if is_differentiable(each)
        ]
        gradients: list[Any] = self._backward(seeds, wanted, add_alike, not self._is_persistent)
        if gives_zeros:
            pairs = zip(wanted, gradients, strict=True)
            gradients = [_zeros_for(source) if g is None else g for source, g in pairs]
        for position, source in enumerate(flatten(sources)):
            if isinstance(gradients[position], list):
                gradients[position] = sparse_gradient(source, gradients[position])
        return rebuild(sources, iter(gradients))


GradientTape.__module__ = UnconnectedGradients.__module__ = "mapkit"


def _is_zero(choice: Any) -> bool:
    name = choice.value if isinstance(choice, enum.Enum) else choice  # TensorFlow's enum, too
    try:
        return UnconnectedGradients(name) is UnconnectedGradients.ZERO
    except ValueError:
        raise InvalidArgumentError(
            f"Unknown value for unconnected_gradients: {choice!r:.80}; use 'none' or 'zero'"
        ) from None


def _zeros_for(source: Tensor) -> Any:
    if getattr(source, "kind", None) == "embedding":
        return [no_rows(source)]
    if source.dtype is dtypes.string:
        return constant(np.full(source.shape, b"", object), dtypes.string)
    return None if source.dtype is dtypes.resource else zeros_like(source)


def _tensors(nest: Any, action: str) -> list[Tensor]:
    leaves = [x._handle if isinstance(x, KeyedSource) else x for x in flatten(nest)]
    for leaf in leaves:
        if not isinstance(leaf, Tensor):
            raise TypeError(f"A tape can only {action} {_advice_for(type(leaf))}")
    return leaves


def _advice_for(kind: type) -> str:
    if any(each.__module__ == "torch" and each.__name__ == "Tensor" for each in kind.__mro__):
        return (
            "mapkit's tensors, not torch's; use torch's own autograd, or copy the values with "
            "mk.constant(t.detach())"
        )
    hints = {"SparseTensor": "use its .values", "TensorArray": "use its .flow"}
    return f"tensors, not {kind.__name__}; {hints.get(kind.__name__, 'see mk.constant')}"


def _ones_like(target: Tensor) -> Tensor:
    if not isinstance(target.dtype, np.dtype):
        raise TypeError("A map or a list cannot be summed: give output_gradients for it")
    return adopt(np.ones(target.shape, target.dtype) if target.shape else np.array(1, target.dtype))


def _gradient_for(value: Tensor, given: Any) -> Tensor:
    return as_gradient(retain(convert(given, value.dtype, "a gradient")), value)


if TYPE_CHECKING:

    @overload
    def stop_gradient(value: _Container) -> _Container: ...
    @overload
    def stop_gradient(value: TensorLike) -> Tensor: ...


def stop_gradient(value: TensorLike) -> Tensor:
    """Return a value as a constant, through which no gradient flows.

    Parameters
    ----------
    value : array_like
        A tensor, or anything that `constant` accepts.

    Returns
    -------
    Tensor
        The same value, which no tape is watching.

    Examples
    --------
    >>> x = mk.constant(3.0)
    >>> with mk.GradientTape() as tape:
    ...     tape.watch(x)
    ...     y = x * mk.stop_gradient(x)
    >>> float(tape.gradient(y, x))
    3.0
    """
    return constant(value)._twin()


if TYPE_CHECKING:

    @overload
    def custom_gradient(
        function: Callable[_Arguments, tuple[Tensor | Array | float, object]],
    ) -> Callable[_Arguments, Tensor]: ...
    @overload
    def custom_gradient(
        function: Callable[_Arguments, tuple[Sequence[object] | Mapping[Any, object], object]],
    ) -> Callable[_Arguments, Any]: ...


def custom_gradient(function: Callable[..., tuple[Any, Any]]) -> Callable[..., Any]:
    """Decorate a function so that it supplies its own gradient.

    Parameters
    ----------
    function : callable
        Returns `(result, backward)`. `backward` takes a gradient for each tensor in `result`, and
        returns a gradient or None for each positional argument of `function`.

    Returns
    -------
    callable
        A function with the same arguments, which returns `result` as tensors.

    Raises
    ------
    TypeError
        From the decorated function, if `function` does not return such a pair, or uses a tensor
        that a tape follows without getting it by position.

    Examples
    --------
    >>> @mk.custom_gradient
    ... def rounded(x):
    ...     return np.round(x), lambda gradient: gradient
    >>> x = mk.constant(1.3)
    >>> with mk.GradientTape() as tape:
    ...     tape.watch(x)
    ...     y = 2 * rounded(x)
    >>> float(y), float(tape.gradient(y, x))
    (2.0, 2.0)
    """

    @functools.wraps(function)
    def wrapper(*arguments: Any, **options: Any) -> Any:
        if any(map(is_recorded, flatten(options))):
            raise TypeError("Pass the tensors that need a custom gradient by position")

        def forward() -> tuple[tuple[Any, ...], Any]:
            returned = function(*arguments, **options)
            if not (isinstance(returned, tuple) and len(returned) == 2 and callable(returned[1])):
                raise TypeError(
                    "A custom_gradient function must return (result, gradient function)"
                )
            return tuple(flatten(returned[0])), returned

        leaves, (result, backward) = call_custom(forward, tuple(flatten(arguments)))
        outputs = tuple(map(stop_gradient, leaves))
        if recording:
            record(custom_rule, tuple(flatten(arguments)), outputs, arguments, backward)
        return rebuild(result, iter(outputs))

    return wrapper


def custom_rule(
    outputs: tuple[Tensor, ...], arguments: tuple[Any, ...], function: Callable[..., Any]
) -> Backward:
    inputs = [each if is_recorded(each) else None for each in flatten(arguments)]
    structure = rebuild(arguments, iter(inputs))  # A copy, since the caller may change its lists.

    def backward(*gradients: Tensor | None) -> list[Tensor | None]:
        pairs = zip(gradients, outputs, strict=True)
        returned = function(*(zeros_like(output) if g is None else g for g, output in pairs))
        if len(structure) == 1 and not (isinstance(returned, tuple) and len(returned) == 1):
            returned = (returned,)
        given = flatten_like(structure, returned, "The gradients from a custom_gradient function")
        return [
            None if each is None or gradient is None else _gradient_for(each, gradient)
            for each, gradient in zip(inputs, given, strict=True)
        ]

    return backward
