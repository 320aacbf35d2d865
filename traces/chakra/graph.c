#include "traces/chakra/queue.h"
#include "traces/chakra/wire.h"

_Static_assert(sizeof(GraphNode) == 72 && sizeof(ChakraGraph) == 32, "interned structs must have no padding");

enum { LONGEST_NAME = 80, FIRST_OLD_FIELD = 11 };
#define LARGEST_SIZE ((int64_t)1 << 42)

typedef struct {
    uint64_t id;
    bool is_control;
} StatedNeed;

typedef struct {
    const char *path;
    Interner *interner;
    Error *error;
    ChakraGraph graph;
    VEC(GraphNode) nodes;
    VEC(StatedNeed) stated;
    IntVec needs;
    bool from_pytorch; // Its control dependencies name the caller, and not what came before.
} Unpacking;

static const Et__Attribute *attribute(const Et__Node *node, const char *name) {
    for (size_t i = node->n_attributes; i-- > 0;) {
        if (strcmp(node->attributes[i]->name, name) == 0) {
            return node->attributes[i];
        }
    }
    return NULL;
}

// Writers differ on the types of integers.
static int64_t number(const Et__Node *node, const char *name, int64_t otherwise) {
    const Et__Attribute *found = attribute(node, name);
    switch (found ? found->value_case : ET__ATTRIBUTE__VALUE__NOT_SET) {
    case ET__ATTRIBUTE__VALUE_INT32_VALUE:
    case ET__ATTRIBUTE__VALUE_SINT32_VALUE:
    case ET__ATTRIBUTE__VALUE_SFIXED32_VALUE:
        return found->int32_value;
    case ET__ATTRIBUTE__VALUE_UINT32_VALUE:
    case ET__ATTRIBUTE__VALUE_FIXED32_VALUE:
        return found->uint32_value;
    case ET__ATTRIBUTE__VALUE_BOOL_VALUE:
        return found->bool_value;
    case ET__ATTRIBUTE__VALUE_STRING_VALUE:
    case ET__ATTRIBUTE__VALUE__NOT_SET:
        return otherwise;
    default:
        return found->int64_value;
    }
}

static const char *group_of(const Et__Node *node, Interner *interner) {
    const Et__Attribute *found = attribute(node, "pg_name");
    const char *name = found && found->value_case == ET__ATTRIBUTE__VALUE_STRING_VALUE
                           ? intern_string(interner, found->string_value)
                           : intern_format(interner, "%lld", (long long)number(node, "pg_name", 0));
    return *name && strcmp(name, "0") != 0 ? name : NULL;
}

// Gives NULL, or what is wrong.
static const char *read_communication(const Et__Node *stated, GraphNode *node, Interner *interner) {
    bool collective = stated->type == ET__NODE_TYPE__COLLECTIVE;
    bool sends = stated->type == ET__NODE_TYPE__SEND;
    int64_t peer = number(stated, sends ? "comm_dst" : "comm_src", NONE);
    node->kind = collective ? NODE_COLLECTIVE : NODE_MESSAGE;
    node->operation = collective ? kind_of_comm_type(number(stated, "comm_type", NONE)) : sends ? OP_SEND : OP_RECV;
    node->group = collective ? group_of(stated, interner) : NULL;
    node->bytes = number(stated, "comm_size", 0);
    node->tag = collective ? 0 : number(stated, "comm_tag", 0);
    node->peer = (int32_t)peer;
    if (node->operation == OP_OTHER) {
        return "is a collective without a known comm_type";
    }
    if (node->bytes < 0 || node->bytes > LARGEST_SIZE) {
        return "has a comm_size that is negative, or past the limit of 4 TiB";
    }
    return peer < NONE || peer >= WORLD_LIMIT ? "names a rank that is negative, or past the limit of 1048576" : NULL;
}

static const char *read_node(Unpacking *unpacking, const Et__Node *stated, GraphNode *node) {
    for (unsigned i = 0; i < stated->base.n_unknown_fields; i++) {
        if (stated->base.unknown_fields[i].tag >= FIRST_OLD_FIELD) {
            return "is of a schema from before October 2023; convert the trace to 0.0.4";
        }
    }
    if (stated->duration_micros > TIME_MAX / MICROSECOND) {
        return "has a duration that is out of range";
    }
    node->duration = (Time)stated->duration_micros * MICROSECOND;
    unpacking->from_pytorch |= attribute(stated, "rf_id") != NULL;
    if (stated->type == ET__NODE_TYPE__METADATA && strstr(stated->name, "process_group:init") && stated->inputs) {
        const char *start = strstr(stated->inputs->values, "[{");
        const char *end = start ? strrchr(start, '}') : NULL;
        unpacking->graph.stated_groups =
            end ? intern_format(unpacking->interner, "%.*s]", (int)(end + 1 - start), start) : NULL;
    }
    if (stated->type <= ET__NODE_TYPE__METADATA || number(stated, "is_cpu_op", 0)) {
        node->kind = NODE_ON_HOST;
    } else if (stated->type < ET__NODE_TYPE__SEND) {
        node->kind = stated->type == ET__NODE_TYPE__COMPUTE ? NODE_COMPUTE : NODE_COPY;
        node->stream = number(stated, "stream", number(stated, "tid", NONE));
    } else {
        return stated->type > ET__NODE_TYPE__COLLECTIVE ? "has a type that the schema lacks"
                                                        : read_communication(stated, node, unpacking->interner);
    }
    return NULL;
}

static bool add_node(Unpacking *unpacking, const Et__Node *stated) {
    GraphNode node = {.id = stated->id,
                      .name = intern_bytes(unpacking->interner, stated->name, strnlen(stated->name, LONGEST_NAME)),
                      .stream = NONE,
                      .peer = NONE,
                      .first_need = (int32_t)unpacking->stated.count,
                      .need_count = (int32_t)(stated->n_data_dependencies + stated->n_control_dependencies)};
    const char *problem = read_node(unpacking, stated, &node);
    if (problem) {
        return fail(unpacking->error, unpacking->path, "node %llu %s", (unsigned long long)node.id, problem);
    }
    for (size_t i = 0; i < stated->n_data_dependencies; i++) {
        vec_push(&unpacking->stated, (StatedNeed){stated->data_dependencies[i], false});
    }
    for (size_t i = 0; i < stated->n_control_dependencies; i++) {
        vec_push(&unpacking->stated, (StatedNeed){stated->control_dependencies[i], true});
    }
    unpacking->graph.names_streams |= node.stream != NONE;
    unpacking->graph.has_messages |= node.kind == NODE_MESSAGE;
    unpacking->graph.has_collectives |= node.kind == NODE_COLLECTIVE;
    vec_push(&unpacking->nodes, node);
    return true;
}

// Before any is unpacked, so that too many are refused quickly.
static bool count_nodes(Unpacking *unpacking, WireReader wire) {
    size_t count = 0;
    for (WireReader frame; count <= NODE_LIMIT && wire_take_frame(&wire, &frame);) {
        count++;
    }
    return count <= NODE_LIMIT ||
           fail(unpacking->error, unpacking->path, "it has more than %d nodes, which is the limit", NODE_LIMIT);
}

static bool unpack_nodes(Unpacking *unpacking, const Text *bytes, Arena *scratch) {
    const uint8_t *start = (const uint8_t *)bytes->items;
    WireReader wire = {start, start + bytes->count};
    WireReader frame;
    unpacking->graph.is_cut = wire_opens_header(wire) && !wire_take_frame(&wire, &frame);
    if (!count_nodes(unpacking, wire)) {
        return false;
    }
    while (wire.at < wire.end && !unpacking->graph.is_cut) {
        if (!wire_take_frame(&wire, &frame)) {
            unpacking->graph.is_cut = true;
            break;
        }
        arena_reset(scratch);
        const Et__Node *node = wire_unpack(frame, &et__node__descriptor, scratch);
        if (!node) {
            return fail(unpacking->error, unpacking->path, "at byte %td: this is not a node of Chakra's schema 0.0.4",
                        frame.at - start);
        }
        if (!add_node(unpacking, node)) {
            return false;
        }
    }
    return true;
}

static int compare_ids(const void *a, const void *b) {
    return ORDER(((const GraphNode *)a)->id, ((const GraphNode *)b)->id);
}

static bool resolve_needs(Unpacking *unpacking) {
    vec_sort(&unpacking->nodes, compare_ids);
    vec_each (node, &unpacking->nodes) {
        unsigned long long id = node->id;
        if (node > unpacking->nodes.items && node[-1].id == id) {
            return fail(unpacking->error, unpacking->path, "two nodes have the id %llu", id);
        }
        int first = (int)unpacking->needs.count;
        for (int i = 0; i < node->need_count; i++) {
            StatedNeed need = unpacking->stated.items[node->first_need + i];
            const GraphNode *found = bsearch(&(GraphNode){.id = need.id}, unpacking->nodes.items,
                                             unpacking->nodes.count, sizeof *found, compare_ids);
            if (!found && !need.is_control && !unpacking->graph.is_cut) {
                return fail(unpacking->error, unpacking->path, "node %llu depends on node %llu, which is not there", id,
                            (unsigned long long)need.id);
            }
            if (found && !(need.is_control && unpacking->from_pytorch)) {
                vec_push(&unpacking->needs, (int)(found - unpacking->nodes.items));
            }
        }
        node->first_need = first;
        node->need_count = (int)unpacking->needs.count - first;
    }
    return true;
}

// Operations meet by their order, so each is made to need the one before it in its group, or with its peer and tag.
static int previous_in_line(Map *latest, const GraphNode *node, int place) {
    if (node->kind < NODE_COLLECTIVE) {
        return NONE;
    }
    uint64_t line = node->kind == NODE_COLLECTIVE
                        ? (uintptr_t)node->group
                        : hash_mix(hash_mix(key_of_pair(node->peer, node->operation)) + (uint64_t)node->tag);
    int previous = map_get(latest, line);
    map_put(latest, line, place);
    return previous;
}

static bool sort_nodes(Unpacking *unpacking, Arena *scratch) {
    int count = (int)unpacking->nodes.count;
    Followers followers = followers_of(unpacking->nodes.items, count, unpacking->needs.items, scratch);
    GraphNode *sorted = arena_new(scratch, GraphNode, count);
    int *needs = arena_new(scratch, int, unpacking->needs.count + count);
    int *places = arena_new(scratch, int, count);
    ReadyQueue queue = {0};
    Map latest = {0};
    int placed = 0;
    int need_count = 0;
    for (int i = 0; i < count; i++) {
        if (!followers.unmet[i]) {
            ready_push(&queue, (ReadyNode){.node = i});
        }
    }
    for (; queue.count; placed++) {
        int index = ready_pop(&queue).node;
        const GraphNode *node = &unpacking->nodes.items[index];
        places[index] = placed;
        sorted[placed] = *node;
        sorted[placed].first_need = need_count;
        for (int i = 0; i < node->need_count; i++) {
            needs[need_count++] = places[unpacking->needs.items[node->first_need + i]];
        }
        int previous = previous_in_line(&latest, node, placed);
        if (previous != NONE) {
            needs[need_count++] = previous;
            sorted[placed].need_count++;
        }
        for (int i = followers.first[index]; i < followers.first[index + 1]; i++) {
            if (!--followers.unmet[followers.nodes[i]]) {
                ready_push(&queue, (ReadyNode){.node = followers.nodes[i]});
            }
        }
    }
    vec_free(&queue);
    map_free(&latest);
    for (int i = 0; i < count; i++) {
        if (followers.unmet[i]) {
            return fail(unpacking->error, unpacking->path,
                        "node %llu can never start: its dependencies run in a circle",
                        (unsigned long long)unpacking->nodes.items[i].id);
        }
    }
    unpacking->graph.count = count;
    unpacking->graph.nodes = intern_bytes(unpacking->interner, sorted, count * sizeof *sorted);
    unpacking->graph.needs = intern_bytes(unpacking->interner, needs, need_count * sizeof *needs);
    return true;
}

const ChakraGraph *graph_read(const char *path, const Text *bytes, Interner *interner, Arena *scratch, Error *error) {
    Unpacking unpacking = {.path = path, .interner = interner, .error = error};
    bool sound =
        unpack_nodes(&unpacking, bytes, scratch) && resolve_needs(&unpacking) && sort_nodes(&unpacking, scratch);
    vec_free(&unpacking.nodes);
    vec_free(&unpacking.stated);
    vec_free(&unpacking.needs);
    return sound ? intern_bytes(interner, &unpacking.graph, sizeof(ChakraGraph)) : NULL;
}
