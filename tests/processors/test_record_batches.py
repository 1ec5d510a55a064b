"""The kernel's reader and writer of record batches, against aiokafka's and other libraries' codecs."""

import gzip
import random
import struct
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import cramjam
import pytest
from aiokafka.codec import snappy_encode
from aiokafka.record.default_records import DefaultRecordBatch, DefaultRecordBatchBuilder
from aiokafka.record.legacy_records import LegacyRecordBatchBuilder
from aiokafka.record.util import calc_crc32c

from processors.kernel import Packer, RecordBlock, Run, Unpacker
from processors.schema.records import SCHEMA_ID_HEADER, Incoming
from tests.processors.batches import START_MS

CODECS = ["none", "gzip", "snappy", "lz4", "zstd"]
HEADER_BYTES = 61
APPEND_TIME, TRANSACTIONAL, CONTROL = 8, 16, 32


def lz4(plain, **options):
    compressor = cramjam.lz4.Compressor(level=1, **options)
    compressor.compress(plain)
    return bytes(compressor.finish())


def zstd(plain):
    return bytes(cramjam.zstd.compress(plain, level=1))


FORMS = {
    "none": (0, bytes),
    "gzip": (1, lambda plain: gzip.compress(plain, 1)),
    "gzip in two members": (1, lambda plain: gzip.compress(plain[:9], 1) + gzip.compress(plain[9:], 1)),
    "raw snappy": (2, lambda plain: bytes(cramjam.snappy.compress_raw(plain))),
    "Java's snappy": (2, snappy_encode),
    "lz4": (3, lambda plain: lz4(plain, content_checksum=False, block_linked=False)),
    "linked lz4 with a checksum": (3, lambda plain: lz4(plain, content_checksum=True, block_linked=True)),
    "zstd": (4, zstd),
    "zstd in two frames": (4, lambda plain: zstd(plain[:9]) + zstd(plain[9:])),
}


def framed(packed, offset, count, flags=0, last_delta=None, base_ms=START_MS, producer=-1):
    last_delta = count - 1 if last_delta is None else last_delta
    checked = (
        struct.pack(">hiqqqhii", flags, last_delta, base_ms, START_MS + 7, producer, 0, 0, count) + packed
    )
    return struct.pack(">qiibI", offset, len(checked) + 9, 3, 2, calc_crc32c(checked)) + checked


def plain_of(records, offset):
    builder = DefaultRecordBatchBuilder(2, 0, 0, -1, -1, -1, 1 << 30)
    for each in records:
        builder.append(each.offset - offset, each.time_ms, each.key, each.value, [*each.headers])
    return bytes(builder.build()[HEADER_BYTES:])


def batch(records, form="none", flags=0, offset=None, **header):
    offset, (codec, compress) = records[0].offset if offset is None else offset, FORMS[form]
    packed = compress(plain_of(records, offset))
    return framed(packed, offset, len(records), codec | flags, base_ms=records[0].time_ms, **header)


def numbered(offsets, value=b"ping"):
    return [Incoming("t", 1, offset, START_MS, b"%d" % offset, value) for offset in offsets]


def any_record(chance, offset=0):
    def field():
        size = chance.choice([1, 63, 64, 200, 200, 9000])
        return chance.choice([None, b"", chance.randbytes(size), b"ping" * size])

    headers = [(chance.choice(["halo", "", "é"]), field() or b"") for _ in range(chance.choice([0, 0, 1, 3]))]
    return Incoming(
        "t", 1, offset, START_MS + chance.randint(-(10**6), 10**6), field(), field(), headers or ()
    )


def read(data, offset=0, aborted=(), most_records=10**6, log_end=10**6):
    """The records, the refusals and the next offset."""
    unpacker, blocks, refused = Unpacker(data, "t", 1, offset, aborted, log_end), [], []
    promised = unpacker.end_offset
    while not unpacker.is_done:
        blocks.append(unpacker.take(most_records))
        refused += unpacker.refused
        assert len(blocks[-1]) <= most_records
    assert unpacker.next_offset == promised
    return RecordBlock.join(blocks).records(), refused, promised


@pytest.mark.parametrize("form", FORMS)
def test_it_reads_what_other_libraries_write(form):
    chance = random.Random(form)
    records = [any_record(chance, offset) for offset in range(500, 700)]
    assert len(plain_of(records[10:], 510)) > 4 << 16, "it must take several blocks of any codec"
    data = batch(records[:1], form) + batch(records[1:10], form) + batch(records[10:], form)

    assert read(data, 500) == (records, [], 700)
    assert read(data, 505, most_records=7) == (records[5:], [], 700)
    assert read(data[:-1], 500) == (records[:10], [], 510)


class Partition:
    """A log of interleaved transactions that compaction has thinned, and what a reader should get from it."""

    def __init__(self, chance):
        self.batches, self.visible, self.aborted, self.end = [], [], [], 0
        self._chance, self._open = chance, {}
        for _ in range(40):
            producer = chance.choice([-1, 1, 2, 3])
            (self._mark if producer in self._open and chance.random() < 0.5 else self._write)(producer)
        for producer in [*self._open]:
            self._mark(producer)

    def _write(self, producer):
        chance, first, size = self._chance, self.end, self._chance.randint(1, 5)
        records = numbered(each for each in range(first, first + size) if chance.random() < 0.8)
        flags = 0 if producer < 0 else TRANSACTIONAL
        header = {"offset": first, "flags": flags, "last_delta": size - 1, "producer": producer}
        data = (
            batch(records, chance.choice([*FORMS]), **header) if records else framed(b"", count=0, **header)
        )
        self.batches.append((first + size, data))
        self.end += size + chance.choice([0, 0, 9])
        (self.visible if producer < 0 else self._open.setdefault(producer, (first, []))[1]).extend(records)

    def _mark(self, producer):
        (first, records), commits = self._open.pop(producer), self._chance.random() < 0.5
        marker = Incoming("t", 1, self.end, START_MS, struct.pack(">hh", 0, commits), bytes(6))
        self.end += 1
        self.batches.append((self.end, batch([marker], flags=TRANSACTIONAL | CONTROL, producer=producer)))
        if commits:
            self.visible += records
        else:
            self.aborted.append((producer, first, marker.offset))

    def fetch(self, offset, most_bytes):
        data = b"".join(data for end, data in self.batches if end > offset)[:most_bytes]
        return data, [(producer, first) for producer, first, last in self.aborted if last >= offset]


@pytest.mark.parametrize("seed", range(40))
def test_fetches_of_any_size_from_any_offset_give_just_the_committed_records(seed):
    chance = random.Random(seed)
    partition = Partition(chance)
    start = offset = chance.choice([0, chance.randrange(partition.end // 2)])
    records = []
    while offset < partition.batches[-1][0]:
        data, aborted = partition.fetch(offset, chance.choice([5, 100, 400, 10**6]))
        taken, refused, offset = read(data, offset, aborted, chance.choice([1, 3, 1000]))
        records += taken
        assert not refused

    assert records == sorted(each for each in partition.visible if each.offset >= start)


def test_the_brokers_time_takes_the_place_of_the_writers():
    unpacker = Unpacker(batch(numbered(range(3)), flags=APPEND_TIME), "t", 1, 0)

    assert (unpacker.take(9).times_ms(), unpacker.leader_epoch) == ([START_MS + 7] * 3, 3)


def test_old_records_are_dropped_and_counted_but_not_those_in_seconds_or_without_a_time():
    times = [START_MS - 1, START_MS, START_MS // 1000, START_MS // 1000 - 1, 0]
    records = [each._replace(time_ms=at) for each, at in zip(numbered(range(5)), times, strict=True)]
    unpacker, fresh = Unpacker(batch(records), "t", 1, 0), [records[1], records[2], records[4]]

    assert unpacker.take(9, since_ms=START_MS).records() == fresh
    assert (unpacker.stale, unpacker.next_offset) == (2, 5)
    assert RecordBlock(records).since(START_MS).records() == fresh


def test_a_take_stops_at_its_bytes():
    unpacker = Unpacker(batch(numbered(range(10), bytes(1000)), "zstd"), "t", 1, 0)

    assert (len(unpacker.take(100, 2500)), unpacker.next_offset) == (3, 3)


def flipped(data, at):
    return data[:at] + bytes([data[at] ^ 0x40]) + data[at + 1 :]


THREE = numbered(range(2, 5))
PLAIN = plain_of(THREE, 2)


@pytest.mark.parametrize(
    ("damaged", "cause"),
    [
        (flipped(batch(THREE), 70), "its checksum is wrong"),
        # The delta of the last offset is now a billion.
        (flipped(batch(THREE), 23), "its checksum is wrong"),
        # The checksum does not cover the base offset.
        (flipped(batch(THREE), 3), "its header is damaged"),
        *((struct.pack(">q", base) + batch(THREE)[8:], "its header is damaged") for base in (1, -9)),
        (framed(PLAIN, 3, 3), "its header is damaged"),
        (framed(PLAIN, 2, 3, flags=5), "it has the unknown compression type 5"),
        (framed(PLAIN[:-3], 2, 3), "its records are damaged"),
        (framed(PLAIN, 2, 2, last_delta=2), "its records are damaged"),
        (framed(plain_of(THREE[::-1], 2), 2, 3), "its records are damaged"),
        (framed(plain_of(numbered([2, 3, 5]), 2), 2, 3), "its records are damaged"),
        (framed(b"\xff\xff\xff\x20", 2, 3, flags=2), "its snappy data is damaged"),
        *(
            (framed(compress(PLAIN)[:-2], 2, 3, flags=codec), f"its {CODECS[codec]} data is damaged")
            for codec, compress in FORMS.values()
            if codec
        ),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_damaged_batch_is_refused_whole_and_its_neighbours_are_read(damaged, cause):
    before, after = numbered(range(2)), numbered(range(5, 7))

    assert read(batch(before) + damaged + batch(after)) == (before + after, [(2, 4, cause)], 7)


@pytest.mark.parametrize(
    ("at", "cause"),
    [(23, "its checksum is wrong"), (16, "its header is damaged"), (3, "its header is damaged")],
    ids=["delta", "magic", "base offset"],
)
def test_a_batch_whose_end_is_in_doubt_is_passed_one_offset_at_a_time(at, cause):
    for offset in (2, 3):
        assert read(flipped(batch(THREE), at), offset) == ([], [(offset, offset, cause)], offset + 1)


def test_a_batch_with_a_damaged_base_offset_costs_nothing_when_the_broker_sends_it_again():
    later = numbered(range(5, 9))

    assert read(flipped(batch(THREE), 3) + batch(later[:2]) + batch(later[2:]), 7) == (later[2:], [], 9)


@pytest.mark.parametrize("magic", [0, 1])
def test_an_old_format_is_refused_by_name(magic):
    builder = LegacyRecordBatchBuilder(magic, 1, 1 << 20)
    for offset in range(3):
        builder.append(offset, START_MS, None, b"ping")
    data = struct.pack(">q", 4) + bytes(builder.build())[8:] + batch(numbered([5]))

    cause = f"it has message format {magic}, from before Kafka 0.11"
    assert read(data, 2) == (numbered([5]), [(2, 4, cause)], 6)


def test_odd_headers_do_not_cost_the_record():
    [record] = numbered([0])
    null, many = ([record._replace(headers=headers)] for headers in ([("a", None)], [("a", b"")] * 5000))
    misnamed = plain_of([record._replace(headers=[("~", b"")])], 0).replace(b"~", b"\xff")

    assert read(batch(null))[0] == [record._replace(headers=[("a", b"")])]
    assert read(batch(many))[0] == [record._replace(headers=[("a", b"")] * 1000)]
    assert read(framed(misnamed, 0, 1))[0] == [record]


MEASURE = """
import pathlib, re, sys
from processors.kernel import Unpacker
def peak_mb():
    return int(re.search(r"VmHWM:\\s*(\\d+)", pathlib.Path("/proc/self/status").read_text())[1]) * 1024 / 1e6
unpacker = Unpacker(sys.stdin.buffer.read(), "t", 1, 0)
before = peak_mb()
while not unpacker.is_done:
    print(len(unpacker.take(10)), *unpacker.refused)
print(peak_mb() - before)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak of memory from /proc")
def test_bombs_are_refused_within_the_stated_memory():
    zeros = bytes(1 << 22)
    # A frame that asks for the largest window, then 4 GiB in blocks that each repeat one byte.
    widest = bytes.fromhex("28b52ffd0088") + bytes.fromhex("02001000") * (1 << 15)
    xerial, frame = snappy_encode(zeros), FORMS["lz4"][1](zeros)
    bombs = [
        (1, gzip.compress(zeros) * 100),
        (2, xerial + xerial[16:] * 30),
        (3, frame[:7] + frame[7:-4] * 100 + frame[-4:]),
        (4, widest),
    ]
    data = b"".join(framed(packed, codec - 1, 1, flags=codec) for codec, packed in bombs)

    run = subprocess.run(
        [sys.executable, "-c", MEASURE], input=data + batch(numbered([4])), capture_output=True, check=True
    )

    *lines, grown_mb = run.stdout.decode().splitlines()
    assert lines == [*(f"0 {offset, offset, 'it unpacks to over 100 MB'}" for offset in range(4)), "1"]
    assert 100 < float(grown_mb) < 220


def as_read_by_aiokafka(sealed):
    parsed = DefaultRecordBatch(bytearray(sealed))
    assert parsed.validate_crc()
    records = [*parsed]
    assert [each.offset for each in records] == [*range(parsed.last_offset_delta + 1)]
    assert parsed.max_timestamp == max(each.timestamp for each in records)
    return [(each.key, each.value, each.headers or (), each.timestamp) for each in records]


@pytest.mark.parametrize("codec", CODECS)
@pytest.mark.parametrize("seed", range(4))
def test_aiokafka_reads_what_it_writes_in_batches_as_full_as_their_limit_allows(codec, seed):
    chance, packer, sent = random.Random(seed), Packer(), []
    for _ in range(40):
        records = [any_record(chance)[4:] for _ in range(chance.choice([0, 1, 1, 9]))]
        time_ms = any_record(chance).time_ms
        if len(records) == 1:
            packer.add(*records[0], time_ms)
        else:
            packer.add_run(Run(records), time_ms)
        sent += [(*record, time_ms) for record in records]
    assert len(packer) == len(sent)

    while taken := packer.take(most_bytes := chance.choice([1, 1000, 200_000])):
        expected, sent, sealed = sent[: len(taken)], sent[len(taken) :], taken.seal(codec, 7, 2, 90)
        assert as_read_by_aiokafka(sealed) == taken.records() == expected
        assert [(*each[4:], each.time_ms) for each in read(sealed)[0]] == expected
        assert (sealed[22], struct.unpack(">qhi", sealed[43:57])) == (CODECS.index(codec), (7, 2, 90))
        assert taken.size == len(taken.seal("none", -1, -1, -1))
        assert taken.payload_bytes == sum(len(field or b"") for each in expected for field in each[:2])
        assert taken.size <= most_bytes or len(taken) == 1
        assert not sent or taken.size + Run([sent[0][:3]]).size + 12 > most_bytes

    assert (sent, len(packer), packer.size) == ([], 0, 0)


def test_a_batch_splits_in_order_down_to_single_records():
    packer, sent = Packer(), [(None, b"%d" % number, (), START_MS + number // 4) for number in range(11)]
    for start in range(0, 11, 4):
        packer.add_run(Run(each[:3] for each in sent[start : start + 4]), sent[start][3])

    def singles(whole):
        sealed = whole.seal("none", 1, 0, 0)
        assert whole.size == len(sealed)
        if len(whole) > 1:
            return [record for half in whole.split() for record in singles(half)]
        with pytest.raises(ValueError, match="one record"):
            whole.split()
        return as_read_by_aiokafka(sealed)

    assert singles(packer.take(10**6)) == sent


def test_one_thread_adds_while_another_takes():
    packer, values, taken = Packer(), [b"%d" % number for number in range(50_000)], []
    with ThreadPoolExecutor(1) as pool:
        adding = pool.submit(lambda: [packer.add(None, value, [("a", b"")], START_MS) for value in values])
        while not adding.done() or len(packer):
            if each := packer.take(50_000):
                taken += read(each.seal("lz4", 1, 0, 0))[0]

    assert [record.value for record in taken] == values


def test_blocks_of_several_partitions_are_joined_and_sliced():
    chance = random.Random(1)
    records = [any_record(chance, offset)._replace(partition=offset // 4 % 2) for offset in range(20)]
    block = RecordBlock.join([RecordBlock(records[:6]), RecordBlock(), RecordBlock(records[6:])])

    assert block.records() == [*block] == records
    assert (block[-1], block.last_time_ms) == (records[-1], records[-1].time_ms)
    assert block.slice(3, 99).values() == [each.value for each in records[3:]]
    assert block.slice(5, 5).last_time_ms is None


@pytest.mark.parametrize(
    ("value", "headers", "may"),
    [
        (b"{}", [("trace", b"1")], False),
        (None, (), False),
        (b"\0\0\0\0\7", (), True),
        (b"\1", (), True),
        (b"\x08", [(SCHEMA_ID_HEADER, b"\1")], True),
    ],
)
def test_a_block_tells_whether_it_may_need_the_registry(value, headers, may):
    block = RecordBlock([*numbered([0]), Incoming("t", 1, 1, START_MS, None, value, headers)])

    assert block.may_name_schemas() == may
