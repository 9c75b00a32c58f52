"""Which of a job's files make its trials stale."""

import dataclasses
import json
import py_compile
import shutil
import sys
import textwrap
import time

import pytest

from tests.support.monitoring import program
from tests.support.scripts import real_round, script_workload
from whitebox_daemon.execution.job_files import changed_file
from whitebox_daemon.generated import generate_ratings
from whitebox_daemon.methods.built_in.interpreter import algorithm_files
from whitebox_daemon.methods.script.file_kinds import Kind, kind_of
from whitebox_daemon.values.workload import Script, Workload

TRAIN = """
    import glob, json, os, subprocess, sys, tempfile
    import model, small, large.part
    try:
        import local_settings
    except ImportError:
        pass
    open(sys.argv[1]).read()
    for name in ("params.yaml", "job.json", "tuning", "../ratings.csv", *glob.glob("conf.d/*.toml"),
                 *glob.glob("data/*"), "report.json", "runs/2031-05-01/run.yaml", "/etc/passwd"):
        open(name).read()
    os.path.exists("override.yaml")
    with open("part", "w") as file:
        json.dump({"rmse": 1}, file)
    os.rename("part", "report.json")
    tempfile.TemporaryFile(dir="conf.d"), open("note", "w"), open("train.sh", "a")
    subprocess.run(["mv", "note", "lib"], check=True)
    os.makedirs("runs/2031-05-02", exist_ok=True), open("runs/2031-05-02/run.yaml", "w")
"""
LARGE_FILES = "".join(f"large/m{number}.py,sha256=x,1\n" for number in range(200))
WATCHED = {
    "train.sh": f'#!/bin/sh\n. ./site\nPYTHONPATH=lib exec {sys.executable} -S train.py "$1"\n',
    "site": "export FACTORS=8\n",
    "train.py": textwrap.dedent(TRAIN),
    "model.py": "FACTORS = 8\n",
    "params.yaml": "factors: 8\n",
    "job.json": '{"factors": 8}',
    "tuning": "8\n",
    "conf.d/a.toml": "factors = 8\n",
    "lib/small.py": "",
    "lib/small-1.0.dist-info/RECORD": "small.py,sha256=x,0\n",
    "lib/large-1.0.dist-info/RECORD": LARGE_FILES + "large/part.py,sha256=x,0\n",
}
ABSENT = ["override.yaml", "local_settings.py", "conf.d/b.toml", "lib/large-2.0.dist-info/RECORD"]
UNWATCHED = {
    "lib/large/part.py": "",
    "lib/unused-1.0.dist-info/RECORD": "unused.py,sha256=x,0\n",
    "notebook.py": "",
    "report.json": '{"rmse": 2}',
    "runs/2031-05-01/run.yaml": "rmse: 2\n",
    "data/catalogue.csv": "item,title\n1,One\n",
    "data/titles.json": json.dumps({f"item{number}": "title" for number in range(500)}),
    "data/blocked.txt": "17\n23\n",
    "data/model.pkl": "weights",
}


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def files_of(workload, top):
    if not (top / "ratings.csv").exists():
        generate_ratings(200, 150, 2000).to_csv(top / "ratings.csv", index=False)
    return real_round(workload, top / "ratings.csv", top / "scratch")[0]


@pytest.fixture(scope="module", params=[True, False], ids=["sandboxed", "unconfined"])
def job(request, tmp_path_factory):
    program("bwrap")
    top = tmp_path_factory.mktemp("job")
    write(top / "release", WATCHED | UNWATCHED)
    (top / "release/train.sh").chmod(0o755)
    py_compile.compile(top / "release/model.py")
    (top / "current").symlink_to("release")
    script = Script(("./train.sh", "{ratings}"), sandbox=request.param)
    workload = Workload("own", "ratings", script=script, folder=top / "current")
    evidence = files_of(workload, top)
    assert evidence.error is None
    return workload, evidence.job_files


def changed_by_editing(job, name):
    workload, files = job
    path = workload.folder / name
    before = path.exists() and path.read_text()
    write(workload.folder, {name: f"{before}\nother.py,sha256=y,1\n"})
    changed = changed_file(files)
    if before is False:
        path.unlink()
        if not any(path.parent.iterdir()):
            path.parent.rmdir()
    else:
        path.write_text(before)
    assert changed_file(files) is None
    return changed


@pytest.mark.parametrize("name", [*WATCHED, *ABSENT])
def test_an_edit_to_code_or_settings_is_a_change_until_it_is_undone(job, name):
    assert changed_by_editing(job, name)


@pytest.mark.parametrize("name", [*list(UNWATCHED)[1:], "../ratings.csv"])
def test_data_outputs_and_unread_files_may_change(job, name):
    assert changed_by_editing(job, name) is None


def test_a_new_release_is_a_change_only_if_it_differs(job):
    workload, files = job
    link = workload.folder
    shutil.copytree(link.with_name("release"), link.with_name("next"))
    try:
        link.unlink(), link.symlink_to("next")
        assert changed_file(files) is None
        (link / "model.py").write_text("FACTORS = 800\n")
        assert changed_file(files) == str(link / "model.py")
    finally:
        link.unlink(), link.symlink_to("release")


def test_the_list_is_short_and_the_same_in_each_round(job):
    workload, files = job
    again = files_of(workload, workload.folder.parent).job_files
    assert {(each.path, each.digest) for each in again} == {(f.path, f.digest) for f in files}
    assert len(files) < 50
    assert "/etc/passwd" not in [each.path for each in files]


def test_a_failed_round_knows_the_files_that_could_mend_it(tmp_path):
    write(tmp_path / "own", {"params.yaml": "factors: many\n"})
    workload = script_workload(tmp_path / "own", "int(open('params.yaml').read()[9:])")
    evidence = files_of(workload, tmp_path)
    assert evidence.error
    write(tmp_path / "own", {"params.yaml": "factors: 8\n"})
    assert changed_file(evidence.job_files) == str(tmp_path / "own/params.yaml")


def test_an_edit_during_the_round_is_a_change(tmp_path):
    workload = script_workload(tmp_path / "own", "import sys; open(sys.argv[1]).read()")
    generate_ratings(200, 150, 2000).to_csv(tmp_path / "ratings.csv", index=False)

    def edit(text):
        if text.startswith("trial 2"):
            time.sleep(0.02)
            script_workload(tmp_path / "own", "import sys; open(sys.argv[1]).read()")

    evidence, _ = real_round(
        workload, tmp_path / "ratings.csv", tmp_path / "scratch", progress=edit
    )
    assert changed_file(evidence.job_files) == str(tmp_path / "own/train.py")


def test_a_built_in_algorithm_follows_its_own_libraries(tmp_path):
    workload = Workload("svd", "ratings", "surprise.SVD")
    files = algorithm_files(dataclasses.replace(workload, env={"PYTHONPATH": str(tmp_path)}))
    (tmp_path / "unrelated-1.0.dist-info").mkdir()
    assert changed_file(files) is None
    (tmp_path / "numpy-9.9.dist-info").mkdir()
    assert "numpy" in changed_file(files)
    assert sys.executable in [each.path for each in files]


@pytest.mark.parametrize(
    ("name", "text", "is_data"),
    [
        ("job.json", json.dumps({"factors": 8, "features": list(range(99))}), False),
        ("grid.json", json.dumps([{"factors": 8}]), False),
        ("flags", "--factors 8\n" * 9, False),
        (".env.production", "FACTORS=8", False),
        ("conf/metrics.yaml", "top_k: 10", False),
        ("catalogue.json", '{"a7": "One"}', True),
        ("ranked.json", "[3, 1, 2]", True),
        ("weights.json", '{"17": 3.5}', True),
        ("state.json", '{"seen": 3}', True),
        ("exported", "2031-05-01T03:00:00\n", True),
        ("names.txt", "a title\n" * 9, True),
        ("store", "SQLite format 3\0", True),
    ],
)
def test_a_file_is_told_by_what_it_holds(tmp_path, name, text, is_data):
    write(tmp_path, {name: text})
    assert (kind_of(tmp_path / name) is Kind.DATA) == is_data


@pytest.mark.parametrize("sandbox", [True, False])
@pytest.mark.parametrize(
    "change",
    ["open(table, 'a').write('1,1,1,1')", "os.replace('other', table)", "os.unlink(table)"],
)
def test_a_trial_never_changes_the_table(tmp_path, sandbox, change):
    generate_ratings(200, 150, 2000).to_csv(table := tmp_path / "ratings.csv", index=False)
    before = table.read_bytes()
    source = f"import os; table = 'ratings.csv'; open('other', 'w'); {change}"
    files_of(script_workload(tmp_path, source, sandbox=sandbox), tmp_path)
    assert table.read_bytes() == before
    assert (tmp_path / "other").exists() != sandbox
