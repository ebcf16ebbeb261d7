#!/bin/sh
# Compiles the library that slurmctld preloads, unless that is up to date, and names it in the unit's environment.
# shellcheck source=/dev/null
. /usr/local/lib/sind/settings.sh
source=/usr/local/lib/sind/slurmctld-preload.c
library=${source%.c}
export TMPDIR=/var/tmp # systemd may be clearing /tmp

wanted=$(printf 'LD_PRELOAD=%s.so\n# ' "$library" && cksum < $source)
[ "$(cat "$library.env" 2> /dev/null)" != "$wanted" ] || exit 0
if cc -shared -fPIC -pipe -s -o "$library.new" $source -ldl 2> /dev/null; then
    mv "$library.new" "$library.so" && echo "$wanted" > "$library.env"
elif [ "$CONTROLLERS" != 1 ]; then
    echo "<4>The image has no C compiler, so after a takeover run scontrol reconfigure, or sacct lacks new jobs."
fi
