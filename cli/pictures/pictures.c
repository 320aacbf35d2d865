#include "cli/pictures/pictures.h"

#include "base/output_file.h"
#include "cli/pictures/draft.h"
#include "cli/pictures/drawings.h"

const Flag FLAG_TIMELINE = {"--timeline", "FILE.json", "write a timeline for ui.perfetto.dev", NULL};
const Flag FLAG_CHART = {"--chart", NULL, "draw a timeline in the terminal", NULL};
const Flag FLAG_DRAW_RANKS = {"--draw-ranks", "RANKS", "the ranks that pictures show, as in 0-3,17", NULL};

bool wants_pictures(const Options *options) {
    return option_value(options, &FLAG_HTML) || option_value(options, &FLAG_TIMELINE) ||
           option_value(options, &FLAG_CHART);
}

static bool take_rank(const char **at, long *rank) {
    char *end = NULL;
    *at += strspn(*at, " ");
    if (!is_digit(**at)) {
        return false;
    }
    *rank = strtol(*at, &end, 10);
    *at = end + strspn(end, " ");
    return true;
}

// `ranks` is the caller's to free, and stays empty without the flag.
static bool read_wanted(const Options *options, int world, Ranks *ranks, Error *error) {
    const char *given = option_value(options, &FLAG_DRAW_RANKS);
    for (const char *at = given; at; at = *at ? at + 1 : NULL) {
        long first = 0;
        bool sound = take_rank(&at, &first);
        long last = first;
        if (sound && *at == '-') {
            at++;
            sound = take_rank(&at, &last);
        }
        if (!sound || last < first || (*at && *at != ',')) {
            return fail(error, FLAG_DRAW_RANKS.name, "expected ranks such as 0-3,17, not '%s'", given);
        }
        if (last >= world) {
            return fail(error, FLAG_DRAW_RANKS.name, "there is no rank %ld; the last is %d", last, world - 1);
        }
        for (long rank = first; rank <= last; rank++) {
            vec_push(ranks, (int)rank);
        }
        ranks_tidy(ranks);
    }
    return true;
}

// Of a file that need not exist yet. The caller frees it.
static Text whole_path(const char *path) {
    Text folder = {0};
    Text whole = {0};
    text_add(&folder, "%.*s.", (int)(base_name(path) - path), path);
    char *file = realpath(path, NULL);
    char *home = file ? NULL : realpath(folder.items, NULL);
    text_add(&whole, "%s%s%s", home ? home : "", home ? "/" : "", file ? file : home ? base_name(path) : path);
    free(file);
    free(home);
    vec_free(&folder);
    return whole;
}

static bool is_same_file(const char *a, const char *b) {
    Text first = whole_path(a);
    Text second = whole_path(b);
    bool same = strcmp(first.items, second.items) == 0 && !starts_with(first.items, "/dev/");
    vec_free(&first);
    vec_free(&second);
    return same;
}

static bool check_file(const Options *options, const Flag *flag, Error *error) {
    const char *path = option_value(options, flag);
    if (!path) {
        return true;
    }
    if (strcmp(path, "-") == 0) {
        return fail(error, flag->name, "standard output has the answer already; name a file");
    }
    vec_each (given, &options->given) {
        bool names_file = given->flag->value && strstr(given->flag->value, "FILE");
        if (given->flag != flag && names_file && is_same_file(path, given->value)) {
            return fail(error, path, "%s and %s need a file each", flag->name, given->flag->name);
        }
    }
    return output_file_check(path, &options->arguments, error);
}

bool check_pictures(const Options *options, Error *error) {
    if (option_value(options, &FLAG_CHART) && option_value(options, &FLAG_JSON)) {
        return fail(error, FLAG_CHART.name, "standard output cannot take both the JSON and a chart");
    }
    if (option_value(options, &FLAG_DRAW_RANKS) && !wants_pictures(options)) {
        return fail(error, FLAG_DRAW_RANKS.name, "this flag needs --html, --timeline or --chart");
    }
    Ranks wanted = {0};
    bool sound = read_wanted(options, WORLD_LIMIT, &wanted, error);
    vec_free(&wanted);
    return sound && check_file(options, &FLAG_HTML, error) && check_file(options, &FLAG_TIMELINE, error);
}

static bool write_timeline(const char *path, const Scene *scene, Error *error) {
    if (!output_file_check(path, &scene->schedule->files, error)) {
        return false;
    }
    FileDraft draft;
    file_draft_open(&draft);
    print_trace_events(draft.file, scene);
    return file_draft_save(&draft, path, error);
}

static void print_page_data(FILE *file, const void *scene) {
    print_run_page(file, scene);
}

// A run that goes well is asked about for its time.
static const char *headline_of(const Result *result, Arena *arena) {
    const Timing *timing = result->timing;
    if (!timing || !timing->finished || result->report->verdict != VERDICT_OK) {
        return report_headline(result->report);
    }
    Ranks stragglers = {0};
    ranks_add_all(&stragglers, &timing->stragglers);
    ranks_tidy(&stragglers);
    const char *headline = arena_format(arena, "%s takes %s%s%s", timing->step == NONE ? "the run" : "a step",
                                        format_time(timing_period(timing)).text,
                                        stragglers.count ? ", and the others mostly wait for " : "",
                                        stragglers.count ? ranks_phrase(&stragglers).text : "");
    vec_free(&stragglers);
    return headline;
}

static bool write_run_page(const Options *options, const Scene *scene, Error *error) {
    Arena arena = {0};
    PageContent content = {.view = "run",
                           .verdict = verdict_name(scene->result->report->verdict),
                           .headline = headline_of(scene->result, &arena),
                           .print_data = print_page_data,
                           .subject = scene,
                           .inputs = &scene->schedule->files};
    bool sound = write_page(options, content, error);
    arena_free(&arena);
    return sound;
}

static bool draw(const Options *options, const Scene *scene, Error *error) {
    const char *timeline = option_value(options, &FLAG_TIMELINE);
    bool charts = option_value(options, &FLAG_CHART);
    if (!scene->spans.count && (timeline || charts)) {
        Screen messages = screen_for(stderr);
        screen_warning(&messages, scene->simulated->ran ? "the run holds no work, so its timeline is empty"
                                                        : "this input holds no times, so its timeline is empty");
    } else if (charts) {
        Screen screen = screen_for(stdout);
        print_chart(&screen, scene);
    }
    return write_run_page(options, scene, error) && (!timeline || write_timeline(timeline, scene, error));
}

bool draw_pictures(const Options *options, const Result *result, const Simulated *simulated, Error *error) {
    Ranks wanted = {0};
    bool sound = read_wanted(options, result->schedule->world, &wanted, error);
    Scene scene;
    scene_init(&scene, result, simulated, wanted);
    sound = sound && draw(options, &scene, error);
    scene_free(&scene);
    return sound;
}
