"""The model file: safetensors, with one JSON description in its metadata. See docs/python.md."""

import base64
import functools
import hashlib
import json
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy
import torch

from csens import __version__
from csens.c45 import C45Classifier
from csens.data.columns import Column
from csens.data.options import ReadOptions, as_read_options
from csens.data.schema import Schema
from csens.ensemble.learners import learner_for
from csens.ensemble.out_of_bag import OutOfBag
from csens.ensemble.voting import Ensemble
from csens.errors import InputError
from csens.files import replacing
from csens.members import scikit
from csens.members.contract import prefixed, under
from csens.members.recipes import RECIPES, Borrowed
from csens.model import Model

FORMAT_VERSION = 2
_VERSION_KEY = "csens_format"

_VOTE = "tilt", "member_weights", "sharpness"
_PLAIN_BASES = {kind.__name__: kind for kind in (*RECIPES.values(), C45Classifier)}

Arrays = dict[str, np.ndarray]


def write(path: Path, model: Model, params: dict[str, Any]) -> None:
    """Store a model and its estimator's parameters, whole or not at all."""
    tie_breaker = model.ensemble.tie_breaker
    groups = {
        "encoder": asdict(model.encoder),
        "members": model.ensemble.members.arrays(),
        "tie_breaker": tie_breaker.arrays() if tie_breaker else {},
        "vote": {name: getattr(model.ensemble, name) for name in _VOTE},
        "out_of_bag": vars(model.out_of_bag),
    }
    arrays = {
        name: np.ascontiguousarray(array)
        for group, contents in groups.items()
        for name, array in prefixed(group, contents).items()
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
        description = json.loads(metadata["description"])
        if int(metadata[_VERSION_KEY]) == 1:
            _migrate_from_format_1(description, arrays)
        return _rebuild(description, arrays)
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


def _migrate_from_format_1(description: dict[str, Any], arrays: Arrays) -> None:
    """Format 1 kept no notation, ranges or fences, and read two-digit years as 1969 to 2068."""
    schema = description["schema"]
    schema["inputs"] = [column["name"] for column in schema["columns"]]
    schema["options"], schema["notes"] = description["reading"], []
    for column in schema["columns"]:
        if column["kind"] == "date":
            column["usual"] = np.array(["1969-01-01", "2068-12-31"], "M8[D]").astype(float).tolist()
    if "encoder.mean" in arrays:
        arrays["encoder.fences"] = np.outer([-np.inf, np.inf], np.ones(len(arrays["encoder.mean"])))


def _describe(model: Model, params: dict[str, Any]) -> dict[str, Any]:
    return {
        "params": {name: _describe_param(name, value) for name, value in params.items()},
        "recipe": _describe_base(model.recipe),
        "flattening": model.ensemble.flattening,
        "schema": asdict(model.schema),
        "classes": {"values": model.classes.tolist(), "dtype": model.classes.dtype.str},
    }


def _describe_param(name: str, value: Any) -> Any:
    match value:
        case Mapping() | ReadOptions() if name == "read":
            return as_read_options(value).given()
        case Mapping():  # JSON would turn class_weight's classes into text if they were keys.
            return list(value.items())
        case torch.device():
            return str(value)
        case np.random.RandomState():
            return None
    return _describe_base(value) if name == "base" else value


def _rebuild(description: dict[str, Any], arrays: Arrays) -> tuple[Model, dict[str, Any]]:
    group = functools.partial(under, arrays=arrays)
    schema = description["schema"]
    columns = tuple(Column(**_with_tuples(column)) for column in schema["columns"])
    classes = np.array(description["classes"]["values"], description["classes"]["dtype"])
    recipe = _rebuild_base(description["recipe"])
    encoder = learner_for(recipe).ENCODER(**group("encoder"))
    restore = functools.partial(learner_for(recipe).restore, recipe, encoder.n_inputs, len(classes))
    members = restore(group("members"))
    tie_breaker = restore(group("tie_breaker")) if group("tie_breaker") else None
    model = Model(
        Schema(
            columns,
            schema["named"],
            tuple(schema["inputs"]),
            ReadOptions(**schema["options"]),
            tuple(schema["notes"]),
        ),
        classes,
        recipe,
        encoder,
        Ensemble(members, tie_breaker, description["flattening"], **group("vote")),
        OutOfBag(**group("out_of_bag")),
    )
    params = description["params"]
    if "base" in params:
        params["base"] = _rebuild_base(params["base"])
    if params.get("read") is not None:
        params["read"] = ReadOptions(**params["read"])
    if isinstance(params["class_weight"], list):
        params["class_weight"] = dict(params["class_weight"])
    return model, params


def _with_tuples(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: tuple(v) if isinstance(v, list) else v for name, v in fields.items()}


def _describe_base(base: Any) -> dict[str, Any] | None:
    if base is None:
        return None
    if type(base) in _PLAIN_BASES.values():
        return {
            "type": type(base).__name__,
            "options": {n: _describe_param(n, v) for n, v in base.get_params().items()},
        }
    if isinstance(base, Borrowed):
        return {"borrowed": _describe_base(base.estimator)}
    return {"skops": base64.b64encode(scikit.to_bytes(base)).decode()}


def _rebuild_base(description: dict[str, Any] | None) -> Any:
    match description:
        case {"type": name, "options": options}:
            return _PLAIN_BASES[name](**options)
        case {"borrowed": estimator}:
            return Borrowed(_rebuild_base(estimator))
        case {"skops": text}:
            return scikit.from_bytes(base64.b64decode(text))
    return None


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
