#include "analysis/logs/logs.h"

#include "analysis/logs/diagnosis.h"

#define RECORDER_SETTINGS                                                                                              \
    "TORCH_NCCL_TRACE_BUFFER_SIZE=2000 TORCH_NCCL_DUMP_ON_TIMEOUT=1 TORCH_NCCL_DEBUG_INFO_TEMP_FILE=DUMPS/trace_"

static const char *settings_for_next_time(const LogDiagnosis *logs) {
    const Clue *timeout = logs->first_timeout;
    bool gloo = false;
    for_each_clue(clue, logs) {
        gloo |= (clue->kind == CLUE_OVERSIZED && !clue->text) || (clue->kind == CLUE_TIMEOUT && clue->text) ||
                (clue->kind == CLUE_LOST_PEER && clue->text && strstr(clue->text, " by peer"));
    }
    if (gloo && (!timeout || timeout->text)) {
        return "Next time, run with TORCH_DISTRIBUTED_DEBUG=DETAIL to have the rank named that is absent or differs, "
               "or "
               "under 'lockstep record' for every rank's calls and lines.";
    }
    if (timeout && !timeout->group && timeout->clock == NONE) {
        return "Next time, run with TORCH_DISTRIBUTED_DEBUG=DETAIL to have the rank named that is absent or differs. "
               "From "
               "PyTorch 2.3, " RECORDER_SETTINGS " costs less, and 'lockstep check DUMPS' then gives the lines.";
    }
    return "Next time, run with " RECORDER_SETTINGS
           " and 'lockstep check DUMPS' will give every rank's operations and lines.";
}

static const char *what_to_collect(const LogDiagnosis *logs) {
    const LogFacts *log_facts = logs->log_facts;
    const char *first =
        "If the job is stuck now, run 'py-spy dump --pid PID > rankN.txt' for each rank and check those files.";
    if (log_facts->torn) {
        first = "Set NCCL_DEBUG=INFO NCCL_DEBUG_SUBSYS=INIT,COLL NCCL_DEBUG_FILE=nccl.%h.%p.log to give each process "
                "its own file.";
    } else if (logs->report->findings.count) {
        first = "Collect the same again a minute later. If nothing has moved, the job is stuck where this shows.";
    }
    return report_text(logs->report, "%s %s", first, settings_for_next_time(logs));
}

static void note_nccl_warning(const LogDiagnosis *logs) {
    for_each_clue(clue, logs) {
        if (clue->kind == CLUE_WARNING) {
            report_note(logs->report, "NCCL warned%s%s: %s%s.", clue->host ? " on " : "", clue->host ? clue->host : "",
                        clue->text, cite(clue).text);
            break;
        }
    }
}

// One that comes before any trouble in its file. A rank's death or exception breaks its peers' connections too.
static const Clue *early_link_error(const LogDiagnosis *logs) {
    const char *troubled = NULL;
    const Clue *error = NULL;
    for_each_clue(clue, logs) {
        if (clue->rank != NONE && logs->accounts[clue->rank].fault) {
            return NULL;
        }
        troubled = is_trouble(clue) && !clue->survived ? clue->path : troubled;
        if (!error && clue->kind == CLUE_WARNING && clue->path != troubled && strstr(clue->text, "Got completion")) {
            error = clue;
        }
    }
    return error;
}

static void lead_with_link_error(const LogDiagnosis *logs, Finding *finding) {
    const Clue *error = early_link_error(logs);
    if (error) {
        finding->advice =
            report_text(logs->report,
                        "Look at the network first: InfiniBand reported a completion error%s%s before "
                        "the failure%s. Check the link to the peer that it names (ibstat, the switch's "
                        "counters), and that the peer was alive. Otherwise: %s",
                        error->host ? " on " : "", error->host ? error->host : "", cite(error).text, finding->advice);
    }
}

static void note_launcher(const LogDiagnosis *logs) {
    Ranks culprits = report_culprits(logs->report);
    for_each_clue(clue, logs) {
        if (clue->kind == CLUE_EXITED && clue->first && clue->rank != NONE && !ranks_contain(&culprits, clue->rank) &&
            is_waiting(&logs->accounts[clue->rank]) && (logs->first_timeout || culprits.count)) {
            report_note(logs->report, "The launcher names rank %d, which was only the first to end.", clue->rank);
            break;
        }
    }
    vec_free(&culprits);
}

static void note_limits(const LogDiagnosis *logs) {
    const LogFacts *log_facts = logs->log_facts;
    Report *report = logs->report;
    if (logs->gap && logs->failed) {
        report_note(report, "That a rank is missing from the log says nothing here, since %s.", logs->gap);
    }
    if (log_facts->stopped_log) {
        report_note(report, "%s stops with no timeout or error, unlike the logs beside it.",
                    base_name(log_facts->stopped_log));
    }
    if (logs->ranks_collide) {
        report_note(report,
                    "These lines give only ranks within groups, and the job has several groups, so no rank can be "
                    "named. torchrun --tee 3 or srun --label marks each line with its process.");
    } else if (log_facts->ranks_are_local && report->findings.count) {
        report_note(report, "These lines give only ranks within a group, which is taken to be the whole job.");
    }
    if (log_facts->runs > 1 || log_facts->ran_again) {
        report_note(report, "The logs hold several runs, and this is about the last that went wrong.%s",
                    log_facts->ran_again ? " The job was then started again, and that run shows no failure." : "");
    }
    if (log_facts->last_words) {
        report_note(report, "The later run's log ends with '%s'.", log_facts->last_words);
    }
    if (log_facts->earlier_fault) {
        report_note(report, "In an earlier run, rank %d raised %s%s.", log_facts->earlier_fault->rank,
                    log_facts->earlier_fault->text, cite(log_facts->earlier_fault).text);
    }
}

static void tell_of_cancellation(const LogDiagnosis *logs) {
    Report *report = logs->report;
    const Clue *clue = logs->cancellation;
    const char *what = report_text(report, "Slurm cancelled the job%s%s%s", clue->text ? " due to " : "",
                                   clue->text ? clue->text : "", cite(clue).text);
    if (report->findings.count) {
        report_note(report, "%s.", what);
        return;
    }
    report->verdict = VERDICT_UNKNOWN;
    report->summary = report_text(report, "%s; the log does not show whether it was stuck or still at work", what);
    report->collect = report_text(report,
                                  "Compare the time of the last step with that of the cancellation. If the job had "
                                  "stood still, give init_process_group a timeout that ends before the job does. %s",
                                  settings_for_next_time(logs));
}

void check_logs(const Schedule *schedule, Report *report) {
    static void (*const searches[])(LogDiagnosis *) = {
        find_faults,          find_mismatched_calls,     find_nccl_mismatches,
        find_accused_ranks,   find_idle_ranks,           find_late_ranks,
        find_failed_node,     find_silent_ranks,         find_ranks_out_of_step,
        find_straying_member, find_nccl_laggards,        find_unmade_communicators,
        find_odd_stacks,      find_rank_without_timeout, describe_failure};
    LogDiagnosis logs;
    logs_init(&logs, schedule, report);
    report->verdict = VERDICT_UNKNOWN;
    for (size_t i = 0; i < COUNT_OF(searches) && !report->findings.count; i++) {
        searches[i](&logs);
    }
    report_settle(report, 0, schedule->world);
    Finding *finding = report->findings.items;
    if (finding) {
        report->verdict = logs.failed ? VERDICT_FAIL : VERDICT_UNKNOWN;
    }
    if (logs.cancellation) {
        tell_of_cancellation(&logs);
    }
    report->incomplete = report->verdict == VERDICT_UNKNOWN;
    if (report->verdict == VERDICT_UNKNOWN) {
        const char *summary = finding ? "this does not show that the job is stuck or has failed"
                                      : "the log shows no timeout, no fatal exception and no mismatch";
        report->summary = report->summary ? report->summary : summary;
        report->collect = report->collect ? report->collect : what_to_collect(&logs);
    } else if (finding && schedule->origin == FROM_LOGS) {
        lead_with_link_error(&logs, finding);
        finding->advice = report_text(report, "%s %s", finding->advice, settings_for_next_time(&logs));
    }
    tell_of_exceptions(&logs);
    note_nccl_warning(&logs);
    note_launcher(&logs);
    note_limits(&logs);
    logs_free(&logs);
}
