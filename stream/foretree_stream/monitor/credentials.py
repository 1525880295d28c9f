"""Faust talks to Kafka through aiokafka, so librdkafka's security settings need translating."""

import asyncio
import ssl
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from aiokafka.abc import AbstractTokenProvider
from cryptography.hazmat.primitives.serialization import (
    Encoding,
    NoEncryption,
    PrivateFormat,
    pkcs12,
)
from faust.auth import Credentials, OAuthCredentials, SASLCredentials, SSLCredentials

from foretree.errors import InputError
from foretree_stream.log.kafka import iam

MECHANISMS = ("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512")
UNTRANSLATABLE = ("ssl.sigalgs.list", "ssl.engine.location", "ssl.providers")

Settings = Mapping[str, Any]


def credentials(settings: Settings) -> Credentials | None:
    protocol = settings.get("security.protocol", "PLAINTEXT").upper()
    try:
        context = _tls(settings) if protocol.endswith("SSL") else None
    except (OSError, ValueError) as error:
        raise InputError(f"the monitor cannot use the TLS settings: {error}") from None
    if not protocol.startswith("SASL"):
        return SSLCredentials(context) if context else None
    mechanism = settings.get("sasl.mechanism") or settings.get("sasl.mechanisms", "GSSAPI")
    if "oauth_cb" in settings:
        return OAuthCredentials(oauth_cb=_Tokens(settings["oauth_cb"]), ssl_context=context)
    if mechanism not in MECHANISMS:
        known = ", ".join([*MECHANISMS, iam.MECHANISM])
        raise InputError(f"the monitor signs in with {known}, not {mechanism}")
    return SASLCredentials(
        username=settings.get("sasl.username"),
        password=settings.get("sasl.password"),
        ssl_context=context,
        mechanism=mechanism,
    )


class _Tokens(AbstractTokenProvider):
    def __init__(self, callback: Callable[[None], tuple[str, float]]) -> None:
        self._callback = callback

    async def token(self) -> str:
        return (await asyncio.to_thread(self._callback, None))[0]


def _tls(settings: Settings) -> ssl.SSLContext:
    if refused := [name for name in UNTRANSLATABLE if settings.get(name)]:
        raise ValueError(f"Python's TLS has nothing like {refused[0]}")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    verifies = str(settings.get("enable.ssl.certificate.verification")).lower()
    identifies = settings.get("ssl.endpoint.identification.algorithm", "https").lower()
    if verifies in ("false", "f", "0"):
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    elif identifies == "none":
        context.check_hostname = False
    _trust(context, settings)
    if ciphers := settings.get("ssl.cipher.suites"):
        context.set_ciphers(ciphers)
    if curves := settings.get("ssl.curves.list"):
        context.set_ecdh_curve(curves.split(":")[0])  # Python offers only one, so the first choice.
    if identity := _identity(settings):
        with tempfile.NamedTemporaryFile() as file:  # Python reads keys only from files.
            Path(file.name).write_bytes(identity)
            context.load_cert_chain(file.name, password=settings.get("ssl.key.password", ""))
    return context


def _trust(context: ssl.SSLContext, settings: Settings) -> None:
    location = settings.get("ssl.ca.location", "probe")
    if pem := settings.get("ssl.ca.pem"):
        context.load_verify_locations(cadata=pem)
    elif location == "probe":
        context.load_default_certs()
    else:
        context.load_verify_locations(
            **{"capath" if Path(location).is_dir() else "cafile": location}
        )
    if revoked := settings.get("ssl.crl.location"):
        context.load_verify_locations(revoked)
        context.verify_flags |= ssl.VERIFY_CRL_CHECK_LEAF


def _identity(settings: Settings) -> bytes:
    """The client's key and certificates as PEM, from files, from text or from a PKCS#12 store."""
    if store := settings.get("ssl.keystore.location"):
        password = str(settings.get("ssl.keystore.password", "")).encode() or None
        key, own, chain = pkcs12.load_key_and_certificates(Path(store).read_bytes(), password)
        if key is None or own is None:
            raise ValueError(f"{store} lacks a key or a certificate")
        parts = [key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())]
        return b"".join(parts + [each.public_bytes(Encoding.PEM) for each in (own, *chain)])
    parts = [
        Path(path).read_bytes()
        if (path := settings.get(f"ssl.{part}.location"))
        else settings.get(f"ssl.{part}.pem", "").encode()
        for part in ("key", "certificate")
    ]
    return b"\n".join(filter(None, parts))
