"""Progress bars and warnings. Both use the `re3sum` logger, so library use is quiet by default."""

import logging
import sys
from collections.abc import Iterable, Iterator

log = logging.getLogger("re3sum")


def track_progress[Item](items: Iterable[Item], description: str, total: int | None = None) -> Iterator[Item]:
    """Yield `items`, with a progress bar if the logger is at INFO and stderr is a terminal."""
    if not (log.isEnabledFor(logging.INFO) and sys.stderr.isatty()):
        yield from items
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        yield from bar.track(items, total=total, description=description)
