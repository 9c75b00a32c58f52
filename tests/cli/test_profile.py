import json

import pytest

from tests.support.ratings import saved
from whitebox_daemon.cli import main

TEXT = "book_id;User-ID;stars\n1;a;4,5\n2;a;3\n2;b;1\n2;c;\n"


def test_json(tmp_path, capsys):
    assert main(["profile", str(saved(tmp_path / "r.csv", TEXT)), "--json"]) == 0
    assert (
        json.loads(capsys.readouterr().out).items()
        >= {
            "users": 2,
            "items": 2,
            "ratings": 3,
            "rejected_rows": 1,
            "density": 0.75,
            "user_degree_squares": 5,
            "item_degree_squares": 5,
        }.items()
    )


@pytest.mark.parametrize("columns", ["user=1, item=user-id, rating=none", "book_id,2,none"])
def test_text_shows_what_was_chosen(columns, tmp_path, capsys):
    assert main(["profile", str(saved(tmp_path / "r.csv", TEXT)), "--columns", columns]) == 0
    shown = capsys.readouterr().out
    assert "semicolon-separated, with header" in shown
    assert "user: 'book_id', item: 'User-ID', no rating (implicit feedback)" in shown


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["missing.csv"], "missing.csv: there is no such file"),
        (["r.csv", "--columns", "who=1"], "--columns takes ROLE=NAME pairs"),
        (["r.csv", "--encoding", "klingon"], "'klingon' is unknown"),
        (["r.csv", "--max-rejected-share", "0"], "the first being r.csv line 5"),
        (["r.csv", "--table", "t"], "file is not a database"),
        (["mysql://127.0.0.1/shop"], "url must start with"),
        (["postgresql://127.0.0.1/shop"], "give the table or the query"),
        (["postgresql://me:hunter2/x@127.0.0.1/shop"], "the address holds a password"),
    ],
)
def test_faults_take_one_line(words, message, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(saved(tmp_path / "r.csv", TEXT).parent)
    assert main(["profile", *words]) == 2
    [line] = capsys.readouterr().err.splitlines()
    assert message in line
    assert "hunter2" not in line
