# A node of any role. sind writes Slurm's configuration and starts its daemons when it creates a cluster.
ARG PARENT
FROM ${PARENT}
ARG SIND_DEBIAN_MIRROR
# Some storage drivers compare all files in each step, so the packages come last.
ENV container=docker
STOPSIGNAL SIGRTMIN+3
CMD ["/sbin/init"]
COPY set-up check /usr/local/lib/sind-image/
RUN install-packages \
      curl dbus iproute2 less mariadb-server mount munge passwd procps systemd-sysv \
      gcc libc6-dev make python3-pip python3-venv \
      libslurm-dev/forky slurm-client/forky slurm-wlm-jwt-plugin/forky \
      sackd/forky slurmctld/forky slurmd/forky slurmdbd/forky slurmrestd/forky \
 && rm -rf /var/lib/mysql/* /etc/munge/munge.key \
 && sh /usr/local/lib/sind-image/set-up && sh /usr/local/lib/sind-image/check
