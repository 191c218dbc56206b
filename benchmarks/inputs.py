"""The benchmarks' inputs, made in the current folder.

Problems are generated Italian ones. All vectors, and the gender study's language, are made up. The
probes' and the encoder's kernels were tuned on other data, French BLM-AgrF type I.
"""

import csv
import shutil
from dataclasses import dataclass
from itertools import islice, product
from pathlib import Path
from typing import Any

import tfblm
from tfblm.io.tables import write_table

SEED = 11
WIDTH = 300


@dataclass(frozen=True)
class Size:
    problems: int
    epochs: int
    sentences: int
    nouns: int
    encoded_nouns: int
    words: int
    corpus: int
    pairs: int
    changed: int


SIZES = {
    "small": Size(2_400, 10, 100, 2_000, 200, 20_000, 100_000, 100, 20),
    "large": Size(38_400, 1, 2_000, 20_000, 1_000, 200_000, 1_000_000, 1_000, 80),
}

_PIPELINE = """
title = "Two probes"
inputs.problems.path = "problems.csv"
inputs.vectors.path = "vectors.npz"
[studies.probes]
data = "problems"
encoder = "vectors"
each.probe = ["vae", "dual-vae"]
runs = 1
epochs = {epochs}
"""


def make(size: Size) -> None:
    import numpy as np

    random = np.random.default_rng(SEED)
    tfblm.generate("problems.csv", language="it", type="III", problems=size.problems, seed=SEED)
    sentences = write_vectors("problems.csv", "vectors.npz", layers=2)
    write_lines("sentences.txt", random.permutation(sentences)[: size.sentences])
    with Path("problems.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = islice(csv.DictReader(file), size.pairs)
        write_table(
            Path("pairs.csv"), ["good", "bad"], ([r["Answer_1"], r["Answer_2"]] for r in rows)
        )
    Path("pipeline.toml").write_text(_PIPELINE.format(**vars(size)), encoding="utf-8")
    shutil.make_archive("download", "gztar", ".", "problems.csv")
    _gender(size, random)
    # These fill the cache, too.
    for layer, name in enumerate(("other", "trained")):
        tfblm.run("problems.csv", encoder="vectors.npz", layer=layer, runs=1, epochs=1, out=name)
    tfblm.export("trained", "model")


def write_vectors(problems: str, out: str, layers: int = 1) -> list[str]:
    """Random vectors, 768 wide, for the problems' sentences, which it returns."""
    import numpy as np

    from tfblm.blm.readers import read_problems

    sentences = list(read_problems(problems).sentences)
    vectors = np.random.default_rng(SEED).standard_normal((len(sentences), layers, 768), "float32")
    vectors *= 0.3
    np.savez(out, sentences=sentences, vectors=vectors)
    return sentences


def write_lines(name: str, lines: Any) -> None:
    with Path(name).open("w", encoding="utf-8") as file:
        file.writelines(f"{line}\n" for line in lines)


def _gender(size: Size, random: Any) -> None:
    """Two languages with the same words, whose vectors differ by a rotation and by noise."""
    import numpy as np

    syllables = list(map("".join, product("bdfgklmnprstv", "aeiouyåäö")))
    every = map("".join, islice(product(syllables, repeat=3), size.words * 7))
    words = random.permutation(list(every))[: size.words]
    neuter = random.random(size.words) < 0.3
    shared = random.normal(size=(size.words, WIDTH)) + np.outer(
        neuter, random.normal(size=WIDTH) / 5
    )
    for language in ("sv", "da"):
        rotation = np.linalg.qr(random.normal(size=(WIDTH, WIDTH)))[0]
        vectors = (shared + random.normal(size=shared.shape) / 3) @ rotation / 10
        numbers = " %.4f" * WIDTH
        rows = (word + numbers % tuple(row) for word, row in zip(words, vectors, strict=True))
        write_lines(f"{language}.vec", [f"{size.words} {WIDTH}", *rows])
    write_lines("sv-da.txt", (f"{word} {word}" for word in words[-5_000:]))

    phrases = np.where(neuter, "ett ", "en ") + words

    def sentence(noun: int) -> str:
        forms = [*phrases[noun].split(), *random.choice(words, 8)]
        gender = f"Gender={'Neut' if neuter[noun] else 'Com'}"
        rest = [f"en\tDET\t_\t{gender}\t2\tdet", f"{forms[1]}\tNOUN\t_\t{gender}\t0\troot"]
        rest += [f"{form}\tX\t_\t_\t2\tdep" for form in forms[2:]]
        rows = enumerate(zip(forms, rest, strict=True), 1)
        return "".join(f"{i}\t{form}\t{columns}\t_\t_\n" for i, (form, columns) in rows)

    write_lines("nouns.conllu", map(sentence, range(size.nouns)))
    write_lines("few.conllu", map(sentence, range(size.encoded_nouns)))
    corpus = random.choice(phrases[: size.nouns // 2], (size.corpus // 20, 10))
    write_lines("corpus.txt", map(" ".join, corpus))
