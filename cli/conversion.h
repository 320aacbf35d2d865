// What `convert` and `shrink` share: the input as a schedule's text, and the file that they write.
#ifndef LOCKSTEP_CLI_CONVERSION_H
#define LOCKSTEP_CLI_CONVERSION_H

#include "cli/options.h"

typedef struct {
    Schedule input; // Without --set, which is in the text.
    Text text;
    const char *name;   // For errors in the text.
    const char *output; // "-" for standard output.
    bool is_written;    // The text is the user's own, line for line.
} Conversion;

// Also makes sure that the output can be written. `conversion` is the caller's to free, even on failure.
bool convert_input(const Options *options, bool plain, Conversion *conversion, Screen *messages, Error *error);
void conversion_free(Conversion *conversion);

// Where to say what was written: not in the midst of it.
Screen summary_screen(const Conversion *conversion, const Screen *messages);

#endif
