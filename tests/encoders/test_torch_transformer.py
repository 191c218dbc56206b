import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import tfblm
from tests.encoders.test_subwords import words_of
from tfblm.encoders.protocol import View
from tfblm.encoders.registry import load_encoder
from tfblm.encoders.store import embed_sentences, embed_words
from tfblm.errors import InputError

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")

SENTENCES = ["a b c", "a c b", "a", "c c a b b a", "a b b"]
WORDS = ["<s>", "</s>", "<pad>", "<unk>", "a", "b", "c"]
SIZES = {"vocab_size": 32, "hidden_size": 8, "num_hidden_layers": 2, "num_attention_heads": 2}
IN_TORCH = {"scale_attn_by_inverse_layer_idx": True}
TOKENS = {"bos_token_id": 0, "eos_token_id": 1}


def save(folder, family, template, **options):
    """A random model, whose tokenizer wraps a sentence, $A, as in `template`."""
    from tokenizers import Tokenizer, models, pre_tokenizers, processors

    core = Tokenizer(models.WordLevel({w: i for i, w in enumerate(WORDS)}, "<unk>"))
    core.pre_tokenizer = pre_tokenizers.Whitespace()
    core.post_processor = processors.TemplateProcessing(template, None, [("<s>", 0), ("</s>", 1)])
    transformers.PreTrainedTokenizerFast(tokenizer_object=core).save_pretrained(folder)
    return save_weights(folder, family, **options)


def save_weights(folder, family, **options):
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(family, **SIZES, **TOKENS, **options)
    model = transformers.AutoModel.from_config(config).eval()
    model.save_pretrained(folder)
    return model


def check(folder, model, position, sentences=SENTENCES, tolerance=1e-5):
    """Against transformers, a sentence at a time."""
    encoder = load_encoder(str(folder))
    views = [View(layer, p) for layer in range(encoder.depth + 1) for p in ("cls", "mean")]
    ours = embed_sentences(encoder, sentences, views)
    tokenizer = transformers.AutoTokenizer.from_pretrained(encoder.checkpoint.folder)
    for sentence, found in zip(sentences, ours, strict=True):
        ids = tokenizer(sentence, return_tensors="pt")["input_ids"]
        with torch.no_grad():
            states = model(input_ids=ids, output_hidden_states=True).hidden_states
        expected = np.stack([v for s in states for v in (s[0, position], s[0].mean(0))])
        np.testing.assert_allclose(found, expected, atol=tolerance * np.abs(expected).max())
    # In the last sentence, each word is one token.
    words = embed_words(encoder, words_of(sentences[-1], "first")[:2])
    first = tokenizer(sentence, return_special_tokens_mask=True)["special_tokens_mask"].index(0)
    expected = torch.stack(states, 2)[0, first : first + len(words)].numpy()
    np.testing.assert_allclose(words, expected, atol=tolerance * np.abs(expected).max())
    assert len(np.unique(ours[:, -2].round(5), axis=0)) == len(sentences)


@pytest.mark.parametrize(
    ("family", "template", "options", "position"),
    [
        ("gpt2", "$A", {}, -1),
        ("gpt2", "<s> $A", {}, -1),
        ("gpt2", "$A", IN_TORCH, -1),
        ("gpt2", "<s> $A", IN_TORCH, -1),
        ("bert", "<s> $A </s>", {"hidden_act": "silu", "initializer_range": 0.5}, 0),
        ("bert", "<s> $A </s>", {"is_decoder": True, "initializer_range": 0.5}, -1),
        ("t5", "$A </s>", {"d_kv": 4, "d_ff": 8}, -1),
    ],
)
def test_cls_is_a_position_that_has_seen_the_sentence(family, template, options, position):
    model = save("model", family, template, **options)
    check("model", model.encoder if family == "t5" else model, position)


def test_flaubert_from_torchs_own_format():
    model = save_weights("model", "flaubert", init_std=0.5)
    Path("model/model.safetensors").unlink()
    torch.save(model.state_dict(), "model/pytorch_model.bin")
    words = [*WORDS[:4], *(f"{word}</w>" for word in WORDS[4:])]
    words += [f"<special{i}>" for i in range(10)]
    Path("model/vocab.json").write_text(json.dumps({w: i for i, w in enumerate(words)}))
    Path("model/merges.txt").write_text("")
    check("model", model, 0)

    before = load_encoder("model").identity
    torch.save({k: v + 1 for k, v in model.state_dict().items()}, "model/pytorch_model.bin")
    assert load_encoder("model").identity != before


@pytest.fixture(scope="module")
def gpt(tmp_path_factory):
    folder = tmp_path_factory.mktemp("gpt")
    save(folder, "gpt2", "$A", n_positions=6, **IN_TORCH)
    return folder


def embed(folder, text="a b", **options):
    Path("in.txt").write_text(text)
    done = tfblm.embed("in.txt", "o.npy", encoder=str(folder), overwrite=True, **options)
    return np.load(done.path)


def test_precision_and_length(gpt):
    exact, rough = embed(gpt), embed(gpt, precision="bfloat16")
    assert 0 < np.abs(exact - rough).max() < 0.05
    with pytest.raises(InputError, match=r"line 2: .* has 7 tokens, and the model takes 6"):
        embed(gpt, "a\n" + "b " * 7)


def test_an_untrained_twin_differs_and_repeats(gpt):
    encoder, state = load_encoder(gpt), torch.get_rng_state()
    twins = [encoder, *(encoder.untrained(seed) for seed in (1, 1, 2))]
    own, first, again, other = (next(e.encode(["a b"], [View(2, "cls")]))[1] for e in twins)
    np.testing.assert_array_equal(first, again)
    assert np.abs(first - own).max() > 0.1 and np.abs(first - other).max() > 0.1
    assert len({twin.identity for twin in twins}) == 3 and torch.equal(state, torch.get_rng_state())


def configure(folder, **changes):
    file = folder / "config.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | changes))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda f: configure(f, n_layer=3), "has no weight h.2"),
        (lambda f: configure(f, pruned_heads={"0": [1]}), "can't be run, since its pruned_heads"),
        (lambda f: configure(f, n_embd=16), "can't be used as a text encoder"),
        (lambda f: configure(f, model_type="own"), "never runs a model's own code"),
        (lambda f: (f / "model.safetensors").write_bytes(b"cut"), "can't be used"),
        (lambda f: (f / "model.safetensors").rename(f / "pytorch_model.bin.old"), "has no model"),
    ],
)
def test_a_broken_folder_is_named(gpt, tmp_path, damage, message):
    damage(folder := shutil.copytree(gpt, tmp_path / "model"))
    with pytest.raises(InputError, match=message):
        embed(folder)


def test_code_in_the_folder_is_not_run(gpt, tmp_path):
    folder = shutil.copytree(gpt, tmp_path / "model")
    (folder / "own.py").write_text("raise SystemExit('it ran')")
    configure(folder, auto_map={"AutoConfig": "own.Config", "AutoTokenizer": ["own.Words", None]})
    np.testing.assert_array_equal(embed(folder), embed(gpt))
    configure(folder, auto_map={"AutoModel": "own.Model"})
    with pytest.raises(InputError, match="auto_map names code of the model's own"):
        embed(folder)


def test_without_torch_the_extra_is_named(gpt, monkeypatch):
    monkeypatch.setattr("tfblm.encoders.torch_model.find_spec", lambda name: None)
    with pytest.raises(InputError, match=r"layer_idx is true: pip install \'tfblm\[torch\]"):
        load_encoder(str(gpt))


@pytest.mark.downloads
def test_distilgpt2():
    name = "distilbert/distilgpt2"
    sentences = ["The key to the cabinets is here.", "The keys to the cabinet are here.", "The"]
    check(name, transformers.AutoModel.from_pretrained(name).eval(), -1, sentences)
