"""From a definition to finished steps and a table of figures."""

import shutil
from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import datetime
from itertools import groupby
from pathlib import Path
from typing import Any

from tfblm.errors import InputError
from tfblm.evaluation.runs import RunFolder, read_run
from tfblm.io.files import PathLike, Paths, as_paths
from tfblm.io.writing import atomic
from tfblm.pipeline.artifacts import Step, Store, in_order
from tfblm.pipeline.blm_data import Embedding, Examples
from tfblm.pipeline.definition import Definition, read_definition
from tfblm.pipeline.executors import executor
from tfblm.pipeline.inputs import Input, Inputs
from tfblm.pipeline.options import require_known
from tfblm.pipeline.pusher import pusher
from tfblm.pipeline.result import Figure, PipelineResult, Push, Steps, StudyRun
from tfblm.pipeline.studies import Study

Given = Mapping[str, Paths]


def run_pipeline(
    name: PathLike,
    inputs: Given | None = None,
    *,
    changes: Mapping[str, Any] | None = None,
    seed: int | None = None,
    scheduler: str | None = None,
    out: PathLike | None = None,
) -> PipelineResult:
    """Run the steps of a ready definition, or of a file, that `out` doesn't have yet.

    `inputs` gives the paths of the definition's inputs, by name. `changes`, such as
    {"epochs": 10}, replace its settings. `scheduler` is a Dask scheduler's address.
    """
    changes = dict(changes or {}) | ({} if seed is None else {"seed": seed})
    definition = read_definition(name, changes)
    studies, name = definition.studies, definition.file.stem
    sources = Inputs(_supplied(definition, inputs or {}), definition.file.parent)
    checks = [step for study in studies for step in study.checks(sources)]
    path = Path("runs", name) if out is None else Path(out)

    with executor(scheduler) as execute:
        store = Store.claim(path)
        execute(store, first := in_order(checks, store))
        last = {study.name: study.work(sources, store) for study in studies}
        pushers = {
            s.name: pusher(s, last[s.name], Path("saved_models", f"{name}-{s.name}"))
            for s in studies
            if s.push is not None
        }
        rest = in_order([*last.values(), *pushers.values()], store)
        try:
            for stage in _stages(rest):
                execute(store, stage)
        except BaseException as error:
            error.add_note(f"The finished steps are kept in {path}, and won't be run again.")
            raise

    ran, every = len(first) + len(rest), in_order([*checks, *last.values(), *pushers.values()])
    runs = [_study_run(s, last[s.name], pushers.get(s.name), store) for s in studies]
    result = PipelineResult(
        run=path,
        name=name,
        title=definition.title,
        note=definition.note,
        changes=changes,
        steps=Steps(ran, len(every) - ran),
        studies=tuple(runs),
        figures=tuple(_figures(definition, runs, store)),
        flaws=_flaws(every, studies, store),
    )
    settings = {
        "definition": definition.file,
        "inputs": sources.named,
        "studies": {study.name: study.options for study in studies},
        "steps": {step.key: [source.key for source in step.inputs] for step in every},
    }
    _keep_earlier(store.root, result)
    RunFolder(store.root).finish("pipeline", settings, sources.hashed, result)
    return result


def _supplied(definition: Definition, given: Given) -> dict[str, Input]:
    inputs = dict(definition.inputs)
    for name, paths in given.items():
        require_known("inputs", name, inputs, "input")
        found = tuple(path.expanduser().absolute() for path in as_paths(paths))
        inputs[name] = replace(inputs[name], paths=found, generate=None)
    used = {n for study in definition.studies for names in study.needs().values() for n in names}
    used |= {study.options.get("encoder", "") for study in definition.studies}
    lacking = []
    for name, one in inputs.items():
        if name in used and not one.paths and one.generate is None:
            lacking.append(f"inputs.{name}: give --input {name}=PATH. {one.about}".strip())
        elif name in used:
            lacking += [f"inputs.{name}: no such path: {p}" for p in one.paths if not p.exists()]
    if lacking:
        raise InputError("\n  ".join([f"{definition.file.stem} lacks data:", *lacking]))
    return inputs


def _stages(steps: list[Step]) -> Iterator[list[Step]]:
    """One set's shards at a time, and then the rest.

    Sets share sentences, and a vector's last bits may depend on its batch. This way, which shard
    encodes a sentence doesn't depend on the workers' timing.
    """
    shards = [step for step in steps if isinstance(step, Embedding)]
    for _, stage in groupby(shards, lambda s: (s.examples.key, s.part, s.model, s.views)):
        yield list(stage)
    yield [step for step in steps if not isinstance(step, Embedding)]


def _study_run(study: Study, last: Step, pushed: Step | None, store: Store) -> StudyRun:
    run, push = Path(last.key, store.output(last)["run"]), None
    if pushed:
        facts = store.output(pushed)
        push = Push(facts["accuracy"], facts["threshold"], facts["path"] and Path(facts["path"]))
    tested = dict.fromkeys(on for on, *_ in study.measured(read_run(store.root / run)["result"]))
    search = study.search(last)
    return StudyRun(study.name, study.kind, run, study.varied, tuple(tested), search, push)


def _figures(definition: Definition, runs: list[StudyRun], store: Store) -> Iterator[Figure]:
    for study, run in zip(definition.studies, runs, strict=True):
        for on, measure, value, std in study.measured(read_run(store.root / run.run)["result"]):
            if measure.partition(":")[0] in definition.measures:
                published = definition.published.get((study.name, on, measure), (None, None))
                yield Figure(study.name, on, measure, value, std, *published)


def _flaws(steps: list[Step], studies: list[Study], store: Store) -> dict[str, list[str]]:
    at_random = any(study.options.get("split") == "random" for study in studies)
    return {
        step.label.removeprefix("inputs."): [
            verdict["text"]
            for name, verdict in store.output(step)["audit"]["verdicts"].items()
            if not verdict["sound"] and (at_random or name != "random_split")
        ]
        for step in steps
        if isinstance(step, Examples)
    }


def _keep_earlier(root: Path, result: PipelineResult) -> None:
    """A run.json of other studies goes to earlier/. The artifacts that it names all stay."""
    file = root / "run.json"
    if file.exists():
        before = [study["run"] for study in read_run(root)["result"]["studies"]]
        if before != [str(study.run) for study in result.studies]:
            written = datetime.fromtimestamp(file.stat().st_mtime)
            with atomic(root / "earlier" / f"{written:%Y%m%d-%H%M%S-%f}.json") as draft:
                shutil.copy2(file, draft)
