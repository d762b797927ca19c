"""The command line of each contender. All of them append one record a step to OUTPUT/metrics.jsonl."""

import sys
from pathlib import Path

from bench.environment import hone_binary, processor_has
from bench.workloads import LEARNING_RATE, WEIGHT_DECAY, Workload

HONE = "hone"
TRAINER = "trainer"
GROUPED = "trainer-grouped"
# All but the default Trainer replay the file, which is in the batches that the grouped sampler formed
# (see bench.subset).
PEERS = {
    TRAINER: ["bench.peer", "--sampler=random"],
    GROUPED: ["bench.peer", "--sampler=sequential"],
    "trainer-compiled": ["bench.peer", "--sampler=sequential", "--compile"],
    "loop": ["bench.peer_loop", "--sampler=sequential"],
}
if processor_has("avx512_bf16") or processor_has("amx_bf16"):
    PEERS["trainer-bf16"] = ["bench.peer", "--sampler=sequential", "--bf16"]
CONTENDERS = (HONE, *PEERS)


def command(
    contender: str, workload: Workload, data: Path, output: Path, threads: int, seed: int
) -> list[str]:
    if contender == HONE:
        return [
            hone_binary(),
            "train",
            str(data),
            f"task={workload.task.name}",
            f"model={workload.model}",
            f"output={output}",
            "data.validation=none",
            f"data.batch_size={workload.batch_size}",
            f"data.max_length={workload.max_length}",
            f"trainer.max_steps={workload.steps}",
            f"trainer.threads={threads}",
            "trainer.log_every=1",
            "checkpoint.every=none",
            f"trainer.learning_rate={LEARNING_RATE}",
            f"trainer.weight_decay={WEIGHT_DECAY}",
            f"seed={seed}",
        ]
    return [
        sys.executable,
        "-m",
        *PEERS[contender],
        str(data),
        f"--task={workload.task.name}",
        f"--model={workload.model}",
        f"--output={output}",
        f"--batch-size={workload.batch_size}",
        f"--max-length={workload.max_length}",
        f"--steps={workload.steps}",
        f"--threads={threads}",
        f"--seed={seed}",
    ]
