"""The settings under `train`."""

from typing import Literal

from pydantic import Field

from re3sum.options import Options


class TrainOptions(Options):
    epochs: int = Field(default=0, ge=0, description="Passes over the archive. 0 suits them to its size.")
    batch: int = Field(default=0, ge=0, description="Pairs in a step. 0 suits them to the archive's size.")
    optimiser: Literal["adamw", "adam", "sgd"] = Field(default="adamw", description="The optimiser.")
    rate: float = Field(default=4e-3, gt=0, description="The highest learning rate.")
    schedule: Literal["cycle", "constant", "halve"] = Field(
        default="cycle",
        description="Warm up and decay, stay constant, or halve when the dev loss stops falling.",
    )
    clip: float = Field(default=1.0, gt=0, description="The largest gradient norm.")
    average: bool = Field(default=True, description="Keep a running average of the weights.")
    seed: int = Field(default=0, ge=0, le=2**31, description="For weights, batches and the Random template.")
