"""Runs each case in a child process, under caps on memory and processor time."""

import gc
import math
import multiprocessing
import resource
import sys
from collections.abc import Callable
from typing import NamedTuple

MOST_BYTES = 4 * 10**9
MOST_SECONDS = 60
PEER_PATIENCE = 2  # a peer is stopped once it has taken this many times as long, and at least a second
NOTICED = 0.05  # seconds; a shorter time is mostly fixed costs and noise, and is not judged
TOLERATED = 2  # the factor by which a step may outgrow the job, as it does when the data leave a cache

HEADER = (
    "| Feature | Worst case | Seconds | Peak, MB | Growth | The job's | Peer | Peer's seconds |\n"
    "|---|---|--:|--:|--:|--:|---|--:|"
)


class Work(NamedTuple):
    """Our call, and the same job for a peer if there is one."""

    ours: Callable
    peer_name: str = ""
    peer: Callable | None = None


class Feature(NamedTuple):
    """`prepare` makes the `Work`, and its defaults are the sizes that a sweep holds fixed.

    Each dimension is an argument of it, with the sizes to try and the power of the size that the job's time follows.
    """

    prepare: Callable[..., Work]
    dimensions: dict[str, tuple[list[int], float]]


class Timing(NamedTuple):
    """The peak is what the child came to hold, data included. A peer that was stopped has infinite seconds."""

    seconds: float = math.inf
    megabytes: float = math.nan
    failure: str = ""
    peer_name: str = ""
    peer_seconds: float = math.inf


class Row(NamedTuple):
    """`growth` is the factor on the time since the last size, and `needed` is the factor on the job."""

    feature: str
    case: str
    timing: Timing
    growth: float
    needed: float

    @property
    def badness(self):
        """Above 1 where it failed, outgrew the job or was behind its peer."""
        if self.timing.failure:
            return math.inf
        if self.timing.seconds < NOTICED:
            return 0.0
        return max(self.growth / self.needed / TOLERATED, self.timing.seconds / self.timing.peer_seconds)

    def __str__(self):
        seconds, megabytes, failure, peer_name, peer_seconds = self.timing
        case = f"**{self.case}**" if self.badness > 1 else self.case
        ours = [failure, ""] if failure else [f"{seconds:.3g}", f"{megabytes:,.0f}"]
        growth = [f"{self.growth:.1f}", f"{self.needed:.3g}"] if self.growth and not failure else ["", ""]
        peer = f"{peer_seconds:.3g}" if peer_seconds < math.inf else f"over {patience(seconds):.2g}" * bool(peer_name)
        return f"| {' | '.join([self.feature, case, *ours, *growth, peer_name, peer])} |"


def sweep(name, feature):
    """A row for each size of each dimension, up to the first that fails."""
    for dimension, (sizes, power) in feature.dimensions.items():
        last_size, last_seconds = sizes[0], math.inf
        for size in sizes:
            timing = measure(feature.prepare, {dimension: size})
            case = f"{size:,} {dimension.replace('_', ' ')}"
            yield Row(name, case, timing, timing.seconds / last_seconds, (size / last_size) ** power)
            if timing.failure:
                break
            last_size, last_seconds = size, timing.seconds


def measure(prepare, sizes):
    """The last timing that the child sent, before it finished or met a cap."""
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    child = context.Process(target=run, args=(prepare, sizes, sender))
    child.start()
    sender.close()
    timing = Timing(failure="stopped at a cap")
    try:
        while True:
            timing = receiver.recv()
    except EOFError:
        child.join()
    return timing


def run(prepare, sizes, sender):
    """The child's part."""
    gc.freeze()  # or the collector would copy every page that the child shares with its parent
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_DATA, (MOST_BYTES, MOST_BYTES))
    at_start = peak_megabytes()
    try:
        allow(MOST_SECONDS)
        work = prepare(**sizes)
        timing = Timing(seconds(work.ours, MOST_SECONDS), peak_megabytes() - at_start, peer_name=work.peer_name)
    except Exception as error:
        print(repr(error)[:300], file=sys.stderr)
        sender.send(Timing(failure="out of memory" if isinstance(error, MemoryError) else type(error).__name__))
        return
    sender.send(timing)
    if work.peer is not None:
        sender.send(timing._replace(peer_seconds=seconds(work.peer, patience(timing.seconds))))


def patience(our_seconds):
    return max(1.0, PEER_PATIENCE * our_seconds)


def seconds(function, most):
    """Processor time. A quick call is made twice, since the first may load modules and claim fresh memory."""
    times = []
    while len(times) < 2 and sum(times) < 2:
        allow(most)
        start = processor_time()
        function()
        times.append(processor_time() - start)
    return min(times)


def allow(more_seconds):
    """Have the system end this process after so much more processor time."""
    _, hard = resource.getrlimit(resource.RLIMIT_CPU)
    resource.setrlimit(resource.RLIMIT_CPU, (math.ceil(processor_time() + more_seconds), hard))


def processor_time():
    """Under a cap, Linux advances time.process_time only every few milliseconds."""
    usage = resource.getrusage(resource.RUSAGE_SELF)
    return usage.ru_utime + usage.ru_stime


def peak_megabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6
