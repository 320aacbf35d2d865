#include "traces/inventory.h"

#include "models/testimony.h"

static NameVec commands_for(const Format *format) {
    static const struct {
        const char *name;
        int origins;
    } commands[] = {{"check", FROM_TEXT | FROM_PROFILES | FROM_DUMPS | FROM_LOGS},
                    {"run", FROM_TEXT | FROM_PROFILES},
                    {"whatif", FROM_TEXT | FROM_PROFILES},
                    {"convert", FROM_TEXT | FROM_PROFILES | FROM_DUMPS},
                    {"shrink", FROM_TEXT | FROM_DUMPS},
                    {"validate", FROM_TEXT | FROM_PROFILES}};
    NameVec names = {0};
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        if (commands[i].origins & (int)format->origin) {
            vec_push(&names, commands[i].name);
        }
    }
    return names;
}

static const char *describe_testimony(const Testimony *testimony, Arena *arena) {
    static const char *const names[CLUE_KIND_COUNT] = {[CLUE_TIMEOUT] = "timeouts",
                                                       [CLUE_SET_UP] = "timeouts in set-up",
                                                       [CLUE_FINGERPRINT] = "fingerprint mismatches",
                                                       [CLUE_LOST_PEER] = "lost connections",
                                                       [CLUE_SIGNALLED] = "dump signals",
                                                       [CLUE_WATCHDOG_STUCK] = "stuck watchdogs",
                                                       [CLUE_RAISED] = "exceptions",
                                                       [CLUE_EXITED] = "workers' exits",
                                                       [CLUE_ABSENT] = "reports of absent ranks",
                                                       [CLUE_STACK] = "stacks",
                                                       [CLUE_WARNING] = "NCCL's warnings"};
    bool found[CLUE_KIND_COUNT] = {0};
    Text text = {0};
    for (size_t i = 0; i < testimony->clue_count; i++) {
        found[testimony->clues[i].kind] = true;
    }
    for (int kind = 0; kind < CLUE_KIND_COUNT; kind++) {
        if (found[kind] && names[kind]) {
            text_add(&text, "%s%s", text.count ? ", " : "", names[kind]);
        }
    }
    if (testimony->seat_count) {
        text_add(&text, "%sNCCL's communicators", text.count ? ", " : "");
    }
    text_add(&text, "%s%s", text.count ? "" : "no sign of trouble",
             testimony->runs > 1 ? " (in the last run that failed)" : "");
    return arena_take_text(arena, &text);
}

static void read_holding(Inventory *inventory, Survey *survey, const Format *format, Holding *holding) {
    Arena *arena = &inventory->arena;
    Schedule schedule;
    Error error;
    schedule_init(&schedule);
    holding->commands = commands_for(format);
    if (load_format(survey, format, &(Assignments){0}, &schedule, &error)) {
        holding->world = schedule.world;
        holding->world_is_stated = schedule.world_is_stated || !(format->origin & (FROM_DUMPS | FROM_LOGS));
        holding->missing = schedule_missing_ranks(&schedule);
        holding->contents = schedule.testimony ? describe_testimony(schedule.testimony, arena) : NULL;
    } else {
        holding->problem = arena_format(arena, "%s%s%s", error.place, *error.place ? ": " : "", error.message);
    }
    vec_each (warning, &schedule.warnings) {
        vec_push(&holding->warnings, arena_format(arena, "%s", *warning));
    }
    schedule_free(&schedule);
}

bool take_inventory(const NameVec *paths, Inventory *inventory, Error *error) {
    Survey survey = {.arena = &inventory->arena};
    Holding logs = {0};
    bool sound = survey_paths(&survey, paths, error);
    for (size_t i = 0; sound && format_at(i); i++) {
        const Format *format = format_at(i);
        Holding own = {.kind = format->name};
        Holding *holding = format->origin == FROM_LOGS ? &logs : &own;
        size_t before = holding->files.count;
        vec_each (candidate, &survey.candidates) {
            if (candidate->format == format) {
                vec_push(&holding->files, candidate->file.path);
            }
        }
        if (holding == &logs && logs.files.count > before) {
            logs.kind = before ? arena_format(&inventory->arena, "%s, %s", format->name, logs.kind) : format->name;
        } else if (own.files.count) {
            read_holding(inventory, &survey, format, &own);
            vec_push(&inventory->holdings, own);
        }
    }
    if (logs.files.count) {
        read_holding(inventory, &survey, &JOB_LOG_FORMAT, &logs);
        vec_push(&inventory->holdings, logs);
    }
    vec_each (candidate, &survey.candidates) {
        if (!candidate->format && !candidate->unpacked) {
            vec_push(&inventory->skipped, candidate->file.path);
        }
    }
    sound = sound && (inventory->holdings.count || refuse_survey(&survey, paths->items[0], error));
    survey_free(&survey);
    return sound;
}

void inventory_free(Inventory *inventory) {
    vec_each (holding, &inventory->holdings) {
        vec_free(&holding->files);
        vec_free(&holding->commands);
        vec_free(&holding->missing);
        vec_free(&holding->warnings);
    }
    vec_free(&inventory->holdings);
    vec_free(&inventory->skipped);
    arena_free(&inventory->arena);
}
