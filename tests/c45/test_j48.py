import json
from pathlib import Path

import pytest

from csens.c45 import C45Classifier
from tests.c45.j48_cases import NAMES, SETTINGS, split

ANSWERS = {
    (answer["name"], answer["options"]): answer
    for answer in map(
        json.loads, Path(__file__).with_name("j48_answers.jsonl").read_text().splitlines()
    )
}


@pytest.mark.parametrize("options", SETTINGS)
@pytest.mark.parametrize("name", NAMES)
def test_same_size_and_held_out_answers_as_j48(name, options):
    j48 = ANSWERS[name, options]
    train, test = split(name)
    model = C45Classifier(**SETTINGS[options]).fit(train.iloc[:, :-1], train.iloc[:, -1])
    X = test.iloc[:, :-1]

    assert [model.tree_.n_leaves, model.tree_.n_nodes] == j48["size"]
    assert list(model.predict(X)) == [model.classes_[int(label)] for label in j48["labels"]]
    assert model.predict_proba(X).sum(axis=0) == pytest.approx(j48["totals"], abs=1e-6)
