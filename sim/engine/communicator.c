// Finds communicators, sequences and connections, making each at its first use.
#include "sim/engine/state.h"

static void **directory_entry(Engine *engine, DirectoryKind kind, int owner, int a, int b) {
    size_t index = map_number(&engine->directory, directory_key(kind, owner, a, b));
    if (index == engine->entries.count) {
        vec_push(&engine->entries, NULL);
    }
    return &engine->entries.items[index];
}

// Between two given ranks, a group has its own communicator and at most one private one.
static int owner_id(const Communicator *communicator) {
    return communicator->group * 2 + communicator->paired;
}

static Communicator *communicator_new(Engine *engine, int group, const int *ranks, int size) {
    Communicator *communicator = arena_new(&engine->arena, Communicator, 1);
    communicator->group = group;
    communicator->ranks = ranks;
    communicator->size = size;
    communicator->lanes = arena_new(&engine->arena, Lane, size);
    return communicator;
}

Communicator *communicator_for(Engine *engine, int rank, const Primitive *primitive, int *member) {
    if (!primitive->paired) {
        Communicator **own = &engine->group_communicators[primitive->group];
        if (!*own) {
            const Group *group = &engine->workload->groups[primitive->group];
            *own = communicator_new(engine, primitive->group, group->members, group->size);
        }
        *member = primitive->member;
        return *own;
    }
    int peer = primitive->parts[0].operation.peer;
    int ends[] = {MIN(rank, peer), MAX(rank, peer)};
    void **entry = directory_entry(engine, ENTRY_PAIR, primitive->group, ends[0], ends[1]);
    if (!*entry) {
        Communicator *pair =
            communicator_new(engine, primitive->group, arena_copy(&engine->arena, ends, sizeof ends), 2);
        pair->paired = true;
        *entry = pair;
    }
    *member = rank > peer;
    return *entry;
}

static Sequence *sequence_new(Engine *engine, const Communicator *communicator, MeetingKind kind, const int *ranks,
                              int size) {
    Sequence *sequence = arena_new(&engine->arena, Sequence, 1);
    *sequence = (Sequence){.kind = kind,
                           .group = communicator->group,
                           .paired = communicator->paired,
                           .size = size,
                           .ranks = ranks,
                           .arrivals = arena_new(&engine->arena, int64_t, size)};
    vec_push(&engine->sequences, sequence);
    return sequence;
}

Sequence *communicator_sequence(Engine *engine, Communicator *communicator, MeetingKind kind) {
    if (!communicator->sequences[kind]) {
        communicator->sequences[kind] =
            sequence_new(engine, communicator, kind, communicator->ranks, communicator->size);
    }
    return communicator->sequences[kind];
}

Sequence *message_sequence(Engine *engine, Communicator *communicator, MeetingKind kind, int rank,
                           const Operation *message, int *member) {
    *member = message->kind == OP_RECV;
    int ends[] = {*member ? message->peer : rank, *member ? rank : message->peer};
    void **entry = directory_entry(engine, kind == MEET_MESSAGE ? ENTRY_MESSAGES : ENTRY_CONNECTING,
                                   owner_id(communicator), ends[0], ends[1]);
    if (!*entry) {
        *entry = sequence_new(engine, communicator, kind, arena_copy(&engine->arena, ends, sizeof ends), 2);
    }
    return *entry;
}

Connection *connection_for(Engine *engine, Communicator *communicator, Sequence *sequence, int sender, int receiver) {
    if (sequence->kind == MEET_MESSAGE) {
        sequence->connection = sequence->connection ? sequence->connection : arena_new(&engine->arena, Connection, 1);
        return sequence->connection;
    }
    void **entry = directory_entry(engine, ENTRY_CONNECTION, owner_id(communicator), sender, receiver);
    if (!*entry) {
        *entry = arena_new(&engine->arena, Connection, 1);
    }
    return *entry;
}
