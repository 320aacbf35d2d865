// Packs a rank into a state, and unpacks it for a step.
#include "sim/search/machine.h"

static bool has_races(const Machine *machine, int index) {
    return machine->goal->sought == SEEK_RACE && index == machine->goal->rank;
}

static void begin(Machine *machine, int index) {
    Rank *rank = &machine->ranks[index];
    vec_reserve(&machine->bytes, machine->subject.rank_size);
    memset(machine->bytes.items, 0, machine->subject.rank_size);
    machine->subject.restore(machine->workload->context, index, machine->bytes.items);
    rank->strands[0].state = STRAND_RUNNING;
    for (int slot = 0; slot < machine->threads; slot++) {
        rank->strands[slot].awaited = NONE;
    }
    for (int i = 0; i <= machine->streams + machine->workload->threads[0].event_count; i++) {
        vec_push(&rank->tails, NONE);
    }
}

static void unpack(Machine *machine, int index, const PackedRank *packed) {
    Rank *rank = &machine->ranks[index];
    const char *from = packed->bytes;
    bytes_take(&from, rank->strands, machine->threads * sizeof(Strand));
    bytes_take_vec(&from, &rank->tails);
    bytes_take_vec(&from, &rank->queues);
    bytes_take_vec(&from, &rank->nodes);
    bytes_take_vec(&from, &rank->draws);
    bytes_take_value(&from, rank->marks_passed);
    if (has_races(machine, index)) {
        races_unpack(&machine->races, &from);
    }
    machine->subject.restore(machine->workload->context, index, from);
}

Rank *rank_touch(Machine *machine, int index) {
    Rank *rank = &machine->ranks[index];
    if (!rank->open) {
        rank->open = true;
        rank->strands = rank->strands ? rank->strands : memory_zeroed(machine->threads, sizeof(Strand));
        vec_push(&machine->opened, index);
        if (*packed_rank(machine, index)) {
            unpack(machine, index, *packed_rank(machine, index));
        } else {
            begin(machine, index);
        }
    }
    if (!rank->listed) {
        rank->listed = true;
        vec_push(&machine->unsettled, index);
    }
    return rank;
}

// Draws for choices that the rank will not come to would keep equal states apart.
static void drop_unused_draws(const Machine *machine, int index, Rank *rank) {
    uint64_t ahead = 0;
    for (int slot = 0; rank->draws.count && slot < machine->threads; slot++) {
        if (rank->strands[slot].state != STRAND_DORMANT) {
            ahead |= machine->subject.ahead(machine->workload->context, index * machine->threads + slot, NONE)
                         .shared_choices;
        }
    }
    size_t kept = 0;
    vec_each (draw, &rank->draws) {
        if (ahead >> draw->choice % 64 & 1) {
            rank->draws.items[kept++] = *draw;
        }
    }
    rank->draws.count = kept;
}

static const PackedRank *interned(Machine *machine, const PackedRank *packed) {
    size_t index = map_number(&machine->interned, packed->hash);
    if (index == machine->packed.count) {
        vec_push(&machine->packed, intern_bytes(machine->interner, packed, packed->size));
    }
    return machine->packed.items[index];
}

const PackedRank *rank_pack(Machine *machine, int index) {
    Rank *rank = &machine->ranks[index];
    Bytes *bytes = &machine->bytes;
    PackedRank head = {.backlog = (int)rank->nodes.count,
                       .decider = strands_decider(machine, rank),
                       .ended = rank->strands[0].state == STRAND_DORMANT};
    for (int slot = 0; slot < machine->threads; slot++) {
        head.paused |= rank->strands[slot].state == STRAND_PAUSED;
        head.sleeps |= rank->strands[slot].asleep;
    }
    drop_unused_draws(machine, index, rank);
    bytes->count = 0;
    bytes_put(bytes, &head, offsetof(PackedRank, bytes));
    bytes_put(bytes, rank->strands, machine->threads * sizeof(Strand));
    bytes_put_vec(bytes, &rank->tails);
    bytes_put_vec(bytes, &rank->queues);
    bytes_put_vec(bytes, &rank->nodes);
    bytes_put_vec(bytes, &rank->draws);
    bytes_put_value(bytes, rank->marks_passed);
    if (has_races(machine, index)) {
        races_pack(&machine->races, bytes);
    }
    vec_reserve(bytes, bytes->count + machine->subject.rank_size);
    machine->subject.save(machine->workload->context, index, bytes->items + bytes->count);
    PackedRank *packed = (PackedRank *)bytes->items;
    packed->size = (int)(bytes->count + machine->subject.rank_size);
    packed->hash = hash_bytes(packed, packed->size);
    machine->work += 100 + packed->size / 2;

    return interned(machine, packed);
}

void rank_free(Rank *rank) {
    free(rank->strands);
    vec_free(&rank->tails);
    vec_free(&rank->queues);
    vec_free(&rank->nodes);
    vec_free(&rank->draws);
}
