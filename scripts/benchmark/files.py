"""Reading tables, and saving and loading models."""

import pickle
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
from scipy.io.arff import loadarff

import csens
from csens.data.files import read_dataset
from scripts.benchmark.stopwatch import Race
from scripts.benchmark.work import labelled_frame, synthetic


def _write_arff(table: pd.DataFrame, path: Path) -> None:
    import arff

    attributes: list[Any] = [(name, "REAL") for name in table.columns[:-1]]
    attributes.append((table.columns[-1], sorted(set(table.iloc[:, -1]))))
    path.write_text(arff.dumps({"relation": "r", "attributes": attributes, "data": table.values}))


# For each format: its large size, its writer, and its quickest plain reader.
_FORMATS: dict[str, tuple[int, Callable[..., Any], Callable[..., Any]]] = {
    "csv": (
        1_000_000,
        partial(pd.DataFrame.to_csv, index=False),
        partial(pd.read_csv, engine="pyarrow"),
    ),
    "parquet": (1_000_000, pd.DataFrame.to_parquet, pd.read_parquet),
    "xlsx": (
        20_000,
        partial(pd.DataFrame.to_excel, index=False),
        partial(pd.read_excel, engine="calamine"),
    ),
    "arff": (100_000, _write_arff, loadarff),
}


def reading_races() -> Iterator[Race]:
    with tempfile.TemporaryDirectory() as folder:
        for suffix, (large, write, read) in _FORMATS.items():
            for rows in 1000, large:
                path = Path(folder, f"table.{suffix}")
                write(labelled_frame(rows, 20, 4), path)
                peers = {"SciPy" if read is loadarff else "pandas": partial(read, path)}
                yield Race(f"{suffix}, {rows:,} rows", partial(read_dataset, path), peers)


def storage_races() -> Iterator[Race]:
    models = {
        "200 MLPs": csens.ClassSwitchingClassifier(csens.MLP(epochs=30), device="cpu"),
        "200 k-NN members": csens.ClassSwitchingClassifier(csens.KNN(), device="cpu"),
        "`AutoClassifier`": csens.AutoClassifier(),
    }
    with tempfile.TemporaryDirectory() as folder:
        ours, theirs = Path(folder, "model.safetensors"), Path(folder, "model.pickle")
        for name, model in models.items():
            model.fit(*synthetic(5000, 20, 4))
            yield Race(
                f"{name}: save",
                partial(model.save, ours),
                {"pickle": partial(_pickle, model, theirs)},
            )
            yield Race(
                f"{name}: load",
                partial(csens.load, ours),
                {"pickle": lambda: pickle.loads(theirs.read_bytes())},
            )


def _pickle(model: Any, path: Path) -> None:
    path.write_bytes(pickle.dumps(model))
