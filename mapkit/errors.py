"""The errors that ops raise: TensorFlow's classes, each also a subclass of a built-in error."""

__all__ = [
    "AbortedError",
    "AlreadyExistsError",
    "CancelledError",
    "DataLossError",
    "DeadlineExceededError",
    "FailedPreconditionError",
    "InternalError",
    "InvalidArgumentError",
    "MissingKeyError",
    "NotFoundError",
    "OpError",
    "OutOfRangeError",
    "PermissionDeniedError",
    "ResourceExhaustedError",
    "UnauthenticatedError",
    "UnavailableError",
    "UnimplementedError",
    "UnknownError",
]


class _InstanceProperty(property):
    """A property that is falsy when read from the class.

    PyTorch's DataLoader re-raises a worker's error as `cls(message=...)` if `cls.message` is
    truthy.
    """

    def __bool__(self) -> bool:
        return False


class OpError(Exception):
    """The base class of the errors that ops raise."""

    @_InstanceProperty
    def message(self) -> str:
        """The text of the error."""
        return str(self)


class InvalidArgumentError(OpError, ValueError):
    """An argument has the wrong dtype, shape or value."""


class FailedPreconditionError(OpError, RuntimeError):
    """A table or a file is not in the state that the op needs."""


class AbortedError(OpError, RuntimeError):
    """An op could not start, as when a static table is exported before it is initialised."""


class InternalError(OpError, RuntimeError):
    """Inputs that should have come from one computation contradict each other."""


class NotFoundError(OpError, FileNotFoundError):
    """A file does not exist."""


class DataLossError(OpError, OSError):
    """A file is damaged."""


class ResourceExhaustedError(OpError, MemoryError):
    """Memory ran out, or a size is beyond a limit."""


class UnimplementedError(OpError, NotImplementedError):
    """This kind of table does not support the op."""


class UnavailableError(OpError, ConnectionError):
    """A shard is dead, or has lost its entries."""


class DeadlineExceededError(OpError, TimeoutError):
    """A shard gave no answer in time."""


class AlreadyExistsError(OpError, FileExistsError):
    """Something to be created exists already."""


class CancelledError(OpError, RuntimeError):
    """An operation was cancelled.

    mapkit never raises it. It lets code ported from TensorFlow keep its `except` clauses.
    """


class OutOfRangeError(OpError, IndexError):
    """An operation went past the end of its input.

    mapkit never raises it. It lets code ported from TensorFlow keep its `except` clauses.
    """


class PermissionDeniedError(OpError, PermissionError):
    """The caller lacks a permission.

    mapkit never raises it. It lets code ported from TensorFlow keep its `except` clauses.
    """


class UnauthenticatedError(OpError, PermissionError):
    """The caller has no valid credentials.

    mapkit never raises it. It lets code ported from TensorFlow keep its `except` clauses.
    """


class UnknownError(OpError, RuntimeError):
    """An error of no other class.

    mapkit never raises it. It lets code ported from TensorFlow keep its `except` clauses.
    """


class MissingKeyError(InvalidArgumentError, KeyError):
    """A key is not in a map, or in a table that was asked with `missing="error"`.

    It is a `KeyError` too.
    """

    __str__ = Exception.__str__  # KeyError's would put the message in quotes
