"""The script on pages with strict policies, with a failed service, and behind nginx."""

import re
import socket
import subprocess
from contextlib import contextmanager

import pytest

from tests.stream.http.script.site import Tab, chosen
from tests.stream.http.sites import running
from tests.support import free_port, wait_for
from tests.support.system import needs
from tests.support.webdrivers import ROOT

ASK_FOR_A_SHELF = """
    fetch("/foretree/v1/recommend", {method: "POST", body: "{}"}).then(() => arguments[0]())
"""
NGINX = """
daemon off; master_process off; pid nginx.pid; error_log stderr;
events {{}}
http {{
    access_log off;
    client_body_temp_path .; proxy_temp_path .;
    fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
    server {{
        listen 127.0.0.1:{port} ssl;
        ssl_certificate site.pem; ssl_certificate_key site.pem;
        location / {{ proxy_pass {site}; }}
        {guide}
    }}
}}
"""


def from_the_guide(page, language):
    return re.search(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.S)[1]


def guides_tag(listener):
    return from_the_guide("prefetching.md", "html").replace("http://127.0.0.1:8080/", listener)


@contextmanager
def nginx(folder, port, site, listener):
    request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=127.0.0.1 -keyout site.pem -out site.pem"
    subprocess.run(
        [needs("openssl"), *request.split()], cwd=folder, check=True, capture_output=True
    )
    guide = from_the_guide("http.md", "nginx").replace("http://127.0.0.1:8080/", listener)
    (folder / "nginx.conf").write_text(NGINX.format(port=port, site=site.url, guide=guide))
    with subprocess.Popen(
        [needs("nginx"), "-p", folder, "-c", "nginx.conf", "-e", "stderr"]
    ) as run:
        try:
            wait_for((folder / "nginx.pid").exists, timeout=30)
            yield
        finally:
            run.terminate()


@pytest.mark.parametrize("tag", ["guide", "self-hosted"])
def test_over_https_behind_the_guides_nginx_a_prefetch_is_used(tab, tag, tmp_path):
    port = free_port()
    url = f"https://127.0.0.1:{port}"
    with running(None, None, tmp_path / "state", origin=[url]) as service:
        tab = Tab(tab.driver, tab.site, service)
        tab.url = url
        own_copy = f'<script async src="{tab.root}/own.js" data-service="/foretree/"></script>'
        script = (ROOT / "stream/foretree_stream/http/public/foretree.js").read_text()
        tab.site.responses[f"{tab.root}/own.js"] = {
            "text": script,
            "content_type": "text/javascript",
        }
        tab.site.head = guides_tag("/foretree/") if tag == "guide" else own_copy
        with nginx(tmp_path, port, tab.site, tab.listener):
            tab.open(tab.home)
            tab.wait_for_prefetch(tab.likely)
            tab.driver.execute_async_script(ASK_FOR_A_SHELF)
            assert tab.seen("dropped") == []
            assert tab.click(tab.likely)["used"]
        assert tab.learned() == [[tab.home, tab.likely]]


def test_a_plain_script_tag_works_even_with_the_id_foretree(tab):
    tab.site.head = f'<script id="foretree" async src="{tab.listener}foretree.js"></script>'
    assert tab.likely in chosen(tab.open(tab.home))
    assert tab.run("return foretree.visitor()")


@pytest.mark.parametrize(
    "policy",
    [
        "script-src 'nonce-n'",
        "require-trusted-types-for 'script'",
        "require-trusted-types-for 'script'; trusted-types other",
    ],
)
def test_under_a_strict_policy_the_page_is_still_fetched(tab, policy):
    tab.site.headers["Content-Security-Policy"] = policy
    tab.open(tab.home)
    tab.wait_for_prefetch(tab.likely)


def test_where_inline_rules_are_forbidden_a_link_hint_takes_over(tab):
    tab.site.headers["Content-Security-Policy"] = f"script-src 'nonce-n' {tab.listener}"
    tab.site.head = f'<script async src="{tab.listener}foretree.js"></script>'
    tab.open(tab.home)
    tab.wait_for_prefetch(tab.likely)


def test_a_service_that_is_down_breaks_none_of_the_guides_calls(tab):
    tab.site.head = guides_tag(f"http://127.0.0.1:{free_port()}/")
    tab.driver.get(tab.url + tab.home)
    wait_for(lambda: tab.seen("warnings"), timeout=30)
    tab.run(from_the_guide("prefetching.md", "js"))
    tab.press(tab.likely)
    wait_for(lambda: tab.driver.current_url.endswith(tab.likely))


def test_a_service_that_fails_after_the_script_came_is_named_in_the_console(tab):
    down = f"http://127.0.0.1:{free_port()}"
    tab.site.head = f'<script src="{tab.listener}foretree.js" data-service="{down}"></script>'
    tab.driver.get(tab.url + tab.home)
    wait_for(lambda: tab.seen("reported"), timeout=30)
    assert chosen(tab.seen("chosen")[0]) == []
    assert tab.seen("warnings")[0].startswith("foretree:")


@pytest.mark.timeout(120)
def test_a_hung_service_does_not_hold_up_the_pages_load(tab):
    with socket.create_server(("127.0.0.1", 0)) as hung:
        tab.site.head = guides_tag(f"http://127.0.0.1:{hung.getsockname()[1]}/")
        tab.driver.get(tab.url + tab.home)
        with hung.accept()[0]:
            assert tab.run("return document.readyState") == "complete"
