// Communication without time: the rules of sim/engine/issue.c and sim/engine/engine.c, on a rank's list of nodes.
#include "sim/search/machine.h"

int node_join(Rank *rank, int a, int b) {
    if (a == NONE || b == NONE || a == b) {
        return MAX(a, b);
    }
    const WorkNode *later = &rank->nodes.items[MAX(a, b)];
    if (later->after[0] == MIN(a, b) || later->after[1] == MIN(a, b)) {
        return MAX(a, b);
    }
    return (int)vec_push(&rank->nodes, (WorkNode){.state = NODE_JOINT, .after = {MIN(a, b), MAX(a, b)}});
}

static bool same_channel(const Channel *a, const Channel *b) {
    return memcmp(a, b, sizeof *a) == 0;
}

OpenMeetings *sequence_of_channel(Machine *machine, Channel channel) {
    size_t index = map_number(&machine->sequence_of_channel, hash_bytes(&channel, sizeof channel));
    if (index == machine->sequences.count) {
        vec_push(&machine->sequences, (OpenMeetings){0});
    }
    if (!machine->sequences.items[index].count) {
        vec_push(&machine->active_sequences, (int)index);
    }
    return &machine->sequences.items[index];
}

static bool is_seat_of(const WorkNode *node, const Channel *channel, bool receives) {
    return node->state != NODE_JOINT && node->state != NODE_OVER && node->receives == receives &&
           same_channel(&node->channel, channel);
}

static size_t meeting_number(Machine *machine, const Rank *rank, const WorkNode *node) {
    size_t number = 0;
    for (const WorkNode *earlier = rank->nodes.items; earlier < node; earlier++) {
        number += is_seat_of(earlier, &node->channel, node->receives);
    }
    machine->work += node - rank->nodes.items;
    return number;
}

static int add_seat(Machine *machine, int index, WorkNode node) {
    if (machine->goal->cast.size == CAST_OF_ONE) {
        return NONE;
    }
    Rank *rank = &machine->ranks[index];
    node.state = NODE_QUEUED;
    node.after[1] = NONE;
    node.operation.site = NULL;
    int at = (int)vec_push(&rank->nodes, node);
    size_t number = meeting_number(machine, rank, &rank->nodes.items[at]);
    OpenMeetings *meetings = sequence_of_channel(machine, node.channel);
    if (number == meetings->count) {
        vec_push(meetings, (OpenMeeting){.channel = node.channel, .model = node.operation});
    }
    OpenMeeting *meeting = &meetings->items[number];
    if (meeting->issued++ && operation_difference(&meeting->model, &node.operation) != NO_DIFFERENCE) {
        machine_hang(machine);
    }
    operation_absorb(&meeting->model, &node.operation);
    return at;
}

static Channel channel_of(int index, const Primitive *primitive, MeetingKind kind) {
    Channel channel = {primitive->group, (int16_t)kind, primitive->paired, {NONE, NONE}};
    if (primitive->paired) {
        channel.ends[0] = MIN(index, primitive->parts[0].operation.peer);
        channel.ends[1] = MAX(index, primitive->parts[0].operation.peer);
    }
    return channel;
}

static Channel message_channel(int index, const Primitive *primitive, MeetingKind kind, const Operation *message) {
    Channel channel = {primitive->group, (int16_t)kind, primitive->paired, {NONE, NONE}};
    channel.ends[message->kind == OP_RECV] = index;
    channel.ends[message->kind != OP_RECV] = message->peer;
    return channel;
}

// The pointer is valid until the next one is made.
static Queue *queue_of(Rank *rank, Channel channel, bool receives, bool *is_new) {
    Queue wanted = {.channel = channel, .tail = NONE, .receives = receives};
    size_t low = 0;
    *is_new = true;
    for (size_t high = rank->queues.count; *is_new && low < high;) {
        size_t middle = (low + high) / 2;
        int order = memcmp(&rank->queues.items[middle].channel, &channel, sizeof channel);
        order = order ? order : ORDER(rank->queues.items[middle].receives, receives);
        *is_new = order != 0;
        *(order > 0 ? &high : &low) = middle + (order < 0);
    }
    if (*is_new) {
        vec_insert(&rank->queues, low, wanted);
    }
    return &rank->queues.items[low];
}

// The node that ends with the communicator's set-up.
static int make_communicator(Machine *machine, int index, const Primitive *primitive) {
    if (!primitive->sets_up) {
        return NONE;
    }
    bool is_new = false;
    Channel channel = channel_of(index, primitive, MEET_SET_UP);
    Queue *queue = queue_of(&machine->ranks[index], channel, false, &is_new);
    if (is_new) {
        queue->tail = add_seat(machine, index, (WorkNode){.channel = channel, .after = {NONE}});
    }
    return queue->tail;
}

static int connect(Machine *machine, int index, const Primitive *primitive, int ready) {
    int awaited = ready;
    for (int i = 0; primitive->connects && i < primitive->part_count; i++) {
        const Operation *message = &primitive->parts[i].operation;
        WorkNode node = {.channel = message_channel(index, primitive, MEET_CONNECT, message),
                         .after = {ready},
                         .receives = message->kind == OP_RECV};
        bool is_new = false;
        if (is_message(message->kind)) {
            queue_of(&machine->ranks[index], node.channel, node.receives, &is_new);
        }
        awaited = is_new ? node_join(&machine->ranks[index], awaited, add_seat(machine, index, node)) : awaited;
    }
    return awaited;
}

int nodes_set_up(Machine *machine, int index, const Primitive *primitive) {
    return connect(machine, index, primitive, make_communicator(machine, index, primitive));
}

int nodes_communicate(Machine *machine, int index, const Primitive *primitive) {
    Rank *rank = &machine->ranks[index];
    int ready = make_communicator(machine, index, primitive);
    int awaited = connect(machine, index, primitive, ready);
    bool on_gpu = primitive->stream != NONE;
    Queue *queue = queue_of(rank, channel_of(index, primitive, MEET_COLLECTIVE), false, &(bool){false});
    int after = node_join(rank, ready, primitive->serial ? queue->tail : NONE);
    if (on_gpu) {
        after = node_join(rank, node_join(rank, after, rank->tails.items[primitive->stream]), vec_last(&rank->tails));
    }
    int last = NONE;
    for (const Part *part = primitive->parts; part < primitive->parts + primitive->part_count; part++) {
        bool message = is_message(part->operation.kind);
        WorkNode node = {.operation = part->operation,
                         .channel = message ? message_channel(index, primitive, MEET_MESSAGE, &part->operation)
                                            : channel_of(index, primitive, MEET_COLLECTIVE),
                         .after = {after},
                         .receives = part->operation.kind == OP_RECV,
                         .buffered = part->buffered,
                         .needs_root = !message && part->needs != NEEDS_ALL};
        last = node_join(rank, last, add_seat(machine, index, node));
    }
    queue->on_host = !on_gpu;
    queue->tail = primitive->serial ? last : node_join(rank, queue->tail, last);
    if (on_gpu && !primitive->async) {
        rank->tails.items[primitive->stream] = last;
    }
    if (on_gpu && machine->goal->serial_gpu) {
        vec_last(&rank->tails) = last;
    }
    if (primitive->event != NONE) {
        int *event = &rank->tails.items[machine->streams + primitive->event];
        *event = node_join(rank, *event, last);
    }
    return primitive->blocking ? node_join(rank, awaited, last) : awaited;
}

int nodes_leave(Machine *machine, int index, const Primitive *primitive) {
    int node =
        add_seat(machine, index, (WorkNode){.channel = channel_of(index, primitive, MEET_LEAVE), .after = {NONE}});
    return primitive->blocking ? node : NONE;
}

static WorkNode *seat_in(Rank *rank, const Channel *channel, bool receives, size_t number) {
    vec_each (node, &rank->nodes) {
        if (is_seat_of(node, channel, receives) && number-- == 0) {
            return node;
        }
    }
    return NULL;
}

static const Ranks *members_of(Machine *machine, int index) {
    const Group *group = &machine->workload->groups[index];
    Ranks *members = &machine->members[index];
    for (int i = members->count ? group->size : 0; i < group->size; i++) {
        if (cast_place(&machine->goal->cast, group->members[i]) != NONE) {
            vec_push(members, group->members[i]);
        }
    }
    return members;
}

// Once all have started, all can finish.
static void start(Machine *machine, int index, WorkNode *node) {
    Channel channel = node->channel;
    size_t number = meeting_number(machine, &machine->ranks[index], node);
    OpenMeetings *meetings = sequence_of_channel(machine, channel);
    OpenMeeting *meeting = &meetings->items[number];
    const Ranks *members = members_of(machine, channel.group);
    bool between_two = channel.ends[0] != NONE;
    int size = between_two ? 2 : (int)members->count;
    bool is_root = channel.kind == MEET_COLLECTIVE && node->operation.peer == index;
    bool closes = ++meeting->started == size;
    meeting->root_started |= is_root;
    node->state = NODE_STARTED;
    node->root_started = meeting->root_started;
    for (int member = 0; (closes || is_root) && member < size; member++) {
        Rank *rank = rank_touch(machine, between_two ? channel.ends[member] : members->items[member]);
        WorkNode *seat = seat_in(rank, &channel, member && between_two && channel.kind != MEET_SET_UP, number);
        if (seat) {
            seat->root_started = seat->state != NODE_QUEUED;
            seat->state = closes ? NODE_OVER : seat->state;
        }
    }
    if (closes) {
        vec_remove(meetings, number);
    }
}

static bool has_arrived(const WorkNode *node) {
    return node->needs_root && node->root_started;
}

static bool has_free_slot(Machine *machine, const Rank *rank, const WorkNode *node) {
    int undelivered = 0;
    for (const WorkNode *earlier = rank->nodes.items; earlier < node; earlier++) {
        undelivered += earlier->buffered && is_seat_of(earlier, &node->channel, false) && !has_arrived(earlier) &&
                       earlier->operation.peer == node->operation.peer;
    }
    machine->work += node - rank->nodes.items;
    return undelivered < CONNECTION_SLOTS;
}

static bool is_done(const Rank *rank, int node) {
    return node == NONE || rank->nodes.items[node].state >= NODE_LEFT;
}

static void renumber(const IntVec *numbers, int *node) {
    *node = *node == NONE ? NONE : numbers->items[*node];
}

static void drop_what_is_over(Machine *machine, Rank *rank) {
    IntVec *numbers = &machine->renumbered;
    size_t kept = 0;
    numbers->count = 0;
    vec_each (node, &rank->nodes) {
        renumber(numbers, &node->after[0]);
        renumber(numbers, &node->after[1]);
        bool joins_two = node->after[0] != NONE && node->after[1] != NONE && node->after[0] != node->after[1];
        if (node->state == NODE_OVER || (node->state == NODE_JOINT && !joins_two)) {
            vec_push(numbers, node->state == NODE_OVER ? NONE : MAX(node->after[0], node->after[1]));
        } else {
            vec_push(numbers, node->state == NODE_LEFT ? NONE : (int)kept);
            rank->nodes.items[kept++] = *node;
        }
    }
    rank->nodes.count = kept;
    vec_each (tail, &rank->tails) {
        renumber(numbers, tail);
    }
    kept = 0;
    vec_each (queue, &rank->queues) {
        renumber(numbers, &queue->tail);
        if (queue->tail != NONE || queue->channel.kind != MEET_COLLECTIVE) {
            rank->queues.items[kept++] = *queue;
        }
    }
    rank->queues.count = kept;
    for (Strand *strand = rank->strands; strand < rank->strands + machine->threads; strand++) {
        if (strand->state == STRAND_WAITING) {
            renumber(numbers, &strand->awaited);
        }
    }
}

void nodes_settle(Machine *machine, int index) {
    Rank *rank = &machine->ranks[index];
    vec_each (node, &rank->nodes) {
        if (node->state <= NODE_QUEUED && is_done(rank, node->after[0]) && is_done(rank, node->after[1])) {
            if (node->state == NODE_JOINT) {
                node->state = NODE_OVER;
            } else {
                start(machine, index, node);
            }
        }
        if (node->state == NODE_STARTED && (node->buffered ? has_free_slot(machine, rank, node) : has_arrived(node))) {
            node->state = NODE_LEFT;
        }
    }
    machine->work += 30 + 10 * (int64_t)rank->nodes.count + (int64_t)(rank->tails.count + 4 * rank->queues.count);
    drop_what_is_over(machine, rank);
}
