"""Tables small enough to check by eye, and short ways to read them."""

from dataclasses import fields

import numpy as np
import pandas as pd

from npcurr.tables.dataset import open_table, read_dataset
from npcurr.tables.options import Columns, Reading
from npcurr.tables.schema import Schema

CLEAN = "id,x,y\n007,1,1234.5\nNA,2,2.5\n#é,3,-3\n007,4,4\n"


def options(**given):
    reading = {
        field.name: given.pop(field.name) for field in fields(Reading) if field.name in given
    }
    return Columns(**{"id": ["id"], "x": ["x"], "y": ["y"]} | given), Reading(**reading)


def schema_and_rows(data, **given):
    columns, reading = options(**given)
    return Schema.of(columns, open_table(data, columns, reading))


def points(data, **given):
    """Each observed row as (id..., x, y)."""
    rows = schema_and_rows(data, **given)[1].observed("the table")
    return [(*rows.keys[s], *x, *y) for s, x, y in zip(rows.series, rows.x, rows.y, strict=True)]


def dataset(data, **given):
    return read_dataset(data, *options(**given))


def long_table(series=40):
    rows = [(f"s{s}", f"g{s // 4}", x, s + x / 100) for s in range(series) for x in range(5)]
    return pd.DataFrame(rows, columns=["id", "group", "x", "y"])


def as_table(y, x=None):
    """From [series, points]."""
    x = np.broadcast_to(np.arange(y.shape[1]) if x is None else x, y.shape)
    ids = np.repeat(np.arange(len(y)), y.shape[1])
    return pd.DataFrame({"id": ids, "x": x.ravel(), "y": y.ravel()})


def with_x(*cells):
    return "id;x;y\n" + "".join(f"a;{cell};1\n" for cell in cells)
