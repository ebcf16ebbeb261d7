#!/bin/sh
# Runs one of Slurm's commands so that it asks only the backup controller.
# They ask the primary first, wait 2 s for one that is off, and never get past a frozen one.
# So the command gets a slurm.conf in which the primary has the backup's address.
folder=$(mktemp -d /dev/shm/sind-slurm.XXXXXX) || exit
trap 'rm -rf "$folder"' EXIT
ln -s /etc/slurm/* "$folder"
sed -i 's/^SlurmctldHost=controller$/&(controller-backup)/' "$folder/slurm.conf"
SLURM_CONF=$folder/slurm.conf "$@"
