"""Results as Markdown, which reads as well in a terminal as in the manual."""

from .rows import Json

HEADINGS = ["Measure", "ebbtrace", "Peer", "Peer's", "Ratio", "Target", "Verdict"]


def figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def ratio(value: float) -> str:
    return f"1/{figure(1 / value)}" if 0 < value <= 0.5 else figure(value)


def _measured(summary: Json, unit: str) -> str:
    spread = f" ({figure(summary['min'])} to {figure(summary['max'])})" if summary["min"] != summary["max"] else ""
    return f"{figure(summary['value'])} {unit}".rstrip() + spread


def _cells(row: Json) -> list[str]:
    cells = dict.fromkeys(HEADINGS, "")
    cells["Measure"] = row["name"] + ("" if row["statistic"] == "median" else f", {row['statistic']}")
    cells["ebbtrace"] = _measured(row["ours"], row["unit"])
    if peer := row.get("peer"):
        cells["Peer"], cells["Peer's"] = peer["name"], _measured(peer, row["unit"])
    if "ratio" in row:
        cells["Ratio"] = ratio(row["ratio"])
    if target := row.get("target"):
        limit = target["limit"]
        cells["Target"] = ratio(limit) if target["relative"] else f"{figure(limit)} {row['unit']}".rstrip()
        cells["Verdict"] = "met" if target["met"] else "MISSED"
    return list(cells.values())


def render(benchmark: Json) -> str:
    lines = [HEADINGS, *map(_cells, benchmark["rows"])]
    widths = [max(map(len, column)) for column in zip(*lines)]
    lines.insert(1, ["-" * width for width in widths])
    table = "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)
    return f"{benchmark['name']}: took {benchmark['seconds']:.0f} s, load before {benchmark['load']:.1f}\n\n{table}\n"
