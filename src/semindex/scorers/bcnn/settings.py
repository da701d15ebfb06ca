"""B-CNN's hyperparameters, and the variants that presets use."""

from typing import Literal

from msgspec import field
from msgspec.structs import replace

from semindex.scorers.base import ScorerSettings
from semindex.scorers.bcnn.architecture import Architecture
from semindex.scorers.dse.sources import DseSources


class BcnnSettings(ScorerSettings, frozen=True, tag="bcnn"):
    """The optimizer is AdamW."""

    architecture: Architecture = Architecture()
    sources: DseSources = DseSources()
    # Whether labels are clustered by the words of their documents, as well as of their names.
    use_label_documents: bool = field(default=False, name="label_documents")
    epoch_count: int = field(default=8, name="epochs")
    # A small corpus gets more epochs, to reach this number of steps.
    min_step_count: int = field(default=1500, name="fewest_steps")
    learning_rate: float = field(default=0.002, name="rate")
    weight_decay: float = field(default=0.02, name="decay")
    # The fraction of training over which dropout rises to its full rate. With a dropout of 0.5
    # from the first step, eight layers learn only the label frequencies.
    dropout_ramp_fraction: float = field(default=1.0, name="easing")
    max_candidates: int = field(default=64, name="fill_to")


_PAPER_SETTINGS = BcnnSettings()
_TUNED_SETTINGS = BcnnSettings(
    Architecture(
        dimension_count=128,
        merge_mode="sum",
        stage_count=1,
        pooling_k=1,
        dense_layer_count=1,
        layer_width=192,
        dropout=0.3,
        use_attention=True,
        use_shortcuts=True,
        word_dropout=0.3,
        max_term_count=20_000,
        entity_dropout=0.65,
        length_factor=2.0,
        labels_per_cluster=1,
    ),
    use_label_documents=True,
    epoch_count=5,
    min_step_count=600,
    learning_rate=0.004,
    weight_decay=0.2,
    dropout_ramp_fraction=0.05,
)


def _build_ablation(entities: Literal["auto", "none"], **architecture_changes: str) -> BcnnSettings:
    architecture = replace(_PAPER_SETTINGS.architecture, **architecture_changes)
    return replace(
        _PAPER_SETTINGS, architecture=architecture, sources=DseSources(entities=entities)
    )


NETWORKS = {
    "bcnn": _TUNED_SETTINGS,
    "bcnn-paper": _PAPER_SETTINGS,
    "hc": _build_ablation("none", boltzmann_type="none"),
    "cnn-dbn": _build_ablation("auto", boltzmann_type="dbn"),
    "dbc": _build_ablation("none", boltzmann_type="none", output_type="pairs"),
}
