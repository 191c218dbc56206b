"""BLM problems through an export, with the answers in their file's own order."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import compress
from pathlib import Path

import numpy as np

from tfblm.blm.problems import Problems, from_records
from tfblm.blm.readers import problem_sources, read_records
from tfblm.encoders.protocol import EncoderLike, TextError
from tfblm.encoders.store import embed_sentences
from tfblm.errors import InputError
from tfblm.evaluation.scores import picks
from tfblm.io.progress import progress
from tfblm.io.sources import Data, Readable, naming_rows
from tfblm.io.text import normalise
from tfblm.serving.manifest import SENTENCES, VECTORS
from tfblm.serving.models import Local, Remote

_BATCH, _LOCAL_BATCH = 32, 256
"""Problems a call. Text, and vectors sent as JSON, take far more room than vectors at hand."""


@dataclass(frozen=True)
class Solution:
    """`choice` counts the file's candidates from 0, and `scores` has one for each, repeats too.

    `tied` different sentences share the best score. `latent` is empty for a probe without one.
    `number` is the choice as the file counts it, 3 for Answer_3. If the file says which is right,
    `credit` is that one's share of the best score.
    """

    file: Path
    line: int
    choice: int
    text: str
    scores: list[float]
    tied: int
    latent: list[float]
    number: int
    credit: float | None


def solve_problems(
    model: Local | Remote, data: Data, encoder: EncoderLike | None
) -> list[Solution]:
    sources = problem_sources(data)
    with naming_rows(*sources):
        return _solve(model, sources, encoder)


def _solve(
    model: Local | Remote, sources: Sequence[Readable], encoder: EncoderLike | None
) -> list[Solution]:
    records = list(read_records(sources, marked=False))
    # The model never sees what the file says is right.
    problems = from_records(replace(record, right=[True]) for record in records)
    if (found := problems.context.shape[1]) != (wanted := model.manifest.sentences):
        raise records[0].error(f"{found} context sentences, where the model takes {wanted}")
    signature, table = _table(model, problems, encoder)

    size = _LOCAL_BATCH if isinstance(model, Local) and signature == VECTORS else _BATCH
    solutions, spelled = {}, cache(normalise)
    with progress("Predicting", len(problems), "problems") as advance:
        for rows, sent in _batches(problems, size):
            inputs = {"context": table[problems.context[rows]], "candidates": table[sent]}
            outputs = model.call(signature, inputs)
            with np.errstate(invalid="ignore"):
                shares = picks(outputs["scores"])
            for i, row in enumerate(rows):
                if not outputs["tied"][i]:
                    raise records[row].error("the model's scores are not numbers")
                texts = [problems.sentences[sentence] for sentence in sent[i]]
                places = [texts.index(spelled(text)) for text in records[row].candidates]
                choice, right = (
                    places.index(outputs["choice"][i]),
                    list(compress(places, records[row].right)),
                )
                solutions[row] = Solution(
                    file=problems.file[row],
                    line=int(problems.line[row]),
                    choice=choice,
                    text=texts[outputs["choice"][i]],
                    scores=outputs["scores"][i, places].tolist(),
                    tied=int(outputs["tied"][i]),
                    latent=outputs["latent"][i].tolist() if "latent" in outputs else [],
                    number=records[row].first + choice,
                    credit=float(shares[i, list(set(right))].sum()) if right else None,
                )
            advance(len(rows))
    return [solutions[row] for row in range(len(problems))]


def _table(
    model: Local | Remote, problems: Problems, encoder: EncoderLike | None
) -> tuple[str, np.ndarray]:
    """The signature to call, and what it takes for each distinct sentence."""
    if SENTENCES in model.manifest.signatures:
        return SENTENCES, np.array(problems.sentences, object)
    source = model.manifest.encoder
    assert source
    try:
        vectors = embed_sentences(
            source.load(encoder, problems.sentences), problems.sentences, source.views
        )
    except TextError as error:
        raise InputError(str(error), *problems.place_of(error.text)) from None
    if (found := vectors[0].size) != model.manifest.width:
        raise InputError(f"vectors {found} wide, where the model takes {model.manifest.width}")
    return VECTORS, vectors.reshape(len(vectors), -1)


def _batches(problems: Problems, size: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Problems with equally many candidates, (batch,), and those candidates, (batch, count).

    The graph can't tell apart sentences with one vector, and takes the first. So candidates go in
    the order of their text's hash, which says nothing of which is right.
    """
    lots = np.array([hashlib.sha256(text.encode()).hexdigest()[:16] for text in problems.sentences])
    counts = problems.present.sum(axis=1)
    for count in np.unique(counts):
        alike = np.flatnonzero(counts == count)
        for rows in np.split(alike, range(size, len(alike), size)):
            offered = problems.candidates[rows, :count]
            yield rows, np.take_along_axis(offered, lots[offered].argsort(axis=1), axis=1)
