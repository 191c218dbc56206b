"""The gender studies' results, for a person to read."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tfblm.cli.common import print_table
from tfblm.gender.doubts import fired_controls, weak_scores, weak_transfers

if TYPE_CHECKING:
    from tfblm.gender.ablation import AblationResult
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
    pairs = [(s, t, pair) for s, row in result.pairs.items() for t, pair in row.items()]
    print_table(
        ["trained", "tested", "accuracy (95%)", "balanced", "less chance", "loss"],
        [(s, t, accuracy_text(p), p.balanced_accuracy, p.corrected, p.loss) for s, t, p in pairs],
    )
    across = [
        (
            f"{source} on {target}",
            difference_text(pair.versus_own),
            pair.same_spelling,
            pair.new_spellings.accuracy if pair.new_spellings else "none left",
        )
        for source, target, pair in pairs
        if source != target
    ]
    if across:
        print_table(["pair", "gain on target's own", "spelled alike", "without those"], across)
    _conclude(languages, weak_transfers(asdict(result)), result.run)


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
    weak = weak_scores({f"layer {r.layer}": vars(r) for r in result.layers})
    _conclude({f"layer {r.layer}": r for r in result.layers}, weak, result.run)


def show_ablation(result: AblationResult) -> None:
    show_nouns(result)
    print_table(
        ["variant", "accuracy", "loss", "gain on raw"],
        [
            (name, accuracy_text(scores), scores.loss, difference_text(scores.versus_raw))
            for name, scores in result.variants.items()
        ],
        f"Majority class {result.variants['raw'].majority:.3f}, "
        f"best possible from stems {result.stem_ceiling:.3f}",
    )
    _conclude(result.variants, weak_scores(asdict(result)["variants"]), result.run)


def _conclude(systems: Mapping[str, Any], weak: list[str], run: Path) -> None:
    """Each system's `controls`, if they were run, and then every reason for doubt."""
    rows = []
    for name, system in systems.items():
        if controls := system.controls:
            code, spelling = controls.description_length, controls.spelling
            bits = f"{code.bits:.3f} ({code.prior_bits:.3f})"
            selectivity = controls.control_task.gain.mean
            rows.append((name, selectivity, bits, spelling.scores.accuracy, spelling.gain.mean))
    if rows:
        header = ["", "selectivity", "bits (no vectors)", "spelling alone", "gain on it"]
        print_table(header, rows, "Controls")
        fired = fired_controls({name: asdict(system) for name, system in systems.items()})
        print("\n".join(fired) or "No control fired.")
    print(*weak, f"Saved in {run}", sep="\n")


def accuracy_text(scores: Scores) -> str:
    return "{:.3f} ({:.3f}-{:.3f})".format(scores.accuracy, *scores.interval)


def difference_text(difference: Difference) -> str:
    return "{:+.3f} ({:+.3f}, {:+.3f})".format(difference.mean, *difference.interval)
