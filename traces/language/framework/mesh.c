// `mesh pp=2 dp=-1 tp=8`: a group for each dimension, laid out as by init_device_mesh, with the last one innermost.
#include "traces/language/framework/framework.h"

enum { DIMENSION_LIMIT = 16, INFERRED = -1 };

typedef struct {
    Token name;
    int64_t size;
} MeshDimension;

static bool take_dimension(Parser *parser, MeshDimension *dimension) {
    if (!take_name(parser, "NAME=SIZE", &dimension->name) || !expect(parser, "=")) {
        return false;
    }
    const Expr *size = parse_argument(parser);
    if (!constant_whole(parser, size, &dimension->size)) {
        return false;
    }
    return dimension->size == INFERRED || (dimension->size >= 1 && dimension->size <= parser->world) ||
           fail_at(parser->error, &size->site, "a dimension has from 1 to %d ranks, or -1 for what is left",
                   parser->world);
}

static bool fit_to_world(Parser *parser, const Token *word, MeshDimension *dimensions, int count) {
    MeshDimension *inferred = NULL;
    double product = 1;
    for (MeshDimension *dimension = dimensions; dimension < dimensions + count; dimension++) {
        if (dimension->size == INFERRED && inferred) {
            return fail_at(parser->error, &dimension->name.site, "only one dimension can be -1");
        }
        inferred = dimension->size == INFERRED ? dimension : inferred;
        product *= dimension == inferred ? 1 : (double)dimension->size;
    }
    if (product > parser->world || (inferred ? parser->world % (int)product : parser->world != (int)product)) {
        return fail_at(parser->error, &word->site, "these dimensions make %.0f ranks, %s the world's %d", product,
                       inferred ? "which does not divide" : "and not", parser->world);
    }
    if (inferred) {
        inferred->size = parser->world / (int)product;
    }
    return true;
}

// Ranks are in one group if they differ in this dimension alone.
static bool declare_dimension(Parser *parser, const MeshDimension *dimension, int64_t stride) {
    Arena *arena = &parser->schedule->arena;
    if (name_find(parser, &parser->groups, dimension->name.text)) {
        return fail_at(parser->error, &dimension->name.site, "there is already a group '%s'", dimension->name.text);
    }
    int64_t *keys = arena_new(arena, int64_t, parser->world);
    for (int rank = 0; rank < parser->world; rank++) {
        keys[rank] = rank - rank / stride % dimension->size * stride;
    }
    Expr *key = arena_new(arena, Expr, 2);
    key[1] = (Expr){.kind = EXPR_RANK};
    key[0] =
        (Expr){.kind = EXPR_LOOKUP, .table = keys, .value.whole = parser->world, .left = key + 1, .right = key + 1};
    declare_group(parser, &dimension->name)->key = key;
    return true;
}

bool parse_mesh(Parser *parser, const Token *word) {
    MeshDimension dimensions[DIMENSION_LIMIT];
    int count = 0;
    if (!parser->world) {
        return fail_at(parser->error, &word->site, "a mesh needs a line such as 'world 16' above it");
    }
    do {
        if (count == DIMENSION_LIMIT) {
            return fail_at(parser->error, &parser->token.site, "a mesh can have %d dimensions", DIMENSION_LIMIT);
        }
        if (!take_dimension(parser, &dimensions[count++])) {
            return false;
        }
    } while (!at_statement_end(parser));
    bool sound = fit_to_world(parser, word, dimensions, count);
    int64_t stride = parser->world;
    for (int i = 0; sound && i < count; i++) {
        stride /= dimensions[i].size;
        sound = strcmp(dimensions[i].name.text, "_") == 0 || declare_dimension(parser, &dimensions[i], stride);
    }
    return sound;
}
