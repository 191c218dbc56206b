"""The components that train and test a BLM probe. Each calls what `tfblm run` or `tune` calls."""

from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from tfblm.blm.experiment import prepare
from tfblm.blm.picks import credit
from tfblm.blm.settings import Settings
from tfblm.blm.study import Trained, evaluate, settings_from, train
from tfblm.evaluation.runs import RunFolder
from tfblm.io.records import read_arrays, write_arrays
from tfblm.io.writing import atomic
from tfblm.pipeline.artifacts import Step, Store
from tfblm.pipeline.blm_data import Embedding, Examples
from tfblm.pipeline.inputs import Model
from tfblm.serving.probe_file import require_plain_probe
from tfblm.tuning.blm import BlmStudy, tune

if TYPE_CHECKING:
    from tfblm.blm.fitting import Fitter

FIRST_RUN = "run-1"


@dataclass(frozen=True)
class Setup:
    """A study's inputs, and its other `options` as `tfblm.run` or `tfblm.tune` takes them."""

    data: Examples
    tests: tuple[Examples, ...]
    model: Model
    options: dict[str, Any]

    def arguments(self, store: Store) -> dict[str, Any]:
        paths = {"data": self.data.path(store), "test": [test.path(store) for test in self.tests]}
        return self.options | paths | {"encoder": self.model.name}

    def fitter(self, store: Store, **changes: Any) -> "Fitter":
        contents = (self.model.identity, self.data.key, *(test.key for test in self.tests))
        return _fitter(settings_from(**self.arguments(store) | changes), contents)


@lru_cache(maxsize=1)
def _fitter(settings: Settings, contents: tuple[str, ...]) -> "Fitter":
    """Runs of one study share a compiled probe. `contents` tells an edited file from its past."""
    from tfblm.blm.fitting import Fitter

    experiment = prepare(settings, Path())
    return Fitter(experiment, experiment.embed())


@dataclass(frozen=True)
class Validation(Step):
    """Whether the settings fit the data and the encoder. It loads no weights."""

    setup: Setup
    tuned: bool

    def run(self, store: Store) -> dict[str, Any]:
        arguments = self.setup.arguments(store)
        if self.tuned:
            return {"views": BlmStudy(**arguments).settings["views"]}
        return {"views": prepare(settings_from(**arguments), Path()).views}


@dataclass(frozen=True)
class Tuner(Step):
    """A search, with its winner trained and tested in best/."""

    setup: Setup
    method: dict[str, Any]
    embeddings: tuple[Embedding, ...]
    resumes = True

    def run(self, store: Store) -> dict[str, Any]:
        found = tune(out=store.folder(self), **self.setup.arguments(store), **self.method)
        return {"run": "best", "accuracy": {FIRST_RUN: found.score}, "best": found.best}


@dataclass(frozen=True)
class Trainer(Step):
    """One run. It knows no other test set, and doesn't depend on how many `runs` there are."""

    setup: Setup
    number: int
    embeddings: tuple[Embedding, ...]
    runs: int = field(compare=False)

    def run(self, store: Store) -> dict[str, Any]:
        from tfblm.blm.fitting import examples_of

        fitter = self.setup.fitter(store, runs=self.runs)
        facts = vars(train(fitter, self.number, RunFolder(store.folder(self))))
        experiment = fitter.experiment
        problems = experiment.problems.take(experiment.splits[self.number].validation)
        scores = fitter.trainer.predict(examples_of(problems))["scores"]
        return {
            "trained": {name: fact for name, fact in facts.items() if name != "scores"},
            "validation_accuracy": credit(problems, scores).mean(),
        }


@dataclass(frozen=True)
class Controls(Step):
    """Each control's scores, in controls.safetensors as "NAME RUN TEST"."""

    setup: Setup
    embeddings: tuple[Embedding, ...]

    def run(self, store: Store) -> dict[str, Any]:
        from tfblm.blm.controls import run_controls
        from tfblm.blm.fitting import Fitter

        experiment = prepare(settings_from(**self.setup.arguments(store)), Path())
        scored = run_controls(Fitter(experiment, experiment.embed()))
        tensors = {
            f"{name} {run} {test}": np.ascontiguousarray(scores)
            for name, runs in scored.items()
            for run, tests in enumerate(runs)
            for test, scores in enumerate(tests)
        }
        write_arrays(store.folder(self) / "controls.safetensors", tensors)
        return {"names": list(scored)}

    def scored(self, store: Store, runs: int) -> dict[str, list[list[np.ndarray]]]:
        tensors = read_arrays(store.folder(self) / "controls.safetensors")
        tests = range(len(self.setup.tests) + 1)
        return {
            name: [[tensors[f"{name} {run} {test}"] for test in tests] for run in range(runs)]
            for name in store.output(self)["names"]
        }


@dataclass(frozen=True)
class Evaluator(Step):
    """The trained runs on every test set. Its folder is the one that `tfblm run` would write."""

    setup: Setup
    trainers: tuple[Trainer, ...]
    controls: Controls | None
    embeddings: tuple[Embedding, ...]

    def run(self, store: Store) -> dict[str, Any]:
        folder, runs = RunFolder(store.folder(self)), []
        # With no other test set, this is the trainers' own fitter, already compiled.
        fitter = self.setup.fitter(store, controls=False)
        experiment = fitter.experiment
        for number, trainer in enumerate(self.trainers):
            source, name = RunFolder(store.folder(trainer)), f"run-{number + 1}"
            require_plain_probe(source.weights(name))
            fitter.load(source.weights(name))
            # copytree would gather a full disk's errors into one long list.
            for file in filter(Path.is_file, source.path.glob("*/**/*")):
                with atomic(folder.path / file.relative_to(source.path)) as draft:
                    draft.write_bytes(file.read_bytes())
            scores = fitter.scores(number, experiment.problems)
            runs.append(Trained(scores, **store.output(trainer)["trained"]))
        controls = self.controls.scored(store, len(runs)) if self.controls else {}
        settings = replace(experiment.settings, controls=self.setup.options.get("controls", False))
        evaluate(replace(experiment, settings=settings), runs, controls, folder)
        accuracy = store.output(self.trainers[0])["validation_accuracy"]
        return {"run": ".", "accuracy": {FIRST_RUN: accuracy}}
