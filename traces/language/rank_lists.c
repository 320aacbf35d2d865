// Lists of ranks, as in [0, 2, 4..7].
#include "traces/language/parser.h"

bool parse_rank_list(Parser *parser, RankList *list) {
    if (!looking_at(parser, "[")) {
        return expected(parser, "a list of ranks such as [0, 2..5]");
    }
    do {
        if (!advance(parser)) {
            return false;
        }
        if (list->count && looking_at(parser, "]")) {
            break;
        }
        const Expr *first = parse_bound(parser);
        const Expr *last = first;
        if (first && looking_at(parser, "..")) {
            last = advance(parser) ? parse_bound(parser) : NULL;
        }
        if (!last) {
            return false;
        }
        if (first->varies || last->varies) {
            return fail_at(parser->error, &first->site, "a list of members cannot depend on the rank; use split (...)");
        }
        vec_push(list, first);
        vec_push(list, last);
    } while (looking_at(parser, ","));
    return looking_at(parser, "]") ? advance(parser) : expected(parser, "',' or ']'");
}

bool list_ranks(Parser *parser, const RankList *list, const Site *site, IntVec *ranks) {
    const Scope scope = {.world = parser->world};
    int world = parser->schedule->world;
    for (size_t i = 0; i < list->count; i += 2) {
        const Expr *const *ends = &list->items[i];
        int64_t first = 0;
        int64_t last = 0;
        if (!expr_whole(ends[0], &scope, &first, parser->error) || !expr_whole(ends[1], &scope, &last, parser->error)) {
            return false;
        }
        if (first < 0 || last >= world) {
            return fail_at(parser->error, &ends[first >= 0]->site, "there is no rank %lld: the ranks are 0 to %d",
                           (long long)(first < 0 ? first : last), world - 1);
        }
        if (last < first) {
            return fail_at(parser->error, &ends[0]->site, "this range of ranks ends before it starts");
        }
        for (int64_t rank = first; rank <= last && ranks->count <= (size_t)world; rank++) {
            vec_push(ranks, (int)rank);
        }
    }
    Ranks distinct = {0};
    ranks_add_all(&distinct, ranks);
    ranks_tidy(&distinct);
    bool repeats = distinct.count < ranks->count;
    vec_free(&distinct);
    return !repeats || fail_at(parser->error, site, "this lists a rank twice");
}
