"""The commented study file that `sweeps init` writes."""

import tomli_w

from sweeps.spec.data import DataSpec

TEMPLATE = """\
# Run this study with `sweeps run FILE`. Running it again resumes it.

[data]
# Files are relative to this one.
{data}\
# ignore = ["customer_id"]           # columns to leave out
# kinds = {{ postcode = "category" }}  # overrule how a column is read
# group = "patient"                  # keep each group on one side of every split
# order_by = "date"                  # validate forward in time

[validation]
# folds = 5
test_fraction = 0.2                  # sealed until the run ends
# metric = "{metric}"
# target_error = 0.1                 # the error that you know to be achievable

[search]
trials = 30                          # or: time = "60s"
preset = "tuned"                     # "plain" is the textbook network
sampler = "tpe"                      # or "random", or "grid"

[space]
# A range, a list of choices, or one fixed value. The preset fills in the rest.
# learning_rate = {{ low = 1e-3, high = 1e-1, log = true }}
# lambda = {{ low = 1e-2, high = 2, log = true }}
# width = {{ low = 32, high = 256, log = true }}
# depth = {{ low = 1, high = 4 }}
# activation = ["relu", "gelu"]
# dropout = {{ low = 0, high = 0.5 }}
"""


def commented_study_file(data: DataSpec) -> str:
    written = data.model_dump(exclude_defaults=True)
    metric = "rmse" if data.task == "regression" else "log_loss"
    return TEMPLATE.format(data=tomli_w.dumps(written), metric=metric)
