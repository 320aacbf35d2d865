// `group`, and the groups that it stands for.
#include <assert.h>

#include "traces/language/recorded/recorded.h"

// Each group's name has an entry for each rank.
enum { MEMBERSHIP_LIMIT = 64 * 1000 * 1000, GROUP_LIMIT = 2 * WORLD_LIMIT - 1 };

static bool take_one_of(Parser *parser, const char *one, const char *other, bool *is_other) {
    *is_other = looking_at(parser, other);
    return *is_other || looking_at(parser, one) ? advance(parser)
                                                : expected(parser, phrase("%s or %s", one, other).text);
}

static bool parse_group_option(Parser *parser, GroupDeclaration *group) {
    bool dumps = parser->schedule->origin == FROM_DUMPS;
    bool other = false;
    bool sound = true;
    if (looking_at(parser, "backend")) {
        sound = advance(parser) && expect(parser, "=") && take_one_of(parser, "nccl", "gloo", &other);
        group->backend = other ? BACKEND_GLOO : BACKEND_NCCL;
    } else if (looking_at(parser, "name")) {
        sound = advance(parser) && expect(parser, "=") && take_string(parser, "a name in quotes", &group->shown_name);
    } else if (dumps && looking_at(parser, "ends")) {
        sound = advance(parser) && expect(parser, "=") && take_one_of(parser, "done", "retired", &other);
        group->ends = other ? PROGRESS_RETIRED : PROGRESS_DONE;
    } else if (dumps && looking_at(parser, "outsiders")) {
        sound = advance(parser) && expect(parser, "=") && parse_rank_list(parser, &group->outsiders);
    } else {
        sound = parse_fact(parser, GROUP_FACTS, &group->facts, &other) &&
                (other || expected(parser, "'backend' or 'name'"));
    }
    return sound;
}

GroupDeclaration *declare_group(Parser *parser, const Token *name) {
    Name *known = name_mention(parser, &parser->groups, name);
    known->defined = true;
    vec_push(&parser->declarations,
             (GroupDeclaration){.family = known->index, .site = name->site, .backend = NONE, .ends = NONE});
    return &vec_last(&parser->declarations);
}

void declare_world_group(Parser *parser) {
    GroupDeclaration *world = declare_group(parser, &(Token){.text = "world", .site = parser->lexer.site});
    world->all = world->implicit = true;
}

bool parse_group(Parser *parser, const Token *word) {
    (void)word;
    Token name;
    if (!take_name(parser, "the group's name", &name) || !expect(parser, "=")) {
        return false;
    }
    bool known = name_find(parser, &parser->groups, name.text);
    GroupDeclaration *group = declare_group(parser, &name);
    bool sound = false;
    if (looking_at(parser, "all")) {
        group->all = true;
        sound = advance(parser);
    } else if (looking_at(parser, "split")) {
        group->key = advance(parser) ? parse_argument(parser) : NULL;
        sound = group->key != NULL;
    } else {
        sound = looking_at(parser, "[") ? parse_rank_list(parser, &group->members)
                                        : expected(parser, "[RANKS], all or split (...)");
    }
    while (sound && !at_statement_end(parser)) {
        sound = parse_group_option(parser, group);
    }
    bool replaces_world = group->family == 0 && parser->declarations.items[0].implicit;
    if (sound && known && !group->shown_name && !(replaces_world && parser->schedule->origin != FROM_TEXT)) {
        return fail_at(parser->error, &name.site, "there is already a group '%s'", name.text);
    }
    if (replaces_world) {
        vec_remove(&parser->declarations, 0);
    }
    return sound;
}

typedef VEC(Ranks) Parts;

static bool split_members(Parser *parser, const Expr *key, Parts *parts) {
    Map by_value = {0};
    bool sound = true;
    for (Scope scope = {.world = parser->world}; sound && scope.rank < parser->schedule->world; scope.rank++) {
        int64_t value = 0;
        sound = expr_whole(key, &scope, &value, parser->error);
        size_t part = map_number(&by_value, (uint64_t)value);
        if (part >= parts->count) {
            vec_push(parts, (Ranks){0});
        }
        assert(parts->items);
        vec_push(&parts->items[part], scope.rank);
    }
    map_free(&by_value);
    return sound;
}

static bool find_members(Parser *parser, const GroupDeclaration *declaration, Parts *parts) {
    if (declaration->key) {
        return split_members(parser, declaration->key, parts);
    }
    IntVec members = {0};
    for (int rank = 0; declaration->all && rank < parser->schedule->world; rank++) {
        vec_push(&members, rank);
    }
    bool sound = declaration->all || list_ranks(parser, &declaration->members, &declaration->site, &members);
    // A recording keeps the order that its job had.
    if (parser->schedule->origin == FROM_TEXT || declaration->facts.inferred) {
        ranks_tidy(&members);
    }
    vec_push(parts, members);
    return sound;
}

static bool add_group(Parser *parser, const GroupDeclaration *declaration, const IntVec *members) {
    Schedule *schedule = parser->schedule;
    const Family *family = &schedule->families.items[declaration->family];
    vec_each (rank, members) {
        if (family->by_rank[*rank].group != NONE) {
            return fail_at(parser->error, &declaration->site, "rank %d is already in a group '%s'", *rank,
                           family->name);
        }
    }
    int backend = declaration->backend == NONE ? schedule->settings.backend : declaration->backend;
    int index = schedule_add_group(schedule, declaration->shown_name ? declaration->shown_name : family->name, members,
                                   backend == BACKEND_GLOO);
    Group *group = &schedule->groups.items[index];
    copy_facts(GROUP_FACTS, group, &declaration->facts);
    group->true_size = MAX(group->true_size, group->size);
    schedule_enrol(schedule, declaration->family, index);
    IntVec outsiders = {0};
    bool sound = list_ranks(parser, &declaration->outsiders, &declaration->site, &outsiders);
    vec_each (rank, &outsiders) {
        vec_push(&schedule->recorded[*rank].foreign_groups, index);
    }
    vec_free(&outsiders);
    return sound;
}

static bool make_declared(Parser *parser, GroupDeclaration *declaration) {
    Schedule *schedule = parser->schedule;
    if ((int64_t)declaration->family * schedule->world > MEMBERSHIP_LIMIT ||
        schedule->groups.count + schedule->world > GROUP_LIMIT) {
        return fail_at(parser->error, &declaration->site,
                       "there are too many groups: the limits are %d groups, and %d names times ranks", WORLD_LIMIT,
                       MEMBERSHIP_LIMIT);
    }
    while (schedule->families.count <= (size_t)declaration->family) {
        schedule_add_family(schedule, parser->groups.names.items[schedule->families.count].text);
    }
    schedule->families.items[declaration->family].names_backend = declaration->backend != NONE;
    Parts parts = {0};
    bool sound = find_members(parser, declaration, &parts);
    declaration->first_group = (int)schedule->groups.count;
    vec_each (members, &parts) {
        sound = sound && add_group(parser, declaration, members);
        vec_free(members);
    }
    declaration->end_group = (int)schedule->groups.count;
    vec_free(&parts);
    return sound;
}

static bool uses_world(const Parser *parser) {
    vec_each (statement, &parser->program) {
        if (statement->family == 0) {
            return true;
        }
        statement = statement->kind == STMT_BATCH ? &parser->program.items[statement->jump] : statement;
    }
    return false;
}

bool make_groups(Parser *parser) {
    // A recording that never used the default group does not know who is in it.
    bool needs_world = parser->schedule->origin == FROM_TEXT || uses_world(parser);
    vec_each (declaration, &parser->declarations) {
        if ((!declaration->implicit || needs_world) && !make_declared(parser, declaration)) {
            return false;
        }
    }
    return true;
}
