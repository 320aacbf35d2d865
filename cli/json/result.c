// The results of `check` and `run`, for scripts.

#include "cli/json/result.h"

static void put_place(yajl_gen json, const Site *site) {
    if (!site) {
        return;
    }
    put_string(key(json, "file"), site->file);
    yajl_gen_integer(key(json, "line"), site->line);
    if (site->function) {
        put_string(key(json, "function"), site->function);
    }
    if (site->issuer) {
        put_string(key(json, "issued_by"), site->issuer);
    }
}

static void put_sites(yajl_gen json, const Finding *finding) {
    VEC(Row) lines = {0};
    Map by_line = {0};
    vec_each (row, &finding->rows) {
        if (row->site) {
            size_t index = map_number(&by_line, hash_mix((uintptr_t)row->site->file) + row->site->line);
            if (index == lines.count) {
                vec_push(&lines, (Row){.site = row->site});
            }
            ranks_add_all(&lines.items[index].ranks, &row->ranks);
        }
    }
    yajl_gen_array_open(json);
    vec_each (line, &lines) {
        ranks_tidy(&line->ranks);
        yajl_gen_map_open(json);
        put_place(json, line->site);
        put_ranks(key(json, "ranks"), &line->ranks);
        yajl_gen_map_close(json);
        vec_free(&line->ranks);
    }
    yajl_gen_array_close(json);
    vec_free(&lines);
    map_free(&by_line);
}

static void put_rows(yajl_gen json, const Row *rows, size_t count) {
    yajl_gen_array_open(json);
    for (size_t i = 0; i < count; i++) {
        const Row *row = &rows[i];
        yajl_gen_map_open(json);
        put_ranks(key(json, "ranks"), &row->ranks);
        put_string(key(json, "action"), row->action);
        put_place(json, row->site);
        yajl_gen_map_close(json);
    }
    yajl_gen_array_close(json);
}

static void put_edges(yajl_gen json, const Finding *finding) {
    yajl_gen_array_open(json);
    vec_each (edge, &finding->edges) {
        yajl_gen_map_open(json);
        put_ranks(key(json, "ranks"), &edge->ranks);
        put_ranks(key(json, "waits_for"), &edge->waits_for);
        put_string(key(json, "operation"), edge->operation);
        put_string(key(json, "group"), edge->group);
        put_place(json, edge->site);
        yajl_gen_map_close(json);
    }
    yajl_gen_array_close(json);
}

static void put_access(yajl_gen json, const Schedule *schedule, const Access *access) {
    yajl_gen_map_open(json);
    put_string(key(json, "access"), access->kind == BY_FREE ? "free" : access->writes ? "write" : "read");
    put_string(key(json, "stream"), access->stream == NONE ? NULL : schedule->streams.items[access->stream]);
    put_place(json, access->site);
    yajl_gen_map_close(json);
}

static void put_race(yajl_gen json, const Schedule *schedule, const Finding *finding) {
    put_string(key(json, "buffer"), schedule->buffers.items[finding->race->buffer]);
    yajl_gen_array_open(key(json, "accesses"));
    put_access(json, schedule, &finding->race->first);
    put_access(json, schedule, &finding->race->second);
    yajl_gen_array_close(json);
    put_string(key(json, "missing_edge"), finding->missing_edge);
}

static void put_finding(yajl_gen json, const Schedule *schedule, const Finding *finding) {
    NameVec hosts = hosts_of(schedule, &finding->culprits);
    yajl_gen_map_open(json);
    put_string(key(json, "kind"), finding_kind_name(finding->kind));
    put_ranks(key(json, "culprits"), &finding->culprits);
    put_strings(key(json, "hosts"), &hosts, NULL);
    put_string(key(json, "group"), finding->group);
    put_ranks(key(json, "waiting"), &finding->waiting);
    put_ranks(key(json, "absent"), &finding->absent);
    put_sites(key(json, "sites"), finding);
    put_rows(key(json, "actions"), finding->rows.items, finding->rows.count);
    if (finding->race) {
        put_race(json, schedule, finding);
    }
    if (finding->story) {
        put_string(key(json, "witness"), finding->story->witness);
        put_rows(key(json, "story"), finding->story->rows, finding->story->row_count);
    }
    if (finding->kind == FINDING_CYCLE) {
        put_edges(key(json, "edges"), finding);
    }
    if (finding->kind == FINDING_TIMEOUT) {
        put_time(key(json, "timeout_needed_us"), finding->timeout_needed);
    }
    put_string(key(json, "open_point"), finding->open_point);
    put_string(key(json, "setting"), finding->setting);
    put_string(key(json, "message"), finding->message);
    put_string(key(json, "advice"), finding->advice);
    yajl_gen_map_close(json);
    vec_free(&hosts);
}

static void put_odds(yajl_gen json, const Report *report) {
    const Odds *odds = &report->odds;
    double probability = report_probability(report);
    put_real(key(json, "probability"), probability);
    put_real(key(json, "one_run_in"), 1 / probability);
    if (odds->known && odds->samples) {
        yajl_gen_array_open(key(json, "probability_interval"));
        put_real(json, odds->low);
        put_real(json, odds->high);
        yajl_gen_array_close(json);
        yajl_gen_integer(key(json, "samples"), odds->samples);
    }
}

static void put_fixes(yajl_gen json, const Report *report) {
    yajl_gen_array_open(json);
    vec_each (fix, &report->fixes) {
        yajl_gen_map_open(json);
        put_string(key(json, "name"), fix->name);
        put_string(key(json, "summary"), fix->summary);
        put_string(key(json, "pytorch"), fix->pytorch);
        put_string(key(json, "diff"), fix->diff);
        put_string(key(json, "timed"), fix->per_step ? "step" : "run");
        put_time(key(json, "before_us"), fix->before);
        put_time(key(json, "after_us"), fix->after);
        yajl_gen_map_close(json);
    }
    yajl_gen_array_close(json);
}

static void put_aftermath(yajl_gen json, const Aftermath *aftermath) {
    put_rows(key(json, "blocked"), aftermath->rows, aftermath->row_count);
    yajl_gen_map_open(key(json, "first_watchdog"));
    put_ranks(key(json, "ranks"), &aftermath->first);
    put_time(key(json, "at_us"), aftermath->first.count ? aftermath->first_at : NONE);
    put_time(key(json, "next_at_us"), aftermath->next_at);
    yajl_gen_map_close(json);
}

void put_result(yajl_gen json, const Result *result) {
    const Report *report = result->report;
    const Schedule *schedule = result->schedule;
    Ranks missing = schedule_missing_ranks(schedule);
    put_string(key(json, "verdict"), verdict_name(report->verdict));
    if (!result->timing) {
        yajl_gen_bool(key(json, "exhaustive"), !report->incomplete);
        put_odds(json, report);
    }
    yajl_gen_integer(key(json, "world"), schedule->world);
    put_ranks(key(json, "missing_ranks"), &missing);
    if (result->timing) {
        put_timing(json, schedule, result->timing);
    }
    yajl_gen_array_open(key(json, "findings"));
    vec_each (finding, &report->findings) {
        put_finding(json, schedule, finding);
    }
    yajl_gen_array_close(json);
    if (report->aftermath) {
        put_aftermath(json, report->aftermath);
    }
    if (report->tried_fixes) {
        put_fixes(key(json, "fixes"), report);
    }
    if (report->verdict == VERDICT_UNKNOWN) {
        put_string(key(json, "reason"), report->summary);
        put_string(key(json, "collect"), report->collect);
    }
    put_strings(key(json, "notes"), &report->notes, &schedule->notes);
    vec_free(&missing);
}

void print_json(FILE *file, const Result *result) {
    yajl_gen json = json_begin(file);
    put_result(json, result);
    json_end(json, file);
}
