// Nsight Systems' SQLite exports. CUPTI feeds Kineto too, so each row is put as one of Kineto's events.
#include "traces/naming.h"
#include "traces/nsight/export.h"
#include "traces/profiles/event.h"
#include "traces/profiles/profiles.h"

// Every query gives these columns.
enum { START, END, OWNER, NAME, CORRELATION, DEVICE, STREAM };
#define ON_GPU(name) "start, end, globalPid, " name ", correlationId, deviceId, streamId"

static const char KERNELS[] = "CUPTI_ACTIVITY_KIND_KERNEL";

typedef struct {
    const char *name, *columns, *category;
    bool on_host;
} ActivityTable;

// The numbers are CUPTI's: a copy from the device (2) to pageable memory (0), and a stream's synchronisation (3).
static const ActivityTable TABLES[] = {
    {KERNELS, ON_GPU("shortName"), "kernel", false},
    {"CUPTI_ACTIVITY_KIND_MEMCPY", ON_GPU("iif(copyKind = 2 AND dstKind = 0, 'DtoH Pageable', 'Memcpy')"), "gpu_memcpy",
     false},
    {"CUPTI_ACTIVITY_KIND_MEMSET", ON_GPU("'Memset'"), "gpu_memset", false},
    {"CUPTI_ACTIVITY_KIND_SYNCHRONIZATION", ON_GPU("iif(syncType = 3, 'Stream Sync', NULL)"), "cuda_sync", false},
    {"CUPTI_ACTIVITY_KIND_RUNTIME", "start, end, globalTid, nameId, correlationId", "cuda_runtime", true},
    {"NVTX_EVENTS", "start, end, globalTid, coalesce(text, textId), NULL", "user_annotation", true},
};

// A process with a GPU on which it runs kernels.
typedef struct {
    int64_t process, device;
    int64_t kernels;
    bool communicates;
    bool is_rank;
} GpuProcess;

typedef struct {
    Export export;
    Interner *interner;
    VEC(GpuProcess) seats;
    Timelines *timelines; // One for each seat, once only the ranks' are left.
    const ActivityTable *table;
    Event event;
    Time session_start;
    const char *host;
} Reader;

// A thread's id has its process's in all but the lowest 24 bits.
static int64_t process_of(sqlite3_stmt *row) {
    return sqlite3_column_int64(row, OWNER) >> 24;
}

static const char *count_kernel(void *context, sqlite3_stmt *row) {
    enum { MOST_SEATS = 1024 };
    Reader *reader = context;
    GpuProcess own = {.process = process_of(row), .device = sqlite3_column_int64(row, DEVICE)};
    GpuProcess *found = NULL;
    vec_each (seat, &reader->seats) {
        found = seat->process == own.process && seat->device == own.device ? seat : found;
    }
    if (!found) {
        vec_push(&reader->seats, own);
        found = &vec_last(&reader->seats);
    }
    found->kernels++;
    found->communicates |= starts_with(export_text(&reader->export, row, NAME), "nccl");
    return reader->seats.count > MOST_SEATS ? "there are more than 1024 processes with a GPU, which is the limit"
                                            : NULL;
}

static int compare_seats(const void *left, const void *right) {
    const GpuProcess *a = left;
    const GpuProcess *b = right;
    return a->device != b->device ? ORDER(a->device, b->device) : ORDER(a->process, b->process);
}

// Whatever runs NCCL's kernels is a rank. If nothing does, each process is one, on its busiest GPU.
static void keep_ranks(Reader *reader) {
    vec_sort(&reader->seats, compare_seats);
    vec_each (seat, &reader->seats) {
        seat->is_rank = true;
        vec_each (other, &reader->seats) {
            bool busier = other->process == seat->process && other->kernels + (other < seat) > seat->kernels;
            seat->is_rank &= seat->communicates || !(other->communicates || busier);
        }
    }
    size_t kept = 0;
    vec_each (seat, &reader->seats) {
        if (seat->is_rank) {
            reader->seats.items[kept++] = *seat;
            vec_push(reader->timelines, timeline_empty(NONE));
        }
    }
    reader->seats.count = kept;
}

static void take_number(Event *event, EventKey key, sqlite3_stmt *row, int column) {
    if (column < sqlite3_column_count(row) && sqlite3_column_type(row, column) != SQLITE_NULL) {
        event_set_number(event, key, sqlite3_column_int64(row, column));
    }
}

// False for a row that says nothing of use, such as a mark or a range that never ended.
static bool make_event(Reader *reader, sqlite3_stmt *row) {
    Event *event = &reader->event;
    const char *name = export_text(&reader->export, row, NAME);
    Time duration = 0;
    if (sqlite3_column_type(row, END) == SQLITE_NULL || sqlite3_column_type(row, NAME) == SQLITE_NULL ||
        __builtin_sub_overflow(sqlite3_column_int64(row, END), sqlite3_column_int64(row, START), &duration)) {
        return false;
    }
    event->present = 0;
    event_set_text(event, EVENT_KEY_CATEGORY, reader->table->category, strlen(reader->table->category));
    event_set_text(event, EVENT_KEY_NAME, name, strcspn(name, ",")); // PyTorch adds ", op_id = 7".
    event_set_number(event, EVENT_KEY_DUR, duration);
    take_number(event, EVENT_KEY_TS, row, START);
    take_number(event, EVENT_KEY_TID, row, OWNER);
    take_number(event, EVENT_KEY_CORRELATION, row, CORRELATION);
    take_number(event, EVENT_KEY_DEVICE, row, DEVICE);
    take_number(event, EVENT_KEY_STREAM, row, STREAM);
    return true;
}

// A process that drives several ranks is the host of each.
static const char *add_row(void *context, sqlite3_stmt *row) {
    Reader *reader = context;
    int64_t process = process_of(row);
    Timeline *owner = NULL;
    const char *problem = NULL;
    bool useful = make_event(reader, row);
    for (size_t i = 0; useful && !problem && i < reader->seats.count; i++) {
        const GpuProcess *seat = &reader->seats.items[i];
        if (seat->process == process && reader->table->on_host) {
            problem = timeline_add_event(&reader->timelines->items[i], &reader->event, false, reader->interner);
        } else if (seat->process == process && (!owner || seat->device == sqlite3_column_int64(row, DEVICE))) {
            owner = &reader->timelines->items[i];
        }
    }
    return owner ? timeline_add_event(owner, &reader->event, false, reader->interner) : problem;
}

static const char *take_session_start(void *context, sqlite3_stmt *row) {
    Reader *reader = context;
    reader->session_start = sqlite3_column_int64(row, 0);
    return reader->session_start < 0 || reader->session_start > TIME_MAX ? "the time is out of range" : NULL;
}

static const char *take_host(void *context, sqlite3_stmt *row) {
    Reader *reader = context;
    if (strcmp(export_text(&reader->export, row, 0), "Hostname") == 0) {
        reader->host = intern_string(reader->interner, export_text(&reader->export, row, 1));
    }
    return NULL;
}

static bool read_tables(Reader *reader, Error *error) {
    Export *export = &reader->export;
    if (!export_visit(export, "TARGET_INFO_SESSION_START_TIME", "utcEpochNs", take_session_start, reader) ||
        !export_visit(export, "TARGET_INFO_SYSTEM_ENV", "name, value", take_host, reader) ||
        !export_visit(export, KERNELS, TABLES[0].columns, count_kernel, reader)) {
        return false;
    }
    keep_ranks(reader);
    for (reader->table = TABLES; reader->table < TABLES + COUNT_OF(TABLES); reader->table++) {
        if (!export_visit(export, reader->table->name, reader->table->columns, add_row, reader)) {
            return false;
        }
    }
    bool has_kernels = reader->timelines->count > 0;
    vec_each (timeline, reader->timelines) {
        has_kernels &= timeline->has_gpu_work;
    }
    return has_kernels ||
           fail(error, export->path, "the export has no kernels; record with 'nsys profile -t cuda,nvtx'");
}

static bool read_export(InputFile *file, Interner *interner, Timelines *timelines, Error *error) {
    Reader reader = {.interner = interner, .timelines = timelines};
    bool sound = export_open(file, &reader.export, error) && read_tables(&reader, error);
    for (size_t i = 0; sound && i < timelines->count; i++) {
        timeline_count_from_origin(&timelines->items[i], reader.session_start);
        timelines->items[i].path = file->path;
        timelines->items[i].host = reader.host;
    }
    export_close(&reader.export);
    event_free(&reader.event);
    vec_free(&reader.seats);
    return sound;
}

// A bare number in a name is as often nsys's own counter or a process id as it is a rank.
static void number_ranks(Timelines *timelines, Schedule *schedule) {
    bool named = true;
    vec_each (timeline, timelines) {
        named &= strcasestr(base_name(timeline->path), "rank") && rank_in_path(timeline->path) != NONE &&
                 (timeline == timelines->items || timeline[-1].path != timeline->path);
    }
    vec_each (timeline, timelines) {
        timeline->rank = named ? rank_in_path(timeline->path) : (int)(timeline - timelines->items);
    }
    if (!named && timelines->count > 1) {
        schedule_note(schedule, "Nsight Systems does not record ranks, so they are numbered by file and then by GPU.");
    }
    // Nor the size of the world, but a rank that communicates is not alone.
    schedule->has_doubts |= timelines->count == 1 && timelines->items[0].transfers.count;
}

static bool read_exports(InputFiles *files, const Assignments *overrides, Schedule *schedule, Error *error) {
    return read_profiles(&(ProfileReader){read_export, number_ranks}, files, overrides, schedule, error);
}

const Format NSIGHT_FORMAT = {"Nsight Systems exports", FROM_PROFILES, is_export, read_exports};
