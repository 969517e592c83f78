"""The hyperparameter grid, and the network that each of its points describes."""

from dataclasses import dataclass, replace
from itertools import product

from gxeflow.errors import GxeflowError
from gxeflow.models.interface import DetailsRow
from gxeflow.models.neural.batches import Examples
from gxeflow.models.neural.convolution import compute_receptive_field
from gxeflow.models.neural.networks import Network
from gxeflow.models.neural.settings import NetworkSettings


@dataclass(frozen=True)
class GridPoint:
    layers: int
    units: int
    batch: int
    dropout: float
    rate: float
    filters: int = 0  # 0 for a dense network
    kernel_width: int = 3
    pool: int = 2

    @property
    def architecture(self) -> GridPoint:
        """This point without the hyperparameters that do not affect array shapes."""
        return replace(self, dropout=0, rate=0)

    @property
    def columns(self) -> DetailsRow:
        """The hyperparameters, as columns of the search table."""
        convolution = {
            "filters": self.filters,
            "kernel_width": self.kernel_width,
            "pool": self.pool,
        }
        return {
            "layers": self.layers,
            "units": self.units,
            **(convolution if self.filters else {}),
            "batch": self.batch,
            "dropout": self.dropout,
            "rate": self.rate,
        }


def list_grid_points(settings: NetworkSettings) -> list[GridPoint]:
    """Return the Cartesian product of the grid's axes in `settings`, grouped by architecture."""
    convolutions: list[tuple[int, ...]] = list(
        product(sorted(settings.filters), sorted(settings.kernel_width), sorted(settings.pool))
    )
    return [
        GridPoint(layers, units, batch, dropout, rate, *convolution)
        for layers, units in product(sorted(settings.layers), sorted(settings.units))
        for convolution in convolutions or [()]
        for batch in sorted(settings.batch)
        for dropout, rate in product(sorted(settings.dropout), sorted(settings.rate))
    ]


def build_network(point: GridPoint, examples: Examples, has_interaction: bool) -> Network:
    """Return the network of `point`. Raises if its receptive field is longer than its input."""
    network = Network(
        len(examples.targets),
        examples.features.shape[1],
        has_interaction,
        point.layers,
        point.units,
        point.filters,
        point.kernel_width,
        point.pool,
    )
    if network.filters and network.input_count < compute_receptive_field(network)[1]:
        raise GxeflowError(
            f"`cnn` needs at least {compute_receptive_field(network)[1]} inputs, but this trial "
            f"gives it {network.input_count}. Lower `kernel_width` or `pool`, "
            "or set `inputs: markers`."
        )
    return network
