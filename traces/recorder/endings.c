// One rank's failure makes the others fail or get killed, so much of this is telling a cause from its echoes.
#include <string.h>

#include "traces/recorder/job.h"

// What a rank that has nothing to say may be late by with its next record of a quiet spell.
#define LONGEST_SILENCE (40 * SECOND)

static bool mentions(const char *error, const char *const *words) {
    for (; error && *words; words++) {
        if (strcasestr(error, *words)) {
            return true;
        }
    }
    return false;
}

static bool is_timeout(const char *error) {
    return mentions(error, (const char *const[]){"timed out", "timeout", "monitoredBarrier in", NULL});
}

static bool is_lost_peer(const char *error) {
    return mentions(error, (const char *const[]){"Connection closed", "Connection reset", "Broken pipe",
                                                 "remote process exited", NULL});
}

static bool is_communication_error(const char *error) {
    return error && (starts_with(error, "Dist") ||
                     (starts_with(error, "RuntimeError") &&
                      mentions(error, (const char *const[]){"gloo/transport", "NCCL error", "NCCL communicator",
                                                            "monitoredBarrier", "pair closure", NULL})));
}

static bool is_interruption(const char *error) {
    return error && (starts_with(error, "KeyboardInterrupt") || starts_with(error, "SignalException"));
}

bool was_refused(const RecordedCall *call) {
    return call->error && !is_communication_error(call->error) && !is_interruption(call->error);
}

static bool is_open(const RecordedCall *call) {
    return call->returned == NONE || call->error;
}

static bool has_raised(const Log *log) {
    const PendingExit *leaving = &log->leaving;
    return leaving->seen && !is_interruption(leaving->error) &&
           (leaving->status > 0 || (leaving->status && !log->ended));
}

static bool was_told_to_stop(const Log *log) {
    return (log->signalled && !log->fatal_signal) || (log->leaving.seen && is_interruption(log->leaving.error));
}

// What a rank's last calls show.
typedef struct {
    const RecordedCall *failed;     // The first whose communication failed.
    const RecordedCall *unfinished; // The first operation that may be holding the host.
    const RecordedCall *open_sync;
    bool left_groups;
} Tail;

static bool may_hold_host(const Log *log, const RecordedCall *call) {
    if (call->kind == CALL_NEW_GROUP) {
        return is_open(call);
    }
    const RecordedCall *whole = log_whole(log, call);
    if (call->kind != CALL_COMMUNICATE || whole->done != NONE || was_refused(call)) {
        return false;
    }
    if (!log_group(log, call)->on_host) {
        return !log->last_seen.parked;
    }
    bool last = call == &vec_last(&log->calls);
    return call->future || (call->native && !whole->uses) || (!call->async && last && is_open(call));
}

static Tail tail_of(const Log *log) {
    Tail tail = {0};
    vec_each (call, &log->calls) {
        const RecordedCall *subject = call->kind == CALL_WAIT ? &log->calls.items[call->target] : call;
        bool blocks = call->kind == CALL_WAIT && is_open(call);
        if (!tail.failed &&
            (is_communication_error(call->error) || (blocks && call->error && !is_interruption(call->error)))) {
            tail.failed = call;
        }
        if (!tail.unfinished && (blocks || may_hold_host(log, call))) {
            tail.unfinished = subject;
        }
        tail.open_sync = call->kind == CALL_SYNC && is_open(call) ? call : tail.open_sync;
        if (call->kind == CALL_DESTROY || call->kind == CALL_NEW_GROUP) {
            tail.left_groups = call->kind == CALL_DESTROY && call->target == NONE;
        }
    }
    return tail;
}

static RankEnding ending_at(EndingKind kind, const RecordedCall *call, Time now) {
    const char *what = call->kind == CALL_NEW_GROUP ? "new_group" : op_info(call->operation.kind)->name;
    return (RankEnding){kind, what, MAX(now - call->at, 0), call->operation.site};
}

static bool has_finished(const Log *log, const Tail *tail) {
    if (log->ended && !was_told_to_stop(log)) {
        return true;
    }
    // It may be stopped on its way out, where it is known to issue nothing more.
    bool leaves = (log->leaving.seen && !was_told_to_stop(log)) || (tail->left_groups && !log->leaving.error);
    return leaves && !tail->unfinished;
}

// From the rank's own files. `*when` is when it failed, by the wall clock.
static RankEnding own_ending(const Log *log, const Tail *tail, int64_t *when) {
    const PendingExit *leaving = &log->leaving;
    Time now = leaving->seen ? leaving->at : log->last_record;
    *when = log->started + (tail->failed ? tail->failed->returned : now);
    if (tail->failed) {
        const RecordedCall *call = tail->failed;
        const RecordedCall *blocked = call->kind == CALL_BACKWARD ? &vec_last(&log->calls) : call;
        return (RankEnding){ENDED_FAILED, call->error, MAX(call->returned - blocked->at, 0), call->operation.site};
    }
    if (has_raised(log)) {
        Time last_call = log->calls.count ? vec_last(&log->calls).at : now;
        bool failed = is_communication_error(leaving->error);
        return (RankEnding){failed ? ENDED_FAILED : ENDED_RAISED, leaving->error, failed ? MAX(now - last_call, 0) : 0,
                            leaving->site};
    }
    if (log->fatal_signal) {
        // NCCL's watchdog, and Gloo when it gets the wrong bytes, abort the process.
        return tail->unfinished && strcmp(log->fatal_signal, "Aborted") == 0
                   ? (RankEnding){ENDED_FAILED, "it was aborted", log->quiet_for, tail->unfinished->operation.site}
                   : (RankEnding){ENDED_CRASHED, log->fatal_signal, 0, log->last_seen.site};
    }
    if (has_finished(log, tail)) {
        return (RankEnding){.kind = ENDED_FINISHED, .site = leaving->seen ? leaving->site : NULL};
    }
    const Site *site = log->last_seen.site || !leaving->seen ? log->last_seen.site : leaving->site;
    if (!log->steady) {
        return (RankEnding){ENDED_INTERRUPTED, NULL, log->quiet_for, site};
    }
    if (tail->unfinished) {
        RankEnding waiting = ending_at(ENDED_WAITING, tail->unfinished, now);
        waiting.after = log->quiet_for;
        return waiting;
    }
    return (RankEnding){tail->open_sync ? ENDED_STALLED : ENDED_STUCK, NULL, log->quiet_for, site};
}

bool log_finished(const Log *log) {
    Tail tail = tail_of(log);
    int64_t when = 0;
    return own_ending(log, &tail, &when).kind == ENDED_FINISHED;
}

// Its stream never got to the operation, or every peer has got past it.
static bool has_stalled(const Job *job, const RecordedCall *call) {
    if (!call || call->kind != CALL_COMMUNICATE || call->stream == NONE || call->meeting == NONE) {
        return false;
    }
    const JointCall *meeting = &job->meetings.items[call->meeting];
    return (call->stream == DEFAULT_STREAM && call->gpu == NONE) ||
           (needs_everyone(call->operation.kind) && meeting->size > 1 && meeting->done == meeting->size - 1);
}

// What the ranks' own endings say of the job.
typedef struct {
    const RankEnding *first_failure;
    int64_t failed_at;
    int64_t last_record;
    Map stopped_hosts; // Where a rank was told to stop.
    bool someone_left; // By itself, which is enough to break its peers' connections.
} Overview;

static void note_failure(Overview *overview, const RankEnding *ending, int64_t when) {
    // A rank that times out closes its connections before it raises, so its peers can be quicker to fail.
    when -= is_timeout(ending->detail) ? SECOND : 0;
    if (!overview->first_failure || when < overview->failed_at) {
        overview->first_failure = ending;
        overview->failed_at = when;
    }
}

static Overview find_own_endings(Job *job) {
    Overview overview = {0};
    for (int rank = 0; rank < job->world; rank++) {
        const Log *log = job->logs[rank];
        RankEnding *ending = &job->endings[rank];
        if (!log) {
            ending->kind = ENDED_UNRECORDED;
            continue;
        }
        Tail tail = tail_of(log);
        int64_t when = 0;
        *ending = own_ending(log, &tail, &when);
        if (ending->kind == ENDED_WAITING && has_stalled(job, tail.unfinished)) {
            ending->kind = ENDED_STALLED;
        } else if (ending->kind == ENDED_RAISED && !ending->detail) {
            ending->detail = arena_format(&job->schedule->arena, DETAIL_EXIT "%d", log->leaving.status);
        } else if (ending->kind == ENDED_FAILED) {
            note_failure(&overview, ending, when);
        }
        overview.last_record = MAX(overview.last_record, log->started + log->last_record);
        if (was_told_to_stop(log)) {
            map_number(&overview.stopped_hosts, (uintptr_t)log->host);
        }
        overview.someone_left |= ending->kind <= ENDED_CRASHED || (ending->kind == ENDED_FAILED && log->fatal_signal);
    }
    return overview;
}

// kill -9 leaves no trace, and neither does a rank that is still running. Only the others can tell them apart: they
// lose their connections, or their launcher, which is one for each machine, stops them.
static bool was_killed(const Log *log, const Overview *overview) {
    bool lost = overview->first_failure && is_lost_peer(overview->first_failure->detail) &&
                log->started + log->last_record < overview->failed_at;
    return !log->ended && !log->signalled && !log->leaving.seen && !overview->someone_left &&
           (lost || map_get(&overview->stopped_hosts, (uintptr_t)log->host) != NONE);
}

// How long the others went on after its last record, if its watcher should have written one by then; or else 0.
static Time overdue_silence(const Log *log, const Overview *overview) {
    Time silence = MIN(overview->last_record - log->started - log->last_record, TIME_MAX);
    return !log->ended && !log->leaving.seen && silence > MIN(log->quiet_for + 10 * SECOND, LONGEST_SILENCE) ? silence
                                                                                                             : 0;
}

// Gives whether the rank was killed.
static bool weigh_disappearance(const Log *log, const Overview *overview, RankEnding *ending) {
    bool killed = log && was_killed(log, overview);
    if (ending->kind == ENDED_STUCK && killed) {
        ending->detail = "then killed";
    } else if (ending->kind == ENDED_INTERRUPTED && killed) {
        ending->kind = ENDED_KILLED;
    } else if (log && ending->kind == ENDED_INTERRUPTED && !log->signalled && overdue_silence(log, overview)) {
        *ending = (RankEnding){ENDED_KILLED, DETAIL_SILENT, overdue_silence(log, overview), ending->site};
    }
    return killed && (ending->kind == ENDED_STUCK || ending->kind == ENDED_KILLED);
}

void job_find_endings(Job *job) {
    Overview overview = find_own_endings(job);
    bool killed = false;
    for (int rank = 0; rank < job->world; rank++) {
        killed |= weigh_disappearance(job->logs[rank], &overview, &job->endings[rank]);
    }
    bool told_to_stop = overview.stopped_hosts.count > 0;
    map_free(&overview.stopped_hosts);
    const RankEnding *first = overview.first_failure;
    if (first && is_timeout(first->detail) && !is_lost_peer(first->detail)) {
        job->timed_out_after = first->after;
    } else if (first && is_lost_peer(first->detail) && told_to_stop && !overview.someone_left && !killed &&
               !job->missing.count) {
        // A launcher stops the ranks one after another, and the later ones see their peers go.
        for (int rank = 0; rank < job->world; rank++) {
            RankEnding *ending = &job->endings[rank];
            if (ending->kind == ENDED_FAILED) {
                *ending = (RankEnding){job->logs[rank]->steady ? ENDED_WAITING : ENDED_INTERRUPTED, NULL, ending->after,
                                       ending->site};
            }
        }
    }
}
