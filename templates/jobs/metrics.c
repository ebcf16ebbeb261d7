/* $SIND_METRICS_DIR: a folder for each job on this node, which belongs to the job's user.
 *
 * Each step holds a shared lock on its job's folder, which tells the exporter and other steps that it is in
 * use. A step that ends clears away the folders that have long been unused. Whatever is in them was made by
 * a job, so nothing there is read, and no link is followed.
 */
#define _GNU_SOURCE
#include <dirent.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <time.h>
#include <unistd.h>

#include <slurm/spank.h>

#define METRICS "/var/lib/sind/metrics"
#define VARIABLE "SIND_METRICS_DIR"
#define KEPT_SECONDS 600
/* Within METRICS, and root's alone: what is to be removed. Its lock guards making and discarding folders. */
#define BIN ".bin"
/* No step waits for more; the next one goes on. */
#define MOST_REMOVALS 10000
#define BATCH_STEP 0xfffffffb
#define EXTERN_STEP 0xfffffffc

static int own_folder = -1;
static char own_name[16];

static int open_folder(int parent, const char *name)
{
    return openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

static DIR *list_folder(int parent, const char *name)
{
    int folder = open_folder(parent, name);

    return folder < 0 ? NULL : fdopendir(folder);
}

static struct dirent *next_entry(DIR *folder)
{
    struct dirent *entry;

    while ((entry = readdir(folder)) && (!strcmp(entry->d_name, ".") || !strcmp(entry->d_name, "..")))
        continue;
    return entry;
}

static int lock_bin(int metrics)
{
    int bin;

    mkdirat(metrics, BIN, 0700);
    bin = open_folder(metrics, BIN);
    flock(bin, LOCK_EX);
    return bin;
}

static int in_use(int metrics, const char *name)
{
    struct flock lock = {.l_type = F_WRLCK};
    int folder = open_folder(metrics, name);
    int used = !fcntl(folder, F_OFD_GETLK, &lock) && lock.l_type != F_UNLCK;

    close(folder);
    return used;
}

static void discard(int parent, const char *name, int bin)
{
    struct stat status;
    char unique[24];

    if (!unlinkat(parent, name, 0) || fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW))
        return;
    snprintf(unique, sizeof unique, "%ju", (uintmax_t) status.st_ino);
    renameat(parent, name, bin, unique);
}

/* A subfolder moves up into the bin, so a tree of any depth needs no recursion. */
static void empty_bin(int bin)
{
    struct dirent *top, *entry;
    DIR *tops, *folder;
    int left = MOST_REMOVALS, before;

    do {
        before = left;
        if (!(tops = list_folder(bin, ".")))
            return;
        while (left > 0 && (top = next_entry(tops))) {
            if (!(folder = list_folder(bin, top->d_name)))
                continue;
            while (left-- > 0 && (entry = next_entry(folder)))
                discard(dirfd(folder), entry->d_name, bin);
            closedir(folder);
            unlinkat(bin, top->d_name, AT_REMOVEDIR);
        }
        closedir(tops);
    } while (left > 0 && left < before);
}

/* Whether the job's folder can only be that of a run which was requeued. The batch and extern steps come
 * once in a run. Other steps inherit its number, and leave a mark of it.
 */
static int begins_run(spank_t spank, int metrics, const char *mark)
{
    int folder = open_folder(metrics, own_name), unmarked;
    struct stat status;
    uint32_t step = 0;

    unmarked = mark && fstatat(folder, mark, &status, AT_SYMLINK_NOFOLLOW);
    close(folder);
    spank_get_item(spank, S_JOB_STEPID, &step);
    return unmarked || step == BATCH_STEP || step == EXTERN_STEP;
}

static void make_own_folder(spank_t spank, int metrics, int bin)
{
    /* The default ACL u::rwx,g::rx,o::rx. It takes the place of the job's umask, so the exporter can read. */
    static const char readable[] = "\2\0\0\0" "\1\0\7\0\0\0\0\0" "\4\0\5\0\0\0\0\0" "\40\0\5\0\0\0\0\0";
    struct flock lock = {.l_type = F_RDLCK};
    char restarts[16] = "0", mark[48];
    uid_t user = 0;
    gid_t group = 0;

    spank_getenv(spank, "SLURM_RESTART_COUNT", restarts, sizeof restarts);
    snprintf(mark, sizeof mark, ".restart-%d", atoi(restarts));
    if (begins_run(spank, metrics, atoi(restarts) ? mark : NULL) && !in_use(metrics, own_name))
        discard(metrics, own_name, bin);
    mkdirat(metrics, own_name, 0755);
    if ((own_folder = open_folder(metrics, own_name)) < 0)
        return;
    fcntl(own_folder, F_OFD_SETLK, &lock);
    if (atoi(restarts))
        mknodat(own_folder, mark, S_IFREG | 0644, 0);
    fsetxattr(own_folder, "system.posix_acl_default", readable, sizeof readable - 1, 0);
    fchmod(own_folder, 0755);
    spank_get_item(spank, S_JOB_UID, &user);
    spank_get_item(spank, S_JOB_GID, &group);
    if (fchown(own_folder, user, group))
        slurm_debug("sind cannot give a job its folder for metrics: %m");
}

void sind_begin_metrics(spank_t spank)
{
    char path[sizeof METRICS + sizeof own_name];
    int metrics = open_folder(AT_FDCWD, METRICS), bin = lock_bin(metrics);
    uint32_t job = 0;

    spank_get_item(spank, S_JOB_ID, &job);
    snprintf(own_name, sizeof own_name, "%u", job);
    snprintf(path, sizeof path, METRICS "/%s", own_name);
    make_own_folder(spank, metrics, bin);
    close(bin);
    close(metrics);
    /* A job that another has submitted comes with that one's folder. */
    if (own_folder < 0)
        spank_unsetenv(spank, VARIABLE);
    else
        spank_setenv(spank, VARIABLE, path, 1);
}

void sind_end_metrics(void)
{
    DIR *folders = list_folder(AT_FDCWD, METRICS);
    struct dirent *entry;
    struct stat status;
    int metrics, bin;

    futimens(own_folder, NULL);
    close(own_folder);
    if (!folders)
        return;
    metrics = dirfd(folders);
    bin = lock_bin(metrics);
    /* This fails unless it is empty. */
    if (!in_use(metrics, own_name))
        unlinkat(metrics, own_name, AT_REMOVEDIR);
    while ((entry = readdir(folders)))
        if (entry->d_name[0] != '.' && !fstatat(metrics, entry->d_name, &status, AT_SYMLINK_NOFOLLOW)
            && llabs(time(NULL) - status.st_mtime) > KEPT_SECONDS && !in_use(metrics, entry->d_name))
            discard(metrics, entry->d_name, bin);
    flock(bin, LOCK_UN);
    empty_bin(bin);
    close(bin);
    closedir(folders);
}
