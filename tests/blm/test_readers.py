import bz2
import gzip
import json
import lzma
from collections import Counter

import pytest

from tests.samples import HEADER, problem_rows, write_problems
from tfblm.blm.kinds import kinds_of
from tfblm.blm.readers import read_problems
from tfblm.errors import InputError
from tfblm.io.text import normalise

ROWS = problem_rows(2)
ROWS[0][:3] = ["L’élève a réussi, déjà ; très « sûr » .", 'He said "null"', "NA"]
EXPECTED = [
    ([normalise(s) for s in row[:3]], row[3:7], 0, ["correct", "agreement"]) for row in ROWS
]


def content(path):
    p = read_problems(path)
    return [
        (
            [p.sentences[i] for i in p.context[row]],
            [p.sentences[i] for i in p.candidates[row] if i >= 0],
            p.answer[row],
            list(p.kinds[row, :2]),
        )
        for row in range(len(p))
    ]


def changed(row, column, value):
    rows = [list(cells) for cells in ROWS]
    rows[row][HEADER.index(column)] = value
    return rows


@pytest.mark.parametrize(("suffix", "module"), [("gz", gzip), ("bz2", bz2), ("xz", lzma)])
def test_compressed_files_in_a_folder(tmp_path, suffix, module):
    data = write_problems(tmp_path / "plain.csv", ROWS[5:]).read_bytes()
    write_problems(tmp_path / "set/a.csv", ROWS[:5])
    (tmp_path / f"set/b.csv.{suffix}").write_bytes(module.compress(data))
    for stray in ("README.md", "._a.csv", "info.json"):
        (tmp_path / "set" / stray).write_text("not problems")
    assert content(tmp_path / "set") == EXPECTED


def test_numbered_columns(tmp_path):
    rows = [[i, *row] for i, row in enumerate(ROWS)]
    assert content(write_problems(tmp_path / "a.csv", rows, ["", *range(15)])) == EXPECTED


def test_json_forms(tmp_path):
    for name, (a, b) in {
        "x": (0, 3),
        "y": (3, 7),
        "truth_bool": (7, 11),
        "labels": (11, 15),
    }.items():
        (tmp_path / f"{name}.json").write_text(json.dumps([row[a:b] for row in ROWS]))
    assert content(tmp_path) == content(tmp_path / "y.json") == EXPECTED
    (tmp_path / "y.json").write_text("[]")
    with pytest.raises(InputError, match=r"y\.json: 0 problems, but x\.json has 16"):
        read_problems(tmp_path)

    lines = [{"input": " </s> ".join(r[:3]), "target": 0, "target_options": r[3:7]} for r in ROWS]
    path = tmp_path / "a.jsonl"
    path.write_text("\n\n".join(map(json.dumps, lines)))
    assert content(path) == [(*row[:3], ["correct", "unlabelled"]) for row in EXPECTED]
    for bad, message in [
        (json.dumps(lines[0] | {"target": 4}), "line 2: no right answer"),
        (json.dumps(lines[0] | {"input": "a"}), "line 2: 1 context sentences"),
        ('{"input": "a"}', r"line 2: at \['target'\]"),
        ("{", "line 2: not valid JSON"),
    ]:
        path.write_text(f"{json.dumps(lines[0])}\n{bad}")
        with pytest.raises(InputError, match=message):
            read_problems(path)


def test_identical_candidates_are_merged_and_counted(tmp_path):
    rows = changed(1, "Answer_3", ROWS[1][3] + " ")
    rows[2][6] = rows[2][10] = rows[2][14] = ""
    problems = read_problems(write_problems(tmp_path / "a.csv", rows))
    assert problems.merged.tolist()[:3] == [0, 1, 0]
    assert problems.present.sum(axis=1).tolist()[:3] == [4, 3, 3]
    assert list(problems.kinds[1]) == ["correct", "agreement", "subject-number", ""]


def test_the_releases_labels_get_one_set_of_kinds():
    six, eight = (
        kinds_of((ae, "N1_alter", "N2_alter", "Odd"))
        for ae in ("agreement_error", "agreement_error_V")
    )
    assert six == ["agreement", "subject-number", "first-attractor-number", "Odd"]
    assert eight == ["agreement", "first-attractor-number", "second-attractor-number", "Odd"]


@pytest.mark.parametrize(
    ("rows", "header", "message"),
    [
        ([[*ROWS[0][:7], *"0000abcd"]], HEADER, "line 2: no right answer"),
        (changed(1, "Answer_value_3", "True"), HEADER, "line 3: two different right answers"),
        (changed(1, "Answer_label_3", "Correct"), HEADER, "line 3: two different right answers"),
        (changed(2, "Sent_2", " "), HEADER, "line 4: context sentence 2 is empty"),
        (changed(0, "Answer_4", ""), HEADER, "line 2: candidate 4 is empty"),
        (changed(0, "Answer_value_2", "maybe"), HEADER, "line 2: 'maybe' is neither"),
        ([[*ROWS[0], "more"]], HEADER, "line 2: 16 cells under 15 columns"),
        ([[*ROWS[0][:3], *"aaaa", *ROWS[0][7:]]], HEADER, "line 2: no wrong candidate"),
        (ROWS, [*HEADER[:4], "Answer_1", *HEADER[5:]], "line 1: the column Answer_1 is repeated"),
        (ROWS, [*HEADER[:4], "Notes", *HEADER[5:]], "line 1: the column Answer_2 is missing"),
        ([[*ROWS[0], "tset"]], [*HEADER, "split"], "line 2: the split 'tset'"),
        ([[*ROWS[0], ""]], [*HEADER, "family"], "line 2: the family is empty"),
        ([], HEADER, "no problems"),
        ([], ["a", "b"], "no header found"),
        ([["oid sha256:4d7a"]], ["version https://git-lfs.github.com/spec/v1"], "Git LFS pointer"),
    ],
)
def test_bad_input_is_named(cli, tmp_path, rows, header, message):
    outcome = cli("run", write_problems(tmp_path / "bad.csv", rows, header), "--encoder", "none")
    assert (outcome.code, outcome.out) == (2, "")
    assert "bad.csv" in outcome.err and message in outcome.err
    assert len(outcome.err.splitlines()) == 1
    assert not list(tmp_path.glob("runs/*"))


def test_file_names_give_a_split(tmp_path):
    write_problems(tmp_path / "set/typeI_train.csv", ROWS[:9])
    assert set(read_problems(tmp_path / "set").part) == {""}
    write_problems(tmp_path / "set/Test/latest.csv", ROWS[9:])
    assert Counter(read_problems(tmp_path / "set").part) == {"train": 9, "test": 7}
    write_problems(tmp_path / "set/all.csv", ROWS)
    with pytest.raises(InputError, match=r"all\.csv: other files here are marked"):
        read_problems(tmp_path / "set")


@pytest.mark.parametrize(
    ("name", "problems", "candidates", "merged"),
    [
        ("agrf/type_I", 2304, 6, 0),
        ("agrf-numbered-header", 64, 6, 0),
        ("agr-samples", 400, 7, 432),
        ("agr-json-folder", 9, 7, 9),
        ("spray-load/type_I.csv", 100, 9, 0),
        ("spray-load/ALT-ATL_test.jsonl.gz", 1500, 9, 0),
    ],
)
def test_published_forms(real_data, name, problems, candidates, merged):
    read = read_problems(real_data / "blm" / name)
    assert (read.context.shape, read.candidates.shape[1]) == ((problems, 7), candidates)
    assert read.merged.sum() == merged


def test_the_published_file_with_a_repeated_column(real_data):
    with pytest.raises(InputError, match="Answer_7 is repeated"):
        read_problems(real_data / "blm/spray-load/repeated-column.csv")
