// `measured`, and what a statement makes of the series that it names.
#include "traces/language/recorded/recorded.h"

bool parse_measured(Parser *parser, const Token *word) {
    if (parser->schedule->origin == FROM_DUMPS) {
        return refuse_for_origin(parser, &word->site, "'measured'", FROM_PROFILES);
    }
    Name *name = NULL;
    if (!take_mention(parser, &parser->series, "the series' name", true, &name)) {
        return false;
    }
    vec_push(&parser->measured, (MeasuredDeclaration){.series = name->index, .site = word->site});
    MeasuredDeclaration *declaration = &vec_last(&parser->measured);
    if (!parse_rank_list(parser, &declaration->ranks)) {
        return false;
    }
    if (parser->token.kind != TOKEN_STRING) {
        return expected(parser, "the samples, in quotes");
    }
    const char *flaw = read_pieces(parser->token.text, &declaration->pieces);
    if (flaw) {
        Site site = parser->token.site;
        site.column += (int)(flaw - parser->token.text) + 1;
        return fail_at(parser->error, &site,
                       "expected samples in nanoseconds, such as \"900, 950\" or \"h20 k900, h25 k950\"");
    }
    return advance(parser);
}

static bool index_declaration(Sampler *sampler, int index) {
    Parser *parser = sampler->parser;
    const MeasuredDeclaration *declaration = &parser->measured.items[index];
    IntVec ranks = {0};
    bool sound = list_ranks(parser, &declaration->ranks, &declaration->site, &ranks);
    vec_each (rank, &ranks) {
        uint64_t key = key_of_pair(declaration->series, *rank);
        if (sound && map_get(&sampler->declarations, key) != NONE) {
            sound = fail_at(parser->error, &declaration->site, "this series already has samples for rank %d", *rank);
        }
        map_put(&sampler->declarations, key, index);
    }
    vec_free(&ranks);
    vec_each (piece, &declaration->pieces) {
        sum_add(&sampler->sums[declaration->series], piece);
    }
    return sound;
}

bool sampler_init(Sampler *sampler, Parser *parser) {
    *sampler = (Sampler){.parser = parser, .sums = memory_zeroed(parser->series.names.count, sizeof(SeriesSum))};
    for (size_t i = 0; i < parser->measured.count; i++) {
        if (!index_declaration(sampler, (int)i)) {
            return false;
        }
    }
    return true;
}

void sampler_free(Sampler *sampler) {
    free(sampler->sums);
    map_free(&sampler->declarations);
    map_free(&sampler->places);
    vec_free(&sampler->sample);
}

bool parse_series(Parser *parser, const Formulas *formulas) {
    Name *name = NULL;
    if (map_get(&parser->series_by_formulas, (uintptr_t)formulas) != NONE) {
        return fail_at(parser->error, &parser->token.site, "'measured=' is given twice");
    }
    if (!advance(parser) || !expect(parser, "=") ||
        !take_mention(parser, &parser->series, "a series' name", false, &name)) {
        return false;
    }
    map_put(&parser->series_by_formulas, (uintptr_t)formulas, name->index);
    return true;
}

int series_of(const Parser *parser, const Statement *statement) {
    return map_get(&parser->series_by_formulas, (uintptr_t)statement->formulas);
}

bool refuse_series(Parser *parser, const Statement *statement) {
    return fail_at(parser->error, statement->formulas->written,
                   "'%s' was measured of another kind of statement; leave 'measured=' out",
                   parser->series.names.items[series_of(parser, statement)].text);
}

static bool suits(const SeriesSum *sum, const Statement *written) {
    bool on_device = sum->has[PIECE_KERNEL] || sum->has[PIECE_COPY];
    if (!on_device && !sum->has[PIECE_HOST] && !sum->has[PIECE_HOST_COMPUTE]) {
        return written->kind != STMT_CPU;
    }
    return !sum->has[PIECE_OWN] && written->kind == (on_device ? STMT_COMPUTE : STMT_CPU);
}

static Time scaled(Time time, const SeriesSum *sum, bool of_host, Time wanted) {
    Time mean = shown_mean(sum, of_host);
    return mean ? time_scale(time, (double)wanted / (double)mean) : 0;
}

// Samples that took no time cannot be scaled, so the first piece gets it all.
static void fill_empty(Pieces *sample, const SeriesSum *sum, bool of_host, Time wanted) {
    if (!wanted || (of_host ? sum->host : sum->device)) {
        return;
    }
    vec_each (piece, sample) {
        if (is_on_host(piece->kind) == of_host) {
            piece->time = wanted;
            return;
        }
    }
    vec_insert(sample, 0, (Piece){.time = wanted, .kind = PIECE_HOST});
}

bool next_sample(Sampler *sampler, const Statement *written, int rank, Time host, Time device) {
    int series = series_of(sampler->parser, written);
    uint64_t key = key_of_pair(series, rank);
    int declaration = map_get(&sampler->declarations, key);
    sampler->sample.count = 0;
    if (declaration == NONE) {
        return true;
    }
    const SeriesSum *sum = &sampler->sums[series];
    if (!suits(sum, written)) {
        return refuse_series(sampler->parser, written);
    }
    const Pieces *pieces = &sampler->parser->measured.items[declaration].pieces;
    size_t at = MAX(map_get(&sampler->places, key), 0);
    for (bool more = true; more; at++) {
        Piece piece = pieces->items[at];
        piece.time = scaled(piece.time, sum, is_on_host(piece.kind), is_on_host(piece.kind) ? host : device);
        vec_push(&sampler->sample, piece);
        more = !piece.ends_sample;
    }
    map_put(&sampler->places, key, (int)(at % pieces->count));
    fill_empty(&sampler->sample, sum, true, host);
    fill_empty(&sampler->sample, sum, false, device);
    return true;
}
