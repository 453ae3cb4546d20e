"""`try_recipes` for member types whose recipes share no work."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from csens.members.contract import Query, Task
from csens.runtime import Runtime
from csens.threads import blocks


def try_one_by_one(
    fit: Callable[[Sequence[Task], Runtime], Sequence[Any]],
    recipes: Sequence[Any],
    tasks: Sequence[Task],
    tests: Sequence[Query],
    runtime: Runtime,
) -> list[Tensor]:
    fitted = fit([replace(task, recipe=recipe) for task in tasks for recipe in recipes], runtime)
    return [
        torch.cat([member.outputs(test, runtime).labels for member in fitted[own]])
        for own, test in zip(blocks(len(fitted), len(recipes)), tests, strict=True)
    ]
