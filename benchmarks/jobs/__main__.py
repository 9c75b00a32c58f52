"""Forecasts of whole retrains, written as people write them, against their real runs.

Run it on an idle machine. The jobs need the `topn`, `bench` and `benchmark` extras, in this Python
or in the virtualenv whose python WHITEBOX_JOB_PYTHON names. Real tables are in WHITEBOX_DATA.
"""

import argparse
import sys

from benchmarks.datasets import CACHE
from benchmarks.jobs import report, runs
from benchmarks.jobs.registry import JOBS
from benchmarks.printing import hardware, table


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.jobs", description=__doc__)
    names = [job.name for job in JOBS]
    parser.add_argument("names", nargs="*", choices=names, metavar="NAME", help=", ".join(names))
    parser.add_argument("--held-out", action="store_true", help="only the held-out jobs")
    mode = parser.add_mutually_exclusive_group().add_argument
    mode("--real-only", action="store_true", help="only fill the cache of real runs")
    mode("--growth", action="store_true", help="forecast from trials on 91%% of the users")
    arguments = parser.parse_args()
    names = arguments.names or [job.name for job in JOBS if job.grows or not arguments.growth]
    jobs = [job for job in JOBS if job.name in names and (job.held_out or not arguments.held_out)]
    if not jobs:
        parser.error("none of these jobs is held out")

    forecast = runs.after_growth if arguments.growth else runs.first_estimate
    summary = report.growth_summary if arguments.growth else report.summary
    results, skipped = [], False
    print(table(report.HEADER[:3] if arguments.real_only else report.HEADER, []), flush=True)
    for job in jobs:
        try:
            cells = report.real_cells(job, runs.real_run(job))
        except (FileNotFoundError, ChildProcessError) as error:
            print(f"skipped {job.name}: {error}", file=sys.stderr)
            skipped = True
            continue
        if not arguments.real_only:
            results.append(forecast(job))
            cells = report.cells(results[-1])
        print(f"| {' | '.join(cells)} |", flush=True)
    if results:
        print(f"\n{summary(results)}\n")
        for each in results:
            if not each.is_known:
                print(f"{each.job.name} has no forecast: {each.forecast['reason']}\n")
        print(f"One run each, on {hardware()}. The forecasts are in {CACHE / 'job-forecasts'}.")
    return int(skipped)


if __name__ == "__main__":
    sys.exit(main())
