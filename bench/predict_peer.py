"""Classifies a file's texts with ONNX Runtime, in batches sorted by length, and prints what Hone does.

It imports neither torch nor transformers, and so starts at once.
"""

import argparse
import json
from itertools import batched
from pathlib import Path

import numpy
import onnxruntime
from tokenizers import Tokenizer

from bench.corpora import read_records


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("graph", type=Path, help="in the model's folder")
    parser.add_argument("data", type=Path)
    for flag in ("--batch-size", "--max-length", "--threads"):
        parser.add_argument(flag, type=int, required=True)
    args = parser.parse_args()

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = args.threads
    session = onnxruntime.InferenceSession(args.graph, options, providers=["CPUExecutionProvider"])
    names = json.loads(args.graph.with_name("config.json").read_text())["id2label"]
    labels = [names[str(number)] for number in range(len(names))]
    tokenizer = Tokenizer.from_file(str(args.graph.with_name("tokenizer.json")))
    tokenizer.no_padding()
    tokenizer.enable_truncation(args.max_length)
    texts = [each.ids for each in tokenizer.encode_batch([row["text"] for row in read_records(args.data)])]

    logits = numpy.empty((len(texts), len(labels)))
    order = sorted(range(len(texts)), key=lambda row: -len(texts[row]))
    for batch in batched(order, args.batch_size, strict=False):
        ids, mask = numpy.zeros((2, len(batch), len(texts[batch[0]])), numpy.int64)
        for place, row in enumerate(batch):
            ids[place, : len(texts[row])] = texts[row]
            mask[place, : len(texts[row])] = 1
        logits[list(batch)] = session.run(None, {"input_ids": ids, "attention_mask": mask})[0]
    scores = numpy.exp(logits - logits.max(axis=1, keepdims=True))
    for own in scores / scores.sum(axis=1, keepdims=True):
        by_label = dict(zip(labels, own.tolist(), strict=True))
        print(json.dumps({"label": labels[own.argmax()], "score": own.max(), "scores": by_label}))


if __name__ == "__main__":
    main()
