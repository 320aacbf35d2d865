// Splits lines into records, finds who speaks in each, and hands each message to its reader.
#include <assert.h>

#include "traces/logs/lines.h"
#include "traces/logs/log.h"

static const MessageRule *const CUE_LISTS[] = {WATCHDOG_CUES,  CHECK_CUES,   SNAPSHOT_CUES, PYTHON_CUES,
                                               LAUNCHER_CUES,  SUMMARY_CUES, HINT_CUES,     NCCL_CUES,
                                               INSPECTOR_CUES, SPY_CUES,     RAY_CUES};

Clue blank_clue(ClueKind kind) {
    return (Clue){.kind = kind,
                  .clock = NONE,
                  .date = NONE,
                  .rank = NONE,
                  .member = NONE,
                  .voice = NONE,
                  .label = NONE,
                  .local_rank = NONE,
                  .pid = NONE,
                  .sequence = NONE,
                  .enqueued = NONE,
                  .completed = NONE,
                  .op = OP_OTHER,
                  .elements_in = NONE,
                  .elements_out = NONE,
                  .waited = NONE,
                  .limit = NONE};
}

Clue *add_clue(LogReader *reader, ClueKind kind) {
    Clue clue = blank_clue(kind);
    clue.path = reader->file->path;
    clue.line = reader->line;
    clue.clock = reader->clock;
    clue.date = reader->date;
    clue.voice = reader->voice;
    clue.site = reader->site;
    if (reader->file->voices.count && present_voice(reader)->prefix.label_kind == LABEL_TASK) {
        clue.label = present_voice(reader)->prefix.label;
    } else if (reader->file->voices.count && present_voice(reader)->prefix.label_kind == LABEL_LOCAL) {
        clue.local_rank = present_voice(reader)->prefix.label;
    }
    vec_push(&reader->file->clues, clue);
    reader->troubled = is_trouble(&clue) || kind == CLUE_CANCELLED ? reader->file->clues.count : reader->troubled;
    return &vec_last(&reader->file->clues);
}

void add_world(LogReader *reader, int64_t least, bool stated) {
    if (least < 1 || least > WORLD_LIMIT) {
        return;
    }
    Clue *clue = reader->file->clues.count ? &vec_last(&reader->file->clues) : NULL;
    clue = clue && clue->kind == CLUE_WORLD ? clue : add_clue(reader, CLUE_WORLD);
    clue->certain = least > clue->count ? stated : clue->certain || (stated && least == clue->count);
    clue->count = MAX(clue->count, least);
}

const char *quote(LogReader *reader, const char *text, size_t length) {
    enum { LONGEST = 130 };
    length = strnlen(text, MIN(length, LONGEST + 1));
    bool cut = length > LONGEST;
    const char *sentence_end = cut ? last_before(text, text + LONGEST, ". ") : NULL;
    const char *word_end = cut ? last_before(text, text + LONGEST, " ") : NULL;
    if (sentence_end || word_end) {
        length = (size_t)((sentence_end ? sentence_end : word_end) - text);
    }
    while (length && strchr(" .", text[length - 1])) {
        length--;
    }
    return intern_format(reader->interner, "%.*s%s", (int)length, text, cut && !sentence_end ? " ..." : "");
}

bool has_cue(const char *text, const MessageRule *cues) {
    for (; cues->words; cues++) {
        if (strstr(text, cues->words)) {
            return true;
        }
    }
    return false;
}

static void index_cues(LogReader *reader) {
    size_t count = 0;
    for (size_t list = 0; list < COUNT_OF(CUE_LISTS); list++) {
        for (const MessageRule *cue = CUE_LISTS[list]; cue->words; cue++) {
            assert(count < CUE_LIMIT);
            for (size_t place = 0; place < COUNT_OF(reader->cues_by_byte); place++) {
                reader->cues_by_byte[place][(unsigned char)cue->words[place]] |= (uint64_t)1 << count % CUE_BITS;
            }
            reader->cues[count++] = cue;
        }
    }
}

static bool is_full(const LogFile *file) {
    return file->clues.count > CLUE_LIMIT || file->voices.count > CLUE_LIMIT || file->seats.count > CLUE_LIMIT;
}

static void read_messages(LogReader *reader) {
    const unsigned char *at = (const unsigned char *)reader->record;
    for (; at[0] && at[1]; at++) {
        uint64_t fitting =
            reader->cues_by_byte[0][at[0]] & reader->cues_by_byte[1][at[1]] & reader->cues_by_byte[2][at[2]];
        for (; fitting; fitting &= fitting - 1) {
            for (int i = __builtin_ctzll(fitting); i < CUE_LIMIT && reader->cues[i]; i += CUE_BITS) {
                const MessageRule *cue = reader->cues[i];
                if (starts_with((const char *)at, cue->words) && !is_full(reader->file)) {
                    cue->read(reader, (const char *)at, (const char *)at + strlen(cue->words));
                }
            }
        }
    }
}

static int voice_of(LogReader *reader, Prefix prefix) {
    LogFile *file = reader->file;
    int number = map_number(&reader->voice_numbers, hash_mix(prefix.family) + key_of_pair(prefix.label, prefix.rank));
    if ((size_t)number == file->voices.count) {
        prefix.host = prefix.host ? intern_bytes(reader->interner, prefix.host, prefix.host_length) : NULL;
        vec_push(&file->voices, (Voice){.prefix = prefix, .rank = prefix.rank, .exception = NONE, .timeout = NONE});
    }
    return number;
}

// "[E ProcessGroupNCCL.cpp:563]" or "[E307 14:02:11.482913775 ...".
static bool is_header(const char *at) {
    return at[0] == '[' && at[1] && strchr("IWEF", at[1]) &&
           (starts_with(at + 2, " ProcessGroup") || clock_at(at + 1) != NONE);
}

// Where the next message begins that was glued to this one, or NULL.
static char *next_record(char *record) {
    int rank = NONE;
    for (char *at = *record ? strchr(record + 1, '[') : NULL; at; at = strchr(at + 1, '[')) {
        const char *probe = at;
        if (take_rank_prefix(&probe, &rank) || is_header(at)) {
            return at;
        }
    }
    return NULL;
}

static void read_record(LogReader *reader, const char *record, Prefix prefix) {
    const char *start = skip_blanks(record);
    reader->record = record;
    reader->voice = voice_of(reader, prefix);
    reader->clock = clock_at(start + (*start == '['));
    reader->site = NULL;
    follow_ray(reader);
    follow_stack(reader);
    read_messages(reader);
    follow_edges(reader);
}

static bool is_past_world(const char *at, int64_t *rank) {
    return take(&at, "[rank") && take_number(&at, rank) && *rank >= WORLD_LIMIT && take(&at, "]:");
}

static bool read_line(void *context, char *line, int number) {
    LogReader *reader = context;
    const char *start = line;
    Prefix prefix = take_prefix(&start);
    int64_t rank = 0;
    reader->line = number;
    if (is_past_world(start, &rank)) {
        reader->stray_rank = rank;
        return false;
    }
    follow_dates(reader, line);
    if (reader->troubled && *skip_blanks(start)) {
        *stpncpy(reader->last_words, skip_blanks(start), sizeof reader->last_words - 1) = '\0';
    }
    for (char *record = line + (start - line); record && !is_full(reader->file);) {
        char *next = next_record(record + (skip_blanks(record) - record));
        size_t clues = reader->file->clues.count;
        bool is_first = prefix.rank == NONE && record == start && !is_header(skip_blanks(record));
        if (next) {
            *next = '\0';
        }
        read_record(reader, record, prefix);
        if (next) {
            *next = '[';
            const char *body = next;
            // The label holds on if all before was a collector's text or a progress bar.
            prefix = is_first && clues == reader->file->clues.count && next - record < REACH / 4
                         ? prefix
                         : (Prefix){.label = NONE};
            prefix.rank = NONE;
            while (take_rank_prefix(&body, &prefix.rank)) {
                // torchrun's label may read like PyTorch's, which comes last.
            }
            next += body - next;
        }
        record = next;
    }
    return !is_full(reader->file);
}

bool read_log(Source *source, Interner *interner, LogFile *file, Error *error) {
    LogReader *reader = memory_zeroed(1, sizeof *reader);
    reader->file = file;
    reader->interner = interner;
    reader->collective_voice = reader->heading_rank = NONE;
    reader->subject = blank_clue(CLUE_STACK);
    reader->date = NONE;
    index_cues(reader);
    TextEnd end = TEXT_WHOLE;
    bool sound = read_lines(source, read_line, reader, &end, error);
    file->cut_short = end == TEXT_CUT_SHORT;
    Site site = {.file = file->path, .line = reader->line, .column = 1};
    if (sound && reader->stray_rank) {
        sound = fail_at(error, &site, "this line is of rank %lld, and the limit is %d ranks",
                        (long long)reader->stray_rank, WORLD_LIMIT);
    } else if (sound && is_full(file)) {
        sound = fail_at(error, &site,
                        "the log has more than %d %s, which is the limit for one file; give each node's output as a "
                        "file of its own",
                        CLUE_LIMIT,
                        file->clues.count > CLUE_LIMIT ? "messages about failures" : "processes or communicators");
    }
    for (size_t voice = 0; voice < file->voices.count; voice++) {
        close_stack(reader, (int)voice);
    }
    close_edges(reader, end == TEXT_UNTERMINATED);
    mark_survived_exceptions(file);
    file->last_words = *reader->last_words ? quote(reader, reader->last_words, REACH) : NULL;
    if (file->cut_short) {
        Clue *gap = add_clue(reader, CLUE_GAP);
        gap->text = "a log is cut short";
        gap->certain = true;
    }
    map_free(&reader->voice_numbers);
    map_free(&reader->seat_numbers);
    map_free(&reader->timeouts_seen);
    map_free(&reader->latest_entered);
    map_free(&reader->ray_ranks);
    free(reader);
    return sound;
}
