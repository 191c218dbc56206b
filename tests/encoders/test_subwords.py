import random
import subprocess
import sys
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from tokenizers import Tokenizer, models, pre_tokenizers

from tests.samples import NOUNS, write_bert, write_model
from tfblm.encoders.protocol import SUBWORDS, TextError, Word
from tfblm.encoders.registry import load_encoder
from tfblm.encoders.store import embed_words
from tfblm.encoders.subwords import Located, choose, locate, window, windowed
from tfblm.encoders.tokenizer import FastTokenizer, Settings


def words_of(text, subword="mean"):
    tokens, words, start = tuple(text.split()), [], 0
    for position, token in enumerate(tokens):
        words.append(Word(tokens, position, text, start, start + len(token), subword))
        start += len(token) + 1
    return words


def states_of(encoder, ids):
    """(tokens, layers, width)."""
    ((_, layers),) = encoder.states([ids], tuple(range(encoder.depth + 1)), None)
    return np.stack(layers, axis=1)


@pytest.fixture(scope="module")
def short(tmp_path_factory):
    return load_encoder(write_bert(tmp_path_factory.mktemp("short"), max_tokens=10, depth=1))


def test_a_word_is_its_first_or_last_subword_or_their_mean(short):
    [ids] = short.checkpoint.tokenizer.ids(["the bamxs"])
    assert len(ids) == 6  # [CLS] the bam ##x ##s [SEP]
    states = states_of(short, ids)
    words = [words_of("the bamxs", subword)[1] for subword in SUBWORDS]
    vectors = embed_words(short, [*words, *words_of("of the bal"), words_of("the bamxs")[0]])
    expected = [states[2], states[4], states[2:5].mean(0), states[1]]
    np.testing.assert_allclose(vectors[[0, 1, 2, -1]], expected, atol=1e-5)


def test_a_long_sentence_is_read_in_a_window_around_each_word(short):
    words = words_of(" ".join(NOUNS[:30]))
    vectors = embed_words(short, words)
    for position, start in ((0, 0), (15, 12), (29, 22)):
        alone = words_of(" ".join(NOUNS[start : start + 8]))[position - start]
        np.testing.assert_allclose(vectors[position], embed_words(short, [alone])[0], atol=1e-5)
    assert np.isfinite(embed_words(short, words_of("the " + "x" * 40))).all()


@pytest.mark.parametrize("family", ["gpt2", "llama"])
def test_a_causal_model_runs_nothing_after_the_last_word(family):
    encoder = load_encoder(write_model(Path("model"), family, depth=1, max_tokens=8))
    words = words_of(" ".join(["a", *NOUNS[:19]]), "last")
    [ids] = encoder.checkpoint.tokenizer.ids([words[0].text])
    assert len(ids) == 20
    with mock.patch.object(encoder, "states", wraps=encoder.states) as states:
        vectors = embed_words(encoder, [words[1], words[3], words[14]])
    assert sorted(map(len, states.call_args.args[0])) == [4, 7]
    expected = [*states_of(encoder, ids[:8])[[1, 3]], states_of(encoder, ids[8:16])[6]]
    np.testing.assert_allclose(vectors, expected, atol=1e-5)


def test_a_window_fits_and_holds_its_word():
    rng = random.Random(0)
    for _ in range(2000):
        before, after, size = rng.randrange(3), rng.randrange(3), rng.randrange(1, 60)
        ids, body = list(range(before + size + after)), range(before, before + size)
        pieces = body[rng.randrange(size) :][: rng.choice([1, 1, 3, 40])]
        limit, causal = before + after + rng.randrange(1, 30), rng.random() < 0.5
        word, room = Located(0, ids, body, pieces), limit - before - after
        skipped, places = window(word, pieces, limit, causal)
        row = windowed(word, skipped, limit)
        assert len(row) == min(limit, len(ids))
        assert [row[place] for place in places] == list(pieces[:room])
        assert row[:before] + row[len(row) - after :] == ids[:before] + ids[body.stop :]
        if len(pieces) == 1:
            share = 3 * room // 4 if causal else room // 4
            assert places.start - before >= min(pieces.start - before, share - 1)


def test_a_space_marker_is_no_subword():
    pieces = [("<unk>", 0), ("▁", -1), ("▁a", -1), ("b", -1), ("c", -1)]
    backend = Tokenizer(models.Unigram(pieces, 0))
    backend.pre_tokenizer = pre_tokenizers.Metaspace()
    tokenizer = FastTokenizer(backend, Settings({"unk": "<unk>"}, 99))
    [word] = locate(tokenizer, words_of("bc a")[:1])
    assert [word.ids[piece] for piece in word.pieces] == [1, 3, 4]
    assert [list(choose(tokenizer, word, s)) for s in SUBWORDS] == [[1], [2], [0, 1, 2]]


def test_unreadable_words_get_their_reasons(short):
    words = words_of("the \u200e שָׁלוֹם bal-ש-bam " + "of " * 20)
    assert short.unreadable(words) == [None, "no token", "unknown to the encoder"] + [None] * 21
    with pytest.raises(TextError, match="has no token for"):
        embed_words(short, words)


def test_unreadable_sentences_get_their_reasons(short):
    reasons = short.unreadable_sentences(["of " * 8, "of " * 9, "\u200e", "שם שם of"])
    assert reasons == [None, "too long for the encoder", "no token", "unknown to the encoder"]


def test_finding_unreadable_words_loads_no_framework(short):
    code = f"""import sys
from pathlib import Path
from unittest import mock
from tfblm.encoders.registry import Word, load_encoder
print(load_encoder({short.name!r}).unreadable([Word(("ש",), 0, "ש", 0, 1)]))
print({{"tensorflow", "torch", "transformers"}} & set(sys.modules))"""
    output = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert output.splitlines() == ["['unknown to the encoder']", "set()"]
