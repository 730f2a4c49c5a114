"""The JSON Schemas in docs/schemas/, made from the result types. `make manual` writes them."""

import json

from pydantic.json_schema import GenerateJsonSchema

from tasksync.cli import results
from tasksync.cli.in_a_run import DetailInAJob
from tasksync.plan.holds import HOLDS

RESULTS = {
    "attach": results.Attachment,
    "baseline": results.Baseline,
    "check": results.Check,
    "doctor": results.Diagnosis,
    "expand": results.Expansion,
    "graph": results.Graph,
    "init": results.Labels,
    "install": results.Setup,
    "list": results.Issues,
    "log": results.Log,
    "next": results.TaskChange,
    "publish": results.Publication,
    "publish-dry-run": results.Drafts,
    "report": results.Report,
    "run": results.Run,
    "show": results.IssueDetail,
    "show-in-a-job": DetailInAJob,
    "skip": results.Skip,
    "start": results.Start,
    "status": results.Status,
    "sync": results.Sync,
    "verify": results.Verification,
    "whisper": results.Whisper,
}

_OUTCOMES = (
    "delivered, answered (with no change), split, closed (it needed no work), asked, failed, "
    "parked (the last attempt failed), withdrawn (closed or unlabelled meanwhile), lost (its lease "
    "was taken over), stopped, skipped, or planned in a dry run"
)
_RUN_REASONS = (
    "withheld, assigned, not_queued, not_a_runs, max_open, on_rejected, stack_behind, stack_unfit, "
    "stack_busy, leased, unreadable or no_work"
)
_LOCAL = "Known only on the machine that made the attempt"

# What a field's name and type do not say. A subclass has the meanings of its base.
MEANINGS = {
    "Action.kind": "For a task: create_task, update_task or remove_task. On GitHub: close, label, "
    "unlabel, comment, assign or create_label. For a completion that waits: hold or refuse",
    "Action.outcome": "It is unknown if the write may not have been applied",
    "ListSync.list": "Null if the command named no list, and for the repository's own row",
    "ListSync.new": "Whether this is the list's first sync",
    "ListSync.whispers": "The lines for the model",
    "ListSync.notices": "The lines for you",
    "ListSync.error": "Why this list could not be synced",
    "Sync.drift": "Whether a named list, or the repository, has any action other than a hold",
    "Attachment.carried": "How many tasks were brought over from an earlier list",
    "IssueRow.state": "blocked is not free to take, done is completed and still open, and "
    "left_out is left out by a filter",
    "IssueRow.task": "The id of its main task, as it is after a pull",
    "IssueRow.waits_for": "The open issues of this repository that it waits for",
    "IssueRow.waits_elsewhere": "Those in other repositories, such as other/lib#7",
    "IssueRow.note": "The reason, in words",
    "IssueRow.reason": "started, claimed, labelled, left, blocked, parent, withheld, assigned, "
    "in_review, skipped, waiting, answered, feedback, filtered, closed, completed_elsewhere, "
    "unpushed, or the code of a hold. Null for an issue that is simply ready",
    "IssueRow.remedy": "A command that moves the issue on",
    "IssueRow.priority": "The field's value, or the label that ranks it",
    "IssueRow.labels": "Its labels, less the progress label",
    "IssueRow.caution": "Why the label does not vouch for the text",
    "IssueRow.run_note": "Why a run leaves the issue alone, though a session may take it",
    "IssueRow.run_reason": _RUN_REASONS,
    "IssueDetail.description": "The cleaned and fenced text",
    "IssueDetail.comments": "The maintainers' comments, fenced",
    "IssueDetail.comments_withheld": "How many are hidden, or by other people",
    "IssueDetail.comments_omitted": "How many older ones were left out for lack of room",
    "IssueDetail.comments_command": "The command that prints those too",
    "IssueDetail.pictures_left_out": "Which pictures were not fetched, and why",
    "IssueDetail.attempts": "What runs have tried, oldest first",
    "IssueDetail.attempts_omitted": "How many older attempts were left out for lack of room",
    "IssueDetail.attempts_error": "Why the remote's attempts are unknown",
    "DetailInAJob.description_rest": "The rest of a text that is too long for description",
    "DetailInAJob.diff": "The diff of a run's open pull request for another issue",
    "PullRequest.changes_requested": "The requests for changes that still stand",
    "PullRequest.asks": "The other reviews and comments that ask for work and still stand",
    "PullRequest.threads": "Those with a comment that still stands",
    "PullRequest.rejected": "It was closed unmerged. The last such is shown while none is open",
    "PullRequest.context": "What else maintainers have said",
    "PullRequest.failing_checks": "Their names and what they say, fenced",
    "PullRequest.withheld": "How many review comments are not shown",
    "Attempt.outcome": _OUTCOMES,
    "Attempt.work": "The commit of its saved work",
    "Attempt.branch": f"The local branch. {_LOCAL}",
    "Attempt.files": f"The folder with what no commit could hold. {_LOCAL}",
    "Attempt.log": f"The log's path. {_LOCAL}",
    "Attempt.resume": f"The command that resumes the conversation. {_LOCAL}",
    "Graph.stacks": "Each from the bottom",
    "StackLevel.pull_request": "Null until a run has opened it",
    "Log.entries": "Oldest first",
    "LogEntry.issue": "Null for a write to the repository itself",
    "LogEntry.text": "GitHub's error, or the task text that a pull replaced",
    "Finding.code": "One of the codes in docs/ci.md",
    "TaskChange.main": "False if the task is a step",
    "Start.branch": "The local branch with a run's saved work",
    "Start.last_words": "The agent's last words, fenced",
    "Draft.issue": "The issue that the task already is. Then title and body are empty",
    "Draft.blocked_by_tasks": "The tasks whose new issues it would wait for",
    "Drafts.tasks": "Every task that was named. The other fields repeat the first",
    "Publication.tasks": "Every task that was named. The other fields repeat the first",
    "Verification.tree": "The fingerprint of the working tree, or null without git",
    "Working.since": "Null once the session has ended",
    "Unpushed.kind": "label, unlabel, comment, question, close or receipt",
    "Unpushed.reason": "Of a close: completed, not_planned or duplicate",
    "Held.code": f"One of {', '.join(hold.code for hold in HOLDS)}",
    "ListStatus.live": "Whether the list's session is running",
    "ListStatus.unpushed": "The writes that GitHub has yet to get. Commits are no part of it",
    "ListStatus.sent_when": "In words, when those go out if you do nothing",
    "ListStatus.publishing": "The ids of tasks whose publish began and did not finish",
    "ListStatus.notices": "Those that no session has shown you yet",
    "Lease.holder": "Null for a free lease",
    "RunIssue.outcome": _OUTCOMES,
    "RunIssue.detail": "The outcome in words",
    "RunIssue.pull_request": "Its URL",
    "Run.cost": "In US dollars",
    "Run.stopped": "Why the run ended early",
    "PastIssue.warned": "Whether its pull request has a warning, which detail gives",
    "PastIssue.needs_person": "True while the issue is known to wait for an answer",
    "RunPull.state": "What it waits for: answer, review or work",
    "LeftAlone.reason": f"waiting, {_RUN_REASONS}",
    "Status.leases_error": "Why the remote could not be asked",
    "Status.runs": "This machine's recent runs, newest first",
    "Status.pull_requests": "The open ones that runs have made",
    "Status.pull_requests_at": "When the cache behind pull_requests and left_alone was read",
    "Status.left_alone": "The issues that a run skips although they have work",
    "Status.kept_files": "Folders with an agent's files that no commit holds",
    "Expansion.steps": "Only the new ones",
    "Labels.settings": "A .tasksync.toml that fits the project",
    "Labels.rehearsal": "The trial of the settings that were written",
    "Report.blocks": "How many Stops each guard blocked",
    "Report.unproven": "How many tasks were left completed with no check",
    "Report.demands": "How often the model was asked to start agents",
    "Report.followed": "How often it did",
    "Report.ignored": "How often it had not by the next prompt",
    "Report.nudges": "By the work window",
    "Report.refusals": "By the work window. The mean and the worst are per session",
    "Release.share": "The share of Bash calls that changed state, under this release of tasksync",
    "Release.attempted_share": "The same, with refused calls",
    "Baseline.calls": "The Bash calls in the transcript",
    "Baseline.work": "Those that changed state",
    "Baseline.attemptedShare": "As if the work window had been enforced",
}


class _Generator(GenerateJsonSchema):
    def field_is_required(self, field, total):
        return True  # A field is printed even if it has its default.

    def field_title_should_be_set(self, schema):
        return False

    def model_schema(self, schema):
        made = super().model_schema(schema)
        for name, field in made["properties"].items():
            for base in schema["cls"].__mro__:
                if meaning := MEANINGS.get(f"{base.__name__}.{name}"):
                    field["description"] = meaning
        return made


def schema_text(name):
    schema = RESULTS[name].model_json_schema(mode="serialization", schema_generator=_Generator)
    return json.dumps({"$schema": _Generator.schema_dialect, **schema}, indent=2) + "\n"
