import os
import time

import pytest

from sweeps.workers.pool import ProcessPool, WorkerDiedError


def test_errors_come_back_and_prints_do_no_harm():
    with ProcessPool(1) as pool:
        with pytest.raises(ZeroDivisionError):
            pool.submit(divmod, 1, 0).result()
        assert pool.submit(print, "noise", flush=True).result() is None
        assert pool.submit(os.getenv, "OPENBLAS_NUM_THREADS").result() == "1"


def test_a_dead_worker_fails_its_own_task_and_is_replaced():
    with ProcessPool(1) as pool:
        before, death, after = pool.submit(os.getpid), pool.submit(os._exit, 1), pool.submit(os.getpid)
        assert isinstance(death.exception(), WorkerDiedError)
        assert before.result() != after.result()


def test_the_lowest_rank_goes_first():
    with ProcessPool(1) as pool:
        pool.submit_at(0, time.sleep, 0.3)
        futures = {rank: pool.submit_at(rank, time.perf_counter_ns) for rank in (3, 1, 2)}
        assert sorted(futures, key=lambda rank: futures[rank].result()) == [1, 2, 3]
