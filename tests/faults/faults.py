"""The faults. Each leaves every process running again, and returns what was seen to happen."""

import random
import signal
import time
from collections import Counter

from confluent_kafka import ConsumerGroupState

from tests.faults.cluster import PARTITIONS, RESTORED, running

REBALANCING = ConsumerGroupState.PREPARING_REBALANCING, ConsumerGroupState.COMPLETING_REBALANCING
SHARP = 0.001


def kill_while_training(cluster, victim, dice):
    before = victim.metric("foretree_records_learned_total")
    victim.wait_for(lambda: victim.metric("foretree_records_learned_total") > before)
    time.sleep(dice.random() / 2)
    _kill_and_revive(cluster, victim)
    return "kill -9 while training"


def kill_while_snapshotting(cluster, victim, dice):
    """Freezes whoever writes to the directory, to be sure that a file is half made."""
    writers = [server for server in cluster.servers if server.state == victim.state]

    def drafts():
        try:
            return list(victim.state.glob("shard-*/owner-*/*.draft"))
        except OSError:  # A shard has just changed hands.
            return []

    def caught():
        if not drafts():
            return False
        for writer in writers:
            writer.pause()
        time.sleep(0.02)
        if drafts():
            return True
        for writer in writers:
            writer.resume()
        return False

    time.sleep(dice.random() / 2)
    victim.wait_for(caught, interval=SHARP)
    _kill_and_revive(cluster, *writers)
    return "kill -9 while snapshotting"


def kill_while_restoring(cluster, victim, dice):
    victim.kill()
    cluster.revive(victim)
    victim.wait_for(lambda: RESTORED in victim.output, interval=SHARP)
    victim.kill()
    share = PARTITIONS // len(cluster.servers) if cluster.split else PARTITIONS
    was_restoring = victim.output.count(RESTORED) < share
    _kill_and_revive(cluster, victim)
    return "kill -9 while restoring" if was_restoring else "kill -9 just after restoring"


def kill_while_rebalancing(cluster, victim, dice):
    leaver = dice.choice([server for server in cluster.servers if server is not victim])
    leaver.popen.send_signal(signal.SIGTERM)

    def is_rebalancing():
        return (group := cluster.group()) and group.state in REBALANCING

    leaver.wait_for(lambda: is_rebalancing() or not leaver.running, interval=SHARP)
    victim.pause()
    was_rebalancing = is_rebalancing()
    victim.kill()
    assert leaver.wait() == 0, leaver.output
    _kill_and_revive(cluster, victim, leaver)
    return "kill -9 while rebalancing" if was_rebalancing else "kill -9 as another leaves"


def leave_and_join(cluster, victim, dice):
    assert victim.stop() == 0, victim.output
    _wait_for_the_others(cluster)
    cluster.revive(victim)
    cluster.count_restore(victim)
    return "leave and join"


def pause_until_replaced(cluster, victim, dice):
    victim.pause()
    _wait_for_the_others(cluster)
    time.sleep(dice.random())
    victim.resume()
    return "pause until replaced, then resume"


def restart_the_broker(cluster, victim, dice):
    cluster.restart_broker()
    return "broker restart"


FAULTS = [
    kill_while_training,
    kill_while_snapshotting,
    kill_while_restoring,
    kill_while_rebalancing,
    leave_and_join,
    pause_until_replaced,
    restart_the_broker,
]


def survive(faults, broker, folder, seed, split, report=lambda happened: None):
    """Inflict the faults in turn. Returns counts of what happened, and of how requests ended."""
    dice, happened = random.Random(seed), Counter()
    with running(broker, folder, seed, split) as cluster:
        for fault in faults:
            cluster.wait_for(lambda: _has_members(cluster, len(cluster.servers)), "all to join")
            seen = fault(cluster, dice.choice(cluster.servers), dice)
            cluster.check()
            happened[seen] += 1
            report(seen)
        outcomes = cluster.load.outcomes()
        cluster.compare_with_an_undisturbed_run()
    assert cluster.restores, "no process ever started from a snapshot"
    return happened, outcomes, cluster.restores


def _kill_and_revive(cluster, *victims):
    for victim in victims:
        victim.kill()
    for victim in victims:
        cluster.revive(victim)
    for victim in victims:
        cluster.count_restore(victim)


def _wait_for_the_others(cluster):
    cluster.wait_for(lambda: _has_members(cluster, len(cluster.servers) - 1), "a member less")
    cluster.wait_for(cluster.load.is_answered_in_full, "the others to take over")


def _has_members(cluster, count):
    group = cluster.group()
    return group and group.state == ConsumerGroupState.STABLE and len(group.members) == count
