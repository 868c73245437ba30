"""Run a command and record its time and memory: python launcher.py REPORT TIMEOUT COMMAND...

A process inherits its parent's peak memory, so commands are started from this small one. After TIMEOUT
seconds, unless that is 0, the command is terminated, which does not count as a failure.
"""

import json
import resource
import subprocess
import sys
import threading
from pathlib import Path
from time import perf_counter

report_path, timeout, *command = sys.argv[1:]
start, process = perf_counter(), subprocess.Popen(command)
timer = threading.Timer(float(timeout) or threading.TIMEOUT_MAX, process.terminate)
timer.start()
status, seconds = process.wait(), perf_counter() - start
timer.cancel()
usage, unit = resource.getrusage(resource.RUSAGE_CHILDREN), 1 if sys.platform == "darwin" else 1024
Path(report_path).write_text(
    json.dumps([seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * unit / 1e9])
)
sys.exit(0 if 0 < float(timeout) <= seconds else status)
