"""The sizes that `rewrite.embedding=0` and `rewrite.hidden=0` stand for."""

from re3sum.neural.options import TrainOptions
from re3sum.rewrite.options import RewriteOptions

_MIN_WIDTH, _MAX_WIDTH, _WIDTH_STEP = 128, 512, 64
_BASE_ROW_COUNT = 15_000  # The archive size at which _MIN_WIDTH was chosen.


def choose_width(row_count: int) -> int:
    """The size of an encoder state, both directions together. Weights grow in proportion to `row_count`."""
    width = _WIDTH_STEP * round(_MIN_WIDTH * (row_count / _BASE_ROW_COUNT) ** 0.5 / _WIDTH_STEP)
    return min(max(width, _MIN_WIDTH), _MAX_WIDTH)


def scale_sizes(options: RewriteOptions, row_count: int) -> RewriteOptions:
    """`options` with each size of 0 replaced. Nema's `hidden` counts one direction."""
    width = choose_width(row_count)
    hidden = options.hidden or (width // 2 if options.model == "nema" else width)
    return options.model_copy(update={"embedding": options.embedding or 3 * width // 4, "hidden": hidden})


def scale_learning_rate(train_options: TrainOptions, options: RewriteOptions, row_count: int) -> TrainOptions:
    """With `hidden` at 0, `train.rate` applies to _MIN_WIDTH and falls in inverse proportion to the width."""
    factor = 1 if options.hidden else _MIN_WIDTH / choose_width(row_count)
    return train_options.model_copy(update={"rate": factor * train_options.rate})
