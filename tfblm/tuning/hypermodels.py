"""Both studies as keras-tuner HyperModels, for any of its tuners."""

from collections.abc import Sequence
from typing import Any

from tfblm.backend import keras
from tfblm.io.files import PathLike, Paths
from tfblm.tuning import keras_tuner as kt
from tfblm.tuning.blm import BlmStudy
from tfblm.tuning.gender import GenderStudy
from tfblm.tuning.oracles import declare
from tfblm.tuning.space import Tunable


class _StudyHyperModel(kt.HyperModel):
    """Give a tuner `objective`, and call its `search` with no data: this holds its own."""

    def __init__(self, study: Tunable) -> None:
        super().__init__()
        self.study = study
        self.objective = kt.Objective(study.objective.name, study.objective.direction)

    def build(self, hp: Any) -> Any:
        return self.study.build(declare(hp, self.study.space))

    def fit(
        self,
        hp: Any,
        model: Any,
        epochs: int | None = None,
        callbacks: Sequence[Any] = (),
        initial_epoch: int = 0,
        verbose: object = None,
    ) -> dict[str, float]:
        """Train from new weights, whatever the `initial_epoch`, and leave the best in `model`.

        The callbacks see one epoch, the best. That is how a tuner saves the model.
        """
        fitted = self.study.fit(declare(hp, self.study.space), epochs or self.study.epochs)
        model.set_weights(fitted.probe.get_weights())
        logs = {self.objective.name: fitted.score}
        listeners = keras.callbacks.CallbackList(list(callbacks), model=model)
        listeners.on_train_begin()
        listeners.on_epoch_begin(0)
        listeners.on_epoch_end(0, logs)
        listeners.on_train_end(logs)
        return logs


class BlmHyperModel(_StudyHyperModel):
    """`options` set the space and the study, as in `tfblm.tune`."""

    def __init__(self, data: PathLike, **options: Any) -> None:
        super().__init__(BlmStudy(data, **options))


class GenderHyperModel(_StudyHyperModel):
    """`options` set the space and the study, as in `tfblm.gender_tune`."""

    def __init__(self, nouns: Paths, vectors: PathLike, **options: Any) -> None:
        super().__init__(GenderStudy(nouns, vectors, **options))
