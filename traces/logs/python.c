// Python's tracebacks, faulthandler's stacks, and the stack that the watchdog prints of a failed collective.
#include "traces/logs/log.h"
#include "traces/op_names.h"

enum { LONGEST_NAME = 120 };

void add_frame(LogReader *reader, Voice *voice, const char *file, const char *function, int64_t line) {
    if (voice->frames.count == MOST_FRAMES && voice->stack == STACK_TRACEBACK) {
        vec_remove(&voice->frames, 0);
    }
    if (voice->frames.count < MOST_FRAMES && line > 0 && line <= INT32_MAX) {
        vec_push(&voice->frames, (Frame){.file = intern_string(reader->interner, file),
                                         .function = intern_string(reader->interner, function),
                                         .line = (int)line});
    }
}

// .item() and .cpu() have no Python frame, so only PyTorch's own callers of them show.
static bool awaits_gpu(const Frame *frame) {
    static const char *const readers[] = {"torch/_tensor_str.py", "amp/grad_scaler.py", NULL};
    return mentions(frame->file, readers) ||
           (strstr(frame->file, "torch/") && strcmp(frame->function, "synchronize") == 0) ||
           (ends_with(frame->file, "torch/_tensor.py") && strcmp(frame->function, "__format__") == 0);
}

// One line of a program may both fetch a batch and train on it, so these tell stacks apart too.
static const char BACKWARD[] = "backward";
static const char DATA_LOADER[] = "the data loader";

static const char *phase_of(const Frame *frames, size_t count) {
    if (count && strstr(frames->file, "torch/autograd/") && ends_with(frames->function, "backward")) {
        return BACKWARD;
    }
    for (size_t i = 0; i < count; i++) {
        if (ends_with(frames[i].file, "utils/data/dataloader.py")) {
            return DATA_LOADER;
        }
    }
    return NULL;
}

void describe_stack(Interner *interner, const Frame *frames, size_t count, Clue *clue) {
    const Frame *pointers[MOST_FRAMES] = {0};
    count = MIN(count, MOST_FRAMES);
    for (size_t i = 0; i < count; i++) {
        pointers[i] = &frames[i];
    }
    clue->site = site_of_stack(interner, pointers, count);
    clue->text = phase_of(frames, count);
    // DDP's collectives are issued and awaited inside backward.
    clue->awaits_gpu |= clue->text == BACKWARD;
    for (size_t i = 0; i < count; i++) {
        const char *function = frames[i].function;
        clue->awaits_gpu |= awaits_gpu(&frames[i]);
        if (ends_with(frames[i].file, "distributed_c10d.py") && *function != '_') {
            clue->op = op_name_read(function).kind;
            clue->op_name = function;
        } else if (!clue->op_name && strstr(frames[i].file, "torch/cuda/") && strcmp(function, "synchronize") == 0) {
            clue->op_name = "cuda.synchronize";
        }
    }
}

static bool has_frame_in(const Frame *frames, size_t count, const char *const *files) {
    for (size_t i = 0; i < count; i++) {
        if (mentions(frames[i].file, files)) {
            return true;
        }
    }
    return false;
}

void open_stack(LogReader *reader, int voice, StackKind kind) {
    close_stack(reader, voice);
    if (kind == STACK_COLLECTIVE && reader->collective_voice != NONE) {
        close_stack(reader, reader->collective_voice);
    }
    reader->file->voices.items[voice].stack = kind;
    reader->collective_voice = kind == STACK_COLLECTIVE ? voice : reader->collective_voice;
}

bool is_launcher_stack(const Frame *frames, size_t count) {
    static const char *const launchers[] = {"distributed/run.py",   "distributed/launch",  "elastic/agent/",
                                            "accelerate/commands/", "deepspeed/launcher/", NULL};
    return has_frame_in(frames, count, launchers);
}

bool is_rank_stack(const Frame *frames, size_t count) {
    static const char *const helpers[] = {"data/_utils/worker.py", "compile_worker", "resource_tracker.py", NULL};
    return count && !ends_with(frames[count - 1].file, "threading.py") && !has_frame_in(frames, count, helpers) &&
           !is_launcher_stack(frames, count);
}

void close_stack(LogReader *reader, int voice_number) {
    Voice *voice = &reader->file->voices.items[voice_number];
    Clue stack = blank_clue(CLUE_STACK);
    if (voice->stack > STACK_TRACEBACK) {
        describe_stack(reader->interner, voice->frames.items, voice->frames.count, &stack);
    }
    if (voice->stack == STACK_COLLECTIVE) {
        reader->collective_voice = NONE;
        if (voice->timeout != NONE) {
            reader->file->clues.items[voice->timeout].site = stack.site;
        }
    } else if (voice->stack >= STACK_THREAD && is_rank_stack(voice->frames.items, voice->frames.count)) {
        Clue *clue = add_clue(reader, CLUE_STACK);
        clue->voice = voice_number;
        clue->site = stack.site;
        clue->op = stack.op;
        clue->op_name = stack.op_name;
        clue->text = stack.text;
        clue->awaits_gpu = stack.awaits_gpu || (voice->stack == STACK_SPY && reader->subject.awaits_gpu);
        clue->pid = voice->stack == STACK_SPY ? reader->subject.pid : NONE;
        clue->rank = voice->stack == STACK_SPY ? reader->subject.rank : NONE;
        clue->member = voice->stack == STACK_SPY ? reader->subject.member : NONE;
        clue->certain = voice->stack == STACK_SPY;
    }
    voice->stack = STACK_CLOSED;
    voice->frames.count = 0;
}

static void end_traceback(LogReader *reader, const char *text) {
    Voice *voice = present_voice(reader);
    Clue stack = blank_clue(CLUE_STACK);
    size_t count = voice->stack == STACK_TRACEBACK ? voice->frames.count : 0;
    for (size_t i = 0; i < count / 2; i++) {
        Frame outer = voice->frames.items[i];
        voice->frames.items[i] = voice->frames.items[count - 1 - i];
        voice->frames.items[count - 1 - i] = outer;
    }
    describe_stack(reader->interner, voice->frames.items, count, &stack);
    reader->site = stack.site;
    // PyTorch's hook for uncaught exceptions is what writes "[rank3]: " before Python's lines.
    voice->uncaught =
        voice->prefix.rank != NONE && *reader->record == ' ' && (count || text == skip_blanks(reader->record));
    // A traceback that some handler prints begins at that handler, and not at the script's top.
    const Frame *top = count ? &vec_last(&voice->frames) : NULL;
    voice->uncaught |= top && (strcmp(top->function, "_run_module_as_main") == 0 ||
                               (strcmp(top->function, "<module>") == 0 && !strstr(top->file, "-packages/")));
    add_exception(reader, text, &stack);
    close_stack(reader, reader->voice);
    voice->harmless = voice->chained = voice->original = false;
}

// The length of a name such as torch.OutOfMemoryError, or 0.
static size_t class_length(const char *at) {
    size_t length = 0;
    size_t last = 0;
    for (; length < LONGEST_NAME && (is_word_character(at[length]) || at[length] == '.'); length++) {
        last = at[length] == '.' ? length + 1 : last;
    }
    return at[last] >= 'A' && at[last] <= 'Z' ? length : 0;
}

// Most exceptions are found by their cue. The others are known by their place, at the end of a traceback.
static void follow_traceback(LogReader *reader, const Voice *voice) {
    const char *at = reader->record + strnlen(reader->record, (size_t)voice->column);
    size_t length = voice->frames.count ? class_length(at) : 0;
    bool has_cue = length >= strlen("Error") && starts_with(at + length - strlen("Error"), "Error:");
    if (length && !has_cue && (starts_with(at + length, ": ") || !*skip_blanks(at + length))) {
        end_traceback(reader, at);
    }
}

// "#2 collect_scores from /srv/job/train.py:214"
static void follow_collective(LogReader *reader) {
    const char *at = after(reader->record, REACH, "#");
    const char *file = at ? after(at, REACH, " from ") : NULL;
    const char *colon = file ? last_before(file, file + strnlen(file, REACH), ":") : NULL;
    int index = 0;
    Voice *voice = &reader->file->voices.items[reader->collective_voice];
    if (colon && take_rank(&at, &index) && at < file - strlen(" from ")) {
        at = skip_blanks(at);
        add_frame(reader, voice, intern_bytes(reader->interner, file, (size_t)(colon - file)),
                  phrase("%.*s", (int)strcspn(at, " "), at).text, number_after(colon, REACH, ":"));
    } else if (voice->frames.count) {
        close_stack(reader, reader->collective_voice);
    }
}

void follow_stack(LogReader *reader) {
    const Voice *voice = present_voice(reader);
    if (reader->collective_voice != NONE) {
        follow_collective(reader);
    }
    if (voice->stack == STACK_TRACEBACK) {
        follow_traceback(reader, voice);
    } else if (voice->stack == STACK_THREAD && !after(reader->record, REACH, "File \"")) {
        close_stack(reader, reader->voice);
    } else if (voice->stack == STACK_SPY) {
        follow_spy(reader);
    }
}

static void read_traceback(LogReader *reader, const char *cue, const char *rest) {
    (void)rest;
    open_stack(reader, reader->voice, STACK_TRACEBACK);
    present_voice(reader)->original = last_before(reader->record, cue, "Original ");
}

static void read_thread(LogReader *reader, const char *cue, const char *rest) {
    (void)rest;
    if (last_before(reader->record, cue, "hread 0x")) {
        open_stack(reader, reader->voice, STACK_THREAD);
    }
}

// 'File "train.py", line 88, in main', which faulthandler writes without the last comma.
static void read_frame(LogReader *reader, const char *cue, const char *file) {
    const char *at = after(file, REACH, "\"");
    size_t length = at ? (size_t)(at - file) - 1 : 0;
    int64_t line = 0;
    if (!at || !take(&at, ", line") || !take_number(&at, &line)) {
        return;
    }
    Voice *voice = present_voice(reader);
    // A paste may begin in the middle of a traceback.
    if (take(&at, ",") && voice->stack != STACK_TRACEBACK) {
        open_stack(reader, reader->voice, STACK_TRACEBACK);
    }
    at = take(&at, "in") ? skip_blanks(at) : "";
    voice->column = (int)MIN(MAX(cue - reader->record - 2, 0), REACH);
    if (voice->stack == STACK_TRACEBACK || voice->stack == STACK_THREAD) {
        add_frame(reader, voice, intern_bytes(reader->interner, file, length),
                  phrase("%.*s", (int)strcspn(at, " "), at).text, line);
    }
}

static void read_error(LogReader *reader, const char *cue, const char *rest) {
    const char *name = cue;
    while (name > reader->record && cue - name < LONGEST_NAME && (is_word_character(name[-1]) || name[-1] == '.')) {
        name--;
    }
    const Voice *voice = present_voice(reader);
    bool in_place = voice->stack == STACK_TRACEBACK || name == skip_blanks(reader->record) ||
                    after(name, 2 * LONGEST_NAME, "CUDA out of memory");
    if (name < cue && name + class_length(name) == rest - 1 && in_place &&
        !last_before(reader->record, name, "except ")) {
        end_traceback(reader, name);
    }
}

// The watchdog dies of a CUDA error before Python can raise it.
static void read_cuda_error(LogReader *reader, const char *cue, const char *rest) {
    (void)rest;
    if (last_before(reader->record, cue, "with exception: ") || last_before(reader->record, cue, "what():")) {
        Clue *clue = add_clue(reader, CLUE_RAISED);
        read_group_prefix(reader, cue, clue);
        clue->text = quote(reader, cue, REACH);
        clue->certain = true;
        clue->retold = last_before(reader->record, cue, "what():");
    }
}

static void read_chain(LogReader *reader, const char *cue, const char *rest) {
    (void)cue;
    (void)rest;
    present_voice(reader)->chained = true;
}

static void read_harmless(LogReader *reader, const char *cue, const char *rest) {
    (void)cue;
    (void)rest;
    present_voice(reader)->harmless = true;
}

const MessageRule PYTHON_CUES[] = {
    {"Traceback (most recent call last)", read_traceback},
    {"(most recent call first)", read_thread},
    {"File \"", read_frame},
    {"Error:", read_error},
    {"CUDA error: ", read_cuda_error},
    {"HIP error: ", read_cuda_error},
    {"During handling of the above exception", read_chain},
    {"The above exception was the direct cause", read_chain},
    {"Exception ignored ", read_harmless},
    {"--- Logging error ---", read_harmless},
    {0},
};
