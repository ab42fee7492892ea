"""The pool of a server's sandboxes, and its jobs."""

import asyncio

import pytest

from workings.errors import CapacityError
from workings.sessions import Job, Jobs, Pool, Session
from workings.store import open_store


async def test_at_the_limit_the_session_that_rested_longest_gives_way_and_a_busy_one_never():
    pool, store = Pool(Jobs(), {}, lambda owner: 2), open_store()
    first, second = [await pool.open(Session, store, {}) for _ in range(2)]
    with pytest.raises(CapacityError):
        await pool.open(Session, store, {})
    await pool.open(Session, open_store(owner="other"), {})
    second.rest(60)
    first.rest(60)
    await pool.open(Session, store, {})
    assert (first.has_ended, second.has_ended, pool.find(Session, second.name)) == (False, True, None)
    await pool.close()
    assert len(pool) == 0


async def test_a_session_ends_on_time_with_its_work_unless_it_is_woken():
    pool = Pool(Jobs(), {}, lambda owner: 2)
    left, woken = [await pool.open(Session, open_store(), {}) for _ in range(2)]
    work = left.spawn(asyncio.sleep(60))
    woken.rest(0)
    left.rest(0)
    woken.wake()
    await asyncio.wait([work])
    assert work.cancelled() and left.has_ended and (await woken.box.run("1")).ok
    await pool.close()


async def test_a_job_is_cancelled_once_so_that_it_can_store_its_end():
    class Storing(Job):
        stored = False

        async def run(self):
            try:
                await asyncio.sleep(60)
            finally:
                await asyncio.sleep(0.01)
                self.stored = True

    jobs = Jobs()
    job = jobs.start(Storing(), "name")
    await asyncio.sleep(0)
    assert jobs.running(Storing, "name") is job
    first = asyncio.create_task(job.cancel())
    await asyncio.sleep(0.001)
    await asyncio.gather(first, job.cancel())
    assert job.stored and jobs.running(Storing, "name") is None
