"""Python scripts that use the Core API, and the ways to start them."""

import contextlib
import json
import os
import subprocess
import sys
import textwrap
from pathlib import Path

from support.program import PATIENCE_SECONDS, ROOT, json_lines
from support.service import eventually
from support.sweeps import FILE, write_experiment

LAUNCH = sys.executable, "-m", "hone.launch"

# Each rank adds `rate` at every step, and keeps its own sum in its own shard. At a first start it waits at
# the step `wait_at`, until it is asked to stop.
COUNTING = """
import json, os, sys, time
import hone

defaults = {"rate": 1, "steps": 4, "wait_at": 0, **json.loads(os.environ.get("DEFAULTS", "{}"))}
with hone.core.init(hparams=defaults, output="run", metric="loss") as context:
    chosen, ranks = context.hparams, context.distributed
    step, own = 0, ranks.rank
    if context.info.latest_checkpoint:
        with context.checkpoint.restore_path(context.info.latest_checkpoint) as path:
            step, own = json.loads((path / f"shard-{ranks.rank}.json").read_text())
    waits = step == 0
    while step < chosen["steps"]:
        step, own = step + 1, own + chosen["rate"]
        sums = ranks.gather(own)
        if ranks.rank == 0:
            context.train.report_training_metrics(step, {"own": own})
            context.train.report_validation_metrics(step, {"loss": sum(sums) / step, "total": sum(sums)})
            context.train.report_progress(step / chosen["steps"])
        while waits and step == chosen["wait_at"] and not context.preempt.should_preempt():
            print("waiting", file=open(context.info.run / "waiting", "w"))
            time.sleep(0.02)
        if context.preempt.should_preempt():
            break
    with context.checkpoint.store_path({"steps_completed": step}, shard=True) as (path, _):
        (path / f"shard-{ranks.rank}.json").write_text(json.dumps([step, own]))
"""


def write_source(source, name="train.py"):
    path = FILE.parent / name
    path.parent.mkdir(exist_ok=True)
    path.write_text(textwrap.dedent(source))
    return path


def write_project(source, entrypoint=(sys.executable, "train.py"), searcher=None, slots=1, **keys):
    """An experiment that is judged by `loss`, by default with no restarts. Returns its file."""
    write_source(source)
    return write_experiment(
        entrypoint=entrypoint if isinstance(entrypoint, str) else list(entrypoint),
        searcher={"name": "single", "metric": "loss", **(searcher or {})},
        resources={"slots_per_trial": slots},
        **{"max_restarts": 0, **keys},
    )


def environment(**variables):
    own = {name: value if isinstance(value, str) else json.dumps(value) for name, value in variables.items()}
    return {**os.environ, "PYTHONPATH": str(ROOT / "python/src"), "TMPDIR": os.getcwd(), **own}


class Started:
    def __init__(self, process):
        self.process = process

    def finish(self, status=0):
        stdout, stderr = self.process.communicate(timeout=PATIENCE_SECONDS)
        assert self.process.returncode == status, f"exit status {self.process.returncode}:\n{stderr}"
        return subprocess.CompletedProcess(self.process.args, status, stdout, stderr)

    def await_file(self, path):
        eventually(lambda: Path(path).exists() or self.process.poll() is not None)
        assert Path(path).exists(), self.process.communicate()[1]


@contextlib.contextmanager
def beside(*command, **variables):
    """A command outside any trial, which goes on beside the test and is killed afterwards."""
    with subprocess.Popen(
        [str(word) for word in command],
        env=environment(**variables),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        encoding="utf-8",
    ) as process:
        try:
            yield Started(process)
        finally:
            process.kill()


def alone(*command, status=0, **variables):
    with beside(*command, **variables) as started:
        return started.finish(status)


def on_ranks(count, source, status=0, **variables):
    return alone(*LAUNCH, "--processes", count, write_source(source), status=status, **variables)


def said_by_rank(output):
    """The lines of each rank, in the order of the ranks, read as JSON."""
    said = {}
    for line in output.splitlines():
        prefix, _, text = line.partition("] ")
        said.setdefault(int(prefix.removeprefix("[rank=")), []).append(json.loads(text))
    return [said[rank] for rank in sorted(said)]


def values_of(run, name):
    """Every record's step and value, as pairs."""
    records = json_lines(Path(run, "metrics.jsonl").read_text())
    return [(record["step"], record[name]) for record in records if name in record]


def names_in(folder):
    return sorted(path.name for path in Path(folder).iterdir())


def submit(service, source, **options):
    """Returns the ids of the experiment and of its first trial, and that one's run folder."""
    file = write_project(source, **options)
    experiment = service.json("experiment", "create", file, file.parent)["id"]
    trial = eventually(lambda: service.trials(experiment))[0]
    return experiment, trial["id"], Path(trial["run"])


def pause_and_activate(service, experiment, run):
    """Pauses once the trial waits. Returns the names of the checkpoints that it had then."""
    eventually(lambda: (run / "waiting").exists() or service.trials(experiment)[0]["state"] == "failed")
    assert (run / "waiting").exists(), run.with_name("log.txt").read_text()
    service.hone("experiment", "pause", experiment)
    eventually(lambda: service.trials(experiment)[0]["state"] == "paused")
    saved = names_in(run / "checkpoints")
    service.hone("experiment", "activate", experiment)
    return saved
