#!/bin/sh
# remove-people.sh USERS GROUPS HOME...
# The first two are lists of names, with spaces between them.
for user in $1; do ! id "$user" > /dev/null 2>&1 || userdel --force "$user" || exit; done
for group in $2; do ! getent group "$group" > /dev/null || groupdel "$group" || exit; done
shift 2
rm -rf -- "$@"
