"""The gender studies' results, for a person to read."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

from tfblm.cli.common import print_table

if TYPE_CHECKING:
    from tfblm.gender.controls import Controls
    from tfblm.gender.layers import LayersResult
    from tfblm.gender.nouns import NounCounts
    from tfblm.gender.scores import Difference, Scores
    from tfblm.gender.transfer import TransferResult


def show_nouns(counts: NounCounts) -> None:
    rows = [(name, count, count / counts.nouns) for name, count in counts.classes.items()]
    print_table(["gender", "nouns", "share"], rows, f"{counts.nouns} nouns")
    if counts.dropped:
        print_table(["left out", "lemmas"], counts.dropped.items())


def show_transfer(result: TransferResult) -> None:
    languages = result.languages
    print_table(
        ["language", "nouns", "coverage", "majority", "vectors"],
        [
            (
                name,
                found.nouns,
                found.coverage,
                result.majority[name],
                f"aligned by {found.dictionary_pairs} pairs"
                if found.dictionary_pairs
                else "as given",
            )
            for name, found in languages.items()
        ],
    )
    for title, cell in {
        "Accuracy, with its 95% interval": accuracy_text,
        "Balanced accuracy": lambda pair: pair.balanced_accuracy,
        "Accuracy less chance": lambda pair: pair.corrected,
        "Loss": lambda pair: pair.loss,
    }.items():
        rows = [(source, *map(cell, row.values())) for source, row in result.pairs.items()]
        print_table(["trained on", *(f"on {name}" for name in languages)], rows, title)
    across = [
        (
            f"{source} -> {target}",
            difference_text(pair.versus_own),
            pair.same_spelling,
            pair.new_spellings.accuracy if pair.new_spellings else "none left",
        )
        for source, row in result.pairs.items()
        for target, pair in row.items()
        if source != target
    ]
    if across:
        print_table(["pair", "gain on target's own", "spelled alike", "without those"], across)
    show_controls({name: found.controls for name, found in languages.items()})
    print(f"Saved in {result.run}")


def show_layers(result: LayersResult) -> None:
    show_nouns(result)
    first = result.layers[0]
    print_table(
        ["layer", "accuracy", "balanced", "loss", f"gain on layer {first.layer}"],
        [
            (
                r.layer,
                accuracy_text(r),
                r.balanced_accuracy,
                r.loss,
                difference_text(r.versus_first),
            )
            for r in result.layers
        ],
        f"Majority class {first.majority:.3f}, chance {first.chance:.3f}",
    )
    # The finest cells only; --json has the others.
    forms = [f for f in first.breakdown if not any(f != g and f in g for g in first.breakdown)]
    if forms:
        print_table(
            ["layer", *(" ".join(p.partition("=")[2] for p in f.split("|")) for f in forms)],
            [
                ("nouns", *(first.breakdown[form].nouns for form in forms)),
                ("majority", *(first.breakdown[form].majority for form in forms)),
                *((r.layer, *(r.breakdown[f].accuracy for f in forms)) for r in result.layers),
            ],
            "Accuracy by form",
        )
    show_controls({f"layer {r.layer}": r.controls for r in result.layers})
    print(f"Saved in {result.run}")


def show_controls(systems: Mapping[str, Controls | None]) -> None:
    """Each system's controls, if they were run, and a line for each that fired."""
    from tfblm.gender.controls import WARNINGS

    rows, warnings = [], []
    for name, controls in systems.items():
        if controls is None:
            continue
        task, code, spelling = controls.control_task, controls.description_length, controls.spelling
        bits = f"{code.bits:.3f} ({code.prior_bits:.3f})"
        rows.append((name, task.gain.mean, bits, spelling.scores.accuracy, spelling.gain.mean))
        warnings += [f"{name}: {text}." for k, text in WARNINGS.items() if vars(controls)[k].fires]
    if rows:
        header = ["", "selectivity", "bits (no vectors)", "spelling alone", "gain on it"]
        print_table(header, rows, "Controls")
        print("\n".join(warnings) or "No control fired.")


def accuracy_text(scores: Scores) -> str:
    return "{:.3f} ({:.3f}-{:.3f})".format(scores.accuracy, *scores.interval)


def difference_text(difference: Difference) -> str:
    return "{:+.3f} ({:+.3f}, {:+.3f})".format(difference.mean, *difference.interval)
