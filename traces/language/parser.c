// A parse from its start to its end.
#include "traces/language/parser.h"

#include <string.h>

#include "models/execution/execution.h"
#include "models/framework/framework.h"
#include "traces/language/recorded/recorded.h"

// Each rank has a slot for each stream, event and handle.
enum { NAME_SLOT_LIMIT = 64 * 1000 * 1000 };

static bool finish_program(Parser *parser, const char *file) {
    Schedule *schedule = parser->schedule;
    keep_all_names(parser);
    if (!framework_expand(schedule, &parser->program, parser->error) || !assign_thread_slots(parser)) {
        return false;
    }
    int streams = (int)schedule->streams.count;
    int events = (int)schedule->events.count;
    int threads = (int)MAX(schedule->slots.count, 1);
    int64_t slots = streams + events + threads * (int64_t)(8 + schedule->stores.count + schedule->choices.count);
    if (slots * schedule->world > NAME_SLOT_LIMIT) {
        return fail(
            parser->error, file,
            "its streams, events, handles, threads and choices, times its ranks, are more than %d, which is the limit",
            NAME_SLOT_LIMIT);
    }
    Program program = {arena_copy(&schedule->arena, parser->program.items, parser->program.count * sizeof(Statement)),
                       (int)parser->program.count};
    for (int thread = 0; thread < threads * schedule->world; thread++) {
        vec_push(&schedule->threads, (ThreadInfo){thread / threads, streams, events, thread % threads > 0});
        vec_push(&schedule->programs, program);
    }
    double statements = estimate_statements(schedule);
    if (statements > (double)STATEMENT_LIMIT) {
        return fail(parser->error, file,
                    "its ranks would execute about %.2g statements, and the limit is %lld; use fewer iterations",
                    statements, (long long)STATEMENT_LIMIT);
    }
    return true;
}

static void parser_free(Parser *parser) {
    Names *all[] = {&parser->streams, &parser->events,     &parser->handles, &parser->marks,
                    &parser->groups,  &parser->parameters, &parser->buffers, &parser->locks,
                    &parser->threads, &parser->stores,     &parser->sites,   &parser->series};
    for (size_t i = 0; i < COUNT_OF(all); i++) {
        names_free(all[i]);
    }
    vec_each (declaration, &parser->declarations) {
        vec_free(&declaration->members);
        vec_free(&declaration->outsiders);
    }
    vec_each (declaration, &parser->roster) {
        vec_free(&declaration->ranks);
        vec_free(&declaration->facts.measured.steps);
    }
    vec_each (declaration, &parser->measured) {
        vec_free(&declaration->ranks);
        vec_free(&declaration->pieces);
    }
    vec_free(&parser->measured);
    map_free(&parser->series_by_formulas);
    vec_free(&parser->roster);
    vec_free(&parser->site_values);
    vec_free(&parser->declarations);
    vec_free(&parser->parameter_values);
    vec_free(&parser->program);
    vec_free(&parser->loops);
}

bool parse_schedule(const char *file, const char *text, const Assignments *overrides, Schedule *schedule,
                    Error *error) {
    return parse_noting_words(file, text, overrides, schedule, NULL, error);
}

bool parse_noting_words(const char *file, const char *text, const Assignments *overrides, Schedule *schedule,
                        Words *words, Error *error) {
    Parser parser = {.schedule = schedule,
                     .words = words,
                     .overrides = overrides,
                     .error = error,
                     .lexer = lexer_for(file, 1, text, &schedule->arena)};
    schedule->origin = FROM_TEXT;
    schedule->source =
        (ScheduleSource){file, arena_string(&schedule->arena, text, strlen(text)), NULL, overrides->count};
    if (overrides->count) {
        schedule->source.overrides =
            arena_copy(&schedule->arena, overrides->items, overrides->count * sizeof(Assignment));
    }
    name_mention(&parser, &parser.streams, &(Token){.text = "main"})->defined = true;
    declare_world_group(&parser);
    bool sound = override_world(&parser) && advance(&parser) && parse_items(&parser, parse_statement);
    if (sound && parser.token.kind != TOKEN_END) {
        sound = fail_at(error, &parser.token.site, "this '}' closes nothing");
    }
    if (sound) {
        move_to_places(&parser.program);
        warn_of_all_undefined(&parser);
    }
    sound = sound && finish_declarations(&parser) &&
            (schedule->origin == FROM_TEXT ? look_up_samples(&parser) && finish_program(&parser, file)
                                           : lower_recording(&parser));
    parser_free(&parser);
    return sound;
}
