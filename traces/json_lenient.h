// Reads JSON as Kineto really writes it: with empty values, bare words, and quotes, backslashes and control characters
// left as they are in strings. It is slower than yajl, so it is for what yajl has refused.
#ifndef LOCKSTEP_TRACES_JSON_LENIENT_H
#define LOCKSTEP_TRACES_JSON_LENIENT_H

#include "traces/json.h"

typedef struct {
    int64_t flaws;
    int first_flaw_line;
    bool is_cut; // The text ends early. No callback has had a part of a value.
} JsonDamage;

// As json_stream. Numbers go to yajl_number.
bool json_stream_leniently(Source *source, const yajl_callbacks *callbacks, void *context, const char *const *complaint,
                           JsonDamage *damage, Error *error);

#endif
