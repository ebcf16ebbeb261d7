# sind adds the packages exporter and records to this build's context. What never changes comes first, and is cached.
ARG PARENT
FROM ${PARENT}
USER 65534
ENTRYPOINT ["python3", "-m", "sind_monitoring.exporter"]
COPY --chown=65534:65534 sind_monitoring /usr/lib/python3/dist-packages/sind_monitoring
RUN python3 -m compileall -q /usr/lib/python3/dist-packages/sind_monitoring
