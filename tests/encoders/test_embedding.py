from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import tfblm
from tests.encoders.test_registry import EXPECTED, TEXTS, counts
from tfblm.errors import InputError


@pytest.mark.parametrize(
    "container", [list, tuple, np.array, lambda texts: pd.Series(texts, index=[7, 5, 3, 1])]
)
def test_strings_give_a_row_each_in_order(container):
    vectors = tfblm.embed(container(TEXTS), encoder=counts)
    assert vectors.dtype == np.float32 and vectors.tolist() == EXPECTED
    assert not list(Path().iterdir())


def test_strings_and_a_file_give_the_same_array(small_bert):
    Path("in.txt").write_text("the bal\n\nthe bams\n")
    options = {"encoder": small_bert, "all_layers": True, "pooling": "mean"}
    done = tfblm.embed("in.txt", "file.npy", **options)
    vectors = tfblm.embed(["the bal", "the bams"], "list.npy", **options)
    assert vectors.shape == done.shape == (2, 3, 48)
    np.testing.assert_array_equal([np.load("file.npy"), np.load("list.npy")], [vectors] * 2)
    assert (
        str(done)
        == f"Encoded 2 sentences, {done.sentences_per_second:,.0f} a second, into file.npy."
    )
    assert done.to_frame().sentences.tolist() == [2]
    with pytest.raises(InputError, match=r"^text\[1\]: the sentence .* has 302 tokens"):
        tfblm.embed(["the", "the " * 300], **options)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (["a", " \u200b"], {}, r"text\[1\] is ' \\u200b', not a sentence"),
        (["a", "b", 3], {}, r"text\[2\] is 3,"),
        (pd.Series([None, "a"], index=[1, 0]), {}, r"text\[0\] is "),
        (pd.DataFrame({"sentence": ["a"]}), {}, r"not DataFrame \(1, 1\)"),
        ({"a", "b"}, {}, "not set"),
        ([], {}, "no sentences"),
        ("A sentence.", {}, "or pass a list of strings"),
        (["a"], {"out": "a.txt"}, "must end in .npy"),
        (["a"], {"layers": 1}, "did you mean 'layer'"),
    ],
)
def test_bad_input_is_named(text, options, message):
    with pytest.raises(InputError, match=message):
        tfblm.embed(text, encoder=counts, **options)


def test_the_command_prints_one_line(cli):
    np.savez("v.npz", sentences=TEXTS, vectors=EXPECTED)
    Path("in.txt").write_text("\n".join(TEXTS))
    out = cli("embed", "in.txt", "--out", "o.npy", "--encoder", "v.npz").out
    assert out.startswith("Encoded 4 sentences, ") and out.endswith(" a second, into o.npy.\n")
