# The node image with Open MPI.
ARG PARENT
FROM ${PARENT}
ARG SIND_DEBIAN_MIRROR
# Most jobs of a test cluster are root's.
ENV OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
COPY install /usr/local/lib/sind-image/install-mpi
RUN sh /usr/local/lib/sind-image/install-mpi
