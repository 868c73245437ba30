"""Silencing Hugging Face's and ONNX's bars and advice, which are meant for those libraries' own users."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from transformers.utils import logging as transformers_logging


@contextmanager
def suppress_library_logs() -> Iterator[None]:
    had_bars, disabled = transformers_logging.is_progress_bar_enabled(), logging.root.manager.disable
    # The quantiser logs through the root logger, which gives itself a handler for good if it has none.
    placeholder = logging.NullHandler()
    logging.root.addHandler(placeholder)
    logging.disable(logging.WARNING)
    transformers_logging.disable_progress_bar()
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(disabled)
        logging.root.removeHandler(placeholder)
        if had_bars:
            transformers_logging.enable_progress_bar()
