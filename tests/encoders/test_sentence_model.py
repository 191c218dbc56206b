import json
import pickle
import shutil
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from huggingface_hub.errors import RemoteEntryNotFoundError
from huggingface_hub.utils import filter_repo_objects
from safetensors.numpy import load_file, save_file

import tfblm
from tests.encoders.test_subwords import states_of
from tfblm.encoders.protocol import View
from tfblm.encoders.registry import load_encoder, own_pooling
from tfblm.errors import InputError

SENTENCES = ["The bal of the bams bans .", "Oui", "the dam dans"]
TANH = "torch.nn.modules.activation.Tanh"
MEAN = ("Pooling", {"word_embedding_dimension": 48, "pooling_mode_mean_tokens": True})
DENSE = ("Dense", {"in_features": 48, "out_features": 20, "activation_function": TANH})


def write_modules(bert, *modules, below="", own=None, whole=None, folder="model"):
    """A folder as sentence-transformers saves it."""
    folder, rng = Path(folder), np.random.default_rng(0)
    shutil.copytree(bert, folder / below)
    (folder / below / "sentence_bert_config.json").write_text(json.dumps(own or {}))
    (folder / "config_sentence_transformers.json").write_text(json.dumps(whole or {}))
    listed = [("Transformer", below)]
    for number, (kind, config) in enumerate(modules, 1):
        listed.append((kind, f"{number}_{kind}"))
        (place := folder / listed[-1][1]).mkdir()
        (place / "config.json").write_text(json.dumps(config))
        shapes = {}
        if kind == "Dense":
            shapes = {"linear.weight": (config["out_features"], config["in_features"])}
            shapes |= {"linear.bias": config["out_features"]} if config.get("bias", True) else {}
        elif kind == "LayerNorm":
            shapes = dict.fromkeys(("norm.weight", "norm.bias"), config["dimension"])
        if weights := {k: rng.standard_normal(v, np.float32) / 5 for k, v in shapes.items()}:
            save_file(weights, place / "model.safetensors")
    entries = [
        {"idx": i, "name": str(i), "path": path, "type": f"sentence_transformers.models.{kind}"}
        for i, (kind, path) in enumerate(listed)
    ]
    (folder / "modules.json").write_text(json.dumps(entries))
    return str(folder)


@pytest.fixture(scope="module")
def tokens(small_bert):
    """A function from a text to its (tokens, layers, width)."""
    encoder = load_encoder(small_bert)
    return lambda text: states_of(encoder, encoder.checkpoint.tokenizer.ids([text])[0])


def test_every_pooling_in_its_order(small_bert, tokens):
    flags = "lasttoken weightedmean_tokens mean_sqrt_len_tokens mean_tokens max_tokens cls_token"
    pooling = {f"pooling_mode_{flag}": True for flag in flags.split()}
    found = tfblm.embed(SENTENCES, encoder=write_modules(small_bert, ("Pooling", pooling)))
    for sentence, vector in zip(SENTENCES, found, strict=True):
        x = tokens(sentence)[:, -1]
        n = len(x)
        rising = np.arange(1, n + 1) @ x / (n * (n + 1) / 2)
        expected = np.r_[x[0], x.max(0), x.mean(0), x.sum(0) / n**0.5, rising, x[-1]]
        np.testing.assert_allclose(vector, expected, atol=1e-4)


def test_the_layers_after_the_pooling_with_the_transformer_below(small_bert, tokens):
    whole = {"prompts": {"q": "Of "}, "default_prompt_name": "q", "truncate_dim": 12}
    modules, own = (MEAN, DENSE, ("Normalize", {})), {"do_lower_case": True}
    name = write_modules(small_bert, *modules, below="0_Transformer", own=own, whole=whole)
    weights = load_file("model/2_Dense/model.safetensors")
    pooled = np.stack([tokens(f"of {sentence.lower()}").mean(0) for sentence in SENTENCES])
    dense = np.tanh(pooled @ weights["linear.weight"].T + weights["linear.bias"])
    expected = (dense / np.linalg.norm(dense, axis=-1, keepdims=True))[..., :12]
    every = tfblm.embed(SENTENCES, encoder=name, all_layers=True)
    np.testing.assert_allclose(every, expected, atol=1e-5)
    np.testing.assert_array_equal(tfblm.embed(SENTENCES, encoder=name), every[:, -1])
    np.testing.assert_array_equal(tfblm.embed(SENTENCES, encoder=name, layer=1), every[:, 1])


def test_a_named_pooling_reads_the_transformer_alone(small_bert):
    name, bare = write_modules(small_bert, MEAN, DENSE), tfblm.embed(SENTENCES, encoder=small_bert)
    assert load_encoder(name).identity == load_encoder(small_bert).identity
    np.testing.assert_array_equal(tfblm.embed(SENTENCES, encoder=name, pooling="cls"), bare)
    with pytest.raises(InputError, match="has no pooling of its own"):
        tfblm.embed(SENTENCES, encoder=small_bert, pooling="own")


def test_its_own_limit_makes_a_sentence_too_long(small_bert):
    model = own_pooling(load_encoder(write_modules(small_bert, MEAN, own={"max_seq_length": 4})))
    assert model.unreadable_sentences(["of the", "of of of"]) == [None, "too long for the encoder"]


def test_identity_follows_the_modules_and_a_twin_survives_a_pickle(small_bert):
    first = own_pooling(load_encoder(write_modules(small_bert, MEAN, DENSE)))
    twin = pickle.loads(pickle.dumps(first.untrained(0)))
    ((_, vectors),) = twin.encode(SENTENCES, [View(0, "own")])
    assert vectors.shape == (3, 1, 20) and 0 < np.abs(vectors).max() < 0.5
    identities = {first.identity, twin.identity, load_encoder("model").identity}
    weights = load_file(path := "model/2_Dense/model.safetensors")
    save_file({name: value + 1 for name, value in weights.items()}, path)
    identities.add(own_pooling(load_encoder("model")).identity)
    Path("model/1_Pooling/config.json").write_text('{"pooling_mode": "max"}')
    assert len({*identities, own_pooling(load_encoder("model")).identity}) == 5


@pytest.mark.parametrize(
    ("modules", "options", "message"),
    [
        ([MEAN, ("LSTM", {})], {}, 'module is "LSTM", which tfblm doesn.t implement; ask for a'),
        ([], {}, "second module is null"),
        ([("Pooling", {"pooling_mode": "median"})], {}, 'pooling is "median"'),
        ([MEAN, ("Dense", DENSE[1] | {"activation_function": "my.Tanh"})], {}, "my.Tanh"),
        ([MEAN, ("Dense", DENSE[1] | {"use_residual": True})], {}, "use_residual is true"),
        ([MEAN], {"own": {"transformer_task": "fill-mask"}}, 'task is "fill-mask"'),
        ([MEAN], {"whole": {"default_prompt_name": "q"}}, "not as sentence-transformers writes"),
        ([MEAN], {"own": {"max_seq_length": 6}}, r"text\[0\]: .* and the model takes 6"),
        ([MEAN], {"below": "../elsewhere"}, "names a path outside its folder"),
    ],
)
def test_what_is_not_implemented_is_refused(small_bert, modules, options, message):
    with pytest.raises(InputError, match=message):
        tfblm.embed(SENTENCES, encoder=write_modules(small_bert, *modules, **options))


@pytest.mark.downloads
@pytest.mark.parametrize("name", ["all-MiniLM-L6-v2", "all-mpnet-base-v2"])
def test_published_models_match_sentence_transformers(name):
    name, peer = f"sentence-transformers/{name}", pytest.importorskip("sentence_transformers")
    expected = peer.SentenceTransformer(name).encode(SENTENCES)
    np.testing.assert_allclose(tfblm.embed(SENTENCES, encoder=name), expected, atol=1e-5)


def test_a_hub_model_with_its_transformer_below_is_downloaded_part_by_part(small_bert, monkeypatch):
    remote = Path(write_modules(small_bert, MEAN, DENSE, below="0_Transformer"))
    snapshot = Path("snapshots", "a" * 40)

    def download(repository, name, revision=None):
        if not (remote / name).exists():
            raise RemoteEntryNotFoundError("404", response=mock.MagicMock(headers={}))
        (snapshot / name).parent.mkdir(parents=True, exist_ok=True)
        return shutil.copy(remote / name, snapshot / name)

    def download_all(repository, revision, allow_patterns, **_):
        assert revision == snapshot.name
        names = [str(file.relative_to(remote)) for file in remote.rglob("*.*")]
        for name in filter_repo_objects(names, allow_patterns=allow_patterns):
            download(repository, name)

    monkeypatch.setattr("huggingface_hub.hf_hub_download", download)
    monkeypatch.setattr("huggingface_hub.snapshot_download", download_all)
    found = tfblm.embed(SENTENCES, encoder="lab/sentences")
    np.testing.assert_array_equal(found, tfblm.embed(SENTENCES, encoder=remote))
