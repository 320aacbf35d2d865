// Until 2025 nothing in the output named the operation, and pasted output often lacks the list of devices. The columns,
// the ratio of size to count, and that of the two bandwidths tell most of it. What they leave open is asked for.
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "validate/calibration/nccl_tests.h"

// Bandwidths are printed to two decimals.
static const double ROUNDING = 0.00501;

int test_type_bytes(const char *type) {
    static const struct {
        const char *name;
        int bytes;
    } types[] = {{"int8", 1},  {"uint8", 1}, {"char", 1},  {"f8e4m3", 1}, {"f8e5m2", 1}, {"half", 2},   {"bfloat16", 2},
                 {"int32", 4}, {"int", 4},   {"float", 4}, {"uint32", 4}, {"int64", 8},  {"uint64", 8}, {"double", 8}};
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        if (strcmp(type, types[i].name) == 0) {
            return types[i].bytes;
        }
    }
    return NONE;
}

void test_run_state(TestRun *run, ClusterKey key, const char *value) {
    Error ignored;
    cluster_state(&run->hardware, key, &(Assignment){.value = value, .value_site = run->site}, &ignored);
}

void test_run_free(TestRun *run) {
    vec_free(&run->hosts);
    vec_free(&run->rows);
}

static const TestRow *fastest_row(const TestRun *run) {
    const TestRow *fastest = run->rows.items;
    vec_each (row, &run->rows) {
        fastest = row->algbw > fastest->algbw ? row : fastest;
    }
    return fastest;
}

// The number of ranks where the count is one rank's share, and otherwise 1.
static int shares_of(const TestRun *run) {
    const TestRow *row = fastest_row(run);
    return (int)MAX(MIN(row->bytes / MAX(row->element_bytes, 1), WORLD_LIMIT), 1);
}

static bool bandwidths_fit(const TestRun *run, double factor) {
    bool fit = true;
    vec_each (row, &run->rows) {
        fit &= fabs(row->busbw - factor * row->algbw) <= ROUNDING * (1 + factor);
    }
    return fit;
}

static int kind_bit(OpKind kind) {
    return 1 << kind;
}

// A bit for each operation that could have printed this. In-place messages are never validated.
static int possible_kinds(const TestRun *run) {
    bool shared = shares_of(run) > 1;
    int messages = run->checked_in_place ? 0 : ~0;
    int others = run->checked && !run->checked_in_place ? 0 : ~0;
    if (run->rooted) {
        return shared ? kind_bit(OP_GATHER) | kind_bit(OP_SCATTER) : kind_bit(run->reduces ? OP_REDUCE : OP_BROADCAST);
    }
    if (shared && (run->reduces || run->blank_reduce_op)) {
        return kind_bit(run->reduces ? OP_REDUCE_SCATTER : OP_ALL_TO_ALL);
    }
    if (shared) {
        return (kind_bit(OP_ALL_GATHER) & others) | (kind_bit(OP_ALL_TO_ALL) & messages);
    }
    if (!bandwidths_fit(run, 1)) {
        return kind_bit(OP_ALL_REDUCE);
    }
    if (run->hosts.count > 2 && fastest_row(run)->algbw > 10 * ROUNDING) {
        return kind_bit(OP_SEND);
    }
    return (kind_bit(OP_ALL_REDUCE) & others) | (kind_bit(OP_SEND) & messages);
}

// The only one of `kinds` that some words of the file's name spell, or NONE.
static int kind_in_name(const char *name, int kinds) {
    int found = 0;
    for (const char *start = name; *start; start++) {
        for (int length = 1; length <= (int)strlen("reduce_scatter") && start[length - 1]; length++) {
            int kind = collective_named(phrase("%.*s", length, start).text);
            found |= kind == NONE ? 0 : kind_bit(costed_as(kind)) & kinds;
        }
    }
    return found && !(found & (found - 1)) ? __builtin_ctz((unsigned)found) : NONE;
}

static bool find_kind(const TestRun *run, const Hints *hints, OpKind *kind, Error *error) {
    int kinds = possible_kinds(run);
    int first = __builtin_ctz((unsigned)kinds);
    int found = kinds == kind_bit(first) ? first : kind_in_name(base_name(run->site.file), kinds);
    int hinted = hints->collective ? collective_named(hints->collective) : NONE;
    if (hinted != NONE && kinds & kind_bit(costed_as(hinted))) {
        found = (int)costed_as(hinted);
    }
    found = run->program.text[0] ? collective_named(run->program.text) : found;
    if (found == NONE) {
        return fail_at(error, &run->site, "this run could be %s or %s; say which with --collective",
                       collective_name(first), collective_name(__builtin_ctz((unsigned)(kinds & (kinds - 1)))));
    }
    *kind = found;
    return true;
}

// Reads "2x8" as nodes and GPUs a node.
static Placement placement_in_name(const char *name) {
    for (const char *at = name; *at; at++) {
        const char *rest = at;
        int64_t nodes = at > name && is_digit(at[-1]) ? NONE : read_count(&rest);
        if (nodes > 0 && *rest++ == 'x') {
            int64_t ranks = nodes * read_count(&rest);
            if (ranks > 0 && ranks <= WORLD_LIMIT) {
                return (Placement){.ranks = (int)ranks, .nodes = (int)nodes};
            }
        }
    }
    return (Placement){0};
}

static bool ranks_fit(const TestRun *run, OpKind kind, int ranks) {
    if (kind == OP_ALL_REDUCE) {
        return ranks > 0 && bandwidths_fit(run, bus_factor(kind, ranks));
    }
    return ranks > 0 && (shares_of(run) == 1 || shares_of(run) == ranks);
}

// 0 if the figures do not decide it.
static int ranks_from_figures(const TestRun *run, OpKind kind) {
    const TestRow *row = fastest_row(run);
    if (kind != OP_ALL_REDUCE) {
        return shares_of(run) > 1 ? shares_of(run) : 0;
    }
    double gap = row->algbw > 0 ? 2 - row->busbw / row->algbw : 0;
    int ranks = gap > 2.0 / WORLD_LIMIT ? (int)lround(2 / gap) : 0;
    return ranks_fit(run, kind, ranks) && !ranks_fit(run, kind, ranks - 1) && !ranks_fit(run, kind, ranks + 1) ? ranks
                                                                                                               : 0;
}

static void list_hosts(const TestRun *run, Arena *arena, SizeSweep *sweep) {
    Map seen = {0};
    sweep->hosts = arena_new(arena, const char *, run->hosts.count + 1);
    vec_each (host, &run->hosts) {
        if (map_number(&seen, hash_bytes(*host, strlen(*host))) == sweep->host_count) {
            sweep->hosts[sweep->host_count++] = *host;
        }
    }
    map_free(&seen);
}

static bool find_placement(const TestRun *run, const Hints *hints, Measurements *measurements, SizeSweep *sweep,
                           Error *error) {
    enum { USUAL_NODE = 8 };
    Placement *placement = &sweep->placement;
    if (ranks_fit(run, sweep->kind, (int)run->hosts.count)) {
        list_hosts(run, &measurements->arena, sweep);
        *placement = (Placement){.ranks = (int)run->hosts.count, .nodes = sweep->host_count};
        return true;
    }
    Placement named = placement_in_name(base_name(run->site.file));
    int per_node = hints->gpus_per_node ? hints->gpus_per_node : USUAL_NODE;
    int ranks = ranks_from_figures(run, sweep->kind);
    int stated = hints->nodes ? (int)MIN((int64_t)hints->nodes * per_node, WORLD_LIMIT) : named.ranks;
    if (!ranks && !ranks_fit(run, sweep->kind, stated)) {
        return fail_at(error, &run->site,
                       "this run does not list all its devices, and its figures do not give their number; give --nodes "
                       "and --set gpus_per_node, or put both in the file's name, as in 2x8");
    }
    ranks = ranks ? ranks : stated;
    *placement = (Placement){.ranks = ranks, .nodes = MIN(hints->nodes, ranks)};
    if (!placement->nodes) {
        placement->nodes = named.ranks == ranks ? named.nodes : (ranks + per_node - 1) / per_node;
    }
    if (!hints->nodes && named.ranks != ranks && !hints->gpus_per_node) {
        measurements_warn(measurements,
                          "%s:%d: no list of devices; assuming that the %d ranks ran %d to a node (see --nodes)",
                          run->site.file, run->site.line, ranks, MIN(ranks, per_node));
    }
    return true;
}

// NULL if it can be used.
static const char *fault_of(const TestRun *run) {
    if (!run->rows.count) {
        return "it has no complete row of a size above 0";
    }
    if (run->failed || run->host_times) {
        return run->failed ? "its results were wrong" : "its times are the host's (-C)";
    }
    if (run->program.text[0] && collective_named(run->program.text) == NONE) {
        return "there is no model of its operation";
    }
    bool alone = fastest_row(run)->algbw > 10 * ROUNDING && bandwidths_fit(run, 0);
    return alone ? "it has only one rank" : NULL;
}

bool test_run_add(const TestRun *run, const Hints *hints, Measurements *measurements, Error *error) {
    SizeSweep sweep = {.site = run->site, .hardware = run->hardware};
    const char *fault = fault_of(run);
    if (fault) {
        measurements_warn(measurements, "%s:%d: this run is left out, since %s", run->site.file, run->site.line, fault);
        return true;
    }
    if (!find_kind(run, hints, &sweep.kind, error) || !find_placement(run, hints, measurements, &sweep, error)) {
        return false;
    }
    if (run->gpus_per_thread > 1) {
        measurements_warn(measurements,
                          "%s: one thread drove %d GPUs, so small sizes show its launches and not NCCL's latency; "
                          "run a process for each GPU",
                          run->site.file, run->gpus_per_thread);
    }
    int index = (int)vec_push(&measurements->sweeps, sweep);
    vec_each (row, &run->rows) {
        vec_push(&measurements->samples, (Sample){index, row->line, row->bytes, row->time});
    }
    return true;
}
