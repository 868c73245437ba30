"""What `run` and `compare` print for one system."""

from collections.abc import Collection

from re3sum.pipeline.results import Results
from re3sum.reporting import comparison_tables as tables
from re3sum.reporting.run_tables import build_repetitions_sheet
from re3sum.reporting.tables import render_sheets


def read_full_comparison(results: Results) -> tables.Comparison:
    """Return `comparison.json`, with the seeds of `run --seeds`, or pooled over `run --folds`."""
    if not (results.seeds or results.folds):
        return results.read_comparison()
    from re3sum.reporting import runs  # Imports Arrow and numba.

    if results.folds:
        return runs.Run.from_folds(results.folds).compute_pooled_scores()
    return results.read_comparison() | runs.summarize_repetitions("seed", results.seeds)


def format_comparison(
    comparison: tables.Comparison, format_name: str = "text", extras: Collection[str] = ()
) -> str:
    if format_name == "csv":
        sheets = [tables.build_flat_sheet(comparison)]
    elif reason := tables.explain_too_few_rows(comparison):
        return reason
    else:
        sheets = [tables.build_main_sheet(comparison), tables.build_faithfulness_sheet(comparison)]
    sheets += [tables.build_examples_sheet(comparison), build_repetitions_sheet(comparison)]
    sheets += [build(comparison) for name, build in tables.EXTRAS.items() if {name, "all"} & set(extras)]
    return render_sheets(sheets, format_name)
