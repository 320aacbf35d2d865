// Ranks that raised or died before anything timed out. Whatever the others say afterwards follows from that.
#include <signal.h>

#include "analysis/logs/diagnosis.h"

static const char *advice_for_fault(const Clue *fault) {
    static const char *const hardware[] = {
        "ECC", "Xid", "NVLink", "unspecified launch failure", "fallen off the bus", "peer GPU"};
    if (fault->kind == CLUE_EXITED) {
        return fault->status == -SIGKILL
                   ? "Something outside killed it, as a rule for want of host memory. Look for oom-kill in dmesg on "
                     "its "
                     "machine, and at the job's memory limit; fewer data loader workers often do."
                   : "It crashed in native code. PYTHONFAULTHANDLER=1 shows the Python line; after SIGBUS, see whether "
                     "/dev/shm is full.";
    }
    if (is_out_of_memory(fault)) {
        return "Lower that rank's peak memory: a smaller batch, a cap on the longest sample, or activation "
               "checkpointing. A longer timeout would not help.";
    }
    for (size_t i = 0; i < COUNT_OF(hardware); i++) {
        if (strstr(fault->text, hardware[i])) {
            return "This points at the GPU: look for Xid errors in dmesg, and at nvidia-smi -q, on that rank's "
                   "machine.";
        }
    }
    if (strstr(fault->text, "CUDA error")) {
        return "CUDA reports errors late, so the line may be innocent. CUDA_LAUNCH_BLOCKING=1 shows the kernel at "
               "fault; "
               "if the code is sound, look for Xid errors in dmesg.";
    }
    if (strstr(fault->text, "failed to listen")) {
        return "As a rule the port is in use, by another job or by what is left of an earlier one. End that process, "
               "or choose another MASTER_PORT.";
    }
    if (strstr(fault->text, "Expected to have finished reduction")) {
        return "Some parameter got no gradient in the step before. Pass find_unused_parameters=True to DDP, or use "
               "every parameter on every rank.";
    }
    return "Fix that exception. What the other ranks report only follows from it, and a longer timeout would not help.";
}

const char *describe_fault(Report *report, const Clue *fault) {
    if (fault->kind == CLUE_RAISED) {
        return report_text(report, "raised %s", fault->text);
    }
    return is_out_of_memory(fault) ? "ran out of host memory and died"
                                   : report_text(report, "died of %s", describe_status(fault->status).text);
}

// Without a prefix, an exception is that of the one worker that the launcher saw fail by itself before any timeout.
static int owner_of_stray(const LogDiagnosis *logs) {
    const Clue *stray = logs->stray_fault;
    int owner = NONE;
    for_each_clue(clue, logs) {
        bool is_echo = clue->rank == NONE && is_ending(clue) && clue->kind != CLUE_RAISED;
        if (clue->path != stray->path || clue < stray) {
            continue;
        }
        if (owner == NONE && (is_echo || clue->kind == CLUE_TIMEOUT || clue->kind == CLUE_SET_UP)) {
            return NONE;
        }
        if (clue->kind == CLUE_EXITED && clue->status != -SIGTERM && clue->rank != NONE) {
            if (owner != NONE && owner != clue->rank && clue->retold && clue->status > 0 &&
                !is_waiting(&logs->accounts[clue->rank])) {
                return NONE;
            }
            owner = owner == NONE ? clue->rank : owner;
        }
    }
    const RankFacts *account = owner == NONE ? NULL : &logs->accounts[owner];
    return account && !account->timeout && !account->wait ? owner : NONE;
}

// A launcher's local rank is on the one node that has ranks which do not wait, if all other nodes' ranks do.
static int owner_of_death(const LogDiagnosis *logs) {
    int per_node = logs->schedule->settings.cluster.gpus_per_node;
    int local = logs->stray_fault->member;
    int node = NONE;
    if (local == NONE || local >= per_node || logs->world <= per_node || logs->gap || logs->ranks_collide) {
        return NONE;
    }
    for (int rank = 0; rank < logs->world; rank++) {
        if (!is_waiting(&logs->accounts[rank])) {
            if (node != NONE && node != rank / per_node) {
                return NONE;
            }
            node = rank / per_node;
        }
    }
    int owner = node * per_node + local;
    return node != NONE && owner < logs->world && !is_waiting(&logs->accounts[owner]) ? owner : NONE;
}

// A worker that exits with an error while nothing has timed out, and is waited for long after.
static void find_quiet_exits(LogDiagnosis *logs) {
    for_each_clue(clue, logs) {
        RankFacts *account = clue->kind == CLUE_EXITED && clue->rank != NONE ? &logs->accounts[clue->rank] : NULL;
        const Clue *timeout = logs->first_timeout;
        bool is_victim =
            account && (is_waiting(account) || (account->exception && blames_peer_gpu(account->exception)));
        if (account && clue->first && clue->status > 0 && !account->fault && !is_victim && timeout &&
            (timeout->path == clue->path ? clue < timeout : clue->clock != NONE && clue->clock + 60 < timeout->clock)) {
            account->fault = clue;
        }
    }
}

static const Clue *list_faults(const LogDiagnosis *logs, Ranks *faulty, size_t *waiting) {
    const Clue *first = NULL;
    for (int rank = 0; rank < logs->world; rank++) {
        const Clue *fault = logs->accounts[rank].fault;
        *waiting += is_waiting(&logs->accounts[rank]);
        if (fault) {
            vec_push(faulty, rank);
            first = !first || (fault->kind == first->kind ? fault < first : fault->kind == CLUE_RAISED) ? fault : first;
        }
    }
    return first;
}

// An exception that may have been handled is no cause where its rank's absence from the log says nothing.
static void doubt_handled_exceptions(LogDiagnosis *logs) {
    int waiting = 0;
    bool has_certain = false;
    for (const RankFacts *account = logs->accounts; account < logs->accounts + logs->world; account++) {
        waiting += is_waiting(account);
        has_certain |= account->fault && (account->fault->certain || account->fault->kind == CLUE_EXITED);
    }
    for (RankFacts *account = logs->accounts; account < logs->accounts + logs->world; account++) {
        const Clue *fault = account->fault;
        bool exited = account->exit && account->exit->status > 0;
        if (fault && fault->kind == CLUE_RAISED && !fault->certain && !exited && !is_out_of_memory(fault) &&
            (has_certain || (logs->failed && 2 * waiting < logs->world))) {
            account->exception = fault;
            account->fault = NULL;
        }
    }
}

// An error inside a collective, in words that we do not know, most likely follows from one outside any.
static bool is_in_collective(const Clue *fault) {
    return fault->op_name && !is_out_of_memory(fault);
}

// Sets aside the faults of one sort, if there is any of another.
static void doubt_echoes(LogDiagnosis *logs, bool (*is_echo)(const Clue *)) {
    bool has_other = false;
    for (const RankFacts *account = logs->accounts; account < logs->accounts + logs->world; account++) {
        has_other |= account->fault && !is_echo(account->fault);
    }
    for (RankFacts *account = logs->accounts; has_other && account < logs->accounts + logs->world; account++) {
        if (account->fault && is_echo(account->fault)) {
            account->exception = account->fault;
            account->fault = NULL;
        }
    }
}

static bool are_alike(const Clue *a, const Clue *b) {
    return a->kind == b->kind && a->status == b->status &&
           (a->kind == CLUE_EXITED || (is_out_of_memory(a) && is_out_of_memory(b)) ||
            alike_but_for_numbers(a->text, b->text));
}

// Each different fault with its ranks, from `fault` on. Uses up `faulty`.
static const char *describe_faults(LogDiagnosis *logs, Ranks *faulty, const Clue *fault) {
    enum { MOST_SHOWN = 4 };
    const char *text = "";
    for (int shown = 0; faulty->count && shown < MOST_SHOWN; shown++) {
        Ranks alike = {0};
        size_t left = 0;
        fault = shown ? logs->accounts[faulty->items[0]].fault : fault;
        vec_each (rank, faulty) {
            if (are_alike(logs->accounts[*rank].fault, fault)) {
                vec_push(&alike, *rank);
            } else {
                faulty->items[left++] = *rank;
            }
        }
        faulty->count = left;
        text = report_text(logs->report, "%s%s%s%s %s%s", text, shown ? "; " : "",
                           fault->kind == CLUE_EXITED && fault->rank_is_assumed ? "local " : "",
                           ranks_phrase(&alike).text, describe_fault(logs->report, fault), cite(fault).text);
        vec_free(&alike);
    }
    return faulty->count ? report_text(logs->report, "%s; %s failed in other ways", text, ranks_phrase(faulty).text)
                         : text;
}

// "DDP expects same model across all ranks, but Rank 0 has 291 params, while ...". The peer's count may be false.
static int64_t own_parameter_count(const Clue *fault) {
    const char *message = fault->text ? strstr(fault->text, "DDP expects same model") : NULL;
    const char *count = message ? strstr(message, " has ") : NULL;
    return count ? strtoll(count + strlen(" has "), NULL, 10) : NONE;
}

// Every rank raises it, so the culprit is the one whose count differs from most.
static bool explain_different_models(LogDiagnosis *logs, const Ranks *faulty) {
    Ballots ballots = {0};
    vec_each (rank, faulty) {
        const Clue *fault = logs->accounts[*rank].fault;
        if (own_parameter_count(fault) >= 0) {
            vec_push(&ballots, (Ballot){*rank, (uint64_t)own_parameter_count(fault), fault});
        }
    }
    Poll poll = poll_of(&ballots);
    bool differ = poll.odd && ballots.count == faulty->count;
    if (differ) {
        Ranks culprits = poll_culprits(&poll, poll_decides(&poll, logs->world));
        Finding *finding = add_finding(logs, FINDING_SIZE_MISMATCH, culprits, NULL, NULL);
        finding->message =
            report_text(logs->report, "DDP's model has %lld parameters on %s%s, and %lld on %s",
                        (long long)poll.odd->choice, ranks_phrase(&poll.like_odd).text, cite(poll.odd->subject).text,
                        (long long)poll.usual->choice, ranks_phrase(&poll.like_usual).text);
        finding->advice = "Build the same model on every rank. Look for a layer that is added or frozen by rank, and "
                          "for code or settings that differ between machines.";
    }
    poll_free(&poll);
    vec_free(&ballots);
    return differ;
}

void find_faults(LogDiagnosis *logs) {
    const Clue *stray = logs->stray_fault;
    int owner = !stray ? NONE : stray->kind == CLUE_RAISED ? owner_of_stray(logs) : owner_of_death(logs);
    if (owner != NONE && !logs->accounts[owner].fault) {
        logs->accounts[owner].fault = logs->stray_fault;
        logs->stray_fault = NULL;
    }
    doubt_handled_exceptions(logs);
    doubt_echoes(logs, blames_peer_gpu);
    doubt_echoes(logs, is_in_collective);
    find_quiet_exits(logs);
    Ranks faulty = {0};
    size_t waiting = 0;
    const Clue *first = list_faults(logs, &faulty, &waiting);
    if (!first) {
        return;
    }
    logs->stray_fault = NULL;
    if (explain_different_models(logs, &faulty)) {
        vec_free(&faulty);
        return;
    }
    // What most ranks do alike is a fault of the program, and of no rank.
    bool named = (waiting || faulty.count == 1 || 2 * faulty.count <= (size_t)logs->world) && !blames_peer_gpu(first);
    Ranks culprits = {0};
    ranks_add_all(&culprits, named ? &faulty : &(Ranks){0});
    Finding *finding = add_finding(logs, FINDING_MISSING_RANK, culprits, NULL, NULL);
    finding->message = describe_faults(logs, &faulty, first);
    finding->advice =
        first->status > 0 ? "Its own output is not here. Read the end of that rank's log." : advice_for_fault(first);
    vec_free(&faulty);
}

void describe_stray_fault(LogDiagnosis *logs) {
    const Clue *stray = logs->stray_fault;
    // Where the lines show no rank at all, a row for rank 0 would only mislead.
    bool has_ranks = logs->world > 1 || logs->accounts->heard;
    bool labelled = stray->kind == CLUE_RAISED && stray->label != NONE;
    int local_rank = stray->kind == CLUE_EXITED ? stray->member : stray->local_rank;
    Finding *finding = add_finding(logs, FINDING_MISSING_RANK, (Ranks){0}, has_ranks ? NULL : &(Ranks){0}, NULL);
    finding->message = report_text(logs->report, "a process%s%s%s %s%s; the log does not show which rank it is",
                                   stray->host ? " on " : "", stray->host ? stray->host : "",
                                   labelled             ? phrase(" with label %d", stray->label).text
                                   : local_rank != NONE ? phrase(" with local rank %d", local_rank).text
                                                        : "",
                                   describe_fault(logs->report, stray), cite(stray).text);
    finding->advice =
        report_text(logs->report, "%s%s %s",
                    stray->site ? report_text(logs->report, "It was at %s. ", describe_site(stray->site).text) : "",
                    advice_for_fault(stray),
                    labelled             ? "The label is its rank if the launcher starts one task for each rank."
                    : local_rank != NONE ? "Add its node's first rank to get the global one."
                                         : "torchrun --tee 3 or srun --label marks each line with its rank.");
}
