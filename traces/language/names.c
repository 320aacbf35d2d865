// The names that a text mentions: its streams, events, groups and the like.
#include "traces/language/parser.h"

Name *name_find(Parser *parser, const Names *names, const char *text) {
    int index = map_get(&names->by_address, (uintptr_t)intern_string(&parser->schedule->interner, text));
    return index == NONE ? NULL : &names->names.items[index];
}

Name *name_mention(Parser *parser, Names *names, const Token *token) {
    const char *text = intern_string(&parser->schedule->interner, token->text);
    int index = map_number(&names->by_address, (uintptr_t)text);
    if ((size_t)index == names->names.count) {
        vec_push(&names->names, (Name){.text = text, .first_use = token->site, .index = index});
    }
    return &names->names.items[index];
}

void names_offer(const Names *names, Suggestion *suggestion) {
    vec_each (name, &names->names) {
        if (name->defined) {
            suggestion_offer(suggestion, name->text);
        }
    }
}

void names_free(Names *names) {
    vec_free(&names->names);
    map_free(&names->by_address);
}

static void keep_names(const Names *names, NameVec *kept) {
    vec_each (name, &names->names) {
        vec_push(kept, name->text);
    }
}

void keep_all_names(Parser *parser) {
    Schedule *schedule = parser->schedule;
    keep_names(&parser->marks, &schedule->marks);
    keep_names(&parser->streams, &schedule->streams);
    keep_names(&parser->buffers, &schedule->buffers);
    keep_names(&parser->locks, &schedule->locks);
    keep_names(&parser->threads, &schedule->thread_names);
    keep_names(&parser->stores, &schedule->stores);
    vec_reserve(&schedule->events, parser->event_count);
    schedule->events.count = parser->event_count;
    vec_each (event, &parser->events.names) {
        schedule->events.items[event->index] = event->text;
    }
    vec_each (handle, &parser->handles.names) {
        schedule->events.items[handle->index] = schedule->events.items[handle->index + 1] = handle->text;
    }
}

// Such names are legal, since all exist from their first mention, but they are usually misspelt.
static void warn_of_undefined(Parser *parser, const Names *names, const char *what) {
    enum { MOST_WARNINGS = 10 };
    vec_each (name, &names->names) {
        if (!name->defined && parser->schedule->warnings.count < MOST_WARNINGS) {
            Suggestion suggestion = suggestion_for(name->text);
            names_offer(names, &suggestion);
            schedule_warn(parser->schedule, "%s:%d:%d: nothing %s '%s', so this has no effect%s", name->first_use.file,
                          name->first_use.line, name->first_use.column, what, name->text,
                          suggestion_text(&suggestion).text);
        }
    }
}

void warn_of_all_undefined(Parser *parser) {
    warn_of_undefined(parser, &parser->threads, "starts the thread");
    warn_of_undefined(parser, &parser->handles, "sets the handle");
    warn_of_undefined(parser, &parser->events, "records the event");
    warn_of_undefined(parser, &parser->streams, "runs on the stream");
    warn_of_undefined(parser, &parser->marks, "passes the mark");
    warn_of_undefined(parser, &parser->series, "gives the samples of");
}
