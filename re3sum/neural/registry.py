"""Loading the encoder that `retrieval.encoder` names."""

from pathlib import Path
from typing import TYPE_CHECKING

from re3sum.components import ComponentLoader, is_user_component
from re3sum.neural.base import EncoderAdapter

if TYPE_CHECKING:
    from re3sum.neural.sentence_encoder import SentenceEncoder

type Encoder = SentenceEncoder | EncoderAdapter


def load_encoder(directory: Path | None, name: str, loader: ComponentLoader) -> "Encoder | None":
    """`directory` holds the exported `retrieval.model`, if there is one."""
    if is_user_component("retrieval.encoder", name):
        return EncoderAdapter(loader.create_component("retrieval.encoder", name))
    if directory is None:
        return None
    from re3sum.neural.sentence_encoder import SentenceEncoder

    return SentenceEncoder.load(directory)
