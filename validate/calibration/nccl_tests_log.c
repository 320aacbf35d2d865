// A launcher puts its tags before a line, and in the middle of a row; other programs' lines land anywhere, even inside
// a row. So a row is known by "SIZE COUNT TYPE" wherever that stands, and takes its figures from as many lines as it
// needs. It counts only if its bandwidth agrees with its size and time.
#include <math.h>
#include <string.h>

#include "validate/calibration/nccl_tests.h"

enum { WORD_LIMIT = 64, LINE_LIMIT = 4096, HALF_ROW = 4, FIGURE_LIMIT = 4 * HALF_ROW };

typedef struct {
    char *items[WORD_LIMIT];
    int count;
} LineWords;

typedef struct {
    const Hints *hints;
    Measurements *measurements;
    Error *error;
    Site site;
    TestRun run;
    bool tabulated; // The run's headings or rows have begun.
    bool has_reduce_op, has_root, headed;
    double time_unit;
    int in_place_check; // Its place among a row's figures.

    bool pending; // `row` waits for its figures.
    TestRow row;

} Reader;

static bool is_whole(const char *word) {
    return *word && strlen(word) < 19 && !word[strspn(word, "0123456789")];
}

// "N/A" is not a number.
static bool read_figure(const char *word, double *figure) {
    char *end = NULL;
    *figure = strtod(word, &end);
    if (strcmp(word, "N/A") == 0) {
        *figure = NAN;
        return true;
    }
    return is_digit(*word) && !*end && isfinite(*figure);
}

// Blanks out the no-break spaces of a web page, terminal colours, mpirun's tags, and a message of NCCL's, which starts
// with "HOST:PID:TID [DEVICE]".
static void remove_noise(char *line) {
    for (char *space = strstr(line, "\u00a0"); space; space = strstr(space, "\u00a0")) {
        memset(space, ' ', strlen("\u00a0"));
    }
    for (char *colour = strchr(line, '\033'); colour; colour = strchr(colour, '\033')) {
        size_t length = 1 + strspn(colour + 1, "[0123456789;");
        memset(colour, ' ', length + (colour[length] != '\0'));
    }
    for (char *tag = strstr(line, "]<std"); tag; tag = strstr(tag + 1, "]<std")) {
        char *start = memrchr(line, '[', (size_t)(tag - line));
        start = start ? start : tag;
        memset(start, ' ', (size_t)(tag - start) + strcspn(tag, ":") + (strchr(tag, ':') != NULL));
    }
    char *message = strstr(line, " NCCL INFO");
    message = message ? message : strstr(line, " NCCL WARN");
    char *device = message ? memrchr(line, '[', (size_t)(message - line)) : NULL;
    if (message) {
        *(device ? device : message) = '\0';
    }
}

// Without srun's labels, "12:".
static LineWords words_of(char *line) {
    LineWords words = {.count = 0};
    char *rest = NULL;
    for (char *word = strtok_r(line, " \t", &rest); word && words.count < WORD_LIMIT;
         word = strtok_r(NULL, " \t", &rest)) {
        if (!is_digit(*word) || strcmp(word + strspn(word, "0123456789"), ":") != 0) {
            words.items[words.count++] = word;
        }
    }
    return words;
}

static int find_word(const LineWords *words, int from, const char *word) {
    for (int i = from; i < words->count; i++) {
        if (strcmp(words->items[i], word) == 0) {
            return i;
        }
    }
    return NONE;
}

static const char *word_after(const LineWords *words, const char *word) {
    int at = find_word(words, 0, word);
    return at != NONE && at + 1 < words->count ? words->items[at + 1] : "";
}

// Noise is glued to the last word before it, and starts with a host's name and a colon.
static int type_bytes_of(const char *word) {
    int bytes = test_type_bytes(word);
    for (int length = 3; strchr(word, ':') && length <= (int)strlen("bfloat16"); length++) {
        bytes = MAX(bytes, test_type_bytes(phrase("%.*s", length, word).text));
    }
    return bytes;
}

// The place of a row's type, or NONE.
static int find_row(const LineWords *words) {
    for (int i = 2; i < words->count; i++) {
        if (is_whole(words->items[i - 1]) && is_whole(words->items[i - 2]) && type_bytes_of(words->items[i]) != NONE) {
            return i;
        }
    }
    return NONE;
}

// Old versions gave all-gather and reduce-scatter an algorithm bandwidth as low as half of size over time.
static bool is_consistent(const TestRow *row) {
    double rate = (double)row->bytes / MAX(row->time, 1);
    double least = row->bytes > row->element_bytes ? rate / 2 : rate;
    return row->time >= 1 && row->time < 1e15 && row->algbw <= rate * 1.06 + 0.01 && row->algbw >= least * 0.94 - 0.01;
}

static void drop_row(Reader *reader) {
    if (reader->pending) {
        measurements_warn(reader->measurements, "%s:%d: this row is left out, since it is cut short or garbled",
                          reader->site.file, reader->row.line);
    }
    reader->pending = false;
}

// The time and the bandwidths are printed in one piece, and something follows them unless the line was cut.
static void take_figures(Reader *reader, const LineWords *words, int from) {
    TestRun *run = &reader->run;
    TestRow row = reader->row;
    double figures[FIGURE_LIMIT];
    int count = 0;
    while (from + count < words->count && count < FIGURE_LIMIT &&
           read_figure(words->items[from + count], &figures[count])) {
        count++;
    }
    if (count < HALF_ROW - 1 || from + HALF_ROW > words->count || !strchr(words->items[from + 2], '.')) {
        return;
    }
    row.time = figures[0] * reader->time_unit;
    row.algbw = figures[1];
    row.busbw = figures[2];
    if (!run->host_times && !is_consistent(&row)) {
        return;
    }
    if (count > reader->in_place_check) {
        run->checked = !isnan(figures[HALF_ROW - 1]);
        run->checked_in_place = !isnan(figures[reader->in_place_check]);
        run->failed |= figures[HALF_ROW - 1] >= 1 || figures[reader->in_place_check] >= 1;
    }
    vec_push(&run->rows, row);
    reader->pending = false;
}

static void continue_row(Reader *reader, const LineWords *words) {
    double figure = 0;
    int first = 0;
    while (first < words->count && !read_figure(words->items[first], &figure)) {
        first++;
    }
    take_figures(reader, words, first);
}

static void begin_row(Reader *reader, const LineWords *words, int type) {
    TestRun *run = &reader->run;
    int64_t count = strtoll(words->items[type - 1], NULL, 10);
    int at = type + 1;
    drop_row(reader);
    run->site = run->site.line ? run->site : reader->site;
    reader->tabulated = true;
    reader->row = (TestRow){.line = reader->site.line,
                            .bytes = strtoll(words->items[type - 2], NULL, 10),
                            .element_bytes = count * type_bytes_of(words->items[type])};
    reader->pending = reader->row.bytes > 0;
    bool has_word = at < words->count && words->items[at][0] >= 'a' && !strchr(words->items[at], ':');
    run->reduces |= has_word && strcmp(words->items[at], "none") != 0;
    run->blank_reduce_op = reader->has_reduce_op && !has_word;
    at += has_word;
    // Noise may be glued to the root. Without headings, a root is told from a time by having no decimals.
    const char *root = at < words->count ? words->items[at] : "";
    if (reader->headed ? reader->has_root : *root == '-' || (is_whole(root) && strlen(root) < 5)) {
        run->rooted = is_digit(*root);
        at = is_whole(root + (*root == '-')) ? at + 1 : words->count;
    }
    if (reader->pending) {
        take_figures(reader, words, at);
    }
}

static void reset_run(Reader *reader) {
    reader->run = (TestRun){.site.file = reader->site.file, .hardware = cluster_blank()};
    reader->tabulated = reader->headed = reader->has_reduce_op = false;
    reader->time_unit = MICROSECOND;
    reader->in_place_check = 2 * HALF_ROW - 1;
}

// For a line that can stand only before a run's table.
static bool begin_run(Reader *reader) {
    bool sound = true;
    drop_row(reader);
    if (reader->tabulated) {
        sound = test_run_add(&reader->run, reader->hints, reader->measurements, reader->error);
        test_run_free(&reader->run);
        reset_run(reader);
    }
    reader->run.site = reader->run.site.line ? reader->run.site : reader->site;
    return sound;
}

static void take_headings(Reader *reader, const LineWords *words) {
    int first = find_word(words, 0, "algbw");
    int second = find_word(words, first + 1, "algbw");
    reader->tabulated = reader->headed = true;
    reader->has_reduce_op = find_word(words, 0, "redop") != NONE;
    reader->has_root = find_word(words, 0, "root") != NONE;
    reader->run.host_times = find_word(words, 0, "cputime") != NONE;
    reader->time_unit = (double)(find_word(words, 0, "res") != NONE ? MILLISECOND : MICROSECOND);
    reader->in_place_check = MIN(HALF_ROW - 1 + (second == NONE ? 0 : second - first), FIGURE_LIMIT - 1);
}

// With NCCL_TESTS_SPLIT, the figures are those of group 0.
static void take_device(Reader *reader, const LineWords *words) {
    const char *host = word_after(words, "on");
    const char *group = word_after(words, "Group");
    if (!*group || strcmp(group, "0") == 0) {
        vec_push(&reader->run.hosts, arena_string(&reader->measurements->arena, host, strlen(host)));
    }
    Phrase gpu = {""};
    for (int i = find_word(words, 0, "device") + 1; i < words->count; i++) {
        gpu = phrase("%s %s", gpu.text, words->items[i]);
    }
    test_run_state(&reader->run, KEY_GPU, gpu.text);
}

// What NCCL and the first line say of the software and the network.
static void take_remarks(Reader *reader, const char *line) {
    static const struct {
        const char *words;
        ClusterKey key;
    } remarks[] = {{"NCCL version ", KEY_NCCL_VERSION},
                   {"NCCL_ALGO set by environment to ", KEY_NCCL_ALGO},
                   {"NCCL_PROTO set by environment to ", KEY_NCCL_PROTO},
                   {"Selected Provider is ", KEY_INTER},
                   {"Using network ", KEY_INTER}};
    for (size_t i = 0; i < COUNT_OF(remarks); i++) {
        const char *found = strstr(line, remarks[i].words);
        const char *value = found ? found + strlen(remarks[i].words) : NULL;
        if (value) {
            test_run_state(&reader->run, remarks[i].key, phrase("%.*s", (int)strcspn(value, " \t"), value).text);
        }
    }
    const char *code = strstr(line, "nccl-library=");
    long version = code ? strtol(strchr(code, '=') + 1, NULL, 10) : 0;
    if (version > 0) {
        test_run_state(&reader->run, KEY_NCCL_VERSION, phrase("%ld.%ld", version / 10000, version / 100 % 100).text);
    }
}

static bool take_line(Reader *reader, const char *start, size_t length) {
    char whole[LINE_LIMIT];
    char line[LINE_LIMIT];
    length = MIN(length, LINE_LIMIT - 1);
    memcpy(whole, start, length);
    whole[length] = '\0';
    remove_noise(memcpy(line, whole, length + 1));
    reader->run.failed |= strstr(line, "Out of bounds values") && strstr(line, "FAILED");
    LineWords words = words_of(line);
    const char *program = find_word(&words, 0, "Collective") == NONE ? "" : word_after(&words, "starting:");
    bool device = is_whole(word_after(&words, "Rank")) && *word_after(&words, "on") && *word_after(&words, "device");
    bool headings = find_word(&words, 0, "algbw") != NONE && find_word(&words, 0, "type") != NONE;
    const char *gpus = word_after(&words, "nGpus");
    if ((*program || device || headings || *gpus || strstr(whole, "nccl-library=")) && !begin_run(reader)) {
        return false;
    }
    int type = find_row(&words);
    if (*program) {
        reader->run.program = phrase("%s", program);
    } else if (*gpus) {
        reader->run.gpus_per_thread = read_count(&gpus);
    } else if (device) {
        take_device(reader, &words);
    } else if (headings) {
        take_headings(reader, &words);
    } else if (type != NONE) {
        begin_row(reader, &words, type);
    } else if (reader->pending) {
        continue_row(reader, &words);
    }
    take_remarks(reader, whole);
    return true;
}

bool is_nccl_tests_log(const char *text) {
    return (strstr(text, "algbw") && strstr(text, "busbw")) || (strstr(text, "nThread") && strstr(text, "nGpus"));
}

bool read_nccl_tests_log(const char *file, const char *text, const Hints *hints, Measurements *measurements,
                         Error *error) {
    Reader reader = {.hints = hints, .measurements = measurements, .error = error, .site = {.file = file, .column = 1}};
    bool sound = true;
    reset_run(&reader);
    for (; sound && *text; text = after_line(text)) {
        reader.site.line++;
        sound = take_line(&reader, text, strcspn(text, "\r\n"));
    }
    reader.tabulated |= reader.run.site.line > 0;
    sound = sound && begin_run(&reader);
    test_run_free(&reader.run);
    return sound;
}
