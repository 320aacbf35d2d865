// Tells a rank's own exceptions from those that only report what others did.
#include "traces/logs/log.h"

// PyTorch raises none of Python's own errors for a broken connection, so this is some other client's.
static bool is_of_other_connection(const char *text) {
    static const char *const classes[] = {"ConnectionError:", "ConnectionResetError:", "BrokenPipeError:", "OSError:",
                                          "URLError:",        "ProtocolError:",        "SSLError:",        NULL};
    return mentions(phrase("%.*s", (int)MIN(strcspn(text, " "), 100), text).text, classes);
}

// Whether the exception only reports that others failed, and if so, how.
static ClueKind kind_of_exception(const char *text, const Clue *stack) {
    // An object collective that meets another call takes that call's data for a size or a pickle.
    static const char *const garbage[] = {"more than 1EB", "UnpicklingError", "EOFError", "negative dimension",
                                          "overflow",      "SymIntArrayRef",  NULL};
    static const char *const waits[] = {"Watchdog caught",
                                        "monitoredBarrier",
                                        "Monitored Barrier",
                                        "Detected mismatch",
                                        "communicator was aborted",
                                        "is setting up NCCL",
                                        "Socket Timeout",
                                        "DistStoreError",
                                        "store based barrier",
                                        "wait timeout",
                                        "collective operation timeout",
                                        "timed out in blocking",
                                        "op.preamble.length",
                                        "NCCL watchdog",
                                        NULL};
    static const char *const losses[] = {"Connection closed by peer",
                                         "Connection reset by peer",
                                         "NCCL error",
                                         "NCCL Error",
                                         "DistBackendError",
                                         "DistNetworkError",
                                         "gloo/transport",
                                         "Gloo connectFullMesh",
                                         "Broken pipe",
                                         "TCPStore",
                                         "Failed to recv",
                                         NULL};
    if (starts_with(text, "KeyboardInterrupt")) {
        return CLUE_STACK;
    }
    if (stack->op_name && strstr(stack->op_name, "_object") && mentions(text, garbage)) {
        return CLUE_OVERSIZED;
    }
    if (after(text, REACH, "Timed out waiting") && after(text, REACH, "operation to complete")) {
        return CLUE_TIMEOUT;
    }
    if (after(text, REACH, "out of memory") || after(text, REACH, "failed to listen") || is_of_other_connection(text)) {
        return CLUE_RAISED;
    }
    return mentions(text, waits) ? CLUE_GAVE_UP : mentions(text, losses) ? CLUE_LOST_PEER : CLUE_RAISED;
}

// A launcher's own, or one that only answers a signal.
static bool is_about_others(const Voice *voice, const char *text) {
    static const char *const names[] = {"ChildFailedError",
                                        "ProcessRaisedException",
                                        "ProcessExitedException",
                                        "SignalException",
                                        "Rendezvous",
                                        "SystemExit",
                                        "killed by signal: Terminated",
                                        "killed by signal: Aborted",
                                        "ActorDiedError",
                                        "RayActorError",
                                        "TrainingFailedError",
                                        "WorkerGroupError",
                                        NULL};
    return mentions(text, names) || is_launcher_stack(voice->frames.items, voice->frames.count);
}

// Gloo begins its messages with the place in its own source.
static const char *quote_exception(LogReader *reader, const char *text, ClueKind kind) {
    const char *place = kind == CLUE_RAISED ? NULL : after(text, REACH, ".cc:");
    const char *message = place ? after(place, REACH, "] ") : NULL;
    return quote(reader, message ? message : text, REACH);
}

// "W0307 14:00:01.100000 44 convert_frame.py:1233] " or "[WARNING]" stands before it on its line.
static bool is_warning(const LogReader *reader, const char *text) {
    const char *start = skip_blanks(reader->record);
    return (reader->clock != NONE && start[*start == '['] == 'W') || last_before(reader->record, text, "WARNING");
}

// "store based barrier on rank: 9, for key: store_based_barrier_key:1 (world_size=16, worker_count=15, ..."
static void read_store_barrier(const char *text, Clue *clue) {
    int rank = rank_after(text, REACH, "store based barrier on rank:");
    int size = rank_after(text, REACH, "world_size=");
    int came = MAX(rank_after(text, REACH, "worker_count="), rank_after(text, REACH, "num_workers_joined="));
    if (rank != NONE && came > 0 && came < size) {
        clue->rank = clue->member = rank;
        clue->count = size - came;
    }
}

void add_exception(LogReader *reader, const char *text, const Clue *stack) {
    Voice *voice = present_voice(reader);
    if (voice->harmless || is_about_others(voice, text)) {
        return;
    }
    ClueKind kind = kind_of_exception(text, stack);
    Clue *earlier = voice->exception != NONE ? &reader->file->clues.items[voice->exception] : NULL;
    if (earlier && voice->original) {
        earlier->text = quote_exception(reader, text, kind);
        earlier->site = stack->site ? stack->site : earlier->site;
        return;
    }
    if (earlier && voice->chained && (!earlier->survived || is_warning(reader, text))) {
        // The first of a chain is the cause, unless it was being handled when the rank came to wait for others.
        if (earlier->kind == CLUE_RAISED && kind != CLUE_RAISED && !is_out_of_memory(earlier)) {
            earlier->kind = kind;
            earlier->text = quote_exception(reader, text, kind);
            earlier->site = stack->site;
        }
        return;
    }
    Clue *clue = add_clue(reader, kind);
    clue->text = kind == CLUE_STACK ? stack->text : quote_exception(reader, text, kind);
    clue->awaits_gpu = kind == CLUE_STACK && stack->awaits_gpu;
    clue->op = stack->op;
    clue->op_name = stack->op_name;
    if (kind == CLUE_GAVE_UP) {
        read_store_barrier(text, clue);
    }
    clue->survived = kind == CLUE_RAISED && is_warning(reader, text);
    // A worker that is being torn down breaks its pipes too.
    clue->certain = kind == CLUE_RAISED && voice->uncaught && !clue->survived && !is_of_other_connection(text);
    int64_t limit = kind == CLUE_TIMEOUT ? number_after(text, REACH, "Timed out waiting") : NONE;
    clue->limit = limit > 0 && limit < INT32_MAX ? limit * MILLISECOND : NONE;
    if (reader->subject.kind == CLUE_RAISED && voice->prefix.rank == NONE) {
        clue->rank = reader->subject.rank;
        clue->certain = clue->retold = true;
        reader->subject.kind = CLUE_EXITED;
    }
    voice->exception = (int)reader->file->clues.count - 1;
}

void mark_survived_exceptions(LogFile *file) {
    int64_t steps = 0; // From here to the next sign of failure.
    for (size_t i = file->clues.count; i-- > 0;) {
        Clue *clue = &file->clues.items[i];
        if (clue->kind == CLUE_PROGRESS) {
            steps += clue->count;
        } else if (clue->kind == CLUE_RAISED) {
            // Each rank that dies closes its progress bar, so lines between tracebacks do not add up.
            steps = steps >= STEPS_OF_A_LIVE_JOB ? steps : 0;
            clue->survived |= steps && !clue->retold;
        } else if (is_trouble(clue) || clue->kind == CLUE_START || clue->kind == CLUE_RESTART) {
            steps = 0;
        }
    }
}
