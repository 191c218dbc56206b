import csv
from itertools import count

import pytest

from tfblm.blm.generator import generate

TABLE = """\
prefix,np-s,np-p,pp1-s,pp1-p,pp2-s,pp2-p,roc,vp-s,vp-p
Anne dit que,Le vase,Les vases,avec la fleur,avec les fleurs,du jardin,des jardins,dont Anne parle,fuit,fuient
Léa sait que,Un écran,Des écrans,de l’ atelier,des ateliers,du port,des ports,que Léa voit,est usé,sont usés
"""  # noqa: E501


class Row(dict):
    def all(self, name):
        """The cells of Sent_1, Sent_2 and so on."""
        return [cell for column, cell in self.items() if column.rpartition("_")[0] == name]

    def right(self, name):
        return self.all(name)[self.all("Answer_value").index("True")]


@pytest.fixture
def rows(tmp_path):
    """Generate with these settings, type I unless they say otherwise, and read the file back."""
    numbers = count()

    def make(**settings):
        result = generate(tmp_path / f"{next(numbers)}.csv", **{"type": "I"} | settings)
        with result.path.open(encoding="utf-8", newline="") as file:
            read = [Row(row) for row in csv.DictReader(file)]
        assert len(read) == result.problems
        return read

    return make


@pytest.fixture
def table(tmp_path):
    """A small phrase table, with each (old, new) replaced."""

    def write(*changes):
        text = TABLE
        for old, new in changes:
            assert old in text
            text = text.replace(old, new)
        path = tmp_path / "table.csv"
        path.write_text(text, encoding="utf-8")
        return path

    return write
