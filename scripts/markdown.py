"""Tables as Markdown."""

import numpy as np
import pandas as pd


def markdown(corner: str, table: pd.DataFrame) -> str:
    lines = [[corner, *table.columns], *table.itertuples()]
    header, *rows = (f"| {' | '.join(map(str, line))} |" for line in lines)
    return "\n".join([header, "|---|" + "--:|" * table.shape[1], *rows])


def marked(values: pd.Series, digits: int) -> pd.Series:
    """As text, with the lowest in bold."""
    rounded = values.round(digits)
    text = rounded.map(lambda value: "" if np.isnan(value) else f"{value:.{digits}f}")
    return text.where(rounded != rounded.min(), "**" + text + "**")
