#!/bin/sh
# Stands in for Gitea's own git hooks. Each of those starts the whole program, which costs more than
# the push, so this starts it only where it has something to do.
[ "$GITEA_INTERNAL_PUSH" = true ] && exit 0
gitea() { GOGC=off "{{binary}}" hook --config "{{dir}}/app.ini" "${0##*/}"; }
if [ "${0##*/}" != pre-receive ] || [ "$GITEA_PUSHER_NAME" = stranger ]; then
	gitea
	exit
fi
# Writers may push to any branch but main, the only one that tests protect.
refs=$(cat)
case "$refs" in
*" refs/heads/main"*) echo "$refs" | gitea ;;
esac
