// The stacks that 'py-spy dump' prints, as text or with --json.
#include "traces/json.h"
#include "traces/logs/log.h"

// py-spy shortens paths, and Python's own files then look like the user's.
static const char *whole_path(Interner *interner, const char *file) {
    static const char *const own[] = {"threading.py", "queue.py",      "selectors.py",     "socket.py",
                                      "ssl.py",       "subprocess.py", "contextlib.py",    "runpy.py",
                                      "asyncio/",     "concurrent/",   "multiprocessing/", "http/"};
    for (size_t i = 0; i < COUNT_OF(own); i++) {
        if (starts_with(file, own[i])) {
            return intern_format(interner, "/lib/python3/%s", file);
        }
    }
    return file;
}

// "Process 4411: python -u train.py --local-rank=2"
static void read_process(LogReader *reader, const char *cue, const char *rest) {
    int64_t pid = 0;
    if (cue != skip_blanks(reader->record) || !take_number(&rest, &pid) || pid > INT32_MAX || *rest != ':') {
        return;
    }
    close_stack(reader, reader->voice);
    const char *local = after(rest, REACH, "--local");
    const char *global = after(rest, REACH, "--rank");
    reader->subject = blank_clue(CLUE_STACK);
    reader->subject.pid = (int)pid;
    reader->subject.rank = reader->heading_rank;
    reader->heading_rank = NONE;
    if (local && (take(&local, "-rank") || take(&local, "_rank"))) {
        take(&local, "=");
        take_rank(&local, &reader->subject.member);
    }
    if (global) {
        take(&global, "=");
        take_rank(&global, &reader->subject.rank);
    }
}

// 'Thread 4411 (idle): "MainThread"'
static void read_thread(LogReader *reader, const char *cue, const char *rest) {
    static const char *const states[] = {"(idle)", "(active", "(gil)", NULL};
    if (cue == skip_blanks(reader->record) && is_digit(*rest) && mentions(rest, states)) {
        close_stack(reader, reader->voice);
        if (after(rest, REACH, "\"MainThread\"") || !after(rest, REACH, "\"")) {
            open_stack(reader, reader->voice, STACK_SPY);
        }
    }
}

// A heading that a script put above a dump, or with --locals, a variable.
static void read_rank(LogReader *reader, const char *cue, const char *rest) {
    const char *word = reader->record + strspn(reader->record, " \t=#*-<>[");
    word += starts_with(word, "global_") ? strlen("global_") : 0;
    int rank = NONE;
    rest += strspn(rest, ":=_");
    if (cue != word + 1 || !strchr("Rr", *word) || !take_rank(&rest, &rank)) {
        return;
    }
    if (present_voice(reader)->stack != STACK_SPY) {
        reader->heading_rank = rank;
    } else if (reader->subject.rank == NONE) {
        reader->subject.rank = rank;
    }
}

// With --native, the frames below .item(), .cpu() and the like show.
static bool is_native_wait(const char *function) {
    static const char *const waits[] = {"StreamSynchronize",
                                        "DeviceSynchronize",
                                        "EventSynchronize",
                                        "CtxSynchronize",
                                        "_local_scalar_dense_cuda",
                                        "memcpy_and_sync",
                                        NULL};
    return mentions(function, waits);
}

// "    all_reduce (torch/distributed/distributed_c10d.py:3252)"
void follow_spy(LogReader *reader) {
    const char *function = skip_blanks(reader->record);
    const char *end = function + strnlen(function, REACH);
    const char *file = after(function, REACH, " (");
    const char *colon = file ? last_before(file, end, ":") : NULL;
    bool is_variable = file && after(function, (size_t)(file - function), ": ");
    reader->subject.awaits_gpu |= file && !is_variable && is_native_wait(function);
    if (colon && !is_variable && after(colon, REACH, ")")) {
        const char *path = whole_path(reader->interner, intern_bytes(reader->interner, file, (size_t)(colon - file)));
        add_frame(reader, present_voice(reader), path, phrase("%.*s", (int)(file - function) - 2, function).text,
                  number_after(colon, REACH, ":"));
    } else if (function == reader->record || !*function) {
        close_stack(reader, reader->voice);
    }
}

const MessageRule SPY_CUES[] = {{"Process ", read_process}, {"Thread ", read_thread}, {"ank", read_rank}, {0}};

bool is_spy_json(const Source *source) {
    return json_opening(source) == '[' && source_chunk_has(source, "\"owns_gil\"") &&
           source_chunk_has(source, "\"frames\"");
}

static void add_thread(yajl_val thread, Interner *interner, LogFile *file) {
    const char *name = json_string(thread, "thread_name");
    yajl_val listed = json_member(thread, "frames", yajl_t_array);
    Frame frames[MOST_FRAMES];
    size_t count = 0;
    bool awaits_gpu = false;
    for (size_t i = 0; listed && i < listed->u.array.len && count < MOST_FRAMES; i++) {
        yajl_val frame = listed->u.array.values[i];
        const char *path = json_string(frame, "filename");
        const char *function = json_string(frame, "name");
        int64_t line = json_count(frame, "line", INT32_MAX);
        awaits_gpu |= function && is_native_wait(function);
        if (path && function && line > 0) {
            frames[count++] = (Frame){intern_string(interner, path), intern_string(interner, function), (int)line, 0};
        }
    }
    if ((!name || strcmp(name, "MainThread") == 0) && is_rank_stack(frames, count)) {
        Clue clue = blank_clue(CLUE_STACK);
        describe_stack(interner, frames, count, &clue);
        clue.path = file->path;
        clue.voice = 0;
        clue.pid = (int)json_count(thread, "pid", INT32_MAX);
        clue.certain = true;
        clue.awaits_gpu |= awaits_gpu;
        vec_push(&file->clues, clue);
    }
}

bool read_spy_json(Source *source, Interner *interner, LogFile *file, Error *error) {
    yajl_val threads = json_tree(source, error);
    vec_push(&file->voices, (Voice){.prefix = {.label = NONE, .rank = NONE}, .rank = NONE});
    for (size_t i = 0; YAJL_IS_ARRAY(threads) && i < threads->u.array.len; i++) {
        add_thread(threads->u.array.values[i], interner, file);
    }
    bool sound = threads != NULL;
    yajl_tree_free(threads);
    return sound;
}

static bool recognises(const Source *source) {
    return is_spy_json(source) || (source_chunk_has(source, "Thread ") && source_chunk_has(source, ".py:") &&
                                   (source_chunk_has(source, " (idle)") || source_chunk_has(source, " (active")));
}

const Format SPY_FORMAT = {"py-spy dumps", FROM_LOGS, recognises, read_logs};
