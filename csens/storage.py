"""The model file: safetensors, with one JSON description in its metadata. See docs/models.md."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from csens import __version__
from csens.data.encoding import Encoder
from csens.data.options import ReadOptions
from csens.data.schema import Column, Schema
from csens.ensemble.out_of_bag import OutOfBag
from csens.ensemble.voting import Ensemble
from csens.errors import InputError
from csens.files import replacing
from csens.members.learners import learner_for
from csens.members.recipes import RECIPES, Recipe
from csens.model import Model

FORMAT_VERSION = 1
_VERSION_KEY = "csens_format"

Arrays = dict[str, np.ndarray]


def write(path: Path, model: Model, params: dict[str, Any]) -> None:
    """Store a model and its estimator's parameters, whole or not at all."""
    groups = {
        "encoder": vars(model.encoder),
        "members": model.ensemble.members.arrays(),
        "tie_breaker": model.ensemble.tie_breaker.arrays(),
        "out_of_bag": vars(model.out_of_bag),
    }
    arrays = {
        f"{group}.{name}": np.ascontiguousarray(array)
        for group, contents in groups.items()
        for name, array in contents.items()
        if array is not None
    }
    description = json.dumps(_describe(model, params), default=_plain)
    metadata = {
        _VERSION_KEY: str(FORMAT_VERSION),
        "csens_version": __version__,
        "description": description,
        "sha256": _checksum(description, arrays),
    }
    with replacing(path) as scratch:
        scratch.write_bytes(safetensors.numpy.save(arrays, metadata))


def read(path: Path) -> tuple[Model, dict[str, Any]]:
    if not path.is_file():
        raise InputError(f"There is no model file {path}.")
    try:
        with safetensors.safe_open(path, framework="numpy") as file:
            metadata = file.metadata() or {}
            _check_version(path, metadata)
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        if metadata["sha256"] != _checksum(metadata["description"], arrays):
            raise InputError(f"{path} is damaged: its contents do not match its checksum.")
        return _rebuild(json.loads(metadata["description"]), arrays)
    except InputError:
        raise
    except (safetensors.SafetensorError, LookupError, TypeError, ValueError) as error:
        raise InputError(f"{path} is truncated, damaged or not a csens model ({error}).") from None


def _check_version(path: Path, metadata: dict[str, str]) -> None:
    if _VERSION_KEY not in metadata:
        raise InputError(f"{path} is a safetensors file, but not a csens model.")
    if (version := int(metadata[_VERSION_KEY])) > FORMAT_VERSION:
        raise InputError(
            f"{path} has the newer format version {version}, and this csens reads up to "
            f"{FORMAT_VERSION}; upgrade csens."
        )


def _describe(model: Model, params: dict[str, Any]) -> dict[str, Any]:
    weights, seed = params["class_weight"], params["random_state"]
    return {
        "params": params
        | {
            "base": params["base"] and _describe_recipe(params["base"]),
            # JSON would turn the classes into text if they were keys.
            "class_weight": list(weights.items()) if isinstance(weights, Mapping) else weights,
            "device": params["device"]
            if isinstance(params["device"], int)
            else str(params["device"]),
            "random_state": None if isinstance(seed, np.random.RandomState) else seed,
        },
        "recipe": _describe_recipe(model.recipe),
        "p_hat": model.ensemble.p_hat,
        "schema": asdict(model.schema),
        "classes": {"values": model.classes.tolist(), "dtype": model.classes.dtype.str},
        "reading": asdict(model.reading),
    }


def _rebuild(description: dict[str, Any], arrays: Arrays) -> tuple[Model, dict[str, Any]]:
    def group(prefix: str) -> Arrays:
        names = (name for name in arrays if name.startswith(f"{prefix}."))
        return {name.partition(".")[2]: arrays[name] for name in names}

    columns = tuple(
        Column(column["name"], column["kind"], tuple(column["categories"]))
        for column in description["schema"]["columns"]
    )
    classes = np.array(description["classes"]["values"], description["classes"]["dtype"])
    recipe, encoder = _rebuild_recipe(description["recipe"]), Encoder(**group("encoder"))
    members, tie_breaker = (
        learner_for(recipe).restore(recipe, encoder.n_inputs, len(classes), group(name))
        for name in ("members", "tie_breaker")
    )
    model = Model(
        Schema(columns, description["schema"]["named"]),
        classes,
        recipe,
        encoder,
        Ensemble(members, tie_breaker, description["p_hat"]),
        OutOfBag(**group("out_of_bag")),
        ReadOptions(**description["reading"]),
    )
    params = description["params"]
    params["base"] = params["base"] and _rebuild_recipe(params["base"])
    if isinstance(params["class_weight"], list):
        params["class_weight"] = dict(params["class_weight"])
    return model, params


def _describe_recipe(recipe: Recipe) -> dict[str, Any]:
    return {"name": recipe.name, "options": asdict(recipe)}


def _rebuild_recipe(description: dict[str, Any]) -> Recipe:
    return RECIPES[description["name"]](**description["options"])


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    raise InputError(f"A model file holds text, numbers and booleans, and cannot hold {value!r}.")


def _checksum(description: str, arrays: Arrays) -> str:
    digest = hashlib.sha256(description.encode())
    for name, array in sorted(arrays.items()):
        digest.update(f"{name}{array.dtype.name}{array.shape}".encode())
        digest.update(array.data)
    return digest.hexdigest()
