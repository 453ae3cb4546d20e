"""Switching, fitting and predicting a fifth of a table with 200 k-NN members."""

from collections.abc import Iterator

import numpy as np
from sklearn.model_selection import train_test_split
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import StandardScaler

from csens import KNN, ClassSwitchingClassifier
from csens.ensemble.label_noise import switch_labels
from scripts.benchmark.stopwatch import Race
from scripts.benchmark.work import P_HAT, load, synthetic

K = 5
MEMBERS = 200
# Rows, features, classes.
_SIZES = [(100, 20, 4), (50_000, 2, 2), (50_000, 20, 4), (5000, 20, 100), (5000, 1000, 4)]


def races(device: str) -> Iterator[Race]:
    yield _race("satimage", *load("satimage"), device, with_loop=True)
    for rows, features, classes in _SIZES:
        name = f"{rows:,} × {features:,}, {classes} classes"
        yield _race(name, *synthetic(rows, features, classes), device, with_loop=False)


def _race(name: str, X: np.ndarray, y: np.ndarray, device: str, with_loop: bool) -> Race:
    X, X_test, y, _ = train_test_split(X, y, test_size=0.2, random_state=0)

    def prepared() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        scaler = StandardScaler().fit(X)
        labels = switch_labels(y.astype(np.int16), int(y.max()) + 1, P_HAT, MEMBERS, 0)
        return scaler.transform(X), labels, scaler.transform(X_test)

    def ours() -> np.ndarray:
        model = ClassSwitchingClassifier(KNN(K), p_hat=P_HAT, n_estimators=MEMBERS, device=device)
        return model.fit(X, y).predict(X_test)

    def loop() -> np.ndarray:
        train, labels, test = prepared()
        members = (KNeighborsClassifier(K, n_jobs=-1).fit(train, own) for own in labels)
        return np.mean([member.predict_proba(test) for member in members], axis=0).argmax(axis=1)

    def multi_output() -> np.ndarray:
        train, labels, test = prepared()
        model = KNeighborsClassifier(K, n_jobs=-1).fit(train, labels.T)
        return np.mean(model.predict_proba(test), axis=0).argmax(axis=1)

    return Race(name, ours, {"multi-output": multi_output} | ({"loop": loop} if with_loop else {}))
