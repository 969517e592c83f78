"""The settings of a selection."""

from dataclasses import dataclass

from gxeflow.config.ranking import CrossesConfig, ListConfig


@dataclass(frozen=True)
class SelectionConfig:
    """What `select_lines` computes."""

    ranking: ListConfig
    leading_trait: str  # orders the selection if there is no index
    traits: list[str]  # each gets a list; must include those of the index
    crosses: CrossesConfig | None = None
    with_combining_ability: bool = False  # has an effect only for hybrids
