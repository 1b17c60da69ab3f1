"""Saves dataclasses as JSON, with their arrays in safetensors. Loading runs no code, and checks every field."""

import hashlib
import json
import math
import os
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from pydantic import ConfigDict, TypeAdapter, ValidationError
from safetensors import SafetensorError
from safetensors.numpy import load, save

from flowtwin.arrays import Array
from flowtwin.errors import InputError

Value = TypeVar("Value")
ARRAY = "$array"


@dataclass(frozen=True)
class Document:
    """Saved `content` as plain dicts, lists and arrays. Without a digest, it may have been edited."""

    format: int
    content: Any
    has_digest: bool


def file_names(name: str) -> tuple[str, str]:
    return f"{name}.json", f"{name}.safetensors"


def write(value: object, folder: Path, name: str, version: int) -> None:
    """Save a dataclass whose fields are the format."""
    content = _adapter(type(value)).dump_python((value,))[0]
    write_document(content, folder, name, version)


def write_document(fields: dict[str, Any], folder: Path, name: str, version: int) -> None:
    """The JSON file comes last, and holds digests, so a pair that is cut short, mixed or edited is known."""
    arrays: dict[str, Array] = {}
    content = _without_arrays(fields, arrays, name)
    json_name, arrays_name = file_names(name)
    packed = save(arrays)
    (folder / arrays_name).write_bytes(packed)
    document = {
        "format": version,
        "arrays_sha256": hashlib.sha256(packed).hexdigest(),
        "content_sha256": _content_digest(content),
        name: content,
    }
    (folder / json_name).write_text(json.dumps(document, indent=1, allow_nan=False), encoding="utf-8")


def read(kind: type[Value], folder: Path, name: str, version: int, remedy: str) -> Value:
    """Read a dataclass that has had only one format. `remedy` tells the user how to make the files again."""
    document = read_document(folder, name, version, remedy)
    with damage_explained(folder, name, remedy):
        if document.format != version:
            raise ValueError(f"there is no format {document.format}")
        value: Value = _adapter(kind).validate_python((document.content,))[0]
    return value


def read_document(folder: Path, name: str, newest: int, remedy: str) -> Document:
    """In any format up to the `newest`."""
    json_name, arrays_name = file_names(name)
    if not os.path.isfile(folder / json_name):
        raise InputError(f"{folder}: no {name} is here (there is no {json_name}). {remedy}")
    with damage_explained(folder, name, remedy):
        document = json.loads((folder / json_name).read_text(encoding="utf-8-sig"))
        version = document["format"]
        if version > newest:
            raise InputError(
                f"{folder}: this {name} has format {version}, and this flowtwin reads formats up to {newest}. "
                "Upgrade flowtwin."
            )
        if version not in range(1, newest + 1):
            raise ValueError(f"there is no format {version}")
        packed = (folder / arrays_name).read_bytes()
        if hashlib.sha256(packed).hexdigest() != document["arrays_sha256"]:
            raise ValueError(f"{arrays_name} is not the file that was saved with {json_name}")
        has_digest = "content_sha256" in document
        if has_digest and _content_digest(document[name]) != document["content_sha256"]:
            raise ValueError(f"{json_name} has been edited since it was saved")
        return Document(version, _joined(document[name], load(packed)), has_digest)


@contextmanager
def damage_explained(folder: Path, name: str, remedy: str) -> Iterator[None]:
    """Whatever goes wrong in making sense of saved files is their fault, and gets one message."""
    try:
        yield
    except InputError:
        raise
    except (OSError, ValueError, LookupError, TypeError, ArithmeticError, RecursionError, SafetensorError) as error:
        raise InputError(
            f"{folder}: the {name} is damaged ({_cause(error)}). Copy the whole folder again. {remedy}"
        ) from error


def _cause(error: Exception) -> str:
    if isinstance(error, ValidationError):
        problem = error.errors()[0]
        place = ".".join(part for part in problem["loc"] if isinstance(part, str))
        fault = problem["msg"].removeprefix("Value error, ")
        return f"{place}: {fault}" if place else fault
    if isinstance(error, KeyError):
        return f"it lacks {error}"
    return " ".join(str(error).split())[:200]


def _content_digest(content: Any) -> str:
    """The same however the JSON is laid out, and whether a whole number is written as 1 or 1.0."""
    plain = json.loads(json.dumps(content), parse_int=float)
    return hashlib.sha256(json.dumps(plain, sort_keys=True).encode()).hexdigest()


def digest(value: object) -> str:
    """Equal for dataclasses that would be saved alike, whatever they have cached and whichever parts they share."""
    arrays: dict[str, Array] = {}
    content = _without_arrays(asdict(value), arrays, "")  # type: ignore[call-overload]
    return hashlib.sha256(json.dumps(content, default=repr).encode() + save(arrays)).hexdigest()


def _adapter(kind: type) -> TypeAdapter[Any]:
    # Inside a tuple, because an adapter of a dataclass itself takes no configuration.
    return TypeAdapter(tuple[kind], config=ConfigDict(arbitrary_types_allowed=True, extra="forbid"))  # type: ignore[valid-type]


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


def _joined(content: Any, arrays: dict[str, Array]) -> Any:
    """The content with its arrays. A key ends in the name of its field, and those of one path are used in order."""
    unused: dict[str, list[str]] = defaultdict(list)
    for key in sorted(arrays, key=lambda key: int(key.partition(":")[0])):
        unused[key.partition(":")[2]].append(key)

    def filled(value: Any, field: str) -> Any:
        if isinstance(value, list):
            return [filled(item, field) for item in value]
        if not isinstance(value, dict):
            return value
        if set(value) != {ARRAY} or not isinstance(value[ARRAY], str):
            return {name: filled(item, name) for name, item in value.items()}
        key = value[ARRAY]
        due = unused[key.partition(":")[2]]
        if due[:1] != [key] or not key.endswith(f".{field}"):
            raise ValueError(f'the array "{key}" is out of its place')
        return arrays[due.pop(0)].copy()

    whole = filled(content, "")
    if lost := [path for path, keys in unused.items() if keys]:
        raise ValueError(f"it lacks {lost[0]}")
    return whole
