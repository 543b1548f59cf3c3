"""The names of the scores, for modules that should not pay for importing their formulas."""

SCORE_COLUMNS = (
    "crps",
    "wis",
    "overprediction",
    "underprediction",
    "dispersion",
    "bias",
    "ae_median",
    "squared_error",
    "log_score",
    "brier",
    "coverage_50",
    "coverage_90",
    "coverage_95",
    "pit_low",
    "pit_high",
    "z",
)
