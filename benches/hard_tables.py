"""Long, seasonal, sparse and spiky tables under default settings, beside simple rules.

    python benches/hard_tables.py [NAME...] [--data FOLDER] [--seed N]

`housing` and `weather` need txhousing.csv and weather.csv in the folder.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd

import npcurr


def fit(table, y="y", **options):
    return npcurr.fit(data=table, id="id", x="x", y=y, progress=False, **options)


def rmse(errors):
    return float(np.sqrt(np.mean(np.square(errors))))


def coverage(found, y, name="y"):
    y = np.asarray(y)
    return float(((found[f"{name}_q05"] <= y) & (y <= found[f"{name}_q95"])).mean())


def interpolated(context, wanted, y="y"):
    known = dict(list(context.dropna(subset=y).groupby("id")))
    parts = [
        pd.Series(
            np.interp(pd.to_numeric(rows.x), pd.to_numeric(known[name].x), known[name][y]),
            rows.index,
        )
        for name, rows in wanted.groupby("id")
    ]
    return pd.concat(parts)[wanted.index]


def frame(y, x=None):
    count, points = y.shape
    x = np.broadcast_to(np.arange(points) if x is None else x, y.shape)
    return pd.DataFrame({"id": np.repeat(np.arange(count), points), "x": x.ravel(), "y": y.ravel()})


def housing(rng, data):
    """Trained through 2013; the median's mean absolute error for 2014."""
    table = pd.read_csv(data / "txhousing.csv", parse_dates=["date"]).set_axis(
        ["id", "x", "y"], axis=1
    )
    past = table[table.x.dt.year <= 2013]
    found = fit(past).predict_table(past, horizon=12).merge(table)
    year_ago = found.assign(x=found.x - pd.DateOffset(years=1))[["id", "x"]].merge(table).y
    return {
        "MAE": (found.y_q50 - found.y).abs().mean(),
        "seasonal naive": (year_ago - found.y).abs().mean(),
        "coverage": coverage(found, found.y),
    }


def sines(rng, data):
    """60 series of 720 hours train; 20 others are given every other hour."""
    amplitude, phase = rng.uniform(5, 15, (80, 1)), rng.uniform(0, 2 * np.pi, (80, 1))
    table = frame(
        amplitude * np.sin(2 * np.pi * np.arange(720) / 24 + phase) + rng.normal(0, 0.2, (80, 720))
    )
    new = table[table.id >= 60]
    context, wanted = new[new.x % 2 == 0], new[new.x % 2 == 1]
    found = fit(table[table.id < 60]).predict_table(context, wanted)
    return {
        "RMSE": rmse(found.y_mean - wanted.y),
        "interpolation": rmse(interpolated(context, wanted) - wanted.y),
        "coverage": coverage(found, wanted.y),
    }


def weather(rng, data):
    """Three airports' temperatures, with a six-hour gap every 49 hours that training never sees."""
    raw = pd.read_csv(data / "weather.csv").dropna(subset="temp")
    x = pd.to_datetime(raw.time_hour).dt.tz_convert("America/New_York")
    table = pd.DataFrame({"id": raw.origin, "x": x, "y": raw.temp})
    since_gap = (x - x.min()) // pd.Timedelta(hours=1) % 49 - 20
    hidden = since_gap.between(0, 5)
    gapped, wanted = table.assign(y=table.y.mask(hidden)), table[hidden]
    found = fit(gapped).predict_table(gapped, fill=True)
    ours, theirs = found.y_mean - wanted.y, interpolated(gapped, wanted) - wanted.y
    at_midnight = (wanted.x.dt.hour - since_gap[hidden]) % 24 >= 19
    return {
        "RMSE": rmse(ours),
        "interpolation": rmse(theirs),
        "RMSE across midnight": rmse(ours[at_midnight]),
        "interpolation across midnight": rmse(theirs[at_midnight]),
        "coverage": coverage(found, wanted.y),
    }


def sparse(rng, data):
    """A second y, a slow walk, on 1.5% of the rows. Each value is forecast from all before it."""
    table = frame(
        np.sin(np.arange(720) / 4 + rng.uniform(0, 6, (90, 1))) + rng.normal(0, 0.2, (90, 720))
    )
    walk = rng.normal(100, 20, (90, 1)) + rng.normal(0, 0.3, (90, 720)).cumsum(1)
    table["z"] = np.where(
        rng.random(len(table)) < 0.015, walk.ravel() + rng.normal(0, 1, len(table)), np.nan
    )
    new = table[table.id >= 60]
    measured = (
        new.dropna(subset="z").assign(last=lambda rows: rows.groupby("id").z.shift()).dropna()
    )
    context = pd.concat(
        new[(new.id == row.id) & (new.x < row.x)].assign(id=row.Index)
        for row in measured.itertuples()
    )
    found = fit(table[table.id < 60], ["y", "z"]).predict_table(
        context, measured.assign(id=measured.index)
    )
    return {
        "RMSE": rmse(found.z_mean - measured.z),
        "last value": rmse(measured["last"] - measured.z),
        "error in own standard deviations": rmse((found.z_mean - measured.z) / found.z_std),
        "coverage": coverage(found, measured.z, "z"),
    }


def _later(table, given, count=200):
    """Of the series past `count`, the predictions after x = `given`, beside the truth."""
    new = table[table.id >= count]
    wanted = new[new.x >= given]
    return fit(table[table.id < count]).predict_table(new[new.x < given], wanted).assign(y=wanted.y)


def peak(rng, data):
    """Hourly values near 0, with 10 at 08:00 each day."""
    found = _later(frame(rng.normal(0, 0.1, (30, 240)) + 10 * (np.arange(240) % 24 == 8)), 216, 20)
    return (
        found.groupby(found.x % 24 == 8).y_mean.mean().set_axis(["elsewhere", "at 08:00"]).to_dict()
    )


def spikes(rng, data):
    """Counts near 0.3, of which 3% are near 75 instead."""
    y = np.where(
        rng.random((400, 24)) < 0.03, rng.poisson(75, (400, 24)), rng.poisson(0.3, (400, 24))
    )
    found = _later(frame(y), 12)
    return {
        "mean": found.y_mean.mean(),
        "truth": 0.97 * 0.3 + 0.03 * 75,
        "median": found.y_q50.mean(),
    }


def subgroup(rng, data):
    """3% of the series are on a scale 100 times the others'."""
    scale = np.where(np.arange(400) % 33 == 0, 100, 1)[:, None]
    y = scale * (
        rng.uniform(1, 2, (400, 1)) * (1 + np.arange(12) / 6) + rng.normal(0, 0.05, (400, 12))
    )
    found = _later(frame(y), 6)
    errors = (found.y_mean / found.y - 1).abs().groupby(found.id % 33 == 0).mean()
    return errors.set_axis(["relative error of the others", "of the subgroup"]).to_dict()


def late(rng, data):
    """Hours 0 to 20, and for 3% of the series a last visit at hour 168, where y is 30 higher."""
    x = np.append(np.arange(21), 168)
    table = frame(rng.normal(10, 2, (300, 1)) + 30 * (x == 168) + rng.normal(0, 0.3, (300, 22)), x)
    found = _later(table[(table.x < 168) | (table.id % 33 == 0) | (table.id >= 200)], 21)
    return {"RMSE at hour 168": rmse(found.y_mean - found.y), "coverage": coverage(found, found.y)}


def typo(rng, data):
    """The same table as it is, and with one value replaced."""
    table = frame(
        rng.uniform(8, 16, (140, 1)) + 2 * np.sin(np.arange(12) / 2) + rng.normal(0, 0.5, (140, 12))
    )
    found = {}
    for name, value in {"clean": table.y[100], "-999": -999, "1,048": 1048}.items():
        rows = _later(table.assign(y=table.y.mask(table.index == 100, value)), 4, 40)
        found |= {f"RMSE, {name}": rmse(rows.y_mean - rows.y), f"std, {name}": rows.y_std.mean()}
    return found


CASES = {
    case.__name__: case
    for case in (housing, sines, weather, sparse, peak, spikes, subgroup, late, typo)
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(CASES))
    parser.add_argument("--data", type=Path, default=Path())
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    for name in arguments.names or CASES:
        start = time.perf_counter()
        figures = CASES[name](np.random.default_rng(arguments.seed), arguments.data)
        shown = "; ".join(f"{label} {value:.3g}" for label, value in figures.items())
        print(f"{name}: {shown} ({time.perf_counter() - start:.0f} s)", flush=True)
