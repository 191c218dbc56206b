"""Small sets of minimal pairs, in each format."""

import json
from pathlib import Path

from tests.samples import NOUNS

PAIRS = [("The bal is here.", "The bal are here."), ("Yes, the bems go.", "Yes, the bems goes.")]


def write(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text, "utf-8")
    return Path(name)


def blimp(pairs=PAIRS, term="s-selection"):
    rows = ({"sentence_good": a, "sentence_bad": b, "linguistics_term": term} for a, b in pairs)
    return "".join(json.dumps(row) + "\n" for row in rows)


def suite(formula, *items):
    """Each item is a mapping from a condition's name to its regions."""
    conditions = (
        [
            {
                "condition_name": name,
                "regions": [{"region_number": n, "content": c} for n, c in enumerate(regions, 1)],
            }
            for name, regions in item.items()
        ]
        for item in items
    )
    return {
        "meta": {"metric": "sum"},
        "predictions": [{"type": "formula", "formula": formula}],
        "items": [{"conditions": own} for own in conditions],
    }


def treebank(nouns=12):
    """In each sentence a determiner agrees with its noun, and a verb with its subject."""
    lines = []
    for noun, other in zip(NOUNS[:nouns], NOUNS[nouns:], strict=False):
        for number, this, ending in (("Sing", "dil", ""), ("Plur", "dir", "s")):
            words = [
                (this, "dil", "DET", f"Number={number}", 2, "det"),
                (noun + ending, noun, "NOUN", f"Number={number}", 5, "nsubj"),
                ("of", "of", "ADP", "_", 4, "case"),
                (other, other, "NOUN", "Number=Sing", 2, "nmod"),
                (
                    "kun" + "x" * len(ending),
                    "kun",
                    "VERB",
                    f"Number={number}|VerbForm=Fin",
                    0,
                    "root",
                ),
                ("gal", "gal", "ADV", "_", 5, "advmod"),
                (".", ".", "PUNCT", "_", 5, "punct"),
            ]
            for at, (form, lemma, upos, features, head, relation) in enumerate(words, 1):
                lines.append(
                    f"{at}\t{form}\t{lemma}\t{upos}\t_\t{features}\t{head}\t{relation}\t_\t_"
                )
            lines.append("")
    return "\n".join(lines)
