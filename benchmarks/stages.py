"""Time each stage of `pipeline run` in a process of its own, with start-up and peak memory.

python benchmarks/stages.py WORK [--until STAGE] [ARGUMENTS OF `pipeline run`...]
"""

import argparse
from pathlib import Path

from measuring import Metrics, print_table, run_pipeline

from re3sum.settings.presets import STAGES


def time_stages(work: Path, until: str, *arguments: object) -> dict[str, Metrics]:
    stages = STAGES[: STAGES.index(until) + 1]
    return {stage: run_pipeline("run", stage, "--work", work, *arguments).get_metrics() for stage in stages}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("work", type=Path)
    parser.add_argument("--until", choices=STAGES, default=STAGES[-1])
    options, arguments = parser.parse_known_args()
    print_table("Stage", time_stages(options.work, options.until, *arguments))


if __name__ == "__main__":
    main()
