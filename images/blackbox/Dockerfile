# The lite stack's prober.
ARG PARENT
FROM ${PARENT}
ARG SIND_DEBIAN_MIRROR
RUN install-packages prometheus-blackbox-exporter \
 && ln -s prometheus-blackbox-exporter /bin/blackbox_exporter \
 && mkdir /etc/blackbox \
 && blackbox_exporter --version
USER 65534:65534
ENTRYPOINT ["/bin/blackbox_exporter"]
