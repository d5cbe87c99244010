"""Print the table of benchmarks."""

from timing import HEADER  # isort: skip

from importlib import import_module

import click

import bayeskit as bk

MODULES = ("posteriors", "closed_forms", "features", "several", "detection", "derivation", "doors")


def draw(rows, path):
    """Each ratio as a dot, joined to a tick at its target."""
    from matplotlib.figure import Figure

    ratios, targets = [row.theirs / row.ours for row in rows], [row.target for row in rows]
    figure = Figure(figsize=(10, 1.2 + 0.24 * len(rows)), dpi=110, layout="constrained")
    ax, places = figure.subplots(), range(len(rows))
    ax.hlines(places, targets, ratios, color="0.75", zorder=1)
    ax.scatter(targets, places, marker="|", s=90, color="black", label="target")
    for label, marker, color in (("met", "o", "#0072b2"), ("missed", "X", "#d55e00")):
        chosen = [k for k in places if (ratios[k] >= targets[k]) == (label == "met")]
        if chosen:
            ax.scatter([ratios[k] for k in chosen], chosen, marker=marker, color=color, label=label)
    ax.set_yticks(places, [f"{row.work} ({row.peer})".replace("`", "") for row in rows], fontsize=8)
    ax.set(xscale="log", xlabel="The peer's cost over bayeskit's", ylim=(len(rows), -1))
    ax.xaxis.set_major_formatter("{x:g}×")
    ax.grid(axis="x", color="0.92")
    ax.set_axisbelow(True)
    figure.legend(loc="outside upper right", ncols=3, frameon=False)
    figure.savefig(path)


@click.command()
@click.argument("modules", nargs=-1, type=click.Choice(MODULES))
@click.option("--chart", type=click.Path(dir_okay=False), help="Draw the ratios against their targets.")
def main(modules, chart):
    """Time bayeskit beside its peers, on one thread. With no names, every module runs."""
    rows = []
    print(HEADER)
    with bk.options(threads=1):
        for module in modules or MODULES:
            for row in import_module(module).rows():
                print(row, flush=True)
                rows.append(row)
    if chart:
        draw(rows, chart)


if __name__ == "__main__":
    main()
