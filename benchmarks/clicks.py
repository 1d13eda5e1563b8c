"""Writes a made-up click log, for fitting out of core.

    python -m benchmarks.clicks clicks
    margrave fit 'clicks/*.parquet' --target clicked

Each column is a category whose levels follow Zipf's law, and each level adds its own amount to the log-odds.
"""

from pathlib import Path

import click
import numpy as np
import polars as pl

LEVELS = {
    "user": 2_000_000,
    "advert": 300_000,
    "page": 100_000,
    "query": 50_000,
    "site": 20_000,
    "campaign": 8_000,
    "app": 5_000,
    "advertiser": 2_000,
    "city": 800,
    "handset": 500,
    "network": 200,
    "country": 100,
    "topic": 50,
    "language": 30,
    "hour": 24,
    "browser": 12,
    "size": 10,
    "weekday": 7,
    "system": 5,
    "position": 3,
}
BASE_LOG_ODDS = -3.0
EFFECT_SIZE = 0.3


def write_clicks(folder: Path, rows: int, rows_per_file: int, suffix: str = "parquet", seed: int = 0) -> None:
    random = np.random.default_rng(seed)
    effects = {name: random.normal(0, EFFECT_SIZE, count) for name, count in LEVELS.items()}
    folder.mkdir(parents=True, exist_ok=True)
    for number, start in enumerate(range(0, rows, rows_per_file)):
        frame = _clicks(min(rows_per_file, rows - start), effects, random)
        getattr(frame, f"write_{suffix}")(folder / f"part-{number:04}.{suffix}")


def _clicks(rows: int, effects: dict[str, np.ndarray], random: np.random.Generator) -> pl.DataFrame:
    # Uniform in the logarithm, so the k-th level is about 1 / k as common as the first.
    drawn = {name: ((count + 1) ** random.random(rows)).astype(np.int64) - 1 for name, count in LEVELS.items()}
    log_odds = BASE_LOG_ODDS + sum(effects[name][levels] for name, levels in drawn.items())
    clicked = (random.logistic(size=rows) < log_odds).astype(np.int8)
    return pl.DataFrame(drawn).select(
        *(pl.format(f"{name[:2]}{{}}", name).alias(name) for name in LEVELS), clicked=pl.Series(clicked)
    )


@click.command(help=__doc__.splitlines()[0])
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@click.option("--rows", type=click.IntRange(1), default=20_000_000, show_default=True)
@click.option("--rows-per-file", type=click.IntRange(1), default=500_000, show_default=True)
@click.option("--format", "suffix", type=click.Choice(["parquet", "csv"]), default="parquet", show_default=True)
def main(folder: Path, rows: int, rows_per_file: int, suffix: str) -> None:
    write_clicks(folder, rows, rows_per_file, suffix)


if __name__ == "__main__":
    main()
