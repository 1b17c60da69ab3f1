"""The LSTM HyperModel of section 4.1. B, D, DC, T, M-B, F-B and F-D differ only in their streams.

The names of the modules are the keys of a saved model's weights, and so part of its format.
"""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import torch
from torch import Tensor, nn

from flowtwin.arrays import Array, Floats
from flowtwin.outcomes.batches import CaseBatch, by_length, gather
from flowtwin.outcomes.encoding import Encoded, TraceEncoder
from flowtwin.outcomes.hyperparameters import JOINT, Dense, Recurrent, Settings, Variant

EVENT_EMBEDDING = 16
PREDICTION_BATCH = 512


class HyperModel(nn.Module):
    def __init__(self, variant: Variant, encoder: TraceEncoder, settings: Settings, classes: int) -> None:
        super().__init__()
        widths = encoder.widths
        self.embeddings = nn.ModuleDict({name: OneEvent(widths[name]) for name in variant.streams if name != "text"})
        if variant.multidimensional:
            self.embeddings["event"] = SimultaneousEvents(widths["event"], encoder.simultaneous)
        if "text" in variant.streams:
            self.embeddings["text"] = Text([len(words) for words in encoder.words.vocabularies], settings)
        self.stacks = nn.ModuleDict(
            {name: Stack(embedding.width, settings.stacks[name]) for name, embedding in self.embeddings.items()}  # type: ignore[arg-type]
        )
        width = sum(settings.stacks[name][-1].units for name in variant.streams)
        self.joint = Stack(width, settings.stacks[JOINT] if JOINT in variant.stacks else ())
        sizes = [self.joint.width + widths["case"], *(layer.units for layer in settings.dense)]
        self.dense = nn.Sequential(*map(DenseLayer, sizes, settings.dense))
        self.output = nn.Linear(sizes[-1], classes)

    def forward(self, batch: CaseBatch) -> Tensor:
        """The logits of each case. Sequences are (cases, timesteps, width)."""
        real = batch.present[..., 0]
        inputs = {name: embed(batch.streams[name], batch.present) for name, embed in self.embeddings.items()}
        psi = torch.cat([stack(inputs[name], real) for name, stack in self.stacks.items()], dim=-1)
        sequence = last_state(self.joint(psi, real), real)
        z = torch.cat([sequence, batch.cases], dim=-1)
        return self.output(self.dense(z))

    def logits(self, encoded: Encoded) -> Floats:
        logits = np.zeros((len(encoded.cases), self.output.out_features))
        self.eval()
        with torch.no_grad():
            for cases in by_length(encoded, PREDICTION_BATCH):
                logits[cases] = self(gather(encoded, cases)).numpy()
        return logits

    def penalised(self) -> Iterator[tuple[Tensor, float]]:
        """The input weights of each layer, with their L2 factor."""
        for layer in self.modules():
            if isinstance(layer, RecurrentLayer):
                yield layer.lstm.get_parameter("weight_ih_l0"), layer.l2
            elif isinstance(layer, DenseLayer):
                yield layer.linear.weight, layer.l2

    def weights(self) -> dict[str, Array]:
        return {name: np.atleast_1d(tensor.numpy()).copy() for name, tensor in self.state_dict().items()}

    def holding(self, weights: Mapping[str, Array]) -> "HyperModel":
        self.load_state_dict({name: torch.tensor(array) for name, array in weights.items()})
        return self


def last_state(states: Tensor, real: Tensor) -> Tensor:
    """A case with no events left has a state of zero, and is judged by its attributes."""
    lengths = real.sum(dim=1)
    last = states[torch.arange(len(states)), lengths - 1]
    return last * (lengths > 0)[:, None]


class OneEvent(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.width = width

    def forward(self, events: Tensor, present: Tensor) -> Tensor:
        return events[:, :, 0]


class SimultaneousEvents(nn.Module):
    """The multidimensional embedding (section 3.4.1): v_co = Concatenate(Embed(X_1), ..., Embed(X_n))."""

    def __init__(self, width: int, slots: int) -> None:
        super().__init__()
        self.embed = nn.Linear(width, EVENT_EMBEDDING)
        self.width = slots * EVENT_EMBEDDING

    def forward(self, events: Tensor, present: Tensor) -> Tensor:
        return (self.embed(events) * present[..., None]).flatten(2)


class Text(nn.Module):
    """Section 4.1.3: E = Concatenate(Embed(verb), Embed(descriptor_1), ...)."""

    def __init__(self, vocabularies: Sequence[int], settings: Settings) -> None:
        super().__init__()
        sizes = [settings.verb_size, *[settings.descriptor_size] * (len(vocabularies) - 1)]
        tables = (nn.Embedding(words + 1, size, padding_idx=0) for words, size in zip(vocabularies, sizes, strict=True))
        self.tables = nn.ModuleList(tables)
        self.width = sum(sizes)

    def forward(self, words: Tensor, present: Tensor) -> Tensor:
        only_event = words[:, :, 0]
        embedded = [embed(only_event[..., place]) for place, embed in enumerate(self.tables)]
        return torch.cat(embedded, dim=-1)


class Stack(nn.Module):
    def __init__(self, width: int, layers: Sequence[Recurrent]) -> None:
        super().__init__()
        sizes = [width, *(layer.units for layer in layers)]
        self.layers = nn.ModuleList(map(RecurrentLayer, sizes, layers))
        self.width = sizes[-1]

    def forward(self, states: Tensor, real: Tensor) -> Tensor:
        for layer in self.layers:
            states = layer(states, real)
        return states


class RecurrentLayer(nn.Module):
    def __init__(self, width: int, layer: Recurrent) -> None:
        super().__init__()
        self.lstm = nn.LSTM(width, layer.units, batch_first=True)
        self.dropout = nn.Dropout(layer.dropout)
        self.l2 = layer.l2
        self.norm: nn.BatchNorm1d | None = None
        if normalisation := layer.normalisation:
            self.norm = nn.BatchNorm1d(layer.units, eps=normalisation.epsilon, momentum=1 - normalisation.momentum)

    def forward(self, inputs: Tensor, real: Tensor) -> Tensor:
        states = self.lstm(inputs)[0]
        # Padding stays out of the batch's statistics, which take at least two timesteps.
        if self.norm is not None and (not self.training or real.sum() > 1):
            states = states.masked_scatter(real[..., None], self.norm(states[real]))
        return self.dropout(states)


class DenseLayer(nn.Module):
    def __init__(self, width: int, layer: Dense) -> None:
        super().__init__()
        choices = {
            "relu": nn.ReLU(),
            "tanh": nn.Tanh(),
            "softmax": nn.Softmax(-1),
            "leaky_relu": nn.LeakyReLU(layer.slope),
        }
        self.linear = nn.Linear(width, layer.units)
        self.activation = choices[layer.activation]
        self.dropout = nn.Dropout(layer.dropout)
        self.l2 = layer.l2

    def forward(self, z: Tensor) -> Tensor:
        return self.dropout(self.activation(self.linear(z)))
