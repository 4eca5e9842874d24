"""Excel and OpenDocument workbooks, which calamine reads."""

import datetime
from pathlib import Path
from typing import Any

import pandas as pd
import python_calamine as calamine

from npcurr.errors import InputError
from npcurr.tables.containers.header import MOST_ROWS_ABOVE, Contents, Wanted, check_rows_above
from npcurr.tables.options import Reading

SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


def read_workbook(path: Path, wanted: Wanted, reading: Reading) -> Contents:
    try:
        with path.open("rb") as file, calamine.load_workbook(file) as book:
            has_merges = path.suffix.lower() != ".ods"
            sheets = {
                name: _rows(book, name, has_merges)[reading.skip_rows :]
                for name in _sheet_names(book, reading.sheet, path)
            }
    except (OSError, calamine.CalamineError) as error:
        raise InputError(f"cannot read {path} as a workbook: {error}") from error

    searched = MOST_ROWS_ABOVE if reading.skip_rows is None else 1
    heads = {}
    for sheet, rows in sheets.items():
        if head := [[str(_plain(cell)) for cell in row] for row in rows[:searched]]:
            heads[sheet] = head[: wanted.header_row(head) + 1]
    if not heads:
        raise InputError(f"{path} is empty")
    if len(fitting := [sheet for sheet, head in heads.items() if wanted.are_in(head[-1])]) > 1:
        raise InputError(
            f"{path} has the wanted columns on the sheets {', '.join(map(repr, fitting))}; "
            "choose one with --sheet"
        )
    sheet = fitting[0] if fitting else max(heads, key=lambda s: wanted.count_in(heads[s][-1]))

    name = f"{path}, sheet {sheet!r}" if len(sheets) > 1 else str(path)
    *above, names = heads[sheet]
    places = wanted.places(names, name)
    check_rows_above(above, list(places.values()), name)
    body = sheets[sheet][len(above) + 1 :]
    columns = {names[at].strip(): [_plain(row[at]) for row in body] for at in places.values()}
    header = {asked: names[place].strip() for asked, place in places.items()}
    return Contents(name, header, pd.DataFrame(columns, dtype=object))


def _sheet_names(book: calamine.CalamineWorkbook, chosen: str | None, path: Path) -> list[str]:
    if chosen is None:
        shown = calamine.SheetVisibleEnum.Visible, calamine.SheetTypeEnum.WorkSheet
        return [sheet.name for sheet in book.sheets_metadata if (sheet.visible, sheet.typ) == shown]
    if found := [name for name in book.sheet_names if name.casefold() == chosen.casefold()]:
        return found
    listed = ", ".join(map(repr, book.sheet_names))
    raise InputError(f"{path} has no sheet {chosen!r}; its sheets are {listed}")


def _rows(book: calamine.CalamineWorkbook, name: str, has_merges: bool) -> list[list[Any]]:
    """Cells that are merged downwards, such as a series' id, give their value to each row."""
    sheet = book.get_sheet_by_name(name, load_merged_cells=has_merges)
    rows = sheet.to_python(skip_empty_area=False)
    for (top, left), (bottom, _) in sheet.merged_cell_ranges if has_merges else ():
        for row in rows[top + 1 : bottom + 1]:
            if left < len(row):
                row[left] = rows[top][left]
    return rows


def _plain(cell: Any) -> Any:
    """A workbook holds 7 as 7.0, and calamine makes a date of a time at midnight."""
    if type(cell) is datetime.date:
        return datetime.datetime.combine(cell, datetime.time())
    is_whole = isinstance(cell, float) and cell.is_integer() and abs(cell) < 2**53
    return int(cell) if is_whole else cell
