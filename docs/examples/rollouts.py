#!/usr/bin/env python3
"""Runs many attempts at a task from one checkpoint, and keeps the best: rollouts.py [COUNT]

The task is to order some cities into a short tour. A random order stands in for an agent's work.
"""

import asyncio
import sys

from berth import AsyncSandbox

AT_ONCE = 4
SETUP = "awk 'BEGIN { for (i = 0; i < 12; i++) print 100 * rand(), 100 * rand() }' > cities"
ATTEMPT = "shuf cities > tour"
SCORE = "awk 'NR > 1 {d += sqrt(($1 - x)^2 + ($2 - y)^2)} {x = $1; y = $2} END {print d}' tour"


async def main(count: int) -> None:
    async with await AsyncSandbox.create() as box:
        await box.run(SETUP, check=True)
        start = await box.checkpoint()
        limit = asyncio.Semaphore(AT_ONCE)
        forks: list[AsyncSandbox] = []
        lengths: dict[AsyncSandbox, float] = {}

        async def rollout() -> None:
            async with limit:
                [fork] = await box.fork(snapshot=start)
                forks.append(fork)
                await fork.run(ATTEMPT, check=True)
                lengths[fork] = float((await fork.run(SCORE, check=True)).stdout)
                print(f"a tour of {lengths[fork]}")
                # Only the best so far stays.
                if len(lengths) > 1:
                    worse = max(lengths, key=lengths.__getitem__)
                    del lengths[worse]
                    await worse.delete()

        try:
            async with asyncio.TaskGroup() as group:
                for _ in range(count):
                    group.create_task(rollout())
        except BaseException:
            await asyncio.gather(*(fork.delete() for fork in forks))
            raise

    [(best, length)] = lengths.items()
    print(f"the best is {length}; it is kept in {best.id}")


asyncio.run(main(int(sys.argv[1]) if len(sys.argv) > 1 else 50))
