#include "cli/json/result.h"
#include "cli/pictures/drawings.h"
#include "cli/pictures/hang_view.h"

enum { MOST_FINDINGS = 12 };

void put_site(yajl_gen json, const Site *site) {
    if (site) {
        put_string(key(json, "file"), site->file);
        yajl_gen_integer(key(json, "line"), site->line);
    }
}

// As `check --json` has it. Thousands of findings can each list thousands of ranks, so only the first are kept.
static void put_answer(yajl_gen json, const Result *result) {
    Report report = *result->report;
    report.findings.count = MIN(report.findings.count, MOST_FINDINGS);
    yajl_gen_map_open(json);
    put_result(json, &(Result){.schedule = result->schedule, .report = &report});
    yajl_gen_integer(key(json, "finding_count"), (long long)result->report->findings.count);
    yajl_gen_array_open(key(json, "headings"));
    vec_each (finding, &report.findings) {
        put_string(json, finding->heading);
    }
    yajl_gen_array_close(json);
    yajl_gen_map_close(json);
}

static void put_figures(yajl_gen json, const Schedule *schedule, const Timing *timing) {
    Totals totals = timing_totals(schedule, timing);
    double per_rank = MAX(totals.ranks, 1) * (double)MICROSECOND;
    yajl_gen_map_open(json);
    put_time(key(json, "total_us"), timing->metrics.total);
    put_time(key(json, "step_us"), timing->step);
    put_time(key(json, "pace_us"), runs_ahead(timing->step, timing->pace) ? timing->pace : NONE);
    put_time(key(json, "recorded_step_us"), timing->recorded_step);
    put_real(key(json, "comm_us"), totals.comm / per_rank);
    put_real(key(json, "exposed_us"), (totals.comm - totals.overlapped) / per_rank);
    put_string(key(json, "cost_basis"), timing->basis == NONE ? NULL : basis_name(timing->basis));
    put_ranks(key(json, "stragglers"), &timing->stragglers);
    if (timing->slowness) {
        put_slowness(json, schedule, timing);
    }
    yajl_gen_map_close(json);
}

void print_run_page(FILE *file, const Scene *scene) {
    const Result *result = scene->result;
    const Timing *timing = result->timing ? result->timing : &scene->simulated->timing;
    yajl_gen json = json_begin(file);
    put_answer(key(json, "answer"), result);
    put_hang_view(json, scene);
    if (timing->finished && (result->timing || result->report->verdict == VERDICT_OK)) {
        put_figures(key(json, "figures"), scene->schedule, timing);
    }
    if (scene->spans.count) {
        put_timeline(key(json, "timeline"), scene);
    }
    // Who was late before a hang would only distract from it.
    if (scene->spans.count && scene->simulated->ran && !scene->stuck) {
        put_heat(key(json, "heat"), scene);
    }
    json_end(json, file);
}
