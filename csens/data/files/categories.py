"""Reading categories, and merging the spellings that are slips."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence

import pandas as pd

from csens.data.files.cells import Cells
from csens.data.files.spelling import folded, tidy
from csens.data.files.wording import counted, listed, quoted

BOOLEANS = ("False", "True")

_WHOLE_NUMBER = re.compile(r"-?(0|[1-9]\d*)([.,]00?)?", re.ASCII)
_DECIMAL = re.compile(r"-?\d+[.,]\d+")
_STRAY_SHARE = 0.1


def read_categories(cells: Cells, merge: bool | None, notes: list[str]) -> pd.Categorical:
    names = _names(cells)
    counts: Counter[str] = Counter()
    for name, count in zip(names, cells.counts.tolist(), strict=True):
        counts[name] += count
    merged, kept_apart = {}, []
    for usual, *others in _grouped((name for name, _ in counts.most_common()), folded).values():
        for other in others:
            is_rare = counts[other] <= max(1, _STRAY_SHARE * counts[usual]) < counts[usual]
            if merge or (merge is None and is_rare):
                merged[other] = usual
            elif merge is None:
                kept_apart.append(f"{quoted(other)} from {quoted(usual)}")
    _note_merges(cells, merged, notes)
    if kept_apart:
        notes.append(
            f"In {cells.name!r}, kept {', '.join(kept_apart[:3])} apart, as neither is rare; "
            "read.merge_spellings=true merges such pairs."
        )
    return _categorical(cells, [merged.get(name, name) for name in names])


def match_categories(
    cells: Cells, known: Sequence[str], merge: bool | None, notes: list[str]
) -> pd.Categorical:
    """Spell a column's values as a model's `known` categories, where only one can be meant."""
    exact = set(known)
    equal = _grouped(known, _by_value)
    alike = _grouped(known, folded) if merge is not False else {}
    names, merged = [], {}
    for text, name in zip(cells.spellings.to_pylist(), _names(cells), strict=True):
        match = next((spelling for spelling in (text, name) if spelling in exact), None)
        if match is None and len(candidates := equal.get(_by_value(name), [])) == 1:
            match = candidates[0]
        if match is None and len(candidates := alike.get(folded(name), [])) == 1:
            match = merged[name] = candidates[0]
        names.append(match or name)
    _note_merges(cells, merged, notes)
    if unseen := [name for name in dict.fromkeys(names) if name and name not in exact]:
        values = counted(len(unseen), "value")
        notes.append(f"{cells.name!r} has {values} not seen in training: {listed(unseen)}.")
    return _categorical(cells, names)


def _names(cells: Cells) -> list[str]:
    """Spell booleans and whole numbers one way, since each program writes them in its own."""
    names = list(map(tidy, cells.spellings.to_pylist()))
    if all(name.capitalize() in BOOLEANS for name in names):
        return [name.capitalize() for name in names]
    return list(map(_by_value, names)) if all(map(_WHOLE_NUMBER.fullmatch, names)) else names


def _by_value(name: str) -> str:
    """Spell 2.50 as 2.5 and 4,0 as 4."""
    if _DECIMAL.fullmatch(name):
        return name.replace(",", ".").rstrip("0").removesuffix(".")
    return tidy(name)


def _grouped(names: Iterable[str], key: Callable[[str], str]) -> dict[str, list[str]]:
    groups = defaultdict(list)
    for name in names:
        groups[key(name)].append(name)
    return groups


def _note_merges(cells: Cells, merged: dict[str, str], notes: list[str]) -> None:
    if merged:
        notes.append(
            f"In {cells.name!r}, read {listed(list(merged))} as {listed(list(merged.values()))}; "
            "read.merge_spellings=false keeps spellings apart."
        )


def _categorical(cells: Cells, names: list[str]) -> pd.Categorical:
    categories = pd.Index(sorted(set(names) - {""}), dtype=str)
    return pd.Categorical.from_codes(cells.spread(categories.get_indexer(names), -1), categories)
