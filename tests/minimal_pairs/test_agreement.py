"""Pairs from small model-written treebanks, and from the real ones where they are at hand."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tfblm.errors import InputError
from tfblm.io.tables import read_table, write_table
from tfblm.minimal_pairs.agreement import find_agreements
from tfblm.minimal_pairs.agreement_table import COLUMNS, from_row, to_row
from tfblm.words.treebank import read_sentences, read_treebank

TAGS = {
    tag: f"{feature}={tag}"
    for feature, tags in {
        "Number": "Sing Plur",
        "Person": "1 2 3",
        "Gender": "Masc Fem Neut Com",
        "Case": "Nom Acc Dat Gen Erg Abs",
        "Definite": "Def Ind",
        "VerbForm": "Fin Inf Part",
        "Tense": "Pres Past",
    }.items()
    for tag in tags.split()
}


def treebank(lexicon, text):
    """Sentences from a line each of `word/head/relation`, and a lexicon's line for each word.

    That line is `word lemma UPOS tags`. `word#2` is a homograph, and `du=` begins a contraction of
    the next two words. No space follows an apostrophe.
    """
    entries = {line.split()[0]: line.split()[1:] for line in lexicon.strip().splitlines()}
    lines = []
    for sentence in text.strip().splitlines():
        number = 0
        for token in sentence.split():
            if token.endswith("="):
                lines.append("\t".join([f"{number + 1}-{number + 2}", token[:-1], *"_" * 8]))
                continue
            number += 1
            word, head, relation = token.split("/")
            lemma, upos, *tags = entries.get(word) or entries.get(word.lower()) or [word, "X"]
            form = word.partition("#")[0]
            features = "|".join(TAGS.get(tag, tag) for tag in tags) or "_"
            misc = "SpaceAfter=No" if form.endswith("'") else "_"
            cells = [str(number), form, lemma, upos, "_", features, head, relation, "_", misc]
            lines.append("\t".join(cells))
    Path("made.conllu").write_text("\n".join(lines) + "\n", encoding="utf-8")
    return list(read_sentences(Path("made.conllu")))


def bad(found, name):
    return [pair.bad for pair in found.pairs.get(name, ())]


ENGLISH = """
the the DET Def
a a DET Ind
this this DET Sing
these this DET Plur
old old ADJ
dog dog NOUN Sing
dogs dog NOUN Plur
cat cat NOUN Sing
cats cat NOUN Plur
sheep sheep NOUN Sing
sheep#2 sheep NOUN Plur
team team NOUN Sing
that that PRON Sing PronType=Rel
there there PRON
barks bark VERB Sing 3 Pres Fin
bark bark VERB Plur Pres Fin
bark#2 bark VERB Inf
barkes bark VERB Sing 3 Pres Fin Typo=Yes
is be AUX Sing 3 Pres Fin
are be AUX Plur Pres Fin
art be AUX Sing 2 Pres Fin Style=Arch
puts put VERB Sing 3 Pres Fin
put put VERB Plur Pres Fin
put#2 put VERB Past Fin
"""
BARKING = """
The/2/det dog/3/nsubj barks/0/root
The/2/det dogs/3/nsubj bark/0/root
The/2/det cat/4/nsubj is/4/cop old/0/root
The/2/det cats/4/nsubj are/4/cop old/0/root
"""
WRONG = ["The dog bark", "The dogs barks", "The cat are old", "The cats is old"]


def test_the_verb_or_its_copula_takes_the_other_number():
    found = find_agreements(treebank(ENGLISH, BARKING + "to/2/mark bark#2/0/root"))
    assert list(found.pairs) == ["subject-verb:Number"]
    assert bad(found, "subject-verb:Number") == WRONG


def test_a_pair_says_where_its_cue_and_target_are():
    text = "This/3/det old/3/amod dog/7/nsubj of/6/case the/6/det cats/3/nmod barks/0/root"
    found = find_agreements(treebank(ENGLISH, BARKING + text + "\nthese/2/det cats/0/root"))
    plain, *_, pair = found.named("Subject-Verb:number")
    assert (pair.good, pair.bad) == ("This old dog of the cats barks", pair.good[:-1])
    assert (pair.good_form, pair.bad_form, pair.right, pair.wrong) == (
        "barks",
        "bark",
        "Sing",
        "Plur",
    )
    assert [pair.good[start:end] for start, end in pair.phrase_spans] == ["This", "old", "dog"]
    assert (pair.cue_span, pair.cue_lemma, pair.target_lemma) == ((9, 12), "dog", "bark")
    assert (pair.distance, pair.attractor, pair.cue_first, pair.sentence) == (4, True, True, 4)
    assert (plain.distance, plain.attractor) == (1, False)

    capital, small = found.pairs["determiner-noun:Number"]
    assert (capital.bad_form, small.bad_form, capital.cue_first) == ("These", "this", False)
    assert [capital.good[start:end] for start, end in capital.phrase_spans] == ["old", "dog"]


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("dogs/4/nsubj and/3/cc cats/1/conj bark/0/root", "coordinated"),
        ("dog/0/root that/3/nsubj barks/1/acl", "relative"),
        ("there/2/expl is/0/root dog/2/nsubj", "expletive"),
        ("team/2/nsubj barks/0/root\nteam/2/nsubj bark/0/root", "collective"),
        ("sheep/2/nsubj barks/0/root\nsheep#2/0/root", "cue's form"),
        ("dog/2/nsubj puts/0/root\nput/0/root\nput#2/0/root", "right value too"),
        ("a/2/det team/5/nsubj of/4/case dogs/2/nmod barks/0/root", "another word"),
        ("dog/3/nsubj is/3/cop cats/0/root", "another word"),
        ("dog/2/nsubj barkes/0/root", "not standard"),
        ("DOG/2/nsubj BARKS/0/root", "capitals"),
        ("The/2/det dog/3/nsubj barks/0/root", "repeat"),
        pytest.param("dog/2/nsubj barks/0/root" + " on/2/dep" * 999, "1,000 words", id="long"),
    ],
)
def test_a_doubtful_subject_is_left_out_and_counted(text, reason):
    found = find_agreements(treebank(ENGLISH, BARKING + text + BARKING))
    assert bad(found, "subject-verb:Number") == WRONG
    counts = Counter(found.left_out["subject-verb:Number"])
    counts["the pair is a repeat, under this feature or another"] -= len(WRONG)
    assert sum(count for why, count in counts.items() if reason in why) == 1


def test_an_archaic_form_is_never_the_replacement():
    lexicon = ENGLISH + "I I PRON Sing 1\nam be AUX Sing 1 Pres Fin"
    found = find_agreements(treebank(lexicon, BARKING + "I/2/nsubj am/0/root\nart/0/root"))
    assert bad(found, "subject-verb:Person") == ["The cat am old", "I is"]


def test_a_rare_spelling_or_another_case_is_never_the_replacement():
    lexicon = ENGLISH + "ai be AUX Sing 3 Pres Fin\nthese#2 this DET Plur Gen"
    text = (
        BARKING + "is/0/root\n" * 10 + "ai/0/root\nthis/2/det dog/0/root\nthese#2/2/det dogs/0/root"
    )
    found = find_agreements(treebank(lexicon, text))
    assert bad(found, "subject-verb:Number") == WRONG
    assert "no form of the target" in found.absent["determiner-noun:Number"]


def test_a_verb_that_is_left_unmarked_has_the_number_of_its_subjects():
    lexicon = ENGLISH.replace("VERB Plur", "VERB").replace("AUX Plur", "AUX")
    found = find_agreements(treebank(lexicon, BARKING + "cats/2/nsubj bark/0/root"))
    assert bad(found, "subject-verb:Number") == [*WRONG, "cats barks"]


def test_what_has_no_pairs_has_a_reason():
    found = find_agreements(treebank(ENGLISH, BARKING + "old/2/amod dog/0/root"))
    assert found.absent["adjective-noun:Number"] == "the treebank doesn't mark Number on adjectives"
    assert "only one value of Person" in found.absent["subject-verb:Person"]
    assert "subject-verb" not in found.absent
    with pytest.raises(InputError, match=r"no feature in which adjectives.*subject-verb:Number"):
        found.named("adjective-noun:Gender")
    with pytest.raises(InputError, match="did you mean 'subject-verb:Number'"):
        found.named("subject-verb:Numbr")


def test_a_feature_that_matches_only_by_chance_is_no_agreement():
    lexicon = ENGLISH + "his his DET Sing\ntheir his DET Plur"
    text = "\n".join(f"{d}/2/det {n}/0/root" for d in ("his", "their") for n in ("dog", "dogs"))
    found = find_agreements(treebank(lexicon, text))
    assert not found.pairs
    assert "50% of 4 match, and 50% would by chance" in found.absent["determiner-noun:Number"]


FRENCH = """
le le DET Masc Sing Def
la le DET Fem Sing Def
l' le DET Sing Def
les le DET Plur Def
mon son DET Sing Poss=Yes
mes son DET Plur Poss=Yes
ses son DET Plur Poss=Yes
leur son DET Sing Poss=Yes
chat chat NOUN Masc Sing
chats chat NOUN Masc Plur
amis ami NOUN Masc Plur
ami ami NOUN Masc Sing
porte porte NOUN Fem Sing
table table NOUN Fem Sing
vert vert ADJ Masc Sing
verte vert ADJ Fem Sing
ne ne ADV
n' ne ADV
est être AUX Sing 3 Fin
sont être AUX Plur 3 Fin
"""
ARTICLES = """
Le/2/det chat/0/root
La/2/det porte/0/root
les/2/det chats/0/root
l'/2/det ami/0/root
l'/2/det ami/0/root vert/2/amod
les/2/det amis/0/root
du= de/3/case le/3/det chat/0/root
de/3/case la/3/det table/0/root
"""


def test_no_pair_needs_an_elision_or_a_contraction():
    found = find_agreements(treebank(FRENCH, ARTICLES))
    assert bad(found, "determiner-noun:Gender") == ["La chat", "Le porte"]
    assert bad(found, "determiner-noun:Number") == [
        "Les chat",
        "Les porte",
        "le chats",
        "de les table",  # "des" is not attested.
    ]


def test_the_word_before_the_target_must_suit_the_new_form():
    text = """
    chat/3/nsubj n'/3/advmod est/0/root
    chats/3/nsubj ne/3/advmod sont/0/root
    chat/2/nsubj est/0/root
    """
    assert bad(find_agreements(treebank(FRENCH, text)), "subject-verb:Number") == ["chat sont"]


def test_a_possessive_keeps_its_possessor():
    text = "mon/2/det chat/0/root\nses/2/det chats/0/root\nses/2/det amis/0/root\nmes/0/root"
    found = find_agreements(treebank(FRENCH, text + "\nleur/2/det table/0/root"))
    assert bad(found, "determiner-noun:Number") == ["mes chat"]


def test_an_adjective_must_not_fit_another_noun_or_be_a_predicate():
    text = """
    porte/0/root verte/1/amod
    chat/0/root vert/1/amod
    porte/0/root de/3/case chat/1/nmod vert/3/amod
    porte/0/root de/3/case chat/1/nmod verte/1/amod
    porte/0/root de/3/case table/1/nmod verte/3/amod
    porte/0/root et/3/cc table/1/conj verte/3/amod
    porte/3/nsubj est/3/cop verte/0/root
    """
    found = find_agreements(treebank(FRENCH, text))
    assert bad(found, "adjective-noun:Gender") == [
        "porte vert",
        "chat verte",
        "porte de table vert",
    ]


def test_with_three_values_each_is_the_wrong_one_somewhere_and_other_features_stay():
    genders = {"Masc": ("novyj", "dom"), "Fem": ("novaja", "kniga"), "Neut": ("novoe", "okno")}
    lexicon = "novuju novyj ADJ Fem Sing Acc\nknigu kniga NOUN Fem Sing Acc\n"
    text = "novuju/2/amod knigu/0/root\n"
    for gender, (adjective, noun) in genders.items():
        lexicon += f"{adjective} novyj ADJ {gender} Sing Nom\n"
        lexicon += f"{noun} {noun} NOUN {gender} Sing Nom\n"
        text += "".join(f"{adjective}/2/amod {noun}/0/root {n}/2/dep\n" for n in range(12))
    found = find_agreements(treebank(lexicon, text))
    pairs = found.pairs["adjective-noun:Gender"]
    assert len(pairs) == 36
    assert len({(pair.right, pair.wrong) for pair in pairs}) == 6
    assert all(pair.bad_form == genders[pair.wrong][0] for pair in pairs)
    assert bad(found, "adjective-noun:Case")[:2] == ["novaja knigu", "novuju kniga 0"]


@pytest.mark.parametrize(
    ("feature", "one", "other"), [("NounClass", "Bantu1", "Bantu7"), ("Animacy", "Anim", "Inan")]
)
def test_noun_class_and_animacy_agree_as_gender_does(feature, one, other):
    lexicon = f"""
    mtoto toto NOUN {feature}={one}
    kitabu tabu NOUN {feature}={other}
    mdogo dogo ADJ {feature}={one}
    kidogo dogo ADJ {feature}={other}
    """
    text = "mtoto/0/root mdogo/1/amod\nkitabu/0/root kidogo/1/amod"
    found = find_agreements(treebank(lexicon, text))
    assert bad(found, f"adjective-noun:{feature}") == ["mtoto kidogo", "kitabu mdogo"]


def test_articles_with_no_gender_get_that_of_their_nouns_but_adjectives_do_not():
    lexicon = """
    de de DET Def
    het het DET Def
    een een DET Ind
    groot groot ADJ
    grote groot ADJ
    man man NOUN Com Sing
    huis huis NOUN Neut Sing
    """
    text = """
    de/2/det man/0/root
    Het/2/det huis/0/root
    een/3/det grote/3/amod man/0/root
    een/3/det groot/3/amod huis/0/root
    """
    found = find_agreements(treebank(lexicon, text.rstrip() * 5))
    assert list(found.pairs) == ["determiner-noun:Gender"]
    assert bad(found, "determiner-noun:Gender") == ["het man", "De huis"]


def test_a_noun_is_taken_to_be_ambiguous_where_nouns_like_it_are():
    lexicon = "nytt ny ADJ Neut Sing Ind\nnya ny ADJ Plur Ind\nett en DET Neut Sing\n"
    for noun in ("hus", "glas", "ljus"):
        lexicon += f"{noun} {noun} NOUN Neut Sing Ind\n{noun}#2 {noun} NOUN Neut Plur Ind\n"
    text = """
    hus/0/root
    nya/2/amod hus#2/0/root
    glas/0/root glas#2/1/dep
    nytt/2/amod ljus/0/root
    ett/3/det nytt/3/amod ljus/0/root
    """
    assert bad(find_agreements(treebank(lexicon, text)), "adjective-noun:Number") == [
        "ett nya ljus"
    ]


def test_an_adjective_must_not_pass_for_a_definite_one_or_an_adverb():
    lexicon = """
    en en DET Com Sing
    mina min DET Plur Poss=Yes
    stor stor ADJ Com Sing Ind
    stort stor ADJ Neut Sing Ind
    stort#2 stort ADV
    stora stor ADJ Plur
    stora#2 stor ADJ Sing Def
    röd röd ADJ
    bil bil NOUN Com Sing
    bilar bil NOUN Com Plur
    hus hus NOUN Neut
    """
    text = """
    en/3/det stor/3/amod bil/0/root
    stor/2/amod bil/0/root
    stor/3/amod röd/3/amod bil/0/root
    stora/2/amod bilar/0/root
    mina/3/det stora/3/amod bilar/0/root
    stort/2/amod hus/0/root
    stort#2/0/root stora#2/1/dep
    """
    found = find_agreements(treebank(lexicon, text))
    assert bad(found, "adjective-noun:Number") == ["en stora bil", "stor bilar"]
    assert bad(found, "adjective-noun:Gender") == ["en stort bil", "stort bil", "stor hus"]


TURKISH = """
ben ben PRON Sing 1 Nom
çocuk çocuk NOUN Sing 3 Nom
çocuklar çocuk NOUN Plur 3 Nom
kızlar kız NOUN Plur 3 Nom
Ali Ali PROPN Sing 3 Nom
indi in VERB Sing 3 Past
indiler in VERB Plur 3 Past
indim in VERB Sing 1 Past
İndim in VERB Sing 1 Past
gördü gör VERB Sing 3 Past
gördüm gör VERB Sing 1 Past
, , PUNCT
"""


def test_optional_agreement_and_dropped_subjects_make_no_false_errors():
    text = """
    çocuk/2/nsubj indi/0/root
    İndim/0/root ben/1/nsubj
    çocuklar/2/nsubj indiler/0/root
    kızlar/2/nsubj indi/0/root
    Ali/3/nsubj ,/1/punct indi/0/root
    çocuk/2/obj gördüm/0/root
    çocuk/2/nsubj gördü/0/root
    indim/0/root
    """
    found = find_agreements(treebank(TURKISH, text))
    assert bad(found, "subject-verb:Number") == ["çocuk indiler"]
    assert bad(found, "subject-verb:Person") == ["çocuk indim", "İndi ben"]


def test_a_subject_controls_the_layer_of_its_own_case():
    lexicon = """
    gizonak gizon NOUN Erg Sing
    gizonek gizon NOUN Erg Plur
    du edun AUX Fin Number[abs]=Sing Number[erg]=Sing
    ditu edun AUX Fin Number[abs]=Plur Number[erg]=Sing
    diote edun AUX Fin Number[abs]=Sing Number[dat]=Sing Number[erg]=Plur
    dute edun AUX Fin Number[abs]=Sing Number[erg]=Plur
    """
    text = "diote/0/root ditu/1/dep\ngizonak/2/nsubj du/0/root\ngizonek/2/nsubj dute/0/root"
    found = find_agreements(treebank(lexicon, text))
    assert list(found.pairs) == ["subject-verb:Number[erg]"]
    assert bad(found, "subject-verb:Number[erg]") == ["gizonak dute", "gizonek du"]


def assert_minimal(found):
    for pairs in found.pairs.values():
        for pair in pairs:
            (start, end), (bad_start, bad_end) = pair.good_span, pair.bad_span
            assert pair.good[:start] == pair.bad[:bad_start]
            assert pair.good[end:] == pair.bad[bad_end:]
            assert pair.good_form.lower() != pair.bad_form.lower()
            assert pair.good_form[0].isupper() == pair.bad_form[0].isupper()
            assert pair.right != pair.wrong
            assert pair.cue_span in pair.phrase_spans
            assert all(b <= start or end <= a for a, b in pair.phrase_spans)
            assert from_row(dict(zip(COLUMNS, to_row(pair), strict=True))) == pair


def test_any_tangle_of_words_and_heads_gives_only_minimal_pairs():
    words = st.sampled_from([line.split()[0] for line in (ENGLISH + FRENCH).split("\n") if line])
    relations = st.sampled_from(["nsubj", "det", "amod", "cop", "conj", "obj", "nmod", "_"])
    tokens = st.builds("{}/{}/{}".format, words, st.integers(0, 6), relations)

    @given(st.lists(st.lists(tokens, min_size=1, max_size=6).map(" ".join), max_size=8))
    def check(lines):
        text = BARKING + ARTICLES.lstrip() + "\n".join(lines)
        assert_minimal(find_agreements(treebank(ENGLISH + FRENCH.lstrip(), text)))

    check()


def test_a_saved_table_gives_the_same_pairs(tmp_path):
    found = find_agreements(
        treebank(ENGLISH, BARKING + '=/3/dep dog/3/nsubj barks/0/root ",/3/dep')
    )
    pairs = found.pairs["subject-verb:Number"]
    pairs = [*pairs, replace(pairs[0], attractor=True)]
    write_table(tmp_path / "pairs.csv", COLUMNS, map(to_row, pairs))
    table = read_table(tmp_path / "pairs.csv", lambda names: "good" in names, "good")
    assert [from_row(dict(zip(table.columns, row, strict=True))) for _, row in table.rows] == pairs


@pytest.mark.parametrize(
    ("column", "cell", "message"),
    [
        ("set", "anaphor", "set must be"),
        ("bad", "A dog bark", "differ only at"),
        ("cue_span", "[4:99]", "cue_span must be"),
        ("target_span", "[0:3] [8:13]", "target_span must be"),
        ("phrase_spans", "", "phrase_spans must be"),
        ("distance", "far", "distance must be"),
        ("attractor", "maybe", "yes or no"),
    ],
)
def test_a_damaged_row_is_refused_with_its_line(column, cell, message):
    pair = find_agreements(treebank(ENGLISH, BARKING)).pairs["subject-verb:Number"][0]
    cells = dict(zip(COLUMNS, to_row(pair), strict=True)) | {column: cell}
    with pytest.raises(InputError, match=f"pairs.csv, line 7: .*{message}"):
        from_row(cells, Path("pairs.csv"), 7)


@pytest.mark.parametrize(
    ("language", "least"),
    [
        (
            "en",
            {"subject-verb:Number": 800, "subject-verb:Person": 200, "determiner-noun:Number": 300},
        ),
        ("tr", {"subject-verb:Number": 200, "subject-verb:Person": 200}),
        (
            "fr",
            {
                **{"subject-verb:Number": 1250, "subject-verb:Person": 1000},
                **{"adjective-noun:Number": 1500, "adjective-noun:Gender": 1100},
                **{"determiner-noun:Number": 4000, "determiner-noun:Gender": 3000},
            },
        ),
    ],
)
def test_real_treebanks_give_their_languages_agreements_and_no_other(real_data, language, least):
    found = find_agreements(read_treebank(real_data / "gender" / "ud" / language).sentences)
    assert found.pairs.keys() == least.keys()
    assert all(len(found.pairs[name]) >= count for name, count in least.items())
    assert_minimal(found)
