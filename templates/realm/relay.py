"""Answers each line, an HTTP request, with a line, so that hundreds of queries need one start of Python."""

import base64
import http.client
import json
import sys

answer: tuple[int | str, str]
for line in sys.stdin:
    address, method, target, timeout, kind, body = json.loads(line)
    connection = http.client.HTTPConnection(address, timeout=timeout)
    try:
        connection.request(method, target, base64.b64decode(body) or None, {"Content-Type": kind})
        reply = connection.getresponse()
        answer = reply.status, base64.b64encode(reply.read()).decode()
    except TimeoutError:
        answer = "timeout", ""
    except (OSError, http.client.HTTPException) as error:
        answer = "error", getattr(error, "strerror", None) or str(error)
    connection.close()
    print(json.dumps(answer), flush=True)
