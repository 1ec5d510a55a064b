"""Takes topics from the in-memory cluster, and repairs it."""

from hexhail.tools.inputs import commands_of
from processors.dispatcher.repair.plan import plan_repair
from processors.schema.topics import DISPATCH_COMMANDS, DRIVER_HOLDS


def lose_and_repair(cluster, lost, unnoticed_ms=0):
    """Gives the commands that were lost unread.

    A changelog that is made anew keeps what the dispatchers write to it for as long as that goes unnoticed.
    """
    broker, unread, now_ms = cluster.broker, [], cluster.agenda.now_ms
    read_to = {reader.partition: reader.offset for each in cluster.dispatchers for reader in each.readers}
    for (topic, partition), log in broker.logs.items():
        if topic in lost:
            if topic == DISPATCH_COMMANDS:
                unread += [each.value for each in log.records if each.offset >= read_to[partition]]
            may_keep = unnoticed_ms and topic != DISPATCH_COMMANDS
            kept = [each for each in log.records if may_keep and each.time_ms > now_ms - unnoticed_ms]
            log.first, log.records = kept[0].offset if kept else log.end, kept
            for reader in log.readers:
                reader.seek(log.end)

    def read(topic):
        records = [
            each
            for partition in broker.partitions_of(topic)
            for each in broker.logs[topic, partition].records
        ]
        return [
            each for each in records if topic != DISPATCH_COMMANDS or each.offset >= read_to[each.partition]
        ]

    def passed(topic):
        gates_read_to = {(each.topic, each.partition): each.offset for each in cluster.gate.readers}
        for record in read(topic):
            if record.offset < gates_read_to[topic, record.partition]:
                yield from commands_of(topic, record, cluster.published, now_ms)

    cluster.send(
        plan_repair(cluster.published.policy, read, passed, DISPATCH_COMMANDS in lost, now_ms).records
    )
    for dispatcher in cluster.dispatchers:
        dispatcher.restart(1)
    if DRIVER_HOLDS in lost:
        # Real ones end on the loss. One that ran on would keep a hold whose end it had not read.
        for matcher in cluster.matchers:
            matcher.restart(1)
    return unread
