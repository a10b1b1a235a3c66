"""Lets reading and writing go on while the model works, with a few items in hand at most."""

import contextlib
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")


def ahead(items: Iterator[T], count: int) -> Iterator[T]:
    """The same items, of which another thread makes up to `count` in advance. None ends them."""
    pool = ThreadPoolExecutor(1)
    try:
        pending = deque(pool.submit(next, items, None) for _ in range(count))
        while (item := pending.popleft().result()) is not None:
            pending.append(pool.submit(next, items, None))
            yield item
    finally:
        pool.shutdown(cancel_futures=True)


@contextlib.contextmanager
def behind(consume: Callable[[T], None], count: int) -> Iterator[Callable[[T], None]]:
    """`consume` in another thread, up to `count` items late. All are done before the block ends."""
    pending: deque[Future[None]] = deque()

    def put(item: T) -> None:
        pending.append(pool.submit(consume, item))
        if len(pending) > count:
            pending.popleft().result()

    with ThreadPoolExecutor(1) as pool:
        yield put
    for future in pending:
        future.result()
