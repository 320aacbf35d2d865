// A converted recording ends with a checksum, which shows whether it still tells of the run that its `ended` lines do.
#ifndef LOCKSTEP_TRACES_RECORDER_CHECKSUM_H
#define LOCKSTEP_TRACES_RECORDER_CHECKSUM_H

#include "base/text.h"

typedef struct {
    size_t length; // Of the text up to the checksum's end; what follows was added. All of it if there is none.
    bool edited;   // Within that length, other than in comments, spaces and `ended` lines.
} Original;

void add_checksum(Text *text);
Original find_original(const char *text);

#endif
