import random

from partitioners.murmur2 import key_to_partition


def test_murmur2_agrees_with_librdkafka_on_a_broker(new_system):
    system = new_system(partitions=15)
    chance = random.Random(1)
    keys = [b"TT0124", "Жук#7".encode(), *(chance.randbytes(1 + n % 41) for n in range(2000))]
    for key in keys:
        system.send("driver-events", b"", key)

    placed = {record.key: record.partition for record in system.await_records("driver-events", len(keys))}

    assert placed[b"TT0124"] == 10
    assert placed == {key: key_to_partition(key, 15) for key in keys}
