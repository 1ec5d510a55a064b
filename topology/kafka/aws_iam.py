"""Signs tokens for Amazon MSK. It needs the extra `msk`."""

from aws_msk_iam_sasl_signer import MSKAuthTokenProvider
from botocore.credentials import CredentialProvider, Credentials, ReadOnlyCredentials, RefreshableCredentials
from botocore.exceptions import BotoCoreError, ClientError
from botocore.session import Session

from topology.errors import HexhailError


class _ProcessCredentials(CredentialProvider):  # type: ignore[misc]
    """Keeps one session of an assumed role for the process's life.

    The session's name is part of the Kafka principal. A broker closes a connection that logs in again as
    another principal. botocore makes up a new session name each time that it looks for credentials. So this
    class keeps the credentials that it found first, which renew themselves under their first name.
    """

    _found: Credentials | None = None

    def load(self) -> ReadOnlyCredentials:
        # Fixed keys are looked up each time, since their file may have been given new ones.
        if not isinstance(self._found, RefreshableCredentials):
            self._found = Session().get_credentials()
        if self._found is None:
            raise HexhailError("cannot sign a token for MSK: found no AWS credentials")
        # Freeze the credentials, or a renewal could come between reading the key and reading its secret.
        return self._found.get_frozen_credentials()


_credentials = _ProcessCredentials()


def sign_token(region: str) -> tuple[str, int]:
    """The token, and when it expires in epoch milliseconds."""
    try:
        value, expires_at_ms = MSKAuthTokenProvider.generate_auth_token_from_credentials_provider(
            region, _credentials
        )
    # botocore raises RuntimeError for renewed credentials that have expired, and OSError for a missing file.
    except (BotoCoreError, ClientError, OSError, RuntimeError, ValueError) as error:
        raise HexhailError(f"cannot sign a token for MSK: {error}") from None
    return value, expires_at_ms
