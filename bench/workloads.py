"""The rows of the speed benchmark."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from bench import corpora, tasks

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
DISTILBERT = "distilbert/distilbert-base-uncased"
T5 = "google-t5/t5-small"
GPT2 = "distilbert/distilgpt2"

LEARNING_RATE = 2e-5
WEIGHT_DECAY = 0.01
CLIP_NORM = 1.0  # Hone's default

# Hone's targets on every row.
MOST_MEMORY = 0.5  # of the default Trainer's peak
MOST_START_UP_SECONDS = 2.0


@dataclass(frozen=True)
class Workload:
    title: str
    model: str
    corpus: Callable[[], list[corpora.Record]]
    batch_size: int
    max_length: int
    steps: int  # with warm-up; a round of a row takes about a minute at 150 GFLOP/s
    target: float  # Hone's least speed, as a multiple of the default Trainer's
    task: tasks.Task = tasks.CLASSIFICATION
    least_share: float = 0.0  # of the limit, for Hone

    @property
    def warmup_steps(self) -> int:
        """Steps left out of the timing. The first allocates the optimizer's state."""
        return 2 if self.steps >= 8 else 1


SST2 = partial(corpora.as_records, corpora.sst2_phrases)
BANKING77 = partial(corpora.as_records, corpora.banking77)
IMDB = partial(corpora.as_records, corpora.imdb)

WORKLOADS = {
    "minilm-sst2": Workload("MiniLM-L6, SST-2", MINILM, SST2, 32, 128, 22, target=3.0, least_share=0.8),
    "minilm-banking77": Workload(
        "MiniLM-L6, Banking77", MINILM, BANKING77, 32, 128, 22, target=3.0, least_share=0.8
    ),
    "distilbert-sst2": Workload(
        "DistilBERT, SST-2", DISTILBERT, SST2, 32, 128, 10, target=3.0, least_share=0.8
    ),
    "minilm-imdb": Workload("MiniLM-L6, IMDB", MINILM, IMDB, 16, 256, 5, target=1.8, least_share=0.85),
    "distilbert-imdb": Workload(
        "DistilBERT, IMDB", DISTILBERT, IMDB, 16, 256, 3, target=1.8, least_share=0.85
    ),
    "ner": Workload("MiniLM-L6, WNUT 2017", MINILM, corpora.wnut17, 32, 128, 12, 1.5, tasks.NER),
    "t5": Workload("t5-small, E2E", T5, corpora.e2e, 16, 128, 5, 1.5, tasks.SEQ2SEQ),
    "masked-lm": Workload(
        "DistilBERT, WikiText-2", DISTILBERT, corpora.wikitext2, 16, 128, 3, 1.5, tasks.MASKED_LM
    ),
    "gpt2": Workload("distilgpt2, 128 tokens", GPT2, corpora.wikitext2, 8, 128, 4, 1.5, tasks.CAUSAL_LM),
    "gpt2-256": Workload("distilgpt2, 256 tokens", GPT2, corpora.wikitext2, 8, 256, 3, 1.5, tasks.CAUSAL_LM),
}
