// Tar and zip archives, and files packed with xz, zstd or bzip2. Members go into one nameless temporary file, so no
// name in an archive ever becomes a path.
#include <archive.h>
#include <archive_entry.h>
#include <errno.h>
#include <unistd.h>

#include "traces/survey.h"

typedef struct {
    Survey *survey;
    const char *path;
    Source *stream; // For standard input, which cannot be opened again.
    bool started;
    struct archive *outer;
    int64_t unpacked;
    int64_t member_start; // How much had been unpacked before the present member.
    int64_t entries;
    Map members;               // By the hash of their names, for links.
    char passed[SOURCE_CHUNK]; // From the outer archive to the reader of a member.
    char block[SOURCE_CHUNK];
    Error *error;
} Unpacker;

static bool opens_with(const Source *source, size_t offset, const char *magic, size_t length) {
    return source->size >= offset + length && memcmp(source->chunk + offset, magic, length) == 0;
}

bool is_archive(const Source *source) {
    enum { TAR_MAGIC = 257, FIRST_NAME_END = 256 };
    // torch.save and NumPy write zip files too.
    bool is_checkpoint = memmem(source->chunk, MIN(source->size, FIRST_NAME_END), "data.pkl", strlen("data.pkl")) ||
                         memmem(source->chunk, MIN(source->size, FIRST_NAME_END), ".npy", strlen(".npy"));
    return (opens_with(source, 0, "PK\3\4", 4) && !is_checkpoint) || opens_with(source, TAR_MAGIC, "ustar", 5) ||
           opens_with(source, 0, "\3757zXZ", 5) || opens_with(source, 0, "\x28\xb5\x2f\xfd", 4) ||
           (opens_with(source, 0, "BZh", 3) && opens_with(source, 4, "1AY&SY", 6));
}

static la_ssize_t read_stream(struct archive *archive, void *context, const void **block) {
    Unpacker *unpacker = context;
    if (unpacker->started && !source_advance(unpacker->stream, unpacker->error)) {
        archive_set_error(archive, EIO, "%s", unpacker->error->message);
        return ARCHIVE_FATAL;
    }
    unpacker->started = true;
    *block = unpacker->stream->chunk;
    return (la_ssize_t)unpacker->stream->size;
}

static la_ssize_t read_member(struct archive *archive, void *context, const void **block) {
    Unpacker *unpacker = context;
    la_ssize_t size = archive_read_data(unpacker->outer, unpacker->passed, sizeof unpacker->passed);
    if (size < 0) {
        archive_copy_error(archive, unpacker->outer);
    }
    *block = unpacker->passed;
    return size;
}

// Only filters that are built in: the others would start a program.
static struct archive *new_reader(void) {
    struct archive *archive = archive_read_new();
    archive_read_support_filter_gzip(archive);
    archive_read_support_filter_bzip2(archive);
    archive_read_support_filter_xz(archive);
    archive_read_support_filter_zstd(archive);
    archive_read_support_format_raw(archive);
    archive_read_support_format_empty(archive);
    return archive;
}

static bool complain(const char *path, struct archive *archive, Error *error) {
    const char *reason = archive_error_string(archive);
    return fail(error, path, "cannot unpack it: %s", reason ? reason : "it is cut short or damaged");
}

// Headers count too, unless the archive is only sought through.
static int64_t unpacked_so_far(const Unpacker *unpacker) {
    bool packed = archive_filter_count(unpacker->outer) > 1;
    return MAX(unpacker->unpacked, packed ? archive_filter_bytes(unpacker->outer, 0) : 0);
}

static bool is_within_limits(const Unpacker *unpacker) {
    // The files of equal ranks shrink to almost nothing together.
    const int64_t allowance_for_all = 256 * MIB;
    int64_t packed = archive_filter_bytes(unpacker->outer, -1);
    int64_t unpacked = unpacked_so_far(unpacker);
    return check_unpacking(unpacker->path, packed, unpacked - unpacker->member_start, ALWAYS_UNPACKED,
                           unpacker->error) &&
           check_unpacking(unpacker->path, packed, unpacked, allowance_for_all, unpacker->error) &&
           (unpacker->entries <= FILE_LIMIT ||
            fail(unpacker->error, unpacker->path, "there are more than %d files, which is the limit", FILE_LIMIT));
}

// To skip a member of a packed stream is to unpack it, which libarchive would do without any limit.
static bool skip_rest_of_member(Unpacker *unpacker) {
    bool streamed = archive_filter_count(unpacker->outer) > 1 || unpacker->stream;
    const void *block = NULL;
    size_t size = 0;
    la_int64_t offset = 0;
    while (is_within_limits(unpacker)) {
        int status = streamed ? archive_read_data_block(unpacker->outer, &block, &size, &offset) : ARCHIVE_EOF;
        if (status == ARCHIVE_EOF || status < ARCHIVE_WARN) {
            return status == ARCHIVE_EOF || complain(unpacker->path, unpacker->outer, unpacker->error);
        }
        unpacker->unpacked += (int64_t)size;
    }
    return false;
}

// Appends to the member's extent, until it has `wanted` bytes or ends.
static bool spool(Unpacker *unpacker, struct archive *member, InputFile *file, int64_t wanted) {
    Extent *extent = &file->stored;
    for (la_ssize_t size = 1; size && extent->size < wanted; extent->size += size) {
        size = archive_read_data(member, unpacker->block, sizeof unpacker->block);
        if (size < 0) {
            return complain(file->path, member, unpacker->error);
        }
        unpacker->unpacked += size;
        if (!is_within_limits(unpacker)) {
            return false;
        }
        if (pwrite(extent->descriptor, unpacker->block, (size_t)size, extent->start + extent->size) != size) {
            return fail(unpacker->error, file->path, "cannot unpack it into a temporary file: %s", strerror(errno));
        }
    }
    return true;
}

static bool store(Unpacker *unpacker, struct archive *member, Candidate *candidate) {
    Extent *extent = &candidate->file.stored;
    Source *head = spool(unpacker, member, &candidate->file, SOURCE_CHUNK)
                       ? source_open_extent(candidate->file.path, *extent, unpacker->error)
                       : NULL;
    if (!head) {
        return false;
    }
    identify_source(candidate, head);
    source_close(head);
    // The end of a long text cannot be seen without unpacking it, so here the name has to do.
    const char *name = base_name(candidate->file.path);
    if (candidate->is_text && extent->size >= SOURCE_CHUNK &&
        (strstr(name, "log") || strstr(name, "out") || strstr(name, "err"))) {
        candidate->format = &JOB_LOG_FORMAT;
    }
    extent->size = candidate->format || candidate->is_text ? extent->size : 0;
    return !candidate->format || spool(unpacker, member, &candidate->file, INT64_MAX);
}

static bool unpack_member(Unpacker *unpacker, Candidate *candidate) {
    // A member may be packed itself, as profiles are.
    struct archive *member = new_reader();
    struct archive_entry *inner = NULL;
    int status = archive_read_open(member, unpacker, NULL, read_member, NULL);
    status = status == ARCHIVE_OK ? archive_read_next_header(member, &inner) : status;
    candidate->file.empty = status == ARCHIVE_EOF;
    bool sound = status == ARCHIVE_OK
                     ? store(unpacker, member, candidate)
                     : candidate->file.empty || complain(candidate->file.path, member, unpacker->error);
    archive_read_free(member);
    unpacker->survey->spooled += candidate->file.stored.size;
    return sound;
}

static uint64_t key_of_name(const char *name) {
    name += starts_with(name, "./") ? 2 : 0;
    return hash_bytes(name, strlen(name));
}

// Equal files of two ranks may be stored once.
static bool follow_link(Unpacker *unpacker, const char *target, Candidate *candidate) {
    int index = map_get(&unpacker->members, key_of_name(target));
    if (index == NONE) {
        return fail(unpacker->error, candidate->file.path, "it is a link to a member that the archive lacks");
    }
    const char *path = candidate->file.path;
    *candidate = unpacker->survey->candidates.items[index];
    candidate->file.path = path;
    return true;
}

static bool add_member(Unpacker *unpacker, struct archive_entry *entry, int64_t modified) {
    Survey *survey = unpacker->survey;
    const char *name = archive_entry_pathname(entry) ? archive_entry_pathname(entry) : "unnamed";
    name += starts_with(name, "./") ? 2 : 0;
    bool is_bare = archive_format(unpacker->outer) == ARCHIVE_FORMAT_RAW;
    const char *target = archive_entry_hardlink(entry);
    if ((!target && archive_entry_filetype(entry) != AE_IFREG) || *base_name(name) == '.') {
        return true;
    }

    Candidate candidate = {
        .file = {.path = is_bare ? unpacker->path : arena_format(survey->arena, "%s/%s", unpacker->path, name),
                 .archive = unpacker->path,
                 .stored = {fileno(survey->spool), survey->spooled, 0},
                 .modified = is_bare ? modified : archive_entry_mtime(entry)},
        .rereadable = true};
    bool sound = target ? follow_link(unpacker, target, &candidate) : unpack_member(unpacker, &candidate);
    map_put(&unpacker->members, key_of_name(name), (int)survey->candidates.count);
    vec_push(&survey->candidates, candidate);
    return sound;
}

// libarchive takes a tar file that stops between two members for a whole one.
static bool lacks_end_mark(struct archive *archive) {
    return (archive_format(archive) & ARCHIVE_FORMAT_BASE_MASK) == ARCHIVE_FORMAT_TAR &&
           archive_filter_bytes(archive, 0) == archive_read_header_position(archive);
}

bool add_archive(Survey *survey, Candidate archive, Error *error) {
    survey->spool = survey->spool ? survey->spool : tmpfile();
    if (!survey->spool) {
        source_close(archive.file.opened);
        return fail(error, archive.file.path, "cannot make a temporary file to unpack it: %s", strerror(errno));
    }
    Unpacker *unpacker = memory_zeroed(1, sizeof *unpacker);
    struct archive *outer = new_reader();
    archive_read_support_format_tar(outer);
    archive_read_support_format_zip(outer);
    unpacker->survey = survey;
    unpacker->path = archive.file.path;
    unpacker->stream = archive.file.opened;
    unpacker->outer = outer;
    unpacker->entries = (int64_t)survey->candidates.count;
    unpacker->error = error;
    int status = unpacker->stream ? archive_read_open(outer, unpacker, NULL, read_stream, NULL)
                                  : archive_read_open_filename(outer, archive.file.path, SOURCE_CHUNK);
    bool sound = true;
    struct archive_entry *entry = NULL;
    while (sound && status >= ARCHIVE_WARN && (status = archive_read_next_header(outer, &entry)) != ARCHIVE_EOF) {
        status = status == ARCHIVE_RETRY ? ARCHIVE_FATAL : status;
        unpacker->entries++;
        unpacker->member_start = unpacker->unpacked = unpacked_so_far(unpacker);
        sound = status < ARCHIVE_WARN ||
                (add_member(unpacker, entry, archive.file.modified) && skip_rest_of_member(unpacker));
    }
    // The members that were lost would be taken for ranks that left nothing.
    sound = sound && ((status == ARCHIVE_EOF && !lacks_end_mark(outer)) || complain(archive.file.path, outer, error));
    archive_read_free(outer);
    source_close(unpacker->stream);
    map_free(&unpacker->members);
    free(unpacker);
    return sound;
}
