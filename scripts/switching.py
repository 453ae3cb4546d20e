"""The study of docs/results/switching.md: when does switching pay?

With --sets, it runs the sweeps and stores their errors. Then it prints the page's tables and draws
its figure from the stored errors.
"""

import argparse
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from csens.report.figures import saved_figure
from csens.report.sweep_figures import band
from csens.study.comparison import MeanEstimate, estimate_mean
from scripts.markdown import markdown
from scripts.thesis.tables import in_points

DOCS = Path(__file__).parents[1] / "docs"
MEMBERS = {
    "Early-stopped networks": "base.hidden=15 base.epochs=300",
    "Fully trained networks": (
        "base.hidden=32 base.epochs=150 base.optimizer=adam base.learning_rate=0.04"
        " base.loss=cross_entropy base.early_stopping=false"
    ),
    "Unpruned trees": "base=c45 base.confidence=null base.min_branch_weight=1",
}
STOPPED, FITTED, TREES = MEMBERS
_NOISE = "dataset=sets label_noise=0,0.1,0.2,0.4"
_SWITCHING, _BAGGING = f"{_NOISE} p_hat=0,0.2,0.4,0.6", f"{_NOISE} p_hat=0 diversity=bagging"
SWEEPS = {
    "stopped": (STOPPED, f"{_SWITCHING} n_estimators=50"),
    "fitted": (FITTED, f"{_SWITCHING} n_estimators=50"),
    "trees": (TREES, f"{_SWITCHING} n_estimators=100"),
    "stopped-bagging": (STOPPED, f"{_BAGGING} n_estimators=50"),
    "fitted-bagging": (FITTED, f"{_BAGGING} n_estimators=50"),
    "trees-bagging": (TREES, f"{_BAGGING} n_estimators=100"),
    "fitted-size": (FITTED, "dataset=third p_hat=0,0.4,0.8 n_estimators=1000"),
    "trees-size": (TREES, "dataset=third p_hat=0.2,0.4,0.6,0.8 n_estimators=1000"),
}
SIZES = (10, 25, 50, 100, 250, 1000)
BAGGING = "bagging"
_LEVELS = ["sweep", "label_noise", "members", "dataset"]


def main() -> None:
    parser = argparse.ArgumentParser("python -m scripts.switching", None, __doc__)
    parser.add_argument("--sets", type=Path, help="a folder that scripts.corpus wrote")
    parser.add_argument("--output", type=Path, default=Path("outputs/switching"))
    parser.add_argument("--errors", type=Path, default=DOCS / "results/data/switching.csv")
    parser.add_argument("--figure", type=Path, default=DOCS / "figures/switching.png")
    options = parser.parse_args()
    if options.sets:
        run_sweeps(options.sets, options.output)
        gather(options.output).to_csv(options.errors, float_format="%.5g")
    errors = read_errors(options.errors)
    draw(options.figure, errors)
    print(*tables(errors).values(), sep="\n\n")


def read_errors(path: Path) -> pd.DataFrame:
    return pd.read_csv(path, index_col=_LEVELS)


def run_sweeps(sets: Path, folder: Path) -> None:
    files = sorted(sets.glob("*.parquet"), key=lambda path: (pd.read_parquet(path).size, path))
    # Ensembles of 1,000 run only on the smallest third.
    for name, own in [("sets", files), ("third", files[: max(1, len(files) // 3)])]:
        (folder / name).mkdir(parents=True, exist_ok=True)
        for path in own:
            shutil.copy2(path, folder / name)
    for name, (member, design) in SWEEPS.items():
        options = f"train -m outputs=scores hydra.sweep.dir={name} {design} {MEMBERS[member]}"
        print("csens", options, flush=True)
        subprocess.run([sys.executable, "-m", "csens", *options.split()], cwd=folder, check=True)


def gather(folder: Path) -> pd.DataFrame:
    """The soft vote's errors, with a column for each p̂ and one for bagging."""
    rows = []
    for name in SWEEPS:
        for job in pd.read_csv(folder / name / "sweep.csv").to_dict("records"):
            curve = pd.read_csv(folder / name / job["folder"] / "error_vs_size.csv", index_col=0)
            rows += [
                {
                    "sweep": name.removesuffix(f"-{BAGGING}"),
                    "label_noise": job.get("label_noise", 0),
                    "members": size,
                    "dataset": Path(job["dataset"]).stem,
                    "setting": BAGGING if name.endswith(BAGGING) else f"{job['p_hat']:g}",
                    "error": curve["soft_error"][size],
                }
                for size in (SIZES if name.endswith("size") else curve.index[-1:])
            ]
    return pd.DataFrame(rows).pivot(index=_LEVELS, columns="setting", values="error")


def tables(errors: pd.DataFrame) -> dict[str, str]:
    rows = {}
    for member, by_noise in _by_noise(errors):
        for noise, own in by_noise.items():
            rows[f"{member}, {noise:.0%}"] = {
                "No switching": f"{100 * own['0'].mean():.1f}",
                **{
                    setting.title() if setting == BAGGING else f"p̂ {setting}": in_points(
                        _change(own, setting)
                    )
                    for setting in own.columns.drop("0")
                },
            }
    by_labels = markdown("Members, wrong labels", pd.DataFrame(rows).T)

    means = errors.groupby(["sweep", "members"]).mean()
    by_size = markdown(
        "Members",
        pd.DataFrame(
            {
                f"{size:,}": {
                    f"{member}, p̂ {p_hat}": f"{100 * error:.1f}"
                    for name, (member, _) in SWEEPS.items()
                    if name.endswith("size")
                    for p_hat, error in means.loc[name].loc[size].dropna().items()
                }
                for size in SIZES
            }
        ),
    )
    return {"noise": by_labels, "size": by_size}


def draw(path: Path, errors: pd.DataFrame) -> None:
    with saved_figure(path, 10, 4.4) as figure:
        panels = figure.subplots(1, len(MEMBERS), sharey=True)
        for axes, (member, by_noise) in zip(panels, _by_noise(errors), strict=True):
            for i, own in enumerate(by_noise.values()):
                p_hats = own.columns.drop(BAGGING)
                band(axes, list(map(float, p_hats)), [_change(own, p) for p in p_hats], f"C{i}")
                mean, margin, _ = _change(own, BAGGING)
                axes.errorbar(0.74 + 0.04 * i, mean, margin, color=f"C{i}", marker="s", ms=4)
            keys = axes.lines[::2], [f"{noise:.0%} wrong labels" for noise in by_noise]
            axes.axhline(0, color="black", linewidth=0.8)
            axes.set_xticks([*map(float, p_hats), 0.8], [*p_hats, BAGGING])
            axes.set(title=member, xlabel="p̂")
        panels[0].set_ylabel("Change in test error; lower is better")
        panels[0].legend(*keys, loc="lower left")
        title = f"What switching changes on {len(own)} data sets, with 95% intervals"
        figure.suptitle(title, fontweight="bold")


def _by_noise(errors: pd.DataFrame) -> Iterator[tuple[str, dict[float, pd.DataFrame]]]:
    """For each member type and share of wrong labels, errors [data sets, settings]."""
    for name in "stopped", "fitted", "trees":
        own = errors.xs(name).dropna(axis="columns", how="all")
        yield SWEEPS[name][0], {noise: own.xs(noise) for noise in own.index.unique("label_noise")}


def _change(errors: pd.DataFrame, setting: str) -> MeanEstimate:
    return estimate_mean(errors[setting] - errors["0"])


if __name__ == "__main__":
    main()
