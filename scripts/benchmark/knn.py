"""Switching, fitting and predicting one fold of satimage with k-NN members."""

import numpy as np
from sklearn.model_selection import train_test_split
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import StandardScaler

from csens import KNN, ClassSwitchingClassifier
from csens.ensemble.switching import switch_labels
from scripts.benchmark.work import P_HAT, load, measure

K = 5


def report(device: str, members: int, repeats: int) -> None:
    X, X_test, y, y_test = train_test_split(*load("satimage"), test_size=0.2, random_state=0)

    def prepared() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        scaler = StandardScaler().fit(X)
        labels = switch_labels(y.astype(np.int16), int(y.max()) + 1, P_HAT, members, 0)
        return scaler.transform(X), labels, scaler.transform(X_test)

    def ours() -> np.ndarray:
        model = ClassSwitchingClassifier(KNN(K), p_hat=P_HAT, n_estimators=members, device=device)
        return model.fit(X, y).predict(X_test)

    def loop() -> np.ndarray:
        train, labels, test = prepared()
        members = (KNeighborsClassifier(K, n_jobs=-1).fit(train, own) for own in labels)
        return np.mean([member.predict_proba(test) for member in members], axis=0).argmax(axis=1)

    def multi_output() -> np.ndarray:
        train, labels, test = prepared()
        model = KNeighborsClassifier(K, n_jobs=-1).fit(train, labels.T)
        return np.mean(model.predict_proba(test), axis=0).argmax(axis=1)

    timings = {
        "csens": measure(ours, 3 * repeats),
        "multi-output": measure(multi_output, 3 * repeats),
        "loop": measure(loop, 1),
    }
    print(f"\n{members} k-NN members, satimage, k = {K}")
    print(f"{'contender':20}{'seconds':>9}{'× csens':>9}{'test error':>12}")
    for name, (seconds, _, labels) in timings.items():
        ratio = seconds / timings["csens"].seconds
        print(f"{name:20}{seconds:9.4f}{ratio:9.1f}{np.mean(labels != y_test):12.4f}")
