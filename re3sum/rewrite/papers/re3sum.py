"""Re3Sum's rewriter (Cao et al. 2018): OpenNMT's attentional LSTM, over the text and its template."""

import torch
from torch import Tensor, nn

from re3sum.neural.layers import Dropout, compute_attention
from re3sum.neural.vocabulary import PAD
from re3sum.rerank.bilinear_network import Encoder, Sizes, initialize_network
from re3sum.rewrite.options import RewriteOptions
from re3sum.rewrite.papers.stepwise import DecoderStep, Span, StepwiseNetwork
from re3sum.rewrite.seq2seq.collator import Batch, Part
from re3sum.rewrite.seq2seq.network import DecoderState


def get_sizes(options: RewriteOptions) -> Sizes:
    return Sizes(options.embedding, options.hidden, options.layers, options.dropout)


class Re3Sum(StepwiseNetwork):
    """`encoded` is the encoder states and mask; `recurrent` is o, then each layer's hidden and cell state."""

    def __init__(self, vocabulary_size: int, output_size: int, options: RewriteOptions) -> None:
        super().__init__(output_size, options.copy_loss, options.copy_template)
        hidden_size, self.template_count = options.hidden, options.templates
        self.encoder = Encoder(vocabulary_size, get_sizes(options), options.input_dropout)
        self.embedding = self.encoder.embedding
        self.previous_word = nn.Linear(options.embedding, 4 * hidden_size, bias=False)
        self.layers = nn.ModuleList(
            nn.Linear(2 * hidden_size, 4 * hidden_size) for _ in range(options.layers)
        )
        self.attention = nn.Linear(hidden_size, hidden_size, bias=False)
        self.combine = nn.Linear(2 * hidden_size, hidden_size, bias=False)
        self.output = nn.Linear(hidden_size, output_size)
        self.dropout = Dropout(options.dropout)
        initialize_network(self, options.initialization)
        self.initialize_output_bias(self.output.bias)

    def encode(self, batch: Batch) -> DecoderState:
        text = Span.from_mask(batch, batch.parts <= Part.SOURCE)
        states, final_states = self.encoder(text.gather_tokens(batch.words), text.lengths)
        if self.template_count:
            states = text.scatter_states(states)
            # Each template counts as one sentence after the text's, so these are 1, 2... on templates.
            ranks = batch.sentences - (batch.sentences * text.mask).amax(dim=1, keepdim=True)
            for rank in range(1, int(ranks.max()) + 1):
                template = Span.from_mask(batch, ranks == rank)
                template_states, _ = self.encoder(template.gather_tokens(batch.words), template.lengths)
                states = states + template.scatter_states(template_states)
        initial_states = [state[:, None] for state in final_states for _ in ("hidden", "cell")]
        initial_output = torch.zeros_like(initial_states[0])
        return DecoderState((states, (batch.outputs != PAD)[:, None]), (initial_output, *initial_states))

    @staticmethod
    def get_text_vectors(encoded: DecoderState) -> Tensor:
        """(texts, hidden): h_x, for the reranker."""
        return encoded.recurrent[-1][:, 0]

    def project_inputs(self, embeddings: Tensor) -> Tensor:
        return self.previous_word(embeddings)

    def advance_decoder(self, state: DecoderState, inputs: Tensor) -> DecoderStep:
        (encoder_states, token_mask), (features, *previous_states) = state
        next_states: list[Tensor] = []
        for layer, hidden, cell in zip(self.layers, previous_states[::2], previous_states[1::2], strict=True):
            gates = layer(torch.cat([self.dropout(features) if next_states else features, hidden], dim=-1))
            gates, update = (gates if next_states else gates + inputs).split(3 * cell.shape[-1], dim=-1)
            input_gate, forget_gate, output_gate = gates.sigmoid().chunk(3, dim=-1)
            cell = forget_gate * cell + input_gate * update.tanh()
            features = output_gate * cell.tanh()
            next_states += [features, cell]
        # A summary has fewer tokens than its text, so W_a multiplies the decoder state.
        attention = compute_attention(self.attention(features) @ encoder_states.transpose(1, 2), token_mask)
        output = self.dropout(self.combine(torch.cat([attention @ encoder_states, features], dim=-1)).tanh())
        return DecoderStep((output, *next_states), output, attention)

    def compute_logits(self, features: Tensor) -> Tensor:
        return self.output(features)
