"""What a BLM study is asked to do."""

from dataclasses import dataclass
from pathlib import Path

from tfblm.blm.splits import SPLITS
from tfblm.encoders.pooling import POOLINGS
from tfblm.encoders.registry import DEFAULT_ENCODER
from tfblm.errors import InputError, require_at_least, require_choice, require_seed
from tfblm.probes.design import LOSSES, Grid
from tfblm.probes.registry import PROBES

CONTROLS = (
    "analogy",
    "context-withheld",
    "shuffled-labels",
    "permuted-dimensions",
    "untrained-encoder",
)


@dataclass(frozen=True)
class Settings:
    """docs/blm.md describes each. None leaves the choice to the data, the encoder or the probe."""

    data: Path | None = None
    test: tuple[Path, ...] = ()
    probe: str = "dual-vae"
    grid: Grid | None = None
    kernel: int | None = None
    latent: int = 5
    loss: str = "authors"
    beta: float = 1.0
    learning_rate: float | None = None
    split: str = "unseen"
    runs: int = 5
    epochs: int | None = None
    train_size: int | None = None
    encoder: str = DEFAULT_ENCODER
    layer: int | None = None
    pooling: str | None = None
    precision: str = "float32"
    controls: bool | tuple[str, ...] = False
    seed: int = 0

    def __post_init__(self) -> None:
        require_choice("probe", self.probe, PROBES)
        require_choice("loss", self.loss, LOSSES)
        require_choice("split", self.split, SPLITS)
        for name in () if isinstance(self.controls, bool) else self.controls:
            require_choice("control", name, CONTROLS)
        if self.pooling is not None:
            require_choice("pooling", self.pooling, POOLINGS)
        require_at_least(
            1, kernel=self.kernel, latent=self.latent, runs=self.runs, epochs=self.epochs
        )
        require_at_least(2, train_size=self.train_size)
        require_at_least(0, beta=self.beta)
        require_seed(self.seed)
        if self.learning_rate is not None and not self.learning_rate > 0:
            raise InputError(f"the learning rate must be above 0, not {self.learning_rate}")
