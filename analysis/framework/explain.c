// What PyTorch raises, and races in DDP's buckets.
#include "analysis/framework/explain.h"

#include "analysis/standstill/diagnosis.h"
#include "models/execution/cursor.h"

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
        const SiteRole *role = site_role(schedule, site);
        fate = (Fate){trouble ? &framework->troubles.items[trouble - 1] : NULL,
                      role && role->purpose == FOR_RAISING ? site : NULL};
    }
    return fate;
}

static const struct {
    const char *call;
    const char *fault; // The layer's name follows.
    const char *consequence;
    const char *error;
    const char *advice;
} TROUBLES[] = {
    [TROUBLE_NO_GRAPH] = {"backward", "has no graph", "since no forward has recorded one", "does not require grad",
                          "Run a forward outside no_grad() before each backward, on every rank."},
    [TROUBLE_UNUSED] = {"forward", "leaves out layer ", "so DDP waits in vain for its gradient",
                        "Expected to have finished reduction in the prior iteration",
                        "A bucket is reduced only once all its gradients have come, and later buckets wait behind it. "
                        "Pass find_unused_parameters=True, or let every forward use the layer, if only times zero."},
    [TROUBLE_GRAPH_CHANGED] = {"forward", "differs from the first in layer ", "which static_graph forbids",
                               "Your training graph has changed in this iteration",
                               "Under static_graph=True every iteration must use the parameters that the first did. "
                               "Pass find_unused_parameters=True in its place."},
    [TROUBLE_MARKED_TWICE] = {"reentrant checkpoint", "hides layer ", "so find_unused_parameters takes it for unused",
                              "Expected to mark a variable ready only once",
                              "Pass use_reentrant=False to checkpoint(), or static_graph=True to DDP."},
};

static const char *layer_name(const Trouble *trouble) {
    return trouble->layer ? trouble->layer->name : "";
}

static const char *tell_trouble(Report *report, const Trouble *trouble) {
    return report_text(report, "the %s at %s %s%s, %s", TROUBLES[trouble->kind].call, describe_site(trouble->site).text,
                       TROUBLES[trouble->kind].fault, layer_name(trouble), TROUBLES[trouble->kind].consequence);
}

static const char *tell_fate(Report *report, const Ranks *ranks, Fate fate) {
    const char *reason = report_text(report, "on %s, %s", ranks_phrase(ranks).text, tell_trouble(report, fate.trouble));
    return fate.raised_at ? report_text(report, "%s, and PyTorch raises \"%s\" at %s", reason,
                                        TROUBLES[fate.trouble->kind].error, describe_site(fate.raised_at).text)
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
                   .action = report_text(report, "%s %s%s", TROUBLES[kind].call, TROUBLES[kind].fault,
                                         layer_name(first.trouble)),
                   .site = first.trouble->site,
                   .culprit = ranks_contain(&finding->culprits, ranks.items[0])};
        vec_insert(&finding->rows, 0, row);
    }
}

static bool tell_of_raising(const Execution *execution, Report *report) {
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
    return first.trouble != NULL;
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
    const SiteRole *copy = site_role(schedule, finding->race->first.site);
    const SiteRole *reduction = site_role(schedule, finding->race->second.site);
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

// No engine is needed, since nothing hangs.
static bool read_to_the_end(Execution *execution, int rank, Error *error) {
    int thread = rank * (execution->workload.thread_count / execution->schedule->world);
    Primitive primitive = {0};
    while (primitive.kind != PRIM_END) {
        if (!execution->workload.next(execution, thread, &primitive, error)) {
            return false;
        }
    }
    return true;
}

// Ranks that all raise hang nobody. Unless a layer is left out, one rank stands for all.
static bool qualify_ok(const Schedule *schedule, Report *report, Error *error) {
    const Trouble *possible = trouble_with_a_layer(schedule);
    const Witness usual = {.resolution = PERMISSIVE};
    Execution execution;
    execution_init(&execution, schedule, conditions_of(&usual));
    bool sound = read_to_the_end(&execution, 0, error);
    for (int rank = 1; sound && rank < schedule->world && (possible || fate_of(&execution, 0).trouble); rank++) {
        sound = read_to_the_end(&execution, rank, error);
    }
    if (sound && tell_of_raising(&execution, report)) {
        report->summary = "nothing hangs, but only because the ranks raise an error together";
    } else if (possible && schedule->choices.count) {
        report_note(report, "Nothing hangs if all ranks go that way, but PyTorch can raise: %s.",
                    tell_trouble(report, possible));
    }
    execution_free(&execution);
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
