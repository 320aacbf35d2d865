#include "analysis/fixes/draft.h"

#include <strings.h>

static size_t offset_of(const Draft *draft, const Token *token, const char *in_its_line) {
    return draft->line_starts.items[token->site.line - 1] + (size_t)(in_its_line - token->site.source);
}

TextRange extent_of_words(const Draft *draft, int first, int end) {
    const Token *head = token_at(draft, first);
    const Token *tail = token_at(draft, end - 1);
    return (TextRange){offset_of(draft, head, head->begin), offset_of(draft, tail, tail->end)};
}

// Gives the word after the last of the block's clauses, or `word` if it has none.
static int place_block(Draft *draft, const IntVec *block, int parent, int branch, int word) {
    vec_each (clause, block) {
        for (int each = 0; each < branch_count(draft, *clause); each++) {
            const Branch *part = branch_of(draft, *clause, each);
            word = place_block(draft, &part->children, *clause, each, part->end);
            while (part->has_block && !word_is(&draft->outline, word++, "}")) {
            }
        }
        draft->positions[*clause] = (Position){extent_of_words(draft, branch_of(draft, *clause, 0)->first, word),
                                               parent, branch, (int)(clause - block->items)};
    }
    return word;
}

bool draft_parse(const char *file, const char *text, const Assignments *overrides, Draft *draft, Error *error) {
    *draft = (Draft){0};
    draft->text = arena_string(&draft->arena, text, strlen(text));
    if (!outline_parse(file, draft->text, overrides, &draft->outline, error)) {
        return false;
    }
    const char *first_break = text + strcspn(text, "\r\n");
    draft->newline = starts_with(first_break, "\r\n") ? "\r\n" : *first_break == '\r' ? "\r" : "\n";
    vec_push(&draft->line_starts, 0);
    for (const char *at = first_break; *at; at += strcspn(at, "\r\n")) {
        at += 1 + starts_with(at, "\r\n");
        vec_push(&draft->line_starts, (size_t)(at - text));
    }
    draft->positions = arena_new(&draft->arena, Position, draft->outline.clauses.count);
    place_block(draft, &draft->outline.top, NONE, 0, 0);
    return true;
}

void draft_free(Draft *draft) {
    outline_free(&draft->outline);
    vec_free(&draft->line_starts);
    arena_free(&draft->arena);
}

const char *draft_text(Draft *draft, TextRange extent) {
    return arena_string(&draft->arena, draft->text + extent.begin, extent.end - extent.begin);
}

// A statement with `at=` has its place in the user's program as its site.
static const Site *as_written(const Schedule *schedule, const Site *site) {
    const Program *program = &schedule->programs.items[0];
    for (int i = 0; site && !site->source && i < program->count; i++) {
        if (program->statements[i].operation.site == site && program->statements[i].formulas) {
            return program->statements[i].formulas->written;
        }
    }
    return site;
}

int clause_at(const Draft *draft, const Schedule *schedule, const Site *site) {
    site = as_written(schedule, site);
    if (!site || !site->source || site->line < 1 || (size_t)site->line > draft->line_starts.count) {
        return NONE;
    }
    size_t offset = draft->line_starts.items[site->line - 1] + (size_t)site->column - 1;
    int clause = (int)draft->outline.clauses.count - 1;
    while (clause >= 0 &&
           (offset < draft->positions[clause].extent.begin || offset >= draft->positions[clause].extent.end)) {
        clause--;
    }
    return clause;
}

bool is_a(const Draft *draft, int clause, const char *keyword) {
    return clause != NONE && clause_is(&draft->outline, clause, keyword);
}

OpKind operation_of(const Draft *draft, int clause) {
    OpKind kind = 0;
    while (kind < OP_OTHER && !is_a(draft, clause, op_info(kind)->name)) {
        kind++;
    }
    return kind;
}

bool communicates(const Draft *draft, int clause) {
    return operation_of(draft, clause) != OP_OTHER || is_a(draft, clause, "batch");
}

bool is_inside(const Draft *draft, int clause, int outer) {
    while (clause != NONE && clause != outer) {
        clause = parent_of(draft, clause);
    }
    return clause != NONE;
}

int enclosing(const Draft *draft, int clause, const char *keyword) {
    do {
        clause = clause == NONE ? NONE : parent_of(draft, clause);
    } while (clause != NONE && !is_a(draft, clause, keyword));
    return clause;
}

int sibling(const Draft *draft, int clause, int distance) {
    const Position *position = &draft->positions[clause];
    const IntVec *block = position->parent == NONE ? &draft->outline.top
                                                   : &branch_of(draft, position->parent, position->branch)->children;
    int place = position->place + distance;
    return place >= 0 && (size_t)place < block->count ? block->items[place] : NONE;
}

int option_word(const Draft *draft, int clause, const char *key) {
    const Branch *words = branch_of(draft, clause, 0);
    for (int word = words->first + 1; word + 2 < words->end; word++) {
        if (word_is(&draft->outline, word, key) && word_is(&draft->outline, word + 1, "=")) {
            return word;
        }
    }
    return NONE;
}

const char *option_text(Draft *draft, int clause, const char *key) {
    int word = option_word(draft, clause, key);
    return word == NONE ? NULL
                        : draft_text(draft, extent_of_words(draft, word + 2, word_after(&draft->outline, word + 2)));
}

bool same_option(Draft *draft, int a, int b, const char *key) {
    const char *one = option_text(draft, a, key);
    const char *other = option_text(draft, b, key);
    return one && other ? strcmp(one, other) == 0 : one == other;
}

static bool has_word(const Draft *draft, const char *name) {
    vec_each (word, &draft->outline.words) {
        if (word->token.kind == TOKEN_NAME && strcasecmp(word->token.text, name) == 0) {
            return true;
        }
    }
    return false;
}

const char *unused_name(Draft *draft, const char *wish) {
    const char *name = wish;
    for (int number = 2; has_word(draft, name); number++) {
        name = draft_format(draft, "%s%d", wish, number);
    }
    return name;
}
