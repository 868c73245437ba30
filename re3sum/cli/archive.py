"""`pipeline add`, `remove`, `export` and `clean`: maintenance of a trained work directory."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from re3sum.cli.options import COLUMN_SETTINGS, make_set_option, trust_option, work_option
from re3sum.components import ComponentLoader
from re3sum.errors import InputError
from re3sum.reporting.tables import replace_control_characters

if TYPE_CHECKING:
    from re3sum.storage.archive import ArchiveStore

_MAX_PRINTED_IDS = 20


def _open_store(work: Path, trusted_components: tuple[str, ...] = ()) -> "ArchiveStore":
    """Open the archive without loading the networks, which a `Summarizer` would."""
    from re3sum.storage.archive import ArchiveStore
    from re3sum.storage.bundle import Bundle

    return ArchiveStore(work, Bundle.open(work), ComponentLoader.from_names(trusted_components))


@click.command()
@click.argument(
    "files", metavar="FILE...", type=click.Path(readable=False, allow_dash=True), nargs=-1, required=True
)
@make_set_option("A column or the encoding, under data.")
@trust_option
@work_option
def add(
    files: tuple[str, ...], assignments: tuple[str, ...], trusted_components: tuple[str, ...], work: Path
) -> None:
    """Add pairs to the archive, without training. An existing id is replaced."""
    from re3sum.settings.schema import Settings, parse_assignments
    from re3sum.summarizer.inputs import read_added_pairs

    values, store = parse_assignments(assignments), _open_store(work, trusted_components)
    if invalid_keys := [key for key in values if key not in COLUMN_SETTINGS]:
        raise InputError(f"`add` takes only {', '.join(COLUMN_SETTINGS)}, not {invalid_keys[0]}.")
    layout = Settings.from_flat(store.bundle.settings.to_flat("data") | values, "--set").data.layout
    configured_fields = [key.removeprefix("data.") for key in values]
    ids = list(dict.fromkeys(store.add(*read_added_pairs(list(files), layout, configured_fields))))
    id_list = replace_control_characters(", ".join(ids[:_MAX_PRINTED_IDS])) + ", ..." * (
        len(ids) > _MAX_PRINTED_IDS
    )
    click.echo(f"Added {len(ids):,} pair{'s' * (len(ids) != 1)}: {id_list}")


@click.command()
@click.argument("ids", metavar="ID...", nargs=-1, required=True)
@work_option
def remove(ids: tuple[str, ...], work: Path) -> None:
    """Remove pairs from the archive, without training."""
    _open_store(work).remove(list(ids))
    click.echo(f"Removed {len(set(ids)):,} pair{'s' * (len(set(ids)) != 1)}.")


@click.command()
@click.argument("directory", metavar="DIR", type=click.Path(path_type=Path))
@click.option("--include-columns", is_flag=True, help="Also copy the archive's other columns, for --where.")
@trust_option
@work_option
def export(directory: Path, include_columns: bool, trusted_components: tuple[str, ...], work: Path) -> None:
    """Copy the model and its archive to a directory that works anywhere, offline."""
    from re3sum.storage import export

    export.export_bundle(_open_store(work, trusted_components), directory, include_columns)
    click.echo(f"Exported to {directory}. Use it with --work, or with Summarizer.load.")


@click.command()
@click.option("--dry-run", is_flag=True, help="Only list what would be deleted.")
@trust_option
@work_option
def clean(dry_run: bool, trusted_components: tuple[str, ...], work: Path) -> None:
    """Delete superseded cache entries and models, and the text of removed pairs."""
    from re3sum.pipeline.pruning import compact_journal, find_stale_files, find_superseded_entries
    from re3sum.pipeline.runner import lock_work_directory
    from re3sum.storage.manifest import delete_entry
    from re3sum.storage.paths import REVIEW_FILE
    from re3sum.storage.review_erasure import erase_removed_rows

    if not work.is_dir():
        raise InputError(f"There is no directory {work}. Name the work directory with --work.")
    with lock_work_directory(work):
        directories, stale_files = find_superseded_entries(work, trusted_components), find_stale_files(work)
        if erased_count := erase_removed_rows(work, dry_run):
            verb = "Would erase" if dry_run else "Erased"
            click.echo(
                f"{verb} the text of removed pairs from {erased_count:,} rows of {work / REVIEW_FILE}."
            )
        if dry_run:
            click.echo("\n".join(map(str, [*directories, *stale_files])) or "Nothing is superseded.")
            return
        freed_bytes = sum(map(delete_entry, directories)) + sum(path.stat().st_size for path in stale_files)
        for path in stale_files:
            path.unlink()
        compact_journal(work)
        click.echo(f"Freed {freed_bytes / 1e6:,.1f} MB in {len(directories):,} superseded results.")
