"""Prints the shapes in the results of `wick run`, as firmware would find them."""

import sys

import numpy as np

CELL = 8
KINDS = ("disc", "square")

results = np.load(sys.argv[1])
scores, places = results["output_0"][0], results["output_1"][0]
for kind, row, column in np.argwhere(scores > 0.5):
    x, y, radius = CELL * (places[:, row, column] + (column, row, 0))
    print(f"{KINDS[kind]} at {x:.0f}, {y:.0f}, of radius {radius:.0f}")
