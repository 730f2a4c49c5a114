"""GitHub's ways of failing, as interceptors for the fake GitHub."""

import time

from tasksync.fake_github.server import Response


def inject(github, fault, when=lambda request: True, times=1_000_000):
    """Let `fault` answer the next `times` requests for which `when` holds."""

    def intercept(request, execute):
        nonlocal times
        if times and when(request):
            times -= 1
            return fault(request, execute)
        return execute()

    github.intercept = intercept


def heal(github):
    github.intercept = lambda _, execute: execute()


def mutations(request):
    return request.is_mutation


def status(code, body=b"<html>no</html>", **headers):
    named = {name.replace("_", "-"): str(value) for name, value in headers.items()}
    return lambda *_: Response(body, code, named)


def error(kind, message="Something went wrong", **more):
    return status(200, {"data": None, "errors": [{"type": kind, "message": message, **more}]})


def primary_limit(kind="RATE_LIMITED", seconds=600):
    body = {"errors": [{"type": kind, "message": "API limit exceeded"}]}
    return status(200, body, x_ratelimit_remaining=0, x_ratelimit_reset=int(time.time() + seconds))


def partial(request, execute):
    """A 200 with some data and an error."""
    response = execute()
    if label := (response.body["data"].get("repository") or {}).get("label"):
        label["open"]["nodes"][1:] = [None]
    return Response(response.body | {"errors": [{"type": "INTERNAL", "message": "Partly"}]})


def lost_reply(request, execute):
    execute()


def applied_then_502(request, execute):
    execute()
    return Response(b"", 502)


def edited(change):
    """The real answer, after `change` has been at its body."""

    def fault(request, execute):
        response = execute()
        change(response.body)
        return response

    return fault
