// What PyTorch raises, and races in DDP's buckets.
#include "analysis/framework/explain.h"

#include "analysis/diagnosis.h"
#include "analysis/trial.h"
#include "models/cursor.h"

// How one rank's run went wrong.
typedef struct {
    const Trouble *trouble; // Or NULL.
    const Site *raised_at;  // Or NULL.
} Fate;

// After a standstill, the cursors have been read to their ends.
static Fate fate_of(const Execution *execution, int rank) {
    const Schedule *schedule = execution->schedule;
    const Framework *framework = schedule->framework;
    size_t threads = schedule->threads.count / schedule->world;
    Fate fate = {0};
    for (size_t thread = rank * threads; thread < (rank + 1) * threads && !fate.trouble; thread++) {
        const Cursor *cursor = &execution->cursors[thread];
        int64_t trouble = cursor->stored[framework->trouble_store];
        const Site *site = cursor->place.at < cursor->program.count
                               ? cursor->program.statements[cursor->place.at].operation.site
                               : NULL;
        const Provenance *provenance = framework_provenance(schedule, site);
        fate = (Fate){trouble ? &framework->troubles.items[trouble - 1] : NULL,
                      provenance && provenance->purpose == FOR_RAISING ? site : NULL};
    }
    return fate;
}

static const struct {
    const char *deed; // These two take the layer's name after them.
    const char *reason;
    const char *error;
    const char *advice;
} TROUBLES[] = {
    [TROUBLE_NO_GRAPH] = {"backward with no graph", "a backward follows no forward that recorded a graph",
                          "does not require grad",
                          "Run a forward outside no_grad() before each backward, on every rank."},
    [TROUBLE_UNUSED] = {"forward leaves out layer ", "DDP waits in vain for the gradient of layer ",
                        "Expected to have finished reduction in the prior iteration",
                        "A bucket is reduced only once all its gradients have come, and later buckets wait behind it. "
                        "Pass find_unused_parameters=True, or let every forward use the layer, if only times zero."},
    [TROUBLE_GRAPH_CHANGED] = {"forward differs from the first in layer ", "the static graph changes at layer ",
                               "Your training graph has changed in this iteration",
                               "Under static_graph=True every iteration must use the parameters that the first did. "
                               "Pass find_unused_parameters=True in its place."},
    [TROUBLE_MARKED_TWICE] = {"reentrant checkpoint of layer ",
                              "find_unused_parameters cannot see into the reentrant checkpoint of layer ",
                              "Expected to mark a variable ready only once",
                              "Pass use_reentrant=False to checkpoint(), or static_graph=True to DDP."},
};

static const char *layer_name(const Trouble *trouble) {
    return trouble->layer ? trouble->layer->name : "";
}

static const char *tell_fate(Report *report, const Ranks *ranks, Fate fate) {
    const Trouble *trouble = fate.trouble;
    const char *reason =
        report_text(report, "on %s, %s%s (%s)", ranks_phrase(ranks).text, TROUBLES[trouble->kind].reason,
                    layer_name(trouble), describe_site(trouble->site).text);
    return fate.raised_at ? report_text(report, "%s, so PyTorch raises \"%s\" at %s", reason,
                                        TROUBLES[trouble->kind].error, describe_site(fate.raised_at).text)
                          : reason;
}

static bool others_issue(const Finding *finding, const Row *own, const char *label) {
    Phrase quoted = phrase("\"%.60s\"", label ? label : "");
    vec_each (row, &finding->rows) {
        if (label && row != own && strstr(row->action, quoted.text) && !strstr(own->action, quoted.text)) {
            return true;
        }
    }
    return false;
}

// A rank's trouble explains a finding if the rank is absent for having raised, or leaves out just this collective.
static void explain_trouble(const Execution *execution, Report *report, Finding *finding) {
    Ranks ranks = {0};
    Fate first = {0};
    vec_each (row, &finding->rows) {
        vec_each (rank, &row->ranks) {
            Fate fate = fate_of(execution, *rank);
            if (fate.trouble && (!first.trouble || first.trouble == fate.trouble) &&
                ((!row->site && fate.raised_at) || others_issue(finding, row, fate.trouble->first_lost))) {
                first = fate;
                vec_push(&ranks, *rank);
            }
        }
    }
    if (first.trouble) {
        TroubleKind kind = first.trouble->kind;
        ranks_tidy(&ranks);
        finding->message = report_text(report, "%s; %s", tell_fate(report, &ranks, first), finding->message);
        finding->advice = TROUBLES[kind].advice;
        Row row = {.ranks = ranks,
                   .action = report_text(report, "%s%s", TROUBLES[kind].deed, layer_name(first.trouble)),
                   .site = first.trouble->site,
                   .culprit = ranks_contain(&finding->culprits, ranks.items[0])};
        vec_insert(&finding->rows, 0, row);
    }
}

static void tell_of_raising(const Execution *execution, Report *report) {
    Ranks ranks = {0};
    Fate first = {0};
    for (int rank = 0; rank < execution->schedule->world; rank++) {
        Fate fate = fate_of(execution, rank);
        if (fate.trouble && fate.raised_at && (!first.trouble || first.trouble == fate.trouble)) {
            first = fate;
            vec_push(&ranks, rank);
        }
    }
    if (first.trouble) {
        report_note(report, "The job ends early: %s. %s", tell_fate(report, &ranks, first),
                    TROUBLES[first.trouble->kind].advice);
    }
    vec_free(&ranks);
}

void explain_models(const Execution *execution, Report *report) {
    const Framework *framework = execution->schedule->framework;
    if (!framework) {
        return;
    }
    vec_each (finding, &report->findings) {
        explain_sides(execution->schedule, report, finding);
        if (framework->troubles.count && finding->kind <= FINDING_MISSING_COLLECTIVE) {
            explain_trouble(execution, report, finding);
        }
    }
    if (framework->troubles.count && !report->findings.count) {
        tell_of_raising(execution, report);
    }
}

static void explain_bucket_race(const Schedule *schedule, Report *report, Finding *finding) {
    const Provenance *copy = framework_provenance(schedule, finding->race->first.site);
    const Provenance *reduction = framework_provenance(schedule, finding->race->second.site);
    if (copy && reduction && copy->purpose == FOR_BUCKET_COPY && reduction->purpose == FOR_GRADIENTS) {
        finding->message = report_text(
            report,
            "DDP can all-reduce a bucket of %s before the gradient of layer %s has been copied into it on stream %s",
            copy->model->name, copy->layer->name, schedule->streams.items[copy->layer->grad_stream]);
        finding->advice = "A bucket's all-reduce waits only for the stream of the hook that launches it. A gradient "
                          "accumulator keeps the stream that was current when it was made, so wrap the model before "
                          "any forward on a side stream, and keep no older graph alive.";
    }
}

static const Trouble *trouble_with_a_layer(const Schedule *schedule) {
    vec_each (trouble, &schedule->framework->troubles) {
        if (trouble->kind == TROUBLE_UNUSED || trouble->kind == TROUBLE_GRAPH_CHANGED) {
            return trouble;
        }
    }
    return NULL;
}

// Ranks that all raise hang nobody. A run that finishes has no other note.
static bool qualify_ok(const Schedule *schedule, Report *report, Error *error) {
    Trial trial;
    bool sound = trial_run(schedule, (Conditions){.resolution = PERMISSIVE}, &trial, error);
    const Trouble *possible = schedule->choices.count ? trouble_with_a_layer(schedule) : NULL;
    if (sound && trial.report.notes.count) {
        report->summary = "nothing hangs, but only because the ranks raise an error together";
        report_note(report, "%s", vec_last(&trial.report.notes));
    } else if (possible) {
        report_note(report, "If all ranks take the forward at %s, nothing hangs, but %s%s, and PyTorch can raise.",
                    describe_site(possible->site).text, TROUBLES[possible->kind].reason, layer_name(possible));
    }
    trial_free(&trial);
    return sound;
}

bool conclude_about_models(const Schedule *schedule, Report *report, Error *error) {
    if (!schedule->framework) {
        return true;
    }
    vec_each (finding, &report->findings) {
        if (finding->race) {
            explain_bucket_race(schedule, report, finding);
        }
    }
    if (schedule->settings.debug_detail && report->findings.count &&
        report->findings.items[0].kind <= FINDING_DTYPE_MISMATCH) {
        report_note(report,
                    "Under TORCH_DISTRIBUTED_DEBUG=DETAIL, PyTorch compares the collectives first and raises here.");
    }
    return report->verdict != VERDICT_OK || !schedule->framework->troubles.count || qualify_ok(schedule, report, error);
}

bool spreads_trouble(const Schedule *original, const Finding *finding, const Schedule *repaired) {
    if (!original->framework || !repaired->framework || !trouble_with_a_layer(repaired)) {
        return false;
    }
    vec_each (trouble, &original->framework->troubles) {
        vec_each (row, &finding->rows) {
            if (row->site == trouble->site) {
                return true;
            }
        }
    }
    return false;
}
