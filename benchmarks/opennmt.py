"""OpenNMT-py 3.0.4 as a baseline, with the vocabulary, layer sizes and batch size of a re3sum model."""

import json
import os
import re
from datetime import datetime
from pathlib import Path

import pyarrow as pa
from measuring import ProcessResult, run_command

from re3sum.rewrite.seq2seq.model import Seq2SeqModel
from re3sum.text.words import tokenize_text

STEPS_PER_REPORT = 10


class OpenNmt:
    """Uses copy attention if the re3sum model does, and reads no templates."""

    def __init__(
        self, python: str, model: Seq2SeqModel, tables: dict[str, pa.Table], directory: Path
    ) -> None:
        self._python, self._directory, options = python, directory, model.options
        for split, table in tables.items():
            for side in ("source", "summary"):
                lines = (
                    " ".join(word.key for word in tokenize_text(text)) for text in table[side].to_pylist()
                )
                (directory / f"{split}.{side}").write_text("\n".join(lines) + "\n")
        self.gigabytes = 0.0  # The highest peak so far.
        has_copy_attention = options.model == "default"
        config = {
            "data": {"corpus_1": {"path_src": "train.source", "path_tgt": "train.summary"}},
            "save_data": "./data",
            "src_vocab": "./source.vocab",
            "tgt_vocab": "./summary.vocab",
            "src_vocab_size": len(model.vocabulary),
            "tgt_vocab_size": model.output_size,
            "save_model": "model",
            "encoder_type": "brnn",
            "layers": 1 if has_copy_attention else options.layers,
            "word_vec_size": options.embedding,
            "hidden_size": options.hidden,
            "copy_attn": has_copy_attention,
            "reuse_copy_attn": has_copy_attention,
            "optim": "adam",
            "learning_rate": 0.002,
            "max_grad_norm": 5,
            "report_every": STEPS_PER_REPORT,
            "num_workers": 0,
            "bucket_size": 2048,
            "seed": 1,
        }
        (directory / "config.yaml").write_text(json.dumps(config))
        self._run("build_vocab", "-config config.yaml -n_sample -1")

    def train(self, batch_size: int, steps: int, checkpoint_interval: int) -> dict[int, float]:
        """The seconds from the first report to each step that is reported."""
        options = (
            f"-batch_size {batch_size} -train_steps {steps} -save_checkpoint_steps {checkpoint_interval}"
        )
        log = self._run("train", f"-config config.yaml {options}").log
        timestamps = {
            int(step): datetime.fromisoformat(timestamp.replace(",", "."))
            for timestamp, step in re.findall(r"\[(\S+ \S+) INFO\] Step +(\d+)", log)
        }
        return {
            step: (timestamp - timestamps[STEPS_PER_REPORT]).total_seconds()
            for step, timestamp in timestamps.items()
        }

    def translate(self, step: int, split: str, options: str) -> tuple[list[str], float]:
        """The summaries, and the seconds that they took without start-up."""
        files = f"-model model_step_{step}.pt -src {split}.source -output out"
        log = self._run("translate", f"{files} -batch_size 64 -report_time {options}").log
        seconds = float(re.search(r"Total translation time \(s\): ([\d.]+)", log)[1])
        return (self._directory / "out").read_text().split("\n")[:-1], seconds

    def _run(self, module: str, arguments: str) -> ProcessResult:
        environment = os.environ | {"TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD": "1"}
        command = [self._python, "-m", f"onmt.bin.{module}", *arguments.split()]
        result = run_command(*command, cwd=self._directory, env=environment)
        self.gigabytes = max(self.gigabytes, result.gigabytes)
        return result
