"""The tables and settings behind j48_answers.jsonl. After a change here, record it again:

python -m scripts.compare_j48 record weka.jar
"""

import numpy as np
import pandas as pd

from csens.data import bundled

NAMES = [*bundled.NAMES, *(f"mixed-{seed}" for seed in range(24))]
SETTINGS = {
    "-C 0.25 -M 2": {},
    "-C 0.05 -M 5": {"confidence": 0.05, "min_branch_weight": 5},
    "-U -M 1": {"confidence": None, "min_branch_weight": 1},
}


def mixed_table(seed):
    """Noisy classes from numbers and categories, with ties, gaps and unused categories."""
    # Unlike Generator, RandomState promises the same draws in every NumPy release.
    random = np.random.RandomState(seed)
    n_rows, n_classes = (60, 200, 600)[seed % 3], random.randint(2, 6)
    widths = [2, 3, 5, 9, n_rows // 4]
    missing_share = (0, 0.05, 0.2, 0.4)[seed % 4]
    evidence = random.normal(size=(n_rows, n_classes))
    columns = {}
    for decimals in range(seed % 5):
        values = random.normal(size=n_rows).round(decimals)
        evidence += np.outer(values, random.normal(size=n_classes))
        columns[f"number{decimals}"] = values
    for i, width in enumerate(widths):
        codes = random.randint(width, size=n_rows)
        evidence += random.normal(size=(width, n_classes))[codes]
        columns[f"category{i}"] = pd.Categorical(codes, categories=range(width + i % 2))
    table = pd.DataFrame(columns)
    table = table.mask(random.random_sample(table.shape) < missing_share)
    return table.assign(label=evidence.argmax(axis=1))


def split(name):
    """Training and test rows, each with the class in its last column."""
    if name in bundled.NAMES:
        table = pd.read_csv(bundled.path_of(name))
    else:
        table = mixed_table(int(name.removeprefix("mixed-")))
    held_out = np.arange(len(table)) % 4 == 0
    return table[~held_out], table[held_out]
