#include "traces/printer/excerpt/cases.h"

#include <string.h>

void add_indented(Text *text, const Text *body) {
    for (const char *line = text_string(body); *line;) {
        size_t length = strcspn(line, "\n") + 1;
        text_add_bytes(text, "  ", 2);
        text_add_bytes(text, line, length);
        line += length;
    }
}

Ranks *case_of(Cases *cases, Text *text) {
    size_t index = map_number(&cases->by_text, hash_bytes(text_string(text), text->count));
    if (index >= cases->all.count) {
        index = vec_push(&cases->all, (Case){.text = *text});
        *text = (Text){0};
    }
    vec_free(text);
    return &cases->all.items[index].ranks;
}

void cases_free(Cases *cases) {
    vec_each (each, &cases->all) {
        vec_free(&each->ranks);
        vec_free(&each->text);
    }
    vec_free(&cases->all);
    map_free(&cases->by_text);
}

static int compare_cases(const void *left, const void *right) {
    const Case *a = left;
    const Case *b = right;
    return a->ranks.count != b->ranks.count ? ORDER(a->ranks.count, b->ranks.count)
                                            : ORDER(a->ranks.items[0], b->ranks.items[0]);
}

void add_cases(Cases *cases, const Ranks *present, Text *text) {
    size_t left = present->count;
    vec_each (each, &cases->all) {
        ranks_tidy(&each->ranks);
    }
    vec_sort(&cases->all, compare_cases);
    const char *lead = "";
    vec_each (each, &cases->all) {
        if (each->ranks.count == present->count) {
            text_add_bytes(text, text_string(&each->text), each->text.count);
            continue;
        }
        left -= each->text.count ? each->ranks.count : 0;
        for (size_t covered = 0; each->text.count && covered < each->ranks.count; lead = "} else ") {
            text_add(text, "%s%s", lead, left ? "if " : "");
            covered = left ? add_rank_condition(text, &each->ranks, covered, present) : each->ranks.count;
            text_add(text, "%s{\n", left ? " " : "");
            add_indented(text, &each->text);
        }
    }
    text_add(text, "%s", *lead ? "}\n" : "");
    cases_free(cases);
}
