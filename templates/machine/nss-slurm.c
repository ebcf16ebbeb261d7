/* Stands in for Slurm's libnss_slurm where an image lacks it, as Debian's packages do.
 *
 * It asks the node's steps for the user and the groups of the job that the calling process belongs to.
 */
#define _GNU_SOURCE
#include <errno.h>
#include <glob.h>
#include <grp.h>
#include <nss.h>
#include <pwd.h>
#include <stdint.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/un.h>
#include <unistd.h>

#ifndef SPOOL
#define SPOOL "/var/spool/slurmd"
#endif

/* slurmstepd's numbers. It takes any protocol version that is not too old. */
enum { PROTOCOL = 0x7f00, GET_USER = 24, GET_GROUPS = 25, IF_CALLER_IS_IN_JOB = 2 };

/* A reply, and the caller's memory for its texts. `failure` is ERANGE if that is too small. */
struct reply {
	int socket, failure;
	char *free, *end;
};

static int number(struct reply *reply)
{
	int value = 0;

	if (!reply->failure && recv(reply->socket, &value, sizeof(value), MSG_WAITALL) != sizeof(value))
		reply->failure = ENOENT;
	return value;
}

static void *room(struct reply *reply, size_t size)
{
	char *start = reply->free + -(uintptr_t)reply->free % sizeof(char *);

	if (!reply->failure && (start > reply->end || size > (size_t)(reply->end - start)))
		reply->failure = ERANGE;
	if (reply->failure)
		return NULL;
	reply->free = start + size;
	return memset(start, 0, size);
}

static char *text(struct reply *reply)
{
	size_t length = (unsigned)number(reply);
	char *start = room(reply, length + 1);

	if (start && length && recv(reply->socket, start, length, MSG_WAITALL) != (ssize_t)length)
		reply->failure = ENOENT;
	return start;
}

/* Returns how many entries the step has for this process. They follow in `reply`. */
static int ask_step(struct reply *reply, const char *path, int request)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	struct timeval patience = { .tv_sec = 2 };
	/* The id and the name are left out, as the answer is all that the job has. */
	int words[] = { PROTOCOL, request, IF_CALLER_IS_IN_JOB, -1, 0 };

	strncpy(address.sun_path, path, sizeof(address.sun_path) - 1);
	reply->failure = 0;
	reply->socket = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	setsockopt(reply->socket, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience));
	if (connect(reply->socket, (struct sockaddr *)&address, sizeof(address)) ||
	    send(reply->socket, words, sizeof(words), MSG_NOSIGNAL) != sizeof(words) || number(reply) < 0)
		return 0;
	return number(reply);
}

static int ask(struct reply *reply, int request)
{
	glob_t steps;
	int count = 0;

	/* Slurm's daemons are in no job, and slurmstepd would wait for itself. */
	if (!strncmp(program_invocation_short_name, "slurm", 5) ||
	    glob(SPOOL "/*_[0-9]*.[0-9]*", GLOB_NOSORT, NULL, &steps))
		return 0;
	for (size_t i = 0; !count && i < steps.gl_pathc; i++)
		if (!(count = ask_step(reply, steps.gl_pathv[i], request)))
			close(reply->socket);
	globfree(&steps);
	return count;
}

static enum nss_status outcome(int failure, int *error)
{
	if (!failure)
		return NSS_STATUS_SUCCESS;
	*error = failure;
	return failure == ERANGE ? NSS_STATUS_TRYAGAIN : NSS_STATUS_NOTFOUND;
}

/* Finds the user of this name, else of this id, else the one that there is. */
static int find_user(const char *name, const uid_t *id, struct passwd *user, char *buffer, size_t size)
{
	struct reply reply = { .free = buffer, .end = buffer + size };

	if (!ask(&reply, GET_USER))
		return ENOENT;
	user->pw_name = text(&reply);
	user->pw_passwd = text(&reply);
	user->pw_uid = number(&reply);
	user->pw_gid = number(&reply);
	user->pw_gecos = text(&reply);
	user->pw_dir = text(&reply);
	user->pw_shell = text(&reply);
	close(reply.socket);
	if (reply.failure)
		return reply.failure;
	return (name ? strcmp(name, user->pw_name) : id && *id != user->pw_uid) ? ENOENT : 0;
}

/* Finds the group of this name, else of this id, else the one at `place`. */
static int find_group(const char *name, const gid_t *id, int place, struct group *group, char *buffer, size_t size)
{
	struct reply reply = { .end = buffer + size };
	int count = ask(&reply, GET_GROUPS), failure = ENOENT;

	if (!count)
		return ENOENT;
	for (int i = 0; i < count; i++) {
		reply.free = buffer;
		group->gr_name = text(&reply);
		group->gr_passwd = text(&reply);
		group->gr_gid = number(&reply);
		if ((group->gr_mem = room(&reply, 2 * sizeof(char *))))
			group->gr_mem[0] = text(&reply);
		if (reply.failure || (name ? !strcmp(name, group->gr_name) : id ? *id == group->gr_gid : i == place)) {
			failure = reply.failure;
			break;
		}
	}
	/* slurmstepd logs an error if it cannot write all of its answer. */
	shutdown(reply.socket, SHUT_WR);
	for (char rest[256]; recv(reply.socket, rest, sizeof(rest), 0) > 0;)
		;
	close(reply.socket);
	return failure;
}

static int users_listed, groups_listed;

enum nss_status _nss_slurm_getpwnam_r(const char *name, struct passwd *user, char *buffer, size_t size, int *error)
{
	return outcome(find_user(name, NULL, user, buffer, size), error);
}

enum nss_status _nss_slurm_getpwuid_r(uid_t id, struct passwd *user, char *buffer, size_t size, int *error)
{
	return outcome(find_user(NULL, &id, user, buffer, size), error);
}

enum nss_status _nss_slurm_setpwent(int stay_open)
{
	(void)stay_open;
	users_listed = 0;
	return NSS_STATUS_SUCCESS;
}

enum nss_status _nss_slurm_getpwent_r(struct passwd *user, char *buffer, size_t size, int *error)
{
	int failure = users_listed ? ENOENT : find_user(NULL, NULL, user, buffer, size);

	users_listed += !failure;
	return outcome(failure, error);
}

enum nss_status _nss_slurm_getgrnam_r(const char *name, struct group *group, char *buffer, size_t size, int *error)
{
	return outcome(find_group(name, NULL, 0, group, buffer, size), error);
}

enum nss_status _nss_slurm_getgrgid_r(gid_t id, struct group *group, char *buffer, size_t size, int *error)
{
	return outcome(find_group(NULL, &id, 0, group, buffer, size), error);
}

enum nss_status _nss_slurm_setgrent(int stay_open)
{
	(void)stay_open;
	groups_listed = 0;
	return NSS_STATUS_SUCCESS;
}

enum nss_status _nss_slurm_getgrent_r(struct group *group, char *buffer, size_t size, int *error)
{
	int failure = find_group(NULL, NULL, groups_listed, group, buffer, size);

	groups_listed += !failure;
	return outcome(failure, error);
}
