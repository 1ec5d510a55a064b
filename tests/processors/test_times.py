"""What follows a time of day is read or refused, in every record that has a time."""

from datetime import datetime
from zoneinfo import ZoneInfo, available_timezones

import orjson
import pytest

from processors import kernel
from processors.schema.inputs import read_action, read_request

PLACE = {"latitude": 50, "longitude": 14}
READERS = {
    "request": lambda at: read_request(orjson.dumps({"riderId": "r", "pickupAt": at} | PLACE))["pickupAt"],
    "action": lambda at: read_action(orjson.dumps({"rideId": "r", "action": "reschedule", "pickupAt": at}))[
        "pickupAt"
    ],
    "ping": lambda at: orjson.loads(kernel.canonical_ping(orjson.dumps({"driverId": "d", "ts": at} | PLACE)))[
        "timestamp"
    ],
}
HALF_PAST_FOUR = datetime.fromisoformat("2027-03-01T04:30Z").timestamp() * 1000


@pytest.mark.parametrize(
    "text",
    [
        "2027-03-01 06:30 GMT +02:00",
        "2027-03-01 06:30 utc +2",
        "2027-03-01 6:30 GMT+0200",
        "2027-03-01 10:00 UTC+5:30",
        "2027-03-01T01:30:00\u221203:00",
        "2027-03-01T04:30:00.000000000001z",
        "2027-03-01T10+0530",
        "2027W091T0430Z",
        "20270301T0430Z",
        "2027/03/01 13:30:00 +09:00",
        "1.3.2027 5:30:00 +01:00",
        "28/02/2027 11:30:00 PM -05:00",
        "2/28/2027 11:30 pm -05:00",
        "2027-03-01 12:30:00 AM -04:00",
        "2027-03-01T06:30+02:00[Europe/Athens]",
        "2027-03-01T06:30+02:00[!Europe/Athens][u-ca=iso8601]",
        "2027-03-01T06:30+02:00[GMT+02:00]",
        "2027-03-01T06:30+02:00[Etc/GMT-2]",
        "2027-03-01T04:30Z[Europe/Athens]",
        "2027-03-01 06:30:00 +0200 +0200",
        "2027-03-01 01:30:00 -0300 -03 m=+12.5",
        "2027-03-01 12:30:00 +0800 CST",
        "2027-02-28 22:30:00 -0600 CST",
        "2027-03-01 13:30:00 +0900 Asia/Tokyo",
        "2027-03-01 06:30:00 +0200 UTC+2",
        "Mon, 1 Mar 2027 06:30:00 GMT +0200",
        "Mon, 01 Mar 2027 06:30:00 +0200 (EET)",
        "Mon Mar 01 06:30:00 GMT+02:00 2027",
        "Mon Mar  1 06:30:00 +0200 2027",
        "Mon Mar 01 2027 05:30:00 GMT+0100 (Mitteleuropäische Normalzeit)",
        "Mon Mar 01 2027 12:30:00 GMT+0800 (中国标准时间)",
        "Mon Mar 01 2027 07:30:00 GMT+0300 (GMT+03:00)",
        "Mon Mar 01 2027 07:30:00 GMT+0300 (Гринуич+03:00)",
    ],
)
def test_each_spelling_is_the_same_instant(text):
    assert {name: read(text) for name, read in READERS.items()} == dict.fromkeys(READERS, HALF_PAST_FOUR)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("2027-03-01T06:30+02:00[Europe/Prague]", "contradicts"),
        ("2027-07-01T06:30+01:00[Europe/Prague]", "contradicts"),
        ("2027-03-28T02:30+01:00[Europe/Prague]", "contradicts"),
        ("2027-03-01T06:30+02:00[UTC]", "contradicts"),
        ("2027-03-01T06:30Z +02:00", "contradicts"),
        ("2027-03-01 06:30 +02:00 UTC", "contradicts"),
        ("2027-03-01 06:30 +0200 +0300", "contradicts"),
        ("2027-03-01 06:30 +0200 EST", "contradicts"),
        ("2027-03-01 06:30 UTC Europe/Prague", "contradicts"),
        ("Mon Mar 01 2027 06:30:00 GMT (GMT+02:00)", "contradicts"),
        ("Mon Mar 01 2027 06:30:00 GMT+0200 (PST)", "contradicts"),
        ("2027-03-01 06:30 +02:00 PM", "text after"),
        ("2027-03-01 06:30 +02 30", "text after"),
        ("2027-03-01 06:30 +05.5", "text after"),
        ("2027-03-01 06:30 GMT 02:00", "text after"),
        ("2027-03-01 06:30 GMT + 2", "text after"),
        ("2027-03-01 06:30:00+00 BC", "text after"),
        ("2027-03-01 06:30Z (tomorrow)", "text after"),
        ("2027-03-01 06:30 +0000 UTC m=+1 or so", "text after"),
        ("2027-03-01T06:30+02:00[Mars/Olympus]", "text after"),
        ("2027-03-01T06:30+02:00[Europe/Athens] PM", "text after"),
        ("Mon Mar 01 2027 06:30:00 GMT+0200 (Eastern European Time) PM", "text after"),
        ("2027-03-01T06:30[Europe/Athens]", "no offset"),
        ("2027-03-01 06:30 PM", "no offset"),
        ("2027-03-01 06:30 +130", "must be"),
        ("2027-03-01 06.30Z", "must be"),
        ("2027-03-01T06:30.5Z", "must be"),
        ("2027-03-01 18:30 AM +02:00", "must be"),
        ("2027-03-01+02:00 Z", "must be"),
        ("Tue, 01 Mar 2027 06:30:00 GMT", "must be"),
        ("2027111T0630Z", "must be"),
        ("01/03/27 06:30 +02:00", "must be"),
        ("0001-01-01 tomorrow", "must be"),
    ],
)
def test_text_that_cannot_be_accounted_for_is_refused(text, cause):
    for read in READERS.values():
        with pytest.raises(Exception, match=cause):
            read(text)


@pytest.mark.parametrize("month", [1, 7])
def test_what_go_and_java_print_is_read_in_every_zone(month):
    """In a past year, on which all releases of the zones' rules agree."""
    for name in sorted(name for name in available_timezones() if name[0].isupper() and "/" in name):
        at = datetime(2024, month, 15, 12, tzinfo=ZoneInfo(name))
        for text in (f"{at:%Y-%m-%d %H:%M:%S %z %Z}", f"{at.isoformat()}[{name}]"):
            assert READERS["request"](text) == at.timestamp() * 1000, text
