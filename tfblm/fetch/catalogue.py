"""What can be fetched by name, from where, and on what terms."""

from importlib import resources
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, ValidationError

from tfblm.errors import InputError
from tfblm.io.files import PathLike, read_toml

# Names become paths, so they hold no slash and don't start with a dot.
_Name = Annotated[str, StringConstraints(pattern=r"^\w[\w.+-]*$")]


class RemoteFile(BaseModel):
    """Of an archive, `only` the files in a folder whose path ends so are kept."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    url: Annotated[str, StringConstraints(pattern=r"^https?://[^/\s]+/\S+$")]
    name: _Name
    sha256: Annotated[str, StringConstraints(pattern=r"^[0-9a-fA-F]{64}$")] | None = None
    only: str = ""


class CatalogueEntry(BaseModel):
    """`family` is the name as the catalogue writes it, such as "muse-{key}"."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    name: _Name
    family: str
    about: str = ""
    licence: str
    credit: str
    files: Annotated[tuple[RemoteFile, ...], Field(min_length=1)]


def read_catalogue(path: PathLike | None = None) -> dict[str, CatalogueEntry]:
    """The sources in a TOML file, or the built-in ones, by lower-case name."""
    file = Path(str(resources.files(__package__) / "catalogue.toml") if path is None else path)
    sources = {}
    try:
        for family, table in read_toml(file).items():
            each = table.pop("each", {"": ""})
            pairs = [(key, key) for key in each.split()] if isinstance(each, str) else each.items()
            for key, value in pairs:
                fields = _fill({"name": family, **table}, key, str(value))
                for remote in fields.get("files", []):
                    remote.setdefault("name", remote.get("url", "").split("?")[0].split("/")[-1])
                source = CatalogueEntry.model_validate(fields | {"family": family})
                if len({remote.name for remote in source.files}) < len(source.files):
                    raise InputError(f"[{family}]: two files have the same name", file)
                sources[source.name.lower()] = source
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"]))
        raise InputError(f"[{family}] {place}: {first['msg']}", file) from None
    except (AttributeError, TypeError):
        raise InputError(
            f"[{family}]: expected a table with files = [{{url = ...}}]", file
        ) from None
    return sources


def _fill(item: object, key: str, value: str) -> Any:
    """A TOML value of the same shape, with {key} and {value} filled into its strings."""
    if isinstance(item, dict):
        return {name: _fill(part, key, value) for name, part in item.items()}
    if isinstance(item, list):
        return [_fill(part, key, value) for part in item]
    return item.replace("{key}", key).replace("{value}", value) if isinstance(item, str) else item
