"""Every reason why a completion may wait: when it applies, how it is told, what lifts it. Pure."""

from tasksync.github.model import Issue
from tasksync.settings import Settings
from tasksync.sync.planner.situation import Hold, Situation
from tasksync.sync.state.model import Entry, HoldCode, Line

WAITS_FOR: dict[HoldCode, str] = {
    "": "the next push",
    "push": "`push` to be turned on",
    "never": "a person to close it",
    "rights": "the right to write",
    "refused": "the right to write",
    "pull": "its pull request",
    "landed": "the work to land",
    "max_closes": "`tasksync push --force`",
    "label": "the label to exist",
}


def no_rights(s: Situation, cause: str = "") -> str:
    backlog = s.remote.backlog
    cause = cause or ("it is archived" if backlog.archived else "your access is read-only")
    return (
        f"tasksync may not write to {backlog.name} ({cause}). It goes on pull-only and keeps "
        "completions; with triage rights and a token that has them, run `tasksync push`"
    )


def hold_on(completion: Entry, issue: Issue, s: Situation) -> Hold | None:
    """What keeps this completion from closing its issue, `max_closes` aside."""
    settings = s.home.settings
    if not settings.push:
        return Hold("push", "`push` is off")
    if settings.close == "never":
        return Hold("never", '`close` is "never"')
    if s.remote.backlog.read_only:
        return Hold("rights", no_rights(s))
    if refusal := s.remote.refusals.get(("close", issue.number)):
        return Hold("refused", no_rights(s, refusal))
    if settings.close != "always" and issue.open_pulls:
        return Hold("pull", f"{issue.open_pulls[0]} will close it")
    if settings.close == "landed" and (why := s.unlanded.get(completion.folder, "it is unchecked")):
        return Hold("landed", f"the work has not landed ({why}). It closes once it has")
    if completion.held == "refused" and not s.intent.retry:
        return Hold("refused", no_rights(s, "GitHub refused"))
    return None


def too_many(closes: int, s: Situation) -> Hold | None:
    limit = s.home.settings.max_closes
    if closes <= limit or s.intent.force:
        return None
    return Hold(
        "max_closes",
        f"{closes} closes at once is over max_closes ({limit}), so none is made. Look at "
        "`tasksync push --dry-run`, then run `tasksync push --force`",
    )


def no_label(s: Situation) -> Hold:
    return Hold("label", f"there is no label {s.home.settings.label!r}. Check its name")


def may_have_lifted(code: HoldCode, settings: Settings, *, landed: bool, closes: int) -> bool:
    """Whether it is worth a request to find out. Only a pull can lift the other holds."""
    lifted: dict[HoldCode, bool] = {
        "": True,
        "push": settings.push,
        "never": settings.close != "never",
        "pull": settings.close == "always",
        "landed": landed,
        "max_closes": closes <= settings.max_closes,
    }
    return lifted.get(code, False)


def notice(completion: Entry, hold: Hold, now: float) -> Line:
    if hold.code == "max_closes":  # one line for them all
        return Line(f"max-closes-{now}", f"{hold.reason}.", for_user=True)
    topic = "read-only" if hold.code == "rights" else f"{hold.code}-{completion.name}"
    words = f"#{completion.issue} is completed here and stays open: {hold.reason}."
    return Line(topic, words, completion.issue, for_user=True)
