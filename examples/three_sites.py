"""New York's three airports learn one set of clusters, and none shows the others a row."""

from pathlib import Path

import pandas as pd

import sketchlearn as sl

flights = pd.read_csv(Path(__file__).parent / "data/flights.csv.gz")

# Agreed in public, from what anyone knows of timetables, and never read off the data.
bounds = {
    "dep_time": [0, 2400],
    "dep_delay": [-30, 240],
    "air_time": [0, 700],
    "distance": [0, 5000],
}

# Each airport runs this on its own rows, and publishes the file.
for airport, own in flights.groupby("origin"):
    sl.sketch(own, bounds=bounds, epsilon=1, delta=1e-6).save(f"{airport}.sketch")

# Anyone can do the rest. A flight leaves from one airport, so the budgets need not add.
ewr, jfk, lga = (sl.load(f"{airport}.sketch") for airport in ("EWR", "JFK", "LGA"))
total = ewr.merge(jfk, disjoint=True).merge(lga, disjoint=True)
model = sl.KMeans(5, standardize=True).fit_sketch(total)

print(f"The total is {total.privacy}.")
print(
    pd.DataFrame(model.cluster_centers_, columns=total.columns)
    .round()
    .assign(share=model.weights_.round(3))
)
print("Verdict:", model.verdict_)
