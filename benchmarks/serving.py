"""An export's latency on one problem, its size, and its distance from the run's stored scores.

python benchmarks/serving.py RUN... [--text]

Run it where the runs were made, so that their data files are found.
"""

import argparse
import json
import tempfile
import time
from pathlib import Path

import numpy as np

import tfblm
from tfblm.backend import keras
from tfblm.backend import tensorflow as tf
from tfblm.blm.predictions import read_predictions
from tfblm.blm.readers import read_problems
from tfblm.encoders.store import embed_sentences
from tfblm.runs import read_run
from tfblm.serving.versions import read_manifest

CHECKED = 32


def milliseconds(call, repeats):
    times = []
    for _ in range(repeats + 3):
        start = time.perf_counter()
        call()
        times.append(1e3 * (time.perf_counter() - start))
    return np.median(times[3:])


def in_session(export, name, inputs, repeats):
    """As a server calls it: a session, asked for all the outputs."""
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        graph = tf.compat.v1.saved_model.load(session, ["serve"], str(export))
        signature = graph.signature_def[name]
        feeds = {signature.inputs[key].name: value for key, value in inputs.items()}
        fetches = [output.name for output in signature.outputs.values()]
        return milliseconds(lambda: session.run(fetches, feeds), repeats)


def measure(run, text, folder):
    start = time.perf_counter()
    exported = tfblm.export(run, folder, text=text)
    seconds = time.perf_counter() - start

    rows = [row for row in read_predictions(run) if row["run"] == "1"]
    rows = [row for row in rows if row["file"] == rows[0]["file"]][:CHECKED]
    problems = read_problems(rows[0]["file"])
    problems = problems.take(np.searchsorted(problems.line, [int(row["line"]) for row in rows]))
    table = np.array(problems.sentences, object)
    if not text:
        source = read_manifest(exported.path).encoder
        table = embed_sentences(source.load(), table, source.views).reshape(len(table), -1)
    many = {"context": table[problems.context], "candidates": table[problems.candidates]}
    one = {name: value[:1] for name, value in many.items()}

    model = tf.saved_model.load(str(exported.path))
    name, repeats = ("sentences", 10) if text else ("serving_default", 300)
    signature = model.signatures[name]

    def scores(inputs):
        return signature(**{key: tf.constant(x) for key, x in inputs.items()})["scores"].numpy()

    error = np.abs(scores(many) - [json.loads(row["scores"]) for row in rows]).max()
    probe = keras.saving.load_model(run / "weights/run-1.keras")
    weights = 4 * probe.count_params()
    if text:
        weights = sum(4 * np.prod(variable.shape) for variable in model.weights)
    print(
        f"| {read_run(run)['settings']['probe']} "
        f"| {in_session(exported.path, name, one, repeats):.2f} "
        f"| {milliseconds(lambda: scores(one), repeats):.2f} "
        f"| {milliseconds(lambda: scores(many), 1 if text else 20) / len(rows):.2f} "
        f"| {exported.bytes / 1e6:.1f} | {weights / 1e6:.1f} | {error:.0e} | {seconds:.1f} |",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs="+", type=Path)
    parser.add_argument("--text", action="store_true", help="time the raw-sentence signature")
    options = parser.parse_args()
    print(f"Probe | one, session | one, eager | each of {CHECKED} | MB | weights | error | export")
    for run in options.runs:
        with tempfile.TemporaryDirectory() as folder:
            measure(run, options.text, folder)


if __name__ == "__main__":
    main()
