"""The passes give what plain PyTorch gives, with no work done twice."""

from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

from tests.samples import write_model
from tfblm.encoders.compiled import CompiledNetwork
from tfblm.encoders.language_model import LanguageModel, Text
from tfblm.interventions import passes
from tfblm.studies import intervene


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    families = ("bert", "gpt2", "llama")
    return {f: LanguageModel(str(write_model(folder / f, f, depth=3))) for f in families}


@pytest.mark.parametrize(
    "family, method, agreement",
    [
        ("bert", "swap", "adjective-noun:Gender"),
        ("gpt2", "erase", "adjective-noun:Gender"),
        ("llama", "swap", "subject-verb:Number"),
    ],
)
def test_every_margin_equals_that_by_pytorch_hooks(
    make_study, models, monkeypatch, family, method, agreement
):
    pytest.importorskip("concept_erasure" if method == "erase" else "torch")
    from benchmarks.peers.interventions import Hooked, largest_gap

    monkeypatch.setattr(intervene, "_BLOCK", 16)
    study = make_study(models[family], method=method, agreement=agreement, max_pairs=24, out="run")
    # On matrices this small, threads spend their time waiting for each other.
    with threadpool_limits(1):
        study.run(study.options)
        hooked = Hooked(models[family].name, causal=family != "bert", batch=64).map(study)
    assert len(hooked) == 2 + 3 * 4 * 2 and len(study.blocks) == 2
    for cell in [(0, "cue"), (2, "cue"), (1, "target"), (3, "target")]:
        for kind in ("changed", "random"):
            assert np.abs(hooked[kind, *cell] - hooked["untouched", 0, ""]).max() > 1e-3
    assert largest_gap(study, Path("run"), hooked) < 2e-5


@pytest.mark.parametrize("family", ["bert", "gpt2"])
def test_an_untouched_margin_is_the_models_own_preference(make_study, models, family):
    study = make_study(models[family], layers=-1, max_pairs=10)
    found = study.run(study.options).predictions.query("place == 'untouched'")
    expected = {}
    for pair in (prompt.pair for prompt in study.sample.tested):
        good, bad = models[family].score(
            [Text(pair.good, pair.good_span), (pair.bad, pair.bad_span)]
        )
        expected[pair.good] = good.total - bad.total
    np.testing.assert_allclose(
        found.margin.astype(float), [expected[text] for text in found.good], atol=1e-4
    )


@pytest.mark.parametrize("family", ["bert", "gpt2"])
def test_only_what_a_change_can_reach_runs_again(make_study, models, monkeypatch, family):
    computed, layer, embed = Counter(), CompiledNetwork.layer, CompiledNetwork.embed

    def counted_layer(self, number, x, layout, past=None):
        calls.append((number, len(layout.outputs), past is not None))
        return layer(self, number, x, layout, past)

    def counted_embed(self, ids, positions):
        calls.append((0, len(ids), False))
        return embed(self, ids, positions)

    calls = []
    monkeypatch.setattr(passes, "padded", lambda layout: layout)
    monkeypatch.setattr(CompiledNetwork, "layer", counted_layer)
    monkeypatch.setattr(CompiledNetwork, "embed", counted_embed)
    study = make_study(models[family], layers=[1, 3], max_pairs=20)
    study.run(study.options)
    for number, tokens, again in calls:
        computed[number, again] += tokens

    every, changed = study.task.prompts, study.sample.tested * 2 + study.sample.others
    assert computed[0, False] == computed[1, False] == sum(len(one.ids) for one in every)
    if family == "bert":
        assert computed[2, False] - computed[1, False] == 2 * sum(len(one.ids) for one in changed)
        assert computed[3, False] == len(every) + 2 * len(changed)
    else:
        assert computed[2, True] == sum(len(one.ids) - one.cue[0] + 1 for one in changed)
        assert computed[3, True] == 2 * len(changed)
