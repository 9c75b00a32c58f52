"""A job that opens a lake table with the format's library finds a sample in its place."""

import sys

import pytest

from tests.support.lakes import Delta, Hudi, Iceberg
from tests.support.monitoring import program
from tests.support.ratings import opened, saved, some_ratings
from tests.support.sources import arrow_table
from whitebox_daemon.execution.sandbox.bubblewrap import open_sandbox
from whitebox_daemon.methods import predict
from whitebox_daemon.methods.runner import Runner
from whitebox_daemon.methods.script.launch import Launcher
from whitebox_daemon.values.table import SampleSpec
from whitebox_daemon.values.workload import Script, Workload

READS = {
    Delta: "import deltalake; rows = deltalake.DeltaTable('lake').scan()",
    Hudi: "import hudi, os; rows = hudi.HudiTable(os.path.abspath('lake')).read()",
    Iceberg: "from pyiceberg.table import StaticTable as Table; "
    "rows = Table.from_metadata(sys.argv[1]).scan().to_arrow_batch_reader()",
}


@pytest.mark.parametrize("kind", READS)
def test_a_sample_and_then_the_whole_table(kind, tmp_path):
    program("bwrap")
    job, scratch = tmp_path / "job", tmp_path / "scratch"
    rows = arrow_table(["user", "item", "rating", "time"], some_ratings())
    lake = kind(job / "lake", rows)
    lake.overwrite(rows)
    source = f"import sys; {READS[kind]}; print(sum(b.num_rows for b in rows), file=sys.stderr)"
    # As a catalog would give it.
    words = [lake.table.metadata_location] if kind is Iceberg else []
    command = (sys.executable, str(saved(job / "train.py", source)), *words)
    workload = Workload("own", "ratings", script=Script(command), folder=job)
    with (
        opened(lake.folder) as table,
        table.sampler(scratch) as sampler,
        open_sandbox(workload, scratch) as sandbox,
    ):
        launcher = Launcher(Runner(workload, table.scan(), sampler, scratch, predict), sandbox)
        for sample in (sampler.draw(SampleSpec(0.3, native=True)), launcher.whole_table()):
            attempt = launcher.attempt(sample, 120, {}, None, {})
            assert (attempt.refusal, attempt.try_again) == (None, False)
            assert attempt.finished.stderr.split() == [str(sample.shape.ratings)]
