"""ONNX Runtime sessions for CPU inference."""

from pathlib import Path

import onnxruntime

_ERROR_SEVERITY = 3


def create_session(path: Path) -> onnxruntime.InferenceSession:
    """Return a single-threaded session. `run` releases the GIL, so callers parallelise over inputs."""
    # `re3sum/__init__.py` disables telemetry earlier, unless the caller imported onnxruntime first.
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.log_severity_level = _ERROR_SEVERITY
    # One thread per input scales better than an intra-op pool, which would also not survive a fork.
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    # The fused kernel takes several times as long as the two that it replaces.
    return onnxruntime.InferenceSession(
        path, options, ["CPUExecutionProvider"], disabled_optimizers=["SkipLayerNormFusion"]
    )
