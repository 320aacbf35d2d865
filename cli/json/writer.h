// Writes JSON that is valid whatever the input held. Keys may be added, and never renamed or removed.
#ifndef LOCKSTEP_CLI_JSON_WRITER_H
#define LOCKSTEP_CLI_JSON_WRITER_H

#include <stdio.h>
#include <yajl/yajl_gen.h>

#include "base/ranks.h"
#include "base/units.h"

// Open and close the outermost object, which takes one line.
yajl_gen json_begin(FILE *file);
void json_end(yajl_gen json, FILE *file);

// For JSON that was put together in memory.
void print_json_text(FILE *file, const char *json);

// Bytes that are not UTF-8 become U+FFFD.
void add_valid_text(Text *valid, const char *text);

// For `put_time(key(json, "step_us"), step)`.
yajl_gen key(yajl_gen json, const char *name);
// NULL is null.
void put_string(yajl_gen json, const char *text);
// Both lists as one array. `second` can be NULL.
void put_strings(yajl_gen json, const NameVec *first, const NameVec *second);
// Exactly, in microseconds. NONE is null.
void put_time(yajl_gen json, Time time);
// To six digits. What is not finite is null.
void put_real(yajl_gen json, double value);
void put_ranks(yajl_gen json, const Ranks *ranks);

#endif
