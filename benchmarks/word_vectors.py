"""Get 6,000 words' vectors from a 200,000 x 300 .vec file, against gensim's plain load.

    python benchmarks/word_vectors.py

Each reader runs in a new process, with nothing cached but the file itself. Time and added peak
memory are counted from after the imports. Linux only.
"""

import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

WORDS, WIDTH, WANTED = 200_000, 300, 6_000


def write(path):
    random = np.random.default_rng(0)
    # Rows repeat, which neither reader can tell, so that writing takes a second and not a minute.
    rows = [" ".join(f"{x:.4f}" for x in random.normal(0, 0.1, WIDTH)) for _ in range(997)]
    with path.open("w", encoding="utf-8") as file:
        file.write(f"{WORDS} {WIDTH}\n")
        file.writelines(f"ord{'å' * (i % 2)}{i} {rows[i % 997]}\n" for i in range(WORDS))


def megabytes(field):
    return int(re.search(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def measure(reader, path):
    if reader == "gensim":
        from gensim.models import KeyedVectors
    else:
        from tfblm.encoders.word_vectors import load_vectors

    chosen = np.random.default_rng(1).choice(WORDS, WANTED, replace=False)
    words = [f"ord{'å' * (i % 2)}{i}" for i in chosen]
    before, start = megabytes("VmRSS"), time.perf_counter()
    if reader == "gensim":
        vectors = KeyedVectors.load_word2vec_format(path)[words]
    else:
        vectors = load_vectors(path, words).vectors
    seconds, added = time.perf_counter() - start, megabytes("VmHWM") - before
    print(f"{reader:7} {seconds:8.2f} {added:11.0f} {np.abs(vectors).sum(dtype=float):13.4f}")


if __name__ == "__main__":
    if len(sys.argv) > 1:
        measure(*sys.argv[1:])
    else:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "words.vec")
            write(path)
            print("reader   seconds  added (MB)      checksum", flush=True)
            for reader in ("tfblm", "gensim"):
                subprocess.run([sys.executable, __file__, reader, path], check=True)
