#include "cli/store/runs.h"

#include <math.h>

#include "include/lockstep.h"

static const char *file_of(const Site *site) {
    return site ? site->file : NULL;
}

static int line_of(const Site *site) {
    return site ? site->line : NONE;
}

int64_t next_free_id(Database *database) {
    return column_whole(database_do(database,
                                    "SELECT max(coalesce((SELECT max(id) FROM runs), 0) + 1, "
                                    "coalesce((SELECT max(id + size) FROM sweeps), 0))",
                                    ""),
                        0);
}

static void store_settings(Database *database, int64_t run, const Assignments *settings, Text *all) {
    vec_each (setting, settings) {
        database_do(database, "INSERT INTO settings VALUES (?, ?, ?)", "lss", run, setting->key, setting->value);
        text_add(all, "%s%s=%s", all->count ? " " : "", setting->key, setting->value);
    }
}

int64_t store_run(Database *database, const Provenance *provenance, const SweepPlace *place) {
    int64_t run = place ? place->sweep + place->place : next_free_id(database);
    Text settings = {0};
    store_settings(database, run, &provenance->settings, &settings);
    if (place) {
        store_settings(database, run, place->settings, &settings);
    }
    database_do(database,
                "INSERT INTO runs (id, sweep, place, command, input, settings, digest, seed, version, fingerprint, "
                "stored_at) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, coalesce(?, lower(hex(randomblob(32)))), "
                "strftime('%Y-%m-%dT%H:%M:%fZ'))",
                "lllsssssss", run, place ? place->sweep : (int64_t)NONE, place ? place->place : (int64_t)NONE,
                provenance->command, provenance->input, text_string(&settings), provenance->digest,
                phrase("%llu", (unsigned long long)provenance->seed).text, LOCKSTEP_VERSION,
                place ? place->fingerprint : NULL);
    vec_each (file, &provenance->files) {
        database_do(database, "INSERT INTO inputs VALUES (?, ?, ?, ?)", "lsls", run, file->path, file->bytes,
                    file->sha256);
    }
    vec_free(&settings);
    return run;
}

void store_notes(Database *database, int64_t run, const NameVec *notes) {
    vec_each (note, notes) {
        database_do(database, "INSERT INTO notes VALUES (?, ?)", "ls", run, *note);
    }
}

static void store_finding(Database *database, int64_t run, int number, const Finding *finding) {
    database_do(database, "INSERT INTO findings VALUES (?, ?, ?, ?, ?, ?, ?, ?)", "lissssss", run, number,
                finding_kind_name(finding->kind), finding->group, finding->message, finding->advice,
                finding->open_point, finding->story ? finding->story->witness : NULL);
    vec_each (row, &finding->rows) {
        vec_each (rank, &row->ranks) {
            database_do(database, "INSERT INTO finding_ranks VALUES (?, ?, ?, ?, ?, ?, ?, ?)", "liiissis", run, number,
                        *rank, (int)ranks_contain(&finding->culprits, *rank), row->action, file_of(row->site),
                        line_of(row->site), row->site ? row->site->function : NULL);
        }
    }
}

void store_report(Database *database, int64_t run, const Schedule *schedule, const Report *report) {

    database_do(database,
                "UPDATE runs SET verdict = ?, world = ?, probability = ?, exhaustive = ?, summary = ? WHERE id = ?",
                "sirisl", verdict_name(report->verdict), schedule->world, report_probability(report),
                (int)!report->incomplete, report_headline(report), run);
    for (size_t i = 0; i < report->findings.count; i++) {
        store_finding(database, run, (int)i + 1, &report->findings.items[i]);
    }
    vec_each (fix, &report->fixes) {
        database_do(database, "INSERT INTO fixes VALUES (?, ?, ?, ?, ?, ?, ?)", "lsssstt", run, fix->name, fix->summary,
                    fix->pytorch, fix->diff, fix->before, fix->after);
    }
    store_notes(database, run, &report->notes);
    store_notes(database, run, &schedule->notes);
}

static void store_figures(Database *database, int64_t run, int rank, const Figures *figures) {
    database_do(database,
                "UPDATE ranks SET straggler = 0, gpu_span_us = ?, compute_us = ?, comm_us = ?, overlapped_comm_us = ?, "
                "exposed_comm_us = ?, wait_us = ? WHERE run = ? AND rank = ?",
                "ttttttli", figures->gpu_span, figures->compute, figures->comm, figures->overlapped,
                figures->comm - figures->overlapped, figures->wait, run, rank);
    for (size_t step = 0; step < figures->steps.count; step++) {
        database_do(database, "INSERT INTO steps VALUES (?, ?, ?, ?)", "liit", run, rank, (int)step + 1,
                    figures->steps.items[step]);
    }
}

static Time between(Time from, Time to) {
    return from == NONE || to == NONE ? NONE : to - from;
}

static void store_operation(Database *database, int64_t run, const Schedule *schedule, const Span *span) {
    const Operation *operation = &span->operation;
    database_do(database, "INSERT INTO operations VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                "lilssllsisitttttiisi", run, span->rank, span->meeting, op_info(operation->kind)->name,
                span->group == NONE ? NULL : schedule->groups.items[span->group].name,
                span->number ? span->number : (int64_t)NONE, operation->bytes,
                operation->dtype == DTYPE_UNKNOWN ? NULL : dtype_info(operation->dtype)->name, (int)operation->peer,
                operation->label, span->step ? span->step : NONE, span->issued, span->start,
                between(span->start, span->released), between(span->released, span->end), span->exposed, span->awaited,
                (int)span->critical, file_of(operation->site), line_of(operation->site));
}

void store_timing(Database *database, int64_t run, const Schedule *schedule, const Simulated *simulated) {
    const Timing *timing = &simulated->timing;
    const Chronicle *chronicle = &simulated->chronicle;
    bool finished = timing->finished;
    if (finished && schedule->recorded) {
        store_measurement(database, run, measured_time("step", timing->recorded_step, timing->step));
    }
    for (int rank = 0; rank < schedule->world; rank++) {
        if (!rank_is_present(schedule, rank)) {
            continue;
        }
        database_do(database, "INSERT INTO ranks (run, rank, host) VALUES (?, ?, ?)", "lis", run, rank,
                    schedule->hosts ? schedule->hosts[rank] : NULL);
        if (finished) {
            store_figures(database, run, rank, &timing->metrics.ranks[rank].meter.figures);
        }
        if (finished && schedule->recorded && !schedule->recorded[rank].is_copy) {
            store_measured_figures(database, run, rank, &schedule->recorded[rank].measured,
                                   &timing->metrics.ranks[rank].meter.figures);
        }
    }
    for (size_t i = 0; finished && i < timing->stragglers.count; i++) {
        database_do(database, "UPDATE ranks SET straggler = 1 WHERE run = ? AND rank = ?", "li", run,
                    timing->stragglers.items[i]);
    }
    database_do(database, "UPDATE runs SET step_us = ?, total_us = ?, operations_cut = ? WHERE id = ?", "ttil",
                finished ? timing->step : (Time)NONE, finished ? timing->metrics.total : (Time)NONE,
                (int)chronicle->is_cut, run);
    for (size_t i = 0; !database->failed && i < chronicle->spans.count; i++) {
        if (chronicle->spans.items[i].kind == SPAN_OPERATION) {
            store_operation(database, run, schedule, &chronicle->spans.items[i]);
        }
    }
}

Measured measured_time(const char *quantity, Time measured, Time predicted) {
    return (Measured){quantity, measured, predicted, NONE, NONE, NONE, NONE, NONE, NULL};
}

void store_measurement(Database *database, int64_t run, Measured row) {
    if (row.measured != NONE) {
        database_do(database, "INSERT INTO measurements VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", "lsiliitttsi", run,
                    row.quantity, row.rank, row.bytes, row.nodes, row.ranks, row.measured, row.predicted, row.held_out,
                    file_of(row.site), line_of(row.site));
    }
}

void store_measured_figures(Database *database, int64_t run, int rank, const Figures *measured,
                            const Figures *predicted) {
    Measured rows[] = {
        measured_time("gpu_span", measured->gpu_span, predicted->gpu_span),
        measured_time("compute", measured->compute, predicted->compute),
        measured_time("comm", measured->comm, predicted->comm),
        measured_time("exposed_comm", measured->comm - measured->overlapped, predicted->comm - predicted->overlapped),
    };
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        rows[i].rank = rank;
        if (rows[i].measured || rows[i].predicted) {
            store_measurement(database, run, rows[i]);
        }
    }
}
