// Joins what each process says of its NCCL communicators, and finds the processes' global ranks.
#include "traces/logs/log.h"

typedef struct {
    OpenSeat *open;
    const LogFile *file;
} SeatEntry;

typedef VEC(SeatEntry) Entries;

static uint64_t key_of_process(const NcclSeat *seat) {
    return hash_mix((uintptr_t)seat->host) + (uint64_t)seat->pid;
}

// One process may drive several GPUs, each a rank.
static uint64_t key_of_rank(const NcclSeat *seat) {
    return hash_mix(key_of_process(seat)) + (uint64_t)seat->device;
}

static bool came_later(SeatEntry a, SeatEntry b) {
    if (a.file == b.file) {
        return a.open->line > b.open->line;
    }
    return a.file->modified != b.file->modified ? a.file->modified > b.file->modified
                                                : a.open->seat.pid > b.open->seat.pid;
}

// Two processes on one GPU are of two runs. A communicator that has the earlier one is dropped whole.
static void drop_earlier_runs(Entries *entries, LogFacts *log_facts) {
    Map latest = {0};
    Map earlier = {0};
    for (size_t i = 0; i < entries->count; i++) {
        const NcclSeat *seat = &entries->items[i].open->seat;
        uint64_t gpu = hash_mix((uintptr_t)seat->host) + (uintptr_t)seat->bus;
        int known = map_get(&latest, gpu);
        if (seat->bus && (known == NONE || came_later(entries->items[i], entries->items[known]))) {
            map_put(&latest, gpu, (int)i);
        }
    }
    for (int pass = 0; pass < 2; pass++) {
        size_t kept = 0;
        vec_each (entry, entries) {
            const NcclSeat *seat = &entry->open->seat;
            int last = seat->bus ? map_get(&latest, hash_mix((uintptr_t)seat->host) + (uintptr_t)seat->bus) : NONE;
            if (!pass && last != NONE && entries->items[last].open->seat.pid != seat->pid) {
                map_put(&earlier, key_of_process(seat), 0);
                map_put(&earlier, seat->communicator ? (uintptr_t)seat->communicator : key_of_process(seat), 0);
                log_facts->runs = MAX(log_facts->runs, 2);
            }
            if (!pass || (map_get(&earlier, key_of_process(seat)) == NONE &&
                          map_get(&earlier, (uintptr_t)seat->communicator) == NONE)) {
                entries->items[kept++] = *entry;
            }
        }
        entries->count = kept;
    }
    map_free(&latest);
    map_free(&earlier);
}

// Without an id, seats of one size are one communicator if there are no more than that. Otherwise each process's k-th
// are.
static void name_the_nameless(Entries *entries, Interner *interner) {
    Map counts = {0};
    vec_each (entry, entries) {
        uint64_t size = (uint64_t)entry->open->seat.size;
        if (!entry->open->seat.communicator) {
            map_put(&counts, size, MAX(map_get(&counts, size), 0) + 1);
        }
    }
    vec_each (entry, entries) {
        NcclSeat *seat = &entry->open->seat;
        if (!seat->communicator) {
            uint64_t key = hash_mix(key_of_process(seat)) + (uint64_t)seat->size;
            int number = map_get(&counts, (uint64_t)seat->size) <= seat->size ? 1 : MAX(map_get(&counts, key), 0) + 1;
            map_put(&counts, key, number);
            seat->communicator = intern_format(interner, "#%d of size %d", number, seat->size);
        }
    }
    map_free(&counts);
}

static int compare_entries(const void *left, const void *right) {
    const NcclSeat *a = &((const SeatEntry *)left)->open->seat;
    const NcclSeat *b = &((const SeatEntry *)right)->open->seat;
    int order = a->size != b->size ? ORDER(b->size, a->size) : strcmp(a->communicator, b->communicator);
    order = order
                ? order
                : ORDER(a->has_totals || a->state >= NCCL_UNRESPONSIVE, b->has_totals || b->state >= NCCL_UNRESPONSIVE);
    order = order ? order : ORDER(a->member, b->member);
    order = order ? order : ORDER(a->pid, b->pid);
    return order ? order : ORDER(a->device, b->device);
}

// Several reports on one communicator: each member's latest counts.
static void drop_repeats(Entries *entries) {
    size_t kept = 0;
    vec_each (entry, entries) {
        const NcclSeat *seat = &entry->open->seat;
        const NcclSeat *before = kept ? &entries->items[kept - 1].open->seat : NULL;
        if (!before || before->communicator != seat->communicator || before->member != seat->member ||
            key_of_rank(before) != key_of_rank(seat)) {
            entries->items[kept++] = *entry;
        } else if (came_later(*entry, entries->items[kept - 1])) {
            entries->items[kept - 1] = *entry;
        }
    }
    entries->count = kept;
}

// The largest communicator is the world's, unless there are several with different processes, or the world is larger.
static void number_processes(const Entries *entries, int world, Map *ranks) {
    Map owners = {0};
    const NcclSeat *first = &entries->items[0].open->seat;
    bool sound = first->size >= world;
    for (size_t i = 0; sound && i < entries->count && entries->items[i].open->seat.size == first->size; i++) {
        const NcclSeat *seat = &entries->items[i].open->seat;
        // Without the lines of its making, a rank on one machine is known by its GPU.
        int rank = seat->member == NONE && seat->host == first->host ? seat->device : seat->member;
        int owner = rank == NONE ? NONE : map_get(&owners, (uint64_t)rank);
        const NcclSeat *rival = owner == NONE ? seat : &entries->items[owner].open->seat;
        sound = rank != NONE && rank < seat->size &&
                (rival->host == seat->host || rival->has_totals != seat->has_totals) && rival->pid == seat->pid &&
                (seat->member != NONE || (owner == NONE && entries->count >= (size_t)seat->size));
        if (sound) {
            map_put(&owners, (uint64_t)rank, (int)i);
            map_put(ranks, key_of_rank(seat), rank);
        }
    }
    if (!sound) {
        map_free(ranks);
    }
    map_free(&owners);
}

static NcclSeat close_seat(SeatEntry entry, const Map *ranks, Arena *arena) {
    const OpenSeat *open = entry.open;
    NcclSeat seat = open->seat;
    int stated = open->voice == NONE ? NONE : entry.file->voices.items[open->voice].rank;
    seat.rank = map_get(ranks, key_of_rank(&seat));
    seat.rank = seat.rank == NONE ? stated : seat.rank;
    seat.call_count = open->calls.count;
    seat.calls = arena_copy(arena, open->calls.items, open->calls.count * sizeof(const NcclCall *));
    if (open->initialised) {
        seat.skipped = 0;
    } else if (open->numbered && open->calls.count > 1) {
        seat.skipped = open->op_count + 1 - (int64_t)open->calls.count;
    }
    return seat;
}

void join_seats(LogFiles *files, Schedule *schedule, LogFacts *log_facts) {
    Entries entries = {0};
    Map ranks = {0};
    vec_each (file, files) {
        log_facts->torn |= file->torn && !file->left_out;
        vec_each (open, &file->seats) {
            vec_push(&entries, (SeatEntry){open, file});
        }
    }
    drop_earlier_runs(&entries, log_facts);
    name_the_nameless(&entries, &schedule->interner);
    vec_sort(&entries, compare_entries);
    drop_repeats(&entries);
    if (entries.count) {
        number_processes(&entries, log_facts->world, &ranks);
    }
    NcclSeat *seats = arena_new(&schedule->arena, NcclSeat, entries.count);
    for (size_t i = 0; i < entries.count; i++) {
        seats[i] = close_seat(entries.items[i], &ranks, &schedule->arena);
        log_facts->world = MAX(log_facts->world, MAX(seats[i].size, seats[i].rank + 1));
    }
    log_facts->seats = seats;
    log_facts->seat_count = entries.count;
    vec_free(&entries);
    map_free(&ranks);
}
