"""Files that grow, shrink and are replaced, between scans and during them."""

import gzip
import os
import stat
import threading

import pytest

from tests.support.ratings import lines, opened, plain_shape, saved, some_ratings, unplaced
from whitebox_daemon.tables import open_table
from whitebox_daemon.tables.files import recognize
from whitebox_daemon.tables.files.delimited import Delimited
from whitebox_daemon.tables.settings import Columns, TableSettings
from whitebox_daemon.values.errors import WhiteboxError
from whitebox_daemon.values.table import SampleSpec

HEADER = "user,item,rating,timestamp\n"
ROWS = some_ratings()
OTHERS = some_ratings(700, seed=1)


@pytest.fixture
def parsed(monkeypatch):
    """The bytes of every parse, with a place to act as a writer would in the middle of one."""

    class Parsed(list):
        def meanwhile(self):
            pass

    sizes, jobs = Parsed(), Delimited.jobs

    def watched(self, start, stop, extra):
        sizes.append(stop - start)
        for job in jobs(self, start, stop, extra):
            sizes.meanwhile()
            yield job

    monkeypatch.setattr(Delimited, "jobs", watched)
    return sizes


@pytest.fixture
def path(tmp_path):
    return saved(tmp_path / "data/r.csv", HEADER + lines(ROWS))


@pytest.fixture
def scan(path, tmp_path):
    """A new table each time, as after a restart."""
    return lambda where=path, **settings: opened(where, tmp_path / "cache", **settings).scan()


def append(path, text):
    saved(path, path.read_bytes() + text.encode())


def test_an_unchanged_file_is_not_parsed_again(path, scan, parsed):
    token = opened(path).change_token()
    assert scan() == scan() == plain_shape(ROWS)
    assert opened(path).change_token() == token
    path.touch()
    assert scan() == plain_shape(ROWS)
    assert len(parsed) == 1


def test_only_what_was_appended_is_parsed(path, scan, parsed):
    token = opened(path).change_token()
    scan()
    more = lines(OTHERS[:9]) + "oops\n"
    append(path, more)
    assert opened(path).change_token() != token
    assert scan().first_rejected == "r.csv line 611: it has 1 field, not 4"
    assert unplaced(scan()) == plain_shape(ROWS + OTHERS[:9], rejected=1)
    assert parsed[1:] == [len(more)]


def test_only_a_new_part_is_parsed_and_a_lost_one_is_uncounted(path, scan, parsed):
    scan(path.parent)
    part = saved(path.with_name("a.csv"), HEADER + lines(OTHERS))
    assert scan(path.parent) == plain_shape(ROWS + OTHERS)
    assert parsed[1:] == [part.stat().st_size]
    path.unlink()
    assert scan(path.parent) == plain_shape(OTHERS)


def test_one_id_corrected_in_place_is_noticed_even_with_the_old_size_and_time(path, scan):
    scan()
    rows = [*ROWS[:300], (ROWS[300][0], 9999, *ROWS[300][2:]), *ROWS[301:]]
    saved(path, HEADER + lines(rows))
    assert scan() == plain_shape(rows)
    saved(path, HEADER + lines(ROWS + OTHERS))
    assert scan() == plain_shape(ROWS + OTHERS)


@pytest.mark.parametrize("rows", [ROWS[:100], OTHERS, []])
def test_a_shrunk_or_replaced_file_is_counted_afresh(rows, path, scan):
    scan()
    saved(path.with_name("new"), HEADER * bool(rows) + lines(rows)).replace(path)
    assert scan() == plain_shape(rows)


def test_a_grown_gzip_file_is_counted_right(path, scan):
    first = gzip.compress(path.read_bytes())
    scan(saved(path, first))
    assert scan(saved(path, first + gzip.compress(lines(OTHERS).encode()))) == plain_shape(
        ROWS + OTHERS
    )


def test_other_columns_are_counted_afresh(scan):
    scan()
    assert scan(columns=Columns(2, 1)) == plain_shape([row[1::-1] for row in ROWS])


def test_the_cache_is_private_holds_no_ids_and_may_be_damaged(path, scan, tmp_path):
    append(path, "ann@example.org,1,2,3\n")
    shape = scan()
    [cache] = (tmp_path / "cache").iterdir()
    assert [stat.S_IMODE(p.stat().st_mode) for p in (cache.parent, cache)] == [0o700, 0o600]
    assert b"ann@" not in cache.read_bytes()
    for damaged in (b"", cache.read_bytes()[:500], cache.read_bytes().replace(b"\1\0", b"\2\0")):
        cache.write_bytes(damaged)
        assert scan() == shape


def test_a_last_line_that_was_counted_may_go_on(path, scan, parsed):
    append(path, "1,2,3")
    assert scan() == plain_shape([*ROWS, (1, 2)])
    append(path, "\n1,77")
    assert scan().first_rejected == "r.csv line 603: it has 2 fields, not 4"
    assert parsed[1:] == [5]
    append(path, "7,3\n")
    assert scan() == plain_shape([*ROWS, (1, 2), (1, 777)])


def test_a_last_line_counts_only_once_it_is_still(path, scan, monkeypatch):
    monkeypatch.setattr(recognize, "STILL_SECONDS", 60)
    done = threading.Event()
    with path.open("ab", buffering=0) as file:
        file.write(b"1,2,3,4")

        def write_on():
            while not done.wait(0.05):
                file.write(b"0")

        writer = threading.Thread(target=write_on)
        writer.start()
        try:
            assert scan() == plain_shape(ROWS)
        finally:
            done.set()
            writer.join()
    monkeypatch.setattr(recognize, "STILL_SECONDS", 0.1)
    assert scan() == plain_shape([*ROWS, (1, 2)])


def test_an_append_mid_scan_waits_for_the_next(path, scan, parsed):
    parsed.meanwhile = lambda: len(parsed) == 1 and append(path, lines(OTHERS))
    assert scan() == plain_shape(ROWS)
    assert scan() == plain_shape(ROWS + OTHERS)


@pytest.mark.parametrize("in_place", [True, False])
def test_a_table_replaced_mid_scan_gives_the_new_shape(in_place, path, scan, parsed):
    def replace():
        if len(parsed) == 1:
            saved(path if in_place else path.with_name("new"), HEADER + lines(OTHERS)).replace(path)

    parsed.meanwhile = replace
    assert scan() == scan() == plain_shape(OTHERS)


def test_a_still_file_that_grows_during_a_single_look_is_counted_again(path, parsed):
    parsed.meanwhile = lambda: len(parsed) == 1 and append(path, lines(OTHERS))
    table = open_table(TableSettings(path=path), sampling=False)
    assert table.scan() == plain_shape(ROWS + OTHERS)


def test_a_table_deleted_mid_scan_is_an_error(path, scan, parsed):
    parsed.meanwhile = path.unlink
    with pytest.raises(WhiteboxError, match=r"r\.csv: there is no such file"):
        scan()


def test_a_table_that_is_rewritten_without_end_is_an_error(path, scan, parsed):
    parsed.meanwhile = lambda: saved(path, HEADER + lines(OTHERS[len(parsed) :]))
    with pytest.raises(WhiteboxError, match="kept changing while it was read"):
        scan()


def test_samples_follow_a_table_replaced_since_the_scan(path, tmp_path):
    table = opened(path, tmp_path / "cache")
    table.scan()
    saved(path, HEADER + lines(OTHERS))
    with table.sampler(tmp_path) as sampler:
        assert sampler.draw(SampleSpec()).shape == plain_shape(OTHERS)


def test_a_pipe_is_refused_and_not_waited_for(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(WhiteboxError, match="not a regular file"):
        opened(tmp_path / "pipe").scan()
