// Holds the readers' short cuts to the plain path's answers, on random input.
#include "tests/unit/unit.h"

#include <sys/mman.h>
#include <unistd.h>

#include "traces/dumps/fields.h"
#include "traces/dumps/pickle.h"
#include "traces/json_lenient.h"

typedef struct {
    Text text;
    uint64_t draws;
} Writer;

static size_t draw(Writer *writer, size_t count) {
    return hash_mix(++writer->draws) % count;
}

#define pick(writer, choices) (choices)[draw(writer, COUNT_OF(choices))]
#define put(writer, literal) text_add_bytes(&(writer)->text, literal, sizeof(literal) - 1)

static void put_random_bytes(Writer *writer, size_t count) {
    while (count--) {
        vec_push(&writer->text, (char)draw(writer, 256));
    }
}

static void put_number(Writer *writer) {
    static const struct {
        const char *start;
        size_t size;
    } forms[] = {{"K", 1}, {"M", 2}, {"J", 4}, {"G", 8}, {"\x8a\x03", 3}, {"\x8a\x08", 8}, {"\x8a\x09", 9}};
    size_t form = draw(writer, COUNT_OF(forms));
    text_add(&writer->text, "%s", forms[form].start);
    put_random_bytes(writer, forms[form].size);
}

// The memo has a key, a frame, a list and a number. Now and then an entry changes one of them.
static void put_entry(Writer *writer, size_t call) {
    static const char *const oddities[] = {"h\1K\7q\4", "h\1h\3K\5a", "h\1N", "h\1}(h\1K\1uq\2", "h\1\x88"};
    put(writer, "}(h\1](");
    for (size_t i = 0; i < call; i++) {
        put(writer, "h\2");
    }
    put(writer, "eh\1");
    put_number(writer);
    put(writer, "h\1h\4h\1h\3h\1](](");
    put_number(writer);
    put(writer, "h\4");
    put_number(writer);
    put(writer, "ee");
    if (!draw(writer, 12)) {
        text_add(&writer->text, "%s", pick(writer, oddities));
    }
    text_add(&writer->text, "u%s", draw(writer, 300) ? "" : "q\2");
}

static void put_dump(Writer *writer) {
    put(writer, "\x80\2}(U\1kq\1}(h\1K\2uq\2U\1l]q\3U\1nK\11q\4U\7entries](");
    size_t period = 1 + draw(writer, 6);
    for (size_t i = 0; i < 60; i++) {
        put_entry(writer, draw(writer, 10) ? i % period : draw(writer, 8));
    }
    put(writer, "eu.");
}

typedef struct {
    Text text;
    const DataItems *previous;
    size_t repeats;
} Transcript;

// A shared list is told only by its place, since one that grows looks different after the end.
static void transcribe(Text *text, Data entry) {
    DataStack pending = {0};
    vec_push(&pending, entry);
    for (size_t i = 0; i < pending.count && i < 100; i++) {
        Data data = pending.items[i];
        bool holds = data.kind == DATA_DICT || (data.kind == DATA_LIST && !data.items->is_shared);
        long long value = data.kind == DATA_INTEGER ? data.integer : holds ? data.items->count : 0;
        text_add(text, "%d:%lld%s ", data.kind, value, data_text(data));
        for (size_t item = 0; holds && item < data.items->count; item++) {
            vec_push(&pending, data.items->items[item]);
        }
    }
    vec_free(&pending);
}

static bool take_entry(void *context, Data entry) {
    Transcript *transcript = context;
    transcript->repeats += entry.items == transcript->previous;
    transcript->previous = entry.items;
    transcribe(&transcript->text, entry);
    return true;
}

static void unpickle(const Text *bytes, bool takes_early, Transcript *transcript) {
    Arena arena = {0};
    Error error;
    Data data;
    Fields top;
    bool is_cut = false;
    const EntryTaker taker = {take_entry, transcript};
    transcript->text.count = 0;
    assert_true(data_from_pickle("test", bytes, takes_early ? &taker : NULL, &arena, &data, &is_cut, &error));
    fields_read(data, &top);
    for (size_t i = 0; i < data_count(top.of[FIELD_ENTRIES], DATA_LIST); i++) {
        transcribe(&transcript->text, top.of[FIELD_ENTRIES].items->items[i]);
    }
    text_add(&transcript->text, "cut=%d", is_cut);
    for (size_t i = 0; i < data.items->count; i++) {
        Data member = data.items->items[i];
        text_add(&transcript->text, " %zu",
                 member.kind == DATA_LIST && member.items->is_shared ? (size_t)member.items->count : 0);
    }
    arena_free(&arena);
}

TEST(entries_that_repeat_are_read_as_if_each_were_unpickled) {
    Writer writer = {0};
    Transcript plain = {0};
    Transcript quick = {0};
    for (int i = 0; i < 150; i++) {
        writer.text.count = 0;
        put_dump(&writer);
        writer.text.count -= i % 3 ? 0 : draw(&writer, writer.text.count);
        unpickle(&writer.text, false, &plain);
        unpickle(&writer.text, true, &quick);
        assert_string_equal(quick.text.items, plain.text.items);
    }
    assert_true(quick.repeats > 100);
    vec_free(&writer.text);
    vec_free(&plain.text);
    vec_free(&quick.text);
}

static void put_space(Writer *writer) {
    static const char *const spaces[] = {"", "", "", " ", "\n  ", "\t", "\r\n"};
    text_add(&writer->text, "%s", pick(writer, spaces));
}

static void put_string(Writer *writer) {
    static const char *const parts[] = {
        "aten::mm", "x",    " ", ",",   ":",       "{",       "]",       "\\\"",
        "\\\",",    "\\\\", "é", "\\n", "\\u0041", "\\u00e9", "\\u20ac", "\\ud83d\\ude00"};
    put_space(writer);
    put(writer, "\"");
    for (size_t count = draw(writer, 2000) ? draw(writer, 5) : 3000; count; count--) {
        text_add(&writer->text, "%s", parts[draw(writer, count > 5 ? 4 : COUNT_OF(parts))]);
    }
    put(writer, "\"");
    put_space(writer);
}

static void put_json(Writer *writer, size_t size) {
    static const char *const words[] = {"0", "-12", "1106964738282.055", "1e-7", "2E+3", "true", "false", "null"};
    Text closers = {0};
    bool is_first = true;
    put(writer, "[");
    vec_push(&closers, ']');
    while (closers.count) {
        if (writer->text.count > size || (closers.count > 1 && !draw(writer, 4))) {
            text_add(&writer->text, "%c", vec_pop(&closers));
            is_first = false;
            continue;
        }
        text_add(&writer->text, "%s", is_first ? "" : ",");
        if (vec_last(&closers) == '}') {
            put_string(writer);
            put(writer, ":");
        }
        put_space(writer);
        size_t kind = draw(writer, closers.count < 6 ? 6 : 4);
        is_first = kind >= 4;
        if (is_first) {
            text_add(&writer->text, "%c", "[{"[kind - 4]);
            vec_push(&closers, "]}"[kind - 4]);
        } else if (kind < 2) {
            put_string(writer);
        } else {
            text_add(&writer->text, "%s", pick(writer, words));
        }
        put_space(writer);
    }
    vec_free(&closers);
}

// It wants no value whose key starts with x. Under yajl, it has to be deaf to those by itself.
typedef struct {
    JsonListener listener;
    Text heard;
    bool asks_to_skip;
    int depth, deaf_at;
} Ear;

static int hear(void *context, char kind, const void *text, size_t length) {
    Ear *ear = context;
    if (ear->deaf_at == ear->depth && (kind == 'k' || kind == '}')) {
        ear->deaf_at = 0;
    }
    if (!ear->deaf_at) {
        text_add(&ear->heard, "%c%.*s\n", kind, (int)length, (const char *)text);
    }
    if (!ear->deaf_at && kind == 'k' && length && *(const char *)text == 'x') {
        ear->listener.skips_value = true;
        ear->deaf_at = ear->asks_to_skip ? 0 : ear->depth;
    }
    ear->depth += (kind == '{' || kind == '[') - (kind == '}' || kind == ']');
    return 1;
}

static int on_number(void *ear, const char *text, size_t length) {
    return hear(ear, 'n', text, length);
}

static int on_string(void *ear, const unsigned char *text, size_t length) {
    return hear(ear, 's', text, length);
}

static int on_key(void *ear, const unsigned char *text, size_t length) {
    return hear(ear, 'k', text, length);
}

static int on_open_object(void *ear) {
    return hear(ear, '{', "", 0);
}

static int on_close_object(void *ear) {
    return hear(ear, '}', "", 0);
}

static int on_open_array(void *ear) {
    return hear(ear, '[', "", 0);
}

static int on_close_array(void *ear) {
    return hear(ear, ']', "", 0);
}

TEST(valid_json_is_heard_as_under_yajl) {
    static const yajl_callbacks callbacks = {.yajl_number = on_number,
                                             .yajl_string = on_string,
                                             .yajl_map_key = on_key,
                                             .yajl_start_map = on_open_object,
                                             .yajl_end_map = on_close_object,
                                             .yajl_start_array = on_open_array,
                                             .yajl_end_array = on_close_array};
    Writer writer = {0};
    for (int i = 0; i < 12; i++) {
        Error error;
        bool is_cut = false;
        JsonDamage damage = {0};
        Ear plain = {0};
        Ear quick = {.listener = {&callbacks, &quick}, .asks_to_skip = true};
        writer.text.count = 0;
        put_json(&writer, draw(&writer, (size_t)4 * SOURCE_CHUNK));
        int file = memfd_create("json", 0);
        assert_int_equal(write(file, writer.text.items, writer.text.count), writer.text.count);
        Source *source = source_open_extent("test", (Extent){file, 0, (int64_t)writer.text.count}, &error);
        assert_true(json_parse("test", &writer.text, &callbacks, &plain, &plain.listener.complaint, &is_cut, &error));
        assert_true(json_stream_leniently(source, &quick.listener, &damage, &error));
        assert_false(is_cut || damage.is_cut || damage.flaws);
        assert_true(strcmp(quick.heard.items, plain.heard.items) == 0);
        source_close(source);
        close(file);
        vec_free(&plain.heard);
        vec_free(&quick.heard);
    }
    vec_free(&writer.text);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(entries_that_repeat_are_read_as_if_each_were_unpickled),
        cmocka_unit_test(valid_json_is_heard_as_under_yajl),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
