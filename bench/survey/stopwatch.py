"""As stopwatch.h."""

import resource
import time

Duration = tuple[float, float]


def now() -> Duration:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return 1e3 * time.perf_counter(), 1e3 * (time.process_time() + children.ru_utime + children.ru_stime)


def since(start: Duration, total: Duration = (0.0, 0.0)) -> Duration:
    end = now()
    return total[0] + end[0] - start[0], total[1] + end[1] - start[1]
