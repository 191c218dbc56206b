import io
import re
import subprocess
import sys
import time
from collections import Counter

import keras
import numpy as np
import pytest
import requests
from PIL import Image

from tests.samples import record_of
from tfblm.evaluation.runs import read_run
from tfblm.training.summaries import convolution_kernels, picture_of, principal_components

BLM, GENDER = "blm/logs/run-1", "search/best/logs/nouns"


@pytest.fixture(scope="module")
def board(studies):
    """Ask a real TensorBoard, once it has loaded all that the tests look at."""
    command = [sys.executable, "-m", "tensorboard.main", "--logdir", studies, "--load_fast=false"]
    command += ["--host", "127.0.0.1", "--port", "0"]
    with (
        subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server,
        requests.Session() as session,
    ):
        session.trust_env = False
        try:
            found = (re.search(r"http://127\.0\.0\.1:\d+", line) for line in server.stderr)
            address = next(filter(None, found))[0]

            def ask(route, json=None, **params):
                url = f"{address}/data/plugin/{route}"
                reply = session.request("POST" if json else "GET", url, params, json=json)
                reply.raise_for_status()
                return reply

            logged = {path.parent for path in studies.rglob("events.out.*")}
            logged = {str(p.relative_to(studies)) for p in logged if p.parent.name != "search"}
            deadline = time.monotonic() + 60
            while not logged <= {run for run, tags in ask("scalars/tags").json().items() if tags}:
                assert time.monotonic() < deadline, ask("scalars/tags").json().keys() ^ logged
                time.sleep(0.2)
            yield ask
        finally:
            server.terminate()


def scalar(board, run, tag):
    return [value for _, _, value in board("scalars/scalars", run=run, tag=tag).json()]


def test_scalars(board, studies):
    tags = board("scalars/tags").json()
    terms = {"loss", "answer_loss", "kl_loss", "reconstruction_loss", "accuracy"}
    assert set(tags[f"{BLM}/train"]) == set(tags[f"{BLM}/validation"]) == terms
    assert len(scalar(board, f"{BLM}/train", "kl_loss")) == 2

    score = record_of(studies / "blm")["result"]["scores"][0]
    for kind, share in score["errors"].items():
        runs = [scalar(board, f"blm/logs/run-{n}/test", f"errors in held-out/{kind}") for n in "12"]
        assert np.mean(runs) == pytest.approx(share)

    accuracy = record_of(studies / "search")["result"]["test"]["accuracy"]
    kinds = ("Com as Neut", "Neut as Com")
    errors = [scalar(board, f"{GENDER}/test", f"errors in nouns/{kind}") for kind in kinds]
    assert np.sum(errors) == pytest.approx(1 - accuracy)


def test_hparams(board, studies):
    query = {"allowedStatuses": ["STATUS_UNKNOWN", "STATUS_SUCCESS"], "sliceSize": 9}
    (group,) = board("hparams/session_groups", query).json()["sessionGroups"]
    values = {metric["name"]["tag"]: metric["value"] for metric in group["metricValues"]}
    assert group["hparams"]["hidden"] == 8
    assert values["validation_loss"] == pytest.approx(
        record_of(studies / "search")["result"]["score"]
    )


def projected(board, run):
    asked = {"run": f"{run}/test", "name": "learned"}
    header, *rows = (r.split("\t") for r in board("projector/metadata", **asked).text.splitlines())
    vectors = np.frombuffer(board("projector/tensor", **asked).content, "float32")
    return vectors.reshape(len(rows), -1), [dict(zip(header, r, strict=True)) for r in rows]


def test_the_projector(board, studies):
    latents, labels = projected(board, BLM)
    assert latents.shape == (24, 5) and latents.std(axis=0).all()
    first = read_run(studies / "blm").result.predictions.query("run == 1").to_dict("records")
    assert Counter((row["sentence"], row["error kind"]) for row in labels) == Counter(
        (row["answer_text"], row["kind"]) for row in first
    )
    assert {row["template: V"] for row in labels} == {"sg"}

    hidden, labels = projected(board, GENDER)
    assert len(hidden) == 10 and {row["gender"] for row in labels} == {"Com", "Neut"}


@pytest.mark.parametrize("run", [BLM, GENDER])
def test_images(board, run):
    tags = board("images/tags").json()[f"{run}/test"]
    assert {tag.split("/")[0] for tag in tags} == {"grids", "kernels"}
    for tag in tags:
        (image,) = board("images/images", run=f"{run}/test", tag=tag).json()
        png = board(f"images/individualImage?{image['query']}").content
        assert len(Image.open(io.BytesIO(png)).getcolors()) > 3


def test_tiles_keep_their_place_and_sign():
    tiles = np.zeros((1, 2, 1, 300))
    tiles[0, 0, 0, :100], tiles[0, 1, 0, 200:] = -1, 1
    (row,) = np.array(picture_of(tiles).convert("RGB")).tolist()
    assert [row[x] for x in (0, 299, 300, 600)] == [
        *([33, 102, 172], [247, 247, 247]),
        *([90, 90, 90], [178, 24, 43]),
    ]


def test_a_kernel_has_a_tile_for_each_slice_and_filter():
    model = keras.Sequential([keras.Input((3, 6, 6, 1)), keras.layers.Conv3D(7, (2, 4, 5))])
    ((_, tiles),) = convolution_kernels(model)
    np.testing.assert_array_equal(tiles[1, 3], model.layers[0].kernel.numpy()[1, :, :, 0, 3])


def test_components_of_points_on_a_line():
    xy, shares = principal_components(np.array([[0.0], [1], [5]]), 2)
    np.testing.assert_allclose(abs(xy), [[2, 0], [1, 0], [3, 0]])
    assert shares.tolist() == [1, 0]
