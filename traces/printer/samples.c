#include "traces/printer/samples.h"

#include <string.h>

#include "traces/printer/words.h"

// One time that a rank came to a line.
typedef struct {
    int rank;
    const Piece *first;
} LineVisit;

typedef struct {
    VEC(LineVisit) samples;
    SeriesSum sum;
    int name; // 0 until it is declared.
} Series;

typedef struct {
    const Piece *next;
    VEC(Series) by_line;
    int names;
    Text declarations;
} Sampling;

static void visit(void *state, int number, const char *line, int rank) {
    Sampling *sampling = state;
    if (!strstr(line, TIME_TO_COME)) {
        return;
    }
    while (sampling->by_line.count <= (size_t)number) {
        vec_push(&sampling->by_line, (Series){0});
    }
    Series *series = &sampling->by_line.items[number];
    vec_push(&series->samples, (LineVisit){rank, sampling->next});
    do {
        sum_add(&series->sum, sampling->next);
    } while (!sampling->next++->ends_sample);
}

// Whether the statement alone says it all: every sample is the same one piece, or the same launch and piece.
static bool is_steady(const Series *series) {
    const Piece *first = series->samples.items[0].first;
    int count = first->ends_sample ? 1 : 2;
    bool steady = count == 1 || (first->kind == PIECE_HOST && first[1].ends_sample && !is_on_host(first[1].kind));
    vec_each (sample, &series->samples) {
        for (int i = 0; steady && i < count; i++) {
            const Piece *piece = &sample->first[i];
            steady = piece->time == first[i].time && piece->kind == first[i].kind && !piece->stall &&
                     piece->ends_sample == first[i].ends_sample;
        }
    }
    return steady;
}

static void declare(Sampling *sampling, Series *series) {
    Text *text = &sampling->declarations;
    series->name = ++sampling->names;
    int rank = NONE;
    vec_each (sample, &series->samples) {
        if (sample->rank == rank) {
            text_add(text, ", ");
        } else {
            text_add(text, "%smeasured m%d [%d] \"", rank == NONE ? "" : "\"\n", series->name, sample->rank);
        }
        rank = sample->rank;
        const Piece *piece = sample->first;
        for (write_piece(piece, text); !piece->ends_sample; write_piece(++piece, text)) {
            text_add(text, " ");
        }
    }
    text_add(text, "\"\n");
}

static Phrase time_of(const SeriesSum *sum, bool of_host, bool steady) {
    return exact_time(steady ? (of_host ? sum->host : sum->device) / sum->samples : shown_mean(sum, of_host));
}

static void spell(void *state, int number, const char *line, Text *text) {
    Sampling *sampling = state;
    const char *gap = strstr(line, TIME_TO_COME);
    if (!gap) {
        text_add(text, "%s", line);
        return;
    }
    Series *series = &sampling->by_line.items[number];
    const SeriesSum *sum = &series->sum;
    bool steady = is_steady(series);
    bool on_device = sum->has[PIECE_OWN] || sum->has[PIECE_KERNEL] || sum->has[PIECE_COPY];
    text_add(text, "%.*s%s", (int)(gap - line), line, time_of(sum, !on_device, steady).text);
    if (on_device && (sum->has[PIECE_HOST] || sum->has[PIECE_HOST_COMPUTE])) {
        text_add(text, " host=%s", time_of(sum, true, steady).text);
    }
    text_add(text, "%s", gap + strlen(TIME_TO_COME));
    if (!steady && !series->name) {
        declare(sampling, series);
    }
    if (!steady) {
        text_add(text, " measured=m%d", series->name);
    }
}

void print_with_samples(Folder *folder, const Pieces *pieces, Text *text) {
    Sampling sampling = {.next = pieces->items};
    folder_print_spelt(folder, pieces->count ? &(Speller){&sampling, visit, spell} : NULL, text);
    if (sampling.names) {
        text_add(
            text,
            "\n# Samples, in nanoseconds. A time beside measured= is their mean: change it, and they are scaled.\n%s",
            sampling.declarations.items);
    }
    vec_each (series, &sampling.by_line) {
        vec_free(&series->samples);
    }
    vec_free(&sampling.by_line);
    vec_free(&sampling.declarations);
}
