"""Each benchmark's published files, official averages and submission format."""

from backglance.evals.datasets import (
    custom,
    egoschema,
    longvideobench,
    lvbench,
    ovo,
    streamingbench,
    videomme,
)

DATASETS = {
    "ovo": ovo.DATASET,
    "streamingbench": streamingbench.DATASET,
    "videomme": videomme.DATASET,
    "lvbench": lvbench.DATASET,
    "longvideobench": longvideobench.DATASET,
    "egoschema": egoschema.DATASET,
    "custom": custom.DATASET,
}
