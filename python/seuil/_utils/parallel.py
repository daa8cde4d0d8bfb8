"""Running independent Python tasks on several threads. The kernels release the GIL."""

from collections.abc import Callable, Collection
from contextvars import copy_context

from seuil._core import count_threads, limit_this_thread

#: For tasks of fewer rows, the threads spend more time waiting for the GIL than they save.
_MIN_TASK_ROWS = 1 << 13


def map_on_threads[T, R](
    function: Callable[[T], R], items: Collection[T], row_count: int
) -> list[R]:
    """Returns the results in order, or raises the first error. Each task has about `row_count`
    rows."""
    thread_count = count_threads()
    # With fewer tasks than threads, the kernels make better use of them.
    if row_count < _MIN_TASK_ROWS or not 1 < thread_count <= len(items):
        return [function(item) for item in items]
    from concurrent.futures import ThreadPoolExecutor

    context = copy_context()
    with ThreadPoolExecutor(thread_count, initializer=limit_this_thread) as executor:
        return list(executor.map(lambda item: context.copy().run(function, item), items))
