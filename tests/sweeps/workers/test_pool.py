import os
import threading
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


def test_a_result_that_cannot_travel_is_an_error_and_no_hang():
    with ProcessPool(1) as pool:
        assert isinstance(pool.submit(threading.Lock).exception(30), TypeError)
        source = "type('Bad', (), {'__reduce__': lambda self: (int, ('not a number',))})()"
        assert isinstance(pool.submit(eval, source).exception(30), ValueError)
        assert pool.submit(abs, -1).result(30) == 1


def test_no_thread_of_a_worker_reads_standard_input():
    """On Windows, that would deadlock the loading of NumPy."""
    with ProcessPool(1) as pool:
        assert pool.submit(os.read, 0, 1).result(30) == b""


def test_a_smaller_pool_runs_on_fewer_processes_and_grows_back():
    with ProcessPool(3) as pool:
        pool.resize(1)
        assert len({future.result() for future in [pool.submit(os.getpid) for _ in range(20)]}) == 1
        pool.resize(9)
        blocker = pool.submit(time.sleep, 600)
        assert pool.submit(abs, -1).result(60) == 1
        assert (pool.size, blocker.running()) == (3, True)
