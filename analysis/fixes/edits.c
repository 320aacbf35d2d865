#include "analysis/fixes/edits.h"

static const char BLANKS[] = " \t";

// In the order of the text, and at one place in the order of their making.
static void add(Edits *edits, size_t begin, size_t end, const char *text) {
    size_t at = edits->list.count;
    while (at && (edits->list.items[at - 1].extent.begin > begin ||
                  (edits->list.items[at - 1].extent.begin == begin && edits->list.items[at - 1].extent.end > end))) {
        at--;
    }
    vec_insert(&edits->list, at, ((Edit){{begin, end}, text}));
}

static size_t before_blanks(const Draft *draft, size_t offset) {
    while (offset && strchr(BLANKS, draft->text[offset - 1])) {
        offset--;
    }
    return offset;
}

static bool starts_line(const Draft *draft, size_t offset) {
    offset = before_blanks(draft, offset);
    return offset == 0 || strchr("\r\n", draft->text[offset - 1]);
}

static bool ends_line(const Draft *draft, size_t offset) {
    return strchr("#\r\n", draft->text[offset + strspn(draft->text + offset, BLANKS)]);
}

static size_t line_end(const Draft *draft, size_t offset) {
    return offset + strcspn(draft->text + offset, "\r\n");
}

static const char *indent_at(Draft *draft, size_t offset) {
    while (offset && !strchr("\r\n", draft->text[offset - 1])) {
        offset--;
    }
    return draft_text(draft, (TextRange){offset, offset + strspn(draft->text + offset, BLANKS)});
}

void edit_words(Edits *edits, int first, int end, const char *text) {
    TextRange extent = extent_of_words(edits->draft, first, end);
    add(edits, extent.begin, extent.end, text);
}

void edit_append(Edits *edits, int clause, int branch, const char *text) {
    const Branch *words = branch_of(edits->draft, clause, branch);
    size_t end = extent_of_words(edits->draft, words->first, words->end).end;
    add(edits, end, end, draft_format(edits->draft, " %s", text));
}

static void edit_beside(Edits *edits, int clause, const char *statements, bool after) {
    Draft *draft = edits->draft;
    clause = is_a(draft, parent_of(draft, clause), "batch") ? parent_of(draft, clause) : clause;
    TextRange extent = draft->positions[clause].extent;
    const char *indent = indent_at(draft, extent.begin);
    bool alone = starts_line(draft, extent.begin) && (!after || ends_line(draft, extent.end));
    if (is_a(draft, parent_of(draft, clause), "any_order")) {
        add(edits, extent.begin, extent.begin, after ? "do { " : draft_format(draft, "do { %s; ", statements));
        add(edits, extent.end, extent.end, after ? draft_format(draft, "; %s }", statements) : " }");
    } else if (after) {
        size_t at = alone ? line_end(draft, extent.end) : extent.end;
        add(edits, at, at,
            draft_format(draft, "%s%s%s", alone ? draft->newline : ";", alone ? indent : " ", statements));
    } else {
        add(edits, extent.begin, extent.begin,
            draft_format(draft, "%s%s%s", statements, alone ? draft->newline : ";", alone ? indent : " "));
    }
}

void edit_before(Edits *edits, int clause, const char *statements) {
    edit_beside(edits, clause, statements, false);
}

void edit_after(Edits *edits, int clause, const char *statements) {
    edit_beside(edits, clause, statements, true);
}

void edit_replace(Edits *edits, int clause, const char *statements) {
    TextRange extent = edits->draft->positions[clause].extent;
    add(edits, extent.begin, extent.end, statements);
}

void edit_remove(Edits *edits, int clause) {
    const Draft *draft = edits->draft;
    TextRange extent = draft->positions[clause].extent;
    size_t before = before_blanks(draft, extent.begin);
    size_t after = extent.end + strspn(draft->text + extent.end, BLANKS);
    if (starts_line(draft, extent.begin) && ends_line(draft, extent.end)) {
        size_t end = line_end(draft, extent.end);
        add(edits, before, end + (draft->text[end] != '\0') + starts_with(draft->text + end, "\r\n"), "");
    } else if (before && draft->text[before - 1] == ';') {
        add(edits, before - 1, extent.end, "");
    } else {
        after += draft->text[after] == ';';
        add(edits, extent.begin, after + strspn(draft->text + after, BLANKS), "");
    }
}

void edit_unwrap(Edits *edits, int clause, int branch) {
    Draft *draft = edits->draft;
    const IntVec *children = &branch_of(draft, clause, branch)->children;
    if (!children->count) {
        edit_remove(edits, clause);
        return;
    }
    TextRange body = {draft->positions[children->items[0]].extent.begin,
                      draft->positions[vec_last(children)].extent.end};
    const char *inner = indent_at(draft, body.begin);
    const char *outer = indent_at(draft, draft->positions[clause].extent.begin);
    Text text = {0};
    for (size_t at = body.begin; at < body.end;) {
        size_t end = line_end(draft, at);
        end = MIN(end + strspn(draft->text + end, "\r\n"), body.end);
        text_add_bytes(&text, draft->text + at, end - at);
        bool indented = end < body.end && starts_with(draft->text + end, inner);
        text_add(&text, "%s", indented ? outer : "");
        at = end + (indented ? strlen(inner) : 0);
    }
    const char *statements = arena_take_text(&draft->arena, &text);
    bool is_item = children->count > 1 && is_a(draft, parent_of(draft, clause), "any_order");
    edit_replace(edits, clause, is_item ? draft_format(draft, "do { %s }", statements) : statements);
}

void edit_option(Edits *edits, int clause, const char *key, const char *value) {
    Draft *draft = edits->draft;
    int word = option_word(draft, clause, key);
    int end = word == NONE ? NONE : word_after(&draft->outline, word + 2);
    if (word == NONE && value) {
        edit_append(edits, clause, 0, draft_format(draft, "%s=%s", key, value));
    } else if (value) {
        edit_words(edits, word + 2, end, value);
    } else if (word != NONE) {
        TextRange extent = extent_of_words(draft, word, end);
        add(edits, before_blanks(draft, extent.begin), extent.end, "");
    }
}

static bool declares(const Draft *draft, int clause) {
    return is_a(draft, clause, "world") || is_a(draft, clause, "set") || is_a(draft, clause, "param") ||
           is_a(draft, clause, "group");
}

void edit_declare(Edits *edits, const char *declaration) {
    const Draft *draft = edits->draft;
    int last = 0;
    while (declares(draft, sibling(draft, last, 1))) {
        last = sibling(draft, last, 1);
    }
    edit_beside(edits, last, declaration, declares(draft, last));
}

// The last `set` of a key wins.
void edit_setting(Edits *edits, const char *key, const char *value) {
    Draft *draft = edits->draft;
    int last = NONE;
    vec_each (clause, &draft->outline.top) {
        last = is_a(draft, *clause, "set") && option_word(draft, *clause, key) != NONE ? *clause : last;
    }
    edits->setting = key;
    if (last == NONE) {
        edit_declare(edits, draft_format(draft, "set %s=%s", key, value));
    } else {
        edit_option(edits, last, key, value);
    }
}

static bool apply_within(const Edits *edits, TextRange extent, Text *result) {
    size_t copied = extent.begin;
    vec_each (edit, &edits->list) {
        if (edit->extent.begin < copied) {
            return false;
        }
        text_add_bytes(result, edits->draft->text + copied, edit->extent.begin - copied);
        text_add(result, "%s", edit->text);
        copied = edit->extent.end;
    }
    text_add_bytes(result, edits->draft->text + copied, extent.end - copied);
    return true;
}

const char *text_without(Draft *draft, int clause, const char *const *keys) {
    Edits edits = {.draft = draft};
    Text text = {0};
    for (; *keys; keys++) {
        edit_option(&edits, clause, *keys, NULL);
    }
    apply_within(&edits, draft->positions[clause].extent, &text);
    vec_free(&edits.list);
    return arena_take_text(&draft->arena, &text);
}

bool edits_apply(const Edits *edits, Text *result) {
    return apply_within(edits, (TextRange){0, strlen(edits->draft->text)}, result);
}
