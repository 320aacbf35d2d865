#include "traces/chakra/wire.h"
#include "traces/chakra/workload.h"
#include "traces/printer/words.h"

enum { HOST_LANE = 0 };

// The host, or a stream.
typedef struct {
    Phrase name;
    int latest; // The step that ran last on it.
    int needed; // The latest that the present step needs of it, or NONE.
} ScriptLane;

// `step` has to wait for `awaited`, which is on another lane.
typedef struct {
    int step, awaited;
    bool by_event; // Since that lane has gone on.
} Wait;

// A node, at its place in the order.
typedef struct {
    int lane;
    int waits_left; // For its event.
    int event;
} Step;

typedef struct {
    TraceJob *job;
    const RankGraph *rank_graph;
    Text *text;
    Step *steps;
    VEC(ScriptLane) lanes;
    Map lane_by_name, compute_streams;
    VEC(Wait) waits;
    IntVec free_events;
    int event_count;
    bool has_lone_message;
} ScheduleWriter;

static int rank_of(const ScheduleWriter *script) {
    return script->rank_graph->ranks.items[0];
}

static bool meets_peer(const ScheduleWriter *script, const GraphNode *node) {
    return has_trace(script->job, node->peer) && node->peer != rank_of(script);
}

static Phrase lane_name(ScheduleWriter *script, const GraphNode *node) {
    if (node->kind == NODE_COLLECTIVE) {
        return phrase("comm%d", group_named(script->job, node->group)->family);
    }
    if (node->kind == NODE_MESSAGE) {
        int world = script->job->world;
        return phrase("%s%d", op_info(node->operation)->name,
                      meets_peer(script, node) ? (node->peer - rank_of(script) + world) % world : 0);
    }
    if (node->kind == NODE_ON_HOST) {
        return phrase("host");
    }
    int stream = map_number(&script->compute_streams,
                            2 * (uint64_t)node->stream + (node->stream == NONE && node->kind == NODE_COPY));
    return stream ? phrase("stream%d", stream) : phrase("main");
}

static int lane_named(ScheduleWriter *script, Phrase name) {
    size_t lane = map_number(&script->lane_by_name, hash_bytes(name.text, strlen(name.text)));
    if (lane == script->lanes.count) {
        vec_push(&script->lanes, (ScriptLane){.name = name, .latest = NONE, .needed = NONE});
    }
    return (int)lane;
}

// Of each other lane only the latest need counts, and only if it was not waited for before.
static void find_waits(ScheduleWriter *script) {
    const ChakraGraph *graph = script->rank_graph->graph;
    int *step_of = memory_zeroed(graph->count, sizeof *step_of);
    Map awaited = {0};
    lane_named(script, phrase("host"));
    for (int step = 0; step < graph->count; step++) {
        const GraphNode *node = &graph->nodes[script->rank_graph->order.items[step]];
        const int *needs = graph->needs + node->first_need;
        int lane = script->steps[step].lane = lane_named(script, lane_name(script, node));
        step_of[node - graph->nodes] = step;
        for (int i = 0; i < node->need_count; i++) {
            ScriptLane *other = &script->lanes.items[script->steps[step_of[needs[i]]].lane];
            other->needed = MAX(other->needed, step_of[needs[i]]);
        }
        for (int i = 0; i < node->need_count; i++) {
            int index = script->steps[step_of[needs[i]]].lane;
            ScriptLane *other = &script->lanes.items[index];
            if (index != lane && index != HOST_LANE && other->needed > map_get(&awaited, key_of_pair(lane, index))) {
                map_put(&awaited, key_of_pair(lane, index), other->needed);
                vec_push(&script->waits, (Wait){step, other->needed, other->needed != other->latest});
                script->steps[other->needed].waits_left += vec_last(&script->waits).by_event;
            }
            other->needed = NONE;
        }
        script->lanes.items[lane].latest = step;
    }
    map_free(&awaited);
    free(step_of);
}

static void write_wait(ScheduleWriter *script, const Wait *wait) {
    Step *awaited = &script->steps[wait->awaited];
    int lane = script->steps[wait->step].lane;
    const char *other = script->lanes.items[awaited->lane].name.text;
    if (wait->by_event) {
        text_add(script->text, "%s e%d", lane == HOST_LANE ? "sync_event" : "wait_event", awaited->event);
    } else {
        text_add(script->text, "%s%s", lane == HOST_LANE ? "sync stream=" : "wait_stream ", other);
    }
    if (lane != HOST_LANE) {
        text_add(script->text, " stream=%s", script->lanes.items[lane].name.text);
    }
    text_add(script->text, "; ");
    if (wait->by_event && !--awaited->waits_left) {
        vec_push(&script->free_events, awaited->event);
    }
}

static void write_collective(ScheduleWriter *script, const GraphNode *node) {
    const TraceGroup *group = group_named(script->job, node->group);
    // A schedule's barrier would hold up the host too.
    OpKind kind = node->operation == OP_BARRIER ? OP_ALL_REDUCE : node->operation;
    int64_t bytes = node->operation == OP_BARRIER ? 4 : node->bytes * (takes_one_share(kind) ? group->true_size : 1);
    text_add(script->text, "%s %s", op_info(kind)->name, exact_size(bytes).text);
    if (!needs_everyone(kind)) {
        text_add(script->text, " root=%d",
                 ranks_contain(&group->members, node->peer) ? node->peer : group->members.items[0]);
    }
    if (group->family != WORLD_FAMILY) {
        text_add(script->text, " group=g%d", group->family);
    }
    if (group->members.count == 1 && node->duration) {
        text_add(script->text, " time=%s", exact_time(node->duration).text);
    }
}

// Each direction and tag has a communicator of its own, so that none holds up another.
static void write_message(ScheduleWriter *script, const GraphNode *node) {
    bool sends = node->operation == OP_SEND;
    int rank = rank_of(script);
    if (!meets_peer(script, node)) {
        script->has_lone_message |= node->peer == NONE;
        text_add(script->text, "copy %s", exact_time(node->duration).text);
        return;
    }
    text_add(script->text, "%s %s %s=%s group=%s%d", op_info(node->operation)->name, exact_size(node->bytes).text,
             sends ? "to" : "from", peer_around(rank, node->peer, script->job->world).text,
             sends == (rank < node->peer) ? "up" : "down",
             script->rank_graph->channels[node - script->rank_graph->graph->nodes]);
}

static void write_step(ScheduleWriter *script, int index) {
    static const char *const words[] = {[NODE_ON_HOST] = "cpu", [NODE_COMPUTE] = "compute", [NODE_COPY] = "copy"};
    const GraphNode *node = &script->rank_graph->graph->nodes[script->rank_graph->order.items[index]];
    Step *step = &script->steps[index];
    const char *lane = script->lanes.items[step->lane].name.text;
    Text *text = script->text;
    if (node->kind == NODE_COLLECTIVE) {
        write_collective(script, node);
    } else if (node->kind == NODE_MESSAGE) {
        write_message(script, node);
    } else {
        text_add(text, "%s %s", words[node->kind], exact_time(node->duration).text);
    }
    if (step->lane != HOST_LANE && strcmp(lane, "main") != 0) {
        text_add(text, " stream=%s", lane);
    }
    text_add(text, " at=");
    add_quoted(text, phrase("%.120s:%d", script->job->pattern, node->id <= INT32_MAX ? (int)node->id : 0).text);
    text_add(text, " in=");
    add_quoted(text, node->name);
    if (step->waits_left) {
        step->event = script->free_events.count ? vec_pop(&script->free_events) : script->event_count++;
        text_add(text, "; record e%d stream=%s", step->event, lane);
    }
    text_add(text, "\n");
}

// Tells whether it has a message that names no peer.
static bool write_rank_graph(TraceJob *job, const RankGraph *rank_graph, Text *text) {
    ScheduleWriter script = {.job = job,
                             .rank_graph = rank_graph,
                             .text = text,
                             .steps = memory_zeroed(rank_graph->graph->count, sizeof(Step))};
    find_waits(&script);
    size_t wait = 0;
    for (int step = 0; step < rank_graph->graph->count; step++) {
        text_add(text, "  ");
        for (; wait < script.waits.count && script.waits.items[wait].step == step; wait++) {
            write_wait(&script, &script.waits.items[wait]);
        }
        write_step(&script, step);
    }
    free(script.steps);
    vec_free(&script.lanes);
    vec_free(&script.waits);
    vec_free(&script.free_events);
    map_free(&script.lane_by_name);
    map_free(&script.compute_streams);
    return script.has_lone_message;
}

typedef struct {
    const char *lines;
    Ranks ranks;
} Body;

static void write_bodies(TraceJob *job, Text *text) {
    VEC(Body) bodies = {0};
    Map body_by_lines = {0};
    Interner interner;
    Text lines = {0};
    bool has_lone_message = false;
    interner_init(&interner);
    vec_each (rank_graph, &job->rank_graphs) {
        lines.count = 0;
        has_lone_message |= write_rank_graph(job, rank_graph, &lines);
        const char *kept = intern_string(&interner, text_string(&lines));
        size_t index = map_number(&body_by_lines, (uintptr_t)kept);
        if (index == bodies.count) {
            vec_push(&bodies, (Body){.lines = kept});
        }
        ranks_add_all(&bodies.items[index].ranks, &rank_graph->ranks);
    }
    Ranks everybody = {0};
    for (int rank = 0; rank < job->world; rank++) {
        vec_push(&everybody, rank);
    }
    vec_each (body, &bodies) {
        ranks_tidy(&body->ranks);
        bool for_all = body->ranks.count == everybody.count;
        for (size_t next = 0; next < body->ranks.count;) {
            text_add(text, "%s", for_all ? "do" : "if ");
            next = for_all ? body->ranks.count : add_rank_condition(text, &body->ranks, next, &everybody);
            text_add(text, " {\n%s}\n", body->lines);
        }
        vec_free(&body->ranks);
    }
    if (has_lone_message) {
        job_doubt(job, "Some sends and receives name no peer, so they take their recorded time and meet nobody.");
    }
    vec_free(&everybody);
    vec_free(&bodies);
    vec_free(&lines);
    map_free(&body_by_lines);
    interner_free(&interner);
}

static void write_groups(const TraceJob *job, Text *text) {
    vec_each (group, &job->groups) {
        if (group->family == NONE || (!group->name && (int)group->members.count == job->world)) {
            continue;
        }
        text_add(text, "group %s = ", group->name ? phrase("g%d", group->family).text : "world");
        add_rank_list(text, group->members.items, group->members.count);
        text_add(text, " name=");
        add_quoted(text, group->name ? group->name : "world");
        text_add(text, "\n");
    }
    for (int channel = 0; channel < job->channel_count; channel++) {
        text_add(text, "group up%d = all\ngroup down%d = all\n", channel, channel);
    }
}

static void write_note(Text *text, const char *note) {
    text_add(text, "note ");
    add_quoted(text, note);
    text_add(text, "\n");
}

void write_script(TraceJob *job, Text *text) {
    Text bodies = {0};
    write_bodies(job, &bodies);
    text_add(text,
             "# Chakra traces. The number in each at= is the node's id.\n"
             "world %d\nset init=warm overlap=yes launch=0us p2p_buffer=1GiB\n",
             job->world);
    write_groups(job, text);
    text_add(text, "%s", job->doubts.count ? "incomplete\n" : "");
    vec_each (doubt, &job->doubts) {
        write_note(text, *doubt);
    }
    if (job->channel_count) {
        write_note(text, "Sends below 1 GiB are taken to be buffered. --set p2p_buffer=0 asks whether they could hang "
                         "on NCCL.");
    }
    text_add(text, "\n%s", text_string(&bodies));
    vec_free(&bodies);
}
