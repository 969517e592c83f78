"""A trained network, and its keys in model files."""

from dataclasses import astuple, dataclass

from gxeflow.models.neural.inputs import FeatureBasis
from gxeflow.models.neural.networks import LayerWeights, Network
from gxeflow.storage.codec import Codec, Converted, Prefixed
from gxeflow.trial import Array


@dataclass(frozen=True, eq=False)
class NetworkState:
    network: Network
    weights: LayerWeights
    slot_count: int  # per environment in a batch
    feature_basis: FeatureBasis
    means: Array  # (m,), of the environments
    standard_deviations: Array  # (m,), which scale the network's outputs to trait units


STATE_CODEC = Codec(
    NetworkState,
    network=Converted("network", lambda array: Network(*array.tolist()), astuple),
    weights=Prefixed("weights/"),
    slot_count=Converted("slots", int),
    feature_basis=Codec(
        FeatureBasis,
        input_type=Converted("inputs", str),
        root_mapping="mapping",
        line_order="order",
    ),
    means="means",
    standard_deviations="scales",
)
