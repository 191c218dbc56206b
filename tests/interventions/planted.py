"""A made-up language, and a BERT whose weights are set by hand to agree in it.

Only a noun has number and gender. Layer `COPYING` copies both to every token, and no other layer
does anything. The head reads the copies of the features that the model is to use.
"""

import json
from itertools import product

import numpy as np
from safetensors.numpy import load_file, save_file
from scipy.linalg import helmert

from tests.samples import NOUNS, write_model

WIDTH, DEPTH, COPYING = 48, 4, 2
NUMBERS, GENDERS = ("Sing", "Plur"), ("Masc", "Fem", "Neut")
_FREE = iter(NOUNS)
LEMMAS = {"NOUN": 18, "ADJ": 6, "VERB": 8}
FORMS = {
    tag: [{value: next(_FREE) for value in values} for _ in range(LEMMAS[tag])]
    for tag, values in (("NOUN", NUMBERS), ("ADJ", GENDERS), ("VERB", NUMBERS))
}
"""By part of speech, each lemma's forms. Every form is one token of `write_model`'s models."""


def write_treebank(path, sentences=120, verbs=LEMMAS["VERB"], adverbs=True):
    """Each is "the NOUN (of) ADJ (of) VERB": adjectives agree in gender, and verbs in number."""
    rng, blocks = np.random.default_rng(0), []
    for n in range(sentences):
        noun, adjective, verb = (rng.integers(k) for k in (LEMMAS["NOUN"], LEMMAS["ADJ"], verbs))
        number, gender = NUMBERS[n % 3 // 2], GENDERS[noun % 3]
        fillers = [[("of", "of", "ADV", "_", "VERB", "advmod")] * k for k in rng.integers(1, 3, 2)]
        both, finite = f"Gender={gender}|Number={number}", f"Number={number}|VerbForm=Fin"
        words = [
            ("the", "the", "DET", "_", "NOUN", "det"),
            (FORMS["NOUN"][noun][number], f"noun{noun}", "NOUN", both, "VERB", "nsubj"),
            *fillers[0] * adverbs,
            (
                FORMS["ADJ"][adjective][gender],
                f"adj{adjective}",
                "ADJ",
                f"Gender={gender}",
                "NOUN",
                "amod",
            ),
            *fillers[1] * adverbs,
            (FORMS["VERB"][verb][number], f"verb{verb}", "VERB", finite, None, "root"),
            (".", ".", "PUNCT", "_", "VERB", "punct"),
        ]
        place = {word[2]: i for i, word in enumerate(words, 1)} | {None: 0}
        lines = (
            f"{i}\t{form}\t{lemma}\t{tag}\t_\t{features}\t{place[head]}\t{relation}\t_\t_\n"
            for i, (form, lemma, tag, features, head, relation) in enumerate(words, 1)
        )
        blocks.append("".join(lines))
    path.write_text("\n".join(blocks), encoding="utf-8")
    return path


def write_planted(folder, uses=NUMBERS + GENDERS):
    tensors = load_file(write_model(folder, "bert", WIDTH, DEPTH) / "model.safetensors")
    for name, tensor in tensors.items():
        tensor[:] = name.endswith(("LayerNorm.weight", "gamma"))
    # These have a mean of 0, and `constant` is most of every state, so norms change little.
    constant, is_noun, *rest = helmert(WIDTH)
    values = NUMBERS + GENDERS
    own, copied = (dict(zip(values, rest[k:], strict=False)) for k in (0, len(values)))
    lexical, rng = np.array(rest[2 * len(values) :]), np.random.default_rng(0)

    vocabulary = (folder / "vocab.txt").read_text("utf-8").split()
    words = 6.5 * constant + 0.1 * rng.normal(size=(len(vocabulary), len(lexical))) @ lexical
    decoder = np.zeros_like(words)
    for (n, forms), number in product(enumerate(FORMS["NOUN"]), NUMBERS):
        words[vocabulary.index(forms[number])] += is_noun + own[number] + own[GENDERS[n % 3]]
    for forms in (*FORMS["ADJ"], *FORMS["VERB"]):
        for value, form in forms.items():
            decoder[vocabulary.index(form)] = copied[value] * (value in uses)
    tensors["bert.embeddings.word_embeddings.weight"][:] = words
    tensors["cls.predictions.decoder.weight"] = decoder.astype("float32")
    tensors["cls.predictions.bias"][:] = 0.02 * rng.normal(size=len(vocabulary))
    tensors["cls.predictions.transform.dense.weight"][:] = np.eye(WIDTH)
    # So far above 0, the head's activation changes nothing.
    tensors["cls.predictions.transform.dense.bias"][:] = 20

    attention = f"bert.encoder.layer.{COPYING - 1}.attention"
    tensors[f"{attention}.self.query.bias"][0] = 100
    tensors[f"{attention}.self.key.weight"][0] = is_noun
    for row, value in enumerate(values):
        tensors[f"{attention}.self.value.weight"][row] = own[value]
        tensors[f"{attention}.output.dense.weight"][:, row] = copied[value]
    save_file(tensors, folder / "model.safetensors")
    config = json.loads((folder / "config.json").read_text()) | {"tie_word_embeddings": False}
    (folder / "config.json").write_text(json.dumps(config))
    return str(folder)
