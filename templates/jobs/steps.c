/* A SPANK plugin that notes when each job step starts on this node, and what it used.
 * It also gives each job a folder for its own metrics.
 *
 * It runs as root inside slurmstepd while the step's cgroup still exists. It starts no program, and reports
 * success whatever happens.
 */
#define _GNU_SOURCE
#include <fcntl.h>
#include <pwd.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <unistd.h>

#include <slurm/spank.h>

SPANK_PLUGIN(sind_jobs, 1)

#define STEPS "/var/lib/sind/jobs/steps.jsonl"
#define LONGEST_TEXT 256
#define UNUSED __attribute__((unused))

/* In metrics.c. */
void sind_begin_metrics(spank_t spank);
void sind_end_metrics(void);
/* In output.c. */
const char *sind_json_format(char character);
void sind_begin_output(spank_t spank);
void sind_end_output(const char *head, int failed);

static char line[8192];
static size_t length;
static long long started, host_kills;
static long long oom_kills;
static int worst_status;

static long long microseconds(struct timeval time)
{
    return time.tv_sec * 1000000LL + time.tv_usec;
}

static long long now(void)
{
    struct timeval time;
    gettimeofday(&time, NULL);
    return microseconds(time);
}

/* The number after `key` at the start of a line of the file, or -1. */
static long long number(const char *folder, const char *name, const char *key)
{
    char text[1024];
    long long value = -1;
    FILE *file;

    snprintf(text, sizeof text, "%s/%s", folder, name);
    if (!(file = fopen(text, "re")))
        return -1;
    while (value < 0 && fgets(text, sizeof text, file))
        if (!strncmp(text, key, strlen(key)))
            sscanf(text + strlen(key), "%lld", &value);
    fclose(file);
    return value;
}

static void add(const char *key, long long value)
{
    if (value >= 0 && length < sizeof line - 64)
        length += sprintf(line + length, ",\"%s\":%lld", key, value);
}

static void begin(spank_t spank)
{
    uint32_t job = 0, step = 0;

    spank_get_item(spank, S_JOB_ID, &job);
    spank_get_item(spank, S_JOB_STEPID, &step);
    /* The first newline ends a line that a full disk has cut short. */
    length = sprintf(line, "\n{\"format\":1");
    add("job_id", job);
    add("step_id", step);
    add("start_us", started);
}

static void add_text(const char *key, const char *value)
{
    length += sprintf(line + length, ",\"%s\":\"", key);
    for (const char *next = value; *next && next - value < LONGEST_TEXT; next++)
        length += sprintf(line + length, sind_json_format(*next), *next);
    length += sprintf(line + length, "\"");
}

/* A job may be renamed after its output file got its name, and slurmctld may lose it. */
static void add_identity(spank_t spank)
{
    char value[LONGEST_TEXT];
    struct passwd entry, *user = NULL;
    char room[4096];
    uid_t uid = 0;

    if (spank_getenv(spank, "SLURM_JOB_NAME", value, sizeof value) == ESPANK_SUCCESS)
        add_text("name", value);
    if (spank_getenv(spank, "SLURM_JOB_PARTITION", value, sizeof value) == ESPANK_SUCCESS)
        add_text("partition", value);
    spank_get_item(spank, S_JOB_UID, &uid);
    if (!getpwuid_r(uid, &entry, room, sizeof room, &user) && user)
        add_text("user", user->pw_name);
}

/* One write, so that the lines of several steps do not mix. */
static void append(void)
{
    int file = open(STEPS, O_WRONLY | O_APPEND | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0644);

    if (file < 0)
        return;
    fchmod(file, 0644);
    length += sprintf(line + length, "}\n");
    if (write(file, line, length) < 0)
        slurm_debug("sind cannot record this step: %m");
    close(file);
}

/* slurmstepd is in <job>/step_<id>/slurm, and the step's tasks are below <job>/step_<id>/user. */
static void add_cgroup(void)
{
    char text[512], own[600] = "";
    FILE *file = fopen("/proc/self/cgroup", "re");

    if (!file)
        return;
    while (fgets(text, sizeof text, file))
        if (!strncmp(text, "0::", 3) && strstr(text, "/step_") && strstr(text, "/slurm\n"))
            snprintf(own, sizeof own, "/sys/fs/cgroup%.*s", (int) strlen(text) - 4, text + 3);
    fclose(file);
    if (!*own)
        return;
    add("cgroup_cpu_us", number(own, "../user/cpu.stat", "usage_usec "));
    oom_kills = number(own, "../user/memory.events", "oom_kill ");
    add("cgroup_oom_kills", oom_kills);
    add("cgroup_ooms", number(own, "../../memory.events", "oom "));
    add("cgroup_peak_bytes", number(own, "../../memory.peak", ""));
    add("cgroup_limit_bytes", number(own, "../../memory.max", ""));
}

/* Slurm keeps no record of a pending task that is cancelled, but tells the others how the array began. */
static void add_array(spank_t spank)
{
    static const char *const names[][2] = {
        {"array_count", "SLURM_ARRAY_TASK_COUNT"}, {"array_min", "SLURM_ARRAY_TASK_MIN"},
        {"array_max", "SLURM_ARRAY_TASK_MAX"}, {"array_step", "SLURM_ARRAY_TASK_STEP"},
        {"array_job_id", "SLURM_ARRAY_JOB_ID"}, {"array_task_id", "SLURM_ARRAY_TASK_ID"},
    };
    char value[16];

    for (size_t at = 0; at < sizeof names / sizeof *names; at++)
        if (spank_getenv(spank, names[at][1], value, sizeof value) == ESPANK_SUCCESS)
            add(names[at][0], atoll(value));
}

int slurm_spank_init(spank_t spank, int count UNUSED, char **arguments UNUSED)
{
    if (spank_context() != S_CTX_REMOTE)
        return ESPANK_SUCCESS;
    started = now();
    host_kills = number("/proc", "vmstat", "oom_kill ");
    begin(spank);
    add_identity(spank);
    add_array(spank);
    append();
    sind_begin_metrics(spank);
    sind_begin_output(spank);
    return ESPANK_SUCCESS;
}

/* Keeps the wait status of the first task that a signal ended, or else the highest. */
int slurm_spank_task_exit(spank_t spank, int count UNUSED, char **arguments UNUSED)
{
    int status = 0;

    spank_get_item(spank, S_TASK_EXIT_STATUS, &status);
    if (!(worst_status & 0x7f) && (status & 0x7f || status > worst_status))
        worst_status = status;
    return ESPANK_SUCCESS;
}

int slurm_spank_exit(spank_t spank, int count UNUSED, char **arguments UNUSED)
{
    struct rusage tasks;
    uint64_t allocated = 0;

    if (!started)
        return ESPANK_SUCCESS;
    begin(spank);
    add("end_us", now());
    add("status", worst_status);
    if (spank_get_item(spank, S_JOB_ALLOC_MEM, &allocated) == ESPANK_SUCCESS && allocated)
        add("allocated_mib", allocated);
    if (!getrusage(RUSAGE_CHILDREN, &tasks)) {
        add("cpu_us", microseconds(tasks.ru_utime) + microseconds(tasks.ru_stime));
        add("largest_rss_kib", tasks.ru_maxrss);
    }
    if (host_kills >= 0)
        add("host_oom_kills", number("/proc", "vmstat", "oom_kill ") - host_kills);
    add_cgroup();
    append();
    begin(spank);
    sind_end_output(line, worst_status || oom_kills > 0);
    sind_end_metrics();
    return ESPANK_SUCCESS;
}
