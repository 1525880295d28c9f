"""One day on one site, as each vendor writes it. All must give the same sessions."""

import csv
import io
import json
from datetime import UTC, datetime
from typing import NamedTuple
from urllib.parse import quote

import pyarrow as pa
import pytest

from foretree.errors import InputError
from foretree.readers import read
from foretree.web.addresses import hash_address

BROWSER = "Mozilla/5.0 (X11; Linux x86_64; rv:128.0) Gecko/20100101 Firefox/128.0"
CRAWLER = "Mozilla/5.0 (compatible; bingbot/2.0; +http://www.bing.com/bingbot.htm)"
ANN, BOB = "198.51.100.1", "198.51.100.2"


class Hit(NamedTuple):
    second: int
    client: str
    url: str
    status: int = 200
    method: str = "GET"
    agent: str = BROWSER

    @property
    def epoch(self):
        return 1_706_709_600 + self.second

    def at(self, format="%Y-%m-%dT%H:%M:%SZ"):
        return datetime.fromtimestamp(self.epoch, UTC).strftime(format)

    @property
    def request(self):
        return f"{self.method} {self.url} HTTP/1.1"

    @property
    def path(self):
        return self.url.partition("?")[0]

    @property
    def query(self):
        return self.url.partition("?")[2]

    @property
    def href(self):
        return f"https://shop.example{self.url}"


VIEWS = [Hit(3, ANN, "/p?id=7&token=1"), Hit(1, ANN, "/"), Hit(2, BOB, "/caf%C3%A9")]
NOISE = [
    Hit(4, ANN, "/gone", status=404),
    Hit(5, BOB, "/form", method="POST"),
    Hit(6, "198.51.100.3", "/", agent=CRAWLER),
]
SESSIONS = [["/", "/p?id=7"], ["/caf%C3%A9"]]
CLF = "%d/%b/%Y:%H:%M:%S +0000"


def w3c(fields, delimiter, values):
    def line(hit):
        row = [hit.at("%Y-%m-%d"), hit.at("%H:%M:%S"), hit.client, hit.method, str(hit.status)]
        return f"#Fields: date time c-ip cs-method sc-status {fields}\n" + delimiter.join(
            row + values(hit)
        )

    return line


def combined(h, peer=None):
    return f'{peer or h.client} - - [{h.at(CLF)}] "{h.request}" {h.status} 9 "-" "{h.agent}"'


def haproxy(h, peer, captured):
    return (
        f"Jan 31 14:00:00 lb haproxy[7]: {peer}:{h.second} [{h.at(CLF[:-6])}.250] web~ app/a1 "
        f'0/0/1/2/3 {h.status} 9 - - ---- 1/1/0/0/0 0/0 {{{captured}}} "{h.request}"'
    )


SERVERS = {
    "caddy": lambda h: {
        "ts": h.epoch + 0.5,
        "user_id": "",
        "status": h.status,
        "request": {
            "remote_ip": h.client,
            "method": h.method,
            "host": "shop.example",
            "uri": h.url,
            "headers": {"User-Agent": [h.agent]},
        },
    },
    "traefik": lambda h: {
        "ClientAddr": f"{h.client}:{h.second}",
        "ClientUsername": "-",
        "DownstreamStatus": h.status,
        "RequestMethod": h.method,
        "RequestPath": h.url,
        "request_User-Agent": h.agent,
        "ServiceURL": {"Host": "web:80", "Path": "/x", "User": "nobody"},
        "StartUTC": h.at("%Y-%m-%dT%H:%M:%S.123456789Z"),
    },
    "cloudflare": lambda h: {
        "ClientIP": h.client,
        "ClientRequestMethod": h.method,
        "ClientRequestURI": h.url,
        "ClientRequestUserAgent": h.agent,
        "EdgeResponseStatus": h.status,
        "EdgeStartTimestamp": h.epoch * 10**9,
    },
    "cloudfront": w3c(
        "x-edge-location cs-uri-stem cs-uri-query cs(User-Agent) cs(Cookie)",
        "\t",
        lambda h: ["FRA2", quote(h.path), h.query or "-", quote(h.agent, "/();:+"), "a b"],
    ),
    "iis": w3c(
        "cs-uri-stem cs-uri-query cs(User-Agent)",
        " ",
        lambda h: [h.path, h.query or "-", h.agent.replace(" ", "+")],
    ),
    "w3c with quotes": w3c("cs(User-Agent) cs-uri", " ", lambda h: [f'"{h.agent}"', h.url]),
    "alb": lambda h: (
        f"h2 {h.at()} app/shop/1 {h.client}:{h.second} - -1 -1 -1 {h.status} - 9 9 "
        f'"{h.method} https://shop.example:443{h.url} HTTP/2.0" "{h.agent}" - - - "Root=1"'
    ),
    "haproxy": lambda h: haproxy(h, h.client, f"shop.example|{h.agent}"),
    "nginx behind two proxies": lambda h: (
        f'10.0.0.2 - - [{h.at(CLF)}] "{h.request}" {h.status} 9 "-" "{h.agent}" '
        f'"192.0.2.66, {h.client}, 172.16.0.9"'
    ),
    "apache with the forwarded list first": lambda h: (
        f"{'10.1.1.1, ' * (h.second % 3)}{h.client}{', 192.0.2.1' * (h.second % 2)} - - "
        f'[{h.at(CLF)}] "{h.request}" {h.status} 9 "-" "{h.agent}"'
    ),
    "nginx behind cloudflare": lambda h: f'{combined(h, "10.0.0.2")} "{h.client}, 172.70.1.9"',
    "nginx with a bare forwarded list": lambda h: f"{combined(h, '10.0.0.2')} {h.client} 0.003",
    "nginx through syslog": lambda h: f"Jan  3 14:00:00 web1 nginx[7]: {combined(h)}",
    "nginx through rsyslog": lambda h: f"2024-01-31T14:00:00.1+00:00 web1 nginx: {combined(h)}",
    "nginx through docker compose": lambda h: f"web-1  | {combined(h)}",
    "nginx through kubernetes": lambda h: f"{h.at()} stdout F {combined(h)}",
    "haproxy with the forwarded list first": lambda h: haproxy(
        h, "10.0.0.2", f"https://shop.example/1|{h.client}|{h.agent}"
    ),
    "haproxy with the forwarded list last": lambda h: haproxy(
        h, "10.0.0.2", f"{h.agent}|shop.example|{h.client}, 10.0.0.9"
    ),
    "iis behind a proxy": lambda h: w3c(
        "cs-uri cs(User-Agent) OriginalIP", " ", lambda _: [h.url, f'"{h.agent}"', h.client]
    )(h._replace(client="10.0.0.2")),
    "nginx as json": lambda h: {
        "remote_addr": "10.0.0.2",
        "remote_user": "",
        "http_x_forwarded_for": f"{h.client}, 10.0.0.9",
        "time_iso8601": h.at(),
        "request": h.request,
        "status": str(h.status),
        "http_user_agent": h.agent,
    },
}

TRACKERS = {
    "ga4": lambda h, view: {
        "event_name": "page_view" if view else "scroll",
        "event_timestamp": str(h.epoch * 10**6),
        "user_pseudo_id": h.client[-1],
        "event_params": [
            {"key": "page_location", "value": {"int_value": None, "string_value": h.href}},
            {"key": "ga_session_id", "value": {"int_value": "1", "string_value": None}},
        ],
        "items": [],
    },
    "posthog": lambda h, view: {
        "event": "$pageview" if view else "$autocapture",
        "distinct_id": h.client[-1],
        "timestamp": h.at(),
        "properties": {"$current_url": h.href, "$session_id": "s", "$pathname": h.path},
    },
    "mixpanel": lambda h, view: {
        "event": "$mp_web_page_view" if view else "Sign Up",
        "properties": {"time": h.epoch, "distinct_id": h.client[-1], "$current_url": h.href},
    },
    "amplitude": lambda h, view: {
        "event_type": "[Amplitude] Page Viewed" if view else "[Amplitude] Element Clicked",
        "event_time": h.at("%Y-%m-%d %H:%M:%S.000000"),
        "device_id": h.client[-1],
        "session_id": -1,
        "event_properties": {"[Amplitude] Page Location": h.href},
    },
    "umami": lambda h, view: {
        "website_id": "w",
        "session_id": h.client[-1],
        "visit_id": f"v{h.client[-1]}",
        "distinct_id": "",
        "url_path": h.path,
        "url_query": h.query,
        "event_type": 1 if view else 2,
        "created_at": h.at(),
    },
}


def as_lines(rows):
    return "".join(f"{row if isinstance(row, str) else json.dumps(row)}\n" for row in rows)


def as_csv(rows):
    """With JSON in the cells that nest."""
    writer = csv.DictWriter(text := io.StringIO(), rows[0])
    writer.writeheader()
    for row in rows:
        writer.writerow(
            {k: json.dumps(v) if type(v) in (dict, list) else v for k, v in row.items()}
        )
    return text.getvalue()


FORMS = {
    "lines": as_lines,
    "csv": as_csv,
    "array": json.dumps,
    "indented array": lambda rows: json.dumps(rows, indent=2),
    "reply of an api": lambda rows: json.dumps({"next": None, "results": rows}),
}


@pytest.mark.parametrize("server", SERVERS)
def test_a_servers_log_gives_the_successful_page_views_of_people(write, server):
    reading = read(write(as_lines(map(SERVERS[server], VIEWS + NOISE)), "log"), keep_query="id")
    records = list(reading.records())
    assert [record.items for record in records] == SESSIONS
    assert [record.visitor for record in records] == [hash_address(ANN), hash_address(BOB)]
    assert int(records[0].time) == VIEWS[1].epoch
    assert reading.report.dropped == {"failed or redirected": 1, "not a GET": 1, "bot": 1}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("tracker", TRACKERS)
def test_a_trackers_export_gives_its_page_views_in_any_form(load, tracker, form):
    rows = [TRACKERS[tracker](hit, hit in VIEWS) for hit in [*VIEWS, NOISE[0]]]
    sessions, report = load(FORMS[form](rows), "export", keep_query="id")
    assert (sessions, report.dropped) == (SESSIONS, {"other event": 1})


def test_a_vendors_other_columns_apply_when_flags_name_the_item_and_the_visitor(load):
    log = as_lines(map(SERVERS["cloudflare"], VIEWS + NOISE))
    flags = {"item": "ClientRequestURI", "visitor": "ClientIP", "keep_query": "id"}
    assert load(log, "log", **flags)[0] == SESSIONS


@pytest.mark.parametrize(
    "pattern",
    [
        '$msec|$http_x_forwarded_for|$upstream_addr "$request" $status $host "$http_user_agent"',
        "log_format timed '$msec|${http_x_forwarded_for}|$upstream_addr '\n"
        """    '"$request" $status $host "$http_user_agent"';""",
    ],
)
def test_any_other_log_is_read_by_its_nginx_format(load, pattern):
    def line(h):
        return f'{h.epoch}.1|{h.client}, ::1|a:1, b:1 "{h.request}" {h.status} shop "{h.agent}"'

    log = as_lines([*map(line, VIEWS + NOISE), "restarted"])
    sessions, report = load(log, "log", log_pattern=pattern, keep_query="id")
    assert sessions == SESSIONS
    assert report.broken[0].endswith("log:7: does not fit --log-pattern")
    with pytest.raises(InputError, match="see --log-pattern"):
        load(log, "log")


def test_a_w3c_log_may_change_its_fields(load):
    log = (
        f"#Fields: date time c-ip cs-uri-stem\n2024-01-31 14:00:01 {ANN} /a\n"
        f"#Fields: cs-uri-stem sc-status c-ip date time\n/b 200 {ANN} 2024-01-31 14:00:02\n"
        f"/c 500 {ANN} 2024-01-31 14:00:03\n/d 200\n"
    )
    sessions, report = load(log, "log")
    assert (sessions, report.dropped) == ([["/a", "/b"]], {"failed or redirected": 1, "broken": 1})


def test_a_json_log_may_begin_with_a_line_that_is_no_request(load):
    log = as_lines([{"ts": 1, "msg": "started"}, SERVERS["caddy"](VIEWS[1])]).rstrip()
    assert load(log, "log")[0] == [["/"]]


def test_recboles_typed_header_is_understood(load):
    table = "user_id:token\titem_id:token\ttimestamp:float\n1\tb\t2.0\n1\ta\t1.0\n"
    assert load(table, "shop.inter")[0] == [["a", "b"]]


def test_a_table_with_an_item_id_is_not_taken_for_recboles():
    columns = {"visitor_id": ["a", "a", "b"], "user_id": ["", "ann", ""], "visit_id": [1, 1, 2]}
    records = read(pa.table(columns | {"item_id": ["x", "y", "z"]})).records()
    assert [(each.items, each.session, each.visitor, each.user) for each in records] == [
        (["x", "y"], "1", "a", "ann"),
        (["z"], "2", "b", None),
    ]


def test_recboles_overlapping_sequences_are_not_taken_for_items(load):
    table = "session_id:token\titem_id_list:token_seq\titem_id:token\n1\ta b\tc\n"
    with pytest.raises(InputError, match="sequences overlap"):
        load(table, "shop.train.inter", item="item_id_list")


def test_each_line_of_a_forwarded_header_counts_in_caddys_log(load):
    rows = [SERVERS["caddy"](hit._replace(client="10.0.0.2")) for hit in VIEWS]
    for row, hit in zip(rows, VIEWS):
        row["request"]["headers"]["X-Forwarded-For"] = [hit.client, "10.0.0.9"]
    assert load(as_lines(rows), "log", keep_query="id")[0] == SESSIONS


def test_a_log_that_shows_only_the_proxy_is_refused_unless_that_is_meant(load):
    hits = [Hit(n, ANN, f"/{n}", agent=f"{BROWSER}.{n}") for n in range(5)]
    log = as_lines(combined(hit, "172.17.0.1") for hit in hits)
    with pytest.raises(InputError, match=r"all visitors would be one.*--visitor client_ip"):
        load(log, "log")
    one_session = [[hit.url for hit in hits]]
    assert load(log, "log", visitor="client_ip")[0] == one_session
    assert load(as_lines(map(combined, hits)), "log")[0] == one_session


@pytest.mark.parametrize(
    ("peers", "agents", "requests"),
    [(["10.0.0.2"], 0, 100), (["203.0.113.9"], 3, 100), (["172.70.1.1", "162.158.2.2"], 1, 4)],
    ids=["no agents are logged", "a public proxy", "Cloudflare"],
)
def test_a_log_with_few_agents_that_shows_only_proxies_is_refused(load, peers, agents, requests):
    hits = [Hit(1, ANN, "/", agent=f"{BROWSER}.{n % (agents or 1)}") for n in range(requests)]
    lines = [combined(hit, peers[n % len(peers)]) for n, hit in enumerate(hits)]
    log = as_lines(line if agents else line.partition(' "-"')[0] for line in lines)
    with pytest.raises(InputError, match="all visitors would be one"):
        load(log, "log")
    assert load(log, "log", visitor="client_ip")[1].kept == requests


def test_the_sites_own_host_is_not_taken_for_its_one_visitor(load):
    rows = [{"host": "shop.example", "url": "/", "user_agent": f"{BROWSER}.{n}"} for n in range(5)]
    with pytest.raises(InputError, match="'host' seems to hold a proxy or the site itself"):
        load(as_lines(rows), "log")


def test_a_cloudflare_workers_own_requests_are_not_views(load):
    sources = ("eyeball", "edgeWorkerFetch")
    rows = [SERVERS["cloudflare"](h) | {"ClientRequestSource": s} for h in VIEWS for s in sources]
    sessions, report = load(as_lines(rows), "log", keep_query="id")
    assert (sessions, report.other_events) == (SESSIONS, {"edgeWorkerFetch": 3})


def test_ga4_events_that_share_their_batchs_time_keep_their_order_in_it(load):
    places = {"/third": "2", "/second": "1", "/first": None}
    rows = [
        TRACKERS["ga4"](Hit(1, ANN, url), True) | {"batch_event_index": place}
        for url, place in places.items()
    ]
    assert load(as_lines(rows), "export")[0] == [["/first", "/second", "/third"]]


def test_a_format_may_give_the_url_in_pieces_and_the_client_in_a_header(load):
    pattern = "$remote_addr $http_x_real_ip $msec $uri$is_args$args $status"
    log = as_lines(f"10.0.0.2 {h.client} {h.epoch} {h.url} 200" for h in VIEWS)
    assert load(log, "log", log_pattern=pattern, keep_query="id")[0] == SESSIONS


@pytest.mark.parametrize(
    "before", ["caddy-1  | ", "Jan 31 14:00:00 web caddy[7]: ", "1.5\tinfo\thandled request\t"]
)
def test_json_after_other_text_is_refused_as_that(load, before):
    with pytest.raises(InputError, match="JSON after other text"):
        load(as_lines(before + json.dumps(SERVERS["caddy"](hit)) for hit in VIEWS), "log")


def test_a_request_that_a_warning_of_caddys_quotes_is_no_view(load):
    def line(uri, **fields):
        return json.dumps({"ts": 1, "request": {"remote_ip": "81.2.69.1", "uri": uri}, **fields})

    lines = [line("/a", msg="handled request", status=200), line("/b", msg="aborting")]
    assert load("\n".join(lines), "caddy.log")[0] == [["/a"]]


def test_a_json_log_may_begin_with_several_lines_of_text(load):
    request = json.dumps({"ClientHost": "81.2.69.1", "RequestPath": "/a"})
    sessions, _ = load("INF Starting\n" * 3 + f"{request}\n" * 4, "traefik.log")
    assert sessions == [["/a"] * 4]


def test_a_load_balancers_log_as_athena_exports_it_gives_only_its_views(load):
    rows = ["200,GET,https://x.example/a", "404,GET,https://x.example/b", "200,POST,/c"]
    header = "client_ip,elb_status_code,request_verb,request_url\n"
    assert load(header + "".join(f"81.2.69.1,{row}\n" for row in rows))[0] == [["/a"]]


@pytest.mark.parametrize("key", ["data", "results"])
def test_json_rows_under_a_list_of_columns_are_clicks_and_not_sessions(load, key):
    table = {"columns": ["user_id", "item_id", "ts"], key: [[1, 8, 20], [1, 7, 10]]}
    assert load(json.dumps(table), "reply.json")[0] == [["7", "8"]]
