"""AutoClassifier against CatBoost and others, on a folder of Parquet tables."""

import argparse
import itertools
import time
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.model_selection import StratifiedKFold

from csens.data.files import write_table
from scripts.accuracy.contenders import CONTENDERS
from scripts.accuracy.trial import set_aside
from scripts.markdown import markdown, marked

REFERENCE = "catboost"
PUBLISHED = "TABARENA.csv"
"""Optional: other methods' errors, a row for each table."""

_CUT = 20_000


def run_trial(table: pd.DataFrame, contender: str, most_rows: int) -> dict[str, Any]:
    """The first of three folds. The error is 1 − AUC for two classes, and else the log-loss."""
    X, y = table.iloc[:, :-1], pd.factorize(table.iloc[:, -1], sort=True)[0]
    train, test = next(StratifiedKFold(3, shuffle=True, random_state=0).split(X, y))
    if len(train) > most_rows:
        train = np.sort(np.random.default_rng(0).choice(train, most_rows, replace=False))
    model = CONTENDERS[contender](True)
    with warnings.catch_warnings(action="ignore"):
        start = time.perf_counter()
        model.fit(X.iloc[train], y[train])
        fitted = time.perf_counter()
        proba = model.predict_proba(X.iloc[test])
        seconds = {"seconds": fitted - start, "predicting": time.perf_counter() - fitted}
        error = log_loss(y[test], proba) if y.max() > 1 else 1 - roc_auc_score(y[test], proba[:, 1])
    return {"rows": len(train), "contender": contender, "error": error, **seconds}


def reports(trials: pd.DataFrame, published: Path) -> dict[str, str]:
    wide = trials.pivot(index=["group", "rows", "table"], columns="contender").sort_index()
    sizes = wide.index.to_frame()["rows"]
    cut = wide[sizes == sizes.groupby("table").transform("min")]
    whole = wide[sizes == sizes.groupby("table").transform("max")]
    tables = {}
    for key, title, own in ("cut", f"At most {_CUT:,} rows", cut), ("whole", "All rows", whole):
        groups = {"all": own} | dict(list(own.groupby("group")))
        tables[key] = markdown(title, pd.DataFrame({
            f"{contender}, {name}": _summary(part, contender)
            for contender in own["error"].columns.drop(REFERENCE, errors="ignore")
            for name, part in groups.items()
        }).T)  # fmt: skip
    errors = wide["error"].apply(marked, axis=1, digits=4)
    seconds = wide["seconds"].map("{:.1f}".format, na_action="ignore").fillna("").add_suffix(", s")
    table = pd.concat([errors, seconds], axis=1).reset_index(["group", "rows"])
    tables["tables"] = markdown("Table", table)
    if published.exists():
        ratios = _beside_published(whole["error"], published)
        tables["published"] = markdown("Error over default CatBoost's", ratios)
    return tables


def _summary(wide: pd.DataFrame, contender: str) -> dict[str, str]:
    errors, times = (
        (wide[name][contender] / wide[name][REFERENCE]).dropna() for name in ("error", "seconds")
    )
    return {
        "tables": str(len(errors)),
        "error over CatBoost's": f"{stats.gmean(errors):.3f}",
        "median": f"{errors.median():.3f}",
        "won": str(sum(errors < 1)),
        "time over CatBoost's": f"{stats.gmean(times):.2f}",
        "worst": f"{times.max():.2f}",
    }


def _beside_published(errors: pd.DataFrame, path: Path) -> pd.DataFrame:
    """Their splits are not ours, so each error is a ratio to CatBoost's on its own split."""
    ours, theirs = errors.droplevel(["group", "rows"]), pd.read_csv(path, index_col=0)
    ratios = (
        theirs.div(theirs["CAT (default)"], axis=0)
        .join(ours[["auto", "lightgbm"]].div(ours[REFERENCE], axis=0).add_suffix(", our split"))
        .dropna()
    )
    summary = pd.DataFrame({
        f"geometric mean, {len(ratios)} tables": ratios.apply(stats.gmean),
        "median": ratios.median(),
    })  # fmt: skip
    return summary.sort_values("median").map("{:.3f}".format)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m scripts.accuracy.large", description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("results", type=Path, help="a CSV file; trials already in it are kept")
    parser.add_argument(
        "--contenders", nargs="*", choices=CONTENDERS, default=["auto", REFERENCE, "lightgbm"]
    )
    parser.add_argument("--all-rows", action="store_true", help=f"train on more than {_CUT:,}")
    parser.add_argument("--skip", nargs="*", default=[], help="tables, or a group: aside, tuning")
    options = parser.parse_args()

    tables = {path.stem: pd.read_parquet(path) for path in options.folder.glob("*.parquet")}
    aside = set_aside({name: len(table) for name, table in tables.items()})
    trials = pd.read_csv(options.results).to_dict("records") if options.results.exists() else []
    done = {(trial["table"], trial["rows"] > _CUT, trial["contender"]) for trial in trials}
    smallest_first = sorted(tables, key=lambda name: len(tables[name]))
    for contender in options.contenders:  # Loading libraries and kernels is no part of a fit.
        run_trial(tables[smallest_first[0]].iloc[:, -3:], contender, _CUT)
    for name, contender in itertools.product(smallest_first, options.contenders):
        group = "aside" if name in aside else "tuning"
        is_uncut = options.all_rows and len(tables[name]) * 2 // 3 > _CUT
        if (name, is_uncut, contender) in done or {name, group} & set(options.skip):
            continue
        trial = run_trial(tables[name], contender, len(tables[name]) if is_uncut else _CUT)
        print(f"{name:36}{contender:14}{trial['error']:.4f}{trial['seconds']:8.1f} s", flush=True)
        trials.append({"table": name, "group": group, **trial})
        write_table(pd.DataFrame(trials).round(6), options.results)
    print(*reports(pd.read_csv(options.results), options.folder / PUBLISHED).values(), sep="\n\n")


if __name__ == "__main__":
    main()
