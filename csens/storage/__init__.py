"""The model file: safetensors, with a JSON description in its metadata. See docs/model-files.md."""

import hashlib
import json
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from csens import __version__
from csens._runtime.files import replacing
from csens.errors import InputError
from csens.learners.base import Arrays
from csens.storage import format_1, format_2
from csens.storage.format_2 import SavedModel

__all__ = ["FORMAT_VERSION", "SavedModel", "read", "write"]

FORMAT_VERSION = 2
_VERSION_KEY = "csens_format"


def write(path: Path, saved: SavedModel) -> None:
    """Store a model, whole or not at all."""
    content, arrays = format_2.dump(saved)
    arrays = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
    description = json.dumps(content, default=_plain)
    metadata = {
        _VERSION_KEY: str(FORMAT_VERSION),
        "csens_version": __version__,
        "description": description,
        "sha256": _checksum(description, arrays),
    }
    with replacing(path) as scratch:
        scratch.write_bytes(safetensors.numpy.save(arrays, metadata))


def read(path: Path) -> SavedModel:
    if not path.is_file():
        raise InputError(f"There is no model file {path}.")
    try:
        with safetensors.safe_open(path, framework="numpy") as file:
            metadata = file.metadata() or {}
            version = _checked_version(path, metadata)
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        if metadata["sha256"] != _checksum(metadata["description"], arrays):
            raise InputError(f"{path} is damaged: its contents do not match its checksum.")
        description = json.loads(metadata["description"])
        if version == 1:
            description, arrays = format_1.migrate(description, arrays)
        return format_2.load(description, arrays)
    except InputError:
        raise
    except (safetensors.SafetensorError, LookupError, TypeError, ValueError) as error:
        raise InputError(f"{path} is truncated, damaged or not a csens model ({error}).") from None


def _checked_version(path: Path, metadata: dict[str, str]) -> int:
    if _VERSION_KEY not in metadata:
        raise InputError(f"{path} is a safetensors file, but not a csens model.")
    if (version := int(metadata[_VERSION_KEY])) > FORMAT_VERSION:
        raise InputError(
            f"{path} has the newer format version {version}, and this csens reads up to "
            f"{FORMAT_VERSION}; upgrade csens."
        )
    return version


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
