#include "traces/language/outline.h"

#include <string.h>
#include <strings.h>

#include "traces/language/parser.h"
#include "traces/printer/words.h"

bool word_is(const Outline *outline, int word, const char *text) {
    const Token *token = &outline->words.items[word].token;
    return token->kind != TOKEN_STRING && same_word(token->text, text);
}

static TokenKind kind_of(const Outline *outline, int word) {
    return outline->words.items[word].token.kind;
}

static int past_breaks(const Outline *outline, int word) {
    while (kind_of(outline, word) == TOKEN_BREAK) {
        word++;
    }
    return word;
}

static bool ends_block(const Outline *outline, int word) {
    return kind_of(outline, word) == TOKEN_END || word_is(outline, word, "}");
}

static IntVec read_block(Outline *outline, int *at, int depth);

static Branch read_branch(Outline *outline, int *at, int depth) {
    Branch branch = {.first = *at, .end = *at};
    while (kind_of(outline, branch.end) != TOKEN_BREAK && !ends_block(outline, branch.end) &&
           !word_is(outline, branch.end, "{")) {
        branch.end++;
    }
    *at = past_breaks(outline, branch.end);
    branch.has_block = word_is(outline, *at, "{");
    if (branch.has_block) {
        ++*at;
        branch.children = read_block(outline, at, depth + 1);
        *at = past_breaks(outline, *at + 1);
    }
    return branch;
}

static IntVec read_block(Outline *outline, int *at, int depth) {
    IntVec children = {0};
    for (*at = past_breaks(outline, *at); !ends_block(outline, *at);) {
        int clause = (int)vec_push(&outline->clauses, (Clause){.depth = depth});
        vec_push(&children, clause);
        for (bool more = true; more; *at += more) {
            Branch branch = read_branch(outline, at, depth);
            vec_push(&outline->clauses.items[clause].branches, branch);
            more = word_is(outline, *at, "else");
        }
    }
    return children;
}

bool outline_parse(const char *file, const char *text, const Assignments *overrides, Outline *outline, Error *error) {
    *outline = (Outline){0};
    schedule_init(&outline->schedule);
    if (!parse_noting_words(file, text, overrides, &outline->schedule, &outline->words, error)) {
        return false;
    }
    int at = 0;
    outline->top = read_block(outline, &at, 0);
    return true;
}

void outline_free(Outline *outline) {
    vec_each (clause, &outline->clauses) {
        vec_each (branch, &clause->branches) {
            vec_free(&branch->children);
        }
        vec_free(&clause->branches);
    }
    vec_free(&outline->clauses);
    vec_free(&outline->top);
    vec_free(&outline->words);
    schedule_free(&outline->schedule);
}

typedef struct {
    const Outline *outline;
    const Assignments *overrides;
    bool *placed;       // By override.
    const char *copied; // The text before this has been dealt with.
    const char *line;
    int line_number;
    Text *result;
} Splicer;

// Places must be asked for in order.
static const char *place_of(Splicer *splicer, const Token *token, const char *in_its_line) {
    for (; splicer->line_number < token->site.line; splicer->line_number++) {
        splicer->line += strcspn(splicer->line, "\r\n");
        splicer->line += 1 + starts_with(splicer->line, "\r\n");
    }
    return splicer->line + (in_its_line - token->site.source);
}

// Replaces the value that starts at `word`, if the key is overridden.
static void splice(Splicer *splicer, const char *key, int (*compare)(const char *, const char *), int word) {
    const char *value = NULL;
    for (size_t i = 0; i < splicer->overrides->count; i++) {
        if (compare(splicer->overrides->items[i].key, key) == 0) {
            value = splicer->overrides->items[i].value;
            splicer->placed[i] = true;
        }
    }
    if (value) {
        const Token *first = &splicer->outline->words.items[word].token;
        const Token *last = &splicer->outline->words.items[word_after(splicer->outline, word) - 1].token;
        text_add_bytes(splicer->result, splicer->copied, place_of(splicer, first, first->begin) - splicer->copied);
        text_add(splicer->result, "%s", value);
        splicer->copied = place_of(splicer, last, last->end);
    }
}

static void splice_declaration(Splicer *splicer, int clause) {
    const Outline *outline = splicer->outline;
    const Branch *words = outline->clauses.items[clause].branches.items;
    if (clause_is(outline, clause, "param")) {
        splice(splicer, outline->words.items[words->first + 1].token.text, strcmp, words->first + 3);
    } else if (outline->schedule.origin != FROM_TEXT) {
        return; // A recording's `world` is what was recorded, and `set world` says what to make of it.
    } else if (clause_is(outline, clause, "world")) {
        splice(splicer, "world", strcasecmp, words->first + 1 + word_is(outline, words->first + 1, "="));
    }
    for (int word = words->first; clause_is(outline, clause, "set") && word + 2 < words->end; word++) {
        if (word_is(outline, word, "world") && word_is(outline, word + 1, "=")) {
            splice(splicer, "world", strcasecmp, word + 2);
        }
    }
}

static void add_setting(Text *text, const Assignment *setting) {
    text_add(text, "set %s=", setting->key);
    if (setting->value[strcspn(setting->value, " \t\r\n;#{}(\"'")]) {
        add_quoted(text, setting->value);
    } else {
        text_add(text, "%s", setting->value);
    }
    text_add(text, "\n");
}

bool text_with_overrides(const char *file, const char *text, const Assignments *overrides, Text *result, Error *error) {
    if (!overrides->count) {
        text_add(result, "%s", text);
        return true;
    }
    Outline outline;
    bool sound = outline_parse(file, text, overrides, &outline, error);
    Splicer splicer = {&outline, overrides, memory_zeroed(overrides->count, sizeof(bool)), text, text, 1, result};
    vec_each (clause, &outline.top) {
        splice_declaration(&splicer, *clause);
    }
    text_add(result, "%s", splicer.copied);
    text_add(result, "%s", result->count && vec_last(result) != '\n' ? "\n" : "");
    for (size_t i = 0; i < overrides->count; i++) {
        if (!splicer.placed[i]) {
            add_setting(result, &overrides->items[i]);
        }
    }
    free(splicer.placed);
    outline_free(&outline);
    return sound;
}
