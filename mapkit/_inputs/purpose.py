"""What an input is read for."""

from enum import Enum, auto


class Purpose(Enum):
    """Each purpose has its own rules for floats, nulls and gradients."""

    # A table's keys. Whole floats are integers, and a float is never rounded to another integer.
    KEYS = auto()
    # What a table stores. Whole floats are integers, and a tensor's gradient is ignored.
    VALUES = auto()
    # Defaults and weights. They are read as values, but one that needs a gradient is refused.
    RESULT = auto()
    # An op's argument, or a setting. A float is never an integer, and a null float is NaN.
    OP = auto()
    # A Keras layer's input. Floats stay floats, for the layer to truncate as Keras does.
    KERAS = auto()

    @property
    def takes_whole_floats(self) -> bool:
        return self not in (Purpose.OP, Purpose.KERAS)

    @property
    def refuses_gradients(self) -> bool:
        return self in (Purpose.RESULT, Purpose.OP)
