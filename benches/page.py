"""The tables and the chart of docs/performance.md."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

import harness
from seuil import _core

DOCS = Path(__file__).parent.parent / "docs"
INSTRUCTION_SET = _core.cpus()[-1].upper().replace("AVX512", "AVX-512")


@dataclass
class Section:
    #: For each row, its cases: seuil's seconds, and each baseline's seconds and target.
    rows: dict = field(default_factory=lambda: defaultdict(list))
    #: The ratio to NumPy by job, then by shape, dtype and size.
    ratios: dict = field(default_factory=lambda: defaultdict(dict))
    #: The ratio to NumPy of each case next to a cutoff of `tuning.rs`.
    cutoff_ratios: dict = field(default_factory=dict)
    figures: list = field(default_factory=list)

    def to_markdown(self):
        figures = [*_summarize_cutoffs(self.cutoff_ratios), *self.figures]
        parts = [
            f"With {INSTRUCTION_SET}:",
            _format_worst_ratios(self.ratios),
            _format_cases(self.rows),
        ]
        return "\n\n".join(filter(None, [*parts, "\n".join(f"- {f}" for f in figures)]))


def write_page(sections):
    """Replace the text between each section's pair of marker comments."""
    path = DOCS / "performance.md"
    text = path.read_text("utf-8")
    for name, section in sections.items():
        block = re.compile(rf"(<!-- {name} -->\n).*?(<!-- end -->)", re.DOTALL)
        text, count = block.subn(lambda m, s=section: f"{m[1]}{s.to_markdown()}\n{m[2]}", text)
        assert count == 1, f"{path} has no markers for {name!r}"
        if section.ratios:
            _draw_chart(section.ratios).savefig(
                DOCS / "ratios.png", dpi=110, metadata={"Software": None}
            )
    path.write_text(text, "utf-8")


def _format_table(header, rows):
    lines = [f"| {' | '.join(cells)} |" for cells in (header, *rows)]
    return "\n".join([lines[0], "|---" * len(header) + "|", *lines[1:]]) if rows else ""


def _format_values(values, format_value):
    """One value, a pair in their order, or the range of more."""
    if len(values) > 2:
        return f"{format_value(min(values))} to {format_value(max(values))}"
    return " / ".join(map(format_value, values))


def _format_duration(seconds):
    scale, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 995e-6 else (1e6, "µs")
    return f"{seconds * scale:.{2 if seconds * scale < 99 else 3}g} {unit}"


def _format_ratio(value):
    return f"{value:.0f}x" if value >= 10 else f"{value:.1f}x" if value >= 1 else f"{value:.2f}x"


def _format_cases(rows):
    def format_baseline(cases, name):
        ratios = [baselines[name][0] / seconds for seconds, baselines in cases]
        target = cases[0][1][name][1]
        target_note = f" (target {target:.2g}x)" if target and min(ratios) < target else ""
        return f"{_format_values(ratios, _format_ratio)} {name}{target_note}"

    cells = [
        [
            row,
            _format_values([seconds for seconds, _ in cases], _format_duration),
            "; ".join(format_baseline(cases, name) for name in cases[0][1]),
        ]
        for row, cases in rows.items()
    ]
    return _format_table(["Job", "Time", "Against"], cells)


def _format_worst_ratios(ratios):
    sizes = sorted({rows for cases in ratios.values() for _, _, rows in cases})
    lines = []
    for job, cases in ratios.items():
        worst = [min((r for c, r in cases.items() if c[2] == n), default=0) for n in sizes]
        shape, dtype, rows = min(cases, key=cases.get)
        below_target = f"{sum(ratio < 2 for ratio in cases.values())} of {len(cases)}"
        lines.append(
            [
                job,
                *map(_format_ratio, worst),
                f"{shape}, {harness.format_size(rows)} {dtype}",
                below_target,
            ]
        )
    return _format_table(
        ["Least ratio", *map(harness.format_size, sizes), "Worst case", "Under 2x"], lines
    )


def _summarize_cutoffs(ratios):
    if ratios:
        worst, miss_count = min(ratios, key=ratios.get), sum(r < 2 for r in ratios.values())
        yield (
            f"On both sides of each cutoff in `tuning.rs`, {miss_count} of {len(ratios)} timings "
            f"are under 2x. The worst is {ratios[worst]:.1f}x: {worst}."
        )


def _draw_chart(ratios):
    from matplotlib import colormaps
    from matplotlib.figure import Figure

    figure = Figure((11, 3.9), layout="constrained")
    axes = figure.subplots(1, len(ratios), sharey=True, squeeze=False)[0]
    for ax, (job, cases) in zip(axes, ratios.items(), strict=True):
        sizes = sorted({rows for _, _, rows in cases})
        for index, shape in enumerate(dict.fromkeys(shape for shape, _, _ in cases)):
            min_ratios = [min(r for c, r in cases.items() if c[::2] == (shape, n)) for n in sizes]
            colour, dashes = colormaps["tab10"](index % 10), "-" if index < 10 else "--"
            ax.loglog(sizes, min_ratios, dashes, color=colour, linewidth=1.2, label=shape)
        ax.axhline(2, color="black", linewidth=1, linestyle=":")
        ax.set(title=job.replace("`", ""), xlabel="Rows")
        ax.set_yticks([1, 2, 5, 10, 20], ["1x", "2x", "5x", "10x", "20x"])
        ax.minorticks_off()
        ax.spines[["top", "right"]].set_visible(False)
    axes[0].set_ylabel("Speed against tuned NumPy")
    figure.legend(
        *axes[0].get_legend_handles_labels(), loc="outside right", frameon=False, fontsize="small"
    )
    return figure
