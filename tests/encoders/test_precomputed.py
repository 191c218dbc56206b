import unicodedata
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tfblm
from tfblm.encoders.protocol import View
from tfblm.encoders.registry import load_encoder, load_word_encoder
from tfblm.errors import InputError
from tfblm.evaluation.runs import read_run
from tfblm.io.text import normalise

SENTENCES = ["L'été finit.", "null", "Les prés sont verts."]
VECTORS = np.arange(12.0).reshape(3, 4)


def embed(*options, cli, lines=SENTENCES[::-1]):
    Path("in.txt").write_text("\n".join(lines), encoding="utf-8")
    return cli("embed", "in.txt", "--encoder", "v.npz", "--out", "o.npy", "--json", *options)


@pytest.mark.parametrize(
    "spell",
    [
        str,
        str.encode,
        lambda s: unicodedata.normalize("NFD", s),
        lambda s: "\ufeff" + s.replace("'", "’").replace(" ", "\xa0") + "\r\n",
    ],
)
def test_sentences_match_however_they_were_typed(spell, cli):
    np.savez("v.npz", sentences=list(map(spell, SENTENCES)), vectors=VECTORS)
    assert embed(cli=cli).json["shape"] == [3, 4]
    np.testing.assert_array_equal(np.load("o.npy"), VECTORS[::-1])


@given(st.lists(st.text("ab é’'e\u0301", min_size=1), min_size=1, unique_by=normalise))
def test_every_sentence_gets_its_own_row(sentences):
    np.savez("v.npz", sentences=sentences, vectors=np.arange(len(sentences))[:, None])
    asked = list(map(normalise, sentences))[::-1]
    ((_, vectors),) = load_encoder("v.npz").encode(asked, [View(0, "own")])
    assert vectors.ravel().tolist() == list(range(len(sentences)))[::-1]


def test_layers_and_a_changed_file(cli):
    layered = np.stack([VECTORS, -VECTORS], axis=1)
    np.savez_compressed("v.npz", sentences=SENTENCES, vectors=layered.astype("float16"))
    assert embed("--all-layers", cli=cli).code == 0
    np.testing.assert_array_equal(np.load("o.npy"), layered[::-1])
    np.savez("v.npz", sentences=SENTENCES, vectors=VECTORS + 1)
    assert embed("--overwrite", "--pooling", "mean", cli=cli).code == 0
    np.testing.assert_array_equal(np.load("o.npy"), VECTORS[::-1] + 1)
    assert "only one, layer 0" in embed("--overwrite", "--layer", 8, cli=cli).err


def test_a_missing_sentence_is_named_with_its_line(cli):
    np.savez("v.npz", sentences=SENTENCES, vectors=VECTORS)
    outcome = embed(cli=cli, lines=["null", "l'été finit.", "a", "b"])
    assert outcome.code == 2 and not Path("o.npy").exists()
    assert 'line 2: the sentence "l\'été finit." is not in v.npz, nor are 2 others' in outcome.err


def test_missing_sentences_are_counted_over_all_shards(cli):
    np.savez("v.npz", sentences=SENTENCES, vectors=VECTORS)
    assert "nor are 2,999 others" in embed(cli=cli, lines=map(str, range(3000))).err


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"sentences": np.array(SENTENCES, object)}, "Python objects"),
        ({"sentences": [1, 2, 3]}, "not a list of strings"),
        ({"sentences": ["a", "b", "a "]}, r"sentences\[0\] and sentences\[2\] both read 'a'"),
        ({"vectors": VECTORS.T}, r"\(3, width\).*not float64 \(4, 3\)"),
        ({"vectors": VECTORS[:, :0]}, "must be numbers"),
        ({"vectors": VECTORS * [[1], [np.nan], [1]]}, "'null' holds NaN"),
    ],
)
def test_bad_arrays_are_named(arrays, message):
    np.savez("v.npz", **{"sentences": SENTENCES, "vectors": VECTORS} | arrays)
    with pytest.raises(InputError, match=message):
        load_encoder("v.npz")


def test_other_files_are_refused():
    np.save("v.npy", VECTORS)
    np.savez("unnamed.npz", SENTENCES, VECTORS)
    np.savez("v.npz", sentences=["a", "a"], vectors=[[1, 1], [1, 1.0001]])
    Path("cut.npz").write_bytes(Path("v.npz").read_bytes()[:-40])
    for name, message in {
        "v.npy": "not an .npz file",
        "cut.npz": "not an .npz file",
        "unnamed.npz": "it holds arr_0, arr_1",
        "none.npz": "can't be read",
        "v.npz": "encodes sentences, not words",
    }.items():
        with pytest.raises(InputError, match=message):
            load_word_encoder(name)


def test_from_a_list_of_sentences_to_a_run(problems_file, cli):
    listed = cli("sentences", problems_file, problems_file, "--out", "s.txt", "--json").json
    sentences = Path("s.txt").read_text(encoding="utf-8").splitlines()
    assert listed["sentences"] == len(set(sentences)) == len(sentences) == 160
    assert cli("sentences", problems_file, "--out", "s.txt").code == 2

    # Which words end in s: enough to solve the problems.
    signs = np.array([[word.endswith("s") for word in s.split()[-6:]] for s in sentences], float)
    np.savez("v.npz", sentences=sentences[1:], vectors=signs[1:])
    outcome = cli("run", problems_file, "--encoder", "v.npz")
    assert f"line 2: the sentence {sentences[0]!r} is not in v.npz;" in outcome.err
    np.savez("v.npz", sentences=sentences, vectors=np.tile(np.hstack([signs, 1 - signs]), 4))
    options = {"probe": "ffnn", "runs": 1, "epochs": 40, "learning_rate": 0.003}
    result = tfblm.run(problems_file, encoder="v.npz", **options)
    assert result.scores[0].accuracy == 1
    assert read_run(result).settings["views"] == [{"layer": 0, "pooling": "own"}]
