"""The usual probing recipe: conllu, transformers, and scikit-learn's `LogisticRegression`.

Each sentence that has a wanted word is encoded once, in batches of 32, for all the features.
"""

import json
import time
import warnings
import zlib
from pathlib import Path
from typing import Any

import conllu
import numpy as np
from xopen import xopen

from benchmarks.peers import ENCODER


def wanted(sentence: Any, features: list[str]) -> list[tuple[int, str, str, str]]:
    """Each labelled word's position, feature, value and lemma."""
    return [
        (position, feature, value, word["lemma"].lower())
        for position, word in enumerate(sentence)
        for name, value in (word["feats"] or {}).items()
        if (feature := f"{word['upos']}:{name}") in features and "," not in value
    ]


def encode(sentences: list[Any], features: list[str]) -> dict[str, list[tuple[Any, str, str]]]:
    """By feature: each word's last subword in every layer, its value and its lemma."""
    import torch
    from transformers import AutoModel, AutoTokenizer

    tokenizer, model = AutoTokenizer.from_pretrained(ENCODER), AutoModel.from_pretrained(ENCODER)
    found: dict[str, list[tuple[Any, str, str]]] = {feature: [] for feature in features}
    for start in range(0, len(sentences), 32):
        part = sentences[start : start + 32]
        words = [[word["form"] for word in sentence] for sentence in part]
        batch = tokenizer(words, is_split_into_words=True, padding=True, return_tensors="pt")
        with torch.inference_mode():
            states = model(**batch, output_hidden_states=True).hidden_states
        for row, sentence in enumerate(part):
            for position, feature, value, lemma in wanted(sentence, features):
                if span := batch.word_to_tokens(row, position):
                    vector = torch.stack([layer[row, span.end - 1] for layer in states]).numpy()
                    found[feature].append((vector, value, lemma))
    return found


def probe(files: list[str], features: list[str], folds: str = "", by_length: bool = False) -> None:
    """Print each feature's accuracy by layer. `folds` is a JSON file of each lemma's fold."""
    from sklearn.linear_model import LogisticRegression

    sentences = []
    for file in files:
        with xopen(file, encoding="utf-8") as stream:
            parsed = (s.filter(id=lambda n: isinstance(n, int)) for s in conllu.parse_incr(stream))
            sentences += [sentence for sentence in parsed if wanted(sentence, features)]
    start = time.perf_counter()
    found = encode(sorted(sentences, key=len) if by_length else sentences, features)
    encoding, accuracies = time.perf_counter() - start, {}
    given = json.loads(Path(folds).read_text(encoding="utf-8")) if folds else {}
    warnings.simplefilter("ignore")  # It seldom converges in its 100 steps.
    for feature, rows in found.items():
        fold_of = given.get(feature) or {r[2]: zlib.crc32(r[2].encode()) % 5 for r in rows}
        rows = [row for row in rows if row[2] in fold_of]
        labels, numbers = np.array([r[1] for r in rows]), np.array([fold_of[r[2]] for r in rows])
        accuracies[feature] = []
        for layer in range(len(rows[0][0])):
            table, right = np.stack([row[0][layer] for row in rows]), 0
            for test in (numbers == number for number in np.unique(numbers)):
                model = LogisticRegression().fit(table[~test], labels[~test])
                right += np.sum(model.predict(table[test]) == labels[test])
            accuracies[feature].append(right / len(rows))
    print(json.dumps({"encoding": encoding, "accuracies": accuracies}))
