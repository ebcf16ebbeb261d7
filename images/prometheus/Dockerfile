# Debian's Prometheus behind the interface of the makers' image, so that either can stand in for the other.
ARG PARENT
FROM ${PARENT}
ARG SIND_DEBIAN_MIRROR
RUN install-packages prometheus/forky promtool/forky \
 && install -d -o 65534 -g 65534 /prometheus \
 && prometheus --version && promtool --version
USER 65534:65534
WORKDIR /prometheus
ENTRYPOINT ["/bin/prometheus"]
CMD ["--config.file=/etc/prometheus/prometheus.yml", "--storage.tsdb.path=/prometheus"]
