"""Amazon MSK's IAM login: SASL/OAUTHBEARER, with a token that AWS's signer makes."""

import os
import re
from collections.abc import Mapping
from typing import Any

from foretree.errors import InputError

MECHANISM = "AWS_MSK_IAM"
"""The name that Java's clients use. librdkafka has none, and `-X` cannot carry a callback."""
MECHANISM_SETTINGS = ("sasl.mechanism", "sasl.mechanisms")
_REGION = re.compile(r"\.kafka(?:-serverless)?\.([a-z0-9-]+)\.amazonaws\.com")


def with_iam_login(brokers: str, settings: Mapping[str, Any]) -> Mapping[str, Any]:
    """The settings as librdkafka needs them. Those that name another mechanism stay as they are."""
    if MECHANISM not in map(settings.get, MECHANISM_SETTINGS):
        return settings
    try:
        from aws_msk_iam_sasl_signer import MSKAuthTokenProvider
    except ImportError:
        raise InputError(f"{MECHANISM} needs AWS's signer: pip install 'foretree[msk]'") from None
    regions = [*_REGION.findall(brokers), *map(os.getenv, ("AWS_REGION", "AWS_DEFAULT_REGION"))]
    if not (region := next(filter(None, regions), None)):
        raise InputError(f"the region is not in the name {brokers}: set AWS_REGION")

    def token(_config: object = None) -> tuple[str, float]:
        signed, expiry_milliseconds = MSKAuthTokenProvider.generate_auth_token(region)
        return signed, expiry_milliseconds / 1000

    try:
        token()  # In librdkafka's thread the cause would show only as a timeout.
    except Exception as error:
        raise InputError(f"cannot sign in to MSK; are there AWS credentials? {error}") from None
    others = {name: value for name, value in settings.items() if name not in MECHANISM_SETTINGS}
    login = {"sasl.mechanism": "OAUTHBEARER", "oauth_cb": token}
    return {"security.protocol": "SASL_SSL", **others, **login}
