// NCCL's own log, under NCCL_DEBUG=INFO: the making of communicators, a line for each call, and warnings.
#include "traces/logs/log.h"
#include "traces/op_names.h"

enum { NEAR = 256, MOST_WARNINGS = 16 };

// "node07:4410:4452 [1] "
typedef struct {
    const char *host;
    size_t host_length;
    int64_t pid;
    int device;
} Header;

static const char *digits_before(const char *start, const char *end) {
    while (end > start && is_digit(end[-1])) {
        end--;
    }
    return end;
}

// It is read backwards, since it may be glued to the program's own output.
static bool read_header(const char *record, const char *cue, Header *header) {
    const char *device = last_before(record, cue, " [");
    const char *thread = device ? digits_before(record, device) : NULL;
    const char *pid = thread && thread > record && thread[-1] == ':' ? digits_before(record, thread - 1) : NULL;
    if (!pid || pid == record || pid[-1] != ':') {
        return false;
    }
    header->host = pid - 1;
    while (header->host > record && pid - header->host < NEAR &&
           (is_word_character(header->host[-1]) || strchr("-.", header->host[-1]))) {
        header->host--;
    }
    header->host_length = (size_t)(pid - 1 - header->host);
    header->device = rank_after(device, NEAR, "[");
    return take_number(&pid, &header->pid);
}

OpenSeat *add_seat(LogFile *file, const char *host, int64_t pid) {
    NcclSeat seat = {.member = NONE,
                     .rank = NONE,
                     .host = host,
                     .pid = pid >= 0 && pid <= INT32_MAX ? (int)pid : NONE,
                     .device = NONE,
                     .path = file->path,
                     .skipped = NONE};
    vec_push(&file->seats, (OpenSeat){.seat = seat, .voice = NONE});
    return &vec_last(&file->seats);
}

void seat_count(NcclSeat *seat, const char *operation, int64_t total) {
    OpKind kind = op_name_read(operation).kind;
    seat->has_totals = true;
    if (!is_message(kind)) {
        seat->totals[kind] = MAX(seat->totals[kind], total);
    }
}

static uint64_t hexadecimal_after(const char *text, const char *words) {
    const char *at = after(text, NEAR, words);
    return at ? strtoull(at, NULL, 16) : 0;
}

static uint64_t key_of_seat(const Header *header, uint64_t address) {
    return hash_mix((uint64_t)header->pid) + address;
}

static OpenSeat *seat_at(LogReader *reader, const Header *header, uint64_t address, bool fresh) {
    int index = fresh ? NONE : map_get(&reader->seat_numbers, key_of_seat(header, address));
    if (index == NONE) {
        map_put(&reader->seat_numbers, key_of_seat(header, address), (int)reader->file->seats.count);
    }
    OpenSeat *open = index == NONE ? add_seat(reader->file, NULL, header->pid) : &reader->file->seats.items[index];
    // Of the forms that glued text gives the host's name, the shortest is right.
    if (!open->seat.host || header->host_length < strlen(open->seat.host)) {
        open->seat.host = intern_bytes(reader->interner, header->host, header->host_length);
    }
    if (index == NONE) {
        open->voice = reader->voice;
        open->line = reader->line;
        open->seat.device = header->device;
        open->numbered = true;
    }
    return open;
}

static int dtype_of(int64_t number) {
    static const char *const names[] = {"int8",    "uint8",   "int32",   "uint32",   "int64",         "uint64",
                                        "float16", "float32", "float64", "bfloat16", "float8_e4m3fn", "float8_e5m2"};
    return number >= 0 && number < (int64_t)COUNT_OF(names) ? dtype_named(names[number]) : DTYPE_UNKNOWN;
}

// "AllGather: opCount 2f sendbuff 0x.. recvbuff 0x.. count 2048 datatype 7 op 0 root 0 comm 0x.. [nranks=4] stream
// 0x.."
static void read_call(LogReader *reader, const Header *header, const char *text) {
    enum { BUILT_IN_REDUCTIONS = 5 };
    const char *end = after(text, NEAR, "] stream ");
    size_t length = end ? (size_t)(end - text) : 0;
    int size = rank_after(text, length, "[nranks=");
    int64_t count = number_after(text, length, " count ");
    if (size < 1 || count < 0 || after(text, length, "NCCL")) {
        reader->file->torn = true;
        return;
    }
    OpKind kind = op_name_read(phrase("%.*s", (int)strcspn(text, ":"), text).text).kind;
    Flow flow = op_info(kind)->flow;
    int64_t reduction = op_info(kind)->reduces ? number_after(text, length, " op ") : 0;
    NcclCall call = {
        .count = count,
        .peer = flow == FLOW_AMONG_ALL ? NONE : rank_after(text, length, " root "),
        .op = kind,
        .dtype = (uint8_t)dtype_of(number_after(text, length, " datatype ")),
        // Those that the program defines have a handle of each process's own.
        .reduce = (uint8_t)(reduction >= 0 && reduction < BUILT_IN_REDUCTIONS ? reduction : BUILT_IN_REDUCTIONS)};
    OpenSeat *open = seat_at(reader, header, hexadecimal_after(text, " comm "), false);
    int64_t op_count = (int64_t)(hexadecimal_after(text, "opCount ") & INT64_MAX / 2);
    open->numbered &= !is_message(kind) && (!open->calls.count || op_count == open->op_count + 1);
    open->op_count = op_count;
    open->seat.size = size;
    open->seat.unfinished = false;
    // NCCL drops an empty collective.
    if (count) {
        vec_push(&open->calls, intern_bytes(reader->interner, &call, sizeof call));
    }
}

// Members join on the id, or for a split, on their parent, the split's number and their colour.
static const char *name_of_communicator(LogReader *reader, const Header *header, const char *text) {
    const char *id = after(text, NEAR, "commId ");
    uint64_t parent_address = hexadecimal_after(text, " parent ");
    int parent = parent_address ? map_get(&reader->seat_numbers, key_of_seat(header, parent_address)) : NONE;
    if (parent == NONE) {
        return id && !parent_address ? intern_format(reader->interner, "%.*s", (int)MIN(strcspn(id, " -"), 18), id)
                                     : NULL;
    }
    OpenSeat *open = &reader->file->seats.items[parent];
    int64_t split = number_after(text, NEAR, "splitCount ");
    open->splits++;
    return open->seat.communicator ? intern_format(reader->interner, "%.60s/%lld/%lld", open->seat.communicator,
                                                   (long long)(split == NONE ? open->splits : split),
                                                   (long long)number_after(text, NEAR, " color "))
                                   : NULL;
}

// "comm 0x.. rank 1 nranks 2 cudaDev 1 nvmlDev 4 busId 81000 commId 0x.. - Init COMPLETE"
static void read_life(LogReader *reader, const Header *header, const char *text) {
    uint64_t address = hexadecimal_after(text, "comm ");
    int member = rank_after(text, NEAR, " rank ");
    int size = rank_after(text, NEAR, " nranks ");
    const char *bus = after(text, NEAR, "busId ");
    bool starts = after(text, NEAR, "Init START");
    bool made = starts || after(text, NEAR, "Init COMPLETE");
    if (!address || member == NONE || member >= size || !bus || !(made || after(text, NEAR, " COMPLETE"))) {
        return;
    }
    OpenSeat *open = seat_at(reader, header, address, starts);
    open = made && open->seat.state != NCCL_LIVE ? seat_at(reader, header, address, true) : open;
    if (made && !open->initialised) {
        open->seat.communicator = name_of_communicator(reader, header, text);
        open->initialised = !open->calls.count;
    }
    open->seat.unfinished = starts || (open->seat.unfinished && !made);
    open->seat.member = member;
    open->seat.size = size;
    open->seat.device = rank_after(text, NEAR, "cudaDev ");
    open->seat.bus = intern_bytes(reader->interner, bus, MIN(strcspn(bus, " "), 16));
    open->seat.state = made ? NCCL_LIVE : after(text, NEAR, "Destroy") ? NCCL_DESTROYED : NCCL_ABORTED;
}

static void read_info(LogReader *reader, const char *cue, const char *text) {
    Header header;
    bool headed = read_header(reader->record, cue, &header);
    bool is_call = starts_with(text + strcspn(phrase("%.32s", text).text, ":"), ": opCount ");
    // Processes that share one NCCL_DEBUG_FILE overwrite each other.
    reader->file->torn |= (is_call && !headed) || last_before(reader->record, cue, " NCCL ") > reader->record;
    if (headed && is_call) {
        read_call(reader, &header, text);
    } else if (headed && after(text, NEAR, " nranks ")) {
        read_life(reader, &header, text);
    }
}

static void read_warning(LogReader *reader, const char *cue, const char *text) {
    static const char *const faults[] = {"Got completion",
                                         "async event",
                                         "Cuda failure",
                                         "Connection closed",
                                         "Connection re",
                                         "truncated",
                                         "Duplicate GPU",
                                         "timed out",
                                         "No space left",
                                         "No route",
                                         NULL};
    Header header;
    if (mentions(text, faults) && reader->nccl_warnings++ < MOST_WARNINGS) {
        Clue *clue = add_clue(reader, CLUE_WARNING);
        clue->text = quote(reader, text, REACH);
        if (read_header(reader->record, cue, &header)) {
            clue->host = intern_bytes(reader->interner, header.host, header.host_length);
        }
    }
}

const MessageRule NCCL_CUES[] = {{"NCCL INFO ", read_info}, {"NCCL WARN ", read_warning}, {0}};

static bool recognises(const Source *source) {
    return source_chunk_has(source, "] NCCL INFO ");
}

const Format NCCL_LOG_FORMAT = {"NCCL logs", FROM_LOGS, recognises, read_logs};
