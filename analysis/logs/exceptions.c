// Jobs print many exceptions that end nothing. One is the cause only if its rank did not go on.
#include "analysis/logs/diagnosis.h"

void set_aside(const Clue **kept, const Clue *exception) {
    *kept = !*kept || (is_out_of_memory(exception) && !is_out_of_memory(*kept)) ? exception : *kept;
}

static uint64_t key_of_collective(const Clue *timeout) {
    uint64_t call = hash_mix((uintptr_t)timeout->op_name) + (uint64_t)timeout->elements_in;
    return hash_mix(call) + (uint64_t)timeout->sequence;
}

// What the ranks without a fault show.
typedef struct {
    Map collectives; // That they timed out in.
    bool one_is_absent;
    bool has_death; // Some fault was not survived.
} Peers;

static Peers survey_peers(const LogDiagnosis *logs) {
    Peers peers = {0};
    for (const RankFacts *account = logs->accounts; account < logs->accounts + logs->world; account++) {
        if (account->timeout && !account->fault) {
            map_put(&peers.collectives, key_of_collective(account->timeout), 0);
        }
        peers.one_is_absent |= !account->fault && !is_waiting(account);
        peers.has_death |= account->fault && !account->fault->survived;
    }
    return peers;
}

static bool was_outlived(const LogDiagnosis *logs, const Peers *peers, const RankFacts *account) {
    const Clue *fault = account->fault;
    bool waited = account->timeout || (account->wait && account->wait->kind != CLUE_GAVE_UP);
    if (!fault->certain) {
        return waited;
    }
    // Lines can lag, so they do not clear a rank that exits with an error, or that alone is missed afterwards.
    if (fault->survived) {
        bool exited = account->exit && account->exit->status > 0;
        bool has_rival = peers->has_death || (peers->one_is_absent && logs->first_timeout);
        return waited || is_pending(account->signal) || !logs->failed || (has_rival && !exited);
    }
    // A GPU that has failed leaves its rank in the collective too.
    return account->timeout && map_get(&peers->collectives, key_of_collective(account->timeout)) != NONE &&
           peers->one_is_absent && !strstr(fault->text, "CUDA error");
}

static bool ends_in_error_exit(const LogDiagnosis *logs) {
    for_each_clue(clue, logs) {
        if (clue->kind == CLUE_EXITED && clue->status > 0) {
            return logs->failed && !logs->first_timeout;
        }
    }
    return false;
}

// Nothing failed, and the job reports its end after the exception, or in another file.
static bool finished_despite(const LogDiagnosis *logs, const Clue *fault) {
    for_each_clue(clue, logs) {
        if (clue->kind == CLUE_FINISHED && (clue->path != fault->path || clue > fault)) {
            return !logs->failed;
        }
    }
    return false;
}

void review_exceptions(LogDiagnosis *logs) {
    Peers peers = survey_peers(logs);
    for (RankFacts *account = logs->accounts; account < logs->accounts + logs->world; account++) {
        if (account->fault && (was_outlived(logs, &peers, account) || finished_despite(logs, account->fault))) {
            if (account->fault->kind == CLUE_RAISED) {
                set_aside(&account->exception, account->fault);
            }
            account->fault = NULL;
        }
    }
    const Clue *stray = logs->stray_fault;
    if (stray && ((stray->survived && !ends_in_error_exit(logs)) || finished_despite(logs, stray))) {
        set_aside(&logs->stray_exception, logs->stray_fault);
        logs->stray_fault = NULL;
    }
    map_free(&peers.collectives);
}

// What a lone culprit survived, unless other ranks survived the same.
static const Clue *exception_of_culprit(const LogDiagnosis *logs) {
    const Finding *finding = logs->report->findings.items;
    const RankFacts *culprit =
        finding && finding->culprits.count == 1 ? &logs->accounts[finding->culprits.items[0]] : NULL;
    const Clue *own = culprit && !culprit->fault ? culprit->exception : NULL;
    const Clue *timeout = logs->first_timeout;
    if (!own || (timeout && timeout->path == own->path && timeout < own && !own->survived)) {
        return NULL;
    }
    for (const RankFacts *account = logs->accounts; account < logs->accounts + logs->world; account++) {
        if (account != culprit && account->exception && account->exception->text == own->text) {
            return NULL;
        }
    }
    return own;
}

static void tell_of_skipped_step(const LogDiagnosis *logs, const Clue *exception) {
    Finding *finding = logs->report->findings.items;
    finding->message = report_text(logs->report, "%s; earlier, rank %d raised %s%s", finding->message, exception->rank,
                                   exception->text, cite(exception).text);
    finding->advice = report_text(logs->report,
                                  "If it caught that exception and skipped a step, that is the cause: all ranks must "
                                  "skip together. Otherwise: %s",
                                  finding->advice);
}

static const Clue *exception_to_note(const LogDiagnosis *logs) {
    const Clue *noted = NULL;
    for_each_clue(clue, logs) {
        const RankFacts *account = clue->rank == NONE ? NULL : &logs->accounts[clue->rank];
        if (account ? account->exception == clue && !account->fault : logs->stray_exception == clue) {
            set_aside(&noted, clue);
        }
    }
    return noted;
}

static Phrase describe_raiser(const Clue *exception) {
    if (exception->rank != NONE) {
        return phrase("Rank %d", exception->rank);
    }
    return exception->local_rank == NONE
               ? phrase("A process")
               : phrase("Local rank %d in %.100s", exception->local_rank, base_name(exception->path));
}

void tell_of_exceptions(const LogDiagnosis *logs) {
    Report *report = logs->report;
    const Clue *stray = logs->stray_fault;
    const Clue *own = exception_of_culprit(logs);
    const Clue *noted = own ? NULL : exception_to_note(logs);
    if (own) {
        tell_of_skipped_step(logs, own);
    }
    if (stray) {
        report_note(report, "Before that, some process %s%s%s%s. Its line shows no rank, but it may be the cause.",
                    describe_fault(report, stray), stray->site ? " at " : "",
                    stray->site ? describe_site(stray->site).text : "", cite(stray).text);
    }
    if (noted) {
        report_note(report, "%s raised %s%s%s", describe_raiser(noted).text, noted->text, cite(noted).text,
                    blames_peer_gpu(noted) ? ". That as a rule only follows from another GPU's fault."
                    : noted->survived
                        ? ". That looks handled, so it matters only if the rank skipped a collective for it."
                        : ". That is not taken for the cause, since it came late or may have been handled.");
    }
}
