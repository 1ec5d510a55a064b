import random

import confluent_kafka
import pytest

from partitioners.murmur2 import key_to_partition, murmur2


# What `org.apache.kafka.common.utils.Utils.murmur2` returns, as Java's signed integers.
@pytest.mark.parametrize(
    ("key", "signed"),
    [
        (b"21", -973932308),
        (b"abc", 479470107),
        (b"foobar", -790332482),
        (b"a-little-bit-long-string", -985981536),
        (b"a-little-bit-longer-string", -1486304829),
        (b"lkjh234lh9fiuh90y23oiuhsafujhadof229phr9h19h89h8", -58897971),
    ],
)
def test_hash_is_that_of_the_java_client(key, signed):
    assert murmur2(key) == signed % 2**32


def test_key_lands_where_java_puts_it_and_not_where_crc32_does():
    assert key_to_partition(b"TT0124", 15) == 10


def test_keys_of_every_length_land_where_librdkafkas_murmur2_puts_them():
    rng = random.Random(1)
    for length in range(1, 41):
        for partitions in (1, 3, 12, 64, 4096):
            key = "".join(rng.choices("ab7#é司", k=length)).encode()
            assert key_to_partition(key, partitions) == confluent_kafka.murmur2(key, partitions)
