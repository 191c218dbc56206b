"""The reports of `tfblm gender transfer`, `layers` and `ablation`."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path

from tfblm.gender.controls import WARNINGS
from tfblm.gender.scores import PREDICTION_COLUMNS
from tfblm.report import plots
from tfblm.report.learned import learned_sections
from tfblm.report.plots import Line
from tfblm.report.sections import Record, Section, Table
from tfblm.tables import read_table

_COLUMNS = ["accuracy", "low", "high", "balanced", "loss", "majority", "chance", "nouns"]
_BOUNDS = "Low and high bound a 95% interval. Majority always names the commonest gender."
_POINTS = {
    "gender": "Each point is the hidden layer's output for a noun that the first fold tests."
}
_WORST = 15


def transfer_sections(record: Record, run: Path) -> Iterator[Section]:
    result = record["result"]
    pairs = [(s, t, pair) for s, row in result["pairs"].items() for t, pair in row.items()]
    yield Section(
        "Accuracy",
        f"Each language's classifier, on every language's held-out nouns. {_BOUNDS}",
        plots.heat_map(result["accuracy"], "trained on", "tested on", 0.5)
        if len(pairs) > 1
        else None,
        Table(["trained on", "tested on", *_COLUMNS], [(s, t, *_cells(p)) for s, t, p in pairs]),
        [
            f"{source} on {target}: not clearly above always naming the commonest gender."
            for source, target, pair in pairs
            if pair["interval"][0] <= pair["majority"]
        ],
    )
    if len(pairs) > 1:
        yield Section(
            "Balanced accuracy",
            "The mean of each gender's accuracy, which a common gender can't lift.",
            plots.heat_map(result["balanced_accuracy"], "trained on", "tested on", 0.5),
        )
    yield from _analysis(run, result["languages"], list(result["languages"]))


def layers_sections(record: Record, run: Path) -> Iterator[Section]:
    layers = record["result"]["layers"]
    x, first = [layer["layer"] for layer in layers], layers[0]

    def of(key: str) -> list:
        return [layer[key] for layer in layers]

    panels = {
        "All nouns": [
            Line("accuracy", x, of("accuracy"), plots.colour(0), of("interval")),
            Line("balanced accuracy", x, of("balanced_accuracy"), plots.colour(1)),
            Line("majority", x, of("majority"), plots.GREY, dashed=True),
        ]
    }
    if forms := [form for form in first["breakdown"] if "|" not in form]:
        panels["By form"] = [
            Line(form, x, [parts[form]["accuracy"] for parts in of("breakdown")], plots.colour(i))
            for i, form in enumerate(forms, 2)
        ]
    yield Section(
        "Accuracy by layer",
        f"Layer 0 is the embeddings. The gain is on layer {first['layer']}. {_BOUNDS}",
        plots.lines(panels, "layer", "accuracy"),
        Table(
            ["layer", *_COLUMNS, "gain"],
            [(one["layer"], *_cells(one), one["versus_first"]["mean"]) for one in layers],
        ),
    )
    systems = {f"layer-{layer['layer']}": layer for layer in layers}
    yield from _analysis(run, systems, [f"layer-{x[-1]}"])


def ablation_sections(record: Record, run: Path) -> Iterator[Section]:
    result = record["result"]
    variants = result["variants"]
    yield Section(
        "Accuracy",
        f"The gain is on the raw corpus. {_BOUNDS} No stemmed variant can pass "
        f"{result['stem_ceiling']:.3f}, since nouns with one stem have one vector.",
        plots.bars({"": {name: one["accuracy"] for name, one in variants.items()}}, "accuracy"),
        Table(
            ["corpus", *_COLUMNS, "gain"],
            [(name, *_cells(one), one["versus_raw"]["mean"]) for name, one in variants.items()],
        ),
    )
    yield from _analysis(run, variants, ["raw"])


def _cells(scores: Record) -> list[object]:
    rest = ("balanced_accuracy", "loss", "majority", "chance", "nouns")
    return [scores["accuracy"], *scores["interval"], *(scores[key] for key in rest)]


def _analysis(run: Path, systems: Mapping[str, Record], viewed: list[str]) -> Iterator[Section]:
    yield from _controls({n: one["controls"] for n, one in systems.items() if one["controls"]})
    table = read_table(
        run / "predictions.csv", set(PREDICTION_COLUMNS).issubset, ", ".join(PREDICTION_COLUMNS)
    )
    tested: Counter[str] = Counter()
    errors: dict[str, Counter[str]] = defaultdict(Counter)
    sureness: dict[tuple[str, str, str], list[float]] = defaultdict(list)
    for _, (*system, lemma, _, _, gender, predicted, probability) in table.rows:
        tested[name := " on ".join(system)] += 1
        if gender != predicted:
            errors[name][f"{gender} as {predicted}"] += 1
            sureness[lemma, gender, predicted].append(float(probability))
    kinds = sorted({kind for counts in errors.values() for kind in counts})
    if kinds:
        shares = {name: {k: errors[name][k] / n for k in kinds} for name, n in tested.items()}
        yield Section(
            "Errors by kind",
            "The share of the tested words that have one gender and are taken for another.",
            plots.heat_map(shares, "", "", floor=None),
            Table(["system", *kinds], [(name, *row.values()) for name, row in shares.items()]),
            folded=True,
        )
    for name in viewed:
        yield from learned_sections(run / "logs" / name, f"What the probe learned: {name}", _POINTS)
    if worst := sorted(sureness.items(), key=lambda item: -sum(item[1]))[:_WORST]:
        yield Section(
            "Worst nouns",
            "Those that are missed most often and most surely. A slip in the treebank often "
            "shows up here.",
            table=Table(
                ["lemma", "gender", "taken for", "times", "probability"],
                [(*noun, len(each), sum(each) / len(each)) for noun, each in worst],
            ),
        )


def _controls(systems: Mapping[str, Record]) -> Iterator[Section]:
    rows, warnings = [], []
    for name, controls in systems.items():
        task, code, spelling = (controls[key] for key in WARNINGS)
        rivals = [n for c in (task, spelling) for n in (c["scores"]["accuracy"], c["gain"]["mean"])]
        rows.append((name, *rivals, code["bits"], code["prior_bits"]))
        warnings += [f"{name}: {text}." for key, text in WARNINGS.items() if controls[key]["fires"]]
    if rows:
        header = ["shuffled genders", "selectivity", "spelling alone", "gain on spelling"]
        yield Section(
            "Controls",
            "The probe should beat the same probe on shuffled genders, and a classifier that sees "
            "only the spelling. Bits are those needed to send a noun's gender.",
            table=Table(["system", *header, "bits", "bits without vectors"], rows),
            warnings=warnings,
        )
