"""The classifiers, each at its defaults and with the preprocessing that it is usually given."""

from collections.abc import Callable
from typing import Any

import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.svm import SVC

import csens
from csens._runtime.threads import thread_count


def _encoded(classifier: Any, *numeric_steps: Any) -> Any:
    one_hot = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    columns = make_column_transformer(
        (one_hot, make_column_selector(dtype_include="category")),
        remainder=make_pipeline(*numeric_steps) if numeric_steps else "passthrough",
    )
    return make_pipeline(columns, classifier)


def _scaled(classifier: Any) -> Any:
    return _encoded(classifier, SimpleImputer(add_indicator=True), StandardScaler())


def _lightgbm(with_proba: bool) -> Any:
    from lightgbm import LGBMClassifier

    # It takes categories and gaps as they are, but refuses some characters in column names.
    renamed = FunctionTransformer(lambda table: table.set_axis(range(table.shape[1]), axis=1))
    booster = LGBMClassifier(n_jobs=thread_count(None), random_state=0, verbose=-1)
    return make_pipeline(renamed, booster)


def _catboost(with_proba: bool) -> Any:
    from catboost import CatBoostClassifier

    class WithCategories(CatBoostClassifier):
        def fit(self, X: pd.DataFrame, y: Any) -> Any:
            return super().fit(X, y, cat_features=list(X.select_dtypes("integer")))

    booster = WithCategories(thread_count=thread_count(None), verbose=0, allow_writing_files=False)
    return make_pipeline(FunctionTransformer(_codes_and_floats), booster)


def _codes_and_floats(table: pd.DataFrame) -> pd.DataFrame:
    """CatBoost refuses a missing category, so categories go as their codes."""
    return table.apply(lambda c: c.cat.codes if c.dtype == "category" else c.astype(float))


def _realmlp(with_proba: bool) -> Any:
    from pytabkit import RealMLP_TD_Classifier

    numbers = make_column_selector(dtype_include="number")
    fill = make_column_transformer((SimpleImputer(), numbers), remainder="passthrough")
    network = RealMLP_TD_Classifier(device="cpu", n_threads=thread_count(None), random_state=0)
    return make_pipeline(fill.set_output(transform="pandas"), network)


CONTENDERS: dict[str, Callable[[bool], Any]] = {
    "auto": lambda with_proba: csens.AutoClassifier(),
    "forest": lambda with_proba: _encoded(RandomForestClassifier(500, n_jobs=-1, random_state=0)),
    "lightgbm": _lightgbm,
    "catboost": _catboost,
    # Probabilities cost five more fits, and do not change its labels.
    "svc": lambda with_proba: _scaled(SVC(probability=with_proba, random_state=0)),
    "mlp": lambda with_proba: _scaled(MLPClassifier(random_state=0)),
    "realmlp": _realmlp,
}
"""Each is told whether it will be asked for probabilities."""

USUAL = ("auto", "forest", "lightgbm", "svc", "mlp")
"""RealMLP is slow, and needs `pip install pytabkit`."""
