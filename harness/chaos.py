"""Faults, one after another, under a simulated city's traffic; then the promises are checked."""

import random
import shutil
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import islice, takewhile

from confluent_kafka.cimpl import NewPartitions, NewTopic

from harness.clocks import HostClock
from harness.rig import Rig, Worker, paused, wait_for
from harness.territory import busy_policy
from hexhail.simulator.habits import Habits
from hexhail.simulator.live import run_city
from hexhail.simulator.scenarios import made_up_city
from hexhail.simulator.tally import Tally
from hexhail.tools.audit.reader import audit, verdict_lines
from hexhail.tools.policy import publish
from hexhail.tools.repair import repair
from processors.schema.topics import DISPATCH_COMMANDS, DRIVER_HOLDS, RIDE_STATE
from topology.graph import INPUTS, STAGES
from topology.kafka.topics import delete_topics, partitions_of, topic_configs
from topology.settings.boundaries import read_plan
from topology.settings.loading import load_settings

Fault = tuple[str, Callable[[], None]]
_HARD_STATE = (DRIVER_HOLDS, RIDE_STATE, DISPATCH_COMMANDS)
_OF_A_FIRMS_DAY = ("stop_reached", "rerouted", "reserved", "hail")
_CLOCK_STEPS_S = (60, 600, 8 * 3600)
_MATCHES_BETWEEN_FAULTS = 20
_ALERT_LAG_RECORDS = 5000
_ALERT_COMMAND_WAIT_S = 10
_UNNOTICED_S = 30
"""If nothing is matched for this long, a probe must fail or an alert's condition must hold."""


class Chaos:
    """Two processes of each stage. With fine regions the city lies on every partition."""

    def __init__(self, rig: Rig, seed: int, say: Callable[[str], None]) -> None:
        self._rig = rig
        self._seed = seed
        self._random = random.Random(seed)
        self._say = say
        self._tally = Tally()
        self._calm = threading.Event()
        self.done: Counter[str] = Counter()
        to_a_stage: dict[str, Callable[[str], None]] = {
            "kill -9": self._kill,
            "pause": self._pause,
            "scale up and down": self._scale,
            "delete state": partial(self._kill, wipe=True),
            "clock ahead": partial(self._step_clock, sign=1),
            "clock back": partial(self._step_clock, sign=-1),
        }
        self.kinds: dict[str, Callable[[], None]] = {
            f"{name}: {stage}": partial(fault, stage)
            for name, fault in to_a_stage.items()
            for stage in STAGES
            if (name, stage) != ("delete state", "gate")
        }
        self.kinds["restart: broker"] = self._restart_broker
        self.kinds["damage state: dispatcher"] = self._damage_state
        self.kinds["add partitions: inputs"] = self._add_partitions
        self.kinds["change the policy"] = self._publish_policy
        self.kinds["lose a topic"] = self._lose_a_topic
        self.kinds["make a topic anew"] = self._make_a_topic_anew
        if rig.network:
            self.kinds |= {"cut: network": self._cut, "latency: network": self._slow_down}
        self._unnoticed: list[str] = []

    def faults(self) -> Iterator[Fault]:
        """Every kind once, in a seeded order, and then again."""
        while True:
            yield from self._random.sample(list(self.kinds.items()), len(self.kinds))

    def lose_a_broker(self) -> Fault:
        return "loss: one of three brokers", lambda: self._random.choice(self._rig.brokers).stop(patience_s=0)

    def run(self, faults: list[Fault]) -> list[str]:
        """Returns what went wrong."""
        rig = self._rig
        self._publish_policy()
        rig.start(*STAGES, *STAGES)
        city = made_up_city(150, 25, seconds=1e6, speed=300, seed=self._seed)
        trips = takewhile(lambda _: not self._calm.is_set(), city.trips)
        habits = Habits(decline=0.1, ignore=0.01, cancel=0.03, go_silent=0.005, real_phone=0.2)
        habits = habits._replace(book_ahead=0.1, need_van=0.1, no_show=0.05)
        habits = habits._replace(add_stop=0.1, reroute=0.1, hail=0.05, reserve=0.5, share=0.3)
        scenario = city._replace(trips=trips, habits=habits)
        # The faults stay in this thread, since a child process ends with the thread that started it.
        with ThreadPoolExecutor(1) as pool:
            traffic = pool.submit(run_city, rig.settings, scenario, lambda now: setattr(self, "_tally", now))
            traffic.add_done_callback(lambda _: self._calm.set())
            self._inflict(faults)
        tally = traffic.result()

        verdict = audit(rig.settings, clock_skew_ms=0)
        for line in [*tally.lines(), *verdict_lines(verdict)]:
            self._say(line)
        ended = sum(verdict.rides[status] for status in ("completed", "cancelled", "unmatched"))
        wait_for(lambda: not rig.held_drivers(), "every driver to be freed", 30)
        is_silent = rig.settings.mode == "offer" and not verdict.events["broadcast"]
        return [
            *(["no ride was broadcast"] if is_silent else []),
            *(breach.detail for breach in verdict.breaches),
            *([f"{tally.requests} requests, but {ended} rides ended"] if ended != tally.requests else []),
            *([] if verdict.queue_turns else ["no ride came to the airport's queue"]),
            *([] if verdict.chained else ["no ride was chained"]),
            *([] if verdict.joined else ["no ride joined another in its car"]),
            *(f"no ride had the event {kind}" for kind in _OF_A_FIRMS_DAY if not verdict.events[kind]),
            *self._crashes(),
            *self._unnoticed,
        ]

    def _publish_policy(self) -> None:
        """Publishes a new policy. It is the stages' only source of cities and zones."""
        rig = self._rig
        own = load_settings(**busy_policy(rig.folder, self._random.randrange(100, 900)))
        publish(rig.settings.model_copy(update={"zones": own.zones}), read_plan(own))

    def _crashes(self) -> list[str]:
        ended = (worker for worker in self._rig.workers if worker.process.poll() is not None)
        return [f"a {worker.stage} crashed:\n{''.join(worker.log)}" for worker in ended]

    def _inflict(self, faults: list[Fault]) -> None:
        try:
            for name, fault in faults:
                self._await_matches()
                if self._crashes():
                    return
                began = time.monotonic()
                fault()
                self.done[name] += 1
                self._say(f"{self.done.total():>3}. {name} ({time.monotonic() - began:.1f} s)")
            self._await_matches()
            # A trip lasts a second or two, so while the stages lag, each ends before its new route is taken.
            wait_for(lambda: self._tally.rerouted or self._calm.is_set(), "a ride to be rerouted")
        finally:
            self._calm.set()

    def _await_matches(self) -> None:
        wanted = len(self._tally.latency_ms) + _MATCHES_BETWEEN_FAULTS
        overdue_at, noticed = time.monotonic() + _UNNOTICED_S, False

        def has_resumed() -> bool:
            nonlocal noticed
            noticed = noticed or (time.monotonic() > overdue_at - _UNNOTICED_S / 2 and self._is_alarming())
            return len(self._tally.latency_ms) >= wanted or self._calm.is_set()

        wait_for(has_resumed, "matching to resume", every_s=0.1)
        if time.monotonic() > overdue_at and not noticed:
            self._unnoticed.append(
                f"matching stood still after fault {self.done.total()}, and nothing said so"
            )

    def _is_alarming(self) -> bool:
        workers = self._rig.workers
        try:
            return any(
                not each.metric("ready")
                or each.metric("lag_records") > _ALERT_LAG_RECORDS
                or each.metric("command_wait_seconds") > _ALERT_COMMAND_WAIT_S
                for each in workers
            )
        except OSError:
            return True

    def _victim(self, stage: str) -> tuple[Worker, Callable[[], None]]:
        """Picks a process to harm. Also returns a function that waits until its peer has taken over."""
        victim, peer = self._random.sample(self._rig.of(stage), 2)
        before = peer.said("rebalanced")
        return victim, lambda: wait_for(lambda: peer.said("rebalanced") > before, f"the other {stage}")

    def _kill(self, stage: str, wipe: bool = False) -> None:
        victim, await_takeover = self._victim(stage)
        self._rig.stop(victim, kill=True)
        if wipe:
            shutil.rmtree(victim.settings.state_dir)
        if self._random.random() < 0.5:
            await_takeover()
        self._rig.launch(stage, victim.settings.state_dir).await_ready()

    def _pause(self, stage: str) -> None:
        victim, await_takeover = self._victim(stage)
        with paused([victim.process.pid]):
            overdue_at = time.monotonic() + self._rig.settings.session_timeout_s
            wait_for(lambda: time.monotonic() > overdue_at, "its session to run out")
            await_takeover()
            self._await_matches()
            before = victim.said("rebalanced")
        wait_for(lambda: victim.said("rebalanced") > before, f"the paused {stage} to join again")

    def _scale(self, stage: str) -> None:
        self._rig.start(stage)
        self._await_matches()
        self._rig.stop(self._random.choice(self._rig.of(stage)))

    def _damage_state(self) -> None:
        victim, _ = self._victim("dispatcher")
        self._rig.stop(victim)
        files = sorted(
            file
            for file in victim.settings.state_dir.rglob("*")
            if file.suffix == ".sst" or file.name == "CURRENT"
        )
        file = self._random.choice(files)
        file.write_bytes(self._random.randbytes(file.stat().st_size))
        self._rig.launch("dispatcher", victim.settings.state_dir).await_ready()

    def _add_partitions(self) -> None:
        rig = self._rig
        topic = rig.settings.topic(self._random.choice(INPUTS))
        count = len(partitions_of(rig.admin, [topic])) + 1
        rig.admin.create_partitions([NewPartitions(topic, count)])[topic].result()

    def _lose_a_topic(self) -> None:
        """Deletes a topic while the stages are stopped. They must refuse to start until the repair."""
        rig = self._rig
        topic = rig.settings.topic(self._random.choice(_HARD_STATE))
        stopped = [*rig.workers]
        for worker in stopped:
            rig.stop(worker)
        delete_topics(rig.admin, [topic])
        self._repair(topic, stopped)

    def _make_a_topic_anew(self) -> None:
        """Replaces a topic under running stages. They must end, and refuse to start until the repair."""
        rig, name = self._rig, self._random.choice(_HARD_STATE)
        topic, ended = rig.settings.topic(name), [*rig.workers]
        delete_topics(rig.admin, [topic])
        anew = NewTopic(topic, rig.settings.partitions, config=topic_configs(rig.settings)[name])
        rig.admin.create_topics([anew])[topic].result()
        for worker in ended:
            self._await_refusal(worker, topic)
        self._repair(topic, ended)

    def _await_refusal(self, worker: Worker, topic: str) -> None:
        wait_for(lambda: worker.said(f"{topic} lost"), f"the {worker.stage}'s refusal")
        self._rig.stop(worker, kill=True)

    def _repair(self, topic: str, stopped: list[Worker]) -> None:
        rig = self._rig
        self._await_refusal(rig.launch("dispatcher"), topic)
        repair(rig.settings)
        for worker in [rig.launch(each.stage, each.settings.state_dir) for each in stopped]:
            worker.await_ready()

    def _step_clock(self, stage: str, sign: int) -> None:
        """One process moves to a host whose clock jumps, stays wrong for some matches, and is put right."""
        rig, (victim, _) = self._rig, self._victim(stage)
        host = HostClock(rig.folder / f"host-{self.done.total()}")
        rig.stop(victim)
        worker = rig.launch(stage, victim.settings.state_dir, host.python).await_ready()
        host.set(sign * self._random.choice(_CLOCK_STEPS_S))
        wait_for(lambda: worker.said("clock has jumped"), f"the {stage} to notice its clock")
        for _ in range(3):
            self._await_matches()
        host.set(0)

    def _cut(self) -> None:
        assert self._rig.network
        self._rig.network.is_cut = True
        try:
            wait_for(
                lambda: not any(each.metric("ready") for each in self._rig.workers),
                "all probes to fail",
                30,
                0.2,
            )
        finally:
            self._rig.network.is_cut = False
        self._await_ready()

    def _slow_down(self) -> None:
        assert self._rig.network
        self._rig.network.round_trip_s = self._random.choice([0.05, 0.2])
        for _ in range(3):
            self._await_matches()
        self._rig.network.round_trip_s = 0

    def _await_ready(self) -> None:
        wait_for(
            lambda: all(each.metric("ready") for each in self._rig.workers), "all probes to pass", every_s=0.2
        )

    def _restart_broker(self) -> None:
        broker = self._random.choice(self._rig.brokers)
        broker.stop(patience_s=self._random.choice([0, 30]))
        broker.launch()
        broker.await_listening()


def run_chaos(rig: Rig, faults: int, seed: int, say: Callable[[str], None]) -> list[str]:
    """With three brokers, the last fault is the loss of one."""
    chaos = Chaos(rig, seed, say)
    last = [chaos.lose_a_broker()] if len(rig.brokers) == 3 else []
    return chaos.run([*islice(chaos.faults(), faults - len(last)), *last])
