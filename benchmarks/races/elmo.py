"""The Keras ELMo against the original library, at the published size with random weights.

Both give the vectors of every noun in the first sentences that have one.
"""

import logging
import tempfile
import time
from pathlib import Path

import numpy as np
import torch
from elmoformanylangs import Embedder
from elmoformanylangs.frontend import Model
from elmoformanylangs.modules.embedding_layer import EmbeddingLayer

from tfblm.encoders.elmo import ElmoEncoder
from tfblm.encoders.elmo_folder import PUBLISHED
from tfblm.encoders.protocol import Word
from tfblm.io.records import to_json
from tfblm.words.treebank import read_treebank

SPECIAL = ["<oov>", "<bos>", "<eos>", "<pad>", "<bow>", "<eow>"]


def write_model(folder: Path, tokens: set[str]) -> None:
    config = PUBLISHED.model_dump() | {"dropout": 0.1}
    (folder / "sizes.json").write_text(to_json(config))
    (folder / "config.json").write_text('{"config_path": "sizes.json"}')
    tables = []
    for name, entries in (("word", tokens), ("char", set("".join(tokens)) - {" "})):
        ids = {entry: i for i, entry in enumerate([*SPECIAL, *sorted(entries)])}
        lines = "".join(f"{entry}\t{i}\n" for entry, i in ids.items())
        (folder / f"{name}.dic").write_text(lines, encoding="utf-8")
        tables.append(EmbeddingLayer(config["token_embedder"][f"{name}_dim"], ids, fix_emb=False))
    torch.manual_seed(0)
    model = Model(config, *tables)
    torch.save(model.token_embedder.state_dict(), folder / "token_embedder.pkl")
    torch.save(model.encoder.state_dict(), folder / "encoder.pkl")


def ported(encoder: ElmoEncoder, words: list[Word]) -> np.ndarray:
    positions, vectors = map(np.concatenate, zip(*encoder.encode_words(words), strict=True))
    return vectors[np.argsort(positions)]


def original(embedder: Embedder, words: list[Word]) -> np.ndarray:
    sentences = list(dict.fromkeys(word.tokens for word in words))
    embedder.model.encoder.reset_states()
    with torch.inference_mode():
        layers = dict(zip(sentences, embedder.sents2elmo(sentences, -2), strict=True))
    return np.array([layers[word.tokens][:, word.position] for word in words])


def main(treebank: Path = Path("nouns.conllu"), sentences: int = 256) -> None:
    logging.disable(logging.INFO)
    words = [one.word() for one in read_treebank(treebank).words if one.upos == "NOUN"]
    chosen = list(dict.fromkeys(word.tokens for word in words))[:sentences]
    words = [word for word in words if word.tokens in chosen]
    with tempfile.TemporaryDirectory() as folder:
        write_model(Path(folder), {token for tokens in chosen for token in tokens})
        models = {ported: ElmoEncoder(folder), original: Embedder(folder)}
        # One batch only, since the original carries its state into the next.
        few = words[:40]
        ours, theirs = (encode(model, few) for encode, model in models.items())
        error, largest = np.abs(ours - theirs).max(), np.abs(theirs).max()
        print(f"largest difference {error:.1e}, in values up to {largest:.2f}")
        print(f"{len(words)} nouns, {len(chosen)} sentences, {sum(map(len, chosen))} tokens")
        for encode, model in models.items():
            start = time.perf_counter()
            encode(model, words)
            print(
                f"{encode.__name__}: {len(chosen) / (time.perf_counter() - start):.1f} sentences/s"
            )


if __name__ == "__main__":
    main()
