#include "cli/json/writer.h"

#include <math.h>
#include <string.h>

#include "base/map.h"

// yajl escapes the controls below a space, and leaves DEL and U+0080 to U+009F, which terminals obey too.
// It never splits a character between two calls.
static void write_bytes(void *file, const char *bytes, size_t length) {
    const unsigned char *text = (const unsigned char *)bytes;
    size_t written = 0;
    for (size_t at = 0; at < length; at++) {
        bool is_c1 = text[at] == 0xc2 && at + 1 < length && text[at + 1] >= 0x80 && text[at + 1] <= 0x9f;
        if (is_c1 || text[at] == 0x7f) {
            fwrite(text + written, 1, at - written, file);
            at += is_c1;
            fprintf(file, "\\u%04X", text[at]);
            written = at + 1;
        }
    }
    fwrite(text + written, 1, length - written, file);
}

void print_json_text(FILE *file, const char *json) {
    write_bytes(file, json, strlen(json));
}

void add_valid_text(Text *valid, const char *text) {
    const char *copied = text;
    for (size_t length = 0; *text; text += MAX(length, 1)) {
        length = utf8_length(text);
        if (!length) {
            text_add(valid, "%.*s\xef\xbf\xbd", (int)(text - copied), copied);
            copied = text + 1;
        }
    }
    text_add_bytes(valid, copied, text - copied);
}

void put_string(yajl_gen json, const char *text) {
    if (!text) {
        yajl_gen_null(json);
        return;
    }
    Text valid = {0};
    add_valid_text(&valid, text);
    yajl_gen_string(json, (const unsigned char *)text_string(&valid), valid.count);
    vec_free(&valid);
}

yajl_gen key(yajl_gen json, const char *name) {
    yajl_gen_string(json, (const unsigned char *)name, strlen(name));
    return json;
}

void put_time(yajl_gen json, Time time) {
    if (time == NONE) {
        yajl_gen_null(json);
        return;
    }
    Phrase number = phrase("%lld.%03lld", (long long)(time / MICROSECOND), (long long)(time % MICROSECOND));
    yajl_gen_number(json, number.text, strlen(number.text));
}

void put_ranks(yajl_gen json, const Ranks *ranks) {
    yajl_gen_array_open(json);
    vec_each (rank, ranks) {
        yajl_gen_integer(json, *rank);
    }
    yajl_gen_array_close(json);
}

void put_strings(yajl_gen json, const NameVec *first, const NameVec *second) {
    yajl_gen_array_open(json);
    vec_each (text, first) {
        put_string(json, *text);
    }
    for (size_t i = 0; second && i < second->count; i++) {
        put_string(json, second->items[i]);
    }
    yajl_gen_array_close(json);
}

void put_real(yajl_gen json, double value) {
    if (!isfinite(value)) {
        yajl_gen_null(json);
        return;
    }
    Phrase number = phrase("%.6g", value);
    number = strpbrk(number.text, ".e") ? number : phrase("%s.0", number.text);
    yajl_gen_number(json, number.text, strlen(number.text));
}

yajl_gen json_begin(FILE *file) {
    yajl_gen json = yajl_gen_alloc(NULL);
    yajl_gen_config(json, yajl_gen_print_callback, write_bytes, file);
    yajl_gen_map_open(json);
    return json;
}

void json_end(yajl_gen json, FILE *file) {
    yajl_gen_map_close(json);
    yajl_gen_free(json);
    fputc('\n', file);
}
