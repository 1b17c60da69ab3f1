"""Saves dataclasses as JSON, with their arrays in safetensors. Loading runs no code, and checks every field."""

import hashlib
import json
import math
from dataclasses import asdict
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from pydantic import ConfigDict, TypeAdapter
from safetensors import SafetensorError
from safetensors.numpy import load, save

from flowtwin.arrays import Array
from flowtwin.errors import InputError

Value = TypeVar("Value")
ARRAY = "$array"


def file_names(name: str) -> tuple[str, str]:
    return f"{name}.json", f"{name}.safetensors"


def write(value: object, folder: Path, name: str, version: int) -> None:
    """The JSON file comes last, and holds the digest of the arrays, so a pair that is cut short or mixed is known."""
    arrays: dict[str, Array] = {}
    content = _without_arrays(_adapter(type(value)).dump_python((value,))[0], arrays, name)
    json_name, arrays_name = file_names(name)
    packed = save(arrays)
    (folder / arrays_name).write_bytes(packed)
    document = {"format": version, "arrays_sha256": hashlib.sha256(packed).hexdigest(), name: content}
    (folder / json_name).write_text(json.dumps(document, indent=1, allow_nan=False), encoding="utf-8")


def read(kind: type[Value], folder: Path, name: str, version: int, remedy: str) -> Value:
    """`remedy` tells the user how to make the files again."""
    json_name, arrays_name = file_names(name)
    if not (folder / json_name).is_file():
        raise InputError(f"{folder}: no {name} is here (there is no {json_name}). {remedy}")
    try:
        document = json.loads((folder / json_name).read_text(encoding="utf-8-sig"))
        if document["format"] != version:
            raise InputError(
                f"{folder}: this {name} has format {document['format']}, and this flowtwin reads format {version}. "
                "Upgrade flowtwin."
            )
        packed = (folder / arrays_name).read_bytes()
        if hashlib.sha256(packed).hexdigest() != document["arrays_sha256"]:
            raise ValueError(f"{arrays_name} is not the file that was saved with {json_name}")
        return _adapter(kind).validate_python((_with_arrays(document[name], load(packed)),))[0]
    except InputError:
        raise
    except (OSError, ValueError, KeyError, TypeError, SafetensorError) as error:
        cause = " ".join(str(error).split())[:200]
        raise InputError(f"{folder}: the {name} is damaged ({cause}). Copy the whole folder again. {remedy}") from error


def digest(value: object) -> str:
    """Equal for dataclasses that would be saved alike, whatever they have cached and whichever parts they share."""
    arrays: dict[str, Array] = {}
    content = _without_arrays(asdict(value), arrays, "")  # type: ignore[call-overload]
    return hashlib.sha256(json.dumps(content, default=repr).encode() + save(arrays)).hexdigest()


def _adapter(kind: type) -> TypeAdapter[Any]:
    # Inside a tuple, because an adapter of a dataclass itself takes no configuration.
    return TypeAdapter(tuple[kind], config=ConfigDict(arbitrary_types_allowed=True))  # type: ignore[valid-type]


def _without_arrays(value: Any, arrays: dict[str, Array], path: str) -> Any:
    if isinstance(value, np.ndarray):
        key = f"{len(arrays)}:{path}"
        arrays[key] = np.ascontiguousarray(value)
        return {ARRAY: key}
    if isinstance(value, dict):
        return {key: _without_arrays(item, arrays, f"{path}.{key}") for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_without_arrays(item, arrays, path) for item in value]
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value


def _with_arrays(value: Any, arrays: dict[str, Array]) -> Any:
    if isinstance(value, dict):
        if set(value) == {ARRAY} and isinstance(value[ARRAY], str):
            return arrays[value[ARRAY]].copy()
        return {key: _with_arrays(item, arrays) for key, item in value.items()}
    return [_with_arrays(item, arrays) for item in value] if isinstance(value, list) else value
