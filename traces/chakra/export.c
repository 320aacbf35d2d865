// Follows a rank's primitives, and keeps for each thread, stream and event the nodes that it comes after.
#include "traces/chakra/export.h"

#include "traces/chakra/wire.h"
#include "traces/chakra/workload.h"

typedef struct {
    IntVec after;
    bool running, blocked;
    Primitive next; // That it is blocked at.
} ExportThread;

typedef struct {
    ChakraExport *export;
    Text *bytes;
    int rank, first_thread, thread_count;
    ExportThread *hosts;
    IntVec *streams, *events;
    bool *signalled;
    Map last_on_communicator;
    IntVec unawaited;   // Work that no thread is known to have waited for, among other nodes.
    VEC(bool) followed; // By node: another one needs it.
} Exporter;

typedef struct {
    Et__Node node;
    Et__Attribute attributes[8];
    Et__Attribute *pointers[8];
    Phrase name, group;
} NodeDraft;

static Et__Attribute *add_attribute(NodeDraft *draft, const char *name, Et__Attribute__ValueCase type) {
    Et__Attribute *attribute = &draft->attributes[draft->node.n_attributes];
    et__attribute__init(attribute);
    attribute->name = (char *)name;
    attribute->value_case = type;
    return draft->pointers[draft->node.n_attributes++] = attribute;
}

static void add_int32(NodeDraft *draft, const char *name, int value) {
    add_attribute(draft, name, ET__ATTRIBUTE__VALUE_INT32_VALUE)->int32_value = value;
}

static void add_int64(NodeDraft *draft, const char *name, int64_t value) {
    add_attribute(draft, name, ET__ATTRIBUTE__VALUE_INT64_VALUE)->int64_value = value;
}

static void begin_node(NodeDraft *draft, Et__NodeType type, const char *name, const Site *site, bool on_host) {
    et__node__init(&draft->node);
    draft->name =
        site && site->file ? phrase("%.60s %.80s:%d", name, base_name(site->file), site->line) : phrase("%s", name);
    // A string that is not UTF-8 would make the whole file unreadable.
    for (char *at = draft->name.text; *at; at += utf8_length(at)) {
        *at = utf8_length(at) ? *at : '?';
    }
    draft->node.type = type;
    draft->node.name = draft->name.text;
    draft->node.attributes = draft->pointers;
    add_attribute(draft, "is_cpu_op", ET__ATTRIBUTE__VALUE_BOOL_VALUE)->bool_value = on_host;
}

static void merge(IntVec *into, const IntVec *more) {
    if (into != more) {
        ranks_add_all(into, more);
        ranks_tidy(into);
    }
}

static void replace(IntVec *set, const IntVec *by) {
    set->count = 0;
    merge(set, by);
}

static int put_node(Exporter *exporter, NodeDraft *draft, const IntVec *needs) {
    uint64_t *ids = memory_zeroed(needs->count, sizeof *ids);
    for (size_t i = 0; i < needs->count; i++) {
        ids[i] = (uint64_t)needs->items[i];
        exporter->followed.items[needs->items[i]] = true;
    }
    draft->node.id = vec_push(&exporter->followed, false);
    draft->node.data_dependencies = ids;
    draft->node.n_data_dependencies = needs->count;
    wire_put_frame(exporter->bytes, &draft->node.base);
    free(ids);
    exporter->export->nodes++;
    vec_push(&exporter->unawaited, (int)draft->node.id);
    return (int)draft->node.id;
}

static int put_work(Exporter *exporter, const Primitive *primitive, Time duration, const IntVec *needs) {
    NodeDraft draft;
    bool on_host = primitive->stream == NONE;
    begin_node(&draft, ET__NODE_TYPE__COMPUTE, on_host ? "cpu" : "compute", primitive->site, on_host);
    draft.node.duration_micros = (uint64_t)((duration + MICROSECOND / 2) / MICROSECOND);
    if (!on_host) {
        add_int64(&draft, "stream", primitive->stream);
    }
    return put_node(exporter, &draft, needs);
}

static int put_part(Exporter *exporter, const Primitive *primitive, const Part *part, const IntVec *needs) {
    const Schedule *schedule = exporter->export->execution.schedule;
    const Operation *operation = &part->operation;
    const Group *group = &schedule->groups.items[primitive->group];
    // ASTRA-sim has no barrier, and NCCL's is this.
    OpKind kind = operation->kind == OP_BARRIER ? OP_ALL_REDUCE : operation->kind;
    int64_t bytes = operation->kind == OP_BARRIER ? 4 : MAX(settings_wire_bytes(&schedule->settings, operation), 0);
    if (operation->bytes == SIZE_UNKNOWN || (is_message(kind) ? operation->peer : comm_type_of(kind)) == NONE) {
        exporter->export->drops_peers = true;
        return put_work(exporter, primitive, part->cost, needs);
    }
    NodeDraft draft;
    Et__NodeType type = kind == OP_SEND ? ET__NODE_TYPE__SEND : ET__NODE_TYPE__RECEIVE;
    begin_node(&draft, is_message(kind) ? type : ET__NODE_TYPE__COLLECTIVE, op_info(operation->kind)->name,
               operation->site, false);
    draft.node.duration_micros = (uint64_t)((part->cost + MICROSECOND / 2) / MICROSECOND);
    // Chakra states what one member puts in.
    add_int64(&draft, "comm_size", takes_one_share(kind) ? (bytes + group->size - 1) / group->size : bytes);
    if (is_message(kind)) {
        add_int32(&draft, "comm_src", kind == OP_SEND ? exporter->rank : operation->peer);
        add_int32(&draft, "comm_dst", kind == OP_SEND ? operation->peer : exporter->rank);
        add_int32(&draft, "comm_tag", 2 * primitive->group + primitive->paired);
        return put_node(exporter, &draft, needs);
    }
    add_int64(&draft, "comm_type", comm_type_of(kind));
    if (operation->peer != NONE) {
        add_int32(&draft, "comm_src", operation->peer);
    }
    if (primitive->group || group->size < schedule->world) {
        draft.group = phrase("%d", primitive->group + 1);
        add_attribute(&draft, "pg_name", ET__ATTRIBUTE__VALUE_STRING_VALUE)->string_value = draft.group.text;
        exporter->export->has_groups = true;
    }
    exporter->export->exceeds_astra |= kind == OP_REDUCE || kind == OP_GATHER || kind == OP_SCATTER;
    return put_node(exporter, &draft, needs);
}

static void issue(Exporter *exporter, ExportThread *host, const Primitive *primitive) {
    IntVec *stream = primitive->stream == NONE ? NULL : &exporter->streams[primitive->stream];
    bool communicates = primitive->kind == PRIM_COMMUNICATE;
    IntVec needs = {0};
    IntVec made = {0};
    merge(&needs, &host->after);
    merge(&needs, stream ? stream : &needs);
    uint64_t communicator = key_of_pair(primitive->group, primitive->paired ? primitive->parts->operation.peer : NONE);
    int previous = communicates && primitive->serial ? map_get(&exporter->last_on_communicator, communicator) : NONE;
    if (previous != NONE) {
        merge(&needs, &(IntVec){&previous, 1, 1});
    }
    for (int i = 0; i < (communicates ? primitive->part_count : 1); i++) {
        vec_push(&made, communicates ? put_part(exporter, primitive, &primitive->parts[i], &needs)
                                     : put_work(exporter, primitive, primitive->duration, &needs));
    }
    if (communicates) {
        map_put(&exporter->last_on_communicator, communicator, vec_last(&made));
    }
    if (communicates && primitive->event != NONE) {
        merge(&exporter->events[primitive->event], &made);
    }
    if (stream && !primitive->async) {
        replace(stream, &made);
    }
    if (primitive->blocking || (!stream && !communicates)) {
        replace(&host->after, &made);
    }
    vec_free(&needs);
    vec_free(&made);
}

// Whatever else is unfinished comes before a node that nothing needs.
static void await_everything(Exporter *exporter, ExportThread *host) {
    size_t kept = 0;
    vec_each (node, &exporter->unawaited) {
        if (!exporter->followed.items[*node]) {
            exporter->unawaited.items[kept++] = *node;
        }
    }
    exporter->unawaited.count = kept;
    replace(&host->after, &exporter->unawaited);
}

// False if it has to wait for another thread.
static bool join(Exporter *exporter, ExportThread *host, int thread) {
    for (int i = 0; i < exporter->thread_count; i++) {
        const ExportThread *other = &exporter->hosts[i];
        if (other != host && (thread == NONE || thread == exporter->first_thread + i)) {
            if (other->running) {
                return false;
            }
            merge(&host->after, &other->after);
        }
    }
    return true;
}

static bool follow(Exporter *exporter, ExportThread *host, const Primitive *primitive) {
    IntVec *streams = exporter->streams;
    IntVec *events = exporter->events;
    switch (primitive->kind) {
    case PRIM_DELAY:
    case PRIM_WORK:
    case PRIM_COMMUNICATE:
        issue(exporter, host, primitive);
        break;
    case PRIM_RECORD:
        replace(&events[primitive->event], &streams[primitive->stream]);
        break;
    case PRIM_FORGET:
        events[primitive->event].count = 0;
        break;
    case PRIM_STREAM_WAIT:
        merge(&streams[primitive->stream], &events[primitive->event]);
        break;
    case PRIM_STREAM_JOIN:
        merge(&streams[primitive->stream], &streams[primitive->other_stream]);
        break;
    case PRIM_SYNC_STREAM:
        merge(&host->after, &streams[primitive->stream]);
        break;
    case PRIM_SYNC_DEVICE:
    case PRIM_SYNC_ALL:
        await_everything(exporter, host);
        break;
    case PRIM_SIGNAL:
        replace(&events[primitive->event], &host->after);
        exporter->signalled[primitive->event] = true;
        break;
    case PRIM_SYNC_EVENT:
    case PRIM_AWAIT:
        merge(&host->after, &events[primitive->event]);
        return primitive->kind != PRIM_AWAIT || exporter->signalled[primitive->event];
    case PRIM_START:
        exporter->hosts[primitive->event - exporter->first_thread].running = true;
        merge(&exporter->hosts[primitive->event - exporter->first_thread].after, &host->after);
        break;
    case PRIM_JOIN:
        return join(exporter, host, primitive->event);
    case PRIM_END:
        host->running = false;
        break;
    default:
        break;
    }
    return true;
}

// Each thread runs until it needs another.
static bool follow_threads(Exporter *exporter, Error *error) {
    Execution *execution = &exporter->export->execution;
    for (bool moved = true; moved;) {
        moved = false;
        for (int i = 0; i < exporter->thread_count; i++) {
            for (ExportThread *host = &exporter->hosts[i]; host->running; moved = true) {
                if (!host->blocked &&
                    !execution->workload.next(execution, exporter->first_thread + i, &host->next, error)) {
                    return false;
                }
                if (exporter->followed.count > NODE_LIMIT) {
                    return fail(error, NULL, "a rank has more than %d nodes, which is the limit", NODE_LIMIT);
                }
                host->blocked = !follow(exporter, host, &host->next);
                if (host->blocked) {
                    break;
                }
            }
        }
    }
    return true;
}

bool chakra_write_rank(ChakraExport *export, int rank, Text *bytes, Error *error) {
    const Schedule *schedule = export->execution.schedule;
    Exporter exporter = {.export = export, .bytes = bytes, .rank = rank, .first_thread = (int)export->next_thread};
    ThreadInfo most = {0};
    for (; export->next_thread < schedule->threads.count && schedule->threads.items[export->next_thread].rank == rank;
         exporter.thread_count++) {
        most = schedule->threads.items[export->next_thread++];
    }
    int set_count = most.stream_count + most.event_count;
    exporter.hosts = memory_zeroed(exporter.thread_count, sizeof(ExportThread));
    exporter.streams = memory_zeroed(set_count, sizeof(IntVec));
    exporter.events = exporter.streams + most.stream_count;
    exporter.signalled = memory_zeroed(most.event_count, sizeof(bool));
    for (int i = 0; i < exporter.thread_count; i++) {
        exporter.hosts[i].running = !schedule->threads.items[exporter.first_thread + i].dormant;
    }
    Et__Header header = ET__HEADER__INIT;
    header.version = "0.0.4";
    wire_put_frame(bytes, &header.base);
    bool sound = follow_threads(&exporter, error);
    for (int i = 0; i < set_count; i++) {
        vec_free(&exporter.streams[i]);
    }
    for (int i = 0; i < exporter.thread_count; i++) {
        vec_free(&exporter.hosts[i].after);
    }
    free(exporter.hosts);
    free(exporter.streams);
    free(exporter.signalled);
    vec_free(&exporter.unawaited);
    vec_free(&exporter.followed);
    map_free(&exporter.last_on_communicator);
    return sound;
}

void chakra_write_groups(const ChakraExport *export, Text *text) {
    const Schedule *schedule = export->execution.schedule;
    text_add(text, "{");
    for (size_t i = 0; i < schedule->groups.count; i++) {
        text_add(text, "%s\"%zu\": [", i ? ",\n " : "", i + 1);
        for (int member = 0; member < schedule->groups.items[i].size; member++) {
            text_add(text, "%s%d", member ? ", " : "", schedule->groups.items[i].members[member]);
        }
        text_add(text, "]");
    }
    text_add(text, "}\n");
}

void chakra_begin(ChakraExport *export, const Schedule *schedule, Conditions conditions) {
    *export = (ChakraExport){0};
    execution_init(&export->execution, schedule, conditions);
}

void chakra_end(ChakraExport *export) {
    execution_free(&export->execution);
}
