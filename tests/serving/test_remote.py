"""`predict` by URL: against a stand-in that follows TensorFlow Serving's REST documentation, and
against the real server where it is installed."""

import json
import re
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest

import tfblm
from tfblm.backend import tensorflow as tf


class StandIn(BaseHTTPRequestHandler):
    """Version 10 of each of the server's `models` is available, and 11 is still loading."""

    def do_GET(self):
        name = self.path.removeprefix("/v1/models/")
        if name == "page":
            return self.send_error(404)
        if name not in self.server.models:
            return self.answer(404, {"error": f"Could not find any versions of model {name}"})
        states = {"9": "AVAILABLE", "10": "AVAILABLE", "11": "LOADING"}
        versions = [{"version": version, "state": state} for version, state in states.items()]
        return self.answer(200, {"model_version_status": versions})

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if not (match := re.fullmatch(r"/v1/models/(\w+)/versions/10:predict", self.path)):
            return self.answer(404, {"error": "Servable not found for request"})
        signature = self.server.models[match[1]].signatures[request["signature_name"]]
        specs = signature.structured_input_signature[1]
        tensors = signature(
            **{k: tf.constant(v, specs[k].dtype) for k, v in request["inputs"].items()}
        )
        outputs = {name: tensor.numpy().tolist() for name, tensor in tensors.items()}
        return self.answer(200, {"outputs": outputs if len(outputs) > 1 else outputs.popitem()[1]})

    def answer(self, status, content):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(content, default=bytes.decode).encode())

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def direct(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")


@pytest.fixture(scope="module")
def cases(work, data, blm_export, gender_export):
    (work / "words.txt").write_text("hus\ndaé2\nsaknas\n", encoding="utf-8")
    return {
        "vectors": (blm_export("vae"), data),
        "sentences": (blm_export("rule", True), data),
        "words": (gender_export, work / "words.txt"),
    }


@pytest.fixture(scope="module")
def models_url(cases):
    with HTTPServer(("127.0.0.1", 0), StandIn) as server:
        server.models = {name: tf.saved_model.load(str(case[0])) for name, case in cases.items()}
        threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/v1/models"
        server.shutdown()


def assert_same_answers(served, export, file):
    local = tfblm.predict(export, file).predictions
    for theirs, ours in zip(served["predictions"], local, strict=True):
        assert theirs["choice"] == ours.choice
        np.testing.assert_allclose(theirs["scores"], ours.scores, atol=1e-4)


@pytest.mark.parametrize(
    ("name", "ending"), [("vectors", ""), ("sentences", ":predict"), ("words", "/versions/10")]
)
def test_a_url_answers_as_the_folder_does(cli, models_url, cases, name, ending):
    served = cli("predict", f"{models_url}/{name}{ending}", cases[name][1], "--json").json
    assert served["model"] == f"{models_url}/{name}/versions/10"
    assert_same_answers(served, *cases[name])


def test_a_servers_errors_are_passed_on(cli, models_url, data, monkeypatch):
    for url, message in [
        (f"{models_url}/other", "Could not find any versions of model other"),
        (f"{models_url}/vectors/versions/3", "Servable not found"),
        (f"{models_url}/page", "not TensorFlow Serving's"),
        (models_url, "a model's URL is like"),
    ]:
        outcome = cli("predict", url, data)
        assert outcome.code == 2 and message in outcome.err, outcome.err
    monkeypatch.setattr(StandIn, "do_GET", lambda _: None)
    assert "no answer" in cli("predict", f"{models_url}/vectors", data).err


# The server has no option for its address, so it gets a network of its own, with only 127.0.0.1.
ISOLATED = ["unshare", "--map-root-user", "--net", "sh", "-c"]
SERVE_AND_PREDICT = """
ip link set lo up
tensorflow_model_server --rest_api_port=8501 --model_name=m --model_base_path="$1" >&2 &
trap "kill $!" EXIT
url=http://127.0.0.1:8501/v1/models/m
for _ in $(seq 60); do curl -s $url | grep -q AVAILABLE && break; sleep 1; done
"$0" -m tfblm predict $url "$2" --json
"""


@pytest.mark.skipif(not shutil.which("tensorflow_model_server"), reason="it is not on PATH")
@pytest.mark.parametrize("name", ["vectors", "sentences", "words"])
def test_the_real_server_answers_as_the_folder_does(cases, name):
    if not shutil.which("unshare") or subprocess.call([*ISOLATED, "ip link set lo up && curl -V"]):
        pytest.skip("needs unshare, ip and curl, and leave to make a network namespace")
    export, file = cases[name]
    command = [*ISOLATED, SERVE_AND_PREDICT, sys.executable, export.parent, file]
    served = subprocess.run(command, stdout=subprocess.PIPE, check=True)
    assert_same_answers(json.loads(served.stdout), export, file)
