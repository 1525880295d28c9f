import re
from pathlib import Path


def test_every_port_is_published_on_loopback_only(compose):
    ports = [port for service in compose.values() for port in service.get("ports", [])]
    assert {port["host_ip"] for port in ports} == {"127.0.0.1"}
    assert len({port["published"] for port in ports}) == len(ports)


def test_every_image_is_pinned_to_a_release(compose):
    images = [service["image"] for service in compose.values() if "build" not in service]
    assert len(images) == 3
    assert all(re.search(r":v?\d+\.\d+\.\d+$", image) for image in images)


def test_whatever_listens_has_a_health_check(compose):
    assert [name for name, service in compose.items() if "healthcheck" not in service] == [
        "traffic"
    ]


def test_mounted_folders_exist(compose):
    mounts = [mount for service in compose.values() for mount in service.get("volumes", [])]
    folders = [Path(mount["source"]) for mount in mounts if mount["type"] == "bind"]
    assert folders and all(folder.is_dir() for folder in folders)
