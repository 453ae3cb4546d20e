"""Serving a model: ONNX's agreement on a folder of Parquet tables, and its speed beside peers."""

import argparse
import os
import tempfile
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from csens import MLP, AutoClassifier, BoostedTrees, ClassSwitchingClassifier, RandomTree
from csens._runtime.threads import thread_count
from scripts.benchmark.stopwatch import Race
from scripts.benchmark.work import labelled_frame
from scripts.markdown import markdown

_TRAINING_ROWS = 5000


def session_of(path: Any) -> Any:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = thread_count(None), 3
    return onnxruntime.InferenceSession(str(path), options)


def feed_of(session: Any, table: pd.DataFrame) -> dict[str, np.ndarray]:
    def column(values: pd.Series, kind: str) -> np.ndarray:
        if kind == "tensor(string)":
            return values.astype("string").fillna("").to_numpy(object)
        if values.dtype.kind == "M":
            values = (values - pd.Timestamp(0)) / pd.Timedelta(days=1)
        return values.to_numpy(float)

    return {own.name: column(table[own.name], own.type) for own in session.get_inputs()}


def run_onnx(path: Any, table: pd.DataFrame) -> list[np.ndarray]:
    """The labels and the probabilities."""
    session = session_of(path)
    return session.run(["label", "probabilities"], feed_of(session, table))


def report_agreement(folder: Path, scratch: Path) -> None:
    models = {
        "auto": AutoClassifier(),
        "MLPs": ClassSwitchingClassifier(MLP(epochs=10), n_estimators=20),
        "random trees": ClassSwitchingClassifier(RandomTree(), n_estimators=20),
        "boosted trees": ClassSwitchingClassifier(BoostedTrees(100), n_estimators=4),
    }
    rows = {}
    for path in sorted(folder.glob("*.parquet")):
        table = pd.read_parquet(path).sample(frac=1, random_state=0)[: 2 * _TRAINING_ROWS]
        y, half = table.pop("class"), len(table) // 2
        categories = table.select_dtypes("category").columns
        new = table.astype(dict.fromkeys(categories, "string"))
        odd = np.random.default_rng(0).random(new.shape)
        new = new.mask(odd < 0.02).mask((odd > 0.98) & new.columns.isin(categories), "unheard of")
        gaps = []
        for model in models.values():
            model.fit(table[:half], y[:half]).to_onnx(scratch)
            gaps.append(np.abs(run_onnx(scratch, new)[1] - model.predict_proba(new)).max())
        rows[path.stem] = dict(zip(models, map("{:.0e}".format, gaps), strict=True))
    print(markdown("Largest difference", pd.DataFrame(rows).T))


def _servers(
    X: pd.DataFrame, y: pd.Series, scratch: Path
) -> Iterator[tuple[str, Callable, Callable]]:
    """Each way's name, how it wants its rows, and its call."""
    import onnxmltools
    from catboost import CatBoostClassifier
    from lightgbm import LGBMClassifier
    from onnxmltools.convert.common.data_types import FloatTensorType

    def as_matrix(session: Any) -> Callable[[pd.DataFrame], Any]:
        return lambda rows: {session.get_inputs()[0].name: rows.to_numpy(np.float32)}

    ours = AutoClassifier().fit(X, y)
    yield "csens", pd.DataFrame.to_numpy, ours.predict_proba
    ours.to_onnx(scratch)
    own = session_of(scratch)
    yield "csens, ONNX", lambda rows: feed_of(own, rows), lambda feed: own.run(None, feed)

    cat = CatBoostClassifier(verbose=0, allow_writing_files=False).fit(X.to_numpy(), y)
    yield "CatBoost", pd.DataFrame.to_numpy, cat.predict_proba
    cat.save_model(scratch, "onnx")
    first = session_of(scratch)
    yield "CatBoost, ONNX", as_matrix(first), lambda feed: first.run(None, feed)

    light = LGBMClassifier(verbose=-1).fit(X.to_numpy(), y)
    yield "LightGBM", pd.DataFrame.to_numpy, light.predict_proba
    inputs = [("X", FloatTensorType([None, X.shape[1]]))]
    scratch.write_bytes(
        onnxmltools.convert_lightgbm(light, None, inputs, zipmap=False).SerializeToString()
    )
    second = session_of(scratch)
    yield "LightGBM, ONNX", as_matrix(second), lambda feed: second.run(None, feed)


def races() -> Iterator[Race]:
    table = labelled_frame(20_000, 20, 2)
    X, y = table.iloc[:, :-1], pd.Series(pd.factorize(table.iloc[:, -1])[0])
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        servers = list(_servers(X, y, Path(folder, "model.onnx")))
        for case, rows in ("One row", X[:1]), ("10,000 rows", X[:10_000]):
            for way in "", ", ONNX":
                calls = {
                    name.removesuffix(way): partial(predict, prepare(rows))
                    for name, prepare, predict in servers
                    if name.endswith("ONNX") == bool(way)
                }
                yield Race(case + way, calls.pop("csens"), calls)


def main() -> None:
    parser = argparse.ArgumentParser("python -m scripts.benchmark.serving", None, __doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    with tempfile.TemporaryDirectory() as own, warnings.catch_warnings(action="ignore"):
        report_agreement(folder, Path(own, "model.onnx"))


if __name__ == "__main__":
    main()
