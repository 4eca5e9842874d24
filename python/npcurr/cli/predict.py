import sys
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import npcurr
from npcurr.cli.options import given
from npcurr.config.settings import Reading
from npcurr.errors import InputError
from npcurr.runs.folder import RunFolder


def predict(
    run: Path,
    /,
    *,
    context: Path,
    at: Path | None = None,
    grid: int | None = None,
    out: Path | None = None,
    quantiles: tuple[float, ...] = (0.05, 0.5, 0.95),
    plot: Path | None = None,
    reading: Annotated[Reading | None, Parameter(name="*")] = None,
) -> None:
    """Predict new series from their first few points.

    Args:
        run: The run's folder.
        context: A table of the points known so far, with the id, x and y columns of training.
        at: A table of the wanted rows, with the id and x columns.
        grid: In place of --at, this many points across the training range for each series.
        out: A .csv, .tsv or .parquet file; by default CSV on standard output.
        quantiles: The levels to report.
        plot: A .png, .svg or .pdf file for a picture of the first few series.
    """
    from npcurr.tables.writer import SUFFIXES, save_table, write_table

    if out and out.suffix.lower() not in SUFFIXES:
        raise InputError(f"the output must be a .csv, .tsv or .parquet file, got {out}")
    for written in filter(None, (out, plot)):
        inputs = [context, at, RunFolder(run).read_settings(None).data]
        if written.exists() and any(
            Path(path).exists() and written.samefile(path) for path in inputs if path
        ):
            raise InputError(f"{written} is an input; write to another file")
    frame = npcurr.load(run).predict_table(
        context, at, grid=grid, quantiles=quantiles, plot=plot, **given(reading)
    )
    if out is None:
        write_table(frame, sys.stdout.buffer, ".csv")
    else:
        save_table(frame, out)
