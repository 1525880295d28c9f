"""What managed services ask of a client. The broker is real, and AWS's parts are stand-ins."""

import base64
import json
import os
import time
from concurrent.futures import Future
from contextlib import ExitStack, closing

import pytest
import trustme
from confluent_kafka import KafkaError, KafkaException
from confluent_kafka.admin import (
    AdminClient,
    NewTopic,
    ScramCredentialInfo,
    ScramMechanism,
    UserScramCredentialUpsertion,
)
from cryptography.hazmat.primitives import serialization

from foretree.errors import InputError
from foretree_stream import Client
from foretree_stream.log.kafka import Connection, KafkaUnavailable, Sender, ensure_topics
from foretree_stream.log.kafka.topics import cleanup_policy
from tests.support import Process, Server, free_port, wait_for
from tests.support.brokers import Broker
from tests.support.scrapes import total

MSK = "b-1.shop.c2.kafka.eu-west-1.amazonaws.com:9098"
IAM = {"sasl.mechanism": "AWS_MSK_IAM"}
MODULES = "org.apache.kafka.common.security"


@pytest.fixture(scope="module")
def secured(tmp_path_factory):
    """The addresses of a broker's SCRAM and OAUTHBEARER listeners, and the TLS that both demand."""
    folder, authority = tmp_path_factory.mktemp("secured"), trustme.CA()

    def pems(name):
        leaf = authority.issue_cert(name)
        key = serialization.load_pem_private_key(leaf.private_key_pem.bytes(), None)
        formats = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8
        key = key.private_bytes(*formats, serialization.NoEncryption())
        return key.decode(), leaf.cert_chain_pems[0].bytes().decode()

    (folder / "broker.pem").write_text("".join(pems("127.0.0.1")))
    authority.cert_pem.write_to_path(folder / "ca.pem")
    plain, scram, oauth, controller = (f"127.0.0.1:{free_port()}" for _ in range(4))
    properties = {
        "listeners": f"PLAINTEXT://{plain},SCRAM://{scram},OAUTH://{oauth},CONTROLLER://{controller}",
        "controller.quorum.voters": f"1@{controller}",
        "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,"
        "SCRAM:SASL_SSL,OAUTH:SASL_SSL",
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": folder / "broker.pem",
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": folder / "ca.pem",
        "listener.name.scram.ssl.client.auth": "required",
        "listener.name.scram.sasl.enabled.mechanisms": "SCRAM-SHA-512",
        "listener.name.scram.scram-sha-512.sasl.jaas.config": f"{MODULES}.scram."
        "ScramLoginModule required;",
        "listener.name.oauth.sasl.enabled.mechanisms": "OAUTHBEARER",
        "listener.name.oauth.oauthbearer.sasl.jaas.config": f"{MODULES}.oauthbearer."
        'OAuthBearerLoginModule required unsecuredLoginStringClaim_sub="broker";',
    }
    tls = dict(zip(("ssl.key.pem", "ssl.certificate.pem"), pems("client")))
    with Broker(folder, properties=properties):
        admin = AdminClient({"bootstrap.servers": plain})
        hashing = ScramCredentialInfo(ScramMechanism.SCRAM_SHA_512, 4096)
        user = UserScramCredentialUpsertion("shop", hashing, b"s3cret")
        admin.alter_user_scram_credentials([user])["shop"].result()
        yield scram, oauth, tls | {"ssl.ca.location": str(folder / "ca.pem")}


def scram_login(password="s3cret"):
    login = {"sasl.mechanism": "SCRAM-SHA-512", "sasl.username": "shop", "sasl.password": password}
    return {"security.protocol": "SASL_SSL", **login}


@pytest.fixture
def aws(monkeypatch):
    """Made-up credentials, and no way for the signer to look for others."""
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "BOTO_CONFIG"):
        monkeypatch.setenv(name, os.devnull)
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "STANDIN")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "stand-in")


@pytest.mark.slow
@pytest.mark.parametrize("login", ["scram", "iam"])
def test_serve_the_bridge_and_the_monitor_work_behind_tls_and_a_login(
    secured, login, aws, tmp_path, monkeypatch
):
    scram, oauth, tls = secured
    brokers, settings, env = scram, tls | scram_login() | {"compression.type": "lz4"}, {}
    if login == "iam":
        brokers, settings = oauth, tls | IAM | {"compression.type": "zstd"}
        env = unsigned_tokens(tmp_path, monkeypatch)
    flags = [f"-X{name}={value}" for name, value in settings.items()]
    connection, listen = Connection(brokers, login, settings), f"127.0.0.1:{free_port()}"
    topic, where = f"{login}-events", ["--brokers", brokers, "--prefix", login, *flags]
    connection.admin.create_topics([NewTopic(topic, 1)])[topic].result()
    with ExitStack() as stack:
        options = ["--partitions", 1, "--min-visitors", 1, "--outcomes-share", 1, *flags]
        server = stack.enter_context(Server(brokers, login, tmp_path / "state", *options, env=env))
        server.wait_until_ready()
        fields = ["--item", "page", "--visitor", "who", "--disorder", "0.1s"]
        bridge = stack.enter_context(Process("bridge", "--topic", topic, *fields, *where, env=env))
        monitor = stack.enter_context(Process("monitor", "--listen", listen, *where, env=env))
        events = [json.dumps({"who": "v", "page": page}).encode() for page in "ab"]
        with closing(Sender(connection)) as sender:
            sender.deliver(topic, [(event, None, 0) for event in events]).result()
        bridge.wait_for(lambda: server.metric("foretree_events") == 2, "the bridge's two clicks")

        client = stack.enter_context(Client(brokers, login, kafka=settings, timeout=120))

        def is_judged():
            # A long id makes the batch worth compressing, or librdkafka would send it as it is.
            visitor = f"{time.time()}" * 20
            assert client.predict(["a"], k=1, visitor=visitor)[0].item == "b"
            client.learn(["b"], visitor=visitor)
            return total(listen, "foretree_monitor_hits_total")

        monitor.wait_for(is_judged, "a judged prediction", interval=0.5)
        assert "s3cret" not in server.output + bridge.output + monitor.output


def unsigned_tokens(folder, monkeypatch):
    """Replaces the signer, here and in subprocesses, by one whose tokens Apache Kafka accepts."""
    parts = [{"alg": "none"}, {"sub": "shop", "exp": time.time() + 3_600}]
    token = ".".join(
        base64.urlsafe_b64encode(json.dumps(p).encode()).decode().strip("=") for p in parts
    )
    answer = (f"{token}.", parts[1]["exp"] * 1000)
    (folder / "aws_msk_iam_sasl_signer.py").write_text(
        f"class MSKAuthTokenProvider:\n    generate_auth_token = lambda region: {answer!r}\n"
    )
    signer = "aws_msk_iam_sasl_signer.MSKAuthTokenProvider.generate_auth_token"
    monkeypatch.setattr(signer, lambda region: answer)
    monkeypatch.setenv("AWS_REGION", "eu-west-1")
    return {"PYTHONPATH": os.pathsep.join([str(folder), os.environ.get("PYTHONPATH", "")])}


@pytest.mark.slow
def test_a_wrong_password_is_named_and_not_shown(secured):
    scram, _, tls = secured
    with pytest.raises(KafkaUnavailable, match=r"(?i)authentication") as refusal:
        Connection(scram, settings=tls | scram_login("hunter2")).check()
    assert "hunter2" not in str(refusal.value)


def test_the_iam_login_is_a_token_that_is_signed_for_the_brokers_region(aws):
    settings = Connection(MSK, settings=IAM).client_settings
    token, expiry = settings["oauth_cb"](None)
    url = base64.urlsafe_b64decode(token + "==").decode()
    assert url.startswith("https://kafka.eu-west-1.amazonaws.com/?Action=kafka-cluster%3AConnect")
    assert "X-Amz-Credential=STANDIN" in url and time.time() < expiry < time.time() + 3_600
    assert (settings["security.protocol"], settings["sasl.mechanism"]) == (
        "SASL_SSL",
        "OAUTHBEARER",
    )


def test_an_iam_login_without_a_region_or_credentials_says_which(aws, monkeypatch):
    with pytest.raises(InputError, match="set AWS_REGION"):
        Connection("127.0.0.1:1", settings=IAM).producer()

    def fail(region):
        raise AttributeError("no credentials")

    monkeypatch.setattr("aws_msk_iam_sasl_signer.MSKAuthTokenProvider.generate_auth_token", fail)
    monkeypatch.setenv("AWS_REGION", "eu-west-1")
    with pytest.raises(InputError, match="are there AWS credentials"):
        Connection("127.0.0.1:1", settings=IAM).producer()


def test_topics_are_created_where_segment_settings_are_refused(brokers, prefix, monkeypatch):
    create = AdminClient.create_topics

    def as_msk_serverless(admin, topics, **options):
        if {"segment.ms", "max.compaction.lag.ms"}.isdisjoint(topics[0].config):
            return create(admin, topics, **options)
        refusal = Future()
        refusal.set_exception(KafkaException(KafkaError(KafkaError.POLICY_VIOLATION)))
        return {topics[0].topic: refusal}

    monkeypatch.setattr(AdminClient, "create_topics", as_msk_serverless)
    connection = Connection(brokers, prefix)
    names = [connection.topics.sessions, connection.topics.users]
    assert ensure_topics(connection, names, 2) == dict.fromkeys(names, 2)
    wait_for(lambda: [cleanup_policy(connection, name) for name in names] == ["delete", "compact"])


@pytest.mark.parametrize("name", ["compression.type", "compression.codec"])
def test_the_users_compression_outranks_a_clients_own(name):
    assert Connection(MSK).compression("lz4") == "lz4"
    assert Connection(MSK, settings={name: "gzip"}).compression("lz4") == "gzip"
