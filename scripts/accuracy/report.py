"""The trials as Markdown tables."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy import stats

from scripts.accuracy.contenders import USUAL

_GROUPS = "set aside", "tuning"


def tables(trials: pd.DataFrame) -> Iterator[str]:
    wide = trials.pivot(index=["group", "rows", "set"], columns=["noise", "contender"])
    wide = wide.sort_index(axis=1)
    usual = [name for name in USUAL if name in set(trials["contender"])]
    groups = {name: wide.loc[[name]] for name in _GROUPS if name in wide.index} | {"all": wide}
    for name, own in groups.items():
        yield _summary(f"{name}, {len(own)} sets", own, usual)
    if (0, "realmlp") in wide["error"]:
        shared = wide[wide["error", 0, "realmlp"].notna()]
        yield _summary(f"{len(shared)} smaller sets", shared, [*usual, "realmlp"])
    if (0, "auto") in wide["error"]:
        gaps = wide["error", 0, "auto"] - wide["oob_error", 0, "auto"]
        yield f"auto's test error less its out-of-bag error: {gaps.mean():+.2f} ± {gaps.sem():.2f}"
        yield markdown("auto − peer", _margins(wide["error"], usual))
    for name in list(groups)[:-1]:
        yield _by_set(name, groups[name])


def _summary(title: str, wide: pd.DataFrame, names: list[str]) -> str:
    columns = {}
    for noise, errors in _errors(wide):
        errors, suffix = errors.reindex(columns=names), f", {noise:.0%} wrong" * bool(noise)
        columns[f"error{suffix}"] = marked(errors.mean(), 2)
        columns[f"rank{suffix}"] = marked(errors.rank(axis=1).mean(), 2)
    if 0 in wide["error"]:
        columns["log-loss"] = marked(wide["log_loss", 0][names].mean(), 3)
        columns["seconds per fit"] = marked(wide["seconds", 0][names].apply(stats.gmean), 2)
    return markdown(title, pd.DataFrame(columns))


def _margins(errors: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    """On the sets set aside: the mean difference, its standard error, and the wins and losses."""

    def margin(gaps: pd.Series) -> str:
        return f"{gaps.mean():+.1f} ± {gaps.sem():.1f}; {sum(gaps < 0)} won, {sum(gaps > 0)} lost"

    own = errors[errors.index.get_level_values("group") == _GROUPS[0]]
    return pd.DataFrame({
        f"{noise:.0%} wrong": {
            name: margin(own[noise, "auto"] - own[noise, name]) for name in names if name != "auto"
        }
        for noise in own.columns.unique("noise")
    })  # fmt: skip


def _by_set(title: str, wide: pd.DataFrame) -> str:
    parts = [pd.DataFrame({"rows": wide.index.get_level_values("rows")}, wide.index)]
    for noise, errors in _errors(wide):
        texts = errors.apply(marked, axis=1, digits=1)
        parts.append(texts.add_suffix(f" {noise:.0%}" * bool(noise)))
    return markdown(title, pd.concat(parts, axis=1).droplevel(["group", "rows"]))


def _errors(wide: pd.DataFrame) -> Iterator[tuple[float, pd.DataFrame]]:
    for noise in wide["error"].columns.unique("noise").sort_values():
        errors = wide["error", noise]
        yield noise, errors[[name for name in (*USUAL, "realmlp") if name in errors]]


def marked(values: pd.Series, digits: int) -> pd.Series:
    """As text, with the lowest in bold."""
    rounded = values.round(digits)
    text = rounded.map(lambda value: "" if np.isnan(value) else f"{value:.{digits}f}")
    return text.where(rounded != rounded.min(), "**" + text + "**")


def markdown(corner: str, table: pd.DataFrame) -> str:
    lines = [[corner, *table.columns], *(map(str, row) for row in table.itertuples())]
    header, *rows = (f"| {' | '.join(line)} |" for line in lines)
    return "\n".join([header, "|---|" + "--:|" * table.shape[1], *rows])
