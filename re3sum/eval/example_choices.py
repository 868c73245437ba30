"""Whether choosing a prompt's examples helps: each way to choose them, tested against random ones."""

from typing import Any

import pyarrow as pa

from re3sum.eval.rouge import score
from re3sum.eval.significance import interval, paired_test

_CHOICES = ("none", "random", "first", "top", "set", "max")


def compare_example_choices(outputs: pa.Table, references: list[list[str]]) -> dict[str, Any] | None:
    """From the rows of `outputs.parquet`. None unless the rewriter is prompted with examples."""
    if "none_summary" not in outputs.column_names:
        return None
    scores = {name: score(outputs[f"{name}_summary"].to_pylist(), references) for name in _CHOICES}
    return {
        name: result.headline()
        | {
            "interval": interval(result.f1("rouge1")),
            "against_random": paired_test(result.f1("rouge1"), scores["random"].f1("rouge1"))._asdict(),
            "against_first": paired_test(result.f1("rouge1"), scores["first"].f1("rouge1"))._asdict(),
        }
        for name, result in scores.items()
    }
