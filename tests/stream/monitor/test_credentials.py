import ssl
from contextlib import suppress

import pytest
import trustme
from cryptography import x509
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.serialization import pkcs12
from faust.transport.drivers.aiokafka import credentials_to_aiokafka_auth

from foretree.errors import InputError
from foretree_stream.monitor.credentials import credentials


def test_sasl_over_tls_reaches_aiokafka_with_the_broker_verified():
    settings = {
        "security.protocol": "sasl_ssl",
        "sasl.mechanism": "SCRAM-SHA-512",
        "sasl.username": "monitor",
        "sasl.password": "pass",
    }
    given = dict(credentials_to_aiokafka_auth(credentials(settings)))
    context = given.pop("ssl_context")
    assert context.check_hostname and context.verify_mode == ssl.CERT_REQUIRED
    assert given == {
        "security_protocol": "SASL_SSL",
        "sasl_mechanism": "SCRAM-SHA-512",
        "sasl_plain_username": "monitor",
        "sasl_plain_password": "pass",
    }


def test_a_mechanism_that_cannot_be_translated_is_refused_by_name():
    with pytest.raises(InputError, match="not OAUTHBEARER"):
        credentials({"security.protocol": "SASL_SSL", "sasl.mechanism": "OAUTHBEARER"})


AUTHORITY = trustme.CA()
CLIENT = AUTHORITY.issue_cert("monitor")
KEY, CERTIFICATE = CLIENT.private_key_pem.bytes(), CLIENT.cert_chain_pems[0].bytes()
TRUST = {"ssl.ca.pem": AUTHORITY.cert_pem.bytes().decode()}
IDENTITY = {"ssl.key.pem": KEY.decode(), "ssl.certificate.pem": CERTIFICATE.decode()}


def shake_hands(settings, host="broker"):
    """With a broker that demands a client certificate, in memory."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    AUTHORITY.issue_cert("broker").configure_cert(context)
    AUTHORITY.configure_trust(context)
    context.verify_mode = ssl.CERT_REQUIRED
    up, down = ssl.MemoryBIO(), ssl.MemoryBIO()
    ours = credentials({"security.protocol": "ssl", **settings}).context
    client, broker = ours.wrap_bio(down, up, False, host), context.wrap_bio(up, down, True)
    for side in [client, broker] * 3:
        with suppress(ssl.SSLWantReadError):
            side.do_handshake()
    return broker.getpeercert()["subjectAltName"]


def test_the_clients_key_may_be_text_a_file_or_a_keystore(tmp_path):
    key = serialization.load_pem_private_key(KEY, None)
    locked = serialization.BestAvailableEncryption(b"pass")
    certificate = x509.load_pem_x509_certificate(CERTIFICATE)
    store = pkcs12.serialize_key_and_certificates(b"", key, certificate, None, locked)
    (tmp_path / "store").write_bytes(store)
    (tmp_path / "certificate").write_bytes(CERTIFICATE)
    formats = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8
    (tmp_path / "key").write_bytes(key.private_bytes(*formats, locked))
    files = {f"ssl.{part}.location": str(tmp_path / part) for part in ("key", "certificate")}
    keystore = {"ssl.keystore.location": str(tmp_path / "store"), "ssl.keystore.password": "pass"}
    for identity in (IDENTITY, files | {"ssl.key.password": "pass"}, keystore):
        assert shake_hands(TRUST | identity) == (("DNS", "monitor"),)


def test_the_broker_is_verified_unless_a_setting_says_otherwise():
    for trust, host in (({"ssl.ca.location": "probe"}, "broker"), (TRUST, "impostor")):
        with pytest.raises(ssl.SSLCertVerificationError):
            shake_hands(trust | IDENTITY, host)
    assert shake_hands(IDENTITY | {"enable.ssl.certificate.verification": "false"})
    assert shake_hands(
        TRUST | IDENTITY | {"ssl.endpoint.identification.algorithm": "none"}, "other"
    )


@pytest.mark.parametrize("name", ["ssl.sigalgs.list", "ssl.crl.location", "ssl.cipher.suites"])
def test_a_tls_setting_that_cannot_be_applied_is_an_error(name):
    with pytest.raises(InputError, match="cannot use the TLS settings"):
        credentials({"security.protocol": "SSL", name: "nothing"})
