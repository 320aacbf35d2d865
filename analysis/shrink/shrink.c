#include <string.h>

#include "analysis/shrink/shrinker.h"
#include "models/execution/execution.h"
#include "traces/language/parser.h"
#include "traces/printer/print.h"

// In statements that are simulated, of which a core does some ten million a second.
#define USUAL_WORK 1e8
enum { WORK_OF_A_CHECK = 2000, WORK_OF_A_WORD = 8, WORK_OF_A_STATE = 50 };

static void specimen_free(CheckedText *specimen) {
    if (specimen) {
        outline_free(&specimen->outline);
        report_free(&specimen->report);
        vec_free(&specimen->origins);
    }
    free(specimen);
}

// NULL if the text is no valid schedule. Takes the origins.
static CheckedText *examine(Shrinker *shrinker, const char *text, Ranks origins, Marks marks, Error *error) {
    CheckedText *specimen = memory_zeroed(1, sizeof *specimen);
    const Schedule *schedule = &specimen->outline.schedule;
    specimen->origins = origins;
    specimen->marks = marks;
    bool sound = outline_parse(shrinker->file, text, &(Assignments){0}, &specimen->outline, error) &&
                 check_schedule(schedule, shrinker->request, &specimen->report, error);
    shrinker->work_left -= WORK_OF_A_CHECK + WORK_OF_A_WORD * (double)specimen->outline.words.count;
    if (!sound) {
        specimen_free(specimen);
        return NULL;
    }
    shrinker->result->checks++;
    if (schedule->origin == FROM_TEXT) {
        shrinker->work_left -= estimate_statements(schedule) + WORK_OF_A_STATE * (double)specimen->report.states;
    }
    for (size_t i = 0; schedule->origin != FROM_TEXT && i < schedule->programs.count; i++) {
        shrinker->work_left -= schedule->programs.items[i].count;
    }
    return specimen;
}

// Whether the text passes under the settings that the original's finding says would rule it out.
static bool is_cured(Shrinker *shrinker, const char *text) {
    Schedule schedule;
    Report report = {0};
    Error ignored;
    schedule_init(&schedule);
    bool cured = parse_schedule(shrinker->file, text, &shrinker->cure, &schedule, &ignored) &&
                 check_schedule(&schedule, shrinker->request, &report, &ignored) && report.verdict == VERDICT_OK;
    report_free(&report);
    schedule_free(&schedule);
    return cured;
}

static void find_cure(Shrinker *shrinker, const CheckedText *original) {
    const char *settings = original->report.findings.items[0].setting;
    char *rest = settings ? arena_format(&shrinker->arena, "%s", settings) : NULL;
    for (char *value; (value = strsep(&rest, " ")) && strchr(value, '=');) {
        const char *key = strsep(&value, "=");
        vec_push(&shrinker->cure, (Assignment){key, value, {.file = shrinker->file}, {.file = shrinker->file}});
    }
    if (shrinker->cure.count && !is_cured(shrinker, original->outline.schedule.source.text)) {
        vec_free(&shrinker->cure);
    }
}

static void make_best(Shrinker *shrinker, CheckedText *specimen) {
    specimen_free(shrinker->best);
    free(shrinker->cuts);
    shrinker->best = specimen;
    shrinker->cuts = memory_zeroed(specimen->outline.clauses.count, sizeof(Cut));
}

// `ranks` are the best's that the text has.
static bool try_text(Shrinker *shrinker, const Text *text, const Ranks *ranks, Marks marks) {
    size_t known = shrinker->tried.count;
    shrinker->work_left -= (double)text->count / WORK_OF_A_WORD;
    Ranks origins = {0};
    vec_each (rank, ranks) {
        vec_push(&origins, shrinker->best->origins.items[*rank]);
    }
    uint64_t identity =
        hash_bytes(text_string(text), text->count) + hash_bytes(origins.items, origins.count * sizeof(int));
    if ((size_t)map_number(&shrinker->tried, identity) < known) {
        vec_free(&origins);
        return false;
    }
    progress_show(shrinker->progress, "shrinking: %d ranks and %zu statements are left, after %d tries",
                  shrinker->best->outline.schedule.world, shrinker->best->outline.clauses.count,
                  shrinker->result->checks);
    Error ignored;
    CheckedText *specimen = examine(shrinker, text_string(text), origins, marks, &ignored);
    bool alike = specimen && specimen->report.findings.count && specimen->outline.schedule.world == (int)ranks->count;
    if (alike) {
        Failure failure = failure_of(&specimen->report, &specimen->origins, marks);
        alike = fails_alike(&shrinker->wanted, &failure) && (!shrinker->cure.count || is_cured(shrinker, text->items));
        vec_free(&failure.culprits);
    }
    if (alike) {
        make_best(shrinker, specimen);
    } else {
        specimen_free(specimen);
    }
    return alike;
}

static Ranks first_ranks(int count) {
    Ranks ranks = {0};
    for (int rank = 0; rank < count; rank++) {
        vec_push(&ranks, rank);
    }
    return ranks;
}

bool try_excerpt(Shrinker *shrinker, const Ranks *ranks) {
    const CheckedText *best = shrinker->best;
    Ranks all = first_ranks(ranks ? 0 : best->outline.schedule.world);
    Excerpt excerpt = {ranks ? ranks : &all, shrinker->cuts, best->marks, shrinker->dropped_option};
    spare_essentials(&best->outline, shrinker->cuts);
    Text text = {0};
    shrinker->work_left -= (double)best->outline.clauses.count * (double)excerpt.ranks->count / WORK_OF_A_WORD;
    bool printed = has_work_left(shrinker) && print_excerpt(&best->outline, &excerpt, &text);
    memset(shrinker->cuts, 0, best->outline.clauses.count * sizeof(Cut));
    bool found =
        printed && try_text(shrinker, &text, excerpt.ranks, best->marks == MARKS_NONE ? MARKS_NONE : MARKS_KEPT);
    vec_free(&text);
    vec_free(&all);
    return found;
}

bool try_world(Shrinker *shrinker, int world) {
    const CheckedText *best = shrinker->best;
    Phrase size = phrase("%d", world);
    Assignment setting = {"world", size.text, {.file = shrinker->file}, {.file = shrinker->file}};
    Ranks ranks = first_ranks(world);
    Text text = {0};
    Error ignored;
    bool found = has_work_left(shrinker) && best->outline.schedule.origin == FROM_TEXT &&
                 text_with_overrides(shrinker->file, best->outline.schedule.source.text, &(Assignments){&setting, 1, 1},
                                     &text, &ignored) &&
                 try_text(shrinker, &text, &ranks, best->marks);
    shrinker->result->resized |= found;
    vec_free(&text);
    vec_free(&ranks);
    return found;
}

// Where the operations alone explain a recording's failure, nothing else is needed.
static void try_plain(Shrinker *shrinker) {
    const Schedule *schedule = &shrinker->best->outline.schedule;
    if (schedule->origin != FROM_TEXT) {
        Ranks all = first_ranks(schedule->world);
        Text text = {0};
        print_plain(schedule, &text);
        try_text(shrinker, &text, &all, MARKS_NONE);
        vec_free(&text);
        vec_free(&all);
    }
}

static ScheduleSize extent_of(const Outline *outline) {
    ScheduleSize extent = {.ranks = outline->schedule.world};
    for (int clause = 0; clause < (int)outline->clauses.count; clause++) {
        extent.statements +=
            !is_declaration(outline->words.items[outline->clauses.items[clause].branches.items[0].first].token.text);
        extent.loops += clause_is_loop(outline, clause);
    }
    return extent;
}

// Samples and outer frames are long, and rarely matter.
static void drop_trimmings(Shrinker *shrinker) {
    static const char *const options[] = {"measured", "caller"};
    for (size_t i = 0; i < COUNT_OF(options); i++) {
        const Outline *outline = &shrinker->best->outline;
        vec_each (clause, &outline->top) {
            shrinker->cuts[*clause].dropped = clause_is(outline, *clause, options[i]);
        }
        shrinker->dropped_option = options[i];
        try_excerpt(shrinker, NULL);
    }
    shrinker->dropped_option = NULL;
}

static void shrink_best(Shrinker *shrinker) {
    static bool (*const passes[])(Shrinker *) = {drop_rounds, keep_ranks_of_finding, drop_kinds_of_statement,
                                                 drop_ranks,  drop_statements,       unwrap_blocks,
                                                 drop_layers};
    try_plain(shrinker);
    // Any excerpt works the formulas out, and then the world's size can no longer change.
    if (!keep_ranks_of_finding(shrinker)) {
        lower_world(shrinker);
    }
    try_excerpt(shrinker, NULL);
    drop_trimmings(shrinker);
    for (bool smaller = true; smaller && has_work_left(shrinker);) {
        smaller = false;
        for (size_t i = 0; i < COUNT_OF(passes); i++) {
            smaller |= passes[i](shrinker);
        }
        smaller = smaller || drop_pairs(shrinker);
    }
}

bool shrink_schedule(const char *file, const char *text, bool written, CheckRequest request, Shrunk *shrunk,
                     Error *error) {
    Shrinker shrinker = {.file = file, .request = request, .result = shrunk};
    CheckedText *original = examine(&shrinker, text, (Ranks){0}, written ? MARKS_NEW : MARKS_NONE, error);
    if (!original) {
        return false;
    }
    make_best(&shrinker, original);
    original->origins = first_ranks(original->outline.schedule.world);
    bool fails = original->report.findings.count > 0;
    if (fails) {
        shrinker.wanted = failure_of(&original->report, &original->origins, original->marks);
        shrinker.progress = request.progress;
        shrinker.request.progress = NULL;
        find_cure(&shrinker, original);
        shrinker.work_left = USUAL_WORK * (request.budget ? request.budget : 1);
        shrunk->verdict = shrinker.wanted.verdict;
        shrunk->kind = shrinker.wanted.kind;
        shrunk->before = extent_of(&original->outline);
        shrink_best(&shrinker);
        progress_clear(request.progress);
        shrunk->after = extent_of(&shrinker.best->outline);
        shrunk->cut_short = !has_work_left(&shrinker);
        text_add(&shrunk->text, "%s", shrinker.best->outline.schedule.source.text);
        ranks_add_all(&shrunk->origins, &shrinker.best->origins);
    } else {
        error_set(
            error, NULL, "there is no failure to shrink: the verdict is %s%s", verdict_name(original->report.verdict),
            original->report.verdict == VERDICT_OK ? ""
                                                   : ", with no suspect; 'lockstep check' says what would decide it");
    }
    specimen_free(shrinker.best);
    free(shrinker.cuts);
    map_free(&shrinker.tried);
    vec_free(&shrinker.cure);
    arena_free(&shrinker.arena);
    vec_free(&shrinker.wanted.culprits);
    return fails;
}

void shrunk_free(Shrunk *shrunk) {
    vec_free(&shrunk->text);
    vec_free(&shrunk->origins);
}
