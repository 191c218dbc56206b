"""The results of `run`, `compare`, `sweep` and `curve`."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from tfblm.results.base import (
    Block,
    Display,
    Measured,
    Result,
    Row,
    StudyResult,
    mixed_releases,
    scalars,
)

_UNCLEAR = "not clearly different"
ONE_RUN = "With one run there is no std, and intervals don't cover seeds."


@dataclass(frozen=True)
class PairedScore:
    """Another system on the same problems. `lead` is the probe's accuracy less this one's.

    `interval` is the lead's paired 95% interval. `beaten` says that all of it is above zero,
    and `better` that all of it is below: this system beats the probe.
    """

    accuracy: float
    lead: float
    interval: tuple[float, float]
    beaten: bool
    better: bool = False

    def __post_init__(self) -> None:
        vars(self)["better"] = self.interval[1] < 0

    @property
    def verdict(self) -> str:
        return "beaten" if self.beaten else "beats the probe" if self.better else _UNCLEAR

    def columns(self) -> Row:
        low, high = self.interval
        lead = {"lead": self.lead, "lead_low": low, "lead_high": high}
        return lead | {"beaten": self.beaten, "better": self.better}

    def cells(self) -> tuple[object, ...]:
        interval = "{:+.3f} to {:+.3f}".format(*self.interval)
        return self.accuracy, f"{self.lead:+.3f}", interval, self.verdict


@dataclass(frozen=True)
class Score:
    """One test set. `accuracy`, the paper's F1, is the mean of `runs`, and `std` their spread.

    `problems` is per run. `overlap` is the share of its sentences that training or validation
    had. `errors` are shares of all problems, so they add up to 1 - `accuracy`. Intervals are 95%
    and cover families and seeds. One run has no `std`, and its intervals cover families only.
    `controls` always has "answer-only".
    """

    name: str
    accuracy: float
    std: float | None
    interval: tuple[float, float]
    runs: tuple[float, ...]
    problems: int
    overlap: float
    chance: float
    answer_only: float
    errors: dict[str, float]
    controls: dict[str, PairedScore]

    def __post_init__(self) -> None:
        if len(self.runs) < 2:  # Earlier releases stored 0.
            vars(self)["std"] = None

    @property
    def text(self) -> str:
        return f"{self.accuracy:.3f}" + ("" if self.std is None else f" ± {self.std:.3f}")

    @property
    def heading(self) -> str:
        """Says what `text` is."""
        return "" if self.std is None else " ± std"

    def caveats(self) -> Iterator[str]:
        yield ONE_RUN if self.std is None else f"± is the std over {len(self.runs)} runs."

    def row(self) -> Row:
        row = scalars(self)
        return {"set": row.pop("name")} | row

    def warnings(self, name: str) -> Iterator[str]:
        """Reasons to doubt the score, of a set that goes by this `name`."""
        if self.overlap > 0.05:
            yield f"{name}: training saw {self.overlap:.0%} of these sentences."
        if not self.controls["answer-only"].beaten:
            yield f"{name}: not clearly above picking from the answers alone."


@dataclass(frozen=True)
class RunResult(StudyResult):
    """`scores` has the held-out part first, and then each other test set.

    `split` is "given" where the data came with a test part. `held_out` is what a test part holds
    out: "families", "answer sets", "problems" or "given". `train_size` counts training and
    validation problems together, in the first run. `seconds_per_epoch` is the median.
    `validation` has the validation accuracy of each run's weights, by their name.
    """

    probe: str
    parameters: int
    seconds_per_epoch: float
    split: str
    held_out: str
    train_size: int
    merged_candidates: int
    best_epochs: tuple[int, ...]
    scores: tuple[Score, ...]
    validation: dict[str, float] = field(default_factory=dict)

    def rows(self) -> Iterator[Row]:
        """For each test set, the probe and then each control."""
        for score in self.scores:
            yield {"system": self.probe} | score.row()
            for name, other in score.controls.items():
                row = {"system": name, "set": score.name, "accuracy": other.accuracy}
                yield row | other.columns()

    def measured(self) -> Iterator[Measured]:
        for score in self.scores:
            yield score.name, "accuracy", score.accuracy, score.std
            for kind, share in score.errors.items():
                yield score.name, f"errors: {kind}", share, None

    def blocks(self) -> Iterator[Block]:
        yield (
            f"{self.probe}: {self.parameters:,} parameters, {self.train_size:,} problems, "
            f"{self.seconds_per_epoch:.2f} s an epoch. Held out: {self.held_out}."
        )
        if self.merged_candidates:
            yield f"{self.merged_candidates:,} repeated candidates were merged."
        accuracy = f"accuracy{self.scores[0].heading}"
        yield Display(
            ["test set", "problems", accuracy, "overlap", "chance", "answer-only"],
            [(s.name, s.problems, s.text, s.overlap, s.chance, s.answer_only) for s in self.scores],
        )
        yield from self.scores[0].caveats()
        for score in self.scores:
            yield Display(["error", "share"], score.errors.items(), score.name)
            if len(score.controls) > 1:
                rows = [(name, *other.cells()) for name, other in score.controls.items()]
                yield Display(["control", "accuracy", "lead", "95% interval", ""], rows)
            yield from score.warnings(score.name)
        yield from self.closing()


@dataclass(frozen=True)
class ComparedSet:
    """The first run's `accuracy` on a test set, and the `second` run's beside it.

    `runs` counts each one's runs that tested these problems.
    """

    name: str
    problems: int
    accuracy: float
    second: PairedScore
    runs: tuple[int, ...] = ()


@dataclass(frozen=True)
class Comparison(Result):
    """`first` and `second` are the runs' folders. `releases` of tfblm made their fits."""

    differences: tuple[ComparedSet, ...]
    releases: tuple[str, ...] = ()
    first: str = "first"
    second: str = "second"

    def rows(self) -> Iterator[Row]:
        for one in self.differences:
            row = {"set": one.name, "problems": one.problems, "accuracy": one.accuracy}
            yield row | {"second_accuracy": one.second.accuracy} | one.second.columns()

    def blocks(self) -> Iterator[Block]:
        rows: list[tuple[object, ...]] = []
        sets: dict[str, list[str]] = {}
        for one in self.differences:
            verdict = f"{self.first} and {self.second} are {_UNCLEAR}"
            if one.second.beaten or one.second.better:
                order = 1 if one.second.beaten else -1
                verdict = " beats ".join((self.first, self.second)[::order])
            sets.setdefault(verdict, []).append(one.name)
            rows.append((one.name, one.problems, one.accuracy, *one.second.cells()[:-1], verdict))
        names = (self.first, self.second, f"lead of {self.first}")
        yield Display(["test set", "problems", *names, "95% interval", "verdict"], rows)
        yield from mixed_releases(self.releases)
        if any(1 in one.runs for one in self.differences):
            yield "Where one run alone tested these problems, the interval doesn't cover its seed."
        verdicts = (f"{verdict} on {', '.join(own)}" for verdict, own in sets.items())
        yield f"On the problems that both tested, {'; '.join(verdicts)}."


@dataclass(frozen=True)
class Validated:
    """`validation` is the mean of `validation_runs`, accuracies. `scores` are as in a run."""

    validation: float
    validation_runs: tuple[float, ...]
    scores: tuple[Score, ...]

    def rows(self) -> Iterator[Row]:
        return (scalars(self) | score.row() for score in self.scores)

    def header(self) -> list[str]:
        return ["validation", *(score.name + score.heading for score in self.scores)]

    def cells(self) -> list[object]:
        return [self.validation, *(score.text for score in self.scores)]


@dataclass(frozen=True)
class SweepCell(Validated):
    """What `tfblm run` gives with this encoder, layer and pooling."""

    encoder: str
    layer: int
    pooling: str

    @property
    def name(self) -> str:
        return f"{self.encoder}, layer {self.layer}, {self.pooling}"


@dataclass(frozen=True)
class CellComparison:
    """The `first` cell's `lead` on the `second`, on "validation" or a test set.

    The intervals of all a set's pairs hold together at 95%. A `significant` one leaves out zero.
    """

    first: str
    second: str
    set: str
    lead: float
    interval: tuple[float, float]
    significant: bool


@dataclass(frozen=True)
class SweepResult(StudyResult):
    """`best` has the highest mean validation accuracy.

    `selected` is each test set's accuracy when every run picks a cell by its own validation part.
    It is the figure to report: one run's validation families are another's test families, so even
    `best` has seen a little of the test parts.
    """

    probe: str
    cells: tuple[SweepCell, ...]
    best: SweepCell
    selected: dict[str, float]
    plot: Path
    comparisons: tuple[CellComparison, ...] = ()

    def rivals(self) -> Iterator[str]:
        """A sentence on the cells that validation can't tell from the best, if any were tested."""
        best = self.best.name
        pairs = [
            c for c in self.comparisons if c.set == "validation" and best in (c.first, c.second)
        ]
        close = [c.second if c.first == best else c.first for c in pairs if not c.significant]
        if close:
            which = "no cell is" if len(close) == len(pairs) else "these cells are not"
            named = "" if len(close) == len(pairs) else ": " + "; ".join(close)
            yield f"Corrected for the number of pairs, {which} clearly worse than the best{named}."
        elif pairs:
            yield "Corrected for the number of pairs, every other cell is clearly worse."

    def rows(self) -> Iterator[Row]:
        return (row for cell in self.cells for row in cell.rows())

    def blocks(self) -> Iterator[Block]:
        best = self.best
        rows = [(c.encoder, c.pooling, c.layer, *c.cells()) for c in self.cells]
        yield Display(["encoder", "pooling", "layer", *best.header()], rows)
        yield from best.scores[0].caveats()
        yield f"Best on validation: {best.name}."
        yield from self.rivals()
        yield "Picking the best cell by its test score is selection, and overstates that score."
        yield "With each run's cell picked on its own validation part:"
        yield from (f"  {name}: {accuracy:.3f}" for name, accuracy in self.selected.items())
        yield f"Plot: {self.plot}"
        yield from self.closing()


@dataclass(frozen=True)
class CurvePoint(Validated):
    """What `tfblm run` gives with this `train_size`: training and validation problems together."""

    train_size: int


@dataclass(frozen=True)
class CurveResult(StudyResult):
    probe: str
    points: tuple[CurvePoint, ...]
    plot: Path

    def rows(self) -> Iterator[Row]:
        return (row for point in self.points for row in point.rows())

    def blocks(self) -> Iterator[Block]:
        rows = [(point.train_size, *point.cells()) for point in self.points]
        yield Display(["problems", *self.points[0].header()], rows)
        yield from self.points[0].scores[0].caveats()
        yield f"Plot: {self.plot}"
        yield from self.closing()
