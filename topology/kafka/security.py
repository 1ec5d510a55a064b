"""TLS and SASL: one set of settings, in the form that each Kafka client takes."""

import ssl
from pathlib import Path

from confluent_kafka import KafkaError
from pydantic import SecretStr

from topology.errors import HexhailError
from topology.kafka.oauth import TokenProvider, tokens_of
from topology.settings.kafka import Security

_LIBRDKAFKA_NAMES = {
    "sasl_username": "sasl.username",
    "sasl_password": "sasl.password",
    "ssl_ca_file": "ssl.ca.location",
    "ssl_certificate_file": "ssl.certificate.location",
    "ssl_key_file": "ssl.key.location",
    "ssl_key_password": "ssl.key.password",
}
_OF_A_PROVIDER = ("sasl_oauth_token_url", "sasl_oauth_scope", "sasl_oauth_audience")
_OF_OAUTH = (*_OF_A_PROVIDER, "sasl_oauth_extensions", "sasl_aws_region")


def check_security(security: Security) -> None:
    """Refuses settings that are incomplete, that would be silently ignored, or whose files are unusable."""
    protocol = security.security_protocol
    for name in (*_LIBRDKAFKA_NAMES, *_OF_OAUTH):
        used = security.uses_sasl if name.startswith("sasl") else security.uses_tls
        if getattr(security, name) and not used:
            raise HexhailError(f"{name} is set, but security_protocol is {protocol}, which does not use it")
    if security.uses_sasl:
        _check_login(security)
    if (security.ssl_certificate_file is None) != (security.ssl_key_file is None):
        raise HexhailError("set both ssl_certificate_file and ssl_key_file, or neither")
    tls_context(security)


def _check_login(security: Security) -> None:
    def refuse(names: tuple[str, ...], reason: str) -> None:
        if given := [name for name in names if getattr(security, name)]:
            raise HexhailError(f"{given[0]} is set, but {reason}")

    if not security.uses_oauth:
        refuse(_OF_OAUTH, f"sasl_mechanism is {security.sasl_mechanism}: it needs OAUTHBEARER")
    elif security.sasl_aws_region:
        refuse(("sasl_username", "sasl_password", *_OF_A_PROVIDER), "sasl_aws_region uses AWS's credentials")
        return
    elif not security.sasl_oauth_token_url:
        raise HexhailError("sasl_mechanism OAUTHBEARER needs sasl_oauth_token_url, or sasl_aws_region")
    if not (security.sasl_username and security.sasl_password):
        raise HexhailError(
            f"security_protocol {security.security_protocol} needs sasl_username and sasl_password"
        )


def librdkafka_security(security: Security) -> dict[str, object]:
    config: dict[str, object] = {"security.protocol": security.security_protocol}
    if security.uses_sasl:
        config["sasl.mechanism"] = security.sasl_mechanism
    if security.uses_oauth:
        config["oauth_cb"] = tokens_of(security).for_librdkafka
    for name, option in _LIBRDKAFKA_NAMES.items():
        if (value := getattr(security, name)) and not (security.uses_oauth and name.startswith("sasl")):
            config[option] = reveal(value) if isinstance(value, SecretStr) else str(value)
    return config


def aiokafka_security(security: Security) -> dict[str, object]:
    return {
        "security_protocol": security.security_protocol,
        "ssl_context": tls_context(security),
        "sasl_mechanism": security.sasl_mechanism if security.uses_sasl else None,
        "sasl_plain_username": security.sasl_username,
        "sasl_plain_password": reveal(security.sasl_password),
        "sasl_oauth_token_provider": TokenProvider(tokens_of(security)) if security.uses_oauth else None,
    }


def tls_context(security: Security) -> ssl.SSLContext | None:
    if not security.uses_tls:
        return None
    for name in ("ssl_ca_file", "ssl_certificate_file", "ssl_key_file"):
        _require_readable(name, getattr(security, name))
    try:
        context = ssl.create_default_context(cafile=security.ssl_ca_file)
    except ssl.SSLError:
        raise HexhailError(f"ssl_ca_file {security.ssl_ca_file} holds no PEM certificate") from None
    # On by default from Python 3.13, where it would refuse private authorities that librdkafka accepts.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    if security.ssl_certificate_file is not None:
        try:
            # Never None, or OpenSSL would ask for the password on the terminal.
            password = reveal(security.ssl_key_password)
            context.load_cert_chain(security.ssl_certificate_file, security.ssl_key_file, password)
        except ssl.SSLError:
            raise HexhailError(
                "ssl_certificate_file and ssl_key_file are not a matching PEM pair, "
                "or ssl_key_password is wrong"
            ) from None
    return context


def reveal(secret: SecretStr | None) -> str:
    return "" if secret is None else secret.get_secret_value()


def refusal(security: Security, error: KafkaError) -> str | None:
    """Why the broker and this client do not accept each other, if trying again cannot help."""
    said = " ".join(error.str().split())
    if error.code() == KafkaError._AUTHENTICATION and "Disconnected" not in said:
        if security.uses_oauth:
            return f"the token was refused: check its issuer, audience and scope, and sasl_mechanism ({said})"
        return (
            f"the {security.sasl_mechanism} login of {security.sasl_username} was refused: "
            f"check sasl_username, sasl_password and sasl_mechanism ({said})"
        )
    if "certificate verify failed" in said:
        return f"its certificate is not trusted: check ssl_ca_file, and the host name in bootstrap ({said})"
    if "alert" in said and ("certificate" in said or "unknown ca" in said):
        return f"it wants a client certificate that it trusts: check ssl_certificate_file ({said})"
    return None


def _require_readable(name: str, file: Path | None) -> None:
    try:
        if file is not None:
            file.open("rb").close()
    except OSError as error:
        # Without the path: a key pasted in its place would be printed.
        raise HexhailError(f"cannot read the file that {name} names: {error.strerror}") from None
