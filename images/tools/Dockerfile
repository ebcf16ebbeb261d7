# A realm's DNS server, lock and journal reader, and the parent of every other image.
ARG PARENT=debian:trixie-slim
FROM ${PARENT}
ARG SIND_DEBIAN_MIRROR
ARG APT_SETTINGS=""
COPY install-packages /usr/local/sbin/
RUN printf '%s\n' "$APT_SETTINGS" > /etc/apt/apt.conf.d/90sind-host \
 && install-packages ca-certificates dnsmasq-base python3 python3-prometheus-client python3-systemd systemd \
 && : > /etc/machine-id
CMD ["/bin/bash"]
