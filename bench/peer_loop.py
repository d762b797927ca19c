"""A bare PyTorch loop over transformers' model, with clipping and fused AdamW, and no Trainer."""

from itertools import islice

import torch

from bench.peer_job import Job, flags
from bench.workloads import CLIP_NORM, LEARNING_RATE, WEIGHT_DECAY


def main() -> None:
    args = flags(__doc__).parse_args()
    job = Job(args)
    model = job.model.train()
    optimizer = torch.optim.AdamW(model.parameters(), LEARNING_RATE, weight_decay=WEIGHT_DECAY, fused=True)
    rows = torch.randperm(len(job.features)) if args.sampler == "random" else torch.arange(len(job.features))
    job.start_clock()
    for step, batch in enumerate(islice(rows.split(args.batch_size), args.steps), start=1):  # type: ignore[no-untyped-call]
        loss = model(**job.collate([job.features[row] for row in batch.tolist()])).loss
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), CLIP_NORM, foreach=True)
        optimizer.step()
        optimizer.zero_grad()
        job.record(step, loss.item())


if __name__ == "__main__":
    main()
