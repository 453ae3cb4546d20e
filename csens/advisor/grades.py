"""Grades A to E: the fifth of a classifier's own past accuracies that an accuracy falls in."""

import numpy as np

MEANINGS = {
    "A": "not applicable, very low accuracy",
    "B": "low accuracy",
    "C": "medium accuracy",
    "D": "high accuracy",
    "E": "very high accuracy",
}
GRADES = np.array(list(MEANINGS))


class Scale:
    """One classifier's grades."""

    def __init__(self, past_accuracies: np.ndarray) -> None:
        self.edges = np.percentile(past_accuracies, [20, 40, 60, 80])

    def grade(self, accuracies: np.ndarray) -> np.ndarray:
        return GRADES[np.searchsorted(self.edges, accuracies, side="right")]

    def rule(self, grade: str) -> str:
        place = list(MEANINGS).index(grade)
        lower = f"{self.edges[place - 1]:.1%} <= " if place > 0 else ""
        upper = f" < {self.edges[place]:.1%}" if place < len(self.edges) else ""
        return f"if {lower}estimated accuracy{upper} then {grade}"
