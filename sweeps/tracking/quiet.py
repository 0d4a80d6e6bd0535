"""MLflow's settings, for the processes that are ours alone: a caller's environment is never touched."""

import gc
import logging
import os
import warnings


def silence_mlflow() -> None:
    """No telemetry, hints or log lines. It must come before the import."""
    os.environ.update(
        MLFLOW_DISABLE_TELEMETRY="true",
        MLFLOW_DISABLE_AGENT_HINT="true",
        MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT="true",
        MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR="false",
    )
    gc.set_threshold(100_000)  # the import makes many objects and little garbage
    logging.disable()
    warnings.simplefilter("ignore")
