// Writes a command's file whole or not at all.
#ifndef LOCKSTEP_BASE_OUTPUT_FILE_H
#define LOCKSTEP_BASE_OUTPUT_FILE_H

#include "base/error.h"
#include "base/text.h"

// Refuses a path that is a folder or a database, lies in no folder, or names one of the inputs, through whatever link.
// It changes nothing, so it can come before long work.
bool output_file_check(const char *path, const NameVec *inputs, Error *error);
// "-" is standard output, which takes only text and gets its control characters escaped.
// On failure, a file that was there stays as it was.
bool output_file_write(const char *path, const Text *contents, Error *error);

#endif
