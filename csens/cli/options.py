"""Each command's options: their defaults, given to Hydra, and their checks."""

import itertools
from collections.abc import Mapping
from dataclasses import MISSING, dataclass, fields
from typing import Any, Self

from hydra.core.config_store import ConfigStore
from omegaconf import DictConfig, OmegaConf

from csens import settings
from csens.cli.arguments import unknown_option
from csens.data import bundled
from csens.data.options import ReadOptions
from csens.errors import InputError
from csens.members.recipes import RECIPES, Recipe
from csens.rules import NONE, TEXT, Rule, check_options, one_of, option, whole
from csens.study.design import Design

MODEL = "model.safetensors"
SUSPECTS = "suspect_labels.csv"

DATASET = Rule(bundled.names_data, f"a file or one of {', '.join(bundled.NAMES)}")
TARGET = TEXT | whole(1) | NONE
PATH = Rule(TEXT.accepts, "a file's path")
_SINGLES = whole(0) | one_of("all")


@dataclass(frozen=True)
class Hardware:
    backend: str = option("auto", settings.RULES["backend"])
    device: str | int = option(
        "auto", Rule((TEXT | whole(0)).accepts, "auto, cpu, cuda, cuda:1, …")
    )
    n_jobs: int | None = option(None, settings.RULES["n_jobs"])

    def __post_init__(self) -> None:
        check_options(self)


def defaults(kind: type) -> dict[str, Any]:
    return {field.name: field.default for field in fields(kind) if field.default is not MISSING}


TRAIN_DEFAULTS = {
    "dataset": None,
    "target": None,
    **defaults(Design),
    **defaults(Hardware),
    "tensorboard": {"members": 3},
    "read": defaults(ReadOptions),
}
PREDICT_DEFAULTS = {
    "model": None,
    "data": None,
    "output": "predictions.csv",
    **defaults(Hardware),
    "read": defaults(ReadOptions),
}
TRAIN_OPTIONS = TRAIN_DEFAULTS | {
    "base": {name: None for recipe in RECIPES.values() for name in defaults(recipe)}
}


def register_defaults() -> None:
    store = ConfigStore.instance()
    store.store("train_defaults", TRAIN_DEFAULTS)
    store.store("predict_defaults", PREDICT_DEFAULTS)
    for name, recipe in RECIPES.items():
        store.store(f"{name}_defaults", {"name": name, **defaults(recipe)}, group="base")


@dataclass(frozen=True)
class TrainOptions:
    dataset: str
    target: str | None
    design: Design
    hardware: Hardware
    read: ReadOptions
    single_curves: int  # How many members get their own curves in TensorBoard.

    @classmethod
    def parse(cls, config: DictConfig, in_sweep: bool = False) -> Self:
        given = plain(config, TRAIN_OPTIONS)
        DATASET.check("dataset", given["dataset"])
        TARGET.check("target", given["target"])
        design = Design(_candidates(given["base"], in_sweep), **pick(given, Design))
        hardware = Hardware(**pick(given, Hardware))
        if design.is_auto and (
            hardware.device not in ("auto", "cpu") or hardware.backend not in ("auto", "numba")
        ):
            raise InputError("base=auto runs on the CPU; leave device and backend out.")
        singles = given["tensorboard"]["members"]
        _SINGLES.check("tensorboard.members", singles)
        return cls(
            given["dataset"],
            given["target"],
            design,
            hardware,
            ReadOptions(**given["read"]),
            design.n_estimators if singles == "all" else singles,
        )

    def as_options(self) -> dict[str, Any]:
        """Flat, and named as on the command line."""
        reading = {f"read.{name}": value for name, value in self.read.given().items()}
        return {
            "dataset": self.dataset,
            "target": self.target,
            **self.design.as_options(),
            "backend": self.hardware.backend,
            "device": str(self.hardware.device),
            **reading,
        }


@dataclass(frozen=True)
class PredictOptions:
    hardware: Hardware
    read: ReadOptions
    model: str = option(None, PATH)
    data: str = option(None, PATH)
    output: str = option(None, PATH)

    @classmethod
    def parse(cls, config: DictConfig) -> Self:
        given = plain(config, PREDICT_DEFAULTS)
        hardware = Hardware(**pick(given, Hardware))
        options = cls(hardware, ReadOptions(**given["read"]), **pick(given, cls))
        check_options(options)
        return options


def plain(config: DictConfig, known: Mapping[str, Any]) -> dict[str, Any]:
    """Hydra lets `+name=value` add any option, which would then be silently ignored."""
    given: Any = OmegaConf.to_container(config, resolve=True)
    for name, value in given.items():
        if name not in known:
            raise InputError(unknown_option(name, known))
        if isinstance(known[name], Mapping):
            if not isinstance(value, Mapping):
                example = f"{name}.{next(iter(known[name]))}"
                raise InputError(f"{name} is a group of options, such as {example}; got {value!r}.")
            for leaf in value.keys() - known[name].keys() - {"name"}:
                raise InputError(unknown_option(f"{name}.{leaf}", known))
    return given


def pick(given: Mapping[str, Any], kind: type) -> dict[str, Any]:
    return {name: given[name] for name in defaults(kind)}


def _candidates(base: dict[str, Any], in_sweep: bool) -> tuple[Recipe, ...]:
    """Every combination of the options that were given as lists."""
    one_of(*RECIPES).check("base", base["name"])
    recipe = RECIPES[base.pop("name")]
    if in_sweep:  # Over member types, each takes the options that are its own.
        base = {name: value for name, value in base.items() if name in defaults(recipe)}
    grid = {name: value if isinstance(value, list) else [value] for name, value in base.items()}
    for name, values in grid.items():
        if name not in defaults(recipe):
            raise InputError(unknown_option(f"base.{name}", TRAIN_OPTIONS))
        if not values:
            raise InputError(f"base.{name} is an empty list; give it at least one value.")
    combinations = itertools.product(*grid.values())
    return tuple(recipe(**dict(zip(grid, values, strict=True))) for values in combinations)
