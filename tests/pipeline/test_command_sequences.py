"""Any sequence of commands keeps every acknowledged correction and resurrects no removed pair."""

import json
import shutil
import tempfile
from itertools import count
from pathlib import Path

import pandas as pd
from hypothesis import HealthCheck, Phase, example, given, seed, settings
from hypothesis import strategies as st

from re3sum import Summarizer
from tests.pipeline.file_search import find_files_containing

TEXTS = [f"The {animal} has escaped from the park." for animal in ("heron", "otter", "llama", "gecko")]
TEXT_INDICES = st.integers(0, len(TEXTS) - 1)
COMMANDS = st.one_of(
    st.tuples(st.just("correct_output"), st.lists(TEXT_INDICES, min_size=1, max_size=2, unique=True)),
    st.tuples(st.sampled_from(["add_pair", "remove_correction"]), TEXT_INDICES),
    st.tuples(st.just("remove_training_pair"), st.integers(0, 3)),
    st.tuples(st.just("run_pipeline"), st.booleans()),
    st.tuples(st.sampled_from(["clean_directory", "export_model"])),
)


class WorkDirectoryModel:
    """Runs commands on a work directory and tracks the state that they should produce."""

    def __init__(self, pipeline, work, training_rows):
        self.pipeline, self.work, self.training_rows = pipeline, work, training_rows
        self.long_lived_summarizer, self.counter = Summarizer.load(work), count()
        self.corrections = {}  # text -> (id, summary)
        self.obsolete_summaries, self.removed_rows = [], {}
        self.is_retrained = True

    def correct_output(self, text_indices):
        input_path, output_path = self.work.parent / "day.csv", self.work.parent / "out.csv"
        texts = [TEXTS[index] for index in text_indices]
        pd.DataFrame({"text": texts}).to_csv(input_path, index=False)
        self.pipeline("summarize", input_path, "-o", output_path, "--overwrite", work=self.work)
        self._add_file(pd.read_csv(output_path), output_path)

    def add_pair(self, text_index):
        self._add_file(pd.DataFrame({"text": [TEXTS[text_index]]}), self.work.parent / "pair.csv")

    def remove_correction(self, text_index):
        if self.corrections:
            pair_id, summary = self.corrections.pop(
                list(self.corrections)[text_index % len(self.corrections)]
            )
            self.pipeline("remove", pair_id, work=self.work)
            self.obsolete_summaries.append(summary)
            self.is_retrained = False

    def remove_training_pair(self, row_index):
        row = self.training_rows[row_index]
        self.pipeline("remove", row["id"], work=self.work, code=2 if row["id"] in self.removed_rows else 0)
        self.removed_rows[row["id"]] = row["source"]
        self.is_retrained = False

    def run_pipeline(self, train_on_journal):
        self.pipeline("run", work=self.work, settings={"data.journal": train_on_journal})
        self.is_retrained = True

    def clean_directory(self):
        self.pipeline("clean", work=self.work)
        if self.is_retrained:
            self._assert_erased(self.work)

    def export_model(self):
        export_directory = self.work.parent / f"export-{next(self.counter)}"
        self.pipeline("export", export_directory, work=self.work)
        self.assert_state(Summarizer.load(export_directory))
        self._assert_erased(export_directory)

    def assert_state(self, summarizer):
        assert len(summarizer) == len(self.training_rows) - len(self.removed_rows) + len(self.corrections)
        actual_summaries = [summary.text for summary in summarizer.summarize(list(self.corrections))]
        assert actual_summaries == [summary for _, summary in self.corrections.values()]
        for templates in summarizer.templates([*TEXTS, *self.removed_rows.values()]):
            assert self.removed_rows.keys().isdisjoint(template.id for template in templates)
            assert set(self.obsolete_summaries).isdisjoint(template.summary for template in templates)

    def _add_file(self, rows, path):
        rows["summary"] = [f"Correction{next(self.counter)}x" for _ in rows["text"]]
        rows.to_csv(path, index=False)
        ids = self.pipeline("add", path, work=self.work).stdout.strip().partition(": ")[2].split(", ")
        for text, pair_id, summary in zip(rows["text"], ids, rows["summary"], strict=True):
            if text in self.corrections:
                self.obsolete_summaries.append(self.corrections[text][1])
                self.is_retrained = False
            self.corrections[text] = pair_id, summary

    def _assert_erased(self, directory):
        needles = map(str.lower, [*self.obsolete_summaries, *self.removed_rows.values()])
        assert find_files_containing(directory, *needles) == []


def test_command_sequences(pipeline, small_files, tiny, tmp_path):
    splits = [list(map(json.loads, path.read_text().splitlines())) for path in small_files.values()]
    training_rows = splits[0][:12]
    Summarizer.train(training_rows, splits[1][:2], splits[2][:2], work=tmp_path / "initial", settings=tiny)

    @seed(15)
    @settings(
        max_examples=10,
        deadline=None,
        database=None,
        phases=[Phase.explicit, Phase.generate],  # Shrinking would retrain hundreds of times.
        suppress_health_check=list(HealthCheck),
    )
    @given(st.lists(COMMANDS, min_size=6, max_size=10))
    @example(
        [
            ("correct_output", [0, 1]),
            ("correct_output", [2, 3]),
            ("run_pipeline", True),
            ("remove_correction", 0),
            ("remove_training_pair", 0),
            ("export_model",),
            ("run_pipeline", False),
            ("clean_directory",),
        ]
    )
    def run_sequence(commands):
        work = shutil.copytree(tmp_path / "initial", Path(tempfile.mkdtemp(dir=tmp_path), "work"))
        model = WorkDirectoryModel(pipeline, work, training_rows)
        for name, *arguments in commands:
            getattr(model, name)(*arguments)
            model.assert_state(model.long_lived_summarizer)
        model.assert_state(Summarizer.load(work))

    run_sequence()
