"""The speed benchmark's results, and their tables.

Every cell is a median over rounds. Ratios are taken within a round first, since a machine's speed drifts
between rounds. The limit goes by the fastest matrix product of the whole run: one probe lasts a second, and a
slow moment would put a contender above its limit.
"""

from dataclasses import dataclass, field
from statistics import median

from bench import markdown
from bench.contenders import HONE, TRAINER
from bench.measure import Measurement
from bench.workloads import MOST_MEMORY, MOST_START_UP_SECONDS


@dataclass(frozen=True)
class Round:
    matmul_flops_per_second: float
    runs: dict[str, Measurement]  # by contender


@dataclass
class Row:
    name: str
    steps: int
    warmup_steps: int
    tokens: int  # real tokens of one run
    flops_per_token: float  # needed ones, averaged over those tokens
    target: float
    least_share: float
    full_run_padding: dict[str, float]  # by peer
    outside_products: float = 0.0  # a share of Hone's time
    rounds: list[Round] = field(default_factory=list)

    def runs(self, contender: str) -> list[Measurement]:
        return [each.runs[contender] for each in self.rounds]

    def speedups(self, peer: str, contender: str = HONE) -> list[float]:
        pairs = zip(self.runs(contender), self.runs(peer), strict=True)
        return [own.tokens_per_second / other.tokens_per_second for own, other in pairs]

    def peak_bytes(self, contender: str) -> float:
        return median(run.peak_bytes for run in self.runs(contender))

    def memory_share(self, peer: str) -> float:
        return self.peak_bytes(HONE) / self.peak_bytes(peer)

    def start_up_seconds(self, contender: str) -> float:
        return median(run.start_up_seconds for run in self.runs(contender))

    def percentages_within_rounds(self) -> list[float]:
        """Hone's, of the limit that its own round's products set."""
        return [
            100 * each.runs[HONE].tokens_per_second * self.flops_per_token / each.matmul_flops_per_second
            for each in self.rounds
        ]

    def percentages_of(self, limit: float, contender: str) -> list[float]:
        return [100 * run.tokens_per_second * self.flops_per_token / limit for run in self.runs(contender)]


def spread(values: list[float], decimals: int, unit: str) -> str:
    middle = f"{median(values):.{decimals}f}{unit}"
    return middle if len(values) == 1 else f"{middle} ({min(values):.{decimals}f}-{max(values):.{decimals}f})"


def verdict(row: Row, peers: list[str], limit: float) -> str:
    targets = {
        f"{row.least_share:.0%} of the limit": median(row.percentages_of(limit, HONE))
        >= 100 * row.least_share,
        f"start-up in {MOST_START_UP_SECONDS:g} s": row.start_up_seconds(HONE) <= MOST_START_UP_SECONDS,
    }
    targets |= {f"ahead of {peer}": median(row.speedups(peer)) > 1 for peer in peers}
    if TRAINER in peers:
        targets[f"{row.target:g}x the Trainer"] = median(row.speedups(TRAINER)) >= row.target
        targets[f"{MOST_MEMORY:.0%} of its memory"] = row.memory_share(TRAINER) <= MOST_MEMORY
    misses = [target for target, is_met in targets.items() if not is_met]
    return f"MISSED: {', '.join(misses)}" if misses else "met"


def cells(row: Row, contender: str, limit: float) -> dict[str, str]:
    runs = row.runs(contender)
    compared = contender != HONE and HONE in row.rounds[0].runs
    padding = f"{median(run.padding for run in runs):.2f}"
    if contender in row.full_run_padding:
        padding += f" ({row.full_run_padding[contender]:.2f})"
    first_step_seconds = median(run.first_step_seconds for run in runs)
    return {
        "Row": row.name,
        "Contender": contender,
        "Tokens/s": f"{median(run.tokens_per_second for run in runs):,.0f}",
        "Hone's speed-up": spread(row.speedups(contender), 2, "x") if compared else "",
        "Share of limit": spread(row.percentages_of(limit, contender), 0, "%"),
        "Padding (full run)": padding,
        "Peak memory": f"{row.peak_bytes(contender) / 2**20:,.0f} MiB",
        "Hone's share of it": f"{row.memory_share(contender):.0%}" if compared else "",
        "First step begins, ends": f"{row.start_up_seconds(contender):.1f} s, {first_step_seconds:.1f} s",
    }


def report(rows: list[Row], contenders: list[str]) -> str:
    rates = [each.matmul_flops_per_second for row in rows for each in row.rounds]
    limit = max(rates)
    tables = [[cells(row, contender, limit) for row in rows for contender in contenders]]
    if HONE in contenders:
        peers = [contender for contender in contenders if contender != HONE]
        tables.append(
            [
                {
                    "Row": row.name,
                    "Hone's share of its round's limit": spread(row.percentages_within_rounds(), 0, "%"),
                    "Hone's time outside products": f"{row.outside_products:.0%}",
                    "Targets": verdict(row, peers, limit),
                }
                for row in rows
            ]
        )
    steps = ", ".join(f"{row.name} {row.steps - row.warmup_steps}" for row in rows)
    probes = spread([rate / 1e9 for rate in rates], 0, " GFLOP/s")
    return (
        f"{'\n\n'.join(map(markdown.table, tables))}\n\n"
        f"- Rounds: {len(rows[0].rounds)}; cells are medians (min-max). Timed steps: {steps}.\n"
        "- Tokens/s counts real tokens. Padding is tokens computed per real one.\n"
        f"- Limit: needed FLOPs at the best rate of a 2048³ fp32 product, of {probes}."
    )
