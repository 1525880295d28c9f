"""The faults. Each leaves every process running again, and returns whether it struck as aimed."""

import resource
import signal
import time

from confluent_kafka import ConsumerGroupState

from tests.faults.cluster import RESTORED
from tests.faults.on_kafka import PARTITIONS

REBALANCING = ConsumerGroupState.PREPARING_REBALANCING, ConsumerGroupState.COMPLETING_REBALANCING
SHARP = 0.001
FILE_BYTES = 24 << 10
"""With writes limited to this, a process can still add to its own output."""


def kill_while_training(cluster, victim, dice):
    before = victim.metric("foretree_records_learned_total")
    victim.wait_for(lambda: victim.metric("foretree_records_learned_total") > before)
    time.sleep(dice.random() / 2)
    _kill_and_revive(cluster, victim)
    return True


def kill_while_snapshotting(cluster, victim, dice):
    """Freezes whoever writes to the directory, to be sure that a file is half made."""
    writers = [server for server in cluster.servers if server.state == victim.state]

    def has_drafts():
        try:
            return any(victim.state.glob("shard-*/owner-*/*.draft"))
        except OSError:  # A shard has just changed hands.
            return False

    time.sleep(dice.random() / 2)
    victim.wait_for(lambda: _frozen_while(has_drafts, writers), interval=SHARP)
    _kill_and_revive(cluster, *writers)
    return True


def kill_while_restoring(cluster, victim, dice):
    """After it has restored one of its shards, and before the last."""
    _kill_at_first_restore(cluster, victim)
    share = PARTITIONS // len(cluster.servers) if cluster.split else PARTITIONS
    has_struck = victim.output.count(RESTORED) < share
    _kill_and_revive(cluster, victim)
    return has_struck


def kill_while_rebalancing(cluster, victim, dice):
    leaver = dice.choice([server for server in cluster.servers if server is not victim])

    def is_rebalancing():
        return (group := cluster.group()) and group.state in REBALANCING

    # A rebalance cannot end while a member is frozen, until that member's session does.
    victim.pause()
    leaver.popen.send_signal(signal.SIGTERM)
    leaver.wait_for(lambda: is_rebalancing() or not leaver.running, interval=0.01)
    victim.resume()
    time.sleep(dice.random() / 10)
    victim.pause()
    has_struck = is_rebalancing()
    victim.kill()
    assert leaver.wait() == 0, leaver.output
    _kill_and_revive(cluster, victim, leaver)
    return has_struck


def leave_and_join(cluster, victim, dice):
    assert victim.stop() == 0, victim.output
    _wait_for_the_others(cluster)
    cluster.revive(victim)
    cluster.count_restore(victim)
    return True


def pause_until_replaced(cluster, victim, dice):
    victim.pause()
    _wait_for_the_others(cluster)
    time.sleep(dice.random() / 2)
    victim.resume()
    return True


def restart_the_broker(cluster, victim, dice):
    cluster.load.outage.set()
    cluster.restart_broker()
    return True


def kill_while_appending(cluster, victim, dice):
    """A write has begun to reach the log's files, and has had no reply."""

    def is_caught():
        write = cluster.pending
        return write and _frozen_while(lambda: cluster.is_on_its_way(write), [victim])

    victim.wait_for(is_caught, interval=SHARP / 10)
    _kill_and_revive(cluster, victim)
    return True


def kill_while_starting(cluster, victim, dice):
    """After it has restored its shard, and before it is ready."""
    _kill_at_first_restore(cluster, victim)
    has_struck = "message=ready" not in victim.output
    _kill_and_revive(cluster, victim)
    return has_struck


def stop_and_start(cluster, victim, dice):
    assert victim.stop() == 0, victim.output
    _kill_and_revive(cluster, victim)
    return True


def refuse_writes(cluster, victim, dice):
    """The system lets no file grow, as on a full disk. Then there is room again, or a kill."""
    before, unlimited = cluster.refused, resource.RLIM_INFINITY
    resource.prlimit(victim.popen.pid, resource.RLIMIT_FSIZE, (FILE_BYTES, unlimited))
    victim.wait_for(lambda: cluster.refused > before, interval=0.01)
    if dice.random() < 0.5:
        resource.prlimit(victim.popen.pid, resource.RLIMIT_FSIZE, (unlimited, unlimited))
    else:
        _kill_and_revive(cluster, victim)
    return True


ON_EITHER_LOG = [kill_while_training, kill_while_snapshotting]
ON_KAFKA = [
    *ON_EITHER_LOG,
    kill_while_restoring,
    kill_while_rebalancing,
    leave_and_join,
    pause_until_replaced,
    restart_the_broker,
]
STANDALONE = [
    *ON_EITHER_LOG,
    kill_while_appending,
    kill_while_starting,
    stop_and_start,
    refuse_writes,
]


def _frozen_while(condition, servers):
    """Pause the servers if the condition holds, and leave them so if it then still does."""
    if not condition():
        return False
    for server in servers:
        server.pause()
    time.sleep(0.02)
    if condition():
        return True
    for server in servers:
        server.resume()
    return False


def _kill_at_first_restore(cluster, victim):
    victim.kill()
    cluster.revive(victim)
    victim.wait_for(lambda: RESTORED in victim.output, interval=SHARP)
    victim.kill()


def _kill_and_revive(cluster, *victims):
    for victim in victims:
        victim.kill()
    for victim in victims:
        cluster.revive(victim)
    for victim in victims:
        cluster.count_restore(victim)


def _wait_for_the_others(cluster):
    cluster.wait_for_members(len(cluster.servers) - 1)
    cluster.wait_for(cluster.load.is_answered_in_full, "the others to take over")
