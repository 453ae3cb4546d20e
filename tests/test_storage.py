import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import safetensors
import safetensors.numpy
from packaging.version import Version
from sklearn.exceptions import InconsistentVersionWarning
from sklearn.naive_bayes import GaussianNB

import csens
from csens import KNN, MLP, C45Classifier, InputError, RandomTree, storage
from csens.learners import LEARNERS, SVM, Logistic, Tree
from tests.support import blobs, mixed_table, quick

FIXTURES = Path(__file__).with_name("fixtures")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.safetensors"


def rewrite(path, change):
    """Edit a file as a forger would, checksum and all."""
    with safetensors.safe_open(path, "numpy") as file:
        metadata = file.metadata()
    arrays = safetensors.numpy.load(path.read_bytes())
    change(metadata, arrays)
    metadata["sha256"] = storage._checksum(metadata["description"], arrays)
    path.write_bytes(safetensors.numpy.save(arrays, metadata))


@pytest.mark.parametrize(
    "options",
    [
        *(
            {"base": base}
            for base in (
                KNN(),
                RandomTree(),
                C45Classifier(),
                Tree(),
                SVM(),
                Logistic(),
                GaussianNB(),
            )
        ),
        {"base": MLP(hidden=np.int64(3), epochs=5), "voting": "hard", "class_weight": {"sí": 2}},
        {"diversity": "flipping", "emphasis": True},
        {"diversity": "boosting"},
        {"base": KNN(), "diversity": "bagging"},
    ],
    ids=str,
)
def test_a_model_comes_back_whole(path, options):
    X, y = mixed_table()
    model = quick(**options).fit(X, y)
    model.save(path)
    for copy in csens.load(str(path)), pickle.loads(pickle.dumps(model)):
        assert (
            repr(copy).replace("np.int64(3)", "3").split()
            == repr(model).replace("np.int64(3)", "3").split()
        )
        assert (copy.predict_proba(X) == model.predict_proba(X)).all()
        assert list(copy.feature_names_in_) == list(X)
        np.testing.assert_array_equal(copy.oob_decision_function_, model.oob_decision_function_)
        np.testing.assert_array_equal(
            getattr(copy, "train_loss_", 0), getattr(model, "train_loss_", 0)
        )


@pytest.mark.parametrize(
    "classes",
    [
        np.array(["no", "sí"]),
        np.array(["007", "None"], object),
        np.array([False, True]),
        np.array([3, 7, 100], np.int8),
        np.array([-1.0, 2.0]),
    ],
    ids=str,
)
def test_labels_keep_their_values_and_type(path, classes):
    X, codes = blobs(classes=len(classes))
    model = quick(KNN(1), p_hat=0).fit(X, classes[codes])
    model.save(path)
    for labels in model.predict(X), csens.load(path).predict(X):
        assert labels.dtype == classes.dtype
        assert (labels == classes[codes]).all()


@pytest.mark.parametrize("fixture", sorted(FIXTURES.rglob("*.safetensors")), ids=lambda p: p.stem)
def test_files_of_every_format_version_predict_as_they_always_did(fixture, recwarn):
    [table] = fixture.parent.glob("cases.*")
    cases = pd.read_csv(table) if table.suffix == ".csv" else pd.read_parquet(table)
    expected = json.loads(fixture.with_suffix(".json").read_text("utf-8"))
    model = csens.load(fixture)
    for warning in (own.message for own in recwarn if own.category is InconsistentVersionWarning):
        if Version(warning.original_sklearn_version) > Version(warning.current_sklearn_version):
            pytest.skip("An older scikit-learn cannot run the members of a newer one.")
    assert model.predict(cases).tolist() == expected["labels"]
    np.testing.assert_allclose(model.predict_proba(cases), expected["proba"], atol=1e-5)


def test_every_format_version_has_fixtures_and_the_latest_has_every_member_type():
    names = {path.stem for path in FIXTURES.rglob("*.safetensors")}
    latest = storage.FORMAT_VERSION
    assert {int(name.split("-")[1]) for name in names} == set(range(1, latest + 1))
    assert names >= {f"format-{latest}-{name}" for name in [*LEARNERS, "auto"]}


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: b"", "truncated"),
        (lambda data: data[:50], "truncated"),
        (lambda data: data[:-1], "truncated"),
        (lambda data: data[:-1] + bytes([data[-1] ^ 1]), "checksum"),
        (lambda data: pickle.dumps(print), "not a csens model"),
        (lambda data: safetensors.numpy.save({"w": np.ones(2)}), "not a csens model"),
        (lambda data: data.replace(b'"csens_format":"2"', b'"csens_format":"9"'), "upgrade csens"),
    ],
)
def test_a_bad_file_gets_a_clear_error(path, damage, message):
    quick().fit(*blobs()).save(path)
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(InputError, match=message):
        csens.load(path)


@pytest.mark.parametrize(
    ("base", "name", "change"),
    [
        (MLP(epochs=1), "base_models.0.members.w1", lambda array: array[:, :2].copy()),
        (KNN(), "base_models.0.members.labels", lambda array: array[:5]),
        (RandomTree(), "base_models.0.members.ahead", lambda array: array + 1000),
        (RandomTree(), "base_models.0.members.ahead", lambda array: array * 0),
        (RandomTree(), "base_models.0.members.column", lambda array: array * 5),
        (RandomTree(), "base_models.0.members.sizes", lambda array: array + 1),
        (C45Classifier(), "base_models.0.members.first_child", lambda array: array + 1000),
    ],
)
def test_arrays_that_would_send_a_kernel_astray_are_refused(path, base, name, change):
    quick(base).fit(*blobs()).save(path)
    rewrite(path, lambda metadata, arrays: arrays.update({name: change(arrays[name])}))
    with pytest.raises(InputError, match="damaged"):
        csens.load(path)


class Homemade(GaussianNB):
    pass


def test_foreign_code_is_neither_saved_nor_loaded(path):
    from skops import io

    with pytest.raises(InputError, match=r"cannot hold .*Homemade"):
        quick(Homemade()).fit(*blobs()).save(path)
    assert not path.exists()
    quick(GaussianNB()).fit(*blobs()).save(path)
    forged = np.frombuffer(io.dumps([print]), np.uint8)
    rewrite(path, lambda metadata, arrays: arrays.update({"base_models.0.members.skops": forged}))
    with pytest.raises(InputError, match=r"builtins\.print"):
        csens.load(path)


def test_a_failed_save_leaves_the_old_file_and_no_litter(path, monkeypatch):
    quick().fit(*blobs()).save(path)
    before = path.read_bytes()

    def disk_full(self, data):
        self.write_text("half")
        raise OSError("No space left on device")

    monkeypatch.setattr(Path, "write_bytes", disk_full)
    with pytest.raises(OSError, match="No space"):
        quick(random_state=1).fit(*blobs()).save(path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]
