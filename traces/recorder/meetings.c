// Which of the ranks' operations are meant to meet.
#include "traces/recorder/job.h"
#include "traces/stack.h"

static uint64_t balance_of(const Log *log, const RecordedCall *call) {
    const LogGroup *group = log_group(log, call);
    uint64_t balance = 0;
    for (int i = 0; i < group->size; i++) {
        balance += hash_of(key_of_pair(log->rank, group->ranks[i]), (uint64_t)call->splits[i]);
        balance -= hash_of(key_of_pair(group->ranks[i], log->rank), (uint64_t)call->splits[group->size + i]);
    }
    return balance;
}

// Or NONE. Of an operation that C++ waits for outside a backward pass, only much later is known.
static Time time_taken(const Log *log, const RecordedCall *call) {
    Time over = log_whole(log, call)->done;
    if (call->backward != NONE && !call->uses) {
        const RecordedCall *backward = &log->calls.items[call->backward];
        Time returned = backward->error ? NONE : backward->returned;
        over = over == NONE || returned == NONE ? returned : MIN(over, returned);
    } else if (!log_whole(log, call)->uses) {
        over = NONE;
    }
    return over == NONE ? NONE : MAX(over - call->at, 0);
}

static void attend(JointCall *meeting, const Log *log, const RecordedCall *call) {
    Time taken = time_taken(log, call);
    bool first = !meeting->issued++;
    meeting->done += log_whole(log, call)->done != NONE;
    meeting->last_came = MAX(meeting->last_came, log->started + call->at);
    meeting->shortest = first || (taken != NONE && (meeting->shortest == NONE || taken < meeting->shortest))
                            ? taken
                            : meeting->shortest;
    meeting->site = first ? call->operation.site : meeting->site;
    meeting->sites_differ |= meeting->site != call->operation.site && needs_everyone(call->operation.kind);
    meeting->has_splits = (first || meeting->has_splits) && call->splits;
    meeting->balance += call->splits ? balance_of(log, call) : 0;
    meeting->hangs |= is_hanging(call);
}

typedef struct {
    Map by_key;
    VEC(IntVec) sequences; // The meetings of each.
} Sequences;

static void enter_call(Job *job, const Log *log, RecordedCall *call, Sequences *all, Map *counts) {
    int group = job_group_of(job, log, call);
    int kind = call->operation.kind;
    int peer = call->operation.peer;
    uint64_t ends = call->kind == CALL_NEW_GROUP;
    if (is_message(kind)) {
        ends = 2 + (kind == OP_SEND ? key_of_pair(log->rank, peer) : key_of_pair(peer, log->rank));
    }
    size_t index = map_number(&all->by_key, hash_of(group, ends));
    if (index == all->sequences.count) {
        vec_push(&all->sequences, (IntVec){0});
    }
    IntVec *sequence = &all->sequences.items[index];
    uint64_t side = 2 * index + (kind == OP_RECV);
    int count = map_get(counts, side) + 1;
    map_put(counts, side, count);
    if ((size_t)count == sequence->count) {
        int size = is_message(kind) ? 2 : (int)job->groups.items[group].members.count;
        vec_push(sequence,
                 (int)vec_push(&job->meetings, (JointCall){.size = size, .group = group, .number = count + 1}));
    }
    call->meeting = sequence->items[count];
    attend(&job->meetings.items[call->meeting], log, call);
}

// Work that fails is reported as done too, so only what was done well before any failure counts.
static Time end_of_sound_work(const Log *log) {
    vec_each (call, &log->calls) {
        if (call->error && !was_refused(call)) {
            return call->at - SECOND;
        }
    }
    return log_finished(log) ? TIME_MAX : log->last_record - SECOND;
}

static void enter_log(Job *job, Log *log, Sequences *all) {
    Map counts = {0};
    Time sound_until = end_of_sound_work(log);
    bool hides_sender = false;
    vec_each (call, &log->calls) {
        if (call->kind != CALL_COMMUNICATE && call->kind != CALL_NEW_GROUP) {
            continue;
        }
        int peer = call->operation.peer;
        bool needs_peer = call->kind == CALL_COMMUNICATE && !needs_everyone(call->operation.kind);
        job->has_tags |= call->tag != 0;
        hides_sender |= needs_peer && peer == NONE && !call->error;
        call->dropped = was_refused(call) || log_group(log, call)->joined == NONE ||
                        (needs_peer && (peer == NONE || !job->logs[peer])) ||
                        (is_message(call->operation.kind) && peer == log->rank);
        call->meeting = NONE;
        if (!call->dropped) {
            enter_call(job, log, call, all, &counts);
            job->meetings.items[call->meeting].needed_all |= call->kind == CALL_COMMUNICATE &&
                                                             needs_everyone(call->operation.kind) &&
                                                             call->done != NONE && call->done < sound_until;
        }
    }
    if (hides_sender) {
        job_note(job, "Rank %d has an unfinished receive from any rank, which is left out.", log->rank);
    }
    map_free(&counts);
}

Ranks job_cut_short(const Job *job) {
    Ranks cut = {0};
    int *needed = memory_zeroed(job->groups.count, sizeof *needed);
    vec_each (meeting, &job->meetings) {
        if (meeting->needed_all && meeting->issued < meeting->size) {
            needed[meeting->group] = MAX(needed[meeting->group], meeting->number);
        }
    }
    for (size_t group = 0; group < job->groups.count; group++) {
        const Ranks *members = &job->groups.items[group].members;
        for (size_t i = 0; needed[group] && i < members->count; i++) {
            const Log *log = job->logs[members->items[i]];
            int issued = 0;
            vec_each (call, &log->calls) {
                issued += call->meeting != NONE && !is_message(call->operation.kind) &&
                          job->meetings.items[call->meeting].group == (int)group;
            }
            if (issued < needed[group] && !log->ended) {
                vec_push(&cut, log->rank);
            }
        }
    }
    free(needed);
    ranks_tidy(&cut);
    return cut;
}

static bool hint_at_call_sites(Job *job, int meeting) {
    Callers callers = {0};
    const char *group = NULL;
    Operation model = {.kind = OP_OTHER};
    bool alike = true;
    for (int rank = 0; rank < job->world; rank++) {
        const Log *log = job->logs[rank];
        for (size_t i = 0; log && i < log->calls.count; i++) {
            const RecordedCall *call = &log->calls.items[i];
            if (call->meeting == meeting) {
                callers_add(&callers, rank, call->operation.site);
                group = job->groups.items[log_group(log, call)->joined].name;
                alike &= operation_difference(&model, &call->operation) == NO_DIFFERENCE;
                operation_absorb(&model, &call->operation);
                break;
            }
        }
    }
    const char *hint = callers_hint(&callers, job->meetings.items[meeting].number, group, &job->schedule->arena);
    if (hint && alike) {
        vec_push(&job->notes, hint);
    }
    return hint != NULL;
}

// Which of them comes first was seen, and nothing recorded says that it must.
static void note_shared_group(Job *job, const Log *log) {
    Map latest = {0};
    vec_each (call, &log->calls) {
        if (call->kind != CALL_COMMUNICATE || call->dropped || is_message(call->operation.kind)) {
            continue;
        }
        int other = map_get(&latest, call->group);
        map_put(&latest, call->group, call->thread);
        if (other != NONE && other != call->thread && log->threads.items[other] && log->threads.items[call->thread]) {
            job_note(job,
                     "On rank %d, the threads %.60s and %.60s both use group %s. Only the order that they took in this "
                     "run was checked; unless the script fixes it, give each thread a group of its own.",
                     log->rank, log->threads.items[other], log->threads.items[call->thread],
                     job->groups.items[log_group(log, call)->joined].name);
            break;
        }
    }
    map_free(&latest);
}

void job_line_up(Job *job) {
    enum { MOST_TRIES = 16 };
    Sequences all = {0};
    for (int rank = 0; rank < job->world; rank++) {
        if (job->logs[rank]) {
            enter_log(job, job->logs[rank], &all);
        }
    }
    vec_each (sequence, &all.sequences) {
        vec_free(sequence);
    }
    vec_free(&all.sequences);
    map_free(&all.by_key);

    int tries = 0;
    for (size_t i = 0; i < job->meetings.count && tries < MOST_TRIES; i++) {
        if (job->meetings.items[i].sites_differ) {
            tries = hint_at_call_sites(job, (int)i) ? MOST_TRIES : tries + 1;
        }
    }
    size_t notes = job->notes.count;
    for (int rank = 0; rank < job->world && job->notes.count == notes; rank++) {
        if (job->logs[rank] && job->logs[rank]->threads.count > 1) {
            note_shared_group(job, job->logs[rank]);
        }
    }
}
