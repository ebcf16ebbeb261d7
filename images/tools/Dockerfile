# A realm's DNS server, lock and journal reader, and the parent of every other image.
ARG PARENT=debian:trixie-slim
FROM ${PARENT}
ARG SIND_DEBIAN_MIRROR
ARG APT_SETTINGS=""
CMD ["/bin/bash"]
COPY install-packages *-preload.c /usr/local/src/
# sind copies the libraries into nodes of any image. Linking no libc leaves their symbols without versions.
RUN printf '%s\n' "$APT_SETTINGS" > /etc/apt/apt.conf.d/90sind-host \
 && mv /usr/local/src/install-packages /usr/local/sbin/ \
 && install-packages ca-certificates dnsmasq-base python3 python3-prometheus-client python3-systemd systemd \
      gcc libc6-dev \
 && : > /etc/machine-id \
 && mkdir /usr/local/lib/sind \
 && for name in slurmctld-preload slurmd-preload mariadb-preload; do \
      gcc -O2 -Wall -Wextra -shared -fPIC -s -nostdlib -o /usr/local/lib/sind/$name.so /usr/local/src/$name.c \
        -Wl,--no-as-needed -l:libdl.so.2 || exit; \
    done \
 && apt-get purge --yes --auto-remove gcc libc6-dev
