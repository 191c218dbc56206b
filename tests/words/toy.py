"""A made-up language, and an encoder that holds known features in known layers."""

from pathlib import Path

import numpy as np

from tfblm.encoders.protocol import SentenceEncoder, WordEncoder

ARTICLES = {"Masc": "lo", "Fem": "la"}
CASES = {"Nom": "ka", "Acc": "ko", "Dat": "ki"}


def lemmas(count, seed):
    random = np.random.default_rng(seed)
    return ["".join(random.choice(list("bdfgkmnptvaeiou"), 7)) for _ in range(count)]


def write_treebank(path, nouns=120, seed=0, genders=("Masc", "Fem"), first=0):
    """Sentences of a case particle, an article, a noun and an adjective. Each noun comes 4 times.

    Only Number is spelled on the noun. Mark is arbitrary for each lemma, and shows nowhere.
    """
    random, adjectives, lines = np.random.default_rng(seed), lemmas(150, 99), []
    for number, noun in list(enumerate(lemmas(nouns, seed)))[first:]:
        gender, mark = genders[number % 2], random.choice(["A", "B"])
        article = list(ARTICLES.values())[number % 2]
        for ending, plural in [("", "Sing"), ("s", "Plur")] * 2:
            case, adjective = random.choice(list(CASES)), random.choice(adjectives)
            features = f"Case={case}|Gender={gender}|Mark={mark}|Number={plural}"
            rows = [
                (CASES[case], CASES[case], "ADP", "_", 3, "case"),
                (article, "l", "DET", f"Gender={gender}", 3, "det"),
                (noun + ending, noun, "NOUN", f"{features}|Number[psor]={plural}", 0, "root"),
                (adjective, adjective, "ADJ", f"Gender={gender}", 3, "amod"),
            ]
            lines += [
                f"{n}\t{form}\t{lemma}\t{tag}\t_\t{feats}\t{head}\t{relation}\t_\t_"
                for n, (form, lemma, tag, feats, head, relation) in enumerate(rows, 1)
            ]
            lines.append("")
    Path(path).write_text("\n".join(lines), encoding="utf-8")
    return str(path)


class Planted(WordEncoder, SentenceEncoder):
    """Every layer tells which word it is. Layer 1 adds its sentence's gender, and layer 2 case."""

    width, depth, pools_itself = 24, 2, True

    def __init__(self, strength=8, name="planted"):
        self.strength, self.name, self.identity, self.asked = strength, name, f"toy {strength}", []

    def layers(self, text, form):
        own = np.random.default_rng(list(form.removesuffix("s").encode())).normal(size=self.width)
        table = np.tile(own, (3, 1))
        table[1, 0] += self.strength * ("la" in text.split())
        table[2, 1:4] += [self.strength * (one in text.split()) for one in CASES.values()]
        return np.float32(table)

    def encode_words(self, words):
        self.asked += {word.text for word in words}
        yield np.arange(len(words)), np.stack([self.layers(w.text, w.form) for w in words])

    def encode(self, sentences, views):
        self.asked += sentences
        every = np.stack([self.layers(text, text) for text in sentences])
        yield np.arange(len(sentences)), every[:, [view.layer for view in views]]

    def untrained(self, seed):
        return Planted(0)
