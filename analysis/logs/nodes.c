// Whole nodes that fall away: by Slurm's word, or by a log that just stops.
#include "analysis/logs/diagnosis.h"

// Those on which no rank waits.
static Ranks ranks_of_quiet_nodes(const LogDiagnosis *logs) {
    int per_node = logs->schedule->settings.cluster.gpus_per_node;
    Ranks quiet = {0};
    for (int first = 0; first + per_node <= logs->world; first += per_node) {
        bool waits = false;
        for (int rank = first; rank < first + per_node; rank++) {
            waits |= is_waiting(&logs->accounts[rank]);
        }
        for (int rank = first; rank < first + per_node && !waits; rank++) {
            vec_push(&quiet, rank);
        }
    }
    return quiet;
}

static bool is_one_node(const LogDiagnosis *logs, const Ranks *ranks) {
    return ranks->count == (size_t)logs->schedule->settings.cluster.gpus_per_node;
}

void hear_stopped_log(LogDiagnosis *logs) {
    Ranks quiet = ranks_of_quiet_nodes(logs);
    vec_each (rank, &quiet) {
        logs->accounts[*rank].heard |= logs->log_facts->stopped_log && is_one_node(logs, &quiet);
    }
    vec_free(&quiet);
}

// The line that names the node, if one does. A failure counts for nothing once the job has gone on.
static const Clue *last_node_failure(const LogDiagnosis *logs) {
    const Clue *failure = NULL;
    for_each_clue(clue, logs) {
        bool goes_on = clue->kind == CLUE_START || clue->kind == CLUE_RESTART ||
                       (clue->kind == CLUE_PROGRESS && clue->count >= STEPS_OF_A_LIVE_JOB);
        if (failure && goes_on && clue->path == failure->path) {
            failure = NULL;
        } else if (is_node_failure(clue) && (!failure || !failure->host)) {
            failure = clue;
        }
    }
    return failure;
}

// Ranks that timed out were alive, so the node may also have failed after the job had hung.
static bool explains_timeouts(const LogDiagnosis *logs, const Ranks *on_node, size_t quiet) {
    size_t silent = 0;
    for (int rank = 0; rank < logs->world; rank++) {
        silent += !is_waiting(&logs->accounts[rank]);
        if (logs->accounts[rank].timeout && ranks_contain(on_node, rank)) {
            return false;
        }
    }
    return silent ? quiet || silent > 2 : !logs->world_is_known;
}

void find_failed_node(LogDiagnosis *logs) {
    const Clue *failure = last_node_failure(logs);
    if (!failure) {
        return;
    }
    const char *what = report_text(logs->report, "Slurm reports that %s failed%s",
                                   failure->host ? failure->host : "a node", cite(failure).text);
    Ranks quiet = ranks_of_quiet_nodes(logs);
    Ranks lost = {0};
    for (int rank = 0; failure->host && rank < logs->log_facts->world; rank++) {
        if (logs->log_facts->hosts[rank] == failure->host) {
            vec_push(&lost, rank);
        }
    }
    logs->cancellation = NULL;
    if (logs->first_timeout && !explains_timeouts(logs, &lost, quiet.count)) {
        report_note(logs->report, "%s.", what);
        vec_free(&lost);
    } else {
        bool by_silence = !lost.count && logs->first_timeout && !logs->gap && is_one_node(logs, &quiet);
        ranks_add_all(&lost, by_silence ? &quiet : &(Ranks){0});
        Finding *finding = add_finding(logs, FINDING_MISSING_RANK, lost, logs->world > 1 ? NULL : &(Ranks){0}, NULL);
        finding->message =
            by_silence ? report_text(logs->report, "%s, and %s fell silent", what, ranks_phrase(&quiet).text) : what;
        finding->advice =
            "Ask 'scontrol show node' for the reason, and run again without that node (sbatch --exclude).";
        logs->failed = true;
    }
    vec_free(&quiet);
}
