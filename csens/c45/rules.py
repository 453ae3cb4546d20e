"""Reading a tree as if-then rules."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from csens.c45.tree import Tree, likeliest
from csens.data.columns import Column
from csens.data.schema import Schema

# What a path says about a column: its code is above the first number and at most the second.
Interval = tuple[float, float]


@dataclass(frozen=True)
class Rule:
    """The path to a node and the class that it predicts. `str` writes it as one line.

    Attributes
    ----------
    conditions : tuple of str
    label : object
    weight : float
        The training rows that it covers. Rows with missing values count in part.
    errors : float
        How many of those belong to another class.

    Examples
    --------
    >>> from csens.c45 import Rule
    >>> print(Rule(("age > 60",), "ill", weight=12, errors=1))
    if age > 60 then ill (1 of 12 wrong)
    """

    conditions: tuple[str, ...]
    label: Any
    weight: float
    errors: float

    def __str__(self) -> str:
        premise = f"if {' and '.join(self.conditions)} then" if self.conditions else "always"
        weight, errors = _spell(self.weight, 2), _spell(self.errors, 2)
        return f"{premise} {self.label} ({errors} of {weight} wrong)"


def node_rules(tree: Tree, schema: Schema, classes: np.ndarray) -> dict[int, Rule]:
    """Return each node's rule, in depth-first order."""
    labels = classes.tolist()
    rules = {}
    pending: list[tuple[int, int, dict[int, Interval]]] = [(0, 0, {})]
    while pending:
        node, parent, path = pending.pop()
        class_weights = tree.class_weights[node]
        deciding = class_weights if class_weights.any() else tree.class_weights[parent]
        label = likeliest(deciding / deciding.sum())
        weight = float(class_weights.sum())
        conditions = tuple(_condition(schema.columns[i], *path[i]) for i in path)
        rules[node] = Rule(conditions, labels[label], weight, weight - float(class_weights[label]))

        i, threshold = int(tree.column[node]), float(tree.threshold[node])
        low, high = path.get(i, (-np.inf, np.inf))
        edges = range(-1, tree.n_branches[node]) if np.isnan(threshold) else (low, threshold, high)
        branches = range(tree.n_branches[node])
        for branch in reversed((branches and schema.columns[i].declared_order) or branches):
            interval = edges[branch], edges[branch + 1]
            pending.append((int(tree.first_child[node]) + branch, node, path | {i: interval}))
    return rules


def _condition(column: Column, low: float, high: float) -> str:
    if column.kind == "nominal":
        return f"{column.name} = {column.categories[int(high)]}"
    spell = _spell_date if column.kind == "date" else _spell
    if low == -np.inf:
        return f"{column.name} <= {spell(high)}"
    if high == np.inf:
        return f"{column.name} > {spell(low)}"
    return f"{spell(low)} < {column.name} <= {spell(high)}"


def _spell(number: float, decimals: int = 6) -> str:
    return np.format_float_positional(number, decimals, trim="-")


def _spell_date(days: float) -> str:
    return str(pd.Timestamp(round(days * 86_400), unit="s")).removesuffix(" 00:00:00")
