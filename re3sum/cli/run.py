"""`pipeline run`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from re3sum import distributed
from re3sum.cli.options import make_set_option, trust_option, work_option
from re3sum.errors import InputError
from re3sum.progress import log
from re3sum.reporting.tables import replace_control_characters
from re3sum.settings.presets import PRESETS, STAGES

if TYPE_CHECKING:
    from re3sum.storage.project import Project

_FILE = click.Path(readable=False)
_PRINTED_EXAMPLE_COUNT = 3


@click.command()
@click.argument("stage", type=click.Choice(STAGES), required=False)
@click.option(
    "--train", type=_FILE, multiple=True, help="The archive. For aligned files: source=F, summary=F."
)
@click.option("--dev", type=_FILE, multiple=True, help="Pairs for model selection. Default: split off.")
@click.option("--test", type=_FILE, multiple=True, help="Pairs to score. Default: split off.")
@click.option("--example", is_flag=True, help="Use a small invented archive.")
@click.option(
    "--preset",
    metavar="NAME",
    help=f"{', '.join(PRESETS)}. Default: the work directory's own, or else auto.",
    shell_complete=lambda _, __, prefix: [name for name in PRESETS if name.startswith(prefix)],
)
@make_set_option("A setting; `pipeline settings` lists them. KEY= restores the default.")
@click.option("--force", is_flag=True, help="Rerun STAGE, or everything, even if it is cached.")
@click.option(
    "--added-pairs",
    type=click.Choice(["keep", "discard"]),
    help="What to do with the added pairs if --train is a different archive.",
)
@click.option(
    "--seeds",
    "seed_count",
    type=click.IntRange(2, 100),
    metavar="N",
    help="Train with N seeds, and report the mean and standard deviation.",
)
@click.option(
    "--folds",
    "fold_count",
    type=click.IntRange(2, 100),
    metavar="K",
    help="Score by K-fold cross-validation, as a small archive needs.",
)
@trust_option
@work_option
def run(
    stage: str | None,
    train: tuple[str, ...],
    dev: tuple[str, ...],
    test: tuple[str, ...],
    example: bool,
    preset: str | None,
    assignments: tuple[str, ...],
    force: bool,
    added_pairs: str | None,
    seed_count: int | None,
    fold_count: int | None,
    trusted_components: tuple[str, ...],
    work: Path,
) -> None:
    """Train and evaluate: one stage and what it needs, or all of them.

    Finished steps are cached. Files and settings are stored in the work directory's pipeline.toml.
    """
    from re3sum.corpus.preview import describe_columns
    from re3sum.pipeline.auto_preset import run_resolving_preset
    from re3sum.pipeline.dispatch import run_worker_loop, stop_workers
    from re3sum.pipeline.graph import make_graph
    from re3sum.pipeline.repetitions import plan_variants, run_variants
    from re3sum.pipeline.runner import lock_work_directory
    from re3sum.settings.schema import parse_assignments
    from re3sum.storage.project import EXAMPLE_FILES, Project

    if example and (train or dev or test):
        raise InputError("--example has its own files. Omit --train, --dev and --test, or --example.")
    if (seed_count or fold_count) and stage not in (None, "eval"):
        raise InputError(f"--seeds and --folds need every stage. Omit {stage}.")
    files = {"train": train, "dev": dev, "test": test}
    if example:
        files = {split: (str(work / names[0]),) for split, names in EXAMPLE_FILES.items()}

    def open_project() -> Project:
        return Project.open(work, trusted_components).apply_changes(
            files, preset, parse_assignments(assignments)
        )

    make_graph(open_project())  # Validate first, so that an error leaves no new directory.
    plan_variants(open_project(), seed_count, fold_count)
    with distributed.join_process_group():
        if not distributed.is_main_process():
            log.setLevel("WARNING")
            run_worker_loop()
            return
        with lock_work_directory(work):
            if example:
                _write_example(Project.open(work))
            project = open_project()
            if description := describe_columns(
                project.get_inputs("train"), project.resolve_settings().data.layout
            ):
                log.info("%s", description)
            project = run_resolving_preset(project, stage, force, added_pairs)
            run_variants(project, plan_variants(project, seed_count, fold_count), force)
        stop_workers()
    if stage in (None, "eval"):
        _print_results(work)


def _write_example(project: "Project") -> None:
    import json

    from re3sum.atomic_io import replace_file
    from re3sum.storage.paths import CURRENT_MODEL_FILE
    from re3sum.storage.project import EXAMPLE_FILES

    if not project.is_example and (project.files or (project.work / CURRENT_MODEL_FILE).exists()):
        raise InputError(
            f"{project.work} contains another project. Give the example another directory with --work."
        )
    paths = {split: project.work / names[0] for split, names in EXAMPLE_FILES.items()}
    if not all(path.exists() for path in paths.values()):
        from re3sum.corpus.example import generate_example_records

        for split, records in generate_example_records().items():
            if not paths[split].exists():
                paths[split].parent.mkdir(exist_ok=True)
                rows = records.select(["id", "source", "summary"]).to_pylist()
                replace_file(paths[split], "".join(json.dumps(row) + "\n" for row in rows))


def _print_results(work: Path) -> None:
    from re3sum.pipeline.results import Results
    from re3sum.reporting.comparison_output import format_comparison, read_full_comparison

    results = Results.open(work)
    try:
        comparison = read_full_comparison(results)
    except InputError as error:
        click.echo(f"The model is ready. {error}")
        return
    if not results.example or results.seeds:
        click.echo(format_comparison(comparison))
        return
    from re3sum.reporting.browsing import read_evaluated_rows

    click.echo(
        "The example archive is invented and model-written, so its scores say nothing about real texts."
    )
    rows = [row for row in read_evaluated_rows(results) if row["rerank_template"] not in ("", row["summary"])]
    for row in rows[:_PRINTED_EXAMPLE_COUNT]:
        click.echo(
            f"\nText      {replace_control_characters(row['source'])}\n"
            f"Template  {replace_control_characters(row['rerank_template'])}\n"
            f"Summary   {replace_control_characters(row['summary'])}"
        )
    flag = "" if work == Path("work") else f" --work {work}"
    click.echo(
        f'\nNext: pipeline templates{flag}, pipeline compare{flag}, pipeline summarize{flag} --text "..."'
    )
