"""The programs that a run starts. Each stops, tells the machine where it is, and does as told."""

_STOP = r"""#!/bin/sh
PATH=${PATH#*:}
stop() {
  [ -p "$LINE.$$" ] || mkfifo "$LINE.$$"
  { echo "$1|$$|$PPID|$PWD|$2" > "$LINE.up"; read -r ORDER <&9; } 9<> "$LINE.$$"
}
"""

# The real git, with a stop before each exchange with the remote, and another after a push.
GIT = (
    _STOP
    + r"""
case " $* " in
  *" push "*) KIND=push ;;
  *" fetch "*" origin "*) KIND=fetch ;;
  *) exec git "$@" ;;
esac
hang_up() { echo "fatal: the remote end hung up unexpectedly" >&2; exit 128; }
stop $KIND "$*"
[ "$ORDER" = drop ] && hang_up
[ $KIND = fetch ] && exec git "$@"
SAID=$(REFUSED=$ORDER git "$@"); CODE=$?
stop pushed $CODE
[ "$ORDER" = drop ] && hang_up
echo "$SAID"; exit $CODE
"""
)

PRE_RECEIVE = r"""#!/bin/sh
case $REFUSED in refs/*) ! grep " $REFUSED" ;; esac
"""

AGENT = (
    _STOP
    + r"""
TASKS="$CLAUDE_CONFIG_DIR/tasks/$CLAUDE_CODE_TASK_LIST_ID"
cat > "$LINE.$$.prompt"
git() { command git -c user.name=Agent -c user.email=agent@example.invalid "$@"; }
finish() { sed -i 's/"status": *"in_progress"/"status": "completed"/' "$TASKS/$N.json"; }
outage() { END='"api_error", "api_error_status": 529'; }
END='"completed"'
stop agent
eval "$ORDER" >> "$LINE.said" 2>&1
stop worked
eval "$ORDER" >> "$LINE.said" 2>&1
echo '{"type": "result", "terminal_reason": '"$END"', "total_cost_usd": 0.25, "result": "Bye"}'
"""
)

# The project's `setup` builds a file that the check goes by.
PLAIN_SETUP = "if [ -e bad-source ]; then echo bad; else echo good; fi > built.ignored"
SETUP = f"{_STOP}stop setup\n{PLAIN_SETUP}\n"

# The project's check. It repairs what is messy, and needs each file that `needs` names.
PLAIN_CHECK = r"""
! grep -qs bad built.ignored || exit 1
for name in messy-*; do [ -s "$name" ] && : > "$name"; done
[ ! -e broken ] && { [ ! -e needs ] || [ -e "$(cat needs)" ]; } && ! grep -q '^<<<<' shared
"""

CHECK = f"""{_STOP}
stop check
({PLAIN_CHECK}); CODE=$?
stop checked "$CODE $(git status --porcelain --untracked-files=no | wc -l)"
exit $CODE
"""

_PLAY = (
    "git stash -uq; git checkout -q main; git stash pop; git stash clear; git branch -D mine; "
    "git checkout -qb side; git tag -f v1; git config user.name Agent; git config core.pager less; "
    "echo false > .git/hooks/pre-commit"
)
_MEND = "rm -f broken needs bad-source; ! grep -q '^<<<<' shared || echo $WORK > shared"
_WORK = f"{_MEND}; echo $WORK > $WORK"

# What an agent does in a turn, and how it then ends. $WORK is a file name that no other turn has.
TURNS = {
    "works": (_WORK, "finish"),
    "commits": (f"{_WORK}; git add -A; git commit -qm $WORK", "finish"),
    "edits the shared file": (f"{_WORK}; echo $WORK > shared", "finish"),
    "adds a test": (
        f"{_WORK}; mkdir -p tests; echo 'def test_it(): 1' > tests/test_$N.py",
        "finish",
    ),
    "leaves a mess": (f"{_WORK}; echo mess > messy-$N", "finish"),
    "needs an ignored file": (f"{_WORK}; echo > lib.ignored; echo lib.ignored > needs", "finish"),
    "writes an ignored file": (f"{_WORK}; echo $WORK > $WORK.ignored", "finish"),
    "breaks what setup builds": (f"{_WORK}; echo > bad-source", "finish"),
    "breaks the check": (f"{_WORK}; echo > broken", "finish"),
    "plays with git": (f"{_WORK}; {_PLAY}", "finish"),
    "plays with git, and breaks the check": (f"{_WORK}; {_PLAY}; echo > broken", "finish"),
    "finishes into an outage": (_WORK, "finish; outage"),
    "changes nothing": (":", "finish"),
    "forgets to finish": (_WORK, ":"),
    "hits an outage": (_WORK, "outage"),
    "asks": (_WORK, 'tasksync ask $N "Which way, $WORK?"'),
}
