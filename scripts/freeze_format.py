"""Store a small model of every kind, with its answers, for later releases to be tested against."""

import json
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.naive_bayes import GaussianNB

from csens import KNN, MLP, AutoClassifier, ClassSwitchingClassifier, RandomTree
from csens.learners import LEARNERS
from csens.storage import FORMAT_VERSION

FOLDER = Path(__file__).parents[1] / f"tests/fixtures/format-{FORMAT_VERSION}"

_SMALL = {"mlp": {"hidden": 4, "epochs": 20}, "boosted_trees": {"n_trees": 5}}


def make_table(n_rows: int, seed: int) -> tuple[pd.DataFrame, np.ndarray]:
    random = np.random.default_rng(seed)
    size, ward = random.normal(size=n_rows), random.integers(12, size=n_rows)
    table = pd.DataFrame({
        "size": np.where(random.random(n_rows) < 0.1, np.nan, size),
        "share": [f"{value}%" for value in random.integers(100, size=n_rows)],
        "ward": [f"ward {code}" for code in ward],
        "born": pd.Timestamp("2000") + pd.to_timedelta(random.integers(3000, size=n_rows), "D"),
    })  # fmt: skip
    score = size + ward % 3 + random.normal(0, 0.5, n_rows)
    return table, np.array(["low", "médium", "high"])[np.digitize(score, [0.5, 2.5])]


def models() -> dict[str, AutoClassifier | ClassSwitchingClassifier]:
    network = MLP(hidden=4, epochs=20)
    options: dict[str, dict] = {
        **{name: {"base": kind(**_SMALL.get(name, {}))} for name, kind in LEARNERS.items()},
        "borrowed": {"base": GaussianNB()},
        "boosting": {"base": network, "diversity": "boosting", "voting": "hard"},
        "flipping": {"base": RandomTree(min_samples_leaf=9), "diversity": "flipping"},
        "costs": {"base": KNN(), "costs": {"high": 5}},
        "f1": {"base": network, "metric": "f1"},
    }
    small = {name: ClassSwitchingClassifier(n_estimators=3, **own) for name, own in options.items()}
    return {**small, "auto": AutoClassifier()}


def main() -> None:
    FOLDER.mkdir(exist_ok=True)
    (X, y), (cases, _) = make_table(130, 0), make_table(12, 1)
    cases.loc[0, "ward"] = "unheard of"
    if not (table := FOLDER / "cases.csv").exists():
        cases.to_csv(table, index=False)
    cases = pd.read_csv(table)
    for name, model in models().items():
        if (path := FOLDER / f"format-{FORMAT_VERSION}-{name}.safetensors").exists():
            continue  # It stands for the files that users have.
        with warnings.catch_warnings(action="ignore"):
            model.fit(pd.concat([X, X[:40]]), np.r_[y, y[:40]])  # A model remembers copies too.
            labels, proba = model.predict(cases), model.predict_proba(cases)
        model.save(path)
        answers = {"labels": labels.tolist(), "proba": proba.round(7).tolist()}
        path.with_suffix(".json").write_text(json.dumps(answers) + "\n", "utf-8")


if __name__ == "__main__":
    main()
