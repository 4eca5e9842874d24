"""A CSV, TSV or Parquet file, or a DataFrame, as checked columns. DuckDB does the reading."""

import contextlib
import difflib
import glob
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import duckdb
import numpy as np

from npcurr.errors import InputError
from npcurr.tables.options import Reading

if TYPE_CHECKING:
    import pandas as pd

PARQUET = (".parquet", ".pq")
_MISSING = "('', 'na', 'n/a', '#n/a', 'nan', 'null', 'none')"
_WHITESPACE = "' \t\r\u00a0'"
_LIKE_A_DATE = r"\s*\w+[-/. ]\w+(?:[-/.]|,? )\d+"
_ISO_DATE = r"\d{4}[-/]\d\d?[-/]\d\d?([T ].*)?"


def _literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


class RawTable:
    """The wanted columns of a table, as written, in the table `raw` of a private database.

    Text is read as text, so that `007` and `NA` survive, and becomes a number or a date only
    where one is asked for. The methods give SQL expressions over `raw`.
    """

    def __init__(
        self, data: Any, reading: Reading, wanted: Sequence[str], optional: Sequence[str] = ()
    ) -> None:
        if (reading.decimal or ".") == reading.thousands:
            raise InputError(f"--decimal and --thousands cannot both be {reading.decimal!r}")
        self._reading = reading
        self._path = Path(data).expanduser() if isinstance(data, str | Path) else None
        self._is_text = self._path is not None and self._path.suffix.lower() not in PARQUET
        self.name = str(self._path or "the DataFrame")
        self.sql = duckdb.connect(
            config={"autoinstall_known_extensions": False, "temp_directory": ""}
        )
        self.sql.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
        with self._errors():
            whole = self._open(data, [*optional, *wanted])
            self.header = self._header(wanted, optional)
            """From each name asked for to its spelling in the table."""
            self._columns = {name: f"c{place}" for place, name in enumerate(self.header)}
            chosen = (
                f"{_quoted(found)} AS {self._columns[name]}" for name, found in self.header.items()
            )
            whole.project(", ".join(chosen)).to_table("raw")
        self._types = dict(zip(self.header, map(str, self.sql.table("raw").types), strict=True))
        self.filled = " OR ".join(f"NOT {self.is_empty(name)}" for name in self.header)
        """True of the rows that are not blank."""

    @contextlib.contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except duckdb.Error as error:
            cause = re.split(
                r"Possible (?:fixes|Solution)|The search space|LINE \d|\n\n", str(error)
            )[0]
            raise InputError(
                f"cannot read {self.name}: {' '.join(cause.split())[:400]} "
                "(--separator, --encoding and --skip-rows say how a text file is written)"
            ) from error

    def _csv(self, function: str, **more: str) -> duckdb.DuckDBPyRelation:
        reading = self._reading
        options = {
            "header": "true",
            "quote": "'\"'",
            "escape": "'\"'",
            "comment": "''",
            "encoding": _literal(reading.encoding),
        }
        if reading.separator:
            options["delim"] = _literal(reading.separator)
        if reading.skip_rows is not None:
            options["skip"] = str(reading.skip_rows)
        listed = ", ".join(f"{name} = {value}" for name, value in (options | more).items())
        return self.sql.sql(f"FROM {function}({_literal(glob.escape(str(self._path)))}, {listed})")

    def _open(self, data: Any, names: Sequence[str]) -> duckdb.DuckDBPyRelation:
        if self._path is not None:
            whole = self._open_file(self._path)
            self._all_columns = whole.columns
            return whole
        if not hasattr(data, "iloc"):
            raise InputError(
                f"a table must be a file's path or a pandas DataFrame, got {type(data).__name__}"
            )
        self._all_columns = list(map(str, data.columns))
        # A column that nobody asked for may be of a type that DuckDB cannot hold.
        used = [
            any(self._matches([column], name) for name in names) for column in self._all_columns
        ]
        self.sql.register("frame", data.loc[:, used] if any(used) else data)
        return self.sql.table("frame")

    def _open_file(self, path: Path) -> duckdb.DuckDBPyRelation:
        if not path.is_file():
            raise InputError(f"{path} is not a file")
        if not self._is_text:
            return self.sql.read_parquet(glob.escape(str(path)))
        if path.suffix.lower() in (".xlsx", ".xls", ".ods"):
            raise InputError(f"{path} is a spreadsheet; save it as CSV")
        return self._csv("read_csv", all_varchar="true", hive_partitioning="false")

    @staticmethod
    def _matches(columns: list[str], name: str) -> list[str]:
        return [
            column for column in columns if column.strip().casefold() == name.strip().casefold()
        ]

    def _header(self, wanted: Sequence[str], optional: Sequence[str]) -> dict[str, str]:
        """`optional` columns may be absent only from a table that has nothing but `wanted` ones.

        Any other column could be one of them under another name.
        """
        names = wanted if len(self._all_columns) == len(wanted) else [*optional, *wanted]
        return {name: self._find(self._all_columns, name) for name in names}

    def _find(self, columns: list[str], name: str) -> str:
        found = self._matches(columns, name)
        # DuckDB renames the second of two columns called y to y_1.
        if len(found) == 1 and not self._is_repeated(columns, name):
            return found[0]
        if found:
            raise InputError(f"{self.name} has more than one column called {name!r}")
        near = difflib.get_close_matches(name, columns)
        if near:
            raise InputError(
                f"{self.name} has no column {name!r}; did you mean {' or '.join(map(repr, near))}?"
            )
        listed = ", ".join(map(repr, columns[:20]))[:300]
        raise InputError(
            f"{self.name} has no column {name!r}; its columns are {listed}. "
            "If that is not its header, set --skip-rows or --encoding; if some rows have too few "
            "or too many cells, set --separator to see which"
        )

    def _is_repeated(self, columns: list[str], name: str) -> bool:
        if not self._matches(columns, f"{name}_1") or not self._is_text:
            return False
        rows = self._csv("read_csv", all_varchar="true", header="false").limit(1).fetchall()
        return len(self._matches([cell or "" for cell in rows[0]], name)) > 1

    def frame(self) -> "pd.DataFrame":
        """The rows that are not blank, as they were written."""
        listed = (
            f"{self._columns[name]} AS {_quoted(found)}" for name, found in self.header.items()
        )
        return self.sql.sql(
            f"SELECT {', '.join(listed)} FROM raw WHERE {self.filled} ORDER BY rowid"
        ).df()

    def column(self, name: str) -> str:
        return self._columns[name]

    def text(self, name: str) -> str:
        """The column without surrounding spaces, and NULL where that leaves nothing."""
        return f"nullif(trim({self._columns[name]}::VARCHAR, {_WHITESPACE}), '')"

    def is_empty(self, name: str) -> str:
        # Trimming is slow, and text that starts with a visible character needs none.
        visible = f"{self.column(name)}::VARCHAR BETWEEN '!' AND '~'"
        return f"if({visible}, false, {self.text(name)} IS NULL)"

    def key(self, name: str) -> str:
        """The column as text that is equal for equal ids, however a table holds them."""
        if self._types[name] in ("DOUBLE", "FLOAT"):
            return rf"regexp_replace({self.text(name)}, '\.0$', '')"
        return f"nfc_normalize({self.text(name)})"

    def first_row(self, condition: str, name: str) -> tuple[int, str] | None:
        """The number, counted from the header, and the column's value of the first such row."""
        query = (
            f"SELECT rowid + 1, {self._columns[name]}::VARCHAR FROM raw "
            f"WHERE {condition} ORDER BY rowid LIMIT 1"
        )
        with self._errors():
            return next(iter(self.sql.sql(query).fetchall()), None)

    def refuse(self, condition: str, name: str, problem: str) -> None:
        if found := self.first_row(condition, name):
            value = "an empty value" if found[1] is None else repr(found[1][:60])
            raise InputError(
                f"{self.name}, data row {found[0]}, column {self.header[name]!r}: {value} {problem}"
            )

    def _is_given(self, name: str) -> str:
        return f"lower({self.text(name)}) NOT IN {_MISSING}"

    def _unread(self, name: str, value: str) -> str:
        return f"CASE WHEN {value} IS NULL THEN {self._is_given(name)} ELSE isinf({value}) END"

    def holds_dates(self, name: str) -> bool:
        """Whether the column's first value is written as a date."""
        if self._is_dated(name):
            return True
        first = self.first_row(self._is_given(name), name)
        if first is None:
            return False

        def reads_as(value: str) -> bool:
            return bool(self.first_row(f"rowid = {first[0] - 1} AND {value} IS NOT NULL", name))

        if self._reading.date_format and reads_as(self._formatted(name, self._reading.date_format)):
            return True
        return bool(re.match(_LIKE_A_DATE, first[1])) and not reads_as(self._number(name))

    def _is_dated(self, name: str) -> bool:
        return self._types[name].startswith(("DATE", "TIMESTAMP"))

    def _number(self, name: str) -> str:
        value, (decimal, thousands) = (
            self._columns[name],
            (self._reading.decimal or ".", self._reading.thousands),
        )
        if self._types[name] == "INTERVAL":
            return f"epoch({value})"
        if self._types[name] == "VARCHAR" and (thousands or decimal != "."):
            value = self.text(name)
            if thousands:
                grouped = rf"[-+]?\d{{1,3}}([{thousands}]\d{{3}})+([{decimal}]\d*)?"
                value = (
                    f"if(regexp_full_match({value}, {_literal(grouped)}), "
                    f"replace({value}, {_literal(thousands)}, ''), {value})"
                )
            if decimal == ",":
                # A point that is left is no decimal mark here, so it must not be read as one.
                value = f"translate({value}, ',.', '.,')"
        return f"nullif(try_cast({value} AS DOUBLE), 'nan')"

    def numbers(self, name: str) -> str:
        value = self._number(name)
        if found := self.first_row(self._unread(name, value), name):
            marks = re.fullmatch(r"\s*[-+]?\d[\d,.' ]*(e[-+]?\d+)?\s*", found[1], re.IGNORECASE)
            hint = "; say what its marks mean with --decimal and --thousands" if marks else ""
            if re.fullmatch(r"\s*\w+[-/:]\d[\d:]*\s*", found[1]):
                hint = "; if it is a date or a time, set --date-format, such as %Y-%m or %H:%M"
            self.refuse(f"rowid = {found[0] - 1}", name, f"is not a finite number{hint}")
        return value

    def _formatted(self, name: str, date_format: str) -> str:
        return f"epoch(try_strptime({self.text(name)}, {_literal(date_format)}))"

    def dates(self, name: str) -> str:
        """Seconds since 1970. A time without a zone is taken as UTC."""
        value = f"epoch(try_cast({self._columns[name]} AS TIMESTAMPTZ))"
        if self._is_dated(name):
            return value
        # The cast would take 01-02-03 for the year 1.
        value = f"if(regexp_full_match({self.text(name)}, '{_ISO_DATE}'), {value}, NULL)"
        if date_format := self._reading.date_format:
            value = f"coalesce({self._formatted(name, date_format)}, {value})"
        elif self.first_row(self._unread(name, value), name) and (
            date_format := self._sniffed_format(name)
        ):
            value = self._formatted(name, date_format)
            swapped = self._formatted(
                name, date_format.replace("%d", "%_").replace("%m", "%d").replace("%_", "%m")
            )
            if "%y" in date_format or not self.first_row(self._unread(name, swapped), name):
                self.refuse(
                    self._is_given(name),
                    name,
                    "could be read as more than one date; set --date-format, such as %d/%m/%Y",
                )
        self.refuse(
            self._unread(name, value),
            name,
            "is not a date of the expected form; set --date-format, such as %d/%m/%Y",
        )
        return value

    def _sniffed_format(self, name: str) -> str | None:
        if not self._is_text:
            return None
        with self._errors():
            ((columns, *formats),) = (
                self._csv("sniff_csv").project('"Columns", DateFormat, TimestampFormat').fetchall()
            )
        kind = next(
            (column["type"] for column in columns if column["name"] == self.header[name]), ""
        )
        return {"DATE": formats[0], "TIMESTAMP": formats[1]}.get(kind)

    def arrays(self, query: str) -> list[np.ndarray]:
        """A query's columns. NULL in a number becomes NaN."""
        with self._errors():
            columns = self.sql.sql(query).fetchnumpy().values()
        return [np.ma.filled(c, np.nan) if c.dtype.kind == "f" else np.asarray(c) for c in columns]
