"""The core of a gradient tape: what it has recorded, and the backward pass over that.

A step holds serial numbers and a backward function, never its tensors, so old versions of a map or
a list are freed as usual. A rule, `rule(result, *arguments)`, makes that function and keeps in it
only what it needs. The function takes a gradient or None for each result, and returns one for each
input.
"""

cimport cython
cimport numpy as cnp
from cpython.pythread cimport PyThread_get_thread_ident
from cpython.ref cimport Py_INCREF
from cpython.tuple cimport PyTuple_New, PyTuple_SET_ITEM

from mapkit._native.support.bfloat16 cimport is_bfloat16
from mapkit._native.tensor cimport Tensor, retain

from mapkit._base import dtypes
from mapkit._native.support.thread_modes import recording
from mapkit.errors import InvalidArgumentError

cnp.import_array()

cdef object VARIANT = dtypes.variant, RESOURCE = dtypes.resource

rules = {}  # The gradient rule of each op, by the name of its kernel.
cdef list running = recording
cdef tuple CONVERTERS_ERRORS = (TypeError, ValueError, InvalidArgumentError)


class LostGradientError(TypeError):
    """A tensor that a tape follows was about to be used in a way that passes no gradient on."""


cpdef bint is_differentiable(Tensor tensor):
    if tensor._data is not None and cnp.PyArray_TYPE(tensor._data) != cnp.NPY_OBJECT:
        return (
            cnp.PyArray_ISFLOAT(tensor._data)
            or cnp.PyArray_ISCOMPLEX(tensor._data)
            or is_bfloat16(tensor._data.descr)
        )
    return tensor.dtype is VARIANT


@cython.final
@cython.no_gc
cdef class Bound:
    """A backward function that calls `function(*gradients, *arguments)`.

    Unlike a closure it gives the garbage collector nothing to walk, which on a long tape would take
    longer than the tape itself. So its arguments must not lead back to the tape.
    """

    cdef object function
    cdef tuple arguments

    def __cinit__(self, function, /, *arguments):
        self.function = function
        self.arguments = arguments

    def __call__(self, *gradients):
        return self.function(*(gradients + self.arguments))


cdef class Recorder:
    """The base of GradientTape.

    Entry and exit are compiled because Ctrl-C can interrupt any Python function, even at its first
    line, and would then leave the tape recording for good.
    """

    cdef set tracked  # this and `steps` are never replaced, since other threads may be using them
    cdef list steps
    cdef unsigned long thread
    cdef bint is_spent
    cdef int custom_calls  # the custom_gradient functions that are running under this tape

    def __cinit__(self):
        self.tracked = set()
        self.steps = []

    def __enter__(self):
        self._check_unspent()
        if not self.set_running(True):
            raise RuntimeError("This tape is already recording; nest a second tape instead")
        return self

    def __exit__(self, kind=None, error=None, traceback=None):
        self.set_running(False)
        # Converters may wrap a LostGradientError in their own error, as NumPy does in `array[i] =
        # x`.
        if type(error) in CONVERTERS_ERRORS and error.__suppress_context__:
            hidden = error.__cause__ or error.__context__
            if isinstance(hidden, LostGradientError):
                raise hidden.with_traceback(traceback) from None

    cdef bint set_running(self, bint is_running) except -1:
        """Start or stop recording. Returns False if there was nothing to do."""
        # A concurrent removal could hide a tape from the search.
        with cython.critical_section(running):
            if (self in running) == is_running:
                return False
            if is_running:
                self.thread = PyThread_get_thread_ident()
                running.append(self)
            else:
                running.remove(self)
        return True

    cpdef _check_unspent(self):
        if self.is_spent:
            raise RuntimeError(
                "A non-persistent GradientTape can only be used to compute one set of gradients; "
                "make it with persistent=True"
            )

    def _watch(self, Tensor tensor not None):
        if is_differentiable(tensor) or getattr(tensor, "kind", None) == "embedding":
            self.tracked.add(tensor._serial)

    cdef bint follows(self, tuple serials) except -1:
        if self.thread == <unsigned long>PyThread_get_thread_ident():
            for serial in serials:
                if serial in self.tracked:
                    return True
        return False

    cdef bint depends_on_others(self, tuple results, tuple given, Py_ssize_t start) except -1:
        """Whether the steps from `start` on used a watched tensor that is not in `given`.

        A step counts only if it leads to `results`, or to an array that the tape cannot follow.
        """
        cdef set needed = set(results)
        for _, inputs, outputs in reversed(self.steps[start:]):
            if not outputs or not needed.isdisjoint(outputs):
                needed.difference_update(outputs)
                needed.update(inputs)
        return not self.tracked.isdisjoint(needed.difference(given))

    def _backward(self, list seeds not None, list sources not None, add, bint is_last):
        """The gradient of each source, or None, given (target, gradient) pairs."""
        cdef dict gradients = {}
        cdef set tracked = self.tracked
        cdef set kept = {(<Tensor?>source)._serial for source in sources}
        cdef list steps = self.steps, incoming
        cdef tuple inputs, outputs, outgoing
        cdef Py_ssize_t position, i
        cdef bint is_reached
        with cython.critical_section(self):
            self._check_unspent()
            self.is_spent = is_last
        if is_last:
            self.set_running(False)
            tracked, steps = tracked.copy(), steps.copy()
            self.tracked.clear()
            self.steps.clear()
        for target, gradient in seeds:
            if (<Tensor?>target)._serial in tracked:
                accumulate(gradients, (<Tensor>target)._serial, gradient, add)
        # A persistent tape that is still recording appends steps meanwhile; the loop skips them.
        for position in range(len(steps) - 1, -1, -1):
            function, inputs, outputs = <tuple>steps[position]
            incoming = []
            is_reached = False
            for serial in outputs:
                gradient = gradients.get(serial) if serial in kept else gradients.pop(serial, None)
                is_reached |= gradient is not None
                incoming.append(gradient)
            if not is_reached:
                continue
            if type(function) is Bound:  # a call through Bound would copy the arguments twice more
                incoming.extend((<Bound>function).arguments)
                function = (<Bound>function).function
            outgoing = tuple(function(*incoming))
            if len(outgoing) != len(inputs):
                raise RuntimeError(f"{function} gave {len(outgoing)} gradients, not {len(inputs)}")
            for i in range(len(inputs)):
                if outgoing[i] is not None and inputs[i] in tracked:
                    accumulate(gradients, inputs[i], outgoing[i], add)
        return [gradients.get((<Tensor>source)._serial) for source in sources]


cdef int accumulate(dict gradients, serial, gradient, add) except -1:
    if isinstance(gradient, Tensor) and (<Tensor>gradient).dtype is RESOURCE:
        return 0  # No gradient reaches a table through a map or a list that holds it.
    earlier = gradients.get(serial)
    gradients[serial] = gradient if earlier is None else add(earlier, gradient)
    return 0


cdef bint has_differentiable(tuple tensors) except -1:
    for each in tensors:
        if is_differentiable(each):
            return True
    return False


cdef inline void put_item(tuple fresh, Py_ssize_t position, item) noexcept:
    Py_INCREF(item)
    PyTuple_SET_ITEM(fresh, position, item)


cdef tuple serials_of(tuple values):
    cdef tuple serials = PyTuple_New(len(values))
    cdef Py_ssize_t i
    for i in range(len(values)):
        put_item(serials, i, (<Tensor>values[i])._serial if isinstance(values[i], Tensor) else 0)
    return serials


cdef list tapes_of_this_thread():
    cdef unsigned long thread = PyThread_get_thread_ident()
    return [each for each in running[:] if (<Recorder>each).thread == thread]


def watch_in_every_tape(Tensor handle not None):
    """Make every tape that is recording in this thread watch `handle`."""
    cdef Recorder recorder
    for recorder in tapes_of_this_thread():
        recorder.tracked.add(handle._serial)


def is_recorded(value):
    """Whether a tape that is running in this thread follows `value`."""
    cdef Recorder recorder
    if isinstance(value, Tensor):
        for recorder in running[:]:
            if recorder.follows(((<Tensor>value)._serial,)):
                return True
    return False


def refuse_followed(value, str use not None, str advice=""):
    """Raise LostGradientError if a tape watches `value`, since this `use` would lose its gradient.

    `use` completes "cannot be", as in "a table's default". `advice` is a sentence on how to keep
    the gradient. A custom_gradient function supplies the gradient itself, so it is not refused.
    """
    cdef Recorder recorder
    if not running or not isinstance(value, Tensor):
        return
    cdef tuple serials = ((<Tensor>value)._serial,)
    for recorder in running[:]:
        if not recorder.follows(serials):
            continue
        if recorder.custom_calls == 0:
            raise LostGradientError(
                f"A tensor that a tape follows cannot be {use}: no gradient would flow back to it. "
                + (f"{advice} " if advice else "")
                + "To take the value alone, use .numpy(), .item() or mk.stop_gradient."
            )
        recorder.steps.append((None, serials, ()))  # for `depends_on_others` to find


def is_in_custom_gradient():
    """Whether a custom_gradient function is running under a tape in this thread."""
    return any([(<Recorder>each).custom_calls for each in tapes_of_this_thread()])


def call_custom(function, tuple inputs not None):
    """Call a custom_gradient function, which returns a pair of its flat results and anything else.

    Raises LostGradientError if the results depend on a watched tensor that is not in `inputs`.
    """
    cdef Recorder recorder
    cdef list starts = [(each, len((<Recorder>each).steps)) for each in tapes_of_this_thread()]
    for recorder, _ in starts:
        recorder.custom_calls += 1
    try:
        results, rest = function()
    finally:
        for recorder, _ in starts:
            recorder.custom_calls -= 1
    for recorder, start in starts:
        if recorder.depends_on_others(serials_of(results), serials_of(inputs), start):
            raise LostGradientError(
                "A custom_gradient function used a tensor that a tape follows, but did not get it "
                "as an argument, so no gradient would flow back to it. Pass the tensor (or an "
                "embedding's rows) by position and return its gradient, or use mk.stop_gradient."
            )
    return results, rest


cdef object retained(argument):
    if type(argument) is list:  # an op's input that is a list of tensors
        return [retained(each) for each in argument]
    return retain(argument) if isinstance(argument, Tensor) else argument


cdef object backward_function(rule, result, tuple arguments):
    cdef tuple owned = PyTuple_New(1 + len(arguments))
    cdef Py_ssize_t i
    put_item(owned, 0, result)
    for i in range(len(arguments)):
        put_item(owned, 1 + i, retained(arguments[i]))
    return (rules[rule] if type(rule) is str else rule)(*owned)


def record(rule, tuple inputs not None, result, *arguments):
    """Add a step to each tape that watches one of `inputs`. `result` must hold new tensors."""
    cdef tuple serials = serials_of(inputs)
    cdef tuple results = tuple(result) if isinstance(result, tuple) else (result,)
    cdef tuple outputs = None
    cdef Recorder recorder
    cdef Py_ssize_t i
    step = None
    for recorder in running[:]:
        if not recorder.follows(serials):
            continue
        if step is None:
            if not has_differentiable(results):
                return
            outputs = serials_of(results)
            step = (backward_function(rule, result, arguments), serials, outputs)
        recorder.steps.append(step)
        for i in range(len(results)):
            if is_differentiable(results[i]):
                recorder.tracked.add(outputs[i])
