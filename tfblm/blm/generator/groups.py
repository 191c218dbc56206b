"""Families spelled out, dealt to the splits, and pooled for mixing."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from tfblm.blm.families import related_texts
from tfblm.blm.generator.lexicon import Family
from tfblm.blm.generator.spelling import Spelling
from tfblm.blm.generator.templates import phrases_of
from tfblm.errors import InputError
from tfblm.evaluation.groups import joined

SPLITS = ("train", "test", "validation", "train", "train")
"""Dealt in turn, so that any number of families is split about 60:20:20."""
POOL = 5
"""Families mixed together in type III. Small pools leave many groups for an interval."""


@dataclass(frozen=True)
class Group:
    """Words that a problem draws on. No sentence is in two groups."""

    name: str
    split: str
    sentences: Mapping[str, Sequence[str]]
    """Template -> its distinct sentences."""


def spell_out(
    families: Sequence[Family], structures: Sequence[Collection[str]], spelling: Spelling
) -> tuple[list[Group], dict[int, str]]:
    """A group for each usable row, and for each of the others its line -> why it is not.

    `structures` has each one's templates. Rows that their words show to be one family get one name
    and one split.
    """
    slots = {template: phrases_of(template) for template in sorted(set().union(*structures))}
    spelled = [
        {
            template: list(
                dict.fromkeys(
                    spelling.sentence(phrases[name] for name in names)
                    for phrases in (family.phrases, *family.variants)
                )
            )
            for template, names in slots.items()
        }
        for family in families
    ]
    clauses = [[s for t in own for s in one[t]] for one in spelled for own in structures]
    row = np.arange(len(clauses)) // len(structures)
    # A family that is skipped keeps its turn, so that no other setting moves one between splits.
    turns = joined(related_texts(clauses), row)[:: len(structures)].tolist()
    groups, skipped = [], {}
    taken: dict[str, int] = {}
    names: dict[int, str] = {}
    for turn, family, sentences in zip(turns, families, spelled, strict=True):
        if reason := _clash(sentences, taken):
            skipped[family.line] = reason
        else:
            taken.update((text, family.line) for texts in sentences.values() for text in texts)
            name = names.setdefault(turn, f"family-{family.number}")
            groups.append(Group(name, SPLITS[turn % len(SPLITS)], sentences))
    return groups, dict(sorted(skipped.items()))


def _clash(sentences: Mapping[str, Sequence[str]], taken: Mapping[str, int]) -> str | None:
    forms: dict[str, str] = {}
    for template, texts in sentences.items():
        for text in texts:
            if text in taken:
                return f'line {taken[text]} also gives "{text}"'
            if forms.setdefault(text, template) != template:
                differing = set(template.split()) ^ set(forms[text].split())
                return f'{" and ".join(sorted(differing))} read the same: "{text}"'
    return None


def pool(groups: Sequence[Group]) -> list[Group]:
    """Join the families of each split, about `POOL` at a time, keeping the splits interleaved."""
    families: dict[str, list[Group]] = {}
    for group in groups:
        families.setdefault(group.name, []).append(group)
    rows, pools = list(families.values()), []
    for split in dict.fromkeys(SPLITS):
        members = [i for i, own in enumerate(rows) if own[0].split == split]
        if len(members) < 2:
            raise InputError(
                f"type III mixes families within a split, and {split} has {len(members)}: "
                "it needs at least 8 usable families; --type I and II take fewer"
            )
        count = max(1, len(members) // POOL)
        pools += [
            members[i * len(members) // count : (i + 1) * len(members) // count]
            for i in range(count)
        ]
    return [
        Group(
            f"pool-{number}",
            rows[members[0]][0].split,
            {
                template: [
                    text for i in members for row in rows[i] for text in row.sentences[template]
                ]
                for template in groups[0].sentences
            },
        )
        for number, members in enumerate(sorted(pools), 1)
    ]
