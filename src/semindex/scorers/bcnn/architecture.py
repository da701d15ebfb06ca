"""The architecture of a B-CNN."""

from typing import Literal

import msgspec
from msgspec import field


class Architecture(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The defaults are the paper's, which does not give the widths, the window size or k."""

    dimension_count: int = field(default=50, name="dimensions")  # of a word vector
    # How a word is combined with its three extension words. "bag" is BOW+, reshaped into rows for
    # the convolutions.
    merge_mode: Literal["concatenate", "sum", "bag"] = field(default="concatenate", name="merge")
    # A stage is a convolution and a pooling. The last stage uses k-max pooling.
    stage_count: int = field(default=5, name="stages")
    window_size: int = field(default=3, name="window")
    pooling_k: int = field(default=3, name="k")
    dense_layer_count: int = field(default=3, name="dense")
    layer_width: int = field(default=128, name="width")
    activation: Literal["relu", "sigmoid"] = "relu"
    dropout: float = 0.5
    boltzmann_type: Literal["dbm", "dbn", "none"] = field(default="dbm", name="boltzmann")
    # "pairs" has a positive and a negative output node for each label.
    output_type: Literal["clusters", "flat", "pairs"] = field(default="clusters", name="output")
    max_cluster_count: int = field(default=64, name="clusters")

    # Extensions to the paper. With attention, each cluster attends to the words. With shortcuts,
    # the visible layer and the matched concepts bypass the Boltzmann machine.
    use_attention: bool = field(default=False, name="attention")
    use_shortcuts: bool = field(default=False, name="shortcuts")
    word_dropout: float = 0.0
    # The number of most frequent terms that are added to the entity vector.
    max_term_count: int = field(default=0, name="terms")
    entity_dropout: float = 0.0
    # The sequence length L, as a multiple of the mean document length. At 1, half of all documents
    # lose their rarer words. Above 1, padding is masked and costs no time, which requires a
    # `stage_count` and a `pooling_k` of 1.
    length_factor: float = field(default=1.0, name="stretch")
    labels_per_cluster: int | None = None  # None selects the square root of the label count

    @property
    def masks_padding(self) -> bool:
        """Whether padding has no effect on the output, and can be trimmed."""
        return self.length_factor > 1

    @property
    def has_boltzmann_machine(self) -> bool:
        """Whether a DBM or a DBN precedes the output layers."""
        return self.boltzmann_type != "none"
