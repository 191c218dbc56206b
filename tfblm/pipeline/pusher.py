"""The last component: export a model, if it is good enough."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from tfblm.errors import InputError
from tfblm.pipeline.artifacts import Step, Store
from tfblm.pipeline.options import at, checked, hints_of, require_known
from tfblm.pipeline.studies import Study
from tfblm.serving.exporting import export
from tfblm.serving.versions import require_room

_HINTS = hints_of(export, "run", "encoder", "vectors", "language")
_HINTS |= {"to": str, "min_accuracy": Annotated[float, Field(ge=0, le=1)]}


@dataclass(frozen=True)
class Pusher(Step):
    """The `weights` are named beforehand, so the threshold refuses a model and never picks one."""

    evaluator: Step
    weights: str
    threshold: float
    to: Path
    options: dict[str, Any]

    def run(self, store: Store) -> dict[str, Any]:
        verdict = store.output(self.evaluator)
        require_known("weights", self.weights, verdict["accuracy"], "weights")
        accuracy, path = verdict["accuracy"][self.weights], None
        if accuracy >= self.threshold:
            run = store.folder(self.evaluator) / verdict["run"]
            path = export(run, to=self.to, weights=self.weights, **self.options).path
        return {"accuracy": accuracy, "threshold": self.threshold, "path": path}

    def still_holds(self, output: dict[str, Any]) -> bool:
        return output["path"] is None or Path(output["path"]).is_dir()


def check_push(study: Study) -> None:
    key, choices = f"{study.key}.push", study.exportable()
    required = ["min_accuracy", *(["weights"] if len(choices) > 1 else [])]
    push = checked(key, study.push, _HINTS, required)
    require_known(f"{key}.weights", push.get("weights", choices[0]), choices, "weights")
    if study.varied:
        raise InputError(f"{key}: a table with `each` has several models; push from one without")


def pusher(study: Study, evaluator: Step, default: Path) -> Pusher:
    options = dict(study.push or {})
    weights, threshold = options.pop("weights", study.exportable()[0]), options.pop("min_accuracy")
    to = Path(options.pop("to", default)).expanduser().resolve()
    with at(f"{study.key}.push.to"):
        require_room(to, study.kind.partition("-")[0])
    return Pusher(f"{study.key}.push", evaluator, weights, threshold, to, options)
