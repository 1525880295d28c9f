"""The names that columns usually have, written without case and punctuation."""

import re
from collections.abc import Iterable
from unicodedata import normalize

IDS = (
    "item items itemid product productid sku skuid aid stockcode articleid contentid movieid "
    "videoid pageid itemidlist"
)
URLS = "pagelocation pageurl currenturl url requesturi requesturl"
PAGES = f"{URLS} uri csuri csuripath pagepath pageurlpath urlpath path page request"
USERS = "userid user customerid customer accountid remoteuser"
ADDRESSES = (
    "clientip clientaddr remoteaddr remoteip ip ipaddress useripaddress cip clienthost remotehost "
    "requestip httpxrealip httpxforwardedfor xforwardedfor host"
)

USUAL_NAMES = {
    "item": f"{IDS} {PAGES}",
    "session": "sessionid session usersession visitid visit domainsessionid gasessionid "
    "paramgasessionid sessionkey sid",
    "visitor": "visitorid visitor anonymousid domainuserid userpseudoid fullvisitorid clientid "
    "cookieid distinctid deviceid",
    "user": USERS,
    "alias": "previousid",
    "time": "timestamp eventtimestamp eventtime actiontime derivedtstamp ts time datetime msec "
    "timeiso8601 timelocal occurredat viewedat clickedat createdat invoicedate orderdate "
    "eventdate date",
    "date": "eventdate date",
    "order": "timeframe step seq sequencenumber hitnumber",
    "id": "messageid eventid",
    "event": "eventtype eventname actiontype behaviortype interactiontype type event action",
    "transaction": "transactionid orderid ordernumber invoiceno invoiceid invoice",
    "quantity": "quantity qty",
    "query": "querystring urlquery csuriquery args",
    "forwarded": "httpxforwardedfor xforwardedfor csxforwardedfor httpcfconnectingip "
    "cfconnectingip httpxrealip xrealip originalip",
    "status": "status statuscode httpstatus response responsecode scstatus elbstatuscode",
    "method": "method requestmethod httpmethod csmethod requestverb verb",
    "host": "httphost hostname servername vhost",
    "agent": "useragent httpuseragent contextuseragent csuseragent useragentoriginal",
    "purpose": "secpurpose httpsecpurpose",
}
"""For each role, best first."""
ANY_USUAL = " ".join(USUAL_NAMES.values())


def plain(name: str) -> str:
    """RecBole's headers also carry a type: `item_id:token`."""
    return re.sub(r":(token|float)(_seq)?$|[\W_]", "", normalize("NFKC", name).casefold())


def matches(names: Iterable[str], usual: str) -> dict[str, int]:
    """The names, or nested paths, that end in a usual name, each with its depth. Best first."""
    rank = {name: place for place, name in enumerate(usual.split())}
    found = [
        (depth, rank[ending], name)
        for name in names
        for depth in range(max(0, name.count(".") - 1), name.count(".") + 1)
        if (ending := plain(name.split(".", depth)[-1])) in rank and "refer" not in name.lower()
    ]
    return {name: min(d for d, _, n in found if n == name) for *_, name in sorted(found)}
