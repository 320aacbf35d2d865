#include "cli/pictures/hang_view.h"

#include "analysis/standstill/diagnosis.h"
#include "cli/pictures/drawings.h"

enum { MOST_EXCERPTS = 24, MOST_BLOCKAGES = 8192 };

static uint64_t hash_text(const char *text) {
    return hash_bytes(text, strlen(text));
}

static uint64_t hash_call(const ShownCall *call) {
    const int64_t traits[] = {call->number,  call->group ? (int64_t)hash_text(call->group->name) : 0,
                              call->state,   call->is_set_up,
                              call->differs, call->words ? (int64_t)hash_text(call->words) : 0};
    return hash_bytes(&call->operation, sizeof call->operation) + hash_bytes(traits, sizeof traits);
}

static bool is_named(const Report *report, int rank) {
    const Finding *first = report->findings.items;
    return report->findings.count && (ranks_contain(&first->waiting, rank) || ranks_contain(&first->absent, rank));
}

void hang_view_add_rank(HangView *hang_view, int rank, const ShownCalls *calls, size_t at, const char *ending) {
    const Scene *scene = hang_view->scene;
    if (scene->wanted.count && !ranks_contain(&scene->wanted, rank)) {
        return;
    }
    size_t first = at - MIN(at, CALLS_BEFORE);
    size_t end = MIN(at + CALLS_FROM, calls->count);
    CallWindow excerpt = {.count = (int)(end - first),
                          .at = (int)(at - first),
                          .has_earlier = first > 0,
                          .has_later = end < calls->count,
                          .culprit = ranks_contain(&scene->culprits, rank),
                          .is_named = is_named(scene->result->report, rank)};
    uint64_t content =
        hash_text(ending) + key_of_pair(excerpt.at, 4 * excerpt.is_named + 2 * excerpt.has_later + excerpt.culprit);
    for (size_t i = first; i < end; i++) {
        excerpt.calls[i - first] = calls->items[i];
        content = hash_mix(content) + hash_call(&calls->items[i]);
    }
    size_t index = map_number(&hang_view->excerpt_by_content, content);
    if (index == hang_view->excerpts.count) {
        excerpt.ending = arena_format(&hang_view->arena, "%s", ending);
        vec_push(&hang_view->excerpts, excerpt);
    }
    vec_push(&hang_view->excerpts.items[index].ranks, rank);
}

Blockage *hang_view_add_blockage(HangView *hang_view, const char *group) {
    vec_push(&hang_view->blockages, (Blockage){.group = group});
    map_free(&hang_view->side_by_content);
    hang_view->side_by_content = (Map){0};
    return &vec_last(&hang_view->blockages);
}

void hang_view_add_side(HangView *hang_view, int rank, const char *action, const Site *site) {
    Blockage *blockage = &vec_last(&hang_view->blockages);
    size_t index = map_number(&hang_view->side_by_content, hash_text(action) + hash_mix((uintptr_t)site));
    if (index == blockage->sides.count) {
        vec_push(&blockage->sides, (Row){.action = arena_format(&hang_view->arena, "%s", action), .site = site});
    }
    vec_push(&blockage->sides.items[index].ranks, rank);
}

Phrase call_name(const ShownCall *call) {
    if (call->words) {
        return phrase("%s", call->words);
    }
    if (call->is_set_up && call->operation.kind == OP_OTHER) {
        return phrase("destroy");
    }
    return phrase("%s%s", call->is_set_up ? "set-up for " : "", describe_operation(&call->operation, call->group).text);
}

static void add_edges(HangView *hang_view, const Finding *finding) {
    vec_each (edge, &finding->edges) {
        ranks_add_all(&hang_view_add_blockage(hang_view, edge->group)->absent, &edge->waits_for);
        vec_each (rank, &edge->ranks) {
            hang_view_add_side(hang_view, *rank, edge->operation, edge->site);
        }
    }
}

// Where no run and no dump shows the waiting, the findings still do.
static void add_finding(HangView *hang_view, const Finding *finding) {
    if (finding->edges.count) {
        add_edges(hang_view, finding);
        return;
    }
    if (finding->kind > FINDING_TIMEOUT || !finding->waiting.count) {
        return;
    }
    Blockage *blockage = hang_view_add_blockage(hang_view, finding->group);
    bool is_sure = hang_view->scene->result->report->verdict != VERDICT_UNKNOWN;
    blockage->differs = finding->kind <= FINDING_SWAPPED;
    ranks_add_all(is_sure ? &blockage->absent : &blockage->doubtful, &finding->absent);
    vec_each (row, &finding->rows) {
        vec_each (rank, &row->ranks) {
            if (ranks_contain(&finding->waiting, *rank)) {
                hang_view_add_side(hang_view, *rank, row->action, row->site);
            }
        }
    }
}

// Culprits, the rest of the finding's ranks, and then the largest sets. Equal ones go by rank, so that a chain reads in
// order.
static int compare_excerpts(const void *left, const void *right) {
    const CallWindow *a = left;
    const CallWindow *b = right;
    return a->culprit != b->culprit           ? ORDER(b->culprit, a->culprit)
           : a->is_named != b->is_named       ? ORDER(b->is_named, a->is_named)
           : a->ranks.count != b->ranks.count ? ORDER(b->ranks.count, a->ranks.count)
                                              : ORDER(a->ranks.items[0], b->ranks.items[0]);
}

static void put_call(yajl_gen json, const ShownCall *call) {
    static const char *const states[] = {
        [CALL_DONE] = "done", [CALL_ISSUED] = "issued", [CALL_UNFINISHED] = "unfinished", [CALL_QUEUED] = "queued"};
    yajl_gen_map_open(json);
    put_string(key(json, "name"), call_name(call).text);
    put_string(key(json, "group"), call->group ? call->group->name : NULL);
    yajl_gen_integer(key(json, "number"), call->is_set_up ? 0 : call->number);
    put_string(key(json, "state"), states[call->state]);
    yajl_gen_bool(key(json, "differs"), call->differs);
    put_site(json, call->operation.site);
    yajl_gen_map_close(json);
}

static void put_excerpt(yajl_gen json, const CallWindow *excerpt) {
    yajl_gen_map_open(json);
    put_ranks(key(json, "ranks"), &excerpt->ranks);
    yajl_gen_bool(key(json, "culprit"), excerpt->culprit);
    yajl_gen_integer(key(json, "at"), excerpt->at);
    yajl_gen_bool(key(json, "has_earlier"), excerpt->has_earlier);
    put_string(key(json, "ending"), excerpt->has_later ? NULL : excerpt->ending);
    yajl_gen_array_open(key(json, "calls"));
    for (int i = 0; i < excerpt->count; i++) {
        put_call(json, &excerpt->calls[i]);
    }
    yajl_gen_array_close(json);
    yajl_gen_map_close(json);
}

static void put_excerpts(yajl_gen json, HangView *hang_view) {
    vec_each (excerpt, &hang_view->excerpts) {
        ranks_tidy(&excerpt->ranks);
    }
    vec_sort(&hang_view->excerpts, compare_excerpts);
    int shown = 0;
    size_t left_out = 0;
    yajl_gen_array_open(key(json, "sequences"));
    vec_each (excerpt, &hang_view->excerpts) {
        if (shown < (excerpt->culprit ? MOST_EXCERPTS / 2 : MOST_EXCERPTS)) {
            put_excerpt(json, excerpt);
            shown++;
        } else {
            left_out += excerpt->ranks.count;
        }
    }
    yajl_gen_array_close(json);
    yajl_gen_integer(key(json, "ranks_without_sequence"), (long long)left_out);
}

static void put_blockage(yajl_gen json, const Blockage *blockage) {
    yajl_gen_map_open(json);
    put_string(key(json, "group"), blockage->group);
    yajl_gen_bool(key(json, "differs"), blockage->differs);
    put_ranks(key(json, "absent"), &blockage->absent);
    put_ranks(key(json, "doubtful"), &blockage->doubtful);
    yajl_gen_array_open(key(json, "sides"));
    vec_each (side, &blockage->sides) {
        yajl_gen_map_open(json);
        put_ranks(key(json, "ranks"), &side->ranks);
        put_string(key(json, "action"), side->action);
        put_site(json, side->site);
        yajl_gen_map_close(json);
    }
    yajl_gen_array_close(json);
    yajl_gen_map_close(json);
}

static void hang_view_free(HangView *hang_view) {
    vec_each (excerpt, &hang_view->excerpts) {
        vec_free(&excerpt->ranks);
    }
    vec_each (blockage, &hang_view->blockages) {
        vec_each (side, &blockage->sides) {
            vec_free(&side->ranks);
        }
        vec_free(&blockage->sides);
        vec_free(&blockage->absent);
        vec_free(&blockage->doubtful);
    }
    vec_free(&hang_view->excerpts);
    vec_free(&hang_view->blockages);
    map_free(&hang_view->excerpt_by_content);
    map_free(&hang_view->side_by_content);
    arena_free(&hang_view->arena);
}

void put_hang_view(yajl_gen json, const Scene *scene) {
    const Report *report = scene->result->report;
    HangView hang_view = {.scene = scene};
    if (scene->schedule->origin == FROM_DUMPS) {
        hang_view_of_dumps(&hang_view);
    } else if (scene->schedule->origin == FROM_LOGS) {
        hang_view_of_logs(&hang_view);
    } else if (scene->stuck && report->verdict != VERDICT_OK) {
        hang_view_of_run(&hang_view);
    }
    // Later findings can be about other runs, or repeat the first.
    if (!hang_view.blockages.count && report->findings.count) {
        add_finding(&hang_view, report->findings.items);
    }
    put_excerpts(json, &hang_view);
    yajl_gen_array_open(key(json, "blockages"));
    for (size_t i = 0; i < MIN(hang_view.blockages.count, MOST_BLOCKAGES) && report->verdict != VERDICT_OK; i++) {
        put_blockage(json, &hang_view.blockages.items[i]);
    }
    yajl_gen_array_close(json);
    hang_view_free(&hang_view);
}
