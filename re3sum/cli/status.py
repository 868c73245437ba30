"""`pipeline status` and `pipeline settings`."""

import json
from pathlib import Path

import click

from re3sum.cli.options import json_option, trust_option, work_option
from re3sum.reporting.tables import align_columns


@click.command()
@trust_option
@work_option
@json_option
def status(trusted_components: tuple[str, ...], work: Path, as_json: bool) -> None:
    """What is cached, what would run, and why."""
    from re3sum.errors import InputError
    from re3sum.pipeline.runner import describe_steps
    from re3sum.storage.bundle import Bundle
    from re3sum.storage.journal import Journal
    from re3sum.storage.paths import JOURNAL_FILE
    from re3sum.storage.project import Project

    project, journal = Project.open(work, trusted_components), Journal.read(work / JOURNAL_FILE)
    model, steps, notes = None, [], []
    try:
        model = str(Bundle.open(work).directory)
    except InputError as error:
        notes.append(str(error))
    if project.files:
        project.resolve_settings()
        try:
            steps = describe_steps(project)
        except InputError as error:
            notes.append(str(error))
    removed_count = len({removal.id for removal in journal.removed} - journal.added.keys())
    if as_json:
        metadata = {"model": model, "preset": project.preset, "files": project.files, "steps": steps}
        click.echo(
            json.dumps(metadata | {"added": len(journal.added), "removed": removed_count, "notes": notes})
        )
        return
    rows = [[step["stage"], step["step"], step["state"], step["reason"] or step["folder"]] for step in steps]
    lines = [align_columns([["Stage", "Step", "State", "Reason, or directory"], *rows]), ""] if steps else []
    lines += (
        [f"Model: {model}, with {len(journal.added):,} pairs added and {removed_count:,} removed"]
        if model
        else []
    )
    click.echo("\n".join(lines + notes))


@click.command()
@work_option
@json_option
def settings(work: Path, as_json: bool) -> None:
    """Every setting, with its value in the work directory."""
    from re3sum.storage.project import Project

    settings = Project.open(work).resolve_settings()
    rows = [[key, json.dumps(value), description] for key, value, description in settings.describe_keys()]
    click.echo(json.dumps(settings.to_flat()) if as_json else align_columns(rows))
