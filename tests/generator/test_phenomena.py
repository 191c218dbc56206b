import re
from math import prod
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tfblm import InputError
from tfblm.blm.generator.templates import expand

DOCS = Path(__file__).parents[2] / "docs" / "generate.md"


@pytest.fixture
def own(rows):
    """Generate from the example in the docs, with one piece of the template file replaced."""
    blocks = dict(re.findall(r"```(toml|csv).*?\n(.*?)```", DOCS.read_text(encoding="utf-8"), re.S))

    def make(old="", new=""):
        assert old in blocks["toml"]
        Path("own.toml").write_text(blocks["toml"].replace(old, new), encoding="utf-8")
        Path("own.csv").write_text(blocks["csv"], encoding="utf-8")
        return rows(phenomenon="own.toml", lexicon="own.csv")

    return make


def test_a_new_phenomenon_is_a_template_file(own):
    [row] = [row for row in own() if row["Sent_1"] == "The king saw himself."]
    assert row.all("Sent")[1:] == [
        "The kings saw themselves.",
        "The king near the guard saw himself.",
    ]
    assert dict(zip(row.all("Answer_label"), row.all("Answer"), strict=True)) == {
        "correct": "The kings near the guard saw themselves.",
        "binding": "The kings near the guard saw himself.",
        "subject-number": "The king near the guard saw himself.",
        "binding+subject-number": "The king near the guard saw themselves.",
    }


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("format = 1", "format = 2", "own.toml: format"),
        ("format = 1", "format", "not valid TOML"),
        ("[orders]", "[order]", "order: Extra inputs"),
        ("Subj_$n1 V", "Subj_$m1 V", r"unknown phrase 'Subj_\$m1'"),
        ('{ same = ["Subj"] }', '{ same = ["subj"] }', "no rule tells"),
        ('agree = ["Subj", "Self"]', 'agree = ["Subj", "V"]', "breaks the rule binding"),
        ("Subj_{sg,pl}", "Subj_sg", "no panel"),
        ("Subj_{sg,pl}", "Subj_{sg,pl,pl}", "all different"),
        ("PP V Self_{", "{a,b}" * 40 + " {", "limit of 256 templates"),
        ("[orders]", '[orders]\nk = ["a", "b"]', "the same context"),
        ("[orders]", f"[orders]\nk = {list('abcdefghijkl')}", "limit of 720 orders"),
    ],
)
def test_a_faulty_template_file_is_refused(own, old, new, message):
    with pytest.raises(InputError, match=message):
        own(old, new)


def test_spray_load_shows_one_alternant_and_asks_for_the_other(rows):
    made = {row["Sent_1"]: row for row in rows(phenomenon="spray-load")}
    pair = [
        "The farmer loaded the hay onto the wagon.",
        "The farmer loaded the wagon with the hay.",
    ]
    assert [made[sentence].right("Answer") for sentence in pair] == pair[::-1]
    assert made[pair[1]]["Sent_3"] == "The hay was loaded onto the wagon by the farmer."


@given(
    st.lists(st.lists(st.text("abc", min_size=1), min_size=1, max_size=3, unique=True), max_size=4)
)
def test_braces_give_every_combination_once(choices):
    pattern = " ".join(f"S{i}_{{{', '.join(values)}}}" for i, values in enumerate(choices))
    templates = expand(f"Gone A_$x1 {pattern}", {"x1": "sg"}, ["Gone"])
    assert len(set(templates)) == len(templates) == prod(map(len, choices))
    for template in templates:
        first, *rest = template.split()
        assert first == "A_sg"
        assert all(word[3:] in values for word, values in zip(rest, choices, strict=True))
