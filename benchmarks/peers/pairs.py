"""Minimal pairs scored by minicons, in batches of 32 sorted by length.

It runs in an environment of its own, and so imports nothing of tfblm. It reads a job as JSON, and
prints each text's log-probability and the seconds that they took.
"""

import json
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from minicons.scorer import IncrementalLMScorer, MaskedLMScorer

BATCH = 32

Text = tuple[str, tuple[int, int] | None]


def total(scores: Any) -> float:
    return float(scores.sum())


def causal(model: str) -> tuple[Any, Callable[[list[Text]], list[float]]]:
    scorer = IncrementalLMScorer(model, "cpu")

    def score(batch: list[Text]) -> list[float]:
        texts = [text for text, _ in batch]
        if batch[0][1] is None:
            return scorer.sequence_score(texts, total, bos_token=True)
        # The text has been cut after its span. A token may start at the space before the span.
        tokens = scorer.sequence_score(texts, lambda scores: scores, bos_token=True)
        offsets = scorer.tokenizer(texts, return_offsets_mapping=True)["offset_mapping"]
        return [
            total(scores[[b > span[0] or (b == span[0] and text[a:b] == " ") for a, b in own]])
            for (text, span), scores, own in zip(batch, tokens, offsets, strict=True)
        ]

    return scorer.tokenizer, score


def masked(model: str) -> tuple[Any, Callable[[list[Text]], list[float]]]:
    scorer = MaskedLMScorer(model, "cpu", PLL_metric="within_word_l2r")

    def score(batch: list[Text]) -> list[float]:
        if batch[0][1] is None:
            texts = [text for text, _ in batch]
            return scorer.sequence_score(texts, total, PLL_metric="within_word_l2r")
        parts = [(text[:start], text[start:end], text[end:]) for text, (start, end) in batch]
        return scorer.conditional_score(*map(list, zip(*parts, strict=True)), "", total)

    return scorer.tokenizer, score


def main() -> None:
    job = json.loads(Path(sys.argv[1]).read_text(encoding="utf-8"))
    tokenizer, score = (causal if job["causal"] else masked)(job["model"])
    # What follows its span is nothing to a causal model, so minicons is spared that too.
    texts = [(t[: span[1]] if span and job["causal"] else t, span) for t, span in job["texts"]]
    score(texts[:2])
    start = time.perf_counter()
    lengths = [len(ids) for ids in tokenizer([text for text, _ in texts])["input_ids"]]
    order, scores = sorted(range(len(texts)), key=lengths.__getitem__), {}
    for batch in (order[i : i + BATCH] for i in range(0, len(order), BATCH)):
        scores.update(zip(batch, score([texts[i] for i in batch]), strict=True))
    seconds = time.perf_counter() - start
    print(json.dumps({"seconds": seconds, "scores": [scores[i] for i in range(len(texts))]}))


if __name__ == "__main__":
    main()
