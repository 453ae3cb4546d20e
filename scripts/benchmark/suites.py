"""The benchmark's suites, and their timings as tables."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import pandas as pd
from scipy import stats

from scripts.benchmark import (
    analysis,
    classifiers,
    commands,
    files,
    growth,
    knn,
    mlp,
    predicting,
    serving,
    shapes,
)
from scripts.benchmark.stopwatch import OURS, Race
from scripts.markdown import markdown


class Suite(NamedTuple):
    title: str
    races: Callable[..., Iterator[Race]]
    ratio: str = "Lead"
    """What to call the quickest other time over that of csens."""
    takes_device: bool = False


SUITES = {
    "mlp": Suite("Training 200 networks", mlp.races, takes_device=True),
    "ceiling": Suite("Training", mlp.ceiling_races, "Share of their speed", takes_device=True),
    "shapes": Suite("Training", shapes.races, takes_device=True),
    "predict": Suite("Predicting", predicting.races, takes_device=True),
    "knn": Suite("k-NN", knn.races, takes_device=True),
    "auto": Suite("`AutoClassifier`", classifiers.auto_races),
    "members": Suite("Fitting", classifiers.member_races),
    "splits": Suite("Fitting", classifiers.split_races),
    "analysis": Suite("Call", analysis.races),
    "growth": Suite("50 features, 5 classes", growth.races, "Factor"),
    "reading": Suite("Reading 20 features", files.reading_races),
    "storage": Suite("Fitted on 5,000 × 20", files.storage_races),
    "serving": Suite("Fitted on 20,000 × 20", serving.races),
    "commands": Suite("`csens …`", commands.races, "Factor"),
}


def table(name: str, timings: pd.DataFrame) -> str:
    suite, rows, ratios = SUITES[name], {}, []
    for case, own in timings.groupby("case", sort=False):
        seconds = own.set_index("contender")["seconds"]
        others = seconds.drop(OURS)
        ratios.append(others.min() / seconds[OURS])
        rows[case] = {
            OURS: _duration(seconds[OURS]),
            "Beside": ", ".join(f"{other} {_duration(time)}" for other, time in others.items()),
            suite.ratio: _factor(ratios[-1]) if len(others) else "",
        }
    if name == "mlp":
        rows["Geometric mean"] = {suite.ratio: _factor(stats.gmean(ratios))}
    return markdown(suite.title, pd.DataFrame(rows).T.fillna(""))


def _duration(seconds: float) -> str:
    return f"{1000 * seconds:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s"


def _factor(ratio: float) -> str:
    return f"{ratio:.{1 + (ratio < 1)}f}×"
