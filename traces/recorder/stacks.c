#include "traces/recorder/stacks.h"

#include <string.h>

int stacks_begin(Stacks *stacks) {
    return (int)vec_push(&stacks->starts, (int)stacks->frames.count);
}

void stacks_add_frame(Stacks *stacks, const char *file, int64_t line, const char *function) {
    enum { LONGEST_NAME = 1024 };
    if (!ends_with(file, "/.recorder/sitecustomize.py")) {
        vec_push(&stacks->frames,
                 (Frame){.file = arena_string(&stacks->arena, file, strnlen(file, LONGEST_NAME)),
                         .function = arena_string(&stacks->arena, function, strnlen(function, LONGEST_NAME)),
                         .line = line > 0 && line < INT32_MAX ? (int)line : 0});
    }
}

void stacks_read_fault_line(Stacks *stacks, const char *line, Log *log) {
    static const char fatal[] = "Fatal Python error: ";
    static const char frame[] = "  File \"";
    static const char after_file[] = "\", line ";
    const char *file_end = starts_with(line, frame) ? strstr(line + strlen(frame), after_file) : NULL;
    if (starts_with(line, fatal)) {
        line += strlen(fatal);
        log->fatal_signal = intern_format(stacks->interner, "%.*s", (int)strcspn(line, "\r\n"), line);
        log->signalled = true;
    } else if (strstr(line, "(most recent call first)") && !starts_with(line, "Current thread's C")) {
        log->signalled = true;
        stacks_begin(stacks);
    } else if (file_end && stacks->starts.count) {
        char *function = NULL;
        long number = strtol(file_end + strlen(after_file), &function, 10);
        function += starts_with(function, " in ") ? strlen(" in ") : 0;
        line += strlen(frame);
        stacks_add_frame(stacks, arena_string(&stacks->arena, line, (size_t)(file_end - line)), number,
                         arena_string(&stacks->arena, function, strcspn(function, "\r\n")));
    }
}

static size_t list_frames(const Stacks *stacks, int stack, const Frame **frames, size_t count) {
    size_t end =
        (size_t)stack + 1 < stacks->starts.count ? (size_t)stacks->starts.items[stack + 1] : stacks->frames.count;
    for (size_t i = stacks->starts.items[stack]; i < end && count < MOST_FRAMES; i++) {
        frames[count++] = &stacks->frames.items[i];
    }
    return count;
}

const Site *stacks_site(Stacks *stacks, int stack, int outer) {
    size_t index = map_number(&stacks->site_by_stacks, key_of_pair(stack, outer));
    if (index == stacks->sites.count) {
        const Frame *frames[MOST_FRAMES];
        size_t count = list_frames(stacks, stack, frames, 0);
        count = outer == NONE ? count : list_frames(stacks, outer, frames, count);
        vec_push(&stacks->sites, site_of_stack(stacks->interner, frames, count));
    }
    return stacks->sites.items[index];
}

LastSeen stacks_sighting(Stacks *stacks, int stack) {
    const Frame *frames[MOST_FRAMES];
    return (LastSeen){stacks_site(stacks, stack, NONE),
                      list_frames(stacks, stack, frames, 0) && is_python_itself(frames[0])};
}

void stacks_free(Stacks *stacks) {
    map_free(&stacks->by_id);
    map_free(&stacks->site_by_stacks);
    vec_free(&stacks->frames);
    vec_free(&stacks->starts);
    vec_free(&stacks->sites);
    arena_free(&stacks->arena);
}
