"""Hone's server: its start, its memory, taking in metrics (bench.ingestion), and queries (bench.history).

A start lasts from the command to the answer of /health. Each round starts a server on a new home and on the
large one, and puts every query to the latter, so the first answers come from a process that has cached
nothing. The system has the database's file in memory. A query lasts until its last byte has been read.
"""

import json
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from bench import environment, history, ingestion, markdown, services
from bench.environment import BenchError, progress
from bench.history import History, Query
from bench.results import spread
from bench.services import Service

START_TARGET_SECONDS = 1
MEMORY_TARGET_MB = 50
QUERY_TARGET_MS = 200
IDLE_SECONDS = 1
REPEATS = 3  # of each query in a round


@dataclass
class Starts:
    seconds: list[float] = field(default_factory=list)
    idle_mb: list[float] = field(default_factory=list)


def idle_mb(service: Service) -> float:
    time.sleep(IDLE_SECONDS)
    return service.resident_bytes() / 1e6


@contextmanager
def started(folder: Path, starts: Starts) -> Iterator[Service]:
    start = time.perf_counter()
    with services.hone(folder) as service:
        starts.seconds.append(time.perf_counter() - start)
        starts.idle_mb.append(idle_mb(service))
        yield service


def time_query(service: Service, query: Query) -> float:
    """Returns milliseconds."""
    with service.client() as client:
        start = time.perf_counter()
        answer = client.send("GET", query.path)
        seconds = time.perf_counter() - start
    if not query.is_right(json.loads(answer)):
        raise BenchError(f"a wrong answer to {query.path}: {answer[:500].decode(errors='replace')}")
    return seconds * 1000


def verdict(values: list[float], target: int, unit: str) -> str:
    return f"{'met' if median(values) < target else 'MISSED'}: under {target} {unit}"


def start_cells(home: str, starts: Starts) -> dict[str, str]:
    return {
        "Home": home,
        "Healthy after": spread(starts.seconds, 3, " s"),
        "Idle memory": spread(starts.idle_mb, 1, " MB"),
        "Targets": f"{verdict(starts.seconds, START_TARGET_SECONDS, 's')}, "
        f"{verdict(starts.idle_mb, MEMORY_TARGET_MB, 'MB')}",
    }


def query_cells(query: Query, times: list[float]) -> dict[str, str]:
    return {
        "Query": query.name,
        "Time": spread(times, 1, " ms"),
        "Target": verdict(times, QUERY_TARGET_MS, "ms"),
    }


def run(trials: int, points: int, requests: int, batches: int, rounds: int) -> None:
    services.mlflow_program()
    versions = environment.versions(with_hone=True, packages=())
    past = History(trials, points)
    times: dict[Query, list[float]] = {query: [] for query in history.queries(past)}
    empty, large, used_mb = Starts(), Starts(), []

    with TemporaryDirectory(prefix="hone-bench-") as name:
        folder = Path(name)
        rates, versions["mlflow"] = ingestion.run(folder, requests, batches, rounds)
        progress(f"Writing {trials:,} trials and {past.points:,} points")
        with services.hone(folder / "large"):
            database = services.hone_database(folder / "large")
        history.fill(database, past)
        size = database.stat().st_size
        os.sync()  # or the rounds would share the machine with those writes
        for number in range(1, rounds + 1):
            with started(folder / f"empty-{number}", empty):
                pass
            with started(folder / "large", large) as service:
                for query in list(times) * REPEATS:
                    times[query].append(time_query(service, query))
                used_mb.append(idle_mb(service))
            progress(f"round {number}: healthy after {empty.seconds[-1]:.3f} s and {large.seconds[-1]:.3f} s")

    print(
        f"{markdown.table([start_cells('Empty', empty), start_cells('Large', large)])}\n\n"
        f"{rates}\n\n"
        f"{markdown.table([query_cells(query, own) for query, own in times.items()])}\n\n"
        f"- The large home has {past.experiments:,} experiments, {trials:,} trials "
        f"and {past.points:,} points, in {size / 1e6:,.0f} MB. "
        f"One experiment has {past.large:,} of the trials. There are no run folders.\n"
        f"- Memory is VmRSS after {IDLE_SECONDS} s of rest. "
        f"After the queries it is {spread(used_mb, 1, ' MB')}.\n"
        "- Both servers use SQLite and the loopback. MLflow has one worker, no job runner and no accounts.\n"
        f"- Rounds: {rounds}, each with every query {REPEATS} times; cells are medians (min-max).\n"
        f"{environment.footnote(versions, cores=environment.usable_cores())}"
    )
