#include "journal/log_writer.h"

#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "journal/folder.h"

/* The newest attempt of one task that has printed. */
struct stream {
    uint32_t attempt;
    uint64_t length;
    uint64_t oldest_part; /* after part 0; earlier ones are dropped */
};

struct log_writer {
    int dir, index;
    uint64_t limit, index_length;
    struct stream *streams;
    size_t stream_count;
};

static int open_index(struct log_writer *writer, struct error *err)
{
    struct stat info;
    writer->index = openat(writer->dir, FOLDER_LOG_INDEX, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    if (writer->index < 0 || fstat(writer->index, &info) < 0)
        return error_sys(err, "cannot open '%s'", FOLDER_LOG_INDEX);
    uint64_t size = (uint64_t)MAX(info.st_size, LOG_HEADER_BYTES);
    writer->index_length = size - (size - LOG_HEADER_BYTES) % LOG_ENTRY_BYTES;
    char header[LOG_HEADER_BYTES];
    log_header_encode(header, writer->limit);
    return pwrite_all(writer->index, (struct bytes){header, sizeof header}, 0, err);
}

struct log_writer *log_writer_open(int dir, uint64_t limit, struct error *err)
{
    struct log_writer *writer = xmalloc(sizeof *writer);
    *writer = (struct log_writer){.dir = dir, .index = -1, .limit = limit};
    if (dir_make(dir, FOLDER_LOGS, 0700, err) < 0 || open_index(writer, err) < 0) {
        log_writer_close(writer);
        return NULL;
    }
    return writer;
}

static int add_entry(struct log_writer *writer, const struct log_piece *piece, struct error *err)
{
    struct log_entry entry = {piece->task, piece->attempt, piece->offset, (uint32_t)piece->data.length, 0};
    entry.check = log_check(&entry, piece->data);
    char encoded[LOG_ENTRY_BYTES];
    log_entry_encode(encoded, &entry);
    if (pwrite_all(writer->index, (struct bytes){encoded, sizeof encoded}, writer->index_length, err) < 0)
        return -1;
    writer->index_length += sizeof encoded;
    return 0;
}

/*
 * Closing each time spares a descriptor per task, and makes the bytes visible over NFS before their entry is.
 */
static int add_to_part(struct log_writer *writer, const char *task_name, const struct log_piece *piece,
                       struct error *err)
{
    struct log_part part = log_part_at(writer->limit, piece->offset);
    AUTO_FREE char *name = log_part_name(task_name, piece->attempt, part.number);
    int fd = openat(writer->dir, name, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    if (fd < 0)
        return error_sys(err, "cannot open '%s'", name);
    int rc = pwrite_all(fd, piece->data, piece->offset - part.start, err);
    if (close(fd) < 0 && rc == 0)
        rc = error_sys(err, "cannot write");
    return rc < 0 ? -1 : add_entry(writer, piece, err);
}

static void drop_middle(struct log_writer *writer, const char *task_name, struct stream *stream)
{
    if (stream->length <= writer->limit)
        return;
    uint64_t room = writer->limit - log_part_at(writer->limit, 0).end;
    uint64_t too_old = log_part_at(writer->limit, stream->length - room - 1).number;
    for (; stream->oldest_part <= too_old; stream->oldest_part++) {
        AUTO_FREE char *name = log_part_name(task_name, stream->attempt, stream->oldest_part);
        unlinkat(writer->dir, name, 0);
    }
}

int log_writer_add(struct log_writer *writer, const char *task_name, const struct log_piece *piece,
                   struct error *err)
{
    while (writer->stream_count <= piece->task)
        ARRAY_PUSH(writer->streams, writer->stream_count)->oldest_part = 1;
    struct stream *stream = &writer->streams[piece->task];
    /* An agent finishes sending one attempt of a task before it begins with the next. */
    if (piece->attempt < stream->attempt)
        return 0;
    if (piece->attempt > stream->attempt)
        *stream = (struct stream){.attempt = piece->attempt, .oldest_part = 1};
    if (piece->data.length == 0)
        return add_entry(writer, piece, err);

    int rc = 0;
    uint64_t end = piece->offset + piece->data.length;
    for (uint64_t at = MAX(piece->offset, stream->length); at < end; at = stream->length) {
        stream->length = MIN(MIN(end, at + LOG_LONGEST_PIECE), log_part_at(writer->limit, at).end);
        struct log_piece slice = {
            piece->task, piece->attempt, at, {piece->data.data + (at - piece->offset), stream->length - at}};
        drop_middle(writer, task_name, stream);
        if (add_to_part(writer, task_name, &slice, err) < 0)
            rc = -1;
    }
    return rc;
}

void log_writer_close(struct log_writer *writer)
{
    if (!writer)
        return;
    fd_close(&writer->index);
    free(writer->streams);
    free(writer);
}
