"""Peak memory of corpus preparation as the corpus grows.

    python benchmarks/corpus_memory.py TEXT_FILE

The file's first megabyte is repeated to each size, as lines, as one line and as a Wikipedia
dump. Every line gets a new word, so that the vocabulary grows as well.
"""

import multiprocessing
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from itertools import count, cycle
from pathlib import Path
from xml.sax.saxutils import escape

from tfblm.files import open_bytes
from tfblm.gender.corpus import prepare_corpus
from tfblm.gender.variants import variants_for

MEGABYTES = (4, 16, 64)
PAGE = "<page><ns>0</ns><revision><text>{}</text></revision></page>\n"
FORMS = {
    "lines": ("", lambda line: f"{line}\n", ""),
    "one line": ("", lambda line: f"{line} ", ""),
    "dump": ("<mediawiki>", lambda line: PAGE.format(escape(line)), "</mediawiki>"),
}


def write_corpus(lines: list[str], form: str, size: int, path: Path) -> None:
    start, wrap, end = FORMS[form]
    with path.open("wb") as file:
        file.write(start.encode())
        for number, line in zip(count(), cycle(lines)):
            file.write(wrap(f"{line} ord{number}").encode())
            if file.tell() >= size:
                break
        file.write(end.encode())


def prepare(path: Path) -> tuple[float, float]:
    """Peak resident MB, and CPU seconds, to tokenise and then write the costliest variant."""
    start = time.process_time()
    prepare_corpus([path], path.with_name("raw"))
    variants_for("sv")["no-articles-stemmed"].write(path.with_name("raw"), path.with_name("out"))
    unit = 2**20 if sys.platform == "darwin" else 2**10
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / unit, time.process_time() - start


def main(source: Path) -> None:
    with open_bytes(source) as stream:
        lines = [line.decode().strip() for line in stream.readlines(2**20)]
    print("form, corpus MB, peak MB, CPU seconds")
    for form in FORMS:
        for megabytes in MEGABYTES:
            # A fresh process each time, since the peak never falls.
            spawn = multiprocessing.get_context("spawn")
            with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(1, spawn) as pool:
                path = Path(folder, "corpus.txt")
                write_corpus(lines, form, megabytes * 2**20, path)
                peak, seconds = pool.submit(prepare, path).result()
            print(f"{form}, {megabytes}, {peak:.0f}, {seconds:.1f}", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
