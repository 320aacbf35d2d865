#include "traces/language/recorded/series.h"

#include <string.h>

static const struct {
    const char *letter;
    StatementKind kind;
    Activity activity;
} KINDS[PIECE_KIND_COUNT] = {
    [PIECE_OWN] = {.letter = ""},
    [PIECE_KERNEL] = {"k", STMT_COMPUTE, ACTIVITY_COMPUTE},
    [PIECE_COPY] = {"c", STMT_COMPUTE, ACTIVITY_COPY},
    [PIECE_HOST] = {"h", STMT_CPU, ACTIVITY_NONE},
    [PIECE_HOST_COMPUTE] = {"w", STMT_CPU, ACTIVITY_HOST_COMPUTE},
};

Statement piece_statement(const Piece *piece) {
    Statement statement = statement_of(KINDS[piece->kind].kind, NULL);
    statement.activity = KINDS[piece->kind].activity;
    statement.duration = piece->time;
    statement.stall = piece->stall;
    return statement;
}

PieceKind piece_kind_of(const Statement *statement) {
    for (PieceKind kind = PIECE_KERNEL; statement->operation.kind != OP_OTHER && kind < PIECE_KIND_COUNT; kind++) {
        if (statement->kind == KINDS[kind].kind && statement->activity == KINDS[kind].activity) {
            return kind;
        }
    }
    return PIECE_OWN;
}

void sum_add(SeriesSum *sum, const Piece *piece) {
    Time *total = is_on_host(piece->kind) ? &sum->host : &sum->device;
    *total = time_add(*total, piece->time);
    sum->samples += piece->ends_sample;
    sum->has[piece->kind] = true;
}

Time shown_mean(const SeriesSum *sum, bool of_host) {
    enum { THREE_DIGITS = 1000 };
    Time total = of_host ? sum->host : sum->device;
    Time mean = MAX(total / MAX(sum->samples, 1), total > 0);
    Time unit = 1;
    while (mean / unit >= THREE_DIGITS) {
        unit *= 10;
    }
    return MIN((mean + unit / 2) / unit * unit, TIME_MAX);
}

void write_piece(const Piece *piece, Text *text) {
    text_add(text, "%s%lld", KINDS[piece->kind].letter, (long long)piece->time);
    if (piece->stall) {
        text_add(text, "+%lld", (long long)piece->stall);
    }
}

static bool read_time(const char **at, Time *time) {
    size_t length = strspn(*at, "0123456789");
    bool sound = length && parse_decimal(*at, length, 1, time) && *time <= TIME_MAX;
    *at += sound ? length : 0;
    return sound;
}

static bool read_piece(const char **at, Piece *piece) {
    for (PieceKind kind = PIECE_KERNEL; kind < PIECE_KIND_COUNT; kind++) {
        piece->kind = **at == *KINDS[kind].letter ? kind : piece->kind;
    }
    *at += piece->kind != PIECE_OWN;
    if (!read_time(at, &piece->time)) {
        return false;
    }
    bool stalls = **at == '+';
    *at += stalls;
    return !stalls || read_time(at, &piece->stall);
}

const char *read_pieces(const char *text, Pieces *pieces) {
    for (const char *at = text;;) {
        Piece piece = {0};
        at += strspn(at, " ");
        if (!read_piece(&at, &piece)) {
            return at;
        }
        at += strspn(at, " ");
        piece.ends_sample = !*at || *at == ',';
        if (piece.kind == PIECE_OWN && !piece.ends_sample) {
            return at;
        }
        vec_push(pieces, piece);
        if (!*at) {
            return NULL;
        }
        at += piece.ends_sample;
    }
}
