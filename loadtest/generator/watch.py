"""Records how busy the machine was, and what each watched process used."""

import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Self

import gevent
import psutil

from loadtest.plan import Usage


class Watch:
    usage: Usage
    """Set when the block ends."""

    def __init__(self, pids: Mapping[str, int]) -> None:
        """A process counts once, so a parent must come after those of its children with names."""
        self._families = {"Locust": [psutil.Process()]}
        for name, pid in pids.items():
            parent, taken = psutil.Process(pid), [p for f in self._families.values() for p in f]
            family = [parent, *parent.children(recursive=True)]
            self._families[name] = [process for process in family if process not in taken]
        self._memory_mb: dict[str, list[float]] = {name: [] for name in self._families}

    def __enter__(self) -> Self:
        psutil.cpu_percent()  # The next call reports on the time since this one.
        self._began_at_s, self._cpu_before_s = time.monotonic(), self._cpu_s()
        self._sampling = gevent.spawn(self._sample_memory)
        return self

    def __exit__(self, *_: object) -> None:
        self._sampling.kill()
        took_s = time.monotonic() - self._began_at_s
        self.usage = Usage(
            machine_busy=psutil.cpu_percent() / 100,
            cores={name: used_s / took_s for name, used_s in self.used_s().items()},
            memory_mb=self._memory_mb,
        )

    def used_s(self) -> dict[str, float]:
        """The CPU time since the block began."""
        return {name: s - self._cpu_before_s[name] for name, s in self._cpu_s().items()}

    def _cpu_s(self) -> dict[str, float]:
        used_s = dict.fromkeys(self._families, 0.0)
        for name, family in self._families.items():
            for process in family:
                with suppress(psutil.NoSuchProcess):
                    used_s[name] += sum(process.cpu_times()[:4])
        return used_s

    def _sample_memory(self) -> None:
        while True:
            for name, (parent, *_) in self._families.items():
                self._memory_mb[name].append(parent.memory_info().rss / 1e6)
            gevent.sleep(1)
