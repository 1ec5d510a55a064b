"""An API process, called as its users call it."""

import time
from contextlib import contextmanager
from itertools import count

import httpx
import jwt
import orjson
from pydantic import SecretStr

from hexhail.local.broker import free_port
from tests.system import PATIENCE_S, wait_for

KEY = "a key of at least thirty-two characters"
_cities = count()


def new_city():
    """A point out of reach of every other test's cars."""
    row, column = divmod(next(_cities), 20)
    return 10.0 + row, 20.0 + column


def at(point, **fields):
    return {"latitude": point[0], "longitude": point[1], **fields}


def token(role, who, lasts_s=3600, key=KEY):
    return jwt.encode({"sub": who, "role": role, "exp": time.time() + lasts_s}, key, "HS256")


def bearer(role, who, **options):
    return {"Authorization": f"Bearer {token(role, who, **options)}"}


def refusal(response):
    return response.status_code, response.json()["reason"]


class Api(httpx.Client):
    def __init__(self, system, key=None, **settings):
        port = free_port()
        super().__init__(
            base_url=f"http://127.0.0.1:{port}", timeout=PATIENCE_S, trust_env=False, verify=False
        )
        self.child = system.launch("api", api_port=port, api_key=key and SecretStr(key), **settings)

    def await_ready(self):
        wait_for(lambda: self.child.ready.is_set() or self.child.process.poll() is not None, "the API")
        assert self.child.ready.is_set()
        return self

    def json(self, path, headers=None, **query):
        response = self.get(path, params=query, headers=headers)
        assert response.status_code == 200, response.text
        return response.json()

    def await_json(self, path, wanted, headers=None, **query):
        def found():
            response = self.get(path, params=query, headers=headers)
            return response.status_code == 200 and wanted(response.json()) and response.json()

        return wait_for(found, path)

    def await_ride(self, ride, **fields):
        return self.await_json(f"/rides/{ride}", lambda found: fields.items() <= found.items())

    def park(self, driver, point, **fields):
        """Waits until this replica has the driver there, and so has the matcher."""
        assert self.post(f"/drivers/{driver}/location", json=at(point, **fields)).status_code == 202
        product = {"product": fields["products"][0]} if "products" in fields else {}
        self.await_json("/drivers/nearby", lambda found: found["results"], **at(point, radiusM=1), **product)
        self.await_json("/quote", lambda quote: quote["etaS"] == 0, **at(point), **product)

    def book(self, ride, point, rider="rider", **fields):
        response = self.post("/rides", json=at(point, rideId=ride, riderId=rider, **fields))
        assert response.status_code == 202, response.text
        return response.json()

    def act(self, ride, action, **fields):
        response = self.post(f"/rides/{ride}/{action}", json=fields)
        assert response.status_code == 200, response.text
        return response.json()

    @contextmanager
    def events(self, path, headers=None):
        """Gives an iterator of each event's id, name and data."""
        with self.stream("GET", path, headers=headers) as response:
            assert response.status_code == 200, response.read()
            assert response.headers["content-type"].startswith("text/event-stream")
            yield _events(response.iter_lines())


def _events(lines):
    fields = {}
    for line in lines:
        name, _, value = line.partition(": ")
        if line:
            fields[name] = value
        elif "data" in fields:
            yield fields.get("id"), fields["event"], orjson.loads(fields["data"])
            fields = {}
