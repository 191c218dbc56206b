"""The sizes and options from which a BLM probe is built."""

import re
from dataclasses import dataclass
from math import isqrt, log

from tfblm.errors import InputError

LOSSES = ("authors", "printed")
KERNEL = 15

Grid = tuple[int, int]


@dataclass(frozen=True)
class Design:
    """A probe reads `sentences` context vectors, each `views` times `width` wide.

    `kernel` is the extent of a grid convolution along rows and columns. `loss` is "authors" for
    the loss that the paper's code uses, or "printed" for the one in its text. `alpha` weighs the
    reconstruction and `beta` the KL term.
    """

    sentences: int = 7
    width: int = 768
    grid: Grid = (48, 16)
    kernel: int = KERNEL
    latent: int = 5
    loss: str = "authors"
    beta: float = 1.0
    alpha: float = 0.01
    views: int = 1


def kernel_for(width: int) -> int:
    """The paper's kernel or, where no grid of this width has room for it, the largest that fits."""
    return min(KERNEL, max(side for side in range(1, isqrt(width) + 1) if width % side == 0))


def grids_for(width: int, kernel: int) -> list[Grid]:
    return [(n, width // n) for n in range(kernel, width // kernel + 1) if width % n == 0]


def choose_grid(width: int, kernel: int, wanted: Grid | None) -> Grid:
    """`wanted` if it fits; by default, the grid nearest in shape to the paper's 48x16."""
    fitting = grids_for(width, kernel)
    if not fitting:
        raise InputError(f"no grid of {width} dimensions has room for a kernel of {kernel}")
    if wanted is None:
        return min(fitting, key=lambda grid: abs(log(grid[0] / grid[1] / 3)))
    if wanted not in fitting:
        raise InputError(
            f"a {grid_name(wanted)} grid doesn't fit {width} dimensions and a kernel of {kernel}; "
            f"these do: {', '.join(map(grid_name, fitting))}"
        )
    return wanted


def grid_name(grid: Grid) -> str:
    return f"{grid[0]}x{grid[1]}"


def parse_grid(text: str) -> Grid:
    if not (match := re.fullmatch(r"\s*(\d{1,9})\s*[xX×]\s*(\d{1,9})\s*", text)):
        raise InputError(f"a grid is rows by columns, such as 48x16, not {text!r}")
    return int(match[1]), int(match[2])
