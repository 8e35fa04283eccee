"""The estimator: its settings, its fitted state and scikit-learn's conventions."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from mapkit._base import attrs, dtypes
from mapkit._base.dtypes import Array
from mapkit._base.memory_errors import translates_memory_errors
from mapkit._inputs.column import Fields
from mapkit._inputs.purpose import Purpose
from mapkit._lookup.layout import INT64
from mapkit.errors import InvalidArgumentError
from mapkit.lookup import MutableHashTable, Vocabulary
from mapkit.sklearn._columns import count_rows, naming_column, read_columns
from mapkit.sklearn._numbering import extend


@translates_memory_errors
class IdEncoder(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """Encode each column's keys as ids from 1, most frequent first.

    Unknown keys and nulls, NaN included, get 0. Ties go to the key seen first. Each column holds
    strings, numbers, bools or times, whatever the other columns hold. The first batch that has a
    key in a column sets that column's dtype, with integers widened to 64 bits.

    Until a column has `max_size` keys, the encoder and its pickles also hold the keys that are
    below `min_count`, for `partial_fit`.

    Parameters
    ----------
    min_count : int, default 1
        A key that is seen fewer times than this stays unknown.
    max_size : int, optional
        The most keys to number in each column, and so the largest id.

    Attributes
    ----------
    vocabularies_ : list of Vocabulary
        The keys of each column. A key's id is its id in the vocabulary plus 1.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : numpy.ndarray
        The names of the columns, if they were fitted under names that are all strings.

    Examples
    --------
    >>> encoder = mk.sklearn.IdEncoder().fit([["elm", 7], ["ash", 7], ["ash", None]])
    >>> encoder.transform([["elm", 7], ["oak", None]])
    array([[2, 1],
           [0, 0]])
    """

    vocabularies_: list[Vocabulary]
    _column_names: Sequence[str] | None = None  # the fitted columns' names, as strings
    _pending: list[MutableHashTable]  # the counts of each column's keys that are below min_count

    def __init__(self, min_count: int = 1, max_size: int | None = None) -> None:
        self.min_count = min_count
        self.max_size = max_size

    def fit(self, X: Any, y: Any = None) -> Self:
        """Number the keys of each column, in place of any earlier fit.

        Parameters
        ----------
        X : DataFrame, 2-D array or list of rows
            The keys.
        y : object, optional
            Ignored.

        Returns
        -------
        IdEncoder
            This encoder. If the call fails, it is unchanged.

        Raises
        ------
        InvalidArgumentError
            If a setting is invalid, `X` is empty or not 2-D, or a column mixes kinds of key.
        """
        self._fit(X)
        return self

    def partial_fit(self, X: Any, y: Any = None) -> Self:
        """Count one more batch. Ids that were already given never change.

        Counts add up over `fit` and later batches. The keys that reach `min_count` in this batch
        get the next ids, most frequent first, until the column has `max_size` keys. So the ids can
        differ from those of one `fit` on all the batches.

        Each call copies the tables that it changes, so prefer large batches.

        Parameters
        ----------
        X : DataFrame, 2-D array or list of rows
            The keys, in the same columns as before.
        y : object, optional
            Ignored.

        Returns
        -------
        IdEncoder
            This encoder. If the call fails, it is unchanged.

        Raises
        ------
        InvalidArgumentError
            As for `fit`, or if a key does not fit the dtype of its column's earlier keys.
        ValueError
            If the columns differ in number or name from those that were fitted.

        Examples
        --------
        >>> encoder = mk.sklearn.IdEncoder().partial_fit([["elm"]])
        >>> encoder.partial_fit([["ash"], ["ash"]]).transform([["elm"], ["ash"]]).tolist()
        [[1], [2]]
        """
        if hasattr(self, "vocabularies_"):
            self._learn(X, self._read_as_fitted(X), reset=False)
        else:
            self._learn(X, read_columns(X), reset=True)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Array:
        """Fit, and give the ids of the same keys, which are read only once.

        Parameters
        ----------
        X : DataFrame, 2-D array or list of rows
            The keys.
        y : object, optional
            Ignored.

        Returns
        -------
        numpy.ndarray of int64
            As for `transform`.
        """
        return self._encode(self._fit(X))

    def transform(self, X: Any) -> Array:
        """Give the id of each key.

        Parameters
        ----------
        X : DataFrame, 2-D array or list of rows
            The keys, in the columns that were fitted.

        Returns
        -------
        numpy.ndarray of int64
            The ids, in the shape of `X`; or a frame of them, after `set_output`.

        Raises
        ------
        InvalidArgumentError
            If a column holds another kind of key than was fitted, such as strings for numbers.
        ValueError
            If the columns differ in number or name from those that were fitted.
        """
        check_is_fitted(self)
        return self._encode(self._read_as_fitted(X))

    def inverse_transform(self, X: Any) -> Array:
        """Turn ids back into keys.

        Parameters
        ----------
        X : DataFrame, 2-D array or list of rows
            Ids, as `transform` gives them.

        Returns
        -------
        numpy.ndarray of object
            The keys as Python values, with None for 0 and for a null.

        Raises
        ------
        InvalidArgumentError
            If an id was never given, or the columns are not those that were fitted.

        Examples
        --------
        >>> mk.sklearn.IdEncoder().fit([["elm", 7]]).inverse_transform([[1, 1], [0, 1]]).tolist()
        [['elm', 7], [None, 7]]
        """
        check_is_fitted(self)
        columns = read_columns(X, self.n_features_in_)
        self._require_output_columns(columns)
        keys = np.empty((count_rows(columns[0]), len(columns)), object)
        for number, vocabulary in enumerate(self.vocabularies_):
            with naming_column(columns, number):
                column = INT64.read(columns[number], "ids", Purpose.KEYS, "ids")
                column.require_present("ids", skipped=column.nulls)
                ids = column.data._array
                if column.nulls is not None:
                    ids = np.where(column.nulls, 0, ids)
                if len(wrong := ids[(ids < 0) | (ids > len(vocabulary))]):
                    raise InvalidArgumentError(
                        f"the ids go from 0 to {len(vocabulary)}, got {wrong[0]}"
                    )
                keys[:, number] = vocabulary.keys(ids - 1, default=None)
        return keys

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.categorical = tags.input_tags.string = tags.input_tags.allow_nan = True
        tags.transformer_tags.preserves_dtype = []
        return tags

    def _fit(self, X: Any) -> Fields:
        columns = read_columns(X, width_if_empty=1)
        if count_rows(columns[0]) == 0:
            raise InvalidArgumentError("X has no rows, and fit needs at least one")
        self._learn(X, columns, reset=True)
        return columns

    def _read_as_fitted(self, X: Any) -> Fields:
        """Read the columns of `X`, which must be those that were fitted."""
        columns = read_columns(X, self.n_features_in_)
        if count_rows(columns[0]) or not isinstance(X, list | tuple):
            validate_data(self, X, reset=False, skip_check_array=True)
        # scikit-learn sees neither names that are not strings nor those of an Arrow batch.
        _require_order(columns.names, self._column_names)
        return columns

    def _learn(self, X: Any, columns: Fields, reset: bool) -> None:
        min_count = _read_positive(self.min_count, "min_count")
        max_size = None if self.max_size is None else _read_positive(self.max_size, "max_size")
        vocabularies, pending = [], []
        for number, column in enumerate(columns):
            earlier = None if reset else (self.vocabularies_[number], self._pending[number])
            with naming_column(columns, number):
                vocabulary, counts = extend(earlier, column, min_count, max_size)
            vocabularies.append(vocabulary)
            pending.append(counts)
        if reset:  # this records the columns' number and names, so it waits until all are counted
            validate_data(self, X, reset=True, skip_check_array=True)
            self._column_names = columns.names
        self.vocabularies_, self._pending = vocabularies, pending

    def _encode(self, columns: Fields) -> Array:
        ids = np.zeros((count_rows(columns[0]), len(columns)), dtypes.int64, order="F")
        for number, vocabulary in enumerate(self.vocabularies_):
            # A column that has seen no key has no real dtype, so any key is simply unknown.
            if len(vocabulary) or len(self._pending[number]):
                with naming_column(columns, number):
                    np.add(vocabulary[columns[number]], 1, out=ids[:, number])
        return ids

    def _require_output_columns(self, columns: Fields) -> None:
        """Check the columns of ids. They may lack names, which `transform` drops by default."""
        if len(columns) != self.n_features_in_:
            raise InvalidArgumentError(
                f"X has {len(columns)} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input"
            )
        _require_order(columns.names, self.get_feature_names_out().tolist())


def _require_order(names: Sequence[str] | None, fitted: Sequence[str] | None) -> None:
    """Refuse a column whose name was fitted at another position.

    pandas labels nameless columns 0, 1, and so on. Those labels conflict only by their order.
    """
    if names is None or fitted is None:
        return
    if [str(number) for number in range(len(names))] in (list(names), list(fitted)):
        shared = set(names) & set(fitted)
        if [x for x in names if x in shared] == [x for x in fitted if x in shared]:
            return
    for given, expected in zip(names, fitted, strict=True):
        if given != expected and given in fitted:
            raise InvalidArgumentError(
                f"X has the column {given!r} where {expected!r} was fitted; put its columns in "
                f"the order {list(fitted)!r:.200}"
            )


def _read_positive(value: Any, name: str) -> int:
    number = attrs.read_int(value, name)
    if number < 1:
        raise InvalidArgumentError(f"{name} must be at least 1, got {number}")
    return number
