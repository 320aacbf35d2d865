#include <string.h>

#include "validate/planner.h"

static int place_of(const JobCommunicator *communicator, int rank) {
    for (int i = 0; i < communicator->size; i++) {
        if (communicator->ranks[i] == rank) {
            return i;
        }
    }
    return NONE;
}

static uint64_t key_of_three(int a, int b, int c) {
    return hash_mix(key_of_pair(a, b)) + (uint32_t)c;
}

static int communicator_of(Planner *planner, int rank, const Primitive *primitive) {
    int peer = primitive->parts[0].operation.peer;
    int ends[] = {primitive->paired ? MIN(rank, peer) : NONE, primitive->paired ? MAX(rank, peer) : NONE};
    size_t index = map_number(&planner->communicator_by_ranks, key_of_three(ends[0], ends[1], primitive->group));
    if (index == planner->communicators.count) {
        const Group *group = &planner->plan->schedule->groups.items[primitive->group];
        vec_push(&planner->communicators,
                 (JobCommunicator){.group = primitive->group,
                                   .ranks = primitive->paired ? arena_copy(&planner->plan->arena, ends, sizeof ends)
                                                              : group->members,
                                   .size = primitive->paired ? 2 : group->size,
                                   .paired = primitive->paired});
    }
    planner->communicators.items[index].lazy |= primitive->sets_up;
    planner->communicators.items[index].on_streams |= primitive->stream != NONE;
    return (int)index;
}

static int channel_of(Planner *planner, int communicator, int rank, const Operation *operation) {
    int sender = operation->kind == OP_SEND ? rank : operation->kind == OP_RECV ? operation->peer : NONE;
    int receiver = operation->kind == OP_RECV ? rank : operation->kind == OP_SEND ? operation->peer : NONE;
    size_t index = map_number(&planner->channel_by_ends, key_of_three(sender, receiver, communicator));
    if (index == planner->channels.count) {
        vec_push(&planner->channels, (JobChannel){0});
    }
    planner->channels.items[index].lacks_label |= operation->label == NULL;
    return (int)index;
}

// A rank that sends to itself is at both ends of one channel.
static ChannelEnd *end_of(Planner *planner, int channel, int rank, OpKind kind) {
    size_t index = map_number(&planner->end_by_rank, key_of_three(channel, rank, kind == OP_RECV));
    if (index == planner->ends.count) {
        vec_push(&planner->ends, (ChannelEnd){.number = planner->plan->ranks[rank].script.shape.channel_count++});
    }
    return &planner->ends.items[index];
}

static void take_seat(Planner *planner, const JobCommunicator *communicator, int channel, int rank, PlannedSide *side) {
    RunPlan *plan = planner->plan;
    IntVec *meetings = &planner->channels.items[channel].meetings;
    if ((size_t)side->number > meetings->count) {
        int size = is_message(side->operation.kind) ? 2 : communicator->size;
        vec_push(meetings, (int)plan->meetings.count);
        vec_push(&plan->meetings, (PlannedMeeting){.model = side->operation, .channel = channel, .size = size});
    }
    side->meeting = meetings->items[side->number - 1];
    PlannedMeeting *meeting = &plan->meetings.items[side->meeting];
    Operation other = side->operation;
    if (other.kind == OP_SEND) { // A message goes by its sender's line.
        other = meeting->model;
        meeting->model = side->operation;
    }
    operation_absorb(&meeting->model, &other);
    meeting->sides++;
    if (op_info(side->operation.kind)->uneven) {
        meeting->sizes = meeting->sizes ? meeting->sizes : arena_new(&plan->arena, int64_t, meeting->size);
        meeting->sizes[place_of(communicator, rank)] = MAX(side->operation.bytes, 0);
    }
}

void planner_add_parts(Planner *planner, int rank, const Primitive *primitive, Action *action) {
    RankPlan *own = &planner->plan->ranks[rank];
    action->communicator = communicator_of(planner, rank, primitive);
    action->first_transfer = (int)own->sides.count;
    action->transfer_count = primitive->part_count;
    JobCommunicator *communicator = &planner->communicators.items[action->communicator];
    for (int i = 0; i < primitive->part_count; i++) {
        const Part *part = &primitive->parts[i];
        OpKind kind = part->operation.kind;
        int channel = channel_of(planner, action->communicator, rank, &part->operation);
        ChannelEnd *end = end_of(planner, channel, rank, kind);
        PlannedSide side = {.operation = part->operation, .cost = part->cost, .number = ++end->issued};
        take_seat(planner, communicator, channel, rank, &side);
        planner->plan->meetings.items[side.meeting].open_ended |= part->buffered || part->needs != NEEDS_ALL;
        communicator->connects_all |= is_routed(kind, ROUTING_MESH) || is_routed(kind, ROUTING_STAR);
        vec_push(&own->sides, side);
        vec_push(&own->script.transfers, (ScriptTransfer){.channel = end->number, .buffered = part->buffered});
    }
}

static bool exchange_messages(const Planner *planner, int communicator, int a, int b) {
    return planner->communicators.items[communicator].connects_all ||
           map_get(&planner->channel_by_ends, key_of_three(a, b, communicator)) != NONE ||
           map_get(&planner->channel_by_ends, key_of_three(b, a, communicator)) != NONE;
}

// Members that never use it list it too, since it cannot be made without them.
static void list_communicator(Planner *planner, int number, int member) {
    const JobCommunicator *communicator = &planner->communicators.items[number];
    int rank = communicator->ranks[member];
    Script *script = &planner->plan->ranks[rank].script;
    ScriptCommunicator listed = {.key = hash_bytes(communicator->ranks, communicator->size * sizeof(int)) +
                                        hash_mix(key_of_pair(communicator->group, communicator->paired)),
                                 .number = number,
                                 .group = communicator->group,
                                 .size = communicator->size,
                                 .member = member,
                                 .first_member = (int)script->ranks.count,
                                 .first_peer = (int)script->ranks.count + communicator->size,
                                 .on_host = !communicator->on_streams,
                                 .lazy = communicator->lazy};
    for (int i = 0; i < communicator->size; i++) {
        vec_push(&script->ranks, communicator->ranks[i]);
    }
    for (int i = 0; i < communicator->size; i++) {
        if (i != member && exchange_messages(planner, number, rank, communicator->ranks[i])) {
            vec_push(&script->ranks, i);
            listed.peer_count++;
        }
    }
    planner->plan->has_gloo |= listed.on_host;
    vec_push(&script->communicators, listed);
}

// What a side leaves unsaid matches anything, so it takes that from the others, or else a default.
static Operation completed(const Planner *planner, const PlannedSide *side) {
    const PlannedMeeting *meeting = &planner->plan->meetings.items[side->meeting];
    const JobChannel *channel = &planner->channels.items[meeting->channel];
    Operation operation = side->operation;
    operation_absorb(&operation, &meeting->model);
    operation.dtype = operation.dtype != DTYPE_UNKNOWN ? operation.dtype : meeting->model.dtype;
    operation.dtype = operation.dtype != DTYPE_UNKNOWN ? operation.dtype : DTYPE_FLOAT32;
    operation.bytes = operation.bytes != SIZE_UNKNOWN ? operation.bytes : dtype_info(operation.dtype)->bytes;
    if (operation.kind == OP_OTHER || (operation.kind == OP_BARRIER && operation.bytes)) {
        operation.kind = OP_ALL_REDUCE;
    }
    if (planner->plan->has_threads && channel->lacks_label) {
        operation.label = NULL; // Whose label it would have to take depends on the run.
    }
    return operation;
}

static uint64_t stamp_of(const Operation *operation) {
    bool message = is_message(operation->kind);
    const int64_t traits[] = {message ? OP_SEND : operation->kind,
                              op_info(operation->kind)->uneven ? 0 : operation->bytes,
                              message ? NONE : operation->peer,
                              operation->dtype,
                              operation->reduce,
                              operation->label ? (int64_t)hash_bytes(operation->label, strlen(operation->label)) : 0};
    return hash_bytes(traits, sizeof traits);
}

static int list_uneven_sizes(Script *script, const PlannedMeeting *meeting, int64_t own) {
    bool uneven = false;
    for (int i = 0; i < meeting->size; i++) {
        uneven |= meeting->sizes[i] && meeting->sizes[i] != own;
    }
    for (int i = 0; uneven && i < meeting->size; i++) {
        vec_push(&script->sizes, meeting->sizes[i] ? meeting->sizes[i] : own);
    }
    return uneven ? (int)script->sizes.count - meeting->size : NONE;
}

static void stamp_transfer(Planner *planner, RankPlan *own, const JobCommunicator *communicator, int index) {
    const PlannedSide *side = &own->sides.items[index];
    const PlannedMeeting *meeting = &planner->plan->meetings.items[side->meeting];
    ScriptTransfer *transfer = &own->script.transfers.items[index];
    Operation operation = completed(planner, side);
    int peer = place_of(communicator, operation.peer);
    transfer->bytes = operation.bytes;
    transfer->stamp = stamp_of(&operation);
    transfer->peer = MAX(peer, 0);
    transfer->kind = operation.kind;
    transfer->dtype = operation.dtype;
    transfer->reduce = operation.reduce;
    transfer->waits_for_all =
        planner->unbuffered && !meeting->open_ended && !needs_everyone(operation.kind) && !is_message(operation.kind);
    transfer->uneven_sizes =
        op_info(side->operation.kind)->uneven ? list_uneven_sizes(&own->script, meeting, operation.bytes) : NONE;
    planner->plan->largest_bytes = MAX(planner->plan->largest_bytes, operation.bytes);
}

static void finish_rank(Planner *planner, RankPlan *own) {
    Map by_number = {0};
    vec_each (communicator, &own->script.communicators) {
        map_number(&by_number, communicator->number);
    }
    vec_each (action, &own->script.actions) {
        for (int i = 0; i < action->transfer_count; i++) {
            stamp_transfer(planner, own, &planner->communicators.items[action->communicator],
                           action->first_transfer + i);
        }
        action->communicator = action->transfer_count ? map_get(&by_number, action->communicator) : NONE;
    }
    map_free(&by_number);
}

void planner_finish(Planner *planner) {
    for (int number = 0; number < (int)planner->communicators.count; number++) {
        for (int member = 0; member < planner->communicators.items[number].size; member++) {
            list_communicator(planner, number, member);
        }
    }
    for (int rank = 0; rank < planner->plan->schedule->world; rank++) {
        finish_rank(planner, &planner->plan->ranks[rank]);
    }
}

void planner_free(Planner *planner) {
    vec_each (channel, &planner->channels) {
        vec_free(&channel->meetings);
    }
    vec_free(&planner->channels);
    vec_free(&planner->communicators);
    vec_free(&planner->ends);
    map_free(&planner->communicator_by_ranks);
    map_free(&planner->channel_by_ends);
    map_free(&planner->end_by_rank);
}
