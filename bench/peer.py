"""The main peer: an unmodified `transformers.Trainer` with fused AdamW.

Under torchrun it trains with DDP over Gloo, and --batch-size is that of each process.
"""

import os
from typing import Any

import torch
from torch._dynamo.utils import counters
from torch.nn.parallel import DistributedDataParallel
from transformers import Trainer, TrainerCallback, TrainerControl, TrainerState, TrainingArguments

from bench.peer_job import Job, flags
from bench.workloads import CLIP_NORM, LEARNING_RATE, WEIGHT_DECAY


class Recorder(TrainerCallback):
    def __init__(self, job: Job) -> None:
        self._job = job
        self.graphs = 0

    def on_step_begin(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **kwargs: Any
    ) -> None:
        if state.global_step == 0:
            self._job.start_clock()

    def on_log(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **kwargs: Any
    ) -> None:
        loss = kwargs["logs"].get("loss")
        if loss is None:  # the closing summary
            return
        before, self.graphs = self.graphs, counters["stats"]["unique_graphs"]
        self._job.record(state.global_step, loss, compiled=self.graphs > before)


def main() -> None:
    parser = flags(__doc__)
    parser.add_argument("--compile", action="store_true", help="with torch.compile, for any shape")
    parser.add_argument("--bf16", action="store_true")
    args = parser.parse_args()
    job = Job(args)
    distributed = "TORCHELASTIC_RUN_ID" in os.environ
    os.environ["ACCELERATE_DYNAMO_USE_DYNAMIC"] = "true"
    arguments = TrainingArguments(
        output_dir=str(args.output),
        use_cpu=True,
        bf16=args.bf16,
        torch_compile=args.compile,
        ddp_backend="gloo" if distributed else None,
        seed=args.seed,
        max_steps=args.steps,
        per_device_train_batch_size=args.batch_size,
        train_sampling_strategy=args.sampler,
        optim="adamw_torch_fused",
        learning_rate=LEARNING_RATE,
        weight_decay=WEIGHT_DECAY,
        max_grad_norm=CLIP_NORM,
        logging_steps=1,
        logging_nan_inf_filter=False,  # would hide a loss that is not finite
        save_strategy="no",
        report_to="none",
        disable_tqdm=True,
    )
    recorder = Recorder(job)
    trainer = Trainer(
        job.model, arguments, data_collator=job.collate, train_dataset=job.features, callbacks=[recorder]
    )
    trainer.train()
    if args.compile and recorder.graphs == 0:
        raise SystemExit("the Trainer compiled nothing")
    if distributed:
        if not isinstance(trainer.model_wrapped, DistributedDataParallel):
            raise SystemExit("the Trainer did not use DDP, so its processes exchanged no gradients")
        torch.distributed.destroy_process_group()


if __name__ == "__main__":
    main()
