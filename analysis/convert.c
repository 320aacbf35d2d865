#include "analysis/convert.h"

#include <string.h>

#include "analysis/check/check.h"
#include "analysis/dumps/standing.h"
#include "analysis/timing/run.h"
#include "traces/language/parser.h"
#include "traces/load.h"
#include "traces/printer/print.h"

// What has to survive a conversion.
typedef struct {
    Report report;
    Timing timing;
    bool has_schedule;
    Schedule parsed; // That the report points into, if it is not the input.
} Answers;

static bool ask(const Schedule *schedule, Answers *answers, Error *error) {
    return schedule->origin == FROM_PROFILES ? run_schedule(schedule, 0, &answers->timing, &answers->report, error)
                                             : check_schedule(schedule, (CheckRequest){0}, &answers->report, error);
}

static void answers_free(Answers *answers) {
    report_free(&answers->report);
    timing_free(&answers->timing);
    if (answers->has_schedule) {
        schedule_free(&answers->parsed);
    }
}

static bool same_ranks(const Ranks *a, const Ranks *b) {
    return a->count == b->count && (!a->count || memcmp(a->items, b->items, a->count * sizeof(int)) == 0);
}

static bool same_answers(const Answers *a, const Answers *b) {
    bool same = a->report.verdict == b->report.verdict && a->report.findings.count == b->report.findings.count &&
                a->timing.metrics.total == b->timing.metrics.total && a->timing.step == b->timing.step;
    for (size_t i = 0; same && i < a->report.findings.count; i++) {
        const Finding *one = &a->report.findings.items[i];
        const Finding *other = &b->report.findings.items[i];
        same = one->kind == other->kind && same_ranks(&one->culprits, &other->culprits) &&
               same_ranks(&one->waiting, &other->waiting) && strcmp(one->heading, other->heading) == 0;
    }
    return same;
}

// Clock times serve only to put the places at which ranks stand in order, so that order is all that is kept of them.
static Map find_orders(const Schedule *schedule) {
    Standing standing;
    standing_init(&standing, schedule);
    Int64Vec times = {0};
    vec_each (gathering, &standing.standstill.gatherings) {
        vec_push(&times, gathering->since);
    }
    vec_sort(&times, compare_int64s);
    Map order_of_time = {0};
    vec_each (time, &times) {
        map_number(&order_of_time, (uint64_t)*time);
    }
    Map orders = {0};
    const Ledger *ledger = &standing.ledger;
    vec_each (line, &ledger->lines) {
        for (const LedgerColumn *column = line->columns; column < line->columns + line->size; column++) {
            for (size_t i = 0; i < column->statements.count; i++) {
                const Gathering *gathering = standing_gathering(&standing, (int)(line - ledger->lines.items),
                                                                column_number(ledger, line, column, i));
                if (gathering) {
                    map_put(&orders, key_of_pair(column->rank, column->statements.items[i]),
                            map_get(&order_of_time, (uint64_t)gathering->since) + 1);
                }
            }
        }
    }
    map_free(&order_of_time);
    vec_free(&times);
    standing_free(&standing);
    return orders;
}

// The settings are not part of the text, so a recording's are lent to it.
static bool ask_text(const Schedule *schedule, const Text *text, Answers *answers, Error *error) {
    if (text->count > SCHEDULE_SIZE_LIMIT) {
        return fail(error, NULL, "as a schedule this would take %s, and the limit is %s; record fewer steps or ranks",
                    format_size((int64_t)text->count / MIB * MIB).text, format_size(SCHEDULE_SIZE_LIMIT).text);
    }
    answers_free(answers);
    *answers = (Answers){0};
    schedule_init(&answers->parsed);
    bool sound = parse_schedule(CONVERTED_NAME, text->items, &(Assignments){0}, &answers->parsed, error);
    Settings own = answers->parsed.settings;
    answers->parsed.settings = answers->parsed.origin == FROM_TEXT ? own : schedule->settings;
    sound = sound && ask(&answers->parsed, answers, error);
    answers->parsed.settings = own;
    answers->has_schedule = true;
    return sound;
}

static Phrase gist_of(const Report *report) {
    const Finding *first = report->findings.items;
    if (!report->findings.count) {
        return phrase("%s", verdict_name(report->verdict));
    }
    return phrase("%s [%s]%s%.40s", verdict_name(report->verdict), finding_kind_name(first->kind),
                  first->culprits.count ? " at " : "",
                  first->culprits.count ? ranks_phrase(&first->culprits).text : "");
}

bool convert_plainly(const Schedule *schedule, Text *text, Text *caveat, Error *error) {
    Answers wanted = {0};
    Answers got = {0};
    print_plain(schedule, text);
    bool sound =
        check_schedule(schedule, (CheckRequest){0}, &wanted.report, error) && ask_text(schedule, text, &got, error);
    if (sound && strcmp(gist_of(&wanted.report).text, gist_of(&got.report).text) != 0) {
        text_add(caveat,
                 "the plain schedule gives %s, and the recording %s; it leaves out what was not recorded and how far "
                 "each rank got, so trust the recording",
                 gist_of(&got.report).text, gist_of(&wanted.report).text);
    }
    answers_free(&got);
    answers_free(&wanted);
    return sound;
}

void compare_export(const Schedule *schedule, const NameVec *traces, Text *caveat) {
    Answers wanted = {0};
    Answers got = {.has_schedule = true};
    Error error;
    schedule_init(&got.parsed);
    if (!check_schedule(schedule, (CheckRequest){0}, &wanted.report, &error) ||
        !load_input(&(LoadRequest){.paths = *traces}, &got.parsed, &error) ||
        !check_schedule(&got.parsed, (CheckRequest){0}, &got.report, &error)) {
        text_add(caveat, "the traces' verdict could not be compared with the input's: %s", error.message);
    } else if (strcmp(gist_of(&wanted.report).text, gist_of(&got.report).text) != 0) {
        text_add(caveat, "'check' gives %s for the traces, and %s for the input; traces hold less, so trust the input",
                 gist_of(&got.report).text, gist_of(&wanted.report).text);
    }
    answers_free(&got);
    answers_free(&wanted);
}

bool convert_schedule(const Schedule *schedule, Text *text, Text *caveat, Error *error) {
    if (schedule->source.text) {
        text_add(text, "%s", schedule->source.text);
        return true;
    }
    Answers wanted = {0};
    Answers got = {0};
    bool sound = ask(schedule, &wanted, error);
    if (sound) {
        // A replay that is stuck is the job's fault only if it was not stuck to begin with.
        Schedule judged = *schedule;
        judged.has_doubts |= schedule->origin == FROM_PROFILES && !wanted.timing.finished;
        print_recording(&judged, &(Map){0}, text);
        sound = ask_text(schedule, text, &got, error);
    }
    if (sound && !same_answers(&wanted, &got) && schedule->origin == FROM_DUMPS) {
        Map orders = find_orders(schedule);
        text->count = 0;
        print_recording(schedule, &orders, text);
        sound = ask_text(schedule, text, &got, error);
        map_free(&orders);
    }
    if (sound && !same_answers(&wanted, &got)) {
        text_add(caveat, "the schedule does not give quite the same answers as the recording; trust the recording's");
    }
    answers_free(&got);
    answers_free(&wanted);
    return sound;
}
