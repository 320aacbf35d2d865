// One step of the search: from a decision, through all that follows from it, to the next.
#include "sim/search/machine.h"

// A host that has this many unfinished operations waits while anything else can move, which keeps states small.
enum { WINDOW = 8 };

void machine_init(Machine *machine, const Goal *goal, Subject subject, Interner *interner) {
    const Workload *workload = subject.workload;
    *machine = (Machine){.goal = goal,
                         .subject = subject,
                         .workload = workload,
                         .threads = workload->thread_count / workload->world,
                         .streams = workload->threads[0].stream_count,
                         .members = memory_zeroed(workload->group_count, sizeof(Ranks)),
                         .interner = interner,
                         .ranks = memory_zeroed(workload->world, sizeof(Rank))};
}

void machine_free(Machine *machine) {
    vec_each (index, &machine->goal->cast.ranks) {
        rank_free(&machine->ranks[*index]);
    }
    for (int group = 0; group < machine->workload->group_count; group++) {
        vec_free(&machine->members[group]);
    }
    free(machine->members);
    vec_each (meetings, &machine->sequences) {
        vec_free(meetings);
    }
    free(machine->ranks);
    races_free(&machine->races);
    map_free(&machine->interned);
    map_free(&machine->sequence_of_channel);
    vec_free(&machine->packed);
    vec_free(&machine->opened);
    vec_free(&machine->unsettled);
    vec_free(&machine->races_found);
    vec_free(&machine->sequences);
    vec_free(&machine->active_sequences);
    vec_free(&machine->bytes);
    vec_free(&machine->renumbered);
}

static size_t size_without_meetings(const Machine *machine) {
    return sizeof(State) + machine->goal->cast.ranks.count * sizeof(PackedRank *);
}

static void load(Machine *machine, const State *from) {
    size_t size = size_without_meetings(machine);
    machine->next = from ? memcpy(memory_resize(NULL, 1, size), from, size) : memory_zeroed(1, size);
    machine->marks = machine->next->marks;
    machine->work = (int64_t)(200 + size / 4 + 100 * machine->next->meeting_count);
    for (size_t i = 0; from && i < from->meeting_count; i++) {
        OpenMeetings *meetings = sequence_of_channel(machine, from->meetings[i].channel);
        vec_push(meetings, from->meetings[i]);
    }
}

// Empties the sequences, into the next state.
static void keep_meetings(Machine *machine) {
    Bytes *bytes = &machine->bytes;
    bytes->count = 0;
    vec_each (index, &machine->active_sequences) {
        OpenMeetings *meetings = &machine->sequences.items[*index];
        bytes_put(bytes, meetings->items, meetings->count * sizeof(OpenMeeting));
        meetings->count = 0;
    }
    machine->active_sequences.count = 0;
    size_t size = size_without_meetings(machine);
    State *next = machine->next = memory_resize(machine->next, 1, size + bytes->count);
    next->size = size + bytes->count;
    next->meetings = (OpenMeeting *)((char *)next + size);
    next->meeting_count = bytes->count / sizeof(OpenMeeting);
    bytes_take(&(const char *){bytes->items ? bytes->items : ""}, next->meetings, bytes->count);
}

// A sum, so that it does not matter which of two interchangeable ranks is where.
static uint64_t share_of_hash(const Machine *machine, int index, const PackedRank *packed) {
    const Goal *goal = machine->goal;
    int kind = goal->sought != SEEK_HANG && index == goal->rank ? NONE : goal->kin[index];
    return packed ? hash_mix(packed->hash + hash_mix((uint64_t)kind)) : 0;
}

static void run_until_quiet(Machine *machine) {
    IntVec *unsettled = &machine->unsettled;
    size_t done = 0;
    while (done < unsettled->count) {
        int index = unsettled->items[done++];
        machine->ranks[index].listed = false;
        if (machine->outcome == STEP_DECISION) {
            strands_run(machine, index);
        }
        if (done > 2 * (size_t)machine->workload->world) {
            unsettled->count -= done;
            memmove(unsettled->items, unsettled->items + done, unsettled->count * sizeof(int));
            done = 0;
        }
    }
    unsettled->count = 0;
    vec_each (index, &machine->opened) {
        machine->ranks[*index].open = false;
        if (machine->outcome == STEP_DECISION) {
            const PackedRank **packed = packed_rank(machine, *index);
            machine->next->ranks_hash -= share_of_hash(machine, *index, *packed);
            *packed = rank_pack(machine, *index);
            machine->next->ranks_hash += share_of_hash(machine, *index, *packed);
        }
    }
    machine->opened.count = 0;
}

// The rank that is least ahead, in rotation, so that ranks stay together and what they share is soon over.
static bool find_decision(Machine *machine) {
    State *next = machine->next;
    const SearchedRanks *cast = &machine->goal->cast;
    int count = (int)cast->ranks.count;
    int last = next->decision.rank == NONE ? NONE : cast_place(cast, next->decision.rank);
    const PackedRank *best = NULL;
    for (int i = 0, at = last + 1; i < count && !(best && !best->backlog); i++, at++) {
        at = at >= count ? 0 : at;
        const PackedRank *rank = next->ranks[at];
        machine->work += 2;
        if (rank->decider != NONE && (!best || rank->backlog < best->backlog)) {
            best = rank;
            next->decision.rank = cast->ranks.items[at];
        }
    }
    if (best) {
        Strand strand;
        memcpy(&strand, best->bytes + best->decider * sizeof strand, sizeof strand);
        next->decision = (Decision){next->decision.rank, best->decider, strand.state, strand.question};
        next->decision.question.options |= strand.state == STRAND_AT_TURN ? 3 : 0;
    }
    return best;
}

// With no decision left, paused hosts go on. If there are none, the run is over.
static void widen_or_end(Machine *machine) {
    bool sleeps = false;
    bool ended = true;
    vec_each (index, &machine->goal->cast.ranks) {
        const PackedRank *rank = *packed_rank(machine, *index);
        sleeps |= rank->sleeps;
        ended &= rank->ended && !rank->backlog;
        if (rank->paused) {
            machine->window = MAX(machine->window, 2 * rank->backlog);
            rank_touch(machine, *index);
        }
    }
    if (machine->unsettled.count) {
        return;
    }
    if (sleeps || ended) {
        machine_stop(machine, sleeps ? STEP_REDUNDANT : STEP_HARMLESS);
    }
    machine_hang(machine);
}

StepOutcome machine_step(Machine *machine, const State *from, int option, int64_t work_limit, State **next,
                         Error *error) {
    machine->error = error;
    machine->outcome = STEP_DECISION;
    machine->window = WINDOW;
    machine->work_limit = work_limit;
    machine->races_found.count = 0;
    load(machine, from);
    if (from) {
        strand_decide(machine, &from->decision, option);
    } else {
        machine->next->decision.rank = NONE;
        vec_each (index, &machine->goal->cast.ranks) {
            rank_touch(machine, *index);
        }
    }
    for (run_until_quiet(machine); machine->outcome == STEP_DECISION && !find_decision(machine);
         run_until_quiet(machine)) {
        widen_or_end(machine);
    }
    keep_meetings(machine);
    machine->next->marks = machine->marks;
    machine->next->hash = machine->next->ranks_hash + hash_bytes(&machine->marks, sizeof machine->marks);
    *next = machine->outcome == STEP_DECISION ? machine->next : NULL;
    if (!*next) {
        free(machine->next);
    }
    return machine->outcome;
}

bool search_retrace(const Goal *goal, Subject subject, const IntVec *path, SearchPath *trace, Error *error) {
    Interner interner;
    Machine machine;
    State *state = NULL;
    interner_init(&interner);
    machine_init(&machine, goal, subject, &interner);
    machine.trace = trace;
    StepOutcome outcome = machine_step(&machine, NULL, 0, INT64_MAX, &state, error);
    for (size_t i = 0; state && i < path->count; i++) {
        State *from = state;
        outcome = machine_step(&machine, from, path->items[i], INT64_MAX, &state, error);
        free(from);
    }
    trace->late_pass = machine.marks.late;
    free(state);
    machine_free(&machine);
    interner_free(&interner);
    return outcome != STEP_BAD_INPUT;
}
