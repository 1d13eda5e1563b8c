"""Measures each job against its target."""

import sys
from collections.abc import Callable, Iterator
from pathlib import Path

import click

from benchmarks.jobs import clusters, commands, fits, hardware, resources, searches, tables
from benchmarks.race import ContestantError
from benchmarks.results import Result, failure, print_table, skip, unset_slow_blas_settings, write_json

JOBS: dict[str, Callable[[], Iterator[Result]]] = {
    "logistic-cv": searches.logistic_cv,
    "l1-path": searches.l1_path,
    "svc-cv": searches.svc_cv,
    "svc-kinds": fits.svc_kinds,
    "svc-predict": fits.svc_predict,
    "small": fits.small,
    "inference": fits.inference,
    "read-libsvm": fits.read_libsvm,
    "memory": resources.memory,
    "scaling": resources.scaling,
    "first-fit": commands.first_fit,
    "later-fit": commands.later_fit,
    "start-up": commands.start_up,
    "large-files": commands.large_files,
    "quality": tables.quality,
    "scorecard": tables.scorecard,
    "dask": clusters.dask,
    "cores": hardware.cores,
    "gpu-limits": hardware.gpu_limits,
    "gpu-against-cpu": hardware.gpu_against_cpu,
}


@click.command(help=f"{__doc__} The jobs are {', '.join(JOBS)}.")
@click.argument("names", nargs=-1, type=click.Choice(list(JOBS)), metavar="[JOB]...")
@click.option("--json", "json_path", type=Path, help="Write the results, with hardware and versions.")
def main(names: tuple[str, ...], json_path: Path | None) -> None:
    unset_slow_blas_settings()
    results = print_table(result for name in names or JOBS for result in _results_of(name))
    if json_path:
        write_json(json_path, results)
    sys.exit(not results or not all(result.valid for result in results))


def _results_of(name: str) -> Iterator[Result]:
    try:
        yield from JOBS[name]()
    except FileNotFoundError as error:
        skip(name, error)
    except ContestantError as error:
        yield failure(name, str(error))


if __name__ == "__main__":
    main()
