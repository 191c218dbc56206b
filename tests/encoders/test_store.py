import subprocess
import sys
import zlib
from pathlib import Path

import numpy as np
import pytest

from tfblm.backend.arrays import shareable
from tfblm.encoders.protocol import View
from tfblm.encoders.store import embed_sentences
from tfblm.io.files import cache_folder

CLS, MEAN = View(1, "cls"), View(1, "mean")
MANY = [f"sentence {i}" for i in range(3000)]


def vector(text, view):
    return [zlib.crc32(text.encode()) % 9973, len(view.pooling)]


class Counting:
    """Remembers what it was asked for. After `stop` sentences it calls `then`."""

    width, depth = 2, 1

    def __init__(self, identity="test", stop=None, then=None):
        self.identity, self.stop, self.then, self.asked = identity, stop, then, []

    def encode(self, sentences, views):
        for row in reversed(range(len(sentences))):
            if len(self.asked) == self.stop:
                self.then()
            self.asked.append(sentences[row])
            yield np.array([row]), np.array([[vector(sentences[row], v) for v in views]])


def encoded(sentences, views=(CLS,), **options):
    """What had to be encoded, having checked every vector."""
    encoder = Counting(**options)
    expected = [[vector(sentence, view) for view in views] for sentence in sentences]
    np.testing.assert_array_equal(embed_sentences(encoder, sentences, views), expected)
    return sorted(encoder.asked)


def in_another_process(call):
    script = f"import os, signal; from tests.encoders.test_store import *; {call}"
    return subprocess.Popen([sys.executable, "-c", script], cwd=Path(__file__).parents[2])


def test_each_distinct_sentence_is_encoded_once():
    assert encoded(["a", "b", "a"]) == ["a", "b"]
    assert encoded(["c", "b", "c", "a"]) == ["c"]
    assert encoded(["a"], [CLS, MEAN]) == ["a"]
    assert encoded(["a"], [MEAN]) == []
    assert encoded(["a"], identity="another revision") == ["a"]


def test_a_stored_view_is_kept_when_another_is_added():
    class Drifting(Counting):
        def encode(self, sentences, views):
            return ((rows, vectors + 1) for rows, vectors in super().encode(sentences, views))

    stored = embed_sentences(Counting(), ["a"], [CLS])
    first, again = (embed_sentences(Drifting(), ["b", "a"], [MEAN, CLS]) for _ in range(2))
    assert np.array_equal(first, again) and np.array_equal(first[1, 1], stored[0, 0])


def test_spellings_of_one_sentence_share_a_vector():
    encoder = Counting()
    vectors = embed_sentences(encoder, ["l’été  là", " l'e\u0301te\u0301\u00a0là"], [CLS])
    assert encoder.asked == ["l'été là"]
    assert np.array_equal(vectors[0], vectors[1])


def test_a_kill_loses_only_unsaved_work():
    kill = "lambda: os.kill(os.getpid(), signal.SIGKILL)"
    assert in_another_process(f"encoded(MANY, stop=1100, then={kill})").wait() == -9
    assert len(encoded(MANY)) == 3000 - 1024


def test_an_interrupt_loses_nothing():
    def interrupt():
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        encoded(MANY, stop=700, then=interrupt)
    assert len(encoded(MANY)) == 3000 - 700


def test_two_writers_at_once():
    writers = [in_another_process(f"encoded(MANY[{part}])") for part in (":2000", "1000:")]
    assert [writer.wait() for writer in writers] == [0, 0]
    assert encoded(MANY) == []


@pytest.mark.parametrize(
    "damage", [lambda b: b"", lambda b: b[:200], lambda b: b[:-600] + b"\xff" * 8 + b[-592:]]
)
def test_a_damaged_shard_is_encoded_again(damage):
    encoded(MANY[:100])
    (shard,) = cache_folder().rglob("*.npz")
    shard.write_bytes(damage(shard.read_bytes()))
    assert len(encoded(MANY[:100])) == 100
    assert encoded(MANY[:100]) == []


def test_the_embed_command(cli, small_bert, tmp_path):
    (tmp_path / "in.txt").write_bytes("the bal\r\n\r\nété\r\nthe bal\r\n".encode("utf-16"))
    command = ("embed", "in.txt", "--out", "out.npy", "--encoder", small_bert, "--json")
    result = cli(*command).json
    assert result["sentences"] == 3 and result["sentences_per_second"] > 0
    last = np.load("out.npy")
    assert last.shape == (3, 48) and np.array_equal(last[0], last[2])

    assert "already exists" in cli(*command).err
    assert cli(*command, "--all-layers", "--overwrite").json["shape"] == [3, 3, 48]
    np.testing.assert_allclose(np.load("out.npy")[:, 2], last, atol=1e-5)

    (tmp_path / "in.txt").write_text("the\n\n" + "the " * 300)
    refused = cli(*command, "--overwrite")
    assert refused.code == 2 and "in.txt, line 3: the sentence 'the the" in refused.err


def test_a_sentence_that_is_not_needed_stays_at_zero_in_a_table_that_tensorflow_can_share():
    encoder = Counting()
    table = embed_sentences(encoder, [None, "a", None, "a"], [CLS])
    assert encoder.asked == ["a"]
    assert table[:, 0].tolist() == [[0, 0], vector("a", CLS)] * 2
    assert shareable(table) is table
    moved = shareable(table.ravel()[1:])
    assert moved.ctypes.data % 64 == 0 and moved.tolist() == table.ravel()[1:].tolist()
