"""From a finished run to a new version of a served model."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from safetensors.numpy import load_file

from tfblm.encoders.protocol import View
from tfblm.errors import InputError, require_choice
from tfblm.files import PathLike
from tfblm.gender.alignment import Alignment
from tfblm.runs import read_run
from tfblm.serving.manifest import VECTORS, Manifest, Source
from tfblm.serving.versions import new_version, require_room

if TYPE_CHECKING:
    from tfblm.serving.archive import Archive


@dataclass(frozen=True)
class Exported:
    """`path` is the new version's folder. `weights` names the run's probe that it holds."""

    path: Path
    version: int
    weights: str
    signatures: tuple[str, ...]
    bytes: int


def export(run: PathLike, to: PathLike | None = None, *, weights: str | None = None) -> Exported:
    """Write one of a run's probes as the next version in `to`, by default under saved_models/.

    `weights` names a file in the run's weights/, such as "run-2". The default is the first.
    """
    record = read_run(run)
    names = sorted(
        (file.stem for file in Path(run, "weights").glob("*.keras")), key=lambda n: (len(n), n)
    )
    if not names:
        raise InputError("the run has no weights/*.keras", Path(run))
    weights = weights or names[0]
    require_choice("weights", weights, names)
    file = Path(run, "weights", f"{weights}.keras")
    study = "blm" if record["study"] == "blm" else "gender"
    name = record["settings"]["probe"] if study == "blm" else f"gender-{weights}"
    model = Path("saved_models", name) if to is None else Path(to)
    require_room(model, study)

    archive, manifest = (_blm if study == "blm" else _gender)(record, file)
    with new_version(model) as (draft, version):
        archive.write(draft, manifest)
    size = sum(file.stat().st_size for file in version.rglob("*") if file.is_file())
    return Exported(version, int(version.name), weights, manifest.signatures, size)


def _blm(record: dict[str, Any], file: Path) -> tuple["Archive", Manifest]:
    from tfblm.serving.blm_graph import blm_archive

    settings = record["settings"]
    views = tuple(View(**view) for view in settings["views"])
    source = Source(settings["encoder"], settings["precision"], settings["encoder_identity"], views)
    width, sentences = settings["design"]["width"] * len(views), settings["design"]["sentences"]
    manifest = Manifest("blm", file.stem, width, (VECTORS,), source, sentences)
    return blm_archive(file, settings["probe"], manifest), manifest


def _gender(record: dict[str, Any], file: Path) -> tuple["Archive", Manifest]:
    from tfblm.serving.archive import load_probe
    from tfblm.serving.gender_graph import gender_archive

    model, classes = load_probe(file), tuple(sorted(record["result"]["classes"]))
    moved = file.with_suffix(".alignment.safetensors")
    alignment = Alignment(**load_file(moved)) if moved.exists() else None
    manifest = Manifest("gender", file.stem, model.input_shape[1], (VECTORS,), classes=classes)
    return gender_archive(model, classes, alignment), manifest
