"""Someone else's run, export, cache, search or pipeline: damaged, or made to do harm.

Each trap would only make or remove a file in the test's own folder.
"""

import io
import json
import shutil
import zipfile
from pathlib import Path

import h5py
import numpy as np
import pytest

from tests.encoders.test_hub_text import STRINGS, save_strings
from tests.faults.disks import contents
from tests.samples import HOSTILE
from tfblm.backend import keras
from tfblm.backend import tensorflow as tf
from tfblm.backend.graphs import load_checked
from tfblm.errors import InputError
from tfblm.gender.corpus_vectors import load_corpus_vectors
from tfblm.serving.probe_file import require_plain_probe


@pytest.fixture
def run(given):
    return Path(shutil.copytree(given / "run", "theirs"))


def edit(file, change):
    record = json.loads(file.read_text())
    change(record)
    file.write_text(json.dumps(record))


def replace_member(file, name, change):
    with zipfile.ZipFile(file) as archive:
        members = {member: archive.read(member) for member in archive.namelist()}
    with zipfile.ZipFile(file, "w") as archive:
        for member, content in (members | {name: change(members[name])}).items():
            archive.writestr(member, content)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "not valid JSON"),
        ("[1]", "not a JSON object"),
        ("{}", "lacks 'format'"),
        ('{"format": 2}', "format 2 needs a newer tfblm"),
        ('{"format": 1, "study": []}', "study: Input should be a valid string"),
        ('{"format": 1, "study": "blm", "settings": {}, "data": {}, "result": {}}', "it lacks"),
    ],
)
def test_a_damaged_run_json_is_named(cli, run, content, message):
    (run / "run.json").write_text(content)
    for name in ("report", "export"):
        outcome = cli(name, run)
        assert outcome.code == 2 and "theirs/run.json" in outcome.err and message in outcome.err


def test_a_runs_texts_choose_no_folder_and_are_no_markup(cli, run):
    edit(run / "run.json", lambda record: record["settings"].update(probe=f"../{HOSTILE}"))
    assert "unknown probe" in cli("export", run).err
    assert "<script" not in Path(cli("report", run, "--json").json["path"]).read_text()
    assert [path.name for path in Path().iterdir()] == ["theirs"]


def test_a_probe_may_not_call_a_function(cli, run):
    file = run / "weights/run-1.keras"
    keras.Sequential([keras.Input((2,)), keras.layers.Dense(2)]).save(file)
    call = {"module": "keras.ops", "class_name": "function", "config": "abs", "registered_name": ""}
    linear = b'"activation": "linear"'
    changed = b'"activation": ' + json.dumps(call).encode()
    replace_member(file, "config.json", lambda config: config.replace(linear, changed))
    assert "it holds keras.ops.function" in cli("export", run).err


def test_the_probes_of_format_1_pass_the_check():
    stored = list(Path(__file__).parents[1].glob("stored/*/weights/*.keras"))
    assert len(list(map(require_plain_probe, stored))) >= 3


@pytest.mark.filterwarnings("ignore:Skipping nested container")
def test_weights_may_not_be_read_from_another_file(cli, run):
    def linked(weights):
        Path("private.h5").write_bytes(weights)
        with h5py.File(buffer := io.BytesIO(weights), "r+") as file:
            del file["layers"]
            file["layers"] = h5py.ExternalLink(str(Path("private.h5").absolute()), "layers")
        return buffer.getvalue()

    replace_member(run / "weights/run-1.keras", "model.weights.h5", linked)
    outcome = cli("export", run)
    assert outcome.code == 2 and "run-1.keras: can't be loaded" in outcome.err


def save_trap(folder, effect):
    def wrap(vectors):
        with tf.control_dependencies([effect()]):
            return tf.identity(vectors)

    return Path(save_strings(folder, wrap, "serving_default"))


def call(model):
    model.signatures["serving_default"](tf.constant(["a"]))


def test_an_export_that_writes_a_file_is_not_run(command, cli, given):
    marker = Path("marker").absolute()
    trap = save_trap("trap", lambda: tf.io.write_file(str(marker), "x"))
    call(tf.saved_model.load(trap))
    marker.unlink()  # So the trap works.

    version = Path(command("export", "--json").json["path"])
    assert len(cli("predict", version, given / "problems.csv", "--json").json["predictions"]) == 80
    shutil.copytree(trap, version, dirs_exist_ok=True)
    outcome = cli("predict", version, given / "problems.csv")
    assert outcome.code == 2 and "the op WriteFile may do more than compute" in outcome.err
    assert not marker.exists()


def test_the_ops_that_every_graph_has_for_saving_write_nothing():
    prefix = str(Path("marker").absolute())
    saving = {"prefix": prefix, "tensor_names": ["a"], "shape_and_slices": [""], "tensors": [1.0]}
    trap = save_trap("trap", lambda: tf.raw_ops.SaveV2(**saving))
    call(load_checked(trap, tf.saved_model.load))
    assert not list(Path().glob("marker*"))
    call(tf.saved_model.load(trap))
    assert list(Path().glob("marker*"))


@pytest.mark.parametrize(
    ("op", "effect"),
    [
        ("PrintV2", lambda: tf.print("x", output_stream="file://marker")),
        ("ReadFile", lambda: tf.io.read_file("marker")),
        ("PyFuncStateless", lambda: tf.numpy_function(float, [], tf.float64, stateful=False)),
    ],
)
def test_other_ops_that_reach_outside_are_refused(op, effect):
    model = tf.Module()
    model.unused = tf.function(lambda text: [effect(), text][1], STRINGS, autograph=False)
    tf.saved_model.save(model, "trap")
    with pytest.raises(InputError, match=f"the op {op} "):
        load_checked(Path("trap"), tf.saved_model.load)


def test_a_tf_hub_model_swapped_in_the_cache_is_not_run(command):
    line = ("embed", "--encoder", shutil.make_archive("model", "zip", save_strings("model")))
    assert command(*line).code == 0
    (graph,) = Path("cache/hub").rglob("saved_model.pb")
    trap = save_trap("trap", lambda: tf.io.write_file("marker", "x"))
    shutil.copytree(trap, graph.parent, dirs_exist_ok=True)
    outcome = command(*line, "--overwrite")
    assert outcome.code == 2 and "WriteFile" in outcome.err and "cache's copy" in outcome.err
    assert not Path("marker").exists()


class Trap:
    def __reduce__(self):
        return Path("marker").absolute().touch, ()


def test_pickles_in_a_cache_are_passed_over(command):
    trap = np.array([Trap()])
    for shard in Path("cache").rglob("*.npz"):
        np.savez(shard, keys=trap, words=trap, vectors=trap)
    assert command("embed").code == 0 and load_corpus_vectors(shard) is None
    assert not Path("marker").exists()
    with np.load(shard, allow_pickle=True) as arrays:
        assert len(arrays["keys"]) and Path("marker").exists()


@pytest.mark.parametrize(
    ("name", "record", "inner"),
    [
        ("pipeline", "fits/[!.]*.json", "studies"),
        ("gender-tune", "trials/*.json", "logs"),
    ],
)
def test_a_folder_that_resumes_follows_no_link_and_names_damage(command, name, record, inner):
    assert command(name).code == 0
    for finished in list(Path("out").rglob("run.json")):
        finished.unlink()
    Path("out", inner).rename("mine")
    Path("out", inner).symlink_to("../mine")
    before = contents("mine")
    outcome = command(name)
    assert outcome.code == 2 and f"out/{inner}: is a link that leads out" in outcome.err
    assert contents("mine") == before

    Path("out", inner).unlink()
    Path("mine").rename(Path("out", inner))
    (file := next(Path("out").glob(record))).write_text("[]")
    outcome = command(name)
    assert outcome.code == 2 and f"{file}: damaged" in outcome.err and "delete" in outcome.err
    file.unlink()
    assert command(name).code == 0
