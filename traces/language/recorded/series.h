// A recording's measured times, kept apart from its statements so that steps and ranks can fold.
//
// A statement gives the mean, and names a series. That has a sample for each time that a rank comes to the statement.
// A sample is the statement's own time, or else a run of host work and kernels, whose pieces have letters:
//
//     measured m1 [0] "h3488423 k4928 h188906 c1280, h3501200 k4930+250000 h190112 c1312"
//
// Times are in nanoseconds, and "+" gives a stall.
#ifndef LOCKSTEP_TRACES_LANGUAGE_RECORDED_SERIES_H
#define LOCKSTEP_TRACES_LANGUAGE_RECORDED_SERIES_H

#include "models/schedule.h"

typedef enum { PIECE_OWN, PIECE_KERNEL, PIECE_COPY, PIECE_HOST, PIECE_HOST_COMPUTE, PIECE_KIND_COUNT } PieceKind;

typedef struct {
    Time time, stall;
    PieceKind kind;
    bool ends_sample;
} Piece;

typedef VEC(Piece) Pieces;

// Its stream is left to the caller.
Statement piece_statement(const Piece *piece);
// PIECE_OWN if it cannot be part of a run.
PieceKind piece_kind_of(const Statement *statement);

static inline bool is_on_host(PieceKind kind) {
    return kind >= PIECE_HOST;
}

// Ready for use when zeroed.
typedef struct {
    Time host, device; // What a statement's own time is spent on counts as the device.
    int64_t samples;
    bool has[PIECE_KIND_COUNT];
} SeriesSum;

void sum_add(SeriesSum *sum, const Piece *piece);
// The mean as a statement shows it. A statement that has just this time leaves its samples as they are.
Time shown_mean(const SeriesSum *sum, bool of_host);

void write_piece(const Piece *piece, Text *text);
// Gives where the text stops making sense, or NULL if it never does.
const char *read_pieces(const char *text, Pieces *pieces);

#endif
