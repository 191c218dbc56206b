import json
import random
import shutil
from pathlib import Path

import pytest
import tokenizers

from tests.samples import NOUNS
from tfblm.encoders import tokenizer_files
from tfblm.encoders.checkpoint import Checkpoint
from tfblm.encoders.plain_tokenizers import plain_tokenizer
from tfblm.encoders.tokenizer import _align
from tfblm.io.files import cache_folder

PARTS = [
    *NOUNS[:9],
    *"aÉéßİ中 \t.'1ש\u200e",
    "  ",
    "The",
    "[MASK]",
    "[mask]",
    "<|endoftext|>",
    "<s>",
]
RNG = random.Random(0)
TEXTS = ["".join(RNG.choices(PARTS, k=n % 40)) for n in range(120)]


def auto(folder):
    from transformers import AutoTokenizer

    return AutoTokenizer.from_pretrained(folder)


def assert_same(ours, folder):
    theirs = auto(folder)
    for special in (True, False):
        found = theirs(TEXTS, add_special_tokens=special, return_offsets_mapping=True)
        rows = enumerate(zip(found["input_ids"], found["offset_mapping"], strict=True))
        assert ours(TEXTS, special) == [(*row, found.word_ids(i)) for i, row in rows]
        assert ours.ids(TEXTS, special) == found["input_ids"]
    assert (ours.mask_id, ours.unknown_id) == (theirs.mask_token_id, theirs.unk_token_id)
    assert ours.start_id == (theirs.bos_token_id if theirs.bos_token else theirs.cls_token_id)
    assert ours.max_tokens == theirs.model_max_length


def write(name, content):
    Path("model").mkdir(exist_ok=True)
    Path("model", name).write_text(json.dumps(content))


def byte_pairs(*special):
    backend = tokenizers.ByteLevelBPETokenizer()
    backend.train_from_iterator(TEXTS, 300, special_tokens=list(special), show_progress=False)
    return backend


MASK = {"content": "[MASK]", "lstrip": True, "normalized": False, "special": True}


@pytest.mark.parametrize("with_json", [False, True])
@pytest.mark.parametrize(
    ("options", "is_plain"),
    [
        ({}, True),
        ({"do_lower_case": False, "model_max_length": 9, "unk_token": "[UNK]"}, True),
        ({"strip_accents": False, "tokenize_chinese_chars": False}, True),
        ({"added_tokens_decoder": {"4": MASK}, "tokenizer_class": "DistilBertTokenizer"}, True),
        ({"added_tokens_decoder": {"900": {"content": "lba"}}}, False),
        ({"mask_token": "<s>"}, False),
        ({"split_special_tokens": True}, False),
    ],
)
def test_berts_tokenizer_is_transformers(small_bert, options, is_plain, with_json):
    shutil.copytree(small_bert, "model")
    if with_json:
        # transformers overrides all that this file says of case, truncation and padding.
        stored = auto("model").backend_tokenizer
        stored.enable_truncation(5)
        stored.enable_padding(length=70)
        stored.save("model/tokenizer.json")
    write("tokenizer_config.json", options)
    assert bool(plain_tokenizer(Path("model"))) == is_plain
    for _ in ("built", "kept"):
        assert_same(Checkpoint("model").tokenizer, "model")


@pytest.mark.parametrize("options", [{}, {"add_prefix_space": True}, {"add_bos_token": True}])
def test_gpt2s_tokenizer_is_transformers(options):
    write("config.json", {"model_type": "gpt2"})
    write("tokenizer_config.json", options)
    byte_pairs("<|endoftext|>").save("model/tokenizer.json")
    assert bool(plain_tokenizer(Path("model"))) == ("add_bos_token" not in options)
    assert_same(Checkpoint("model").tokenizer, "model")


@pytest.mark.parametrize("family", ["gpt2", "roberta"])
def test_a_vocabulary_and_merges_are_enough_and_what_is_built_is_kept(family, monkeypatch):
    write("config.json", {"model_type": family})
    byte_pairs("<s>", "<pad>", "</s>", "<unk>", "<mask>", "<|endoftext|>").save_model("model")
    assert_same(Checkpoint("model").tokenizer, "model")
    [kept] = cache_folder().glob("tokenizers-v1/*")
    kept.write_bytes(kept.read_bytes()[:-20])
    assert_same(Checkpoint("model").tokenizer, "model")
    with monkeypatch.context() as patch:
        patch.delattr(tokenizer_files, "_build")
        assert_same(Checkpoint("model").tokenizer, "model")
    write("tokenizer_config.json", {"add_prefix_space": True})
    assert_same(Checkpoint("model").tokenizer, "model")


@pytest.mark.parametrize(
    ("family", "file", "kind"),
    [
        ("xlm-roberta", "sentencepiece.bpe.model", "unigram"),
        ("camembert", "sentencepiece.bpe.model", "unigram"),
        ("llama", "tokenizer.model", "bpe"),
        ("t5", "spiece.model", "unigram"),
    ],
)
def test_a_sentencepiece_model_is_enough(family, file, kind):
    from sentencepiece import SentencePieceProcessor, SentencePieceTrainer

    write("config.json", {"model_type": family})
    texts = [" ".join(NOUNS[i : i + 5]) for i in range(95)]
    with Path("model", file).open("wb") as out:
        options = {"vocab_size": 30, "model_type": kind, "minloglevel": 2}
        SentencePieceTrainer.train(sentence_iterator=iter(texts), model_writer=out, **options)
    ours, theirs = Checkpoint("model").tokenizer, SentencePieceProcessor(f"model/{file}")
    pieces = [[ours.token(i) for i in row] for row in ours.ids(texts, special_tokens=False)]
    assert pieces == theirs.encode(texts, out_type=str)
    assert_same(Checkpoint("model").tokenizer, "model")


def test_spellings_are_found_in_the_text():
    text = "L'Été “x” שם  fin"
    spellings = ["", "l'", "et", "e", '"', "x", '"', "\ufffd", "fin", ""]
    spans = [text[start:end] for start, end in _align(text, spellings)]
    assert spans[:6] + spans[8:] == ["", "L'", "Ét", "é", "“", "x", "fin", ""]
    assert "שם" in spans[7]


@pytest.mark.downloads
@pytest.mark.parametrize(
    "name",
    [
        "bert-base-multilingual-cased",
        "bert-base-uncased",
        "sentence-transformers/all-MiniLM-L6-v2",
        "gpt2",
        "roberta-base",
        "EleutherAI/pythia-70m",
        "HuggingFaceTB/SmolLM2-135M",
        "answerdotai/ModernBERT-base",
    ],
)
def test_published_tokenizers_are_transformers(name):
    for checkpoint in (Checkpoint(name), Checkpoint(name)):
        assert_same(checkpoint.tokenizer, checkpoint.folder)
