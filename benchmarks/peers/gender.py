"""The gender studies with conllu, gensim, transformers and scikit-learn, on ten folds.

The classifier has tfblm's learning rate and patience, with which it stops far sooner than by its
own defaults.
"""

from pathlib import Path
from typing import Any

import conllu

from benchmarks.peers import ENCODER


def nouns(path: str) -> dict[str, tuple[str, list[str]]]:
    """Each lemma's gender, and the words of its sentence."""
    with Path(path).open(encoding="utf-8") as file:
        return {
            token["lemma"]: (token["feats"]["Gender"], [other["form"] for other in sentence])
            for sentence in conllu.parse_incr(file)
            for token in sentence
            if token["upos"] == "NOUN"
        }


def classify(vectors: Any, found: dict[str, Any], hidden: int, *others: Any) -> None:
    import numpy as np
    from sklearn.model_selection import StratifiedKFold
    from sklearn.neural_network import MLPClassifier

    genders = np.array([gender for gender, _ in found.values()])
    centre, scale = vectors.mean(axis=0), vectors.std(axis=0) * vectors.shape[1] ** 0.5 + 1e-9
    # It stops one epoch later than n_iter_no_change says.
    model = MLPClassifier(
        (hidden,), learning_rate_init=0.003, early_stopping=True, n_iter_no_change=2, random_state=0
    )
    for train, test in StratifiedKFold(10).split(vectors, genders):
        model.fit((vectors[train] - centre) / scale, genders[train])
        for tested in (vectors, *others):
            print(model.score((tested[test] - centre) / scale, genders[test]))


def transfer() -> None:
    from gensim.models import KeyedVectors
    from scipy.linalg import orthogonal_procrustes

    found = nouns("nouns.conllu")
    sv, da = (KeyedVectors.load_word2vec_format(f"{name}.vec") for name in ("sv", "da"))
    words = Path("sv-da.txt").read_text(encoding="utf-8").split()
    rotation = orthogonal_procrustes(da[words[1::2]], sv[words[::2]])[0]
    first, second = sv[found], da[nouns("nouns.conllu")] @ rotation
    classify(first, found, 600, second)
    classify(second, found, 600, first)


def tune(sizes: list[int]) -> None:
    from gensim.models import KeyedVectors

    found = nouns("nouns.conllu")
    vectors = KeyedVectors.load_word2vec_format("sv.vec")[found]
    for hidden in sizes:
        classify(vectors, found, hidden)


def layers(numbers: list[int]) -> None:
    import torch
    from transformers import AutoModel, AutoTokenizer

    tokenizer, model = AutoTokenizer.from_pretrained(ENCODER), AutoModel.from_pretrained(ENCODER)
    found, vectors = nouns("few.conllu"), []
    for start in range(0, len(found), 32):
        part = {lemma: found[lemma][1] for lemma in list(found)[start : start + 32]}
        words = list(part.values())
        batch = tokenizer(words, is_split_into_words=True, padding=True, return_tensors="pt")
        with torch.inference_mode():
            states = torch.stack(model(**batch, output_hidden_states=True).hidden_states)
        for row, lemma in enumerate(part):
            pieces = slice(*batch.word_to_tokens(row, part[lemma].index(lemma)))
            vectors.append(states[numbers, row, pieces].mean(dim=1))
    for layer in torch.stack(vectors, dim=1).numpy():
        classify(layer, found, 2 * layer.shape[1])


def ablation() -> None:
    from gensim.models import FastText
    from Stemmer import Stemmer

    lines = Path("corpus.txt").read_text(encoding="utf-8").splitlines()
    every = nouns("nouns.conllu")
    found = None
    for spell in (list, Stemmer("swedish").stemWords):
        for dropped in ((), ("en", "ett")):
            text = [spell([word for word in line.split() if word not in dropped]) for line in lines]
            vectors = FastText(text, sg=1, vector_size=100, epochs=1, workers=2).wv
            found = found or {k: v for k, v in every.items() if k in vectors.key_to_index}
            classify(vectors[spell(list(found))], found, 200)
