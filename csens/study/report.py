"""A run's folder."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from csens.data.files import write_table
from csens.study import board, figures
from csens.study.protocol import Result
from csens.study.summary import error_by_size

CURVES = "error_vs_size.csv"


def write_report(
    folder: Path, result: Result, summary: Mapping[str, Any], n_single_curves: int
) -> None:
    """Write the tables, figures and events of a result."""
    options, curves = summary["options"], error_by_size(result)
    how = "out of bag" if options["evaluate"] == "oob" else "cross-validated"
    title = f"{summary['dataset']}, {how}"
    write_table(curves, folder / CURVES)
    method = options["diversity"] + " with pre-emphasis" * options["emphasis"]
    line = {figures.line_label(options["p_hat"], method): curves}
    figures.draw_error_by_size(folder / "error_vs_size.png", title, {options["base"]: line})

    classes = [str(label) for label in result.model.classes]
    counts = result.scores.confusions[options["voting"]]
    table = pd.DataFrame(counts, columns=classes)
    table.insert(0, "true \\ predicted", classes, allow_duplicates=True)
    write_table(table, folder / "confusion_matrix.csv")
    title = f"{title}, {options['voting']} vote"
    figures.draw_confusion(folder / "confusion_matrix.png", title, counts, classes)

    members = result.model.ensemble.members
    board.write_events(folder / "tensorboard", summary, curves, members, n_single_curves)
