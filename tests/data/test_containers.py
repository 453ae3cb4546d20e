"""One table gives one model, however it is written and whatever holds it."""

import datetime
import uuid
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import csens
from csens import C45Classifier, InputError, InputWarning, ReadOptions
from csens.data.files import read_cases, read_dataset
from csens.data.inference import infer_schema
from tests.support import blobs, mixed_table, quick

pytestmark = pytest.mark.filterwarnings("ignore::csens.InputWarning")


def random_table(seed, rows=60):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "patient_id": rng.permutation(rows) + 1000,
            "income": rng.integers(4, 400_000, rows) / 4,
            "share": rng.integers(0, 64, rows) / 64,
            "visits": rng.integers(0, 9, rows),
            "born": pd.Timestamp("1950-01-13")
            + pd.to_timedelta(rng.integers(0, 15_000, rows), "D"),
            "town": rng.choice(["Málaga", "New York", "Oslo"], rows),
            "smoker": rng.random(rows) < 0.5,
        }
    )
    gaps = pd.DataFrame(rng.random(table.shape) < 0.1, columns=table.columns)
    labels = np.where((table["share"] > 0.5) ^ (table["town"] == "Oslo"), "sí", "no")
    return table.mask(gaps[["income", "born", "town"]].reindex_like(gaps) == 1), labels


def written(table, mark, currency, per_cent, date_format, gap, padding):
    def number(value, form):
        return format(value, form).translate(str.maketrans(",.", ".," if mark == "," else ",."))

    spellers = {
        "income": lambda v: currency.format(number(v, ",.2f")) if currency else number(v, ".2f"),
        "share": lambda v: number(100 * v, ".4f") + "%" if per_cent else number(v, ".6f"),
        "born": lambda v: v.strftime(date_format),
        "smoker": lambda v: str(v).upper(),
    }
    texts = {
        name: values.map(spellers.get(name, str), na_action="ignore").astype(object)
        for name, values in table.items()
    }
    return pd.DataFrame(texts).fillna({"town": ""}).fillna(gap).map(lambda text: padding + text)


NOTATIONS = st.tuples(
    st.sampled_from(".,"),
    st.sampled_from(["", "${}", "{} €"]),
    st.booleans(),
    st.sampled_from(["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%y", "%d %b %Y"]),
    st.sampled_from(["", "?", "NA", " "]),
    st.sampled_from(["", " "]),
)


@settings(max_examples=12)
@given(seed=st.integers(0, 999), notation=NOTATIONS, separator=st.sampled_from(",;\t"))
def test_every_notation_and_container_predicts_the_same(
    tmp_path_factory, seed, notation, separator
):
    table, y = random_table(seed)
    text, folder = written(table, *notation), tmp_path_factory.mktemp("tables")
    files = [folder / name for name in ("a.csv", "a.xlsx", "a.parquet", "b.xlsx", "b.parquet")]
    text.assign(y=y).to_csv(files[0], sep=separator, index=False)
    for frame, (workbook, parquet) in (text, files[1:3]), (table, files[3:]):
        frame.assign(y=y).to_excel(workbook, index=False)
        frame.assign(y=y).to_parquet(parquet)
    frames = [
        table,
        text,
        table.convert_dtypes(),
        table.astype(object),
        table.astype({"town": pd.CategoricalDtype(["Oslo", "Zug", "Málaga", "New York"])}),
        *(pl.from_pandas(own) for own in (table, text, table.astype({"town": "category"}))),
        pa.Table.from_pandas(table),
        pl.read_csv(files[0], separator=separator).drop("y"),
        pd.read_excel(files[3]).drop(columns="y"),
        *(
            pd.read_csv(files[0], sep=separator, **backend).drop(columns="y")
            for backend in ({}, {"dtype_backend": "pyarrow"}, {"dtype_backend": "numpy_nullable"})
        ),
    ]
    model = quick().fit(text, y)
    expected = quick().fit(table, y).predict_proba(table)
    datasets = [read_dataset(path) for path in files]
    for X in *frames, *datasets:
        np.testing.assert_allclose(quick().fit(X, y).predict_proba(X), expected, atol=1e-5)
    for X in *frames, text.to_numpy(), *(read_cases(path, model.schema_) for path in files):
        np.testing.assert_allclose(model.predict_proba(X), expected, atol=1e-5)
    for row in range(0, len(y), 6):
        np.testing.assert_allclose(model.predict_proba(text[row:][:1]), expected[[row]], atol=1e-5)


DAY = datetime.date(1970, 1, 3)


@pytest.mark.parametrize(
    ("values", "kind", "first"),
    [
        (pd.array([7, None, 2], "Int8"), "numeric", 7),
        (pd.array([0.5, np.nan, 2], "float32[pyarrow]"), "numeric", 0.5),
        (pd.arrays.SparseArray([7, np.nan, 0]), "numeric", 7),
        (["7", " ", 2.5], "numeric", 7),
        ([Decimal("2.470"), None, Decimal(1)], "numeric", 2.47),
        (pd.to_timedelta([60, None, 2], "s"), "numeric", 60),
        ([datetime.time(0, 1), None, datetime.time(9)], "numeric", 60),
        (pd.PeriodIndex([DAY, None, "2000-01-01"], freq="D"), "date", 2),
        (pd.to_datetime([DAY, None, DAY]).tz_localize("Etc/GMT+12"), "date", 2.5),
        (pd.array([DAY, None, DAY], "date32[pyarrow]"), "date", 2),
        ([DAY, None, DAY], "date", 2),
        (["1970-02", None, "2024-12"], "date", 31),
        (pd.array([True, None, False], "boolean"), "nominal", "True"),
        (pd.array(["007", None, "012"], "string"), "nominal", "007"),
        (pd.Categorical([1.125, None, 2]), "nominal", "1.125"),
        (pd.cut([1, np.nan, 3], [0, 2, 4]), "nominal", "(0, 2]"),
        ([b"caf\xc3\xa9", b"?", b"tea"], "nominal", "café"),
        ([uuid.UUID(int=1), None, uuid.UUID(int=2)], "nominal", str(uuid.UUID(int=1))),
    ],
    ids=lambda value: str(getattr(value, "dtype", "")),
)
def test_every_type_is_believed_and_its_gaps_are_gaps(values, kind, first):
    table = infer_schema(pd.DataFrame({"x": values}))
    [column], codes = table.schema.columns, table.codes[:, 0]
    assert column.kind == kind
    assert (column.categories[int(codes[0])] if kind == "nominal" else codes[0]) == first
    assert np.isnan(codes).tolist() == [False, True, False]


def test_a_category_that_pandas_reads_as_a_gap_gives_the_files_model(tmp_path):
    X, y = mixed_table()
    X.fillna({"colour": "None"}).assign(y=y).to_csv(tmp_path / "a.csv", index=False)
    dataset, frame = (
        read_dataset(tmp_path / "a.csv"),
        pd.read_csv(tmp_path / "a.csv").drop(columns="y"),
    )
    from_file, from_frame = quick().fit(dataset, y), quick().fit(frame, y)
    expected = from_file.predict_proba(dataset)
    for model in from_file, from_frame:
        for cases in frame, read_cases(tmp_path / "a.csv", model.schema_):
            np.testing.assert_allclose(model.predict_proba(cases), expected, atol=1e-6)


@pytest.mark.parametrize("model", [quick(), csens.AutoClassifier(), C45Classifier()], ids=type)
def test_what_was_left_out_is_warned_of_and_readable(model):
    X, y = mixed_table()
    X = X.fillna({"size": X.index.to_series() / 90})
    X = X.assign(id=range(90), nothing=None, ward=np.arange(90) % 3)
    with pytest.warns(InputWarning) as caught:
        model.set_params(read={"nominal": "ward", "drop": ["smoker"]}).fit(X, y)
    assert [str(warning.message) for warning in caught] == model.notes_
    assert [note.split(",")[0] for note in model.notes_] == ["Left out 'id'", "Left out 'nothing'"]
    assert caught[0].filename == __file__
    assert model.feature_kinds_ == {"size": "numeric", "colour": "nominal", "ward": "nominal"} | (
        dict.fromkeys(["smoker", "id", "nothing"], "left out")
    )
    assert list(model.feature_names_in_) == list(X)
    expected = model.predict_proba(X)
    for other in X.assign(nothing="text"), X[["ward", "colour", "size"]], X.to_numpy():
        assert (model.predict_proba(other) == expected).all()
    assert model.set_params(read=ReadOptions(keep="id")).fit(X, y).feature_kinds_["id"] == "numeric"


def test_a_numeric_array_is_taken_as_it_is():
    X = np.c_[np.arange(40), np.full(40, np.nan), np.arange(40) % 3]
    assert infer_schema(X).codes is X
    np.testing.assert_array_equal(infer_schema(X.tolist()).codes, X)
    kinds = quick(read={"nominal": "x2"}).fit(X, np.arange(40) % 2).feature_kinds_
    assert list(kinds.values()) == ["numeric", "numeric", "nominal"]


def test_a_stray_label_joins_as_in_a_file_and_score_reads_labels_loosely():
    X, codes = blobs(classes=2)
    y = np.array(["no", "yes"])[codes]
    with pytest.warns(InputWarning, match="read 'Yes' as 'yes'"):
        model = quick().fit(X, np.where(np.arange(60) == codes.argmax(), "Yes", y))
    assert model.classes_.tolist() == ["no", "yes"]
    assert model.score(X, np.char.add(" ", y)) == np.mean(model.predict(X) == y) > 0.6


def test_sparse_input_works_where_it_fits_in_memory():
    X, y = mixed_table()
    X = X[["colour", "smoker"]]
    models = [
        make_pipeline(OneHotEncoder(sparse_output=s), quick()).fit(X, y) for s in (True, False)
    ]
    assert (models[0].predict_proba(X) == models[1].predict_proba(X)).all()
    with pytest.raises(InputError, match=r"sparse matrix needs about .* GiB"):
        quick().fit(sparse.csr_array((10**6, 10**6)), np.arange(10**6) % 2)


@pytest.mark.parametrize(
    ("X", "y", "cause"),
    [
        ([[1], [2], [3]], ["a", np.nan, "b"], "1 row.* have no label"),
        (pd.DataFrame({"v": [np.ones(2)] * 3}), list("aba"), "'v' holds lists, arrays"),
        (pl.DataFrame({"v": [[1], [2], [1]]}), list("aba"), "'v' holds lists, arrays"),
        (pd.DataFrame({"v": [{}, {}, {}]}), list("aba"), "'v' holds lists, arrays"),
        (pd.DataFrame([[1, 2]] * 3, columns=["v", "v"]), list("aba"), "2 columns named 'v'"),
    ],
)
def test_bad_tables_name_their_cause(X, y, cause):
    with pytest.raises(InputError, match=cause):
        quick().fit(X, y)


def test_an_unknown_override_is_named():
    with pytest.raises(InputError, match=r"read must be .*nominal.*'nominl'"):
        quick(read={"nominl": "x"}).fit(*blobs())


def test_labels_that_differ_only_invisibly_are_one_class():
    y = ["hi", "hi ", "hi", "lo", "lo ", "lo "] * 10
    assert quick().fit(blobs()[0], y).classes_.tolist() == ["hi", "lo "]
