"""The seven models as choices of input streams, and the hyperparameters of the paper's Table 1 with their defaults."""

from dataclasses import dataclass, field, replace
from typing import Literal

from flowtwin.errors import InputError, listing

Activation = Literal["relu", "tanh", "softmax", "leaky_relu"]
Schedule = Literal["exponential", "inverse_time", "piecewise_constant", "polynomial"]
Method = Literal["adam", "sgd", "rmsprop"]
JOINT = "joint"


@dataclass(frozen=True)
class Variant:
    """Each stream has its own stack of LSTM layers. Several are joined by one more stack."""

    streams: tuple[str, ...]
    time_difference: bool = False
    multidimensional: bool = False

    @property
    def stacks(self) -> tuple[str, ...]:
        return (*self.streams, JOINT) if self.streams[1:] else self.streams


VARIANTS = {
    "b": Variant(("event",)),
    "d": Variant(("event", "duration")),
    "dc": Variant(("event", "duration", "correlation")),
    "t": Variant(("event", "duration", "correlation", "text")),
    "m-b": Variant(("event",), multidimensional=True),
    "f-b": Variant(("event",), time_difference=True),
    "f-d": Variant(("event", "duration"), time_difference=True),
}


def variant_named(name: str) -> Variant:
    if name not in VARIANTS:
        raise InputError(f'--model is "{name}". Choose from {listing(VARIANTS)}.')
    return VARIANTS[name]


@dataclass(frozen=True)
class Normalisation:
    """Batch normalisation. `momentum` is the weight of the past, as in the paper."""

    momentum: float
    epsilon: float


@dataclass(frozen=True)
class Recurrent:
    units: int = 32
    l2: float = 3e-4
    dropout: float = 0.2
    normalisation: Normalisation | None = None


# Their tf-idf scores are nearly unique to a case, so an ordinary layer learns the cases by heart.
_PSEUDO_EMBEDDING_LAYERS = dict.fromkeys(("duration", "correlation"), Recurrent(16, l2=1e-2, dropout=0.3))


@dataclass(frozen=True)
class Dense:
    units: int = 64
    l2: float = 3e-4
    dropout: float = 0.2
    activation: Activation = "relu"
    slope: float = 0.01


@dataclass(frozen=True)
class Optimiser:
    """`betas` are Adam's, `alpha` and `epsilon` RMSprop's, and `momentum` is that of SGD or RMSprop."""

    method: Method = "adam"
    learning_rate: float = 1e-2
    schedule: Schedule = "exponential"
    betas: tuple[float, float] = (0.9, 0.999)
    momentum: float = 0.0
    alpha: float = 0.9
    epsilon: float = 1e-8


@dataclass(frozen=True)
class Settings:
    """A stack that `stacks` does not name is one default layer. The two sizes are of the text stream's embeddings.

    `networks` are trained and averaged. Unless it is given, a smaller log gets more of them.
    """

    stacks: dict[str, tuple[Recurrent, ...]] = field(default_factory=dict)
    dense: tuple[Dense, ...] = (Dense(),)
    optimiser: Optimiser = Optimiser()
    verb_size: int = 10
    descriptor_size: int = 10
    batch_size: int = 64
    epochs: int = 300
    patience: int = 12
    networks: int | None = None

    def completed(self, variant: Variant) -> "Settings":
        """With every stack spelled out, so that a saved model does not depend on the defaults of a release."""
        defaults = {name: (_PSEUDO_EMBEDDING_LAYERS.get(name, Recurrent()),) for name in variant.stacks}
        return replace(self, stacks={name: self.stacks.get(name, layers) for name, layers in defaults.items()})
