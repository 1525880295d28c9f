"""Faust talks to Kafka through aiokafka, so librdkafka's security settings need translating."""

import ssl
from collections.abc import Mapping
from typing import Any

from faust.auth import Credentials, SASLCredentials, SSLCredentials

from foretree.errors import InputError

MECHANISMS = ("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512")


def credentials(settings: Mapping[str, Any]) -> Credentials | None:
    protocol = settings.get("security.protocol", "PLAINTEXT").upper()
    context = _tls(settings) if protocol.endswith("SSL") else None
    if not protocol.startswith("SASL"):
        return SSLCredentials(context) if context else None
    mechanism = settings.get("sasl.mechanism") or settings.get("sasl.mechanisms", "GSSAPI")
    if mechanism not in MECHANISMS:
        raise InputError(f"the monitor signs in with {', '.join(MECHANISMS)}, not {mechanism}")
    return SASLCredentials(
        username=settings.get("sasl.username"),
        password=settings.get("sasl.password"),
        ssl_context=context,
        mechanism=mechanism,
    )


def _tls(settings: Mapping[str, Any]) -> ssl.SSLContext:
    context = ssl.create_default_context(
        cafile=settings.get("ssl.ca.location"), cadata=settings.get("ssl.ca.pem")
    )
    context.check_hostname = settings.get("ssl.endpoint.identification.algorithm") != "none"
    if certificate := settings.get("ssl.certificate.location"):
        key, password = settings.get("ssl.key.location"), settings.get("ssl.key.password")
        context.load_cert_chain(certificate, key, password)
    return context
