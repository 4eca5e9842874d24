"""CSV and its kin. Python decodes the text and DuckDB parses it, with nothing left to sniff."""

import contextlib
import csv
import glob
import io
import itertools
import logging
import re
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import IO, Any, NamedTuple

import duckdb
import pyarrow as pa
import pyarrow.compute as pc

from npcurr.errors import InputError
from npcurr.tables.containers.header import (
    MOST_ROWS_ABOVE,
    Contents,
    Wanted,
    check_rows_above,
    named_width,
)
from npcurr.tables.options import Reading, is_standard_input

_log = logging.getLogger("npcurr")
_SEPARATORS = (",", ";", "\t", "|")
_SPARE_COLUMNS = 4
_CHARACTERS_AT_ONCE = 1 << 20
_LAST_LINE = "EndOfTheTable"
_HINT = ". If that is not its header, set --separator, --encoding or --skip-rows"


class _Header(NamedTuple):
    separator: str
    names: list[str]
    above: list[list[str]]
    lines: int
    """How many lines it and the rows above it take."""


def read_text(path: Path, wanted: Wanted, reading: Reading) -> Contents:
    name = "standard input" if is_standard_input(path) else str(path)
    with tempfile.TemporaryDirectory() as folder:
        body = Path(folder, "body.csv")
        try:
            with _opened(path, reading.encoding) as file:
                head = _head(file, reading.skip_rows)
                header = _find_header(head, wanted, reading, name)
                places = wanted.places(header.names, name, _HINT)
                check_rows_above(header.above, list(places.values()), name)
                has_quotes = _copy_body("".join(head[header.lines :]), file, body)
            found = _parse(body, header, sorted(set(places.values())), has_quotes)
        except UnicodeError as error:
            raise InputError(
                f"{name} is not {reading.encoding} text; name its encoding with --encoding, such "
                "as cp1252 for a file from Windows, or utf-16 for Excel's Unicode text"
            ) from error
        except (OSError, csv.Error, duckdb.Error) as error:
            cause = re.split(r"Possible (?:fixes|Solution)|\n\n", str(error))[0]
            cause = " ".join(cause.replace("on Line:", "in data row").split())[:400]
            raise InputError(f"cannot read {name}: {cause}") from error
    cells = _even_rows(found, header, name)
    spellings = {asked: header.names[place].strip() for asked, place in places.items()}
    columns = {spellings[asked]: cells[f"c{place}"] for asked, place in places.items()}
    first_cells = (cell.strip() for line in head for cell in line.split(header.separator))
    commas = any(re.fullmatch(r"-?[\d.]+,(\d\d?|\d{4,})", cell) for cell in first_cells)
    return Contents(name, spellings, pa.table(columns), True, header.separator, commas)


def _opened(path: Path, encoding: str) -> IO[str]:
    """Any line end becomes a line feed, and a file such as a.csv.gz is unpacked."""
    source: Any
    if is_standard_input(path):
        source = io.BytesIO(sys.stdin.buffer.read())
    else:
        packing = {".gz": "gzip", ".zst": "zstd"}.get(path.suffix.lower())
        source = pa.input_stream(path.open("rb"), packing) if packing else path.open("rb")
    try:
        return io.TextIOWrapper(source, encoding)
    except LookupError:
        source.close()
        raise InputError(f"unknown encoding {encoding!r}; try cp1252 or utf-16") from None


def _head(file: IO[str], skip_rows: int | None) -> list[str]:
    start = skip_rows or 0
    lines = itertools.islice(file, start, start + MOST_ROWS_ABOVE)
    return [line.removeprefix("\ufeff") for line in lines]


def _find_header(head: Sequence[str], wanted: Wanted, reading: Reading, table: str) -> _Header:
    """The separator is the one that parts the header into the wanted columns."""
    if not "".join(head).strip():
        raise InputError(f"{table} is empty")

    def parted_by(separator: str) -> _Header:
        # Python's reader takes a separator of one character, and DuckDB's of several.
        mark = separator if len(separator) == 1 else "\x1f"
        reader = csv.reader(
            (line.replace(separator, mark) for line in head), delimiter=mark, skipinitialspace=True
        )
        rows, ends = [next(reader)], [reader.line_num]
        # A cell too long for Python's reader lies below the header, where DuckDB will read it.
        with contextlib.suppress(csv.Error):
            for cells in reader:
                rows.append(cells)
                ends.append(reader.line_num)
        row = wanted.header_row(rows) if reading.skip_rows is None else 0
        return _Header(separator, rows[row], rows[:row], ends[row])

    if reading.separator:
        separator = reading.separator.replace(r"\t", "\t")
        if set(separator) & set('"\r\n'):
            raise InputError(f"the separator cannot be {separator!r}")
        return parted_by(separator)
    best = max(
        map(parted_by, _SEPARATORS),
        key=lambda header: (wanted.count_in(header.names), len(header.names), -header.lines),
    )
    # A single column has no separator, so a comma in it belongs to its cell.
    return best._replace(separator="\t") if len(best.names) == 1 else best


def _copy_body(start: str, file: IO[str], path: Path) -> bool:
    """Write the rows under the header as UTF-8, and say whether there is a quote among them."""
    has_quotes, lines = False, start or file.readline()
    with path.open("w", encoding="utf-8", newline="") as copy:
        while lines:
            has_quotes |= '"' in lines
            # DuckDB skips an empty line, which would put the rows' numbers out.
            if lines.startswith("\n") or "\n\n" in lines:
                lines = re.sub(r"(?m)^\n", " \n", lines)
            copy.write(lines if lines.endswith("\n") else lines + "\n")
            lines = file.read(_CHARACTERS_AT_ONCE) + file.readline()
        # A quote that is never closed swallows the rest without an error, and this line with it.
        copy.write(f'"{_LAST_LINE}"\n' if has_quotes else f"{_LAST_LINE}\n")
    return has_quotes


def _parse(path: Path, header: _Header, places: Sequence[int], has_quotes: bool) -> pa.Table:
    """The columns at `places`, and as `uneven` the cells of each row that is too short or long."""
    width = len(header.names)
    names = [f"c{place}" for place in range(width + _SPARE_COLUMNS)]
    short = f"c{named_width(header.names) - 1} IS NULL"
    long = f"c{width} IS NOT NULL AND trim(concat({', '.join(names[width:])})) <> ''"
    cells = f"concat_ws(chr(31), {', '.join(names)})"
    with duckdb.connect(config={"autoinstall_known_extensions": False}) as sql:
        sql.execute("SET enable_progress_bar = false")
        rows = sql.read_csv(
            glob.escape(str(path)),
            auto_detect=False,
            header=False,
            columns=dict.fromkeys(names, "VARCHAR"),
            sep=header.separator,
            quotechar='"',
            escapechar='"',
            # No cell matches this, so that NULL is left to mean a cell that the row lacks.
            na_values="\n",
            null_padding=True,
            # DuckDB cannot pad rows in parallel if a quoted cell holds a line break.
            parallel=not has_quotes,
        )
        kept = ", ".join(names[place] for place in places)
        uneven = f"if({short} OR {long} OR c0 = '{_LAST_LINE}', {cells}, NULL) AS uneven"
        return rows.project(f"{kept}, {uneven}").to_arrow_table()


def _even_rows(found: pa.Table, header: _Header, table: str) -> pa.Table:
    """Notes and lines of spaces become blank rows. Any other row of the wrong length is refused."""
    if not len(found) or found["uneven"][-1].as_py() != _LAST_LINE:
        raise InputError(f'{table}, data row {len(found) or 1}: a quote (") is never closed')
    found = found[:-1]
    is_uneven = found["uneven"].is_valid()
    if found["uneven"].null_count == len(found):
        return found
    notes = []
    rows, lines = pc.indices_nonzero(is_uneven), found["uneven"].drop_null()
    for row, line in zip(rows.to_pylist(), lines.to_pylist(), strict=True):
        cells = line.split("\x1f")
        if not named_width(cells):
            continue
        # An observation takes two numbers, however they are parted.
        if named_width(cells) == 1 and (
            line.startswith("#") or len(re.findall(r"\d[\d.:/-]*", line)) < 2
        ):
            notes.append((row + 1, cells[0][:60]))
            continue
        raise InputError(
            f"{table}, data row {row + 1}: {header.separator.join(cells)[:80]!r} has {len(cells)} "
            f"cells, but the header has {len(header.names)}. Quote a cell that holds the "
            "separator, and give a second table a file of its own"
        )
    if notes:
        _log.warning(
            "%s: skipped %d line(s) with a note and no data, such as data row %d, %r",
            table,
            len(notes),
            *notes[0],
        )
    return pa.table({name: pc.if_else(is_uneven, "", found[name]) for name in found.column_names})
