"""Two Faust agents and a table in memory. Arguments: bootstrap, input topic, middle topic, state folder."""

import asyncio
import io
import sys
from typing import Any

import faust
from faust.types import StreamT

from partitioners.cells import point_to_cell

bootstrap, source, middle, folder = sys.argv[1:]
app = faust.App(
    middle,
    broker=f"kafka://{bootstrap}",
    datadir=folder,
    web_enabled=False,
    topic_partitions=12,
    key_serializer="raw",
    producer_compression_type="lz4",
    producer_max_batch_size=32 * 1024,
    producer_linger=0.005,
    broker_session_timeout=300,
    broker_request_timeout=300,
    worker_redirect_stdouts=False,
)
locations = app.topic(middle)
positions = app.Table("positions")
cell_of: dict[str, int] = {}
indexed = 0


@app.agent(app.topic(source))
async def rekey(pings: StreamT[dict[str, Any]]) -> None:
    async for ping in pings:
        ping["h3Cell"] = point_to_cell(ping["latitude"], ping["longitude"])
        await locations.send(key=b"%d" % ping["h3Cell"], value=ping)


@app.agent(locations)
async def index(pings: StreamT[dict[str, Any]]) -> None:
    global indexed
    async for ping in pings:
        driver, cell = ping["driverId"], ping["h3Cell"]
        if (last := cell_of.get(driver, cell)) != cell:
            positions.pop(f"{last}#{driver}", None)
        positions[f"{cell}#{driver}"], cell_of[driver] = ping, cell
        indexed += 1


async def report() -> None:
    while True:
        print(indexed, flush=True)
        await asyncio.sleep(0.1)


app.task(report)
app.finalize()
faust.Worker(app, quiet=True, loglevel="CRITICAL", stdout=io.StringIO()).execute_from_commandline()
