import numpy as np
import pytest
from sklearn.ensemble import BaggingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import scale
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from csens import C45Classifier, InputError
from csens.learners import SVM, Logistic, Tree
from tests.support import blobs, mixed_table, quick


@pytest.mark.parametrize(
    ("base", "single"), [(Logistic(C=0.1), LogisticRegression(C=0.1)), (SVM(), SVC())]
)
def test_an_unswitched_member_is_the_classifier_on_standardised_rows(base, single):
    X, y = blobs(150)
    expected = single.fit(scale(X), y).predict(scale(X))
    assert (quick(base, p_hat=0).fit(X, y).predict_members(X) == expected).all()


def test_c45_members_see_categories_and_missing_values():
    X, y = mixed_table(200)
    expected = C45Classifier().fit(X, y).predict_proba(X)
    members = quick(C45Classifier(), p_hat=0).fit(X, y).predict_members_proba(X)
    np.testing.assert_allclose(members[0], expected, atol=1e-9)


def test_unpruned_trees_learn_exactly_their_switched_labels():
    X, y = blobs(90)
    wrong = quick(Tree(), p_hat=0.6).fit(X, y).predict_members(X) != y
    assert (wrong.sum(axis=1) == round(0.6 * 2 / 3 * 90)).all()
    assert len(np.unique(wrong, axis=0)) == 7


def test_random_members_depend_on_the_seed_and_not_on_the_threads():
    X, y = blobs(90)
    base = DecisionTreeClassifier(max_features=1)
    one, two, other = (
        quick(base, p_hat=0, n_jobs=n_jobs, random_state=seed).fit(X, y).predict_members(X + 0.5)
        for n_jobs, seed in [(1, 0), (3, 0), (1, 1)]
    )
    assert (one == two).all()
    assert (one != other).any()
    assert (one[0] != one[1]).any()
    assert not hasattr(base, "tree_")


def test_bagged_trees_score_out_of_bag_like_scikit_learns():
    X, y = blobs(400)
    ours = quick(Tree(), diversity="bagging", p_hat=0, n_estimators=100).fit(X, y)
    theirs = BaggingClassifier(n_estimators=100, oob_score=True, random_state=0).fit(X, y)
    assert np.abs(ours.oob_decision_function_ - theirs.oob_decision_function_).mean() < 0.05


def test_a_member_may_lack_classes():
    model = quick(SVC(), diversity="bagging", n_estimators=30).fit([[0], [1], [5]], ["a", "a", "b"])
    assert model.predict_proba([[0]]).shape == (1, 2)


def test_a_grid_search_reaches_the_classifiers_own_options():
    search = GridSearchCV(
        quick(LogisticRegression()), {"base__C": [1e-9, 1]}, scoring="neg_log_loss"
    )
    assert search.fit(*blobs(90)).best_params_ == {"base__C": 1}


def test_weights_are_refused_by_name_where_they_would_be_ignored():
    with pytest.raises(InputError, match="KNeighborsClassifier takes no sample_weight"):
        quick(KNeighborsClassifier(), emphasis=True).fit(*blobs())
