#include "traces/json.h"

#include <string.h>

#include "base/map.h"
#include "base/units.h"

#define TREE_SIZE_LIMIT (64 * MIB)

typedef struct {
    int64_t line;
    int64_t line_start;
} Position;

static void count_lines(Position *position, const Source *source, size_t size) {
    const char *end = source->chunk + size;
    for (const char *at = source->chunk; (at = memchr(at, '\n', end - at)); at++) {
        position->line++;
        position->line_start = source->offset + (at - source->chunk) + 1;
    }
}

static void report(const Source *source, Position position, size_t consumed, const char *reason, Error *error) {
    count_lines(&position, source, consumed);
    int64_t column = source->offset + (int64_t)consumed - position.line_start;
    Site site = {.file = source->path,
                 .line = (int)MIN(position.line, INT32_MAX),
                 .column = (int)MAX(MIN(column, INT32_MAX), 1)};
    error_set_at(error, &site, "%.*s", (int)strcspn(reason, "\n"), reason);
}

bool json_stream(Source *source, const yajl_callbacks *callbacks, void *context, const char *const *complaint,
                 bool *is_cut, Error *error) {
    yajl_handle parser = yajl_alloc(callbacks, NULL, context);
    // Kernel names are not always UTF-8, and whatever prints them escapes them.
    yajl_config(parser, yajl_dont_validate_strings, 1);
    Position position = {.line = 1};
    size_t skipped = byte_order_mark(source->chunk, source->size);
    yajl_status status = yajl_status_ok;
    bool readable = true;
    while (readable && source->size) {
        status = yajl_parse(parser, (const unsigned char *)source->chunk + skipped, source->size - skipped);
        if (status != yajl_status_ok) {
            break;
        }
        skipped = 0;
        count_lines(&position, source, source->size);
        readable = source_advance(source, error) || source_is_cut(source);
    }
    if (status != yajl_status_ok) {
        unsigned char *detail = yajl_get_error(parser, 0, NULL, 0);
        size_t consumed = skipped + yajl_get_bytes_consumed(parser);
        report(source, position, MIN(consumed, source->size),
               status == yajl_status_client_canceled ? *complaint : phrase("invalid JSON: %s", detail).text, error);
        yajl_free_error(parser, detail);
    } else {
        *is_cut = readable && yajl_complete_parse(parser) != yajl_status_ok;
    }
    yajl_free(parser);
    return readable && status == yajl_status_ok;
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
