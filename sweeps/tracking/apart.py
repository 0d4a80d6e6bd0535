"""A sink in a process of its own, where it can neither hold up the study nor change the caller's MLflow."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from sweeps.tracking.values import Experiment, Held, Run, Sink, Tags, TrackingError
from sweeps.workers.pool import ProcessPool

T = TypeVar("T")


class SinkProcess:
    def __init__(self, sink: Sink) -> None:
        self._sink, self._pool = sink, ProcessPool(1, preload=type(sink).__module__)
        self._pool.submit(_plainly, sink.warm_up)

    def warm_up(self) -> None:
        self._call(self._sink.warm_up)

    def survey(self, experiment: Experiment) -> tuple[str, dict[str, Held]]:
        return self._call(self._sink.survey, experiment)

    def write(self, experiment_id: str, runs: Sequence[Run]) -> list[str]:
        return self._call(self._sink.write, experiment_id, runs)

    def retag(self, runs: dict[str, Tags]) -> None:
        self._call(self._sink.retag, runs)

    def annotate(self, experiment_id: str, tags: Tags) -> None:
        self._call(self._sink.annotate, experiment_id, tags)

    def close(self) -> None:
        self._pool.shutdown()

    def _call(self, method: Callable[..., T], *args: Any) -> T:
        return self._pool.submit(_plainly, method, *args).result()


def _plainly(method: Callable[..., T], *args: Any) -> T:
    """An exception of MLflow's own class would make the coordinator import MLflow to receive it."""
    try:
        return method(*args)
    except TrackingError:
        raise
    except Exception as error:
        raise TrackingError(str(error) or type(error).__name__) from None
