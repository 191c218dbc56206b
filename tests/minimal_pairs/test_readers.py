import gzip
import json
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.minimal_pairs.suites import PAIRS, blimp, suite, treebank, write
from tfblm.errors import InputError
from tfblm.minimal_pairs.formula import parse_formula
from tfblm.minimal_pairs.readers import read_pairs

(A, B), (C, D) = PAIRS
ITEM = {"a": ["The bal", " is ", "", "."], "b": ["The bal", "are", "", "."]}


def sentences(data):
    return [pair.sentences for pair in read_pairs(data)[0]]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.jsonl", blimp()),
        ("a.txt", "\n" + blimp()),
        ("a.json", json.dumps([{"Good": a, "Bad": b} for a, b in PAIRS], indent=1)),
        ("a.txt", f"True\t{A}\nFalse\t{B}\n\nTrue\t{C}\nFalse\t{D}\n"),
        ("a.csv", f'label,sentence\nVRAI,{A}\nFAUX,{B}\n1,"{C}"\n0,"{D}"\n'),
        ("a.tsv", f'{A}\tTrue\n"{B}"\tFalse\n{C}\tTrue\n{D}\tFalse\n'),
        ("a.csv", f"My pairs\n\nUngrammatical;Grammatical\n{B};{A}\n;\n{D};{C}\n"),
    ],
)
def test_every_layout_gives_the_same_pairs(name, text):
    assert sentences(write(name, text)) == PAIRS


def test_so_does_data_in_memory():
    good, bad = zip(*PAIRS, strict=True)
    frame = pd.DataFrame({"sentence_good": good, "sentence_bad": bad})
    forms = (PAIRS, np.array(PAIRS), zip(good, bad, strict=True), {"good": good, "bad": bad})
    for data in (*forms, frame, frame.to_dict("records")):
        assert [(pair.set, *pair.sentences) for pair in read_pairs(data)[0]] == [
            ("pairs", *pair) for pair in PAIRS
        ]


def test_each_wrong_sentence_belongs_to_the_right_one_above_it():
    text = f'True\t"No," he said\nFalse\t{B}\nFalse\t{D}\n'
    assert sentences(write("a.txt", text)) == [('"No," he said', B), ('"No," he said', D)]


def test_sets_are_named_by_stem_and_folder_or_by_their_column():
    for name in ("fr/simple.txt", "de/simple.txt", "de/long.v2.txt"):
        write(f"all/{name}", f"True\t{A}\nFalse\t{B}")
    write("all/README.txt", "These are our pairs.")
    write("all/own.csv", f"set,good,bad,group\nOne,{A},{B},Number\none,{B},{A},NUMBER\n,{A},{A},")
    Path("all/verbs.jsonl.gz").write_bytes(gzip.compress(blimp().encode()))
    assert Counter((pair.set, pair.group) for pair in read_pairs("all")[0]) == {
        **{(name, ""): 1 for name in ("fr/simple", "de/simple", "long.v2", "own")},
        ("One", "Number"): 2,
        ("verbs", "argument_structure"): 2,
    }


def test_a_treebanks_folder_gives_only_its_pairs():
    write("ud/xx-ud-dev.conllu", treebank())
    write("ud/xx-ud-dev.txt", "The raw text.")
    assert {p.set for p in read_pairs("ud")[0]} == {"subject-verb:Number", "determiner-noun:Number"}


@pytest.mark.parametrize("indent", [None, 2])
def test_a_suites_regions_are_found_in_its_sentences(indent):
    document = suite("(2;%a%) + (3;%a%) < (*;%b%)", ITEM)
    (pair,) = read_pairs(write("a.json", json.dumps(document, indent=indent)))[0]
    regions = [pair.sentences[at][slice(*span)] for at, span in pair.prediction.spans]
    assert pair.sentences[0] == "The bal is ." and regions == ["is", "", "The bal are ."]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.jsonl", blimp() + '{"sentence_good": "a"}', "line 3: expected the columns good"),
        ("a.jsonl", blimp([(A, None)]) * 2, "line 1: sentence_bad has no sentence"),
        ("a.jsonl", blimp() + "{", "line 3: not valid JSON"),
        ("a.jsonl", blimp([*PAIRS, (A, "\ud800")]), "line 3: has half of a character"),
        ("a.jsonl", "", "holds no pairs"),
        ("a.csv", f"good,bad\n{A},{B}\n,{B}", "line 3: good has no sentence"),
        ("a.csv", f"first,second\n{A},{B}", "expected the columns good and bad"),
        ("a.csv", f"good,bad,target_span\n{A},{B},[8:10]", "need the column set too"),
        ("a.txt", f"False\t{B}\nTrue\t{A}", "line 1: a wrong sentence needs"),
        ("a.txt", f"True\t{A}\nTrue\t{C}\nFalse\t{D}", "line 1: a right sentence needs"),
        ("a.txt", f"True\t{A}\nFalse\t{B}\nMaybe\t{C}", "line 3: expected True or False"),
        ("a.json", suite("(2;%a%) < (2;%c%)", ITEM), "item 1: the formula names the condition c"),
        ("a.json", suite("(2;%a%) < (9;%b%)", ITEM), "region 9, which b lacks"),
        ("a.json", suite("(2;%a%) < 1", ITEM) | {"meta": {"metric": "max"}}, "asks for max"),
        ("a.conllu", "1\tHi\thi\tINTJ\t_\t_\t0\troot\t_\t_\n", "gives no pairs"),
    ],
)
def test_a_fault_is_named_with_its_place(name, text, message):
    with pytest.raises(InputError, match=f"^{name}.*{message}"):
        read_pairs(write(name, text if isinstance(text, str) else json.dumps(text)))


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({"good": [A, C], "bad": [B]}, "good has 2, bad has 1"),
        ({"good": A, "bad": B}, "takes lists"),
        ([(A, B), (A, B, C)], "row 1 has 3 items"),
        ([(A, B), (A, None)], "row 1 .*bad has no sentence"),
        ([], "no pairs given"),
    ],
)
def test_a_fault_in_memory_is_named_too(data, message):
    with pytest.raises(InputError, match=message):
        read_pairs(data)


@pytest.mark.parametrize(
    "text",
    [
        "__import__('pathlib').Path('ran').touch()",
        "(1;%a%) < (1;%b%) < (1;%c%)",
        "(1;%a%) & (1;%b%)",
        "(1;%a%) + (1;%b%)",
        "[(1;%a%) < (1;%b%))",
        "(1;%a%) * 2 < 3",
        "1 < 2",
        "",
        "[" * 5000,
    ],
    ids=range(9),
)
def test_what_is_no_formula_is_refused(text):
    with pytest.raises(InputError, match="the formula"):
        parse_formula(text)
    assert not Path("ran").exists()


def chains(parts, signs):
    pairs = st.lists(st.tuples(st.sampled_from(signs), parts), max_size=2)
    return st.builds(lambda first, rest: first + "".join(map("".join, rest)), parts, pairs)


SUMS = chains(st.sampled_from(["a", "b", "c", "-b", "[a-c]", "0.125"]), "+-")
CLAIMS = st.builds("a-a+{}{}{}+.001".format, SUMS, st.sampled_from("<>"), SUMS)


@given(
    chains(CLAIMS | chains(CLAIMS, "&|").map("[{}]".format), "&|"),
    st.fixed_dictionaries(dict.fromkeys("abc", st.integers(0, 9))),
)
def test_a_formula_holds_when_python_says_so(text, values):
    formula = parse_formula(text.translate({ord(name): f"(1;%{name}%)" for name in values}))
    python = text.translate(str.maketrans({"[": "(", "]": ")", "&": " and ", "|": " or "}))
    margin = formula.margin([values[name] for name, _ in formula.regions])
    assert (margin > 0) == eval(python, dict(values))


def test_a_formula_knows_equality_and_its_own_chance():
    equal = parse_formula("(1;%a%) = (1;%b%)")
    assert equal.margin([1, 1.0005]) > 0 > equal.margin([1, 1.002])
    assert parse_formula("[(1;%a%) < (1;%b%)] & [(1;%c%) < (1;%d%)]").chance == 0.25


def test_the_published_files_are_read_whole(real_data):
    suites = Counter(pair.set for pair in read_pairs(real_data / "pairs/syntaxgym")[0])
    published = pd.read_table(real_data / "pairs/syntaxgym-gpt2-published.tsv")
    assert suites == Counter(published["suite"])
    assert len(sentences(real_data / "pairs/clams/fr/simple_agrmt.txt.gz")) == 280
    assert len(sentences(real_data / "pairs/blimp/causative.jsonl.gz")) == 1000
