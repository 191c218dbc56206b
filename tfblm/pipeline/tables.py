"""One study of a definition, checked without its data."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from math import prod
from typing import Annotated, Any

from annotated_types import Ge, Le

from tfblm.errors import InputError, prefixed
from tfblm.io.options import as_given
from tfblm.pipeline.checking import checked, hints_of, require_known, table_at
from tfblm.pipeline.kinds import KINDS, Kind
from tfblm.serving.exporting import export
from tfblm.studies.tune import SEARCHABLE, TuneOptions

MAX_STUDIES = 1000

_TUNE = {"tuner": str, "trials": int} | dict.fromkeys(SEARCHABLE, Any)
_PUSH = hints_of(export, "run", "encoder", "vectors", "language")
_PUSH |= {"to": str, "min_accuracy": Annotated[float, Ge(0), Le(1)]}


@dataclass(frozen=True)
class StudyTable:
    """From the definition's table at `key`. `options` include the values that are `varied`."""

    name: str
    key: str
    kind_name: str
    options: dict[str, Any]
    varied: dict[str, Any]
    push: dict[str, Any] | None

    @property
    def kind(self) -> Kind:
        return KINDS[self.kind_name]

    @property
    def tested(self) -> list[str]:
        with prefixed(self.key):
            return self.kind.tested(self.options)

    @property
    def exportable(self) -> list[str]:
        return self.kind.exportable(self.options) if self.kind.exportable else self.tested

    def needs(self) -> Iterator[tuple[str, str]]:
        """Each key that names an input, and that input."""
        for key in self.kind.inputs.keys() & self.options.keys():
            value = self.options[key]
            names = value.values() if isinstance(value, dict) else value
            yield from ((key, name) for name in ([value] if isinstance(value, str) else names))

    def check(self) -> None:
        for name, value in self.options.items():
            if name != "tune" and name not in self.kind.inputs:
                with prefixed(f"{self.key}.{name}"):
                    self.kind.keys[name].checked(value)
        for name, value in checked(f"{self.key}.tune", self.options.get("tune", {}), _TUNE).items():
            with prefixed(f"{self.key}.tune.{name}"):
                TuneOptions.declared()[name].checked(value)
                if name in self.options:
                    raise InputError("is searched, and also set")
        choices, key = self.exportable, f"{self.key}.push"
        if self.push is not None:
            if not choices:
                raise InputError(f"{key}: a {self.kind_name} study has no weights to push")
            required = ["min_accuracy", *(["weights"] if len(choices) > 1 else [])]
            weights = checked(key, self.push, _PUSH, required).get("weights", choices[0])
            require_known(f"{key}.weights", weights, choices, "weights")
            if self.varied:
                raise InputError(
                    f"{key}: a table with `each` has several models; push from one without"
                )


def hints(kind: str) -> dict[str, Any]:
    """Each key of such a table, and its type. An option that converts its value checks it too."""
    found = {}
    for name, one in KINDS[kind].keys.items():
        convert = one.option.convert
        found[name] = (
            one.option.text if convert is as_given else Any if convert else one.hint.__origin__
        )
    return found | KINDS[kind].inputs | ({"tune": dict} if kind == "blm" else {})


def expand(name: str, table: Any) -> Iterator[StudyTable]:
    """A study for each combination of the values in `each`, named by those values."""
    key = f"studies.{name}"
    fixed = dict(table_at(key, table))
    require_known(f"{key}.kind", kind := str(fixed.pop("kind", "blm")), KINDS, "kind")
    each, push = table_at(f"{key}.each", fixed.pop("each", {})), fixed.pop("push", None)
    for option, values in each.items():
        if not isinstance(values, list) or not values:
            raise InputError(f"{key}.each.{option}: must be a list of values, not {values!r}")
        if option in fixed:
            raise InputError(f"{key}.{option}: is also in `each`")
    if prod(map(len, each.values())) > MAX_STUDIES:
        raise InputError(f"{key}.each: more than the limit of {MAX_STUDIES} combinations")
    keys = KINDS[kind].keys.items()
    required = [k for k, one in keys if (one.required or k == "data") and k not in each]
    fixed = checked(key, fixed, known := hints(kind), required)
    for values in product(*each.values()):
        varied = checked(f"{key}.each", dict(zip(each, values, strict=True)), known)
        yield StudyTable(
            " ".join([name, *map(str, values)]), key, kind, fixed | varied, varied, push
        )
