from pathlib import Path

import pytest

import tfblm
from tests.samples import problem_rows, record_of, write_bert, write_problems
from tfblm.encoders.transformer import Transformer
from tfblm.errors import InputError
from tfblm.studies.curve import sizes_below

QUICK = {"probe": "ffnn", "runs": 2, "epochs": 4}
FLAGS = [word for name, value in QUICK.items() for word in (f"--{name}", value)]


def test_a_sweep_encodes_once_and_each_cell_is_a_run(small_bert, problems_file, monkeypatch, cli):
    encoded, encode = [], Transformer.encode
    monkeypatch.setattr(
        Transformer, "encode", lambda self, s, views: encoded.extend(s) or encode(self, s, views)
    )
    sentences = len({cell for row in problem_rows() for cell in row[:7]})
    result = cli("sweep", problems_file, "--encoder", small_bert, *FLAGS, "--json").json

    cells = {(cell["pooling"], cell["layer"]): cell for cell in result["cells"]}
    assert list(cells) == [("cls", 1), ("cls", 2), ("mean", 0), ("mean", 1), ("mean", 2)]
    assert len(encoded) == len(set(encoded)) == sentences
    assert result["best"]["validation"] == max(cell["validation"] for cell in cells.values())
    assert len({str(cell["scores"]) for cell in cells.values()}) > 1
    run = tfblm.run(problems_file, encoder=small_bert, layer=2, pooling="mean", **QUICK).run
    assert cells["mean", 2]["scores"] == record_of(run)["result"]["scores"]
    assert Path(result["plot"]).read_bytes().startswith(b"\x89PNG")
    page = tfblm.write_report(result["run"]).path.read_text()
    assert f"{result['selected']['held-out']:.3f}" in page and "is selection" in page


def test_a_sweep_checks_every_encoder_before_it_starts(small_bert, problems_file, tmp_path):
    shallow = str(write_bert(tmp_path / "shallow", depth=1))
    with pytest.raises(InputError, match="no layer 2"):
        tfblm.sweep(problems_file, encoders=[small_bert, shallow], layers=[2], out="out")
    assert not (tmp_path / "out").exists() and not list(tmp_path.glob("cache/embeddings*"))


def test_each_point_of_a_curve_is_a_run(small_bert, problems_file, tmp_path, cli):
    other = write_problems(tmp_path / "other.csv", problem_rows(11)[80:])
    given = ("--encoder", small_bert, "--test", other, *FLAGS, "--json")
    few, every = cli("curve", problems_file, *given, "--out=curve").json["points"]
    assert "Errors by training size" in tfblm.write_report("curve").path.read_text()
    assert (few["train_size"], every["train_size"]) == (50, 72)
    assert [score["name"] for score in few["scores"]] == ["held-out", str(other)]
    assert few["scores"] == cli("run", problems_file, *given, "--train-size", 50).json["scores"]


def test_sizes():
    assert sizes_below(2073) == [50, 100, 200, 500, 1000, 2000]
    assert sizes_below(50) == []
    assert sizes_below(300, [900, 20, 300, 20]) == [20]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(("curve", "--size", 1), "a size must be at least 2"), (("sweep", "--pooling", "x"), "'x'")],
)
def test_bad_options(cli, problems_file, arguments, message):
    outcome = cli(*arguments, problems_file)
    assert outcome.code == 2 and message in outcome.err
