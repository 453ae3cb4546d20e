import numpy as np
import pandas as pd
import pytest
import shap
from sklearn.linear_model import LogisticRegression

import csens
from csens.ensemble.explanations import background
from tests.support import ROOT, mixed_table, quick, rare_events

pytestmark = pytest.mark.filterwarnings("ignore::csens.InputWarning")


@pytest.fixture(scope="module")
def fitted():
    X, y = rare_events(600)
    return quick(LogisticRegression(), n_estimators=1, p_hat=0).fit(X, y), X


def test_reasons_agree_with_shaps_exact_ones_and_ignore_the_other_rows(fitted):
    model, X = fitted
    found = model.explain(X[:4])
    np.testing.assert_allclose(
        found.values.sum(axis=1) + found.base_values, model.predict_proba(X[:4])
    )
    assert (model.explain(X[3:4]).values == found.values[3:]).all()
    usual = csens.data.schema.CodedTable(model.schema_, model._background).features
    exact = shap.KernelExplainer(model.predict_proba, usual).shap_values(X[:4], silent=True)
    np.testing.assert_allclose(found.values, exact, atol=0.005)


def test_shaps_explainers_take_the_model_and_a_data_frame():
    X, y = mixed_table()
    X = X.assign(id=np.arange(90), day=pd.Timestamp(0) + pd.to_timedelta(X.index % 7, "D"))
    for explainer, table in (
        (shap.KernelExplainer, X),
        (shap.SamplingExplainer, X[["size", "id"]]),
        (shap.Explainer, X[["size", "id"]]),
    ):
        model = quick().fit(table, y)
        found = explainer(model.predict_proba, table[:5])(table[5:7])
        np.testing.assert_allclose(
            found.values.sum(axis=1) + found.base_values, model.predict_proba(table[5:7]), atol=1e-4
        )
        assert list(model.feature_names_in_) == list(table)


def test_the_background_holds_no_training_row():
    X = np.random.default_rng(0).normal(size=(16, 6))
    usual = quick().fit(X, X[:, 0] > 0)._background
    assert (np.sort(usual, axis=0) == np.sort(X, axis=0)).all()
    assert not (usual[:, None] == X).all(axis=2).any()


def test_the_background_has_both_values_of_a_column_that_alternates():
    arm = np.arange(1024) % 2
    assert 6 <= background(arm[:, None]).sum() <= 10


def test_a_model_of_the_first_release_asks_to_be_fitted_again(refusal):
    model = csens.load(ROOT / "tests/fixtures/format-1-mlp.safetensors")
    assert "Fit it again" in refusal(model.explain, [[0]])
