/* Preloaded into slurmctld, so that neither a takeover nor a power cut loses what sind has changed.
 *
 * It wraps two functions of Slurm's library, and does nothing in a Slurm that does not call them.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <time.h>

#define SAVE_NOW "/var/lib/sind-shared/save-now"
#define SAVE_NOW_SECONDS 2
#define LONG_AGO 3600

static void call(void *where, const char *name)
{
	void (*function)(void) = dlsym(where, name);

	if (function)
		function();
}

/* slurmctld calls this whenever it has read its state and takes control. */
void slurm_persist_conn_recv_server_init(void)
{
	/* This releases the thread that sends records to slurmdbd. Slurm 26.05 leaves it out at a takeover. */
	call(RTLD_DEFAULT, "clusteracct_storage_g_ctld_recovered");
	/* A backup takes over with the saved nodes and partitions, which are those from before a reconfigure. */
	call(RTLD_DEFAULT, "schedule_node_save");
	call(RTLD_DEFAULT, "schedule_part_save");
	call(RTLD_NEXT, __func__);
}

/* The thread that saves the state calls this with the time since its last save, and waits until that is 5 s. */
double timespec_to_secs(const struct timespec span)
{
	char thread[16] = "";
	struct statx mark; /* glibc before 2.33 has no symbol stat. */

	prctl(PR_GET_NAME, thread);
	if (!strcmp(thread, "sstate") && !statx(AT_FDCWD, SAVE_NOW, 0, STATX_MTIME, &mark) &&
	    mark.stx_mtime.tv_sec + SAVE_NOW_SECONDS >= time(NULL))
		return LONG_AGO;
	return span.tv_sec + span.tv_nsec / 1e9;
}
