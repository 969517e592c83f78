"""The retry policy of HTTP downloads, and the messages for failed responses."""

import requests
from requests.adapters import HTTPAdapter, Retry

TIMEOUT_SECONDS = 60
TRANSIENT_STATUSES = (429, 500, 502, 503, 504)
# Waits 0, 2, 4 and 8 seconds. Retry-After is ignored, since it may ask for hours.
RETRY_POLICY = Retry(
    total=4,
    connect=0,
    read=False,
    backoff_factor=1,
    status_forcelist=TRANSIENT_STATUSES,
    raise_on_status=False,
    respect_retry_after_header=False,
)


class RetryingSession(requests.Session):
    """Repeats a request that gets one of `TRANSIENT_STATUSES`, and returns the last response."""

    def __init__(self) -> None:
        super().__init__()
        for scheme in ("http://", "https://"):
            self.mount(scheme, HTTPAdapter(max_retries=RETRY_POLICY))


def describe_status(status_code: int) -> str:
    if status_code in TRANSIENT_STATUSES:
        return (
            f"the server answered {status_code} to repeated requests, so it is unavailable or "
            "overloaded. Try again later."
        )
    return f"the server answered {status_code}."
