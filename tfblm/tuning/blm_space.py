"""The settings of a BLM probe that a search can vary."""

from dataclasses import replace
from typing import Any

from tfblm.blm.experiment import Experiment
from tfblm.encoders.registry import view_of
from tfblm.errors import InputError
from tfblm.probes.design import choose_grid, grid_name, grids_for, parse_grid
from tfblm.probes.registry import PROBES
from tfblm.tuning.space import Space, choices

SEARCHABLE = ("latent", "grid", "beta", "kernel", "learning_rate", "layer")

_LATENTS = (5, 10, 15, 20, 25)
_BETAS = (0.1, 0.3, 1.0, 3.0, 10.0)
_KERNELS = (3, 7, 11)
_RATE_FACTORS = (0.1, 0.3, 1, 3, 10)


def make_space(experiment: Experiment, asked: dict[str, Any]) -> Space:
    """`asked` has None for a default: all latent sizes and grids, and nothing else.

    A probe that has neither searches its learning rate, unless something else is asked for.
    """
    settings, design, encoder = experiment.settings, experiment.design, experiment.encoder
    asked = {name: given for name, given in asked.items() if given is not None}
    lacking = _lacking(settings.probe)
    for name in sorted(lacking & asked.keys()):
        raise InputError(f"{settings.probe} has no {name} to search")
    asked = {n: "all" for n in ("latent", "grid") if n not in lacking} | asked
    asked = asked or {"learning_rate": "all"}

    rate = PROBES[settings.probe].learning_rate
    numbers: dict[str, tuple[Any, Any]] = {
        "latent": (int, _LATENTS),
        "beta": (float, _BETAS),
        "kernel": (int, [*(size for size in _KERNELS if size < design.kernel), design.kernel]),
        "learning_rate": (float, [float(f"{rate * factor:.3g}") for factor in _RATE_FACTORS]),
        "layer": (lambda n: view_of(encoder, int(n), "cls").layer, range(encoder.depth + 1)),
    }
    space = {n: choices(n, asked[n], *numbers[n]) for n in numbers if n in asked}
    for name, values in space.items():
        for value in values:
            replace(settings, **{name: value})  # This checks it.
    if "grid" in asked:
        kernel = max(space.get("kernel", [design.kernel]))
        space["grid"] = _grids(asked["grid"], design.width, kernel)
    return {name: space[name] for name in SEARCHABLE if name in space}


def _grids(given: Any, width: int, kernel: int) -> list[str]:
    """Each must fit the largest kernel, so that every combination can be built."""
    choose_grid(width, kernel, None)
    if not isinstance(given, str):
        items = [given] if all(isinstance(item, int) for item in given) else given
        given = [item if isinstance(item, str) else "x".join(map(str, item)) for item in items]
    fitting = list(map(grid_name, grids_for(width, kernel)))
    grids = choices("grid", given, lambda g: choose_grid(width, kernel, parse_grid(g)), fitting)
    return list(map(grid_name, grids))


def _lacking(probe: str) -> set[str]:
    """The settings that this probe doesn't read."""
    entry = PROBES[probe]
    lacking = set() if entry.options.get("grids") else {"grid", "kernel"}
    return lacking if entry.builder == "published:vae" else lacking | {"latent", "beta"}
