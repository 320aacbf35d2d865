#include "traces/inventory.h"

#include "models/log_facts.h"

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

static const char *describe_log_facts(const LogFacts *log_facts, Arena *arena) {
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
                                                       [CLUE_CANCELLED] = "a cancellation",
                                                       [CLUE_WARNING] = "NCCL's warnings"};
    bool found[CLUE_KIND_COUNT] = {0};
    Text text = {0};
    for (size_t i = 0; i < log_facts->clue_count; i++) {
        found[log_facts->clues[i].kind] = true;
    }
    for (int kind = 0; kind < CLUE_KIND_COUNT; kind++) {
        if (found[kind] && names[kind]) {
            text_add(&text, "%s%s", text.count ? ", " : "", names[kind]);
        }
    }
    if (log_facts->seat_count) {
        text_add(&text, "%sNCCL's communicators", text.count ? ", " : "");
    }
    text_add(&text, "%s%s", text.count ? "" : "no sign of trouble",
             log_facts->runs > 1 ? " (in the last run that failed)" : "");
    return arena_take_text(arena, &text);
}

static void read_entry(Inventory *inventory, Survey *survey, const Format *format, InventoryEntry *entry) {
    Arena *arena = &inventory->arena;
    Schedule schedule;
    Error error;
    schedule_init(&schedule);
    entry->commands = commands_for(format);
    if (load_format(survey, format, &(Assignments){0}, &schedule, &error)) {
        entry->world = schedule.world;
        entry->world_is_stated = schedule.world_is_stated || !(format->origin & (FROM_DUMPS | FROM_LOGS));
        entry->missing = schedule_missing_ranks(&schedule);
        entry->contents = schedule.log_facts ? describe_log_facts(schedule.log_facts, arena) : NULL;
    } else {
        entry->problem = arena_format(arena, "%s%s%s", error.place, *error.place ? ": " : "", error.message);
    }
    vec_each (warning, &schedule.warnings) {
        vec_push(&entry->warnings, arena_format(arena, "%s", *warning));
    }
    schedule_free(&schedule);
}

bool take_inventory(const NameVec *paths, Inventory *inventory, Error *error) {
    Survey survey = {.arena = &inventory->arena};
    InventoryEntry logs = {0};
    bool sound = survey_paths(&survey, paths, error);
    for (size_t i = 0; sound && format_at(i); i++) {
        const Format *format = format_at(i);
        InventoryEntry own = {.kind = format->name};
        InventoryEntry *entry = format->origin == FROM_LOGS ? &logs : &own;
        size_t before = entry->files.count;
        vec_each (candidate, &survey.candidates) {
            if (candidate->format == format) {
                vec_push(&entry->files, candidate->file.path);
            }
        }
        if (entry == &logs && logs.files.count > before) {
            logs.kind = before ? arena_format(&inventory->arena, "%s, %s", format->name, logs.kind) : format->name;
        } else if (own.files.count) {
            read_entry(inventory, &survey, format, &own);
            vec_push(&inventory->entries, own);
        }
    }
    if (logs.files.count) {
        read_entry(inventory, &survey, &JOB_LOG_FORMAT, &logs);
        vec_push(&inventory->entries, logs);
    }
    vec_each (candidate, &survey.candidates) {
        if (!candidate->format && !candidate->unpacked) {
            vec_push(&inventory->skipped, candidate->file.path);
        }
    }
    sound = sound && (inventory->entries.count || refuse_survey(&survey, paths->items[0], error));
    survey_free(&survey);
    return sound;
}

void inventory_free(Inventory *inventory) {
    vec_each (entry, &inventory->entries) {
        vec_free(&entry->files);
        vec_free(&entry->commands);
        vec_free(&entry->missing);
        vec_free(&entry->warnings);
    }
    vec_free(&inventory->entries);
    vec_free(&inventory->skipped);
    arena_free(&inventory->arena);
}
