"""Tables of wordings, as people and programs save them."""

import csv
import io
import random

import pytest
from text_tool import Failure, text_tool

TASKS = ["open the door", "stir, then pour"]
EXPECTED = [[0, "pull the door open"], [1, "mix it; tip it into the café's cup"]]
ROWS = 'open the door,pull the door open\n"stir, then pour",mix it; tip it into the café\'s cup\n'


@pytest.fixture
def read(tmp_path):
    def read(contents):
        path = tmp_path / "wordings.csv"
        path.write_bytes(contents.encode() if isinstance(contents, str) else contents)
        return text_tool("wordings", path, *TASKS)

    return read


@pytest.mark.parametrize(
    "contents",
    [
        ROWS,
        ROWS.rstrip(),
        "task,wording\n" + ROWS,
        "\ufeff Task , Wording\r\n" + ROWS.replace("\n", "\r\n"),
        ROWS.replace("\n", "\r"),
        ROWS.replace("\n", ",,\n\n,,\n"),
        "Our wordings\n\ntask,wording\n" + ROWS,
        "sep=,\n" + ROWS,
        ("task,wording\n" + ROWS).encode("utf-16"),
        ROWS.replace("open the door,", "Open the door. , "),
        "stir, then pour".join(["open the door\tpull the door open\n", "\tmix it; tip it "])
        + "into the café's cup",
        "id;paraphrase;task;note\n1;pull the door open;open the door;new\n"
        '2;"mix it; tip it\ninto the café\'s cup";stir, then pour\n',
        'pull the door open,open the door\nmix it; tip it into the café\'s cup,"stir, then pour"',
    ],
)
def test_every_form_reads_alike(read, contents):
    assert read(contents) == EXPECTED


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
def test_what_pythons_writer_wrote_comes_back(read, separator, quoting):
    rng = random.Random(0)
    rows = [
        [rng.randrange(2), "".join(rng.choices("ab \"',;\t|é", k=rng.randint(0, 8))).strip() or "a"]
        for _ in range(100)
    ]
    file = io.StringIO()
    writer = csv.writer(file, delimiter=separator, quoting=quoting)
    writer.writerows([TASKS[task], text] for task, text in rows)
    assert read(file.getvalue()) == rows


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        (ROWS + "\nopen the dor,x\n", "line 4: 'open the dor' is not a task.*'open the door'"),
        ("opn the door,x\n" + ROWS, "line 1: 'opn the door' is not a task"),
        ("opn the door,x\ntask,wording\n" + ROWS, "line 1: 'opn the door' is not a task"),
        (ROWS + "open the door,pull, then push\n", "line 3: it has 3 cells.*quote"),
        (ROWS + "open the door,\n", "line 3: it needs a task and a wording"),
        (ROWS + ",pull\n", "line 3: it needs a task and a wording"),
        (ROWS + 'open the door,"pull\nopen the door,tug\n', "line 3: a quote is never closed"),
        (ROWS + 'open the door,"pull" it\n', "line 3: text follows a closing quote"),
        (ROWS + "open the door," + "x" * 9000, "line 3: the wording is longer"),
        (ROWS + "open the door" + ",x" * 70, "line 3 has more than 64 columns"),
        (ROWS.encode("cp1252"), "not UTF-8.*save it as"),
        (b"PK\x03\x04\x00\x00", "not UTF-8"),
        ("task,wording\n", "holds no wordings"),
        ("", "holds no wordings"),
    ],
)
def test_a_bad_table_names_the_cause(read, contents, message):
    with pytest.raises(Failure, match=rf"wordings\.csv.*{message}"):
        read(contents)
