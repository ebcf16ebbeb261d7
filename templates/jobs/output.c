/* Keeps the end of what a batch script wrote, if it failed or was stopped.
 *
 * The task opens its own output for reading just before it runs the script, as the job's user, and hands the
 * open files to slurmstepd. So root follows no path that a user chose, and a file may be moved or removed.
 */
#define _GNU_SOURCE
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <slurm/spank.h>

#define OUTPUTS "/var/lib/sind/jobs/outputs.jsonl"
#define TAIL_BYTES 4096
#define BATCH_STEP 0xfffffffb

/* `offset` is where this run's text begins in a file that it appends to. */
struct stream {
    int number;
    off_t offset;
};

union parcel {
    struct cmsghdr header;
    char room[CMSG_SPACE(sizeof(int))];
};

static int channel[2] = {-1, -1};

/* How printf must write this character within a JSON string. */
const char *sind_json_format(char character)
{
    return (unsigned char) character < ' ' || character == '"' || character == '\\' ? "\\u%04x" : "%c";
}

void sind_begin_output(spank_t spank)
{
    uint32_t step = 0;

    spank_get_item(spank, S_JOB_STEPID, &step);
    if (step == BATCH_STEP && socketpair(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, channel))
        slurm_debug("sind cannot keep this job's output: %m");
}

static void hand_over(int number, const struct stat *status)
{
    struct stream stream = {number, fcntl(number, F_GETFL) & O_APPEND ? status->st_size : 0};
    struct iovec data = {&stream, sizeof stream};
    union parcel parcel = {{.cmsg_len = CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS}};
    struct msghdr message = {
        .msg_iov = &data, .msg_iovlen = 1, .msg_control = &parcel, .msg_controllen = sizeof parcel};
    char path[32];
    int file;

    snprintf(path, sizeof path, "/proc/self/fd/%d", number);
    if (!S_ISREG(status->st_mode) || (file = open(path, O_RDONLY | O_CLOEXEC)) < 0)
        return;
    memcpy(CMSG_DATA(&parcel.header), &file, sizeof file);
    sendmsg(channel[1], &message, MSG_NOSIGNAL);
    close(file);
}

int slurm_spank_task_init(spank_t spank, int count, char **arguments)
{
    struct stat output, errors;

    (void) spank, (void) count, (void) arguments;
    if (channel[1] < 0 || fstat(STDOUT_FILENO, &output) || fstat(STDERR_FILENO, &errors))
        return ESPANK_SUCCESS;
    hand_over(STDOUT_FILENO, &output);
    if (errors.st_dev != output.st_dev || errors.st_ino != output.st_ino)
        hand_over(STDERR_FILENO, &errors);
    return ESPANK_SUCCESS;
}

/* The next file that the task has handed over, or -1. */
static int take_over(struct stream *stream)
{
    struct iovec data = {stream, sizeof *stream};
    union parcel parcel;
    struct msghdr message = {
        .msg_iov = &data, .msg_iovlen = 1, .msg_control = &parcel, .msg_controllen = sizeof parcel};
    int file = -1;

    if (recvmsg(channel[0], &message, MSG_CMSG_CLOEXEC) == sizeof *stream && CMSG_FIRSTHDR(&message))
        memcpy(&file, CMSG_DATA(&parcel.header), sizeof file);
    return file;
}

/* Adds the file's end as a field. Returns whether slurmstepd says there that it stopped the job. */
static int add_tail(FILE *line, int file, struct stream stream)
{
    off_t size = lseek(file, 0, SEEK_END), from = stream.offset <= size ? stream.offset : 0;
    int cut = size - from > TAIL_BYTES;
    char text[TAIL_BYTES], *next = text, *end, *gap;
    ssize_t length = pread(file, text, sizeof text, cut ? size - TAIL_BYTES : from);

    if (length < 0)
        return 0;
    end = text + length;
    /* Begins at a line, or else at a word: nothing would recognise half a secret. */
    if (cut && length && ((gap = memchr(text, '\n', length - 1)) || (gap = memchr(text, ' ', length - 1))))
        next = gap + 1;
    fprintf(line, ",\"%s\":\"", stream.number == STDOUT_FILENO ? "stdout" : "stderr");
    for (; next < end; next++)
        fprintf(line, sind_json_format(*next), *next);
    fputc('"', line);
    return memmem(text, length, " CANCELLED AT ", strlen(" CANCELLED AT ")) != NULL;
}

/* `head` is the start of the line. Only root may read the file, as a job's output may be private. */
void sind_end_output(const char *head, int failed)
{
    struct stream stream;
    char *text = NULL;
    size_t length = 0;
    FILE *line;
    int file;

    if (channel[0] < 0 || !(line = open_memstream(&text, &length)))
        return;
    fputs(head, line);
    while ((file = take_over(&stream)) >= 0) {
        failed |= add_tail(line, file, stream);
        close(file);
    }
    fputs("}\n", line);
    fclose(line);
    if (failed && (file = open(OUTPUTS, O_WRONLY | O_APPEND | O_CREAT | O_NOFOLLOW | O_NONBLOCK, 0600)) >= 0) {
        if (write(file, text, length) < 0)
            slurm_debug("sind cannot keep this job's output: %m");
        close(file);
    }
    free(text);
}
