// A rank's host threads, each run until it blocks or has a decision to make.
#include "sim/search/machine.h"

// A thread, by the numbers that the machine and the subject know it by.
typedef struct {
    Machine *machine;
    int index; // The rank's.
    Rank *rank;
    int slot;
    int thread;
    Strand *strand;
} SearchThread;

static SearchThread host_of(Machine *machine, int index, int slot) {
    Rank *rank = &machine->ranks[index];
    return (SearchThread){machine, index, rank, slot, index * machine->threads + slot, &rank->strands[slot]};
}

static void set_state(Strand *strand, StrandState state, int awaited) {
    *strand = (Strand){.locks = strand->locks, .state = (int16_t)state, .awaited = awaited};
}

static void wait_for(const SearchThread *host, int node) {
    set_state(host->strand, node == NONE ? STRAND_RUNNING : STRAND_WAITING, node);
}

static void show_to_races(const SearchThread *host, const Primitive *primitive) {
    Machine *machine = host->machine;
    if (machine->goal->sought == SEEK_RACE && host->index == machine->goal->rank) {
        races_see(&machine->races, host->thread, host->thread - host->slot, primitive, &machine->races_found);
        machine->work += 200;
        if (machine->races_found.count) {
            machine_stop(machine, STEP_FOUND);
        }
    }
}

static int wait_for_many(const SearchThread *host, const Primitive *primitive) {
    int all = NONE;
    for (int stream = 0; primitive->kind != PRIM_SYNC_GROUP && stream < host->machine->streams; stream++) {
        all = node_join(host->rank, all, host->rank->tails.items[stream]);
    }
    vec_each (queue, &host->rank->queues) {
        bool chosen = primitive->kind == PRIM_SYNC_GROUP ? queue->channel.group == primitive->group
                                                         : primitive->kind == PRIM_SYNC_ALL || !queue->on_host;
        all = chosen && queue->channel.kind == MEET_COLLECTIVE ? node_join(host->rank, all, queue->tail) : all;
    }
    return all;
}

static void check_overtaking(Machine *machine) {
    if (machine->marks.late && machine->marks.most_after > machine->marks.passed) {
        machine_stop(machine, STEP_FOUND);
    }
}

static bool is_watched_member(const Machine *machine, int index) {
    if (machine->goal->group == NONE) {
        return true;
    }
    const Group *group = &machine->workload->groups[machine->goal->group];
    return bsearch(&index, group->members, group->size, sizeof index, compare_ints);
}

// It is enough to be late from one pass on, with each thread that then comes to the mark.
static void pass_mark(const SearchThread *host, int mark) {
    Machine *machine = host->machine;
    MarkCounts *marks = &machine->marks;
    if (mark == machine->goal->after && is_watched_member(machine, host->index)) {
        host->rank->marks_passed++;
        marks->most_after = MAX(marks->most_after, host->rank->marks_passed);
    } else if (mark == machine->goal->before && host->index == machine->goal->rank) {
        if (marks->late) {
            set_state(host->strand, STRAND_LATE, NONE);
        } else {
            marks->late = marks->passed + 1;
            set_state(host->strand, STRAND_AT_MARK, NONE);
            host->strand->question.options = 3;
        }
    }
    check_overtaking(machine);
}

static void perform_on_streams(const SearchThread *host, const Primitive *primitive) {
    Rank *rank = host->rank;
    int *streams = rank->tails.items;
    int *events = streams + host->machine->streams;
    int *stream = &streams[primitive->stream == NONE ? 0 : primitive->stream];
    switch (primitive->kind) {
    case PRIM_WORK:
        if (primitive->stream != NONE) {
            *stream = node_join(rank, *stream, vec_last(&rank->tails));
            wait_for(host, primitive->blocking ? *stream : NONE);
        }
        break;
    case PRIM_RECORD:
    case PRIM_FORGET:
        events[primitive->event] = primitive->kind == PRIM_RECORD ? *stream : NONE;
        break;
    case PRIM_STREAM_WAIT:
    case PRIM_STREAM_JOIN:
        *stream = node_join(rank, *stream,
                            primitive->kind == PRIM_STREAM_WAIT ? events[primitive->event]
                                                                : streams[primitive->other_stream]);
        break;
    case PRIM_SYNC_EVENT:
    case PRIM_SYNC_STREAM:
        wait_for(host, primitive->kind == PRIM_SYNC_EVENT ? events[primitive->event] : *stream);
        break;
    case PRIM_SYNC_DEVICE:
    case PRIM_SYNC_GROUP:
    case PRIM_SYNC_ALL:
        wait_for(host, wait_for_many(host, primitive));
        break;
    default:
        break;
    }
}

static void perform(const SearchThread *host, const Primitive *primitive) {
    Machine *machine = host->machine;
    Strand *strand = host->strand;
    int first_thread = host->thread - host->slot;
    switch (primitive->kind) {
    case PRIM_COMMUNICATE:
        wait_for(host, nodes_communicate(machine, host->index, primitive));
        strand->state = strand->state == STRAND_RUNNING && (int)host->rank->nodes.count >= machine->window
                            ? STRAND_PAUSED
                            : strand->state;
        break;
    case PRIM_SET_UP:
        wait_for(host, nodes_set_up(machine, host->index, primitive));
        break;
    case PRIM_LEAVE:
        wait_for(host, nodes_leave(machine, host->index, primitive));
        break;
    case PRIM_MARK:
        pass_mark(host, primitive->event);
        break;
    case PRIM_TURN:
    case PRIM_CHOOSE:
        set_state(strand, primitive->kind == PRIM_TURN ? STRAND_AT_TURN : STRAND_AT_CHOICE, NONE);
        strand->question = machine->subject.question(machine->workload->context, host->thread);
        break;
    case PRIM_START:
        set_state(&host->rank->strands[primitive->event - first_thread], STRAND_RUNNING, NONE);
        break;
    case PRIM_JOIN:
        set_state(strand, STRAND_JOINING, primitive->event == NONE ? NONE : primitive->event - first_thread);
        return;
    case PRIM_LOCK:
    case PRIM_UNLOCK:
        strand->locks ^= (uint64_t)1 << primitive->event;
        break;
    case PRIM_END:
        set_state(strand, STRAND_DORMANT, NONE);
        break;
    default:
        perform_on_streams(host, primitive);
    }
    show_to_races(host, primitive);
}

static bool may_pass_join(const SearchThread *host) {
    for (int slot = 0; slot < host->machine->threads; slot++) {
        bool joined = host->strand->awaited == NONE ? slot != host->slot : slot == host->strand->awaited;
        if (joined && host->rank->strands[slot].state != STRAND_DORMANT) {
            return false;
        }
    }
    return true;
}

// A join that need not wait is part of the step that has come to it.
static bool pass_join(const SearchThread *host) {
    if (host->strand->state != STRAND_JOINING || !may_pass_join(host)) {
        return false;
    }
    int joined = host->strand->awaited;
    show_to_races(host,
                  &(Primitive){.kind = PRIM_JOIN, .event = joined == NONE ? NONE : host->thread - host->slot + joined});
    set_state(host->strand, STRAND_RUNNING, NONE);
    return true;
}

static void run(const SearchThread *host) {
    Machine *machine = host->machine;
    set_state(host->strand, STRAND_RUNNING, NONE);
    while (machine->outcome == STEP_DECISION && (host->strand->state == STRAND_RUNNING || pass_join(host))) {
        Primitive primitive;
        machine->work += 60;
        if (!machine->workload->next(machine->workload->context, host->thread, &primitive, machine->error)) {
            machine_stop(machine, STEP_BAD_INPUT);
        } else if (machine->work > machine->work_limit) {
            machine_stop(machine, STEP_TOO_LONG);
        } else {
            perform(host, &primitive);
        }
    }
}

static bool waits_for_lock(const Strand *strand, uint64_t locks) {
    return strand->state == STRAND_AT_TURN && strand->question.lock != NONE && (locks >> strand->question.lock & 1);
}

static bool can_take_turn(const Machine *machine, const Rank *rank, const Strand *strand) {
    uint64_t held = 0;
    for (int slot = 0; slot < machine->threads; slot++) {
        held |= rank->strands[slot].locks;
    }
    return strand->state == STRAND_AT_TURN && !strand->asleep && !waits_for_lock(strand, held);
}

// Whether another thread could first do something whose order with this turn matters.
static bool is_contested(const SearchThread *host) {
    const Machine *machine = host->machine;
    for (int slot = 0; slot < machine->threads; slot++) {
        const Strand *other = &host->rank->strands[slot];
        if (slot != host->slot && other->state != STRAND_DORMANT && !waits_for_lock(other, host->strand->locks) &&
            footprints_conflict(
                host->strand->question.step,
                machine->subject.ahead(machine->workload->context, host->thread - host->slot + slot, host->thread))) {
            return true;
        }
    }
    return false;
}

static void take_turn(const SearchThread *host) {
    const Question *question = &host->strand->question;
    Turn turn = {.rank = host->index, .thread = host->slot, .statement = question->statement, .rival = NONE};
    for (int slot = 0; slot < host->machine->threads; slot++) {
        Strand *other = &host->rank->strands[slot];
        if (slot != host->slot && other->state == STRAND_AT_TURN &&
            footprints_conflict(question->step, other->question.step)) {
            if (!turn.overtakes && (other->asleep || can_take_turn(host->machine, host->rank, other))) {
                turn.rival = slot;
                turn.rival_statement = other->question.statement;
                turn.overtakes = other->asleep;
            }
            other->asleep = false;
        }
    }
    if (host->machine->trace) {
        vec_push(&host->machine->trace->turns, turn);
    }
    run(host);
}

static void answer(const SearchThread *host, int option) {
    host->machine->subject.answer(host->machine->workload->context, host->thread, option);
    run(host);
}

static bool follow_shared_draw(const SearchThread *host) {
    for (size_t i = 0; i < host->rank->draws.count; i++) {
        SharedDraw draw = host->rank->draws.items[i];
        if (draw.choice == host->strand->question.choice) {
            vec_remove(&host->rank->draws, i);
            answer(host, draw.option);
            return true;
        }
    }
    return false;
}

// False if it cannot go on without others or without a decision.
static bool go_on(const SearchThread *host) {
    Strand *strand = host->strand;
    if (strand->state == STRAND_AT_CHOICE) {
        return follow_shared_draw(host);
    }
    if (strand->state == STRAND_AT_TURN) {
        bool goes = can_take_turn(host->machine, host->rank, strand) && !is_contested(host);
        if (goes) {
            take_turn(host);
        }
        return goes;
    }
    bool goes = strand->state == STRAND_RUNNING || (strand->state == STRAND_WAITING && strand->awaited == NONE) ||
                (strand->state == STRAND_PAUSED && (int)host->rank->nodes.count < host->machine->window) ||
                pass_join(host);
    if (goes) {
        run(host);
    }
    return goes;
}

// Only another thread of its rank can wake a sleeper.
static bool sleeps_in_vain(Machine *machine, int index) {
    bool sleeps = false;
    bool stirs = false;
    for (int slot = 0; slot < machine->threads; slot++) {
        SearchThread host = host_of(machine, index, slot);
        StrandState state = host.strand->state;
        if (host.strand->asleep && !is_contested(&host)) {
            return true;
        }
        sleeps |= host.strand->asleep;
        stirs |= state == STRAND_AT_TURN ? can_take_turn(machine, host.rank, host.strand)
                                         : state != STRAND_DORMANT && state != STRAND_JOINING;
    }
    return sleeps && !stirs;
}

void strands_run(Machine *machine, int index) {
    for (bool moved = true; moved && machine->outcome == STEP_DECISION;) {
        moved = false;
        nodes_settle(machine, index);
        for (int slot = 0; slot < machine->threads; slot++) {
            SearchThread host = host_of(machine, index, slot);
            moved |= go_on(&host);
        }
    }
    if (machine->threads > 1 && sleeps_in_vain(machine, index)) {
        machine_stop(machine, STEP_REDUNDANT);
    }
}

int strands_decider(const Machine *machine, const Rank *rank) {
    int first_at_turn = NONE;
    for (int slot = machine->threads - 1; slot >= 0; slot--) {
        const Strand *strand = &rank->strands[slot];
        if (strand->state == STRAND_AT_CHOICE || strand->state == STRAND_AT_MARK) {
            return slot;
        }
        first_at_turn = can_take_turn(machine, rank, strand) ? slot : first_at_turn;
    }
    return first_at_turn;
}

static void share_draw(Machine *machine, const Decision *decision, int option) {
    if (decision->question.choice == NONE) {
        return;
    }
    vec_each (other, &machine->goal->cast.ranks) {
        if (*other != decision->rank) {
            Rank *rank = rank_touch(machine, *other);
            vec_push(&rank->draws, (SharedDraw){decision->question.choice, option});
        }
    }
}

void strand_decide(Machine *machine, const Decision *decision, int option) {
    rank_touch(machine, decision->rank);
    SearchThread host = host_of(machine, decision->rank, decision->thread);
    if (decision->kind == STRAND_AT_CHOICE) {
        share_draw(machine, decision, option);
        answer(&host, option);
    } else if (decision->kind == STRAND_AT_TURN && !option) {
        take_turn(&host);
    } else if (decision->kind == STRAND_AT_TURN) {
        host.strand->asleep = true;
    } else {
        machine->marks.passed += !option;
        machine->marks.late = option ? machine->marks.late : 0;
        set_state(host.strand, option ? STRAND_LATE : STRAND_RUNNING, NONE);
    }
}
