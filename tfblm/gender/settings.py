"""How the gender classifier is trained and tested, in every study."""

from dataclasses import dataclass

from tfblm.errors import InputError, require_at_least, require_seed

MAX_FOLDS = 50
MAX_HIDDEN = 2**14


@dataclass(frozen=True)
class ProbeSettings:
    """`folds=1` is the paper's single 90:10 split. `hidden=None` is twice the input's width."""

    folds: int = 10
    hidden: int | None = None
    epochs: int = 100
    patience: int = 3
    batch_size: int = 200
    learning_rate: float = 0.003
    controls: bool = False
    seed: int = 0

    def __post_init__(self) -> None:
        require_at_least(1, folds=self.folds, hidden=self.hidden, epochs=self.epochs)
        require_at_least(1, patience=self.patience, batch_size=self.batch_size)
        require_seed(self.seed)
        if self.folds > MAX_FOLDS or (self.hidden or 0) > MAX_HIDDEN:
            raise InputError(f"the limits are {MAX_FOLDS} folds and {MAX_HIDDEN} hidden units")
        if not 0 < self.learning_rate <= 1:
            raise InputError(f"the learning rate must be in (0, 1], not {self.learning_rate}")
