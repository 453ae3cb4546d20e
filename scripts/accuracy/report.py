"""The trials on small sets as Markdown tables."""

import pandas as pd
from scipy import stats

from scripts.accuracy.contenders import CONTENDERS
from scripts.markdown import markdown, marked


def tables(trials: pd.DataFrame) -> dict[str, str]:
    wide = trials.pivot(index=["rows", "set"], columns=["noise", "contender"]).sort_index(axis=1)
    names = [name for name in CONTENDERS if name in set(trials["contender"])]
    errors = {noise: wide["error", noise][names] for noise in sorted(set(trials["noise"]))}

    summary = {f"Error{_suffix(noise)}": marked(own.mean(), 2) for noise, own in errors.items()}
    if 0 in errors:
        summary["Log-loss"] = marked(wide["log_loss", 0][names].mean(), 3)
        summary["Seconds per fit"] = marked(wide["seconds", 0][names].apply(stats.gmean), 2)
    margins = {
        f"Error{_suffix(noise)}": {name: _margin(own[names[0]] - own[name]) for name in names[1:]}
        for noise, own in errors.items()
    }
    by_set = [
        own.apply(marked, axis=1, digits=1).add_suffix(_suffix(noise))
        for noise, own in errors.items()
    ]
    return {
        "summary": markdown(f"{len(wide)} sets", pd.DataFrame(summary).T),
        "margins": markdown(f"{names[0]} less", pd.DataFrame(margins)),
        "sets": markdown("Set", pd.concat(by_set, axis=1).reset_index("rows")),
    }


def _suffix(noise: float) -> str:
    return f", {noise:.0%} wrong" * bool(noise)


def _margin(gaps: pd.Series) -> str:
    text = f"{gaps.mean():+.1f} ± {gaps.sem():.1f}; {sum(gaps < 0)} won, {sum(gaps > 0)} lost"
    return text.replace("-", "−")
