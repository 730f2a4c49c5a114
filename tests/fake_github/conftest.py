import json

import pytest


@pytest.fixture
def repo(github):
    return github.repository("acme/app")


@pytest.fixture
def ask(github):
    def send(query, token=github.token, **variables):
        payload = json.dumps({"query": query, "variables": variables}).encode()
        return github.answer(f"Bearer {token}", payload).body

    return send


@pytest.fixture
def read(ask):
    """Fields of acme/app, and the types of the errors beside them."""

    def send(fields, **more):
        body = ask('{ repository(owner: "acme", name: "app") { ' + fields + " } }", **more)
        return body["data"]["repository"], [error["type"] for error in body.get("errors", ())]

    return send


@pytest.fixture
def mutate(ask):
    """The type of the refusal, or None."""

    def send(name, **input):
        kind = f"{name[0].upper()}{name[1:]}Input!"
        body = ask(
            f"mutation M($in: {kind}) {{ {name}(input: $in) {{ __typename }} }}", **{"in": input}
        )
        return body["errors"][0]["type"] if "errors" in body else None

    return send
