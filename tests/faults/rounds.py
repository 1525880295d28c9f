"""One round: a new cluster, some faults in turn, and the checks."""

import random
from collections import Counter
from contextlib import ExitStack

from tests.faults.faults import ON_KAFKA, STANDALONE
from tests.faults.on_kafka import KafkaCluster
from tests.faults.standalone import StandaloneCluster

FAULTS = {"replicas": ON_KAFKA, "split": ON_KAFKA, "standalone": STANDALONE}
ATTEMPTS = 20


def survive(mode, faults, broker, folder, seed, report=lambda fault, has_struck: None):
    """Returns counts of the faults that struck, and of how the requests ended.

    A fault that missed its moment is checked like any other, and then tried again.
    """
    dice, struck = random.Random(seed), Counter()
    with ExitStack() as stack:
        if mode == "standalone":
            cluster = StandaloneCluster(stack, folder, seed)
        else:
            cluster = KafkaCluster(stack, broker, folder, seed, split=mode == "split")
        cluster.begin()
        for fault in faults:
            for _ in range(ATTEMPTS):
                if mode == "standalone":
                    cluster.load.outage.set()
                has_struck = fault(cluster, dice.choice(cluster.servers), dice)
                cluster.check()
                report(fault.__name__, has_struck)
                if has_struck:
                    break
            assert has_struck, f"{fault.__name__} missed its moment {ATTEMPTS} times"
            struck[fault.__name__] += 1
        outcomes = cluster.load.outcomes()
        cluster.compare_with_an_undisturbed_run()
    assert cluster.restores, "no process ever started from a snapshot"
    return struck, outcomes
