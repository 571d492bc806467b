# shellcheck shell=sh disable=SC2154,SC2329
# The body of evalpin's git hooks. Each sets $hook and $python, then reads this file.

name=${0##*[/\\]}
earlier=$here/$hook.before-evalpin

# Hooks dispatch on their own name and load files beside or above them. So the earlier hook runs
# under its old name, in a folder next to this one that links to everything here.
run_earlier() (
    here=$(CDPATH='' cd -- "$here" && pwd) || exit
    twin=$(mktemp -d "$here.XXXXXX") || exit
    trap 'keep_new_files; rm -rf "$twin"' EXIT
    trap 'exit 130' HUP INT TERM
    ln -s "$here"/* "$twin" || exit
    for file in "$here"/.[!.]*; do
        if [ -e "$file" ]; then ln -s "$file" "$twin"; fi
    done
    rm "$twin/$name" && cp -pP "$earlier" "$twin/$name" && "$twin/$name" "$@"
)

keep_new_files() {
    for file in "$twin"/* "$twin"/.[!.]*; do
        if [ -e "$file" ] && [ ! -e "$here/${file##*/}" ]; then mv "$file" "$here"; fi
    done
}

check() {
    # -E and -P keep PYTHONPATH and the repository's own folder out of the module path.
    "$python" -E -P -c 'import sys
try: from evalpin.cli.hook import main
except ImportError: sys.exit(127)
main()' "$hook" "$@"
}

# Another hook that is a link to this file was meant for the earlier one.
if [ -L "$0" ] && [ "$name" != "$hook" ]; then
    if [ -x "$earlier" ]; then run_earlier "$@"; fi
    exit
fi

# The earlier hook goes first: it may stage files.
if [ ! -x "$earlier" ]; then
    check "$@"
elif [ "$hook" = pre-push ]; then
    # The dot keeps the last line end.
    refs=$(cat && echo .)
    printf %s "${refs%.}" | run_earlier "$@" || exit
    printf %s "${refs%.}" | check "$@"
else
    run_earlier "$@" || exit
    check "$@"
fi
status=$?

if [ "$status" = 126 ] || [ "$status" = 127 ]; then
    printf '%s\n' >&2 \
        "error: the $hook hook cannot start evalpin with $python" \
        "hint: run \`evalpin hooks install\` from an environment that has evalpin"
    exit 2
fi
exit "$status"
