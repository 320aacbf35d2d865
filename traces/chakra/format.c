// Chakra execution traces: a graph for each rank, and perhaps a JSON file of process groups.
#include "traces/format.h"

#include "base/parallel.h"
#include "traces/chakra/origin.h"
#include "traces/chakra/wire.h"
#include "traces/chakra/workload.h"
#include "traces/json.h"
#include "traces/language/parser.h"
#include "traces/naming.h"

bool lists_chakra_groups(const Source *source) {
    const char *text = source->chunk + byte_order_mark(source->chunk, source->size);
    return json_opening(source) == '{' && strchr(text, '[') && !text[strspn(text, "{}[]\":,0123456789 \t\r\n")];
}

static bool recognises(const Source *source) {
    WireReader wire = {(const uint8_t *)source->chunk, (const uint8_t *)source->chunk + source->size};
    return wire_opens_header(wire) || wire_opens_node(wire) || lists_chakra_groups(source);
}

typedef struct {
    const ChakraGraph *graph;
    yajl_val groups;
} Contents;

typedef struct {
    Text bytes;
    const ChakraGraph *graph;
} Unpacked;

typedef struct {
    InputFiles *files;
    Contents *contents;
    Interner graphs;

    // Most ranks' files are one of a few, byte for byte, which are unpacked once.
    pthread_mutex_t lock;
    VEC(Unpacked) recent; // The newest last.
    size_t recent_bytes;
} Reading;

static const ChakraGraph *recall(Reading *reading, const Text *bytes) {
    const ChakraGraph *graph = NULL;
    pthread_mutex_lock(&reading->lock);
    for (size_t i = reading->recent.count; i-- > 0 && !graph;) {
        const Unpacked *known = &reading->recent.items[i];
        if (known->bytes.count == bytes->count && memcmp(known->bytes.items, bytes->items, bytes->count) == 0) {
            graph = known->graph;
        }
    }
    pthread_mutex_unlock(&reading->lock);
    return graph;
}

// Takes the bytes.
static void remember(Reading *reading, Text *bytes, const ChakraGraph *graph) {
    enum { MOST_FILES = 64, MOST_BYTES = 16 * MIB };
    pthread_mutex_lock(&reading->lock);
    vec_push(&reading->recent, (Unpacked){*bytes, graph});
    reading->recent_bytes += bytes->count;
    while (reading->recent.count > (reading->recent_bytes > MOST_BYTES ? 1 : MOST_FILES)) {
        reading->recent_bytes -= reading->recent.items[0].bytes.count;
        vec_free(&reading->recent.items[0].bytes);
        vec_remove(&reading->recent, 0);
    }
    pthread_mutex_unlock(&reading->lock);
    *bytes = (Text){0};
}

static const ChakraGraph *unpack(Reading *reading, const char *path, Text *bytes, Arena *scratch, Error *error) {
    const ChakraGraph *graph = recall(reading, bytes);
    if (!graph) {
        graph = graph_read(path, bytes, &reading->graphs, scratch, error);
        if (graph) {
            remember(reading, bytes, graph);
        }
    }
    return graph;
}

static bool read_file(void *context, size_t index, Arena *scratch, Error *error) {
    Reading *reading = context;
    Contents *contents = &reading->contents[index];
    InputFile *file = &reading->files->items[index];
    if (file->stump) {
        contents->graph = intern_bytes(&reading->graphs, &(ChakraGraph){.is_cut = true}, sizeof(ChakraGraph));
        return true;
    }
    Source *source = input_open(file, error);
    Text bytes = {0};
    if (source && lists_chakra_groups(source)) {
        contents->groups = json_tree(source, error);
    } else if (source && source_read_rest(source, TRACE_SIZE_LIMIT, &bytes, error)) {
        contents->graph = unpack(reading, file->path, &bytes, scratch, error);
    }
    source_close(source);
    vec_free(&bytes);
    return contents->graph || contents->groups;
}

// "ddp.*.et" for "ddp.0.et".
static const char *pattern_of(const char *path, Arena *arena) {
    const char *name = base_name(path);
    size_t end = strlen(name);
    while (end && !is_digit(name[end - 1])) {
        end--;
    }
    size_t start = end;
    while (start && is_digit(name[start - 1])) {
        start--;
    }
    return end ? arena_format(arena, "%.*s*%s", (int)start, name, name + end) : name;
}

// The rank is the last number in the name, whatever stands before it.
static int rank_of_trace(const char *path) {
    const char *suffix = strstr(base_name(path), ".et");
    const char *digits = suffix;
    while (digits && digits > path && is_digit(digits[-1])) {
        digits--;
    }
    return digits == suffix ? rank_in_path(path) : rank_in_path(digits);
}

// A rank whose file is cut short would be blamed for what it lacks, so it is left out if any other is whole.
static bool seat_graphs(const Reading *reading, TraceJob *job, Error *error) {
    size_t traces = 0;
    bool any_whole = false;
    for (size_t i = 0; i < reading->files->count; i++) {
        const ChakraGraph *graph = reading->contents[i].graph;
        traces += graph != NULL;
        any_whole |= graph && graph->count && !graph->is_cut;
    }
    for (size_t i = 0; i < reading->files->count; i++) {
        const InputFile *file = &reading->files->items[i];
        const ChakraGraph *graph = reading->contents[i].graph;
        int rank = traces == 1 ? MAX(rank_of_trace(file->path), 0) : rank_of_trace(file->path);
        if (!graph) {
            continue;
        }
        if (rank == NONE) {
            return fail(error, file->path, "a trace does not hold its own rank, so its name must, as in job.3.et");
        }
        if (has_trace(job, rank)) {
            return fail(error, file->path, "this is a second trace of rank %d; give the traces of one workload", rank);
        }
        while (job->graphs.count <= (size_t)rank) {
            vec_push(&job->graphs, NULL);
        }
        job->world = MAX(job->world, rank + 1);
        bool kept = !graph->is_cut || (!any_whole && !job->present.count && graph->count);
        if (graph->is_cut) {
            job->schedule->is_damaged = true;
            schedule_warn(job->schedule, "%s: the trace is cut short after %d nodes%s", file->path, graph->count,
                          kept ? "" : ", and is left out");
        }
        if (graph->is_cut && kept) {
            job_doubt(job, "The trace of rank %d is cut short.", rank);
        }
        if (kept) {
            job->graphs.items[rank] = graph;
            job->pattern = job->pattern ? job->pattern : pattern_of(file->path, &job->schedule->arena);
            vec_push(&job->present, rank);
        }
    }
    ranks_tidy(&job->present);
    return job->present.count ||
           fail(error, reading->files->items[0].path, "%s",
                traces ? "no trace has a whole node" : "this lists process groups; give Chakra traces with it");
}

static bool state_own_groups(TraceJob *job, const char *text, Error *error) {
    yajl_val tree = json_nests_too_deep(text) ? NULL : yajl_tree_parse(text, NULL, 0);
    bool sound = state_groups(job, tree, job->pattern, error);
    yajl_tree_free(tree);
    return sound;
}

static bool find_rank_graphs(TraceJob *job, Error *error) {
    Map by_graph = {0};
    int64_t nodes = 0;
    bool sound = true;
    for (size_t i = 0; sound && i < job->present.count; i++) {
        int rank = job->present.items[i];
        const ChakraGraph *graph = job->graphs.items[rank];
        size_t index = map_number(&by_graph, graph->has_messages ? 2 * (uint64_t)rank + 1 : (uintptr_t)graph);
        if (index == job->rank_graphs.count) {
            vec_push(&job->rank_graphs, (RankGraph){.graph = graph});
            for (int node = 0; node < graph->count; node++) {
                job->world = MAX(job->world, graph->nodes[node].peer + 1);
            }
            nodes += graph->count;
            sound = (nodes <= NODE_LIMIT ||
                     fail(error, job->pattern, "the ranks that differ have more than %d nodes, which is the limit",
                          NODE_LIMIT)) &&
                    (!graph->stated_groups || state_own_groups(job, graph->stated_groups, error));
        }
        vec_push(&job->rank_graphs.items[index].ranks, rank);
    }
    map_free(&by_graph);
    return sound;
}

static void doubt_missing_ranks(TraceJob *job) {
    Ranks missing = {0};
    for (int rank = 0; rank < job->world; rank++) {
        if (!has_trace(job, rank)) {
            vec_push(&missing, rank);
        }
    }
    if (missing.count) {
        job->schedule->is_damaged = true;
        job_doubt(job, "There is no whole trace of %s, so the job is taken without %s.", ranks_phrase(&missing).text,
                  ranks_agree(&missing, "it", "them"));
    } else if (job->world == 1 && job->graphs.items[0]->has_collectives) {
        job_doubt(job, "There is only one rank's trace, so its collectives meet nobody, and take their recorded time.");
    }
    vec_free(&missing);
}

static void job_free(TraceJob *job) {
    vec_each (rank_graph, &job->rank_graphs) {
        vec_free(&rank_graph->ranks);
        vec_free(&rank_graph->order);
        free(rank_graph->channels);
    }
    vec_each (group, &job->groups) {
        vec_free(&group->members);
    }
    vec_free(&job->graphs);
    vec_free(&job->present);
    vec_free(&job->rank_graphs);
    vec_free(&job->groups);
    vec_free(&job->doubts);
    map_free(&job->group_by_name);
}

static bool translate(Reading *reading, TraceJob *job, Text *text, Error *error) {
    bool sound = seat_graphs(reading, job, error);
    for (size_t i = 0; sound && i < reading->files->count; i++) {
        yajl_val groups = reading->contents[i].groups;
        sound = !groups || state_groups(job, groups, reading->files->items[i].path, error);
    }
    if (!sound || !find_rank_graphs(job, error) || !settle_groups(job, error)) {
        return false;
    }
    doubt_missing_ranks(job);
    order_rank_graphs(job);
    write_script(job, text);
    return true;
}

static bool can_take(const TraceJob *job, const Assignments *overrides, Error *error) {
    const ChakraGraph *graph = job->rank_graphs.items[0].graph;
    bool alike = job->rank_graphs.count == 1 && (int)job->present.count == job->world && !graph->has_messages;
    vec_each (group, &job->groups) {
        alike &= !group->name || group->family == NONE;
    }
    // The sizes of these, and recorded times, hold for one world only.
    for (int i = 0; i < graph->count; i++) {
        const GraphNode *node = &graph->nodes[i];
        alike &= node->kind != NODE_COLLECTIVE || (job->world > 1 && !takes_one_share(node->operation));
    }
    vec_each (override, overrides) {
        if (!alike && strcasecmp(override->key, "world") == 0) {
            return fail_at(error, &override->value_site,
                           "these traces keep their %d ranks; another world needs several equal traces, without "
                           "groups, messages or gathers",
                           job->world);
        }
    }
    return true;
}

static bool read_traces(InputFiles *files, const Assignments *overrides, Schedule *schedule, Error *error) {
    Reading reading = {
        .files = files, .contents = memory_zeroed(files->count, sizeof(Contents)), .lock = PTHREAD_MUTEX_INITIALIZER};
    TraceJob job = {.schedule = schedule, .names = &reading.graphs};
    Text text = {0};
    interner_init(&reading.graphs);
    bool sound = parallel_for(files->count, read_file, &reading, error) && translate(&reading, &job, &text, error) &&
                 can_take(&job, overrides, error);
    for (size_t i = 0; i < files->count; i++) {
        yajl_tree_free(reading.contents[i].groups);
    }
    job_free(&job);
    free(reading.contents);
    vec_each (known, &reading.recent) {
        vec_free(&known->bytes);
    }
    vec_free(&reading.recent);
    interner_free(&reading.graphs);
    sound = sound && parse_schedule(CHAKRA_NAME, text.items, overrides, schedule, error);
    vec_free(&text);
    return sound;
}

const Format CHAKRA_FORMAT = {"Chakra traces", FROM_TEXT, recognises, read_traces};
