/* Preloaded into slurmd, which would otherwise take its host's properties for its node's.
 *
 * It is loaded in users' images too, so it is linked against no particular version of the C library.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#define START_TIME_FIELD 22

/* To read a user's login environment, slurmd clones a PID namespace, and dies if it may not.
 * It forks instead where the kernel allows no such namespaces. */
static FILE *open_file(const char *function, const char *path, const char *mode)
{
	static char none[] = "0\n";
	FILE *(*next)(const char *, const char *) = dlsym(RTLD_NEXT, function);

	if (path && !strcmp(path, "/proc/sys/user/max_pid_namespaces"))
		return fmemopen(none, strlen(none), "r");
	return next(path, mode);
}

FILE *fopen(const char *path, const char *mode)
{
	return open_file("fopen", path, mode);
}

FILE *fopen64(const char *path, const char *mode)
{
	return open_file("fopen64", path, mode);
}

/* How many seconds after the host the node booted; 0 if that cannot be read. */
static long boot_delay(void)
{
	char stat[1024] = "";
	long ticks = 0;
	int file = open("/proc/1/stat", O_RDONLY | O_CLOEXEC);
	ssize_t length = read(file, stat, sizeof(stat) - 1);
	/* The second field is a name in brackets, which may hold spaces. */
	const char *next = length > 0 ? strrchr(stat, ')') : NULL;

	close(file);
	for (int field = 2; next && field < START_TIME_FIELD; field++)
		next = strchr(next + 1, ' ');
	while (next && *++next >= '0' && *next <= '9')
		ticks = 10 * ticks + (*next - '0');
	return ticks / sysconf(_SC_CLK_TCK);
}

/* slurmctld works out a node's boot time from this uptime. */
int sysinfo(struct sysinfo *info)
{
	int result = syscall(SYS_sysinfo, info);

	if (!result)
		info->uptime -= boot_delay();
	return result;
}
