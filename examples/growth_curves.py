"""Writes three small tables of made-up plants into the current folder.

growth.csv   120 plants, each measured on a few of its first 60 days
new.csv      the first measurements of two more plants
wanted.csv   the days for which to predict those two
"""

import numpy as np
import pandas as pd


def plants(names: list[str], seed: int) -> pd.DataFrame:
    rng, rows = np.random.default_rng(seed), []
    for name in names:
        final, midpoint, pace = rng.normal(80, 15), rng.normal(28, 5), rng.uniform(4, 8)
        for day in np.sort(rng.choice(61, rng.integers(8, 16), replace=False)):
            height = final / (1 + np.exp((midpoint - day) / pace)) + 2
            rows.append((name, day, round(height * rng.normal(1, 0.02), 1)))
    return pd.DataFrame(rows, columns=["plant", "day", "height"])


if __name__ == "__main__":
    plants([f"{number:03}" for number in range(120)], seed=0).to_csv("growth.csv", index=False)
    plants(["fern", "ivy"], seed=1).query("day <= 32").to_csv("new.csv", index=False)
    wanted = [(plant, day) for plant in ("fern", "ivy") for day in (40, 50, 60)]
    pd.DataFrame(wanted, columns=["plant", "day"]).to_csv("wanted.csv", index=False)
