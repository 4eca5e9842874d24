"""pandas DataFrames."""

import pandas as pd

from npcurr.tables.containers.header import Contents, Wanted, places_of

_NAME = "the DataFrame"


def read_frame(frame: pd.DataFrame, wanted: Wanted) -> Contents:
    """A named level of the index is a column, unless there is a column of that name."""
    names = list(map(str, frame.columns))
    levels = [
        level
        for level, name in enumerate(frame.index.names)
        if (_may_hold_ids(frame.index) if name is None else not places_of(str(name), names))
    ]
    index_names = [frame.index.names[level] for level in levels]
    names += ["an index without a name" if name is None else str(name) for name in index_names]
    places = wanted.places(names, _NAME)

    width, columns = frame.shape[1], {}
    for place in places.values():
        in_index = place >= width
        values = frame.index.get_level_values(levels[place - width]) if in_index else None
        columns[names[place]] = pd.Series(frame.iloc[:, place] if values is None else values)
    cells = pd.DataFrame({name: column.reset_index(drop=True) for name, column in columns.items()})
    if max(places.values()) < width and not columns.keys() & set(frame.index.names):
        cells.index = frame.index
    header = {asked: names[place] for asked, place in places.items()}
    return Contents(_NAME, header, cells, is_file=False)


def _may_hold_ids(index: pd.Index) -> bool:
    """If so, a frame without its id column must not pass for a single series."""
    return index.dtype.kind not in "iuM" or not index.is_unique
