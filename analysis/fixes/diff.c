#include "analysis/fixes/diff.h"

#include "base/map.h"
#include "traces/printer/align.h"

enum { CONTEXT = 1 };

typedef struct {
    char sign;
    const char *text;
    size_t length; // With its line break.
} DiffLine;

typedef VEC(DiffLine) Lines;

static Lines lines_of(const char *text, char sign, Map *numbering, IntVec *numbers) {
    Lines lines = {0};
    for (size_t length = 0; *text; text += length) {
        length = strcspn(text, "\r\n");
        length += (text[length] != '\0') + starts_with(text + length, "\r\n");
        vec_push(&lines, (DiffLine){sign, text, length});
        vec_push(numbers, map_number(numbering, hash_bytes(text, length)));
    }
    return lines;
}

static Lines merge(const char *before, const char *after) {
    Map numbering = {0};
    IntVec numbers[2] = {{0}};
    Lines old = lines_of(before, '-', &numbering, &numbers[0]);
    Lines new = lines_of(after, '+', &numbering, &numbers[1]);
    int *partners =
        align_items((Items){numbers[0].items, old.count}, (Items){numbers[1].items, new.count}, &(int64_t){INT32_MAX});
    Lines merged = {0};
    size_t removed = 0;
    size_t added = 0;
    for (size_t kept = 0; kept <= new.count; kept++) {
        if (kept < new.count && partners[kept] == NONE) {
            continue;
        }
        for (; removed < old.count && (kept == new.count || removed < (size_t)partners[kept]); removed++) {
            vec_push(&merged, old.items[removed]);
        }
        for (; added < kept; added++) {
            vec_push(&merged, new.items[added]);
        }
        if (kept < new.count) {
            vec_push(&merged, (DiffLine){' ', new.items[kept].text, new.items[kept].length});
            removed++;
            added++;
        }
    }
    free(partners);
    vec_free(&old);
    vec_free(&new);
    vec_free(&numbers[0]);
    vec_free(&numbers[1]);
    map_free(&numbering);
    return merged;
}

static bool is_near_change(const Lines *lines, size_t at) {
    for (size_t i = at - MIN(at, CONTEXT); i <= at + CONTEXT && i < lines->count; i++) {
        if (lines->items[i].sign != ' ') {
            return true;
        }
    }
    return false;
}

void write_diff(const char *path, const char *before, const char *after, Text *diff) {
    Lines lines = merge(before, after);
    size_t old_line = 1;
    size_t new_line = 1;
    text_add(diff, "--- %s\n+++ %s\n", path, path);
    for (size_t at = 0; at < lines.count; at++, old_line++, new_line++) {
        Text hunk = {0};
        size_t old_count = 0;
        size_t new_count = 0;
        for (; at < lines.count && is_near_change(&lines, at); at++) {
            const DiffLine *line = &lines.items[at];
            char last = line->text[line->length - 1];
            old_count += line->sign != '+';
            new_count += line->sign != '-';
            text_add(&hunk, "%c%.*s%s", line->sign, (int)line->length, line->text,
                     last == '\n'   ? ""
                     : last == '\r' ? "\n"
                                    : "\n\\ No newline at end of file\n");
        }
        if (hunk.count) {
            text_add(diff, "@@ -%zu,%zu +%zu,%zu @@\n%s", old_line - !old_count, old_count, new_line - !new_count,
                     new_count, hunk.items);
        }
        old_line += old_count;
        new_line += new_count;
        vec_free(&hunk);
    }
    vec_free(&lines);
}
