"""A small example archive. It is invented and model-written, so its scores measure nothing real."""

import random
from collections.abc import Iterator
from itertools import cycle

import pyarrow as pa

from re3sum.corpus.example_events import ASIDES, EVENTS, SLOTS
from re3sum.corpus.records import make_records

SPLIT_SIZES = {"train": 600, "dev": 40, "test": 40}


def generate_example_records() -> dict[str, pa.Table]:
    """Invented, model-written local notices with their headlines; the same on every call."""
    notices = enumerate(_generate_notices(), 1)
    splits = {}
    for name, size in SPLIT_SIZES.items():
        rows = [next(notices) for _ in range(size)]
        splits[name] = make_records(
            sources=[source for _, (source, _) in rows],
            summaries=[headline for _, (_, headline) in rows],
            ids=[f"invented-{number}" for number, _ in rows],
        )
    return splits


def _generate_notices() -> Iterator[tuple[str, str]]:
    """(source, headline), taking the event types in rotation so that every split has them all."""
    rng = random.Random(0)
    seen_leads = set()
    for headline, phrasings in cycle(EVENTS.items()):
        while True:
            slots = {name: rng.choice(values) for name, values in SLOTS.items()}
            lead = rng.choice(phrasings).format_map(slots)
            if lead not in seen_leads:
                break
        seen_leads.add(lead)
        aside = " " + rng.choice(ASIDES).format_map(slots) if rng.random() < 0.3 else ""
        yield lead + aside, headline.format_map(slots)
