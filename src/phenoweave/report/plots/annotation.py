"""Figures of a model's reliability and features, and of a query's annotations."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from phenoweave.report.style import GREY, INK, STATUS_COLOURS, Palette, new_figure, styled

ROW = 0.22  # inches for one type
SHOWN_TYPES = 60


@styled
def plot_reliability(bins: pd.DataFrame) -> Figure:
    """``accuracy`` against ``confidence``, above each bin's ``share`` of the cells."""
    figure = new_figure(3.8, 4.4)
    curve, shares = figure.subplots(2, sharex=True, height_ratios=[4, 1])
    curve.plot([0, 1], [0, 1], color=GREY, linestyle="--", label="Perfectly calibrated")
    sizes = 6 + 150 * np.sqrt(bins["share"])
    curve.scatter(bins["confidence"], bins["accuracy"], sizes, INK, clip_on=False, zorder=2)
    curve.set(xlim=(0, 1.02), ylim=(0, 1.02), ylabel="Share of labels that are right")
    curve.legend(loc="upper left")
    left = np.minimum(np.floor(bins["confidence"] * 10), 9) / 10
    shares.bar(left, bins["share"], 0.095, align="edge", color=GREY)
    shares.set(xlabel="Confidence", ylabel="Share\nof cells")
    return figure


@styled
def plot_statuses(counts: pd.DataFrame) -> Figure:
    """Cells of each ``best_label``, divided by status. There is one column per status."""
    counts = counts.set_index("best_label")
    totals = counts.sum(axis=1).nlargest(SHOWN_TYPES)
    shares = counts.loc[totals.index].div(totals, axis=0)
    figure = new_figure(7, 0.9 + ROW * len(totals))
    axes, rows, left = figure.subplots(), np.arange(len(totals)), 0
    for status, share in shares.items():
        axes.barh(rows, share, left=left, color=STATUS_COLOURS[status], label=status)
        left = left + share
    axes.set_yticks(rows, [f"{name} ({total:,})" for name, total in totals.items()])
    axes.set(xlim=(0, 1), ylim=(len(rows) - 0.5, -0.5), xlabel="Share of the type's cells")
    figure.legend(loc="outside upper right", ncols=shares.shape[1])
    return figure


@styled
def plot_features(features: pd.DataFrame, colours: Palette, *, top: int = 5) -> Figure:
    """Each ``cell_type``'s leading ``feature``s, with a bar for each one's ``share``."""
    types = features["cell_type"].unique()[:SHOWN_TYPES]
    shown = features[features["cell_type"].isin(types)].groupby("cell_type", sort=False).head(top)
    rows = pd.Index(types).get_indexer(shown["cell_type"])
    ranks = shown.groupby("cell_type").cumcount().to_numpy()
    width = 0.25 + 0.068 * shown["feature"].str.len().max()
    figure = new_figure(2 + top * max(width, 1), 0.4 + 1.2 * ROW * len(types))
    axes = figure.subplots()
    paint = [colours.get(name, GREY) for name in shown["cell_type"]]
    axes.barh(
        rows + 0.33,
        0.95 * shown["share"] / shown["share"].max(),
        0.16,
        ranks,
        color=paint,
        alpha=0.9,
    )
    for row, rank, name in zip(rows, ranks, shown["feature"], strict=True):
        axes.text(rank, row - 0.08, name, va="center", fontsize=8, in_layout=False)
    axes.set_yticks(range(len(types)), types)
    axes.set(xlim=(-0.05, top), ylim=(len(types) - 0.5, -0.5), xticks=[])
    axes.spines["bottom"].set_visible(False)
    return figure
