from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

from tumorlab.common import cores

# Decoding is partly Python, which more threads only queue for.
_MOST_THREADS = 8


def read_parallel[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item]
) -> Iterator[Result]:
    """`map` in threads, in order, running only a few items ahead so that memory stays bounded."""
    pending: deque[Future[Result]] = deque()
    threads = min(cores.count(), _MOST_THREADS)
    pool = ThreadPoolExecutor(threads)
    try:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > 2 * threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
