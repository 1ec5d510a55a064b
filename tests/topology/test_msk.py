"""Tokens for Amazon MSK, with a stand-in for AWS's token service on loopback."""

import os
import threading
import time
from base64 import urlsafe_b64decode
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer
from itertools import count
from types import SimpleNamespace
from urllib.parse import parse_qsl, urlsplit

import pytest

from topology.errors import HexhailError
from topology.kafka import aws_iam

ROLE = "arn:aws:iam::123456789012:role/hexhail"
ANSWER = """<{action}Response><{action}Result><Credentials>
<AccessKeyId>KEY{number}</AccessKeyId><SecretAccessKey>s</SecretAccessKey><SessionToken>t</SessionToken>
<Expiration>{expires}</Expiration></Credentials></{action}Result></{action}Response>"""


@pytest.fixture(autouse=True)
def session_names(monkeypatch, tmp_path):
    """Of each session that was asked for. Its credentials are due for renewal at once."""
    names = []

    class TokenService(BaseHTTPRequestHandler):
        def do_POST(self):
            form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
            names.append(form["RoleSessionName"])
            expires = (datetime.now(UTC) + timedelta(seconds=50)).isoformat()
            self.send_response(200)
            self.end_headers()
            self.wfile.write(
                ANSWER.format(action=form["Action"], number=len(names), expires=expires).encode()
            )

    for name in [name for name in os.environ if name.startswith("AWS_") or name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    monkeypatch.setattr(aws_iam, "_credentials", aws_iam._ProcessCredentials())
    # botocore names a session after the present second.
    seconds = count(int(time.time()))
    monkeypatch.setattr("botocore.credentials.time", SimpleNamespace(time=lambda: next(seconds)))
    with HTTPServer(("127.0.0.1", 0), TokenService) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        monkeypatch.setenv("AWS_DEFAULT_REGION", "eu-west-1")
        for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "BOTO_CONFIG"):
            monkeypatch.setenv(name, str(tmp_path / name))
        yield names
        server.shutdown()


@pytest.fixture
def eks(monkeypatch, tmp_path):
    """The file with the service account's token."""
    (file := tmp_path / "token").write_text("a service account's token")
    monkeypatch.setenv("AWS_WEB_IDENTITY_TOKEN_FILE", str(file))
    monkeypatch.setenv("AWS_ROLE_ARN", ROLE)
    return file


def signing_key():
    token, _ = aws_iam.sign_token("eu-west-1")
    query = dict(parse_qsl(urlsplit(urlsafe_b64decode(token + "==").decode()).query))
    return query["X-Amz-Credential"].partition("/")[0]


def test_on_eks_renewed_credentials_keep_the_sessions_name(eks, session_names):
    assert len({signing_key() for _ in range(3)}) == 3
    assert len(set(session_names)) == 1


def test_a_name_that_the_user_chose_is_kept(eks, session_names, monkeypatch):
    monkeypatch.setenv("AWS_ROLE_SESSION_NAME", "taxi")

    assert signing_key() != signing_key()
    assert set(session_names) == {"taxi"}


def test_a_profiles_role_keeps_its_name_too(tmp_path, session_names):
    (tmp_path / "AWS_CONFIG_FILE").write_text(f"[default]\nrole_arn = {ROLE}\nsource_profile = own")
    (tmp_path / "AWS_SHARED_CREDENTIALS_FILE").write_text(
        "[own]\naws_access_key_id = OWN\naws_secret_access_key = s"
    )

    assert signing_key() != signing_key()
    assert len(set(session_names)) == 1


def test_new_keys_in_a_file_are_taken_up(tmp_path):
    for key in ("OLD", "NEW"):
        (tmp_path / "AWS_SHARED_CREDENTIALS_FILE").write_text(
            f"[default]\naws_access_key_id = {key}\naws_secret_access_key = s"
        )
        assert signing_key() == key


def test_having_no_credentials_is_named():
    with pytest.raises(HexhailError, match="found no AWS credentials"):
        signing_key()


def test_a_missing_token_file_is_named(eks):
    eks.unlink()

    with pytest.raises(HexhailError, match=f"cannot sign a token for MSK: .*{eks}"):
        signing_key()
