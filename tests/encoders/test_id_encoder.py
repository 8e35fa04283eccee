"""`mapkit.sklearn.IdEncoder`, against counts made in plain Python and in scikit-learn's tools."""

import copy
import datetime
import pickle
from collections import Counter

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
from common import run_python
from hypothesis import given, settings
from hypothesis import strategies as st

import mapkit as mk
from mapkit._native.support import memory
from mapkit.errors import InvalidArgumentError, ResourceExhaustedError

pytestmark = pytest.mark.needs("sklearn")
each = pytest.mark.parametrize

BIG, DAY, NEXT = 2**60, datetime.datetime(2026, 1, 1), datetime.datetime(2026, 1, 2)
NAMES = ["word", "number", "share", "flag", "time"]
ROWS = [
    ["elm", BIG, 0.5, True, DAY],
    ["ash", BIG + 1, None, False, NEXT],
    [None, BIG + 1, 1.5, False, None],
    ["ash", None, 1.5, None, NEXT],
]
IDS = [[2, 2, 2, 2, 2], [1, 1, 0, 1, 1], [0, 1, 1, 1, 0], [1, 0, 1, 0, 1]]


def in_pandas(rows):
    kinds = ["string", "Int64", "float64", "boolean", "datetime64[us]"]
    return pd.DataFrame(rows, columns=NAMES, dtype=object).astype(
        dict(zip(NAMES, kinds, strict=True))
    )


def in_polars(rows):
    return pl.DataFrame(rows, NAMES, orient="row")


FORMS = {
    "lists": lambda rows: rows,
    "tuples": lambda rows: tuple(map(tuple, rows)),
    "objects": lambda rows: np.array(rows, object),
    "NaN for nulls": lambda rows: [[np.nan if x is None else x for x in row] for row in rows],
    "pandas": in_pandas,
    "pandas objects": lambda rows: pd.DataFrame(rows, columns=NAMES, dtype=object),
    "pandas categories": lambda rows: in_pandas(rows).astype("category"),
    "polars": in_polars,
    "polars categories": lambda rows: in_polars(rows).with_columns(
        pl.col("word").cast(pl.String).cast(pl.Categorical)
    ),
    "Arrow": lambda rows: pa.Table.from_pandas(in_pandas(rows)),
}
every_form = each("form", FORMS.values(), ids=FORMS)


def IdEncoder(*arguments, **options):
    """scikit-learn may be missing when this file is collected."""
    return mk.sklearn.IdEncoder(*arguments, **options)


def column(keys):
    return [[key] for key in keys]


def keys_of(encoder):
    return [vocabulary.keys().tolist() for vocabulary in encoder.vocabularies_]


def test_every_estimator_check_passes():
    # The check of the array API is skipped unless SciPy is imported with this variable set.
    script = """
        import os
        os.environ["SCIPY_ARRAY_API"] = "1"
        from sklearn.utils.estimator_checks import check_estimator
        from mapkit.sklearn import IdEncoder

        results = check_estimator(IdEncoder()) + check_estimator(IdEncoder(2, 3))
        print(len(results) > 80, {result["status"] for result in results})
    """
    assert run_python(script) == "True {'passed'}\n"


@each(
    "name",
    [
        "check_dataframe_column_names_consistency",
        "check_estimators_partial_fit_n_features",
        "check_get_feature_names_out_error",
        "check_transformer_get_feature_names_out",
        "check_transformer_get_feature_names_out_pandas",
        "check_set_output_transform",
        "check_set_output_transform_pandas",
        "check_set_output_transform_polars",
        "check_global_output_transform_pandas",
        "check_global_set_output_transform_polars",
    ],
)
@pytest.mark.filterwarnings("ignore:X (has|does not have valid) feature names")  # mixed on purpose
def test_the_checks_that_check_estimator_leaves_out(name):
    from sklearn.utils import estimator_checks

    getattr(estimator_checks, name)("IdEncoder", IdEncoder())


@every_form
def test_columns_of_mixed_kinds_go_there_and_back(form):
    encoder = IdEncoder()
    ids = encoder.fit_transform(form(ROWS))
    assert ids.dtype == np.int64 and ids.tolist() == IDS
    assert encoder.inverse_transform(ids).tolist() == ROWS
    unknown = ["oak", BIG + 2, 2.5, None, datetime.datetime(2000, 1, 1)]
    assert encoder.transform(form([unknown])).tolist() == [[0] * 5]
    for row, expected in zip(ROWS, IDS, strict=True):
        assert encoder.transform(form([row])).tolist() == [expected]


@every_form
def test_a_fold_may_hold_only_nulls(form):
    nulls = form([[None] * 5] * 3)
    assert IdEncoder().fit(form(ROWS)).transform(nulls).tolist() == [[0] * 5] * 3
    encoder = IdEncoder().fit(nulls)
    assert encoder.transform(form(ROWS)).tolist() == [[0] * 5] * 4
    assert encoder.inverse_transform([[0] * 5]).tolist() == [[None] * 5]
    assert encoder.partial_fit(form(ROWS)).partial_fit(nulls).transform(form(ROWS)).tolist() == IDS


def test_floats_that_are_all_nan_suit_any_column():
    gaps, frame = pd.DataFrame(np.nan, range(2), NAMES), in_pandas(ROWS)
    encoder = IdEncoder().partial_fit(gaps).partial_fit(frame).partial_fit(gaps)
    assert encoder.transform(frame).tolist() == IDS
    assert encoder.transform(gaps).tolist() == [[0] * 5] * 2


@each("form", [in_pandas, in_polars])
def test_a_batch_may_have_no_rows_except_in_fit(form):
    empty = form(ROWS)[:0]
    encoder = IdEncoder().partial_fit(empty).partial_fit(form(ROWS)).partial_fit(empty)
    assert encoder.transform(form(ROWS)).tolist() == IDS
    assert encoder.inverse_transform(encoder.transform(empty)).shape == (0, 5)
    with pytest.raises(InvalidArgumentError, match="no rows"):
        encoder.fit(empty)


@each("form", [in_pandas, in_polars])
def test_a_frame_never_becomes_one_array(form, monkeypatch):
    frame = form(ROWS)
    for name in ("__array__", "to_numpy"):
        monkeypatch.setattr(type(frame), name, lambda *_, **__: pytest.fail("it was converted"))
    assert IdEncoder().fit(frame).transform(frame).tolist() == IDS


@each(
    "array",
    [
        np.array(["b", "a", "a"]),
        np.array([b"\xff", b"a", b"a"]),
        np.array([2**64 - 1, 3, 3], np.uint64),
        np.array([0.1, 0.2, 0.2], np.float32),
        np.array([1, 2, 2], "datetime64[ns]"),
        np.array([1, 2, 2], "timedelta64[s]"),
    ],
    ids=lambda array: str(array.dtype),
)
def test_typed_arrays(array):
    matrix = array.reshape(-1, 1)
    encoder = IdEncoder().fit(matrix)
    assert encoder.transform(matrix).tolist() == [[2], [1], [1]]
    assert encoder.transform(list(matrix)).tolist() == [[2], [1], [1]]
    assert encoder.transform(encoder.inverse_transform([[2], [0]])).tolist() == [[2], [0]]
    masked = np.ma.masked_array(matrix, [False, True, True])
    assert IdEncoder().fit_transform(masked).tolist() == [[1], [0], [0]]


def test_nan_is_null_in_every_library():
    values = [np.nan, np.nan, 1.0]
    for keys in (np.c_[values], pl.DataFrame({"x": values}), pa.table({"x": values})):
        assert IdEncoder().fit_transform(keys).tolist() == [[0], [0], [1]]


def test_a_category_that_no_row_has_gets_no_id():
    frame = pd.DataFrame({"x": pd.Categorical(["c", "b", "c", None, "c"], ["a", "b", "c"])})
    assert keys_of(IdEncoder().fit(frame)) == [["c", "b"]]


def test_a_zoned_time_is_its_instant():
    tokyo = pd.DataFrame({"at": pd.to_datetime([DAY]).tz_localize("Asia/Tokyo")})
    encoder = IdEncoder().fit(tokyo)
    assert encoder.transform(tokyo.assign(at=tokyo["at"].dt.tz_convert("UTC"))).tolist() == [[1]]
    assert encoder.inverse_transform([[1]])[0, 0] == tokyo["at"][0]


@settings(max_examples=60)
@given(
    st.lists(st.lists(st.sampled_from([*"abcdefg", None]), min_size=1), min_size=1, max_size=4),
    st.integers(1, 3),
    st.none() | st.integers(1, 5),
)
def test_batches_are_numbered_as_a_counter_would(batches, min_count, max_size):
    encoder, totals, kept = IdEncoder(min_count, max_size), Counter(), []
    for number, batch in enumerate(batches):
        (encoder.partial_fit if number else encoder.fit)(column(batch))
        totals.update(batch)
        new = [key for key in dict.fromkeys(batch) if key is not None and key not in kept]
        ready = [key for key in new if totals[key] >= min_count]
        kept = (kept + sorted(ready, key=lambda key: -totals[key]))[:max_size]
        expected = [kept.index(key) + 1 if key in kept else 0 for key in "abcdefg"]
        assert encoder.transform(column("abcdefg")).tolist() == column(expected)


def test_partial_fit_keeps_earlier_ids_and_fit_starts_again():
    encoder = IdEncoder(min_count=2, max_size=3).fit(column("aab"))
    assert keys_of(encoder) == [["a"]]
    assert keys_of(encoder.partial_fit(column("bcccc"))) == [["a", "c", "b"]]
    assert keys_of(encoder.partial_fit(column("dddddd"))) == [["a", "c", "b"]]
    assert keys_of(encoder.fit(column("bdd"))) == [["d"]]


def test_a_full_column_keeps_no_rare_keys():
    encoder = IdEncoder(min_count=2, max_size=1).fit(column([0, *range(10_000)]))
    assert keys_of(encoder) == [[0]] and len(pickle.dumps(encoder)) < 5_000


def test_later_integers_may_be_wider_or_whole_floats():
    encoder = IdEncoder().fit(np.array([[1]], np.int8))
    encoder.partial_fit([[BIG]]).partial_fit(np.array([[5.0], [np.nan]]))
    assert keys_of(encoder) == [[1, BIG, 5]]
    assert encoder.transform(np.array([[5.0], [5.5]])).tolist() == [[3], [0]]
    assert encoder.transform([[2**70], [1]]).tolist() == [[0], [1]]


@each(
    "method, second, message",
    [
        ("fit", [1, "x"], "column 'b' of X: got int and str"),
        ("fit", [1j, 2j], "column 'b' of X: Complex"),
        ("fit", [[1], [2]], "column 'b' of X: a key must be one"),
        ("partial_fit", ["x", "y"], "column 'b' of X: .*strings.*int64.*one dtype"),
        ("partial_fit", [1.0, 1.5], "column 'b' of X: .*1.5.*one dtype"),
        ("transform", ["x", "y"], "column 'b' of X: .*strings.*int64"),
    ],
)
def test_a_failure_names_the_column_and_changes_nothing(method, second, message):
    encoder = IdEncoder(2).fit(pd.DataFrame({"a": ["p", "p", "q"], "b": [1, 1, 2]}))
    before = pickle.dumps(encoder)
    with pytest.raises(InvalidArgumentError, match=message):
        getattr(encoder, method)(pd.DataFrame({"a": ["q", "r"], "b": second}))
    assert pickle.dumps(encoder) == before


@each("form", [in_pandas, in_polars])
@each("method", ["partial_fit", "transform"])
def test_columns_in_another_order_are_refused(form, method):
    encoder = IdEncoder().fit(form(ROWS)[["number", "share"]])
    with pytest.raises(ValueError, match="same order"):
        getattr(encoder, method)(form(ROWS)[["share", "number"]])


@each("method", ["partial_fit", "transform"])
@each(("form", "names"), [(pa.record_batch, "ab"), (pd.DataFrame, (0, 1))])
def test_the_order_of_names_that_scikit_learn_ignores_is_checked(form, names, method):
    encoder = IdEncoder().fit(form({name: [f"key of {name}"] for name in names}))
    with pytest.raises(InvalidArgumentError, match="in the order"):
        getattr(encoder, method)(form({name: [f"key of {name}"] for name in names[::-1]}))


def test_an_empty_list_is_a_batch_of_no_rows():
    encoder = IdEncoder().fit(in_pandas(ROWS)).partial_fit([])
    assert encoder.transform(in_pandas(ROWS)).tolist() == IDS
    ids = encoder.transform([])
    assert ids.shape == encoder.inverse_transform([]).shape == (0, 5) and ids.dtype == np.int64
    assert list(encoder.set_output(transform="pandas").transform([]).columns) == NAMES


@each("values", [[1, "x", None], pd.cut([1, 9, np.nan], 2)], ids=["mixed", "intervals"])
def test_the_advice_for_other_objects_works(values):
    frame = pd.DataFrame({"a": values})
    with pytest.raises(InvalidArgumentError, match=r'astype\("string"\)'):
        IdEncoder().fit(frame)
    assert IdEncoder().fit_transform(frame.astype("string")).tolist() == [[1], [2], [0]]


def test_a_failed_fit_records_no_names():
    encoder = IdEncoder()
    with pytest.raises(InvalidArgumentError, match="no dtype holds"):
        encoder.fit(pd.DataFrame({"a": [2**70]}))
    with pytest.raises(TypeError, match="string names"):
        encoder.fit(pd.DataFrame({"a": [1], 0: [1]}))
    assert vars(encoder) == vars(IdEncoder())


@each("method", ["fit", "partial_fit"])
def test_running_out_of_memory_changes_nothing(method):
    encoder = IdEncoder(2).fit([["p", 1], ["p", 1], ["q", 2]])
    before = pickle.dumps(encoder)
    for number in range(10_000):
        memory.fail_allocation(number)
        try:
            getattr(encoder, method)([["q", 2], ["q", 2], ["r", 3]])
            break
        except ResourceExhaustedError:
            memory.fail_allocation(None)
            assert pickle.dumps(encoder) == before
    memory.fail_allocation(None)
    assert number > 0 and keys_of(encoder)[0][-1] == "q"


@each(
    "keys, message",
    [
        (["ab", "cd"], "Reshape your data"),
        (pd.Series(["a"]), "Reshape your data"),
        (pl.Series(["a"]), "Reshape your data"),
        (np.zeros((1, 1, 1)), "Reshape your data"),
        ([{"a": 1}], "a dict in place of a row"),
        ([pd.Series({"a": 1})], "a Series in place of a row"),
        ([[1, 2], [3]], "differ in length"),
        ([], "no rows"),
        (pd.DataFrame(index=[1]), "0 feature"),
        (pl.LazyFrame({"a": [1]}), "LazyFrame.*collect"),
        (scipy.sparse.eye_array(2), "toarray"),
    ],
)
def test_what_is_no_matrix_is_refused(keys, message):
    with pytest.raises(InvalidArgumentError, match=message):
        IdEncoder().fit(keys)


@each("name", ["min_count", "max_size"])
@each("value", [0, -1, 0.5, "2"])
def test_settings_are_checked_at_the_fit(name, value):
    encoder = IdEncoder(**{name: value})
    with pytest.raises(InvalidArgumentError, match=name):
        encoder.fit([[1]])


@each(
    "ids, message",
    [
        ([[1, 2]], "column 1 of X: the ids go from 0 to 1, got 2"),
        ([[-1, 1]], "column 0 of X: the ids go from 0 to 1, got -1"),
        ([[0.5, 1]], "column 0 of X: .*0.5"),
        ([["x", 1]], "column 0 of X: .*strings"),
        ([[1]], "X has 1 features"),
        (pd.DataFrame({"b": [1], "a": [1]}), "'b' where 'a' was fitted"),
    ],
)
def test_inverse_transform_refuses_other_ids(ids, message):
    encoder = IdEncoder().fit(pd.DataFrame({"a": ["x"], "b": ["y"]}))
    assert encoder.inverse_transform([[1.0, None], [np.nan, 1]]).tolist() == [
        ["x", None],
        [None, "y"],
    ]
    with pytest.raises(InvalidArgumentError, match=message):
        encoder.inverse_transform(ids)


@each("duplicate", [copy.copy, copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_copy_carries_on_counting_alone(duplicate):
    encoder = IdEncoder(2).fit(column("aab"))
    assert keys_of(duplicate(encoder).partial_fit(column("bc"))) == [["a", "b"]]
    assert keys_of(encoder.partial_fit(column("c"))) == [["a"]]


@each("form", [in_pandas, in_polars])
@each("output, kind", [("pandas", pd.DataFrame), ("polars", pl.DataFrame)])
def test_set_output_gives_a_frame_that_inverts(form, output, kind):
    encoder = IdEncoder().set_output(transform=output)
    for ids in (encoder.fit_transform(form(ROWS)), encoder.transform(form(ROWS))):
        assert type(ids) is kind and list(ids.columns) == NAMES and ids.to_numpy().tolist() == IDS
        assert encoder.inverse_transform(ids).tolist() == ROWS


@each("form, output", [(in_pandas, "pandas"), (in_polars, "polars")])
def test_in_a_column_transformer(form, output):
    from sklearn.compose import ColumnTransformer

    parts = ColumnTransformer([("ids", IdEncoder(), ["number", "word"])])
    ids = parts.set_output(transform=output).fit_transform(form(ROWS))
    assert list(ids.columns) == ["ids__number", "ids__word"] == list(parts.get_feature_names_out())
    assert ids.to_numpy().tolist() == [[row[1], row[0]] for row in IDS]


@each("frame", [pd.DataFrame, pl.DataFrame])
def test_in_a_search_whose_folds_have_unknown_keys_and_only_nulls(frame):
    from sklearn.model_selection import GridSearchCV, KFold
    from sklearn.pipeline import make_pipeline
    from sklearn.tree import DecisionTreeClassifier

    keys = frame({"kind": [*"abac"] * 6, "note": [None] * 12 + [*"xxxxyyyyzzzz"]})
    model = make_pipeline(IdEncoder(), DecisionTreeClassifier(random_state=0))
    grid = {"idencoder__max_size": [1, None]}
    search = GridSearchCV(model, grid, cv=KFold(2), error_score="raise")
    search.fit(keys, [0, 1, 0, 0] * 6)
    assert search.cv_results_["mean_test_score"].tolist() == [0.75, 1.0]


@each("fitted, given", [([1, 2], [0, 1]), ([0, 1], [1, 2])])
def test_the_default_labels_of_pandas_match_by_position(fitted, given):
    encoder = IdEncoder().fit(pd.DataFrame([["a", "b"], ["b", "a"]], columns=fitted))
    assert encoder.transform(pd.DataFrame([["a", "a"]], columns=given)).tolist() == [[1, 2]]


@each("fitted, given", [([1, 0], [0, 1]), ([0, 1], [1, 0]), ([1, 2], [2, 1]), ([1, 2], [2, 3])])
def test_integer_labels_that_conflict_are_refused(fitted, given):
    encoder = IdEncoder().fit(pd.DataFrame([["a", "b"]], columns=fitted))
    with pytest.raises(InvalidArgumentError, match="was fitted"):
        encoder.transform(pd.DataFrame([["a", "b"]], columns=given))
