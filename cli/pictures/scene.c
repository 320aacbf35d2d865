#include "cli/pictures/scene.h"

#include "analysis/standstill/diagnosis.h"
#include "cli/pictures/issues.h"

// A span knows only its site, so work is named by a label only if all the statements there agree on it.
static void note_label(Scene *scene, const Operation *operation) {
    size_t index = map_number(&scene->label_by_site, (uintptr_t)operation->site);
    if (index == scene->labels.count) {
        vec_push(&scene->labels, operation->label);
    } else if (scene->labels.items[index] != operation->label) {
        scene->labels.items[index] = NULL;
    }
}

static void find_labels(Scene *scene) {
    Map seen = {0};
    vec_each (program, &scene->schedule->programs) {
        size_t known = seen.count;
        bool is_new = (size_t)map_number(&seen, (uintptr_t)program->statements) == known;
        for (int i = 0; is_new && i < program->count; i++) {
            const Statement *statement = &program->statements[i];
            if (statement->kind == STMT_COMPUTE && statement->operation.site) {
                note_label(scene, &statement->operation);
            }
        }
    }
    map_free(&seen);
}

void scene_init(Scene *scene, const Result *result, const Simulated *simulated, Ranks wanted) {
    int world = result->schedule->world;
    *scene = (Scene){.result = result,
                     .schedule = result->schedule,
                     .simulated = simulated,
                     .wanted = wanted,
                     .culprits = report_culprits(result->report),
                     .spans = {simulated->chronicle.spans.items, simulated->chronicle.spans.count},
                     .first_span = memory_zeroed(world + 1, sizeof(size_t)),
                     .stuck = simulated->ran && !simulated->timing.finished && !simulated->chronicle.is_cut};
    if (scene->schedule->origin == FROM_DUMPS) {
        scene->issues = chronicle_of_issues(scene->schedule);
        scene->spans = (Spans){scene->issues.spans.items, scene->issues.spans.count};
        scene->stuck = result->report->verdict == VERDICT_FAIL;
    }
    vec_each (span, &scene->spans) {
        scene->first_span[span->rank + 1]++;
        scene->meetings = MAX(scene->meetings, span->meeting);
        scene->last_change = MAX(scene->last_change, MAX(span->start, span->end));
    }
    for (int rank = 0; rank < world; rank++) {
        scene->first_span[rank + 1] += scene->first_span[rank];
    }
    Time overhang = scene->stuck || !simulated->ran ? MAX(scene->last_change / 4, 10 * MICROSECOND) : 0;
    scene->horizon = MAX(time_add(scene->last_change, overhang), 1);
    if (simulated->ran) {
        find_labels(scene);
    }
}

void scene_free(Scene *scene) {
    vec_free(&scene->wanted);
    vec_free(&scene->culprits);
    vec_free(&scene->issues.spans);
    free(scene->first_span);
    map_free(&scene->label_by_site);
    vec_free(&scene->labels);
}

Bar bar_of(const Scene *scene, const Span *span) {
    Time to = span->end == NONE ? scene->horizon : span->end;
    bool never_transfers = span->released == NONE || (span->end == NONE && is_communication(span));
    return (Bar){span, span->start, never_transfers ? to : MIN(span->released, to), to};
}

static int compare_ends(const void *left, const void *right) {
    const Bar *a = left;
    const Bar *b = right;
    return a->to != b->to ? ORDER(a->to, b->to) : ORDER(a->span->serial, b->span->serial);
}

Bars critical_path(const Scene *scene) {
    Bars path = {0};
    vec_each (span, &scene->spans) {
        if (span->critical && span->start != NONE) {
            vec_push(&path, bar_of(scene, span));
        }
    }
    vec_sort(&path, compare_ends);
    size_t kept = 0;
    Time reached = 0;
    vec_each (bar, &path) {
        Bar clipped = *bar;
        clipped.from = clipped.released = MAX(bar->released, reached);
        if (clipped.to > clipped.from) {
            path.items[kept++] = clipped;
            reached = clipped.to;
        }
    }
    path.count = kept;
    return path;
}

const char *span_kind_name(const Scene *scene, const Span *span) {
    static const char *const names[] = {
        [SPAN_COMPUTE] = "compute",    [SPAN_COPY] = "copy",     [SPAN_HOST] = "host", [SPAN_BLOCKED] = "blocked",
        [SPAN_OPERATION] = "transfer", [SPAN_SET_UP] = "set-up", [SPAN_STEP] = "step"};
    return scene->simulated->ran ? names[span->kind] : "issue";
}

Phrase span_name(const Scene *scene, const Span *span) {
    const Operation *operation = &span->operation;
    if (span->kind == SPAN_STEP) {
        return phrase("step %d", span->step);
    }
    if (span->kind == SPAN_SET_UP && operation->kind == OP_OTHER) {
        return phrase("destroy");
    }
    if (is_communication(span)) {
        return phrase("%s%s", span->kind == SPAN_SET_UP ? "set-up for " : "",
                      describe_operation(operation, &scene->schedule->groups.items[span->group]).text);
    }
    int label = span->kind == SPAN_COMPUTE ? map_get(&scene->label_by_site, (uintptr_t)operation->site) : NONE;
    return phrase("%s", label != NONE && scene->labels.items[label] ? scene->labels.items[label]
                                                                    : span_kind_name(scene, span));
}

const char *scene_caption(const Scene *scene) {
    const Report *report = scene->result->report;
    if (!scene->simulated->ran) {
        return "When each rank issued its operations, by its own machine's clock. How long they took is not shown.";
    }
    if (scene->simulated->chronicle.is_cut) {
        return "Only the start of the simulated run, which is too long to keep whole.";
    }
    if (scene->schedule->recorded || scene->schedule->endings) {
        return scene->stuck ? "A simulated replay of the recording, up to where nothing moves."
                            : "A simulated replay of the recording. Waiting is simulated, not recorded.";
    }
    if (scene->stuck) {
        return "One simulated run, up to where nothing moves.";
    }
    return report->verdict == VERDICT_OK
               ? "One simulated run."
               : "One simulated run. It gets to its end, which does not rule out the finding.";
}
