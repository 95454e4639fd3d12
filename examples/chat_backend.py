"""A chat tutor's back end that reports events to `turncraft serve` and asks when to speak.

Usage: python examples/chat_backend.py http://127.0.0.1:8000
It plays five minutes of one scripted chat, without waiting for the clock.
"""

import json
import os
import sys
import time
import uuid
from http.client import HTTPException
from urllib.error import HTTPError
from urllib.request import Request, urlopen


def send_request(method, url, body=None):
    """Return the response. A request is applied once, so it is safe to retry after any failure."""
    token = os.environ.get("TURNCRAFT_TOKEN", "")
    headers = {"Content-Type": "application/json", "Authorization": f"Bearer {token}"}
    request = Request(url, json.dumps(body).encode(), headers, method=method)
    for _ in range(30):
        try:
            with urlopen(request, timeout=15) as response:
                return json.load(response)
        except HTTPError as error:
            if error.code < 500:
                raise ValueError(error.read().decode()) from None
        except OSError, HTTPException:
            pass
        time.sleep(1)
    raise TimeoutError(f"{url} is unavailable.")


def run_chat(service_url, student, messages):
    """Run one session. `messages` lists the time, in seconds, and the text of the student's."""
    url = f"{service_url}/sessions/{uuid.uuid4()}"
    tick = send_request("PUT", url, {"student": student})["tick"]

    def report_message(now, actor, text):
        send_request("POST", f"{url}/events", [{"time": now, "actor": actor, "event": "message"}])
        print(f"{now:5.0f} s  {actor}: {text}")

    for now in (index * tick for index in range(int(300 / tick))):
        for sent_at, text in messages:
            if now - tick < sent_at <= now:
                report_message(sent_at, "student", text)
        if send_request("POST", f"{url}/decisions", {"time": now})["speak"]:
            report_message(now, "tutor", "(Your language model writes this.)")
    send_request("POST", f"{url}/end")


if __name__ == "__main__":
    run_chat(sys.argv[1], "u7", [(10, "Why does my loop never stop?"), (170, "It works now.")])
