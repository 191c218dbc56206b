"""The JSON and safetensors files in which tfblm keeps what it did."""

import dataclasses
import json
from pathlib import Path
from typing import Any

from tfblm.errors import InputError
from tfblm.io.files import read_bytes, read_json
from tfblm.io.writing import atomic


def to_json(value: object, indent: int | None = None) -> str:
    """JSON for results and settings: dataclasses become objects, and paths strings."""

    def plain(item: Any) -> Any:
        if dataclasses.is_dataclass(item):
            return {field.name: getattr(item, field.name) for field in dataclasses.fields(item)}
        return item.tolist() if hasattr(item, "tolist") else str(item)

    return json.dumps(value, default=plain, indent=indent, allow_nan=False)


def write_record(path: Path, value: object) -> None:
    with atomic(path) as draft:
        draft.write_text(to_json(value, indent=2) + "\n", encoding="utf-8")


def read_record(path: Path, version: int, /, **kinds: type) -> dict[str, Any]:
    """An object of this format `version`, whose keys have these `kinds`.

    Asking it for a key that is missing, at any depth, raises `InputError`.
    """

    class Fields(dict[str, Any]):
        def __missing__(self, key: str) -> Any:
            raise InputError(f"damaged: it lacks {key!r}", path)

    def strict(value: Any) -> Any:
        if isinstance(value, dict):
            return Fields({key: strict(item) for key, item in value.items()})
        return list(map(strict, value)) if isinstance(value, list) else value

    record = strict(read_json(path))
    if not isinstance(record, dict):
        raise InputError("damaged: not a JSON object", path)
    if record["format"] != version:
        raise InputError(f"format {record['format']} needs a newer tfblm", path)
    for key, kind in kinds.items():
        if not isinstance(record[key], kind):
            raise InputError(f"damaged: {key!r} is not of the type {kind.__name__}", path)
    return record


def write_arrays(path: Path, arrays: dict[str, Any]) -> None:
    from safetensors.numpy import save

    # Its own save_file meets a full disk with an error that is no OSError.
    with atomic(path) as draft:
        draft.write_bytes(save(arrays))


def read_arrays(path: Path) -> dict[str, Any]:
    from safetensors import SafetensorError
    from safetensors.numpy import load

    try:
        return load(read_bytes(path))
    except SafetensorError as error:
        raise InputError(f"damaged: {error}", path) from None
