"""Erasing number from a BLM's vectors, to ask whether a probe relies on it.

Only a template, such as "Subj_pl P1_sg V_pl", says what number a sentence's phrases have. A place
in the context doesn't, since orders differ, and nor does a kind of error, which is relative to
the right answer.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tfblm.blm.problems import Problems
from tfblm.blm.task import BlmTask
from tfblm.errors import InputError, require_choice
from tfblm.evaluation.erasure import LeaceEraser
from tfblm.evaluation.runs import RunRecord
from tfblm.evaluation.spec import VALIDATION, Spec
from tfblm.evaluation.task import Dataset
from tfblm.evaluation.transforms import Change, Transform
from tfblm.io.records import digest

EVERY_PHRASE = "number"
_PHRASE = re.compile(r"(\w+)_(sg|pl)\b", re.IGNORECASE)


@dataclass(frozen=True)
class NumberErasure(Transform[BlmTask]):
    """LEACE of these `phrases`' number, fitted on the training problems' sentences and templates.

    Every sentence is then changed alike, so no test sentence's template or answer is read.
    `templates` is a hash of them, since the task's has none.
    """

    phrases: tuple[str, ...]
    templates: str

    def fit(self, data: Dataset[BlmTask], train: np.ndarray, seed: int) -> Change[BlmTask]:
        rows, numbers = _numbers(data.task.problems.take(train))
        if not (both := [numbers[name] for name in self.phrases if name in numbers]):
            raise InputError("can't erase number: a training part has no singular, or no plural")
        # A sentence that lacks the phrase is neutral, so whether it has one isn't erased.
        concepts = np.nan_to_num([own - np.nanmean(own) for own in both]).T
        eraser = LeaceEraser.fit(data.table[rows], concepts)
        return lambda own: replace(own, table=eraser.erase_table(own.table))


def erased_names(settings: Mapping[str, Any], problems: Problems) -> list[str]:
    """What a run is asked to erase, checked: "number", or phrases as the templates spell them."""
    if not (asked := settings.get("erase")):
        return []
    if not (phrases := _numbers(problems)[1]):
        raise InputError(
            "can't erase number, since no templates say which sentences are singular and which "
            "plural. It needs columns Sent_template_N or Answer_template_N, with cells such as "
            "'Subj_pl P1_sg V_pl', as tfblm generate writes for agreement",
            problems.file[0],
        )
    known = {name.lower(): name for name in (EVERY_PHRASE, *phrases)}
    names = sorted({known.get(name.lower(), name) for name in asked})
    for name in names:
        require_choice("thing to erase", name, known.values())
    return names


def add_erased(settings: dict[str, Any], finished: RunRecord) -> bool:
    """Add what a folder has erased to what is asked for. Says whether any of that is new."""
    had, asked = set(finished.settings.get("erase", ())), set(settings["erase"])
    settings["erase"] = sorted(had | asked)
    return not asked <= had


def erased_runs(names: Sequence[str], problems: Problems, runs: Sequence[Spec]) -> Iterator[Spec]:
    """A control for each name: a probe's `runs` again, trained and tested on erased vectors."""
    for name in names:
        is_every = name == EVERY_PHRASE
        system = "number-erased" if is_every else f"{name}-number-erased"
        phrases = tuple(_numbers(problems)[1]) if is_every else (name,)
        erasure = NumberErasure(phrases, digest(problems.pattern, problems.templates))
        for spec in runs:
            yield replace(
                spec,
                system=system,
                transforms=(erasure, *spec.transforms),
                parts={key: part for key, part in spec.parts.items() if key != VALIDATION},
                logs=None,
                weights=None,
                label=f"Control {system}, run {spec.first_fold + 1} of {len(runs)}",
                optional=True,
            )


def _numbers(problems: Problems) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """The sentences whose templates show number and, for each phrase that has both, its number.

    That is 0 for singular, 1 for plural, and NaN where the sentence lacks the phrase.
    """
    present = problems.present
    found = set(
        zip(problems.candidates[present].tolist(), problems.templates[present], strict=True)
    )
    for context, pattern in zip(problems.context.tolist(), problems.pattern, strict=True):
        # With a template missing, it is unknown which sentences the others are of.
        if len(templates := pattern.split(" | ")) == len(context):
            found.update(zip(context, templates, strict=True))
    parsed = ((row, dict(_PHRASE.findall(template))) for row, template in sorted(found))
    labelled = [(row, phrases) for row, phrases in parsed if phrases]
    code, numbers = {"sg": 0.0, "pl": 1.0, "": np.nan}, {}
    for name in sorted({name for _, phrases in labelled for name in phrases}):
        own = np.array([code[phrases.get(name, "").lower()] for _, phrases in labelled])
        if 0 < np.nanmean(own) < 1:
            numbers[name] = own
    return np.array([row for row, _ in labelled], int), numbers
