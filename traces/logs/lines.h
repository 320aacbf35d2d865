// A log's lines as the job wrote them, whatever a terminal, a collector or a paste has done to them since.
#ifndef LOCKSTEP_TRACES_LOGS_LINES_H
#define LOCKSTEP_TRACES_LOGS_LINES_H

#include "base/source.h"
#include "base/units.h"

#define LINE_LIMIT (16 * MIB)

// The line may be changed, and does not outlive the call. False stops the reading.
typedef bool LineVisitor(void *context, char *line, int number);

typedef enum {
    TEXT_WHOLE,
    TEXT_UNTERMINATED, // Its last line has no end.
    TEXT_CUT_SHORT,    // Compressed data ends early, or text ends in NULs. The lines before that are given.
} TextEnd;

bool read_lines(Source *source, LineVisitor *visit, void *context, TextEnd *end, Error *error);

#endif
