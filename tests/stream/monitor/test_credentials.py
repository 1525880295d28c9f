import ssl

import pytest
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
