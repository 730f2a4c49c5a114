"""Which hosts the user has set up, and the endpoint and token for each, as gh decides."""

import os
import re
import threading
from contextlib import suppress
from functools import cache

from tasksync.errors import NoToken
from tasksync.git.checkout import ask
from tasksync.system.surroundings import gh_config_dir

GITHUB = "github.com"
COMMAND = "token_command"  # the setting, and the source of its tokens

_COMMAND_SECONDS = 30
_printed: dict[tuple[str, str], str] = {}  # tokens, by command and host
_ONE_COMMAND_AT_A_TIME = threading.Lock()


def hosts_file() -> str:
    return f"{gh_config_dir()}/hosts.yml"


def _logged_in() -> list[str]:
    with suppress(OSError, ValueError), open(hosts_file(), encoding="utf-8-sig") as file:
        return re.findall(r"(?m)^\"?([\w.-]+)\"?:", file.read().lower())
    return []


def _chosen() -> str:
    return os.environ.get("GH_HOST", "").strip().lower()


def known_hosts() -> set[str]:
    """The only hosts that a remote may lead to."""
    return {_chosen()} if _chosen() else {GITHUB, *_logged_in()}


def default_host() -> str:
    logged_in = _logged_in()
    return _chosen() or (logged_in[0] if len(logged_in) == 1 else GITHUB)


def override() -> str:
    return os.environ.get("GITHUB_GRAPHQL_URL", "").strip()


def _is_cloud(host: str) -> bool:
    return host == GITHUB or host.endswith(".ghe.com")


def usual_endpoint(host: str) -> str:
    return f"https://api.{host}/graphql" if _is_cloud(host) else f"https://{host}/api/graphql"


def is_redirected(host: str) -> bool:
    return override() not in ("", usual_endpoint(host))


def endpoint(host: str) -> str:
    return override() or usual_endpoint(host)


def rest_endpoint(host: str) -> str:
    """Enterprise Server has /api/graphql beside /api/v3. Elsewhere REST is at the root."""
    base = endpoint(host).rstrip("/").removesuffix("/graphql")
    return f"{base}/v3" if base.endswith("/api") else base


def token(host: str) -> tuple[str, str]:
    """The token, and where it came from."""
    if command := _token_command():
        with _ONE_COMMAND_AT_A_TIME:
            return _printed.get((command, host)) or _run(command, host), COMMAND
    cloud = override() or _is_cloud(host)
    names = [f"{stem}_{'' if cloud else 'ENTERPRISE_'}TOKEN" for stem in ("GH", "GITHUB")]
    for name in names:
        if found := os.environ.get(name, "").strip():
            return found, name
    # gh's login is for the host's own endpoint, and must not follow an override elsewhere.
    if is_redirected(host):
        raise NoToken(f"No token for GITHUB_GRAPHQL_URL. Set {names[0]}.")
    if found := _ask_gh(host):
        from tasksync.text import screen

        screen.learn_token(found)
        return found, "gh auth token"
    raise NoToken(f"No token for {host}. Run `gh auth login`, or set {names[0]}.")


def renew_token(host: str) -> bool:
    """Run `token_command` again. False if there is none or it fails: then the old token stays."""
    if command := _token_command():
        with _ONE_COMMAND_AT_A_TIME, suppress(NoToken):
            return bool(_run(command, host))
    return False


def _token_command() -> str:
    """Never from a repository's file or a stored list, since it runs with the user's rights."""
    from tasksync import config

    named = config.environment().get(config.variable(COMMAND))
    return str(named or config.read_file(config.user_file()).get(COMMAND, "")).strip()


def _run(command: str, host: str) -> str:
    import subprocess

    from tasksync.text import screen

    def failure(what: str) -> NoToken:  # never with its output, which may hold a secret
        remedy = "Run it in your home folder to see why. It must print a token and nothing else."
        return NoToken(f"`{COMMAND}` {what}. {remedy}")

    try:
        ran = subprocess.run(
            command,
            shell=True,
            cwd=os.path.expanduser("~"),  # so that it never starts a script of the checkout's
            env={**os.environ, "GH_HOST": host},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_COMMAND_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise failure(f"did not finish in {_COMMAND_SECONDS} s") from None
    except OSError as error:
        raise failure(f"could not start ({error.strerror})") from None
    if ran.returncode:
        raise failure(f"failed with exit status {ran.returncode}")
    printed = ran.stdout.decode("utf-8-sig", errors="replace").strip()
    if not re.fullmatch(r"[!-~]+", printed):
        raise failure("printed more than a token" if printed else "printed nothing")
    screen.learn_token(printed)
    _printed[command, host] = printed
    return printed


@cache
def _ask_gh(host: str) -> str:
    # On macOS, gh may wait for the user to answer the keychain's dialog.
    return ask("gh", "auth", "token", "--hostname", host, seconds=_COMMAND_SECONDS) or ""
