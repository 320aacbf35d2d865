#include "traces/json.h"

#include <string.h>

#include "base/map.h"
#include "base/units.h"

#define TREE_SIZE_LIMIT (64 * MIB)

static void report(const char *path, const Text *text, size_t consumed, const char *reason, Error *error) {
    Site site = {.file = path, .line = 1};
    const char *line = text->items;
    const char *end = line + consumed;
    for (const char *at = NULL; (at = memchr(line, '\n', end - line)); line = at + 1) {
        site.line++;
    }
    site.column = (int)MAX(end - line, 1);
    error_set_at(error, &site, "%.*s", (int)strcspn(reason, "\n"), reason);
}

// In one piece, since yajl would read a long string again from its start with each piece.
bool json_parse(const char *path, const Text *text, const yajl_callbacks *callbacks, void *context,
                const char *const *complaint, bool *is_cut, Error *error) {
    yajl_handle parser = yajl_alloc(callbacks, NULL, context);
    // Names are not always UTF-8, and whatever prints them escapes them.
    yajl_config(parser, yajl_dont_validate_strings, 1);
    size_t skipped = byte_order_mark(text->items, text->count);
    yajl_status status = yajl_parse(parser, (const unsigned char *)text->items + skipped, text->count - skipped);
    if (status == yajl_status_ok) {
        *is_cut = yajl_complete_parse(parser) != yajl_status_ok;
    } else {
        unsigned char *detail = yajl_get_error(parser, 0, NULL, 0);
        size_t consumed = skipped + yajl_get_bytes_consumed(parser);
        report(path, text, MIN(consumed, text->count),
               status == yajl_status_client_canceled ? *complaint : phrase("invalid JSON: %s", detail).text, error);
        yajl_free_error(parser, detail);
    }
    yajl_free(parser);
    return status == yajl_status_ok;
}

bool json_nests_too_deep(const char *text) {
    enum { DEEPEST = 256 };
    int depth = 0;
    bool quoted = false;
    for (const char *at = text; *at && depth <= DEEPEST; at++) {
        quoted ^= *at == '"';
        depth += quoted ? 0 : (*at == '[' || *at == '{') - (*at == ']' || *at == '}');
        at += *at == '\\' && at[1];
    }
    return depth > DEEPEST;
}

yajl_val json_tree(Source *source, Error *error) {
    Text text = {0};
    char reason[256] = "it nests more than 256 deep, which is the limit";
    yajl_val tree = NULL;
    if (source_read_text(source, TREE_SIZE_LIMIT, &text, error)) {
        tree = json_nests_too_deep(text.items) ? NULL : yajl_tree_parse(text.items, reason, sizeof reason);
        if (!tree) {
            error_set(error, source->path, "invalid JSON: %.*s", (int)strcspn(reason, "\n"), reason);
        }
    }
    vec_free(&text);
    return tree;
}

yajl_val json_member(yajl_val object, const char *name, yajl_type type) {
    return yajl_tree_get(object, (const char *[]){name, NULL}, type);
}

const char *json_string(yajl_val object, const char *name) {
    yajl_val value = json_member(object, name, yajl_t_string);
    return value ? value->u.string : NULL;
}

int64_t json_count(yajl_val object, const char *name, int64_t most) {
    yajl_val value = json_member(object, name, yajl_t_number);
    bool fits = YAJL_IS_INTEGER(value) && YAJL_GET_INTEGER(value) >= 0 && YAJL_GET_INTEGER(value) <= most;
    return fits ? YAJL_GET_INTEGER(value) : NONE;
}

char json_opening(const Source *source) {
    const char *start = source->chunk + byte_order_mark(source->chunk, source->size);
    return start[strspn(start, " \t\r\n")];
}
