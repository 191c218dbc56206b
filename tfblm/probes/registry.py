"""The BLM probes by name. Reading this doesn't import Keras, so settings are checked at once."""

from dataclasses import dataclass, field
from pkgutil import resolve_name
from typing import Any

from tfblm.probes.design import Design


@dataclass(frozen=True)
class Probe:
    """`builder` is a function in this package from a `Design` and `options` to a Keras model.

    One that `projects` reads several views of a sentence, through a map fitted before training.
    """

    builder: str
    options: dict[str, bool] = field(default_factory=dict)
    epochs: int = 120
    learning_rate: float = 1e-3
    projects: bool = False
    least_width: int = 1

    def build(self, design: Design) -> Any:
        return resolve_name(f"tfblm.probes.{self.builder}")(design, **self.options)


PROBES = {
    "ffnn": Probe("published:ffnn"),
    "cnn-1d": Probe("published:cnn", {"grids": False}, least_width=7),
    "cnn": Probe("published:cnn", {"grids": True}),
    "vae-1d": Probe("published:vae", {"grids": False, "dual": False}, least_width=7),
    "vae": Probe("published:vae", {"grids": True, "dual": False}),
    "dual-vae-1d": Probe("published:vae", {"grids": False, "dual": True}, least_width=7),
    "dual-vae": Probe("published:vae", {"grids": True, "dual": True}),
    "rule": Probe("rule:rule", learning_rate=0.005, projects=True),
}
