import sys
from pathlib import Path
from typing import Annotated

import npcurr
from npcurr import files
from npcurr.cli.options import READING, TRUST, given
from npcurr.errors import InputError
from npcurr.experiments.settings import Reading
from npcurr.tables.options import is_standard_input


def predict(
    run: Path,
    /,
    *,
    context: Path,
    at: Path | None = None,
    grid: int | None = None,
    horizon: int | None = None,
    fill: bool = False,
    out: Path | None = None,
    quantiles: tuple[float, ...] = (0.05, 0.5, 0.95),
    above: tuple[float, ...] = (),
    plot: Path | None = None,
    trust: Annotated[tuple[str, ...], TRUST] = (),
    reading: Annotated[Reading | None, READING] = None,
) -> None:
    """Forecast series, or fill in their gaps, from the points known so far.

    Args:
        run: The run's folder.
        context: A table of the points known so far, with the id, x and y columns of training.
            For standard input, give -.
        at: A table of the wanted rows, with the id and x columns and any covariates.
        grid: In place of --at, this many points across the training range for each series.
        horizon: In place of --at, this many steps after each series' last y.
        fill: In place of --at, the context's own rows in which a y is empty.
        out: A .csv, .tsv or .parquet file; by default, or for -, CSV on standard output.
        quantiles: The levels to report.
        above: For each of these values, report the chance that y exceeds it.
        plot: A .png, .svg or .pdf file for a picture of the first few series.
    """
    from npcurr.tables.writer import SUFFIXES, save_table, write_table

    out = None if is_standard_input(out) else out
    if out and out.suffix.lower() not in SUFFIXES:
        raise InputError(f"the output must be a .csv, .tsv or .parquet file, got {out}")
    model = npcurr.load(run, trust=trust)
    out = out and files.output_path(out, [context, at, model.settings.data])
    frame = model.predict_table(
        context,
        at,
        grid=grid,
        horizon=horizon,
        fill=fill,
        quantiles=quantiles,
        above=above,
        plot=plot,
        **given(reading),
    )
    if out is None:
        write_table(frame, sys.stdout.buffer, ".csv")
    else:
        save_table(frame, out)
