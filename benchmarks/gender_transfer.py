"""Time the 3x3 transfer table, 10 folds, against scikit-learn's MLPClassifier on the same folds.

    python benchmarks/gender_transfer.py DATA [CONTENDER...]

DATA holds ud/LANG, vectors/LANG.vec.gz and dictionaries/sv-LANG.txt for sv, da and nl. Each
contender runs in a new process. "table" is training and predicting, compiling included; "process"
adds the imports, reading and alignment.
"""

import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np

from tfblm.gender.alignment import unit
from tfblm.gender.languages import load_languages
from tfblm.gender.settings import ProbeSettings
from tfblm.gender.task import TEST, make_task

LANGUAGES = ("sv", "da", "nl")
SETTINGS = ProbeSettings()


def tfblm_table(vectors, tasks):
    from tfblm.backend import keras  # noqa: F401
    from tfblm.gender.classifiers import FoldClassifiers

    yield
    classifiers = FoldClassifiers(vectors, 2, SETTINGS)
    for source in tasks:
        classifiers.fit(source, tasks[source])
        yield [classifiers.predict(name, task).correct.mean() for name, task in tasks.items()]


def sklearn_table(vectors, tasks, **options):
    from sklearn.neural_network import MLPClassifier

    yield
    vectors = {name: unit(table) for name, table in vectors.items()}
    for source, task in tasks.items():
        right = dict.fromkeys(tasks, 0)
        for fold in range(SETTINGS.folds):
            train = task.roles[:, fold] != TEST
            x = vectors[source][train]
            centre, spread = x.mean(axis=0), x.std(axis=0) * x.shape[1] ** 0.5
            model = MLPClassifier(
                (600,), early_stopping=True, validation_fraction=1 / 9, random_state=fold, **options
            ).fit((x - centre) / spread, task.labels[train])
            for name, target in tasks.items():
                test = target.roles[:, fold] == TEST
                predicted = model.predict((vectors[name][test] - centre) / spread)
                right[name] += np.sum(predicted == target.labels[test])
        yield [right[name] / len(tasks[name]) for name in tasks]


CONTENDERS = {
    "tfblm": tfblm_table,
    "sklearn-defaults": sklearn_table,
    # It stops one epoch later than n_iter_no_change says.
    "sklearn-our-schedule": partial(
        sklearn_table,
        learning_rate_init=SETTINGS.learning_rate,
        n_iter_no_change=SETTINGS.patience - 1,
    ),
}


def measure(data, contender):
    languages = load_languages(
        {name: data / "ud" / name for name in LANGUAGES},
        {name: data / "vectors" / f"{name}.vec.gz" for name in LANGUAGES},
        {("sv", name): data / "dictionaries" / f"sv-{name}.txt" for name in LANGUAGES[1:]},
    )
    rows = CONTENDERS[contender](
        {name: language.vectors for name, language in languages.items()},
        {name: make_task(language.nouns, SETTINGS) for name, language in languages.items()},
    )
    next(rows)  # The imports.
    start = time.perf_counter()
    accuracy = np.mean(list(rows))
    print(f"{contender:21} {accuracy:13.3f} {time.perf_counter() - start:10.1f}", end="")


if __name__ == "__main__":
    if sys.argv[1] == "--measure":
        measure(Path(sys.argv[2]), sys.argv[3])
    else:
        print(f"{'':21} mean accuracy  table (s)  process (s)", flush=True)
        for contender in sys.argv[2:] or CONTENDERS:
            start = time.perf_counter()
            command = [sys.executable, __file__, "--measure", sys.argv[1], contender]
            subprocess.run(command, check=True)
            print(f"{time.perf_counter() - start:13.1f}", flush=True)
