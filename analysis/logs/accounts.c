// Sorts the clues by rank.
#include <signal.h>

#include "analysis/logs/diagnosis.h"

bool is_pending(const Clue *signal) {
    return signal && (signal->certain || (signal->completed != NONE && signal->enqueued > signal->completed));
}

static bool has_aborted(const RankFacts *account) {
    return account->exit && account->exit->status == -SIGABRT && !account->signal && !account->watchdog;
}

bool is_waiting(const RankFacts *account) {
    // The watchdog aborts the process, so the timeout's line is only not here.
    return !account->fault &&
           (account->timeout || account->wait || is_pending(account->signal) || has_aborted(account));
}

static bool is_death(const Clue *exit) {
    static const int signals[] = {SIGKILL, SIGSEGV, SIGBUS, SIGILL, SIGFPE};
    for (size_t i = 0; i < COUNT_OF(signals); i++) {
        if (exit->status == -signals[i]) {
            return true;
        }
    }
    return false;
}

// What has happened so far in one file.
typedef struct {
    const char *path;
    bool timed_out;
    bool stopped;   // The launcher has begun to kill its workers.
    bool cancelled; // Slurm has, and the job has not started again.
} FileState;

static int weight_of_fault(const Clue *fault) {
    return !fault ? 0 : fault->survived ? 1 : fault->kind == CLUE_EXITED ? 2 : fault->certain ? 4 : 3;
}

// Keeps the first of the weightiest, but of those that were survived, the last.
static void note_fault(const Clue **fault, const Clue **exception, const Clue *clue) {
    const Clue *known = *fault;
    bool survived = known && known->survived;
    *fault = survived || weight_of_fault(clue) > weight_of_fault(known) ? clue : known;
    if (survived) {
        set_aside(exception, known);
    }
}

static void note_exception(LogDiagnosis *logs, const Clue *clue, FileState moment, RankFacts *account) {
    bool waited = account && (account->timeout || (account->wait && !account->wait->retold));
    bool early = (!moment.timed_out && (!moment.stopped || clue->retold)) || (account && is_out_of_memory(clue));
    const Clue **fault = account ? &account->fault : &logs->stray_fault;
    const Clue **exception = account ? &account->exception : &logs->stray_exception;
    if (early && !waited && (!clue->survived || (clue->certain && (!*fault || (*fault)->survived)))) {
        note_fault(fault, exception, clue);
    } else if (account || clue->survived) {
        set_aside(exception, clue);
    }
}

static void keep_first(const Clue **kept, const Clue *clue) {
    *kept = *kept ? *kept : clue;
}

// A rank's own word counts for more than a peer's, and either for more than a line that it logged on the way.
static void note_call(const Clue *clue, RankFacts *account) {
    const Clue *known = account->call;
    if (!known || known->kind == CLUE_ENTERED || (clue->kind == CLUE_FINGERPRINT && known->kind != CLUE_FINGERPRINT)) {
        account->call = clue;
    }
}

static void note_wait(const Clue *clue, RankFacts *account) {
    const Clue *known = account->wait;
    bool says_more = clue->op_name || (clue->kind != CLUE_GAVE_UP && clue->kind != CLUE_HEARSAY);
    if (!known || (known->kind == CLUE_GAVE_UP && says_more && (!known->op_name || clue->kind != CLUE_GAVE_UP))) {
        account->wait = clue;
    }
}

static void note_clue(const Clue *clue, FileState moment, RankFacts *account) {
    switch (clue->kind) {
    case CLUE_TIMEOUT:
        keep_first(&account->timeout, clue);
        break;
    case CLUE_FINGERPRINT:
    case CLUE_HEARSAY:
        note_call(clue, account);
        note_wait(clue, account);
        break;
    case CLUE_SET_UP:
    case CLUE_LOST_PEER:
    case CLUE_OVERSIZED:
    case CLUE_GAVE_UP:
        note_wait(clue, account);
        break;
    case CLUE_STARTED:
    case CLUE_ENTERED:
        note_call(clue, account);
        break;
    case CLUE_SIGNALLED:
        account->signal = account->signal && account->signal->enqueued != NONE ? account->signal : clue;
        break;
    case CLUE_WATCHDOG_STUCK:
        keep_first(&account->watchdog, clue);
        break;
    case CLUE_STACK:
        keep_first(&account->stack, clue);
        break;
    case CLUE_EXITED:
        keep_first(&account->exit, clue);
        if (is_death(clue) && !moment.timed_out && (!moment.stopped || (clue->first && clue->retold))) {
            note_fault(&account->fault, &account->exception, clue);
        }
        break;
    default:
        break;
    }
    account->site = account->site ? account->site : clue->site;
}

// Whether the clue only shows a sound job being killed.
static bool follows_cancellation(LogDiagnosis *logs, const Clue *clue, FileState *moment) {
    if (clue->kind == CLUE_CANCELLED && !logs->failed) {
        keep_first(&logs->cancellation, clue);
        moment->cancelled = true;
    }
    moment->cancelled &= clue->kind != CLUE_START && (clue->kind != CLUE_PROGRESS || clue->count < STEPS_OF_A_LIVE_JOB);
    return moment->cancelled && !logs->failed && (clue->kind == CLUE_EXITED || clue->kind == CLUE_LOST_PEER);
}

static void take_accounts(LogDiagnosis *logs) {
    FileState moment = {0};
    for_each_clue(clue, logs) {
        RankFacts *account = clue->rank == NONE ? NULL : &logs->accounts[clue->rank];
        moment = clue->path == moment.path ? moment : (FileState){.path = clue->path};
        if (follows_cancellation(logs, clue, &moment)) {
            continue;
        }
        if (clue->kind == CLUE_RAISED) {
            note_exception(logs, clue, moment, account);
        } else if (account) {
            note_clue(clue, moment, account);
        } else if (clue->kind == CLUE_EXITED && is_death(clue) && !moment.timed_out && !moment.stopped) {
            note_fault(&logs->stray_fault, &logs->stray_exception, clue);
        } else if (clue->kind == CLUE_TIMEOUT && !logs->gap) {
            logs->gap = "some timeouts do not show their rank";
        }
        // A gap that the log itself shows is worth more than one that is inferred.
        logs->gap = clue->kind == CLUE_GAP && (clue->certain || !logs->gap) ? clue->text : logs->gap;
        logs->first_timeout = clue->kind == CLUE_TIMEOUT && !logs->first_timeout ? clue : logs->first_timeout;
        logs->failed |= is_trouble(clue) && (clue->kind != CLUE_RAISED || (clue->certain && !clue->survived));
        logs->world_is_known |= clue->kind == CLUE_WORLD && clue->count == logs->world && clue->count > 1;
        logs->world_is_known |= clue->kind == CLUE_EXITED && clue->sequence + 1 == logs->world;
        moment.timed_out |= clue->kind == CLUE_TIMEOUT || clue->kind == CLUE_SET_UP || clue->kind == CLUE_FINGERPRINT ||
                            clue->kind == CLUE_ABSENT || clue->kind == CLUE_SIGNALLED;
        moment.stopped |= clue->kind == CLUE_EXITED && !clue->retold && clue->first;
    }
}

static bool lacks_last_words(const LogDiagnosis *logs) {
    for (const RankFacts *account = logs->accounts; account < logs->accounts + logs->world; account++) {
        if (has_aborted(account) && account->exit->first && !account->timeout && !account->wait && !account->fault) {
            return logs->first_timeout != NULL;
        }
    }
    return false;
}

void logs_init(LogDiagnosis *logs, const Schedule *schedule, Report *report) {
    const LogFacts *log_facts = schedule->log_facts;
    *logs = (LogDiagnosis){.schedule = schedule,
                           .log_facts = log_facts,
                           .report = report,
                           .world = schedule->world,
                           .accounts = memory_zeroed(schedule->world, sizeof(RankFacts)),
                           .gap = log_facts->files_left_out ? "some files could not be told from another run's" : NULL,
                           .ranks_collide = log_facts->ranks_are_unknown,
                           .world_is_known = schedule->world_is_stated};
    for (int rank = 0; rank < log_facts->world; rank++) {
        logs->accounts[rank].heard = log_facts->heard_in[rank] != NULL;
    }
    logs->world_is_known |= log_facts->seat_count && log_facts->seats[0].size == logs->world;
    take_accounts(logs);
    review_exceptions(logs);
    if (!logs->gap && lacks_last_words(logs)) {
        logs->gap = "the lines of the first rank to abort are not in it either";
    }
    hear_stopped_log(logs);
    gather_parties(logs);
}

void logs_free(LogDiagnosis *logs) {
    vec_each (party, &logs->parties) {
        vec_free(&party->stances);
    }
    vec_free(&logs->parties);
    free(logs->accounts);
}
