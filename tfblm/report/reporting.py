"""`tfblm report`: which sections a folder gets, and where they go."""

import filecmp
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from pkgutil import resolve_name

from tfblm.errors import InputError
from tfblm.evaluation.runs import RunRecord, read_run
from tfblm.io.files import PathLike
from tfblm.io.options import checks_arguments
from tfblm.io.writing import refuse_outside_links, writing_to
from tfblm.report import pipelines, searches
from tfblm.report.page import PAGE, write_page
from tfblm.report.sections import Section, Table, flat
from tfblm.results.base import Block, Result, old_intervals


@dataclass(frozen=True)
class Report(Result):
    """`path` is the page. `files` are the figures and tables beside it."""

    path: Path
    files: tuple[Path, ...]

    def blocks(self) -> Iterator[Block]:
        yield f"Wrote {self.path}, and {len(self.files)} figures and tables beside it."


@checks_arguments
def write_report(run: PathLike, *, out: PathLike | None = None, overwrite: bool = False) -> Report:
    """Write one HTML page, with its figures as PDF and its tables as CSV and LaTeX.

    Args:
        run: The folder or the result of a run, sweep, curve, search or pipeline.
        out: The report's folder, by default RUN/report.
        overwrite: Replace files that are there already and differ. Without it, they are an error.

    Example:
        >>> tfblm.write_report(tfblm.run("problems.csv")).path
    """
    record, folder = read_run(Path(run)), Path(run, "report") if out is None else Path(out)
    if folder.is_file():
        raise InputError("is a file; name a folder for the report", folder)
    if out is None:
        # The run may be someone else's, and a link in it may lead to the user's own files.
        refuse_outside_links(_within(Path(run), "report"))
    title = vars(record.result).get("title") or _STUDIES[record.study][0]
    if probe := record.settings.get("probe"):
        title += f": {probe}"
    folder.mkdir(parents=True, exist_ok=True)
    with writing_to(folder), tempfile.TemporaryDirectory(dir=folder, prefix=".draft-") as draft:
        write_page(Path(draft), title, _with_provenance(record, Path(run)))
        drafts = [*sorted(Path(draft).glob("*/*")), Path(draft, PAGE)]
        moves = {new: folder / new.relative_to(draft) for new in drafts}
        for new, old in moves.items():
            if old.exists() and not (overwrite or filecmp.cmp(new, old, shallow=False)):
                raise InputError("already exists, and differs; pass --out or --overwrite", old)
        for new, old in moves.items():
            old.parent.mkdir(exist_ok=True)
            new.replace(old)
    *files, page = moves.values()
    return Report(page, tuple(files))


def _within(run: Path, name: str) -> Path:
    if run.resolve() not in (run / name).resolve().parents:
        raise InputError(f"{name!r} should be a folder within this one, but leads elsewhere", run)
    return run / name


def _sections(run: Path) -> Iterator[Section]:
    record = read_run(run)
    return resolve_name(f"tfblm.report.{_STUDIES[record.study][1]}")(record, run)


def _search(record: RunRecord, run: Path) -> Iterator[Section]:
    yield from searches.search_sections(record, run)
    yield from (section.under("Winner") for section in _sections(_within(run, "best")))


def _pipeline(record: RunRecord, run: Path) -> Iterator[Section]:
    yield from pipelines.pipeline_sections(record, run)
    for study in record.result.studies[: pipelines.IN_FULL]:
        own = _sections(_within(run, str(study.search or study.run)))
        yield from (section.under(study.name) for section in own)


def _with_provenance(record: RunRecord, run: Path) -> Iterator[Section]:
    result, rest = record.result, _sections(run)
    first = next(rest)
    notes = [*result.notes(), *old_intervals(result.releases)]
    if record.settings.get("folds") == 1:
        notes.append("With one fold, intervals don't cover seeds.")
    for shown in result.summary():
        table = Table(shown.header, list(shown.rows))
        yield Section(
            "Beside the baselines",
            result.conclusion().partition(" The report: ")[0],
            table=table,
            warnings=notes,
        )
        notes = []
    yield replace(first, warnings=[*notes, *first.warnings])
    yield from rest
    settings = record.settings | {"steps": None, "items": None}  # These are for programs.
    rows = flat(settings) + flat(
        {"sha256": record.data, "version": record.versions, "device": record.devices}
    )
    yield Section("Settings", table=Table(["setting", "value"], rows), folded=True)


_STUDIES = {
    "blm": ("Blackbird Language Matrices", "blm:blm_sections"),
    "blm-sweep": ("Sweep over layers", "curves:curve_sections"),
    "blm-curve": ("Learning curve", "curves:curve_sections"),
    "gender-transfer": ("Gender across languages", "gender:transfer_sections"),
    "gender-layers": ("Gender by layer", "gender:layers_sections"),
    "gender-ablation": ("Gender without articles or endings", "gender:ablation_sections"),
    "probe": ("Probe by layer", "probe:probe_sections"),
    "pairs": ("Minimal pairs", "pairs:pairs_sections"),
    "intervene": ("Interventions", "intervene:intervene_sections"),
    "profile": ("Grammatical profile", "profile:profile_sections"),
    "tune": ("Search", "reporting:_search"),
    "gender-tune": ("Search for a gender classifier", "reporting:_search"),
    "pipeline": ("Pipeline", "reporting:_pipeline"),
}
"""Each kind of study's title, and the function in this package that gives its sections."""
